"""The only map from the states of a model to what an agent sees in them."""

import copy
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Protocol

import gymnasium as gym
import numpy as np

from kancil.code import is_kancils
from kancil.inspection.attributes import glance
from kancil.inspection.contract import Batch, FiniteModel, Observation, OffersModel
from kancil.inspection.copies import copy_env, is_shared
from kancil.inspection.randomness import Randomness
from kancil.inspection.spaces import (
    count_columns,
    count_observations,
    from_numbers,
    key_of,
    stack,
    take,
    unstack,
)
from kancil.inspection.wrappers import authors

BATCH_BYTES = 2**26


class Listing(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Observation: ...


class Observations:
    """What an agent sees in each state.

    Attributes:
        kinds: for each state, a number that it shares with the states that look the same; None if
            all states look different.
        are_numbered: each state is the number of its observation in the space.
        are_kancils: Kancil's own code gives them, so a state keeps its meaning after an edit.
        variants: observations that differ by rounding error from a listed one, each with that one.
    """

    def __init__(
        self,
        space: gym.Space,
        n_states: int,
        observe: Callable[[int], Observation],
        observe_batch: Callable[[np.ndarray], Batch] | None = None,
    ) -> None:
        self.space, self.n_states = space, n_states
        self._observe, self._observe_batch = observe, observe_batch
        self.kinds: np.ndarray | None = None
        self.are_numbered = self.are_kancils = False
        self.variants: list[tuple[Observation, Observation]] = []

    @staticmethod
    def listed(
        space: gym.Space,
        seen: Listing,
        places: np.ndarray | None = None,
        ids: np.ndarray | None = None,
    ) -> "Observations":
        """Each state has the observation at its place in `seen`. Equal ones have equal `ids`."""
        places = np.arange(len(seen)) if places is None else places
        if ids is None:
            numbers: dict[bytes, int] = {}
            keys = (key_of(space, seen[place]) for place in places.tolist())
            ids = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
        observe = partial(_met_or_made, space, seen, places)
        made = Observations(space, len(places), observe, partial(_in_bulk, space, seen, places))
        made.kinds = ids if np.bincount(ids).max() > 1 else None
        return made

    @staticmethod
    def numbered(
        space: gym.Space, met: Listing = (), places: np.ndarray | None = None
    ) -> "Observations":
        """Each state is the number of its observation.

        `met` has some as the code gave them, and `places` the place of each state there, or -1.
        """
        observe, in_bulk = partial(_met_or_made, space, met, places), partial(from_numbers, space)
        if isinstance(space, gym.spaces.Discrete):  # far quicker, and every score asks for them
            in_bulk = partial(np.add, space.start, dtype=space.dtype, casting="unsafe")
        made = Observations(space, int(count_observations(space)), observe, in_bulk)
        made.are_numbered = True
        return made

    def __getitem__(self, state: int | np.integer) -> Observation:
        observation = self._observe(int(state))
        return observation if type(observation) is int else copy.deepcopy(observation)

    def batch(self, states: np.ndarray) -> Batch:
        if self._observe_batch:
            return self._observe_batch(states)
        return stack(self.space, list(map(self._observe, states.tolist())))

    def key(self, state: int) -> bytes:
        return key_of(self.space, self._observe(state))

    def look_like(self, other: "Observations") -> bool:
        if self is other or (self.are_numbered and other.are_numbered):
            return self.space == other.space
        return all(self.key(state) == other.key(state) for state in range(self.n_states))

    def in_batches(self, states: np.ndarray | None = None) -> Iterator[tuple[np.ndarray, Batch]]:
        """These states, or all, a few megabytes at a time, each group with its observations."""
        states = np.arange(self.n_states) if states is None else states
        for first in range(0, len(states), self._batch_size):
            yield (group := states[first : first + self._batch_size]), self.batch(group)

    @cached_property
    def _batch_size(self) -> int:
        return max(1, BATCH_BYTES // (64 + 8 * count_columns(self.space)))


def own_observations(env: gym.Env) -> Observations | None:
    """Those of an environment that offers a model. None if they depend on more than the state."""
    inner = env.unwrapped
    assert isinstance(inner, OffersModel)
    if "observe" in vars(inner) or not is_kancils(authors(inner, "observe")[0]):
        return _tried(env, inner.mdp)
    if isinstance(space := env.observation_space, gym.spaces.Discrete) and (
        space.n < inner.mdp.n_states
    ):
        return Observations.listed(space, list(map(inner.observe, range(inner.mdp.n_states))))
    in_bulk = getattr(inner, "observe_batch", np.copy)
    made = Observations(env.observation_space, inner.mdp.n_states, inner.observe, in_bulk)
    made.are_kancils = True
    return made


def _tried(env: gym.Env, mdp: FiniteModel) -> Observations | None:
    """Call a user's `observe` in a copy, and watch whether it draws or changes anything."""
    trial = copy_env(env)
    inner = trial.unwrapped
    if is_shared(trial, env) or not isinstance(inner, OffersModel):
        return None
    # An `observe` that reads the clock or the last action now fails.
    del vars(inner)["elapsed"], vars(inner)["last_action"]
    occurs = mdp.start > 0
    occurs[mdp.outcomes.next_states] = True  # type: ignore[attr-defined]
    stand_ins = np.where(occurs, np.arange(mdp.n_states), occurs.argmax()).tolist()

    def look(state: int) -> Observation:
        inner.state = state
        return copy.deepcopy(inner.observe(state))

    inner.np_random = np.random.default_rng(0)
    with Randomness(0, trial) as randomness:
        try:
            inner.state = stand_ins[0]
            before = randomness.position(), glance(trial)
            seen = [look(state) for state in stand_ins]
            again = [look(state) for state in reversed(stand_ins)][::-1]
        except AttributeError:
            return None
        is_unchanged = before == (randomness.position(), glance(trial))
    space = env.observation_space
    repeats = all(key_of(space, a) == key_of(space, b) for a, b in zip(seen, again, strict=True))
    return Observations.listed(space, seen) if is_unchanged and repeats else None


def _in_bulk(space: gym.Space, seen: Listing, places: np.ndarray, states: np.ndarray) -> Batch:
    """Where a model has a state for each period, few of these differ."""
    different, indices = np.unique(places[states], return_inverse=True)
    return take(space, stack(space, [seen[each] for each in different.tolist()]), indices)


def _met_or_made(
    space: gym.Space, met: Listing, places: np.ndarray | None, state: int
) -> Observation:
    if places is not None and places[state] >= 0:
        return met[int(places[state])]
    if isinstance(space, gym.spaces.Discrete):
        return int(space.start) + state
    return unstack(space, from_numbers(space, np.array([state])))[0]
