"""Figures of a comparison."""

from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from kancil.evaluation.intervals import mean_interval

if TYPE_CHECKING:
    from kancil.evaluation.comparison import Comparison

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#999999")
MARKERS = "os^Dv"


def draw_curves(comparison: "Comparison") -> Figure:
    """Online return and greedy value side by side: means over seeds, with 95% bands."""
    results, settings = comparison.results, comparison.settings
    figure = Figure(figsize=(11, 4.6), dpi=120, layout="constrained")
    online, greedy = figure.subplots(1, 2)
    _draw_panel(online, results, "online_return", comparison.best_return)
    online.set(title="While learning (exploring included)", ylabel="Return of an episode")
    _draw_panel(greedy, results, "value", results.optimum.iloc[0])
    greedy.set(
        title=f"Greedy policy ({'exact' if results.exact.all() else 'sampled'})",
        ylabel=f"Value of the start, gamma {settings['gamma']:g}",
    )
    # References are not discounted.
    for axes in (online, greedy) if settings["gamma"] == 1 else (online,):
        for (name, level), style in zip(comparison.references.items(), cycle((":", "-."))):
            axes.axhline(level, color="black", linestyle=style, linewidth=1, label=name)
    legend = (online if comparison.references else greedy).get_legend_handles_labels()
    figure.suptitle(
        f"{settings['environment']['id']}: mean of {len(settings['seeds'])} seeds, with 95% bands",
        parse_math=False,
    )
    figure.legend(*legend, loc="outside lower center", ncols=5)
    return figure


def _draw_panel(axes: Axes, results: pd.DataFrame, column: str, optimum: float | None) -> None:
    agents = results.groupby("agent", sort=False)
    for (agent, rows), colour, marker in zip(agents, cycle(COLOURS), cycle(MARKERS)):
        samples = {step: at[column].dropna().to_numpy() for step, at in rows.groupby("step")}
        steps = [step for step, each in samples.items() if len(each) and np.isfinite(each).all()]
        means = [samples[step].mean() for step in steps]
        low, high = np.reshape([mean_interval(samples[step]) for step in steps], (-1, 2)).T
        axes.plot(steps, means, color=colour, marker=marker, markersize=3.5, label=agent)
        axes.fill_between(steps, low, high, color=colour, alpha=0.2, linewidth=0)
    if optimum is not None and np.isfinite(optimum):
        axes.axhline(optimum, color="black", linestyle="--", linewidth=1, label="optimum")
    if results[column].isna().all():
        axes.text(0.5, 0.5, "No episode ended", ha="center", transform=axes.transAxes)
    gaps = " (no point where a seed's value is infinite)" if np.isinf(results[column]).any() else ""
    axes.set(xlabel=f"Steps{gaps}", xlim=(0, results.step.max() * 1.02))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
