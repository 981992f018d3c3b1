"""The figure of a run."""

from matplotlib.ticker import MaxNLocator

from kancil.evolution.algorithm import Result
from kancil.figures import Figure


def draw_history(result: Result, title: str, optimum: float | None = None) -> Figure:
    """Best and mean fitness above diversity, generation by generation."""
    generations, _, best, mean, diversity = zip(*result.history, strict=True)
    marker = "." if len(generations) < 30 else None
    figure = Figure(figsize=(8, 6), dpi=120, layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    above.plot(generations, best, color="#0072B2", marker=marker, linewidth=2, label="best")
    above.plot(generations, mean, color="#D55E00", marker=marker, linewidth=1.2, label="mean")
    if optimum is not None:
        above.axhline(optimum, color="black", linestyle="--", linewidth=1, label="optimum")
    above.set_title(title, parse_math=False)
    above.set_ylabel("Fitness")
    above.ticklabel_format(axis="y", useOffset=False)
    above.legend(loc="lower right")
    below.plot(generations, diversity, color="#009E73", marker=marker, linewidth=2)
    below.set(xlabel="Generation", ylabel="Diversity", ylim=(0, 1.05))
    below.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    for axes in (above, below):
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    figure.align_ylabels()
    return figure
