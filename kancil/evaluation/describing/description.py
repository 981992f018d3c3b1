"""What `kancil.describe` gives: figures to read, to print and to draw."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from kancil import display
from kancil.checks import number
from kancil.evaluation.describing.returns import ReturnDistribution, Statistic

if TYPE_CHECKING:
    from kancil.figures import Figure

USUAL_TAIL, SMALLEST_TAIL = 0.05, 1e-6
MOST_BARS, NOT_DRAWN = 60, 1e-4  # the chance that is left out at each end of the picture
ENDLESS = "An episode may never end, so it has no return. Give `max_steps` to cut it off."


@dataclass(repr=False)
class Description:
    """A policy's episodes. Each figure is a float that has `exact`, `interval` and `error_bound`.

    Attributes:
        mean, std: of the undiscounted return of an episode. None if an episode may never end.
        length: the expected steps of an episode.
        per_episode: for each number or flag in `info`, its expected sum over an episode.
        per_step: that, divided by `length`; or its mean in the long run, if there is no end.
        visits: the share of the steps that is taken at each observation, as a pandas Series.
            None if they were sampled, and too many to tell apart.
        visits_interval: the `low` and `high` end of each sampled share's 95% interval.
        episodes: how many were played; 0 if nothing was sampled.
        notes: what was sampled, and why.
    """

    name: str
    mean: Statistic | None = None
    std: Statistic | None = None
    length: Statistic | None = None
    distribution: ReturnDistribution | None = None
    per_episode: dict[str, Statistic] = field(default_factory=dict)
    per_step: dict[str, Statistic] = field(default_factory=dict)
    visits: pd.Series | None = None
    visits_interval: pd.DataFrame | None = None
    episodes: int = 0
    notes: tuple[str, ...] = ()

    @property
    def exact(self) -> bool:
        """Whether nothing was sampled. Quantiles may still be off by `error_bound`."""
        return self.episodes == 0

    @property
    def error_bound(self) -> float:
        """Of a quantile or a CVaR, where rewards had to be rounded to bins."""
        return self.distribution.error_bound if self.distribution else 0.0

    def quantile(self, q: float) -> Statistic:
        """The smallest return that an episode stays at or below with a chance of at least `q`."""
        return self._returns.quantile(number("q", q, SMALLEST_TAIL, 1 - SMALLEST_TAIL))

    def cvar(self, q: float) -> Statistic:
        """The mean return of the worst share `q` of the episodes."""
        return self._returns.cvar(number("q", q, SMALLEST_TAIL, 1))

    @property
    def statistics(self) -> dict[str, Statistic]:
        """The usual figures, by their names in words."""
        named = {"Mean return": self.mean, "Standard deviation": self.std}
        if self.distribution:
            named |= {
                "5% quantile": self.quantile(USUAL_TAIL),
                "Median": self.quantile(0.5),
                "95% quantile": self.quantile(1 - USUAL_TAIL),
                "Mean of the worst 5%": self.cvar(USUAL_TAIL),
            }
        named["Steps of an episode"] = self.length
        for key, each in self.per_step.items():
            named |= {f"{key}, per episode": self.per_episode.get(key), f"{key}, per step": each}
        return {name: each for name, each in named.items() if each is not None}

    def figure(self) -> "Figure":
        """The chance of each return, with the mean and the worst 5% marked."""
        from kancil.figures import Figure

        returns, tail = self._returns, self.quantile(USUAL_TAIL)
        assert self.mean is not None
        figure = Figure(figsize=(8, 4.5), dpi=120, layout="constrained")
        axes, edges = figure.subplots(), _bar_edges(returns)
        axes.hist(returns.values, edges.tolist(), weights=returns.chances, color="C0", rwidth=0.9)
        for label, value, colour, style in (
            ("Mean", self.mean, "black", "-"),
            ("5% quantile", tail, "C1", "--"),
            ("Mean of the worst 5%", self.cvar(USUAL_TAIL), "C3", ":"),
        ):
            axes.axvline(value, color=colour, linestyle=style, label=f"{label}: {value:.6g}")
        how = f"{self.episodes:,} sampled episodes" if tail.interval else tail.how_known
        axes.set_title(f"{self.name}. The return of an episode ({how})", parse_math=False)
        axes.set(xlabel="Undiscounted return", ylabel="Chance")
        axes.spines[["top", "right"]].set_visible(False)
        figure.legend(loc="outside lower center", ncols=3, frameon=False)
        return figure

    @property
    def _returns(self) -> ReturnDistribution:
        if self.distribution is None:
            raise ValueError(ENDLESS)
        return self.distribution

    def __repr__(self) -> str:
        named = self.statistics
        width = max(map(len, named), default=0) + 2
        lines = [f"{name + ':':{width}}{x:.6g} ({x.how_known})" for name, x in named.items()]
        return "\n".join([*lines, *self.notes])

    def _repr_html_(self) -> str:
        rows = [(name, each, each.how_known) for name, each in self.statistics.items()]
        picture = self.distribution and display.picture(self.figure(), "The chance of each return")
        notes = map(display.text, self.notes)
        return display.page(display.table((), rows, len(rows)), picture or "", *notes)


def _bar_edges(returns: ReturnDistribution) -> np.ndarray:
    """Each bar spans equally many of the possible returns, or else the bars would alternate."""
    low, high = (float(returns.quantile(q)) for q in (NOT_DRAWN, 1 - NOT_DRAWN))
    shown = returns.values[(returns.values >= low) & (returns.values <= high)]
    gap = float(np.diff(shown).min()) if len(shown) > 1 else 1.0
    width = gap * max(1, np.ceil((high - low) / gap / MOST_BARS))
    width = width if len(shown) > 2 or low == high else (high - low) / 10
    first = low - (gap if len(shown) > 2 else width) / 2
    return first + width * np.arange((high - first) // width + 2)
