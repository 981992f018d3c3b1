"""The log of the episodes that an agent finished while it learned."""

import numpy as np
from numpy.typing import ArrayLike


class EpisodeLog:
    """For each episode: its undiscounted return, its length, and the step count at its end."""

    def __init__(self) -> None:
        self._rows = np.empty((0, 3))
        self._count = 0

    def __len__(self) -> int:
        return self._count

    @property
    def rows(self) -> np.ndarray:
        return self._rows[: self._count]

    @property
    def returns(self) -> np.ndarray:
        return self.rows[:, 0]

    @property
    def lengths(self) -> np.ndarray:
        return self.rows[:, 1].astype(np.int64)

    @property
    def ends(self) -> np.ndarray:
        return self.rows[:, 2].astype(np.int64)

    def extend(self, rows: ArrayLike) -> None:
        """Add rows of (return, length, end)."""
        rows = np.asarray(rows)
        count = self._count + len(rows)
        if count > len(self._rows):
            larger = np.empty((2 * count, 3))
            larger[: self._count] = self.rows
            self._rows = larger
        self._rows[self._count : count] = rows
        self._count = count
