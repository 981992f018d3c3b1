"""The log of the episodes that an agent finished while it learned."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from kancil.checks import whole_number

MOST_ROWS = 2**22  # 100 MB


class EpisodeLog:
    """For each episode: its undiscounted return, its length, and the step count at its end.

    A long log is thinned: it then keeps every `stride`-th episode, and `len` still counts all.
    """

    def __init__(self) -> None:
        self._rows = np.empty((0, 3))
        self._count = 0
        self.stride = 1
        self.total = 0.0  # of all the returns

    def __len__(self) -> int:
        return self._count

    def __repr__(self) -> str:
        return f"EpisodeLog({self._count:,} episodes{self.note and '. '}{self.note})"

    @property
    def note(self) -> str:
        """A sentence if the log is thinned, and otherwise nothing."""
        return f"The log is thinned to one episode in {self.stride:,}." if self.stride > 1 else ""

    @property
    def rows(self) -> np.ndarray:
        if self.note:
            warnings.warn(self.note, stacklevel=3)
        return self.since(0)

    @property
    def returns(self) -> np.ndarray:
        return self.rows[:, 0]

    @property
    def lengths(self) -> np.ndarray:
        return self.rows[:, 1].astype(np.int64)

    @property
    def ends(self) -> np.ndarray:
        return self.rows[:, 2].astype(np.int64)

    def since(self, episodes: int) -> np.ndarray:
        """The rows that are kept of those after the first so many episodes."""
        return self._rows[self._kept(episodes) : self._kept(self._count)]

    def extend(self, rows: ArrayLike) -> None:
        """Add rows of (return, length, end)."""
        rows = np.asarray(rows)
        count = self._count + len(rows)
        if not len(rows):
            return
        # One after another, so that rounding does not depend on how the rows were batched.
        returns = rows[:, 0].astype(float)
        returns[0] += self.total
        self.total = float(np.add.accumulate(returns)[-1])
        while self._kept(count) > max(MOST_ROWS, len(self._rows)):
            self._make_room(self.since(0)[::2], len(self._rows))
            self.stride *= 2
        if self._kept(count) > len(self._rows):
            self._make_room(self.since(0), min(2 * self._kept(count), MOST_ROWS))
        wanted = rows[-self._count % self.stride :: self.stride]
        self._rows[self._kept(self._count) : self._kept(count)] = wanted
        self._count = count

    def restore(self, rows: np.ndarray, count: int, stride: int) -> None:
        self._count = whole_number("the count of episodes", count)
        self.stride = whole_number("the stride of the log", stride, 1)
        self._rows = np.array(rows, dtype=float).reshape(self._kept(count), 3)
        self.total = float(self._rows[:, 0].sum()) * self.stride

    def _kept(self, episodes: int) -> int:
        return -(-episodes // self.stride)

    def _make_room(self, rows: np.ndarray, size: int) -> None:
        self._rows = np.empty((size, 3))
        self._rows[: len(rows)] = rows
