"""The figure of a run."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from kancil.evolution.algorithm import Result
from kancil.evolution.tours import Tour
from kancil.figures import Figure


def draw_history(
    result: Result, title: str, optimum: float | None = None, tour: Tour | None = None
) -> Figure:
    """Best and mean fitness above diversity, generation by generation."""
    generations, _, best, mean, diversity = zip(*result.history, strict=True)
    marker = "." if len(generations) < 30 else None
    figure = curves = Figure(figsize=(13 if tour else 8, 6), dpi=120, layout="constrained")
    if tour:
        beside, curves = figure.subfigures(1, 2)
        draw_tour(beside.subplots(), tour, result.best)
    above, below = curves.subplots(2, sharex=True, height_ratios=(2, 1))
    above.plot(generations, best, color="#0072B2", marker=marker, linewidth=2, label="best")
    above.plot(generations, mean, color="#D55E00", marker=marker, linewidth=1.2, label="mean")
    if optimum is not None:
        above.axhline(optimum, color="black", linestyle="--", linewidth=1, label="optimum")
    above.set_title(title, parse_math=False)
    above.set_ylabel("Minus the length" if tour else "Fitness")
    above.ticklabel_format(axis="y", useOffset=False)
    above.legend(loc="lower right")
    below.plot(generations, diversity, color="#009E73", marker=marker, linewidth=2)
    below.set(xlabel="Generation", ylabel="Diversity", ylim=(0, 1.05))
    below.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    for axes in (above, below):
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    curves.align_ylabels()
    return figure


def draw_tour(axes: Any, tour: Tour, order: np.ndarray) -> None:
    places = tour.places
    if places is None:  # classical scaling finds a map with nearly these distances
        squares = ((tour.distances + tour.distances.T) / 2) ** 2
        centred = squares - squares.mean(axis=0) - squares.mean(axis=1)[:, None] + squares.mean()
        sizes, directions = np.linalg.eigh(-centred / 2)
        places = directions[:, :-3:-1] * np.sqrt(sizes[:-3:-1].clip(0))
        axes.set_xlabel("The file has no coordinates, so this map is estimated from the distances.")
    axes.plot(*places[np.append(order, order[0])].T, "o-", color="#0072B2", markersize=4)
    for name, place in zip(tour.names, places, strict=True) if len(places) <= 60 else ():
        axes.annotate(
            name[:20], place, (4, 4), textcoords="offset points", fontsize=8, parse_math=False
        )
    axes.set(title="The best tour found", aspect="equal", adjustable="datalim")
