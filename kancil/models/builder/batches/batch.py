"""The lanes of one run. They are divided at a branch, and repeated at a draw."""

from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import numpy as np

from kancil.models.builder.grouping import sorted_groups
from kancil.models.builder.stops import Stop, Stopper

MOST_LANES = 2**22
Range = tuple[np.ndarray, np.ndarray]  # of a draw's values: from the first, up to the second


class Unsupported(Stop):
    """The cases of this run must take the slow way."""


class Cases(NamedTuple):
    """Lanes that wait for a run: the row of each, and what is known of its draws so far."""

    rows: np.ndarray
    ranges: list[Range]


class LaneColumn:
    """A value for each lane. It catches up with the batch when it is next used."""

    __slots__ = ("_age", "_array", "_batch")

    def __init__(self, batch: "Batch", array: np.ndarray) -> None:
        if len(array) != batch.n:  # it was worked out before the lanes were last divided
            batch.give_up()
        self._batch, self._array, self._age = batch, array, len(batch.moves)

    def get(self) -> np.ndarray:
        if self._batch.is_released:  # something kept it, and its lanes mean nothing now
            self._batch.give_up()
        if self._age < len(self._batch.moves):
            self._array = self._array.take(self._batch.lanes_since(self._age))
            self._age = len(self._batch.moves)
        return self._array


class Batch:
    """The lanes that have taken one path through the code so far.

    Attributes:
        waiting: the lanes that went another way. `step` is run again for them.
        rejected: the rows that must take the slow way.
        ranges: for each draw of this run, as `Cases` has them.
        mask: if it is set, what is computed now counts only in the lanes in which this is true.
        masks_to_check: those of which a lane should be checked on real numbers.
        numpy: what applies a NumPy function or a ufunc to lanes.
        is_only_shown: whether text that the code is making is only printed or logged.
    """

    numpy: Callable[..., Any]
    is_only_shown: Callable[[], bool]

    def __init__(self, cases: Cases, stopper: Stopper) -> None:
        self.n, self._stopper = len(cases.rows), stopper
        self.is_over = self.is_released = self.is_too_large = self.must_run_again = False
        self.mask: Any = None
        self.masks_to_check: list[Any] = []
        self.moves: list[np.ndarray] = []
        self._composed: dict[int, np.ndarray] = {}
        self.rows = LaneColumn(self, cases.rows)
        self.ranges = [[LaneColumn(self, each) for each in pair] for pair in cases.ranges]
        self.waiting: list[Cases] = []
        self.rejected: list[np.ndarray] = []
        self.path: list[bool] = []  # the answer at each branch

    def give_up(self) -> NoReturn:
        if self.is_over:  # a stand-in was left somewhere, and is being compared with what was there
            raise TypeError("this stand-in belongs to a run that has ended")
        raise self._stopper.stop(Unsupported())

    def release(self) -> None:
        """Its columns refer back to it, so its arrays would wait for the garbage collector."""
        del self.rows
        self.is_released, self.mask, self.masks_to_check = True, None, []
        self.ranges, self.waiting, self.moves, self._composed = [], [], [], {}

    def lanes_since(self, age: int) -> np.ndarray:
        """For each lane, which one it was after so many moves."""
        if age not in self._composed:
            is_last = age + 1 == len(self.moves)
            later = self.moves[age]
            self._composed[age] = later if is_last else later.take(self.lanes_since(age + 1))
        return self._composed[age]

    def move(self, lanes: np.ndarray) -> None:
        """Go on with these lanes, which may repeat."""
        if self.is_over:
            self.give_up()
        self.moves.append(lanes)
        self.n, self._composed = len(lanes), {}

    def repeat(self, counts: np.ndarray) -> None:
        if counts.sum() > MOST_LANES:
            self.is_too_large = True
            self.give_up()
        self.move(np.repeat(np.arange(self.n), counts))

    def cases(self, lanes: np.ndarray | slice = slice(None)) -> Cases:
        ranges = [(low.get()[lanes], high.get()[lanes]) for low, high in self.ranges]
        return Cases(self.rows.get()[lanes], ranges)

    def branch(self, says_yes: np.ndarray) -> bool:
        """Go on with the larger side, and give its answer."""
        count = np.count_nonzero(says_yes)
        answer = bool(2 * count >= self.n)
        self.path.append(answer)
        if 0 < count < self.n:
            self.waiting.append(self.cases(np.flatnonzero(says_yes != answer)))
            self.move(np.flatnonzero(says_yes == answer))
        return answer

    def keep_equal(self, *columns: np.ndarray) -> None:
        """Go on with lanes that all have the same values here."""
        bits = [x.view(f"i{x.itemsize}") if x.dtype.kind == "f" else x for x in columns]
        if any((each != each[0]).any() for each in bits):
            order, is_new = sorted_groups(*bits)
            first, *others = np.split(order, np.flatnonzero(is_new)[1:])
            self.waiting += map(self.cases, others)
            self.move(first)

    def reject(self, is_odd: np.ndarray) -> None:
        """These lanes would raise, or overflow. The slow way shows what they do."""
        is_odd = is_odd if self.mask is None else is_odd & self.mask.values
        if is_odd.all():
            self.give_up()
        if is_odd.any():
            self.rejected.append(self.rows.get()[is_odd])
            self.move(np.flatnonzero(~is_odd))
