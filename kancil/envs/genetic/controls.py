"""What an agent sets for one generation, and how actions stand for it."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from kancil.inspection.contract import Action

MUTATIONS = (0.5, 1.0, 2.0, 4.0, 8.0, 16.0)
CROSSOVER_RATES = (0.0, 1.0)
PRESSURES = (2.0, 8.0)


class Setting(NamedTuple):
    """`mutations` is the expected number of mutated genes in a child."""

    mutations: float
    crossover_rate: float
    pressure: float

    def __str__(self) -> str:
        return "mutations {:.3g}, crossover {:.2g}, pressure {:.2g}".format(*self)

    @classmethod
    def from_box(cls, action: Action) -> "Setting":
        """-1 to 1 spans the menu's range in each part. Numbers beyond count as the nearer end."""
        try:
            parts = np.asarray(action, dtype=float)
        except (TypeError, ValueError):
            parts = np.empty(0)
        if parts.shape != (3,) or not np.isfinite(parts).all():
            raise ValueError(f"The action must be three numbers from -1 to 1, not {action!r}.")
        mutations, crossover_rate, pressure = ((parts.clip(-1, 1) + 1) / 2).tolist()
        return cls(_along(MUTATIONS, mutations), crossover_rate, _along(PRESSURES, pressure))

    def to_box(self) -> np.ndarray:
        shares = (
            _share_of(MUTATIONS, self.mutations),
            self.crossover_rate,
            _share_of(PRESSURES, self.pressure),
        )
        return 2 * np.array(shares, dtype=np.float32) - 1


MENU = tuple(Setting(*parts) for parts in product(MUTATIONS, CROSSOVER_RATES, PRESSURES))


def _along(levels: tuple[float, ...], share: float) -> float:
    """The value at `share` of the way from the first level to the last, on a log scale."""
    return levels[0] * (levels[-1] / levels[0]) ** share


def _share_of(levels: tuple[float, ...], value: float) -> float:
    return math.log(value / levels[0], levels[-1] / levels[0])
