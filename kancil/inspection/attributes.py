"""Looking at what an environment holds, a few levels deep."""

from collections.abc import Iterator
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from kancil.inspection.wrappers import layers

DEPTH, MOST_ITEMS, MOST_NUMBERS = 3, 100, 10_000
_CLOSED = (gym.Env, gym.Space, EnvSpec, type, ModuleType, FunctionType)


def held(env: gym.Env) -> Iterator[object]:
    """The attributes of every layer, and what is inside the small containers and objects."""
    holders: list[object] = list(layers(env))
    met = set(map(id, holders))
    for holder in holders:
        for attribute in vars(holder).values():
            for value in _contents(attribute, DEPTH):
                yield value
                # An environment inside another, as in an adapter, is searched as deeply.
                if _is_environment(value) and id(value) not in met:
                    met.add(id(value))
                    holders.append(value)


def _is_environment(value: object) -> bool:
    cls = type(value)
    return hasattr(cls, "step") and hasattr(cls, "reset") and hasattr(value, "__dict__")


def glance(env: gym.Env) -> list[object]:
    """A cheap summary that changes when a step or a reset changes the environment."""
    return [_summary(value) for value in held(env)]


def _contents(value: object, depth: int) -> Iterator[object]:
    if isinstance(value, MethodType | BuiltinMethodType):
        value = value.__self__
    yield value
    inside = value
    if not isinstance(value, (*_CLOSED, dict, list, tuple)):
        inside = getattr(value, "__dict__", None)
    if depth and isinstance(inside, dict | list | tuple) and len(inside) <= MOST_ITEMS:
        for item in inside.values() if isinstance(inside, dict) else inside:
            yield from _contents(item, depth - 1)


def _summary(value: object) -> object:
    if isinstance(value, np.random.Generator):
        return repr(value.bit_generator.state)
    if isinstance(value, np.ndarray) and value.size <= MOST_NUMBERS:
        return value.tobytes()
    if isinstance(value, dict | list | tuple | set):
        return len(value)
    return repr(value) if np.isscalar(value) else id(value)
