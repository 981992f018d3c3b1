"""Measuring a run's gains in a unit that does not depend on the scale of its fitness."""

import numpy as np

HALF_WAY_DEVIATIONS = 5.0


class Progress:
    """How far the best fitness has come from that of the first population.

    The unit is a hundredth of the way to the optimum. If that is unknown, it is the standard
    deviation of the first population's fitness, or the first gain where all were equally fit.
    """

    def __init__(self, first_fitness: np.ndarray, optimum: float | None) -> None:
        self._first = self._best = float(first_fitness.max())
        self._optimum = optimum
        if optimum is not None:
            self._unit = (optimum - self._first) / 100
        else:
            # Dividing first keeps the squares of a huge or tiny fitness within a float's range.
            width = float(np.ptp(first_fitness))
            self._unit = width and width * float(((first_fitness - self._first) / width).std())

    def advance(self, best: float) -> float:
        """Record the best fitness so far, and give its gain in units."""
        gain, self._best = best - self._best, best
        if gain and self._unit <= 0:
            self._unit = gain
        return gain and gain / self._unit

    @property
    def at_optimum(self) -> bool:
        return self._optimum is not None and self._best >= self._optimum

    @property
    def share(self) -> float:
        """From 0 to 1: the share of the way to the optimum, or else a curve that levels off."""
        if self.at_optimum:
            return 1.0
        units = (self._best - self._first) / (self._unit or 1.0)
        if self._optimum is None:
            return 1 - HALF_WAY_DEVIATIONS / (units + HALF_WAY_DEVIATIONS)
        return units / 100
