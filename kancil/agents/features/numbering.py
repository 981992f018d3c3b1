"""Giving every observation its own row of a table."""

import math

import numpy as np
from gymnasium import spaces

from kancil.agents.features.base import MOST_ROWS, CompiledEncoder, Fitted, Partition
from kancil.inspection.contract import Batch, Observation
from kancil.inspection.spaces import (
    as_rows,
    bounds,
    count_columns,
    count_observations,
    key_of,
    rounded,
    unstack,
)
from kancil.planning import MDP

# Past this many observations, a row for each would take too long to fill.
LARGEST_USUAL_TABLE = 1_000_000
MOST_NUMBERS_LISTED = 2_000_000_000
ROOM_TO_GROW = 200_000


def can_be_numbered(space: spaces.Space) -> bool:
    return isinstance(space, spaces.Discrete) or count_observations(space) <= LARGEST_USUAL_TABLE


def number_observations(space: spaces.Space, mdp: MDP | None) -> Partition:
    """Rows for the whole space if it is small, or else for the observations of the model."""
    if mdp is None or can_be_numbered(space) or count_observations(space) == mdp.n_states:
        return Numbering(space)
    return Catalogue.of(mdp)


def rows_of_states(partition: Partition, mdp: MDP) -> np.ndarray:
    """The row that an agent uses in each state of the model."""
    assert mdp.observations is not None
    rows = [partition.states_to_learn(seen) for _, seen in mdp.observations.in_batches()]
    return np.concatenate(rows).astype(np.int64)


def legal_by_row(rows: np.ndarray, mdp: MDP, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the actions that are legal in some of its states, and in all of them."""
    always = np.ones((n_rows, mdp.n_actions), dtype=bool)
    if not mdp.has_illegal_actions:
        return always, always
    sometimes, rows, legal = always.copy(), rows[~mdp.terminal], mdp.legal[~mdp.terminal]
    sometimes[rows] = False
    np.logical_or.at(sometimes, rows, legal)
    np.logical_and.at(always, rows, legal)
    return sometimes, always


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

    def states(self, observation: Batch) -> np.ndarray:
        is_whole = isinstance(observation, np.ndarray) and observation.dtype == np.int64
        if is_whole and self._first is not None and observation.ndim == 1:
            numbers = observation - self._first
            # Without its sign, a negative number looks huge.
            if not np.count_nonzero(numbers.view(np.uint64) >= self.n_states):
                return numbers
        rows = as_rows(self.space, observation)
        valid = ((rows >= self.low) & (rows <= self.high) & (rows == rows.round())).all(axis=1)
        if not valid.all():
            raise ValueError(f"The observation {rows[np.argmin(valid)]} is not in {self.space}.")
        varying = np.flatnonzero(self.high > self.low)
        strides = np.array([math.prod(self.sizes[i + 1 :]) for i in varying], dtype=np.int64)
        return (rows - self.low)[:, varying].astype(np.int64) @ strides

    def state(self, observation: Observation) -> int:
        is_whole = self._first is not None and isinstance(observation, int | np.integer)
        if is_whole and 0 <= observation - self._first < self.n_states:
            return int(observation - self._first)
        try:
            key = tuple(observation.values() if isinstance(observation, dict) else observation)
            key += tuple(observation) if isinstance(observation, dict) else ()
            if key not in self._known:
                self._known[key] = super().state(observation)
            return self._known[key]
        except TypeError:  # it holds arrays, which cannot be keys
            return super().state(observation)

    def compiled_encoder(self) -> CompiledEncoder:
        return CompiledEncoder(_number_of, (self.low, self.high))


def _number_of(limits: tuple[np.ndarray, np.ndarray], x: np.ndarray) -> int:
    (low, high), number = limits, 0
    for i in range(len(x)):
        if not (low[i] <= x[i] <= high[i] and x[i] == int(x[i])):
            return -1
        number = number * int(high[i] - low[i] + 1) + int(x[i] - low[i])
    return number


class Catalogue(Partition):
    """Recognises observations that cannot be numbered, such as pictures or words.

    If it has `room`, each new observation that learning meets gets the next row, and one last row
    stands for all that it has not met.
    """

    def __init__(self, space: spaces.Space, keys: list[bytes], room: int = 0) -> None:
        self.space, self.room = space, room
        self.n_states = room + 1 if room else len(keys)
        self._keys, self._rows = keys, {key: row for row, key in enumerate(keys)}
        self._goes_by_state = False

    @staticmethod
    def of(mdp: MDP, row_for_each_state: bool = False) -> "Catalogue":
        observations = mdp.observations
        assert observations is not None
        space = observations.space
        if mdp.n_states * count_columns(space) > MOST_NUMBERS_LISTED:
            raise ValueError("There are too many pictures to list. Use observation='index'.")
        keys = [observations.key(state) for state in range(mdp.n_states)]
        catalogue = Catalogue(space, keys if row_for_each_state else list(dict.fromkeys(keys)))
        # In an edited maze every picture is new, but each cell keeps its row.
        catalogue._goes_by_state = observations.are_kancils
        return catalogue

    def states(self, observation: Batch) -> np.ndarray:
        unknown = self.room or -1
        keys = (self._key(each) for each in unstack(self.space, observation))
        rows = np.array([self._rows.get(key, unknown) for key in keys], dtype=np.int64)
        if (rows < 0).any():
            raise ValueError("That observation is of no state of this environment.")
        return rows

    def states_to_learn(self, observation: Batch) -> np.ndarray:
        return np.array([self.state(each) for each in unstack(self.space, observation)])

    def state(self, observation: Observation) -> int:
        key = self._key(observation)
        if key not in self._rows:
            if len(self._keys) >= self.room:
                raise ValueError(
                    f"The table has rows for {len(self._keys):,} observations, and this is yet "
                    "another. Use features=, or the agent dqn."
                )
            self._rows[key] = len(self._keys)
            self._keys.append(key)
        return self._rows[key]

    def _key(self, observation: Observation) -> bytes:
        """Observations that differ only by rounding error get one key, as in the model."""
        if (key := key_of(self.space, observation)) in self._rows or self.room:
            return key
        return key_of(self.space, rounded(self.space, observation))

    def fitted(self) -> Fitted | None:
        keys = b"".join(self._keys).hex()
        return None if self._goes_by_state else {"kind": "listed", "keys": keys, "room": self.room}

    @staticmethod
    def from_fitted(space: spaces.Space, fitted: Fitted) -> "Catalogue":
        joined = bytes.fromhex(fitted["keys"])
        keys = [joined[first : first + 16] for first in range(0, len(joined), 16)]
        if fitted["room"] and not len(keys) <= fitted["room"] <= MOST_ROWS:
            raise ValueError("its list of observations does not fit its table")
        return Catalogue(space, keys, fitted["room"])


class KnownStates:
    """From observations back to the states of a model, as far as that can be done."""

    def __init__(self, mdp: MDP) -> None:
        assert mdp.observations is not None
        self._mdp, self._numbering = mdp, number_observations(mdp.observations.space, mdp)
        self._rows = rows = rows_of_states(self._numbering, mdp)
        sometimes, always = legal_by_row(rows, mdp, self._numbering.n_states)
        self._safe = np.where(always.any(axis=1, keepdims=True), always, sometimes)
        # Of states that look alike, one in which an agent may have to act stands for them all.
        order = np.argsort(mdp.reachable, kind="stable")
        self._states = np.full(self._numbering.n_states, order[-1])
        self._states[rows[order]] = order
        self._by_mask: dict[tuple[int, bytes], int] = {}
        if not np.array_equal(sometimes, always):
            self._by_mask = {(rows[s], mdp.legal[s].tobytes()): s for s in order.tolist()}

    def legal(self, observation: Batch) -> np.ndarray:
        """For each observation, the actions that are sure to be legal, or else that may be."""
        return self._safe[self._numbering.states(observation)]

    def states(self, observation: Batch, legal: np.ndarray | None) -> np.ndarray:
        rows = self._numbering.states(observation)
        states = self._states[rows]
        if self._by_mask and legal is not None:
            keys = zip(rows, map(np.ndarray.tobytes, legal), strict=True)
            return np.array(list(map(self._by_mask.get, keys, states)))
        return states
