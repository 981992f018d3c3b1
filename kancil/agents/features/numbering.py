"""Giving every observation its own row of a table."""

import hashlib
import math
from typing import Any

import numpy as np
from gymnasium import spaces

from kancil.agents.features.base import MOST_ROWS, Partition
from kancil.agents.spaces import as_rows, bounds, count_observations
from kancil.planning import MDP

MOST_NUMBERS_LISTED = 2_000_000_000


def number_states(env: Any, mdp: MDP | None) -> Partition:
    """A numbering that agrees with the model's states, if there is a model."""
    if mdp and count_observations(env.observation_space) != mdp.n_states:
        return Catalogue(env, mdp)
    return Numbering(env.observation_space)


class Numbering(Partition):
    """Numbers observations from 0, last column fastest: (row, column) is row × width + column."""

    def __init__(self, space: spaces.Space) -> None:
        if count_observations(space) > MOST_ROWS:
            raise ValueError(
                f"A table needs discrete observations, at most {MOST_ROWS:,} different ones, "
                f"and these come from {space}."
            )
        self.space = space
        self.low, self.high, _ = bounds(space)
        self.sizes = tuple(int(size) for size in self.high - self.low + 1)
        self.n_states = math.prod(self.sizes)
        self._first = int(space.start) if isinstance(space, spaces.Discrete) else None
        self._known: dict[tuple, int] = {}

    def states(self, observation: Any) -> np.ndarray:
        rows = as_rows(self.space, observation)
        valid = ((rows >= self.low) & (rows <= self.high) & (rows == rows.round())).all(axis=1)
        if not valid.all():
            raise ValueError(f"The observation {rows[np.argmin(valid)]} is not in {self.space}.")
        return np.ravel_multi_index(tuple((rows - self.low).astype(np.int64).T), self.sizes)

    def state(self, observation: Any) -> int:
        if self._first is not None and 0 <= observation - self._first < self.n_states:
            return int(observation) - self._first
        try:
            key = tuple(observation.values() if isinstance(observation, dict) else observation)
            key += tuple(observation) if isinstance(observation, dict) else ()
            if key not in self._known:
                self._known[key] = super().state(observation)
            return self._known[key]
        except TypeError:  # it holds arrays, which cannot be keys
            return super().state(observation)


class Catalogue(Partition):
    """Recognises the observation of each state of a model, such as a picture of the maze."""

    def __init__(self, env: Any, mdp: MDP) -> None:
        self.space, self.n_states = env.observation_space, mdp.n_states
        if mdp.n_states * math.prod(self.space.shape) > MOST_NUMBERS_LISTED:
            raise ValueError("There are too many pictures to list. Use observation='index'.")
        self._states = {
            _digest(as_rows(self.space, env.unwrapped.observe(state))[0]): state
            for state in range(mdp.n_states)
        }

    def states(self, observation: Any) -> np.ndarray:
        try:
            return np.array(
                [self._states[_digest(row)] for row in as_rows(self.space, observation)]
            )
        except KeyError:
            raise ValueError("That observation is of no state of this environment.") from None


def _digest(row: np.ndarray) -> bytes:
    return hashlib.blake2b(row.astype(np.float32).tobytes(), digest_size=16).digest()
