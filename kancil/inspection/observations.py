"""The only map from the states of a model to what an agent sees in them."""

import copy
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import gymnasium as gym
import numpy as np

from kancil.inspection.attributes import glance
from kancil.inspection.contract import Batch, Model, Observation, OffersModel
from kancil.inspection.copies import copy_env, is_shared
from kancil.inspection.layers import authors
from kancil.inspection.randomness import Randomness
from kancil.inspection.spaces import count_columns, key_of, stack

BATCH_BYTES = 2**26


class Observations:
    """What an agent sees in each state.

    Attributes:
        kinds: for each state, a number that it shares with the states that look the same; None if
            all states look different.
    """

    def __init__(
        self,
        space: gym.Space,
        n_states: int,
        observe: Callable[[int], Observation],
        observe_batch: Callable[[np.ndarray], Batch] | None = None,
        kinds: np.ndarray | None = None,
    ) -> None:
        self.space, self.n_states, self.kinds = space, n_states, kinds
        self._observe, self._observe_batch = observe, observe_batch

    @property
    def are_kancils(self) -> bool:
        """Whether Kancil's own code gives them, so that a state keeps its meaning after an edit."""
        return self._observe_batch is not None

    @staticmethod
    def listed(space: gym.Space, seen: Sequence[Observation]) -> "Observations":
        """From the observation of each state."""
        numbers: dict[bytes, int] = {}
        kinds = np.array([numbers.setdefault(key_of(space, each), len(numbers)) for each in seen])
        look_alike = len(numbers) < len(seen)
        observe = partial(_copied, seen)
        return Observations(space, len(seen), observe, kinds=kinds if look_alike else None)

    @staticmethod
    def counted(space: gym.spaces.Discrete) -> "Observations":
        """Each state is its own observation."""
        first = int(space.start)
        return Observations(space, int(space.n), first.__add__, partial(np.add, first))

    def __getitem__(self, state: int | np.integer) -> Observation:
        return self._observe(int(state))

    def batch(self, states: np.ndarray) -> Batch:
        if self._observe_batch:
            return self._observe_batch(states)
        return stack(self.space, [self[state] for state in states])

    def in_batches(self, states: np.ndarray | None = None) -> Iterator[tuple[np.ndarray, Batch]]:
        """These states, or all, a few megabytes at a time, each group with its observations."""
        states = np.arange(self.n_states) if states is None else states
        size = max(1, BATCH_BYTES // (64 + 8 * count_columns(self.space)))
        for first in range(0, len(states), size):
            yield (group := states[first : first + size]), self.batch(group)


def own_observations(env: gym.Env) -> Observations | None:
    """Those of an environment that offers a model. None if they depend on more than the state."""
    inner = env.unwrapped
    assert isinstance(inner, OffersModel)
    written_by = authors(inner, "observe")[0].__module__
    if "observe" in vars(inner) or not written_by.startswith("kancil."):
        return _tried(env, inner.mdp)
    in_bulk = getattr(inner, "observe_batch", np.copy)
    return Observations(env.observation_space, inner.mdp.n_states, inner.observe, in_bulk)


def _tried(env: gym.Env, mdp: Model) -> Observations | None:
    """Call a user's `observe` in a copy, and watch whether it draws or changes anything."""
    trial = copy_env(env)
    inner = trial.unwrapped
    if is_shared(trial, env) or not isinstance(inner, OffersModel):
        return None
    # An `observe` that reads the clock or the last action now fails.
    del vars(inner)["elapsed"], vars(inner)["last_action"]
    occurs = mdp.start > 0
    occurs[mdp.outcomes.next_states] = True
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
        is_calm = before == (randomness.position(), glance(trial))
    space = env.observation_space
    repeats = all(key_of(space, a) == key_of(space, b) for a, b in zip(seen, again, strict=True))
    return Observations.listed(space, seen) if is_calm and repeats else None


def _copied(seen: Sequence[Observation], state: int) -> Observation:
    return copy.deepcopy(seen[state])
