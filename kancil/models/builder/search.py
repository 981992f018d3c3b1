"""Stage 3, Search: every state that an episode can reach, breadth first. It knows only `expand`."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import Any, NamedTuple, TypeAlias

import numpy as np

GOES_ON, TERMINATED, CUT_OFF = range(3)
OUTCOME = np.dtype(
    [
        ("next_state", np.int32),
        ("observation", np.int32),
        ("ending", np.int8),
        ("periods", np.uint16),  # in which it holds; 0 is all
        ("noise", np.uint16),  # the kind of noise in its reward; 0 is none
        ("reward", np.float64),
        ("probability", np.float64),
    ]
)
Columns: TypeAlias = Any  # by name: an array of OUTCOME, or a dictionary of arrays
BYTES_AN_ENTRY = 120  # what a dictionary needs for a key, beyond its content
NOT_QUEUED = -1


class Expansion(NamedTuple):
    """The outcomes of some states. Their columns index into `states` and `observations`."""

    counts: np.ndarray  # of the outcomes of each state and action; 0 for an illegal action
    outcomes: Columns  # one that is left out is all 0
    states: list[bytes]
    observations: list[bytes]


class ReachableGraph(NamedTuple):
    """The outcomes of action a in the i-th expanded state begin at `offsets[i * n_actions + a]`."""

    states: list[bytes]
    observations: list[bytes]
    n_actions: int
    expanded: np.ndarray  # the states, in the order of their rows
    offsets: np.ndarray
    outcomes: dict[str, np.ndarray]
    cut_off: np.ndarray  # the states at the greatest depth, which were not expanded


class Search:
    """`expand` gives the outcomes of the states of one depth, in order, a few states at a time.

    If a state never comes up at two depths, it may hold the time and grow for ever. The search
    then stops at `most_depth`.
    """

    def __init__(
        self,
        expand: Callable[[list[bytes], int], Iterable[Expansion]],
        n_actions: int,
        most_depth: Callable[[], int | None] = lambda: None,
    ) -> None:
        self._expand, self._n_actions, self._most_depth = expand, n_actions, most_depth
        self.states, self._observations = _numbering(), _numbering()
        self._depths = array("i")  # of each state
        self._queue: list[bytes] = []
        self._expanded, self._cut_off = array("i"), array("i")
        self._counts = bytearray()
        self._columns = {name: bytearray() for name in OUTCOME.names or ()}
        self.n_outcomes = 0
        self._may_hold_the_time = True
        self.n_waiting = self.nbytes = 0

    @property
    def has_a_last_depth(self) -> bool:
        return self._may_hold_the_time and self._most_depth() is not None

    @property
    def longest_episode(self) -> int | None:
        """In steps, once the search is over. It is known only if the states hold the time."""
        return max(self._depths) + 1 if self._may_hold_the_time else None

    def latest_states(self) -> Iterator[bytes]:
        """Those in which an episode goes on, the last found first."""
        pairs = zip(reversed(self.states), reversed(self._depths), strict=True)
        return (state for state, depth in pairs if depth != NOT_QUEUED)

    def add(self, found: Expansion, depth: int = 0) -> Columns:
        """Queue the states in which these outcomes go on. Give them with the graph's numbers."""
        outcomes = found.outcomes
        states = self._numbers(self.states, found.states)
        self._depths.extend([NOT_QUEUED] * (len(self.states) - len(self._depths)))
        going_on = outcomes["next_state"][outcomes["ending"] == GOES_ON]
        reached = np.bincount(going_on).nonzero()[0]
        depths = np.frombuffer(self._depths, np.int32)
        known = depths[states[reached]]
        if self._may_hold_the_time:
            self._may_hold_the_time = not ((known != NOT_QUEUED) & (known != depth)).any()
        new = reached[known == NOT_QUEUED]
        # One state may be listed twice.
        fresh = dict.fromkeys([found.states[each] for each in new.tolist()])
        depths[states[new]] = depth
        self._queue += fresh
        self.n_waiting += len(fresh)
        outcomes["next_state"] = states[outcomes["next_state"]]
        observations = self._numbers(self._observations, found.observations)
        outcomes["observation"] = observations[outcomes["observation"]]
        return outcomes

    def run(self, after_each_expansion: Callable[["Search"], None]) -> None:
        depth = 0
        while self._queue:
            level, self._queue = self._queue, []
            numbers = array("i", map(self.states.__getitem__, level))
            if depth == self._most_depth() and self._may_hold_the_time:
                self._cut_off += numbers
                self.n_waiting = 0
                return
            self._expanded += numbers
            depth += 1
            for found in self._expand(level, depth - 1):
                self._keep(self.add(found, depth))
                self._counts += found.counts.tobytes()
                self.n_waiting -= len(found.counts) // self._n_actions
                self.nbytes += found.counts.nbytes
                after_each_expansion(self)

    def graph(self) -> ReachableGraph:
        """All that has been found. The search cannot go on after this."""
        states, observations = list(self.states), list(self._observations)
        self.states.clear()
        self._observations.clear()
        counts = np.frombuffer(self._counts, np.int32)
        expanded = np.array(self._expanded, np.int32)[: len(counts) // self._n_actions]
        offsets = np.zeros(len(counts) + 1, np.int32)
        np.cumsum(counts, out=offsets[1:])
        outcomes = {
            name: np.frombuffer(data, OUTCOME[name])
            if len(data) or not self.n_outcomes
            else np.broadcast_to(np.zeros(1, OUTCOME[name]), self.n_outcomes)
            for name, data in self._columns.items()
        }
        cut_off, self._columns = np.array(self._cut_off, int), {}
        return ReachableGraph(
            states, observations, self._n_actions, expanded, offsets, outcomes, cut_off
        )

    def _keep(self, outcomes: Columns) -> None:
        """A column that may be left out takes no room until it has something other than 0."""
        size = len(outcomes["reward"])
        for name, data in self._columns.items():
            is_given = not isinstance(outcomes, dict) or name in outcomes
            column = outcomes[name] if is_given else np.zeros(size * bool(data))
            if name in ("periods", "noise") and not data:
                if not column.any():
                    continue
                data += bytes(self.n_outcomes * OUTCOME[name].itemsize)
            data += np.ascontiguousarray(column, OUTCOME[name]).data
        self.n_outcomes += size

    def _numbers(self, known: dict[bytes, int], keys: list[bytes]) -> np.ndarray:
        before = len(known)
        numbers = np.fromiter(map(known.__getitem__, keys), np.int32, len(keys))
        self.nbytes += (len(known) - before) * (BYTES_AN_ENTRY + len(keys[0]))
        return numbers


def _numbering() -> dict[bytes, int]:
    """Looking up a new key gives it the next number."""
    return defaultdict(count().__next__)
