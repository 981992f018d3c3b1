"""What can be drawn over a maze, and the colours that numbers take."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from kancil.rendering import theme
from kancil.rendering.theme import Colour

PALEST = 0.16  # of a number that is not zero, so that its sign shows


@dataclass
class Overlays:
    """Arrays indexed by state, row × width + column. Actions are north, east, south and west.

    Attributes:
        values: a heat map, with numbers where they fit.
        q: states × 4, as four triangles with numbers. They take the place of `values`.
        arrows: states × 4, true for each action to point out.
        visits: a heat map, or a number in the corner when values or Q have the cell.
        wrong: true for each cell to mark as not optimal.
        route: states to join with a line.
        changed: the state and the action of the latest update, to mark.
        value_range: the low and high ends of the colour scale, for pictures that share one.
    """

    values: np.ndarray | None = None
    q: np.ndarray | None = None
    arrows: np.ndarray | None = None
    visits: np.ndarray | None = None
    wrong: np.ndarray | None = None
    route: Sequence[int] | np.ndarray | None = None
    value_range: tuple[float, float] | None = None
    changed: tuple[int, int] | None = None

    def check(self, n_states: int) -> None:
        for name in ("values", "q", "arrows", "visits", "wrong"):
            array = getattr(self, name)
            shape = (n_states, 4) if name in ("q", "arrows") else (n_states,)
            if array is not None and np.shape(array) != shape:
                raise ValueError(f"The overlay {name} needs shape {shape}, not {np.shape(array)}.")
        if self.route is not None and not all(0 <= state < n_states for state in self.route):
            raise ValueError(f"The overlay route must hold states from 0 to {n_states - 1}.")


def best_actions(q: np.ndarray, tolerance: float = 1e-9) -> np.ndarray:
    """States × actions: true for every action that ties for the best."""
    q = np.asarray(q, dtype=float)
    return q >= _row_maxima(q)[:, None] - tolerance


@dataclass(frozen=True)
class Heat:
    """The number that colours each cell, and the scale on which it does so."""

    name: str
    amounts: np.ndarray
    low: float
    high: float

    def colours(self, amounts: np.ndarray) -> np.ndarray:
        """RGB for each amount. NaN stays bare floor."""
        return self.shades(self.shares(amounts))

    def shares(self, amounts: np.ndarray) -> np.ndarray:
        """Each amount's place on the scale. A loss is below the middle, and a gain above."""
        if self.name == "visits":
            return np.log1p(amounts.clip(0)) / np.log1p(max(self.high, 1))
        nearest = max(self.low, -self.high, 0.0)  # to zero
        farthest = np.where(amounts < 0, -self.low, self.high)
        with np.errstate(all="ignore"):
            size = np.where(farthest > nearest, (abs(amounts) - nearest) / (farthest - nearest), 1)
        # Without the root, one fall off a cliff would flatten every other Q-value.
        size = size.clip(0, 1) ** (0.5 if self.name == "Q" else 1)
        return 0.5 + np.sign(amounts) * (PALEST + (1 - PALEST) * size) / 2

    def shades(self, shares: np.ndarray) -> np.ndarray:
        """RGB for each position on the scale, from 0 to 1."""
        stops = theme.VISIT_SCALE if self.name == "visits" else theme.VALUE_SCALE
        steps = np.where(np.isnan(shares), 255, shares.clip(0, 1) * 254)
        return _gradient(stops).take(steps.astype(np.intp), axis=0)


def heat_of(overlays: Overlays, playable: np.ndarray) -> Heat | None:
    if overlays.q is not None:
        name, amounts = "Q", _row_maxima(np.asarray(overlays.q, dtype=float))
    elif overlays.values is not None:
        name, amounts = "value", np.asarray(overlays.values, dtype=float)
    elif overlays.visits is not None:
        visits = np.asarray(overlays.visits, dtype=float)
        return Heat("visits", visits, 0, visits.max(where=playable, initial=0))
    else:
        return None
    if overlays.value_range is not None and np.isfinite(overlays.value_range).all():
        return Heat(name, amounts, *overlays.value_range)
    shown = (amounts if overlays.q is None else np.asarray(overlays.q, dtype=float))[playable]
    shown = shown[np.isfinite(shown)]
    return Heat(
        name, amounts, *((float(shown.min()), float(shown.max())) if len(shown) else (0, 0))
    )


def _row_maxima(q: np.ndarray) -> np.ndarray:
    # NumPy reduces along a short last axis slowly.
    return np.fmax.reduce(np.ascontiguousarray(q.T))


@cache
def _gradient(stops: tuple[Colour, ...]) -> np.ndarray:
    """255 shades, and then the floor."""
    positions = np.linspace(0, 254, len(stops))
    shades = [np.interp(np.arange(255), positions, channel) for channel in np.transpose(stops)]
    return np.vstack([np.transpose(shades), theme.FLOOR]).round().astype(np.uint8)
