"""Seeding every generator that other people's code may draw from, and putting each one back."""

import json
import random
import sys
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Self

import gymnasium as gym
import numpy as np

from kancil import compat
from kancil.inspection.attributes import held
from kancil.inspection.spaces import leaves
from kancil.inspection.wrappers import layers

if TYPE_CHECKING:
    from torch import Tensor

Generator = np.random.Generator | np.random.RandomState | random.Random
State = Any  # each kind of generator has a form of its own

# The functions of `np.random` and `random` are methods of these two.
_GLOBALS: list[Generator] = [each.random.__self__ for each in (np.random, random)]
_one_at_a_time = threading.RLock()  # global generators belong to all threads


class Randomness:
    """Inside a `with` block, generators follow streams that depend on the seed alone.

    That covers `np.random.*`, `random.*`, PyTorch, a NumPy generator made without a seed, and
    those that `env` and its spaces hold. A second block carries on where the first stopped.
    Outside the blocks, the generators are as their owners left them.
    """

    def __init__(self, seed: int, env: gym.Env | None = None) -> None:
        self._seeds = random.Random(seed)
        found = [] if env is None else generators_of(env)
        self._generators = list({id(each): each for each in (*_GLOBALS, *found)}.values())
        self._states: list[State] | None = None
        self._torch_state: Tensor | None = None

    def __enter__(self) -> Self:
        _one_at_a_time.acquire()
        torch = sys.modules.get("torch")
        self._owners_states = [state_of(each) for each in self._generators]
        self._owners_torch_state = torch.get_rng_state() if torch else None
        if self._states is None:
            self._torch_seed = self._seeds.getrandbits(63)
            for each in self._generators:
                _seed(each, self._seeds.getrandbits(32))
        else:
            _set_states(self._generators, self._states)
        if torch and self._torch_state is None:
            torch.default_generator.manual_seed(self._torch_seed)
        elif torch:
            torch.set_rng_state(self._torch_state)
        self._restore_entropy = compat.replace_numpy_entropy(self._seeds.getrandbits)
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._restore_entropy()
            self._states = [state_of(each) for each in self._generators]
            _set_states(self._generators, self._owners_states)
            if self._owners_torch_state is not None:
                self._torch_state = sys.modules["torch"].get_rng_state()
                sys.modules["torch"].set_rng_state(self._owners_torch_state)
        finally:
            del self._restore_entropy, self._owners_states, self._owners_torch_state
            _one_at_a_time.release()

    def reseed(self, seed: int) -> None:
        """Inside a block: start NumPy's and Python's generators afresh."""
        self._seeds.seed(seed)
        for each in self._generators:
            _seed(each, self._seeds.getrandbits(32))

    def position(self) -> str:
        """Inside a block: a text that changes whenever anything is drawn."""
        states = [state_of(each) for each in (*self._generators, self._seeds)]
        states = [
            hash(each) if type(each) is tuple else each for each in states
        ]  # Python's is long
        torch = sys.modules.get("torch")
        states.append(torch and torch.get_rng_state().numpy())
        return json.dumps(states, default=lambda array: array.tobytes().hex())


def generators_of(env: gym.Env) -> Iterator[Generator]:
    for layer in layers(env):
        for space in (layer.action_space, layer.observation_space):
            yield from (each.np_random for each in (space, *(leaf for leaf, _ in leaves(space))))
    for value in held(env):
        if isinstance(value, Generator) and not isinstance(value, random.SystemRandom):
            yield value


def seeded(cls: Callable[..., Any], seed: Any) -> Any:
    """As `cls(seed)`. A `RandomState` would first ask the system for entropy, and then drop it."""
    if not hasattr(cls, "random_sample") or isinstance(seed, np.random.BitGenerator):
        return cls(seed)
    (generator := cls(np.random.MT19937(0))).seed(seed)
    return generator


def state_of(generator: Generator) -> State:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    return generator.getstate()


def set_state(generator: Generator, state: State) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(state)
    else:
        generator.setstate(state)


def _set_states(generators: list[Generator], states: list[State]) -> None:
    for generator, state in zip(generators, states, strict=True):
        set_state(generator, state)


def _seed(generator: Generator, seed: int) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = type(generator.bit_generator)(seed).state
    elif isinstance(generator, random.Random):
        generator.seed(seed)
    else:
        kind = compat.bit_generator_class(generator)
        if kind is np.random.MT19937:
            generator.seed(seed)
        else:  # `RandomState.seed` refuses any other kind
            _set_states([generator], [kind(seed).state])
