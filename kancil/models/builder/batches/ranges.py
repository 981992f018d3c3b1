"""What each lane knows of a draw: a range of its values. A lane is repeated only to narrow it.

So all the demands above the stock stay in one lane, as long as the code treats them alike.
"""

import math
import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kancil.models.builder.batches.batch import MOST_LANES, Batch, LaneColumn
from kancil.models.builder.draws.continuous import SLIVER, whole_numbers
from kancil.models.builder.grouping import distinct
from kancil.models.builder.nodes import indices_of_ranges
from kancil.models.laws import UNIFORM, Law


class DrawTable(NamedTuple):
    """The values of a discrete draw, in rising order."""

    values: np.ndarray
    chances: np.ndarray  # three rows: of each value, of it or a lower one, of it or a higher one
    choices: Sequence[tuple[int, ...]]  # what the slow way chooses to get each
    is_numpys: bool
    lost: float

    @staticmethod
    def of(values: Sequence, chances: Sequence[float], choices: Sequence[tuple]) -> "DrawTable":
        order = np.argsort(numbers := np.array(values), kind="stable")
        own = np.array(chances)[order]
        return DrawTable(
            numbers[order],
            np.array([own, own.cumsum(), own[::-1].cumsum()[::-1]]),
            [choices[each] for each in order.tolist()],
            isinstance(values[0], np.generic),
            1 - math.fsum(chances),
        )


class Ranges:
    """The `place`-th draw of a run. It may have been narrowed by an earlier run of these lanes."""

    lost = 0.0  # the most probability that a lane's table leaves out

    def __init__(self, batch: Batch, place: int, whole: np.ndarray) -> None:
        self.batch, self._place = batch, place
        if place == len(batch.ranges):
            batch.ranges.append([])
            self._set_ends(np.zeros_like(whole), whole)

    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        low, high = self.batch.ranges[self._place]
        return low.get(), high.get()

    def mass(self) -> np.ndarray:
        low, high = self.ends()
        return high - low

    def _set_ends(self, low: np.ndarray, high: np.ndarray) -> None:
        self.batch.ranges[self._place] = [LaneColumn(self.batch, x) for x in (low, high)]

    def _cut(self, at: np.ndarray, sliver: float = 0) -> np.ndarray:
        """Divide each range there, and give for each lane whether it lies below."""
        (low, high), batch = self.ends(), self.batch
        is_below = at >= high - sliver
        is_inside = ~is_below & (at > (low + sliver * (low > 0) if sliver else low))
        if batch.mask is not None:
            is_inside &= batch.mask.values
        if not is_inside.any():
            return is_below
        cuts = at[is_inside] if np.ndim(at) else at
        firsts = np.flatnonzero(is_inside)
        firsts += np.arange(len(firsts))
        batch.repeat(1 + is_inside)
        low, high = self.ends()
        is_below = is_below[batch.moves[-1]]
        high[firsts], low[firsts + 1], is_below[firsts] = cuts, cuts, True
        return is_below


class DiscreteRanges(Ranges):
    """A discrete draw: a range of places in a table. `kinds` tells which table each lane has."""

    def __init__(
        self, batch: Batch, place: int, tables: list[DrawTable], kinds: np.ndarray
    ) -> None:
        self._tables, self._kinds = tables, LaneColumn(batch, kinds)
        self._sizes = np.array([len(each.values) for each in tables])
        self._starts = self._sizes.cumsum() - self._sizes
        self._values = np.concatenate([each.values for each in tables])
        self.lost, self.is_spread = max(each.lost for each in tables), False
        self.bound = np.abs(self._values).max().item()
        super().__init__(batch, place, self._sizes[kinds])

    def lowest_values(self) -> np.ndarray:
        return self._values[self._in_all_tables(self.ends()[0])]

    def is_below(self, number: np.ndarray) -> np.ndarray:
        if len(self._tables) == 1:
            return self._cut(np.searchsorted(self._values, number))
        return self._cut(_search(self._values, self._sizes, self._kinds.get(), number, "left"))

    def spread(self, is_needed: np.ndarray | bool = True) -> None:
        """Give each value a lane of its own."""
        if self.is_spread:
            return
        self.is_spread, (low, high) = is_needed is True, self.ends()
        counts = np.where(is_needed, high - low, 1)
        if counts.max() > 1:
            self.batch.repeat(counts)
            lanes = self.batch.moves[-1]
            low = (low - (counts.cumsum() - counts))[lanes] + np.arange(self.batch.n)
            high = low + 1 if self.is_spread else np.where(counts[lanes] > 1, low + 1, high[lanes])
            self._set_ends(low, high)

    def mass(self) -> np.ndarray:
        """A range is summed from the nearer end, so that a tail keeps its digits."""
        own, lower, higher = np.concatenate([each.chances for each in self._tables], axis=1)
        low, high = self.ends()
        first = self._in_all_tables(low)
        masses, wide = own[first], np.flatnonzero(high - low > 1)
        first, last = first[wide], first[wide] + (high[wide] - low[wide] - 1)
        from_below = lower[last] - lower[first] + own[first]
        from_above = higher[first] - higher[last] + own[last]
        masses[wide] = np.where(lower[last] < higher[first], from_below, from_above)
        return masses

    def choices(self, lane: int, rng: random.Random) -> tuple[int, ...]:
        """For a value in this lane's range."""
        low, high = self.ends()
        kind = self._kinds.get()[lane] if len(self._tables) > 1 else 0
        return self._tables[kind].choices[rng.randrange(low[lane], high[lane])]

    def _in_all_tables(self, places: np.ndarray) -> np.ndarray:
        return places if len(self._tables) == 1 else places + self._starts[self._kinds.get()]


class ContinuousRanges(Ranges):
    """A continuous draw, X."""

    def __init__(self, batch: Batch, place: int, law: Law) -> None:
        self.law = law
        super().__init__(batch, place, np.ones(batch.n))

    def is_below(self, number: np.ndarray) -> np.ndarray:
        return self._cut(self._cdf(np.asarray(number)), SLIVER)

    def floor(self, scale: np.ndarray, shift: np.ndarray) -> np.ndarray:
        """Give each value of floor(scale × X + shift) a lane, as `Continuous` gives it a branch."""
        batch, (low, high) = self.batch, self.ends()
        scale, shift = np.broadcast_to(scale, batch.n), np.broadcast_to(shift, batch.n)
        examples, kinds = distinct([scale, shift], batch.n)
        scale, shift = scale[examples], shift[examples]
        first, last = whole_numbers(self.law, scale, shift, low.min(), high.max())
        if not (last - first).sum() <= MOST_LANES:
            batch.is_too_large = True
            batch.give_up()
        first, sizes = first.astype(np.int64), (last - first).astype(np.int64)
        wholes, owners = indices_of_ranges(first + 1, sizes)
        cuts = self._cdf((wholes - shift[owners]) / scale[owners])
        cuts[cuts >= 1 - SLIVER] = 2  # beyond any range
        begin = np.minimum(
            _search(cuts, sizes, kinds, low + SLIVER * (low > 0), "right"),
            _search(cuts, sizes, kinds, high, "left"),
        )
        counts = 1 + np.maximum(_search(cuts, sizes, kinds, high - SLIVER, "left") - begin, 0)
        if counts.max() == 1:
            return first[kinds] + begin
        batch.repeat(counts)
        places, lanes = indices_of_ranges(begin, counts)
        at, cuts = places + (sizes.cumsum() - sizes)[kinds[lanes]], np.append(cuts, 2)
        low = np.where(places == begin[lanes], low[lanes], cuts[at - 1])
        high = np.where(places == (begin + counts - 1)[lanes], high[lanes], cuts[at])
        self._set_ends(low, high)
        is_possible = high > low  # far out in a tail, two cuts can be equal
        batch.move(np.flatnonzero(is_possible))
        return (first[kinds[lanes]] + places)[is_possible]

    def number(self, lane: int, rng: random.Random) -> float:
        """A quantile well inside this lane's range."""
        low, high = self.ends()
        return low[lane] + (high[lane] - low[lane]) * rng.uniform(0.1, 0.9)

    def _cdf(self, numbers: np.ndarray) -> np.ndarray:
        if self.law is UNIFORM:
            return numbers
        different, places = np.unique(numbers, return_inverse=True)
        return np.array(list(map(self.law.cdf, different.tolist())))[places]


def _search(
    rising: np.ndarray, sizes: np.ndarray, kinds: np.ndarray, numbers: np.ndarray, side: str
) -> np.ndarray:
    """`searchsorted` in tables that are joined end to end, for each lane in that of its kind."""
    # Complex numbers are ordered by their real parts first.
    keys = np.repeat(np.arange(len(sizes)), sizes) + 1j * rising
    found = keys.searchsorted(kinds + 1j * numbers, "left" if side == "left" else "right")
    return found - (sizes.cumsum() - sizes)[kinds]
