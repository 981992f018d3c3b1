"""The distribution of an episode's return, as a model gives it or as episodes sample it."""

import math
from typing import Self

import numpy as np
import scipy  # which loads its parts on first use

from kancil.evaluation.intervals import CONFIDENCE, mean_interval

ROUNDING = 1e-12  # of a sum of chances


class Statistic(float):
    """A number that says how it is known.

    Attributes:
        interval: the 95% interval of a sampled one, or None. It is NaN if nothing varied.
        error_bound: the most by which rewards that were rounded to bins can have moved it.
    """

    interval: tuple[float, float] | None
    error_bound: float

    def __new__(
        cls, value: float, interval: tuple[float, float] | None = None, error_bound: float = 0.0
    ) -> Self:
        made = super().__new__(cls, value + 0.0)
        made.interval, made.error_bound = interval, error_bound
        return made

    @property
    def exact(self) -> bool:
        return self.interval is None and self.error_bound == 0

    @property
    def how_known(self) -> str:
        if self.interval is None:
            return "exact" if self.exact else f"within {self.error_bound:.2g}"
        if math.isnan(self.interval[0]):
            return "sampled, with no interval"
        return "sampled, 95% interval {:.6g} to {:.6g}".format(*self.interval)


class ReturnDistribution:
    """Rising `values`, each with its chance. Binning moved each by at most `error_bound`."""

    def __init__(self, values: np.ndarray, chances: np.ndarray, error_bound: float = 0.0) -> None:
        self.values, self.chances = values, chances / chances.sum()
        self.error_bound = error_bound

    def quantile(self, q: float) -> Statistic:
        place = int(np.searchsorted(self.chances.cumsum(), q - ROUNDING))
        return Statistic(self.values[min(place, len(self.values) - 1)], None, self.error_bound)

    def cvar(self, q: float) -> Statistic:
        """Rockafellar and Uryasev's form, which is right where the quantile has a chance too."""
        edge = float(self.quantile(q))
        shortfall = self.chances @ np.maximum(edge - self.values, 0)
        return Statistic(edge - shortfall / q, None, self.error_bound)


class SampledReturns(ReturnDistribution):
    def __init__(self, totals: np.ndarray) -> None:
        super().__init__(*np.unique(totals, return_counts=True))
        self._totals = np.sort(totals)

    @property
    def mean(self) -> Statistic:
        return Statistic(self._totals.mean(), mean_interval(self._totals))

    @property
    def std(self) -> Statistic:
        count = len(self._totals)
        squares = (self._totals - self._totals.mean()) ** 2 * count / max(1, count - 1)
        low, high = np.sqrt(np.maximum(mean_interval(squares), 0)).tolist()
        return Statistic(math.sqrt(squares.mean()), (low, high))

    def quantile(self, q: float) -> Statistic:
        """The interval is between two of the episodes, and holds for any distribution."""
        below, above = scipy.stats.binom.interval(CONFIDENCE, len(self._totals), q)
        ranked = [-math.inf, *self._totals.tolist(), math.inf]
        return Statistic(super().quantile(q), (ranked[int(below)], ranked[int(above) + 1]))

    def cvar(self, q: float) -> Statistic:
        edge = float(self.quantile(q))
        terms = edge - np.maximum(edge - self._totals, 0) / q
        return Statistic(terms.mean(), mean_interval(terms))
