"""Giving every observation of a finite space its own row of a table."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from kancil.agents.spaces import as_rows, bounds

MOST_STATES = 50_000_000


class Numbering:
    """Numbers observations from 0, last column fastest: (row, column) is row × width + column."""

    def __init__(self, space: spaces.Space) -> None:
        self.space = space
        self.low, self.high, whole = bounds(space)
        sizes = self.high - self.low + 1
        if not whole.all() or np.log(sizes).sum() > math.log(MOST_STATES):
            raise ValueError(
                f"A table needs discrete observations, at most {MOST_STATES:,} different ones, "
                f"and these come from {space}."
            )
        self.sizes = tuple(int(size) for size in sizes)
        self.n_states = math.prod(self.sizes)
        self._first = int(space.start) if isinstance(space, spaces.Discrete) else None

    def states(self, observation: Any) -> np.ndarray:
        """The number of each observation in a batch."""
        rows = as_rows(self.space, observation)
        valid = ((rows >= self.low) & (rows <= self.high) & (rows == rows.round())).all(axis=1)
        if not valid.all():
            raise ValueError(f"The observation {rows[np.argmin(valid)]} is not in {self.space}.")
        return np.ravel_multi_index(tuple((rows - self.low).astype(np.int64).T), self.sizes)

    def state(self, observation: Any) -> int:
        if self._first is not None and 0 <= observation - self._first < self.n_states:
            return int(observation) - self._first
        return int(self.states(observation)[0])
