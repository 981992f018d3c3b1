"""Reading observations of any Gymnasium space as rows of numbers."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

_LEAVES = (spaces.Box, spaces.Discrete, spaces.MultiBinary, spaces.MultiDiscrete)


def leaves(space: Any, observation: Any = None) -> Iterator[tuple[Any, Any]]:
    """The simple spaces inside Tuples and Dicts, each with its part of the observation."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        named = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        for key, inner in named:
            yield from leaves(inner, None if observation is None else observation[key])
    elif isinstance(space, _LEAVES):
        yield space, observation
    else:
        raise ValueError(
            f"No agent can read observations from {space}. Wrap the environment to give Box, "
            "Discrete, MultiDiscrete or MultiBinary observations, or a Tuple or Dict of them."
        )


def as_rows(space: spaces.Space, observation: Any) -> np.ndarray:
    """One observation, or a batch, as a matrix with a row for each."""
    try:
        parts = [(leaf.shape, np.asarray(part, float)) for leaf, part in leaves(space, observation)]
    except (LookupError, TypeError) as error:
        raise ValueError(f"{observation!r} is not an observation from {space}.") from error
    for shape, part in parts:
        if shape not in (part.shape, part.shape[1:]):
            raise ValueError(f"An observation from {space} cannot have the shape {part.shape}.")
    return np.hstack([part.reshape(-1, math.prod(shape)) for shape, part in parts])


def is_batch(space: spaces.Space, observation: Any) -> bool:
    leaf, part = next(leaves(space, observation))
    return np.ndim(part) > len(leaf.shape)


def bounds(space: spaces.Space) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each column of `as_rows`: its least and greatest value, and whether it is whole."""
    columns = []
    for leaf, _ in leaves(space):
        if isinstance(leaf, spaces.Box):
            low, high = leaf.low, leaf.high
        elif isinstance(leaf, spaces.MultiBinary):
            low, high = np.zeros(leaf.shape), np.ones(leaf.shape)
        else:
            count = leaf.n if isinstance(leaf, spaces.Discrete) else leaf.nvec
            low, high = leaf.start, leaf.start + count - 1
        whole = np.full(np.size(low), not np.issubdtype(leaf.dtype, np.floating))
        columns.append(np.array([np.ravel(low), np.ravel(high), whole], dtype=float))
    low, high, whole = np.hstack(columns)
    return low, high, whole.astype(bool)


def count_observations(space: spaces.Space) -> float:
    """How many different observations there are: infinite if any column is continuous."""
    low, high, whole = bounds(space)
    with np.errstate(over="ignore"):
        return float(np.prod(high - low + 1)) if whole.all() else math.inf


def row_reader(space: spaces.Space) -> Callable[[Any], np.ndarray]:
    """A quick function from one observation to its row, for use at every step."""
    if isinstance(space, spaces.Box | spaces.MultiDiscrete | spaces.MultiBinary):
        return _flat
    return partial(_joined, space)


def _flat(observation: Any) -> np.ndarray:
    return np.asarray(observation, float).ravel()


def _joined(space: spaces.Space, observation: Any) -> np.ndarray:
    return np.concatenate([part for _, part in leaves(space, observation)], axis=None, dtype=float)
