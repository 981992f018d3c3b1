"""Reading the observations of any Gymnasium space: as rows of numbers, in batches, as keys."""

import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from gymnasium import spaces

from kancil.inspection.contract import Batch, Observation

_NUMERIC = (spaces.Box, spaces.Discrete, spaces.MultiBinary, spaces.MultiDiscrete)
Numeric = spaces.Box | spaces.Discrete | spaces.MultiBinary | spaces.MultiDiscrete


def leaves(
    space: spaces.Space, observation: Observation = None
) -> Iterator[tuple[spaces.Space, Observation]]:
    """The simple spaces inside Tuples and Dicts, each with its part of the observation."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        named = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        for key, inner in named:
            yield from leaves(inner, None if observation is None else observation[key])
    else:
        yield space, observation


def is_numeric(space: spaces.Space) -> bool:
    """Whether an observation is a fixed count of numbers, unlike a text or a graph."""
    return all(isinstance(leaf, _NUMERIC) for leaf, _ in leaves(space))


def numeric_leaves(
    space: spaces.Space, observation: Observation = None
) -> Iterator[tuple[Numeric, Observation]]:
    for leaf, part in leaves(space, observation):
        if not isinstance(leaf, _NUMERIC):
            raise ValueError(
                f"This agent cannot read observations from {leaf}. Wrap the environment to give "
                "Box, Discrete, MultiDiscrete or MultiBinary ones, or a Tuple or Dict of them."
            )
        yield leaf, part


def as_rows(space: spaces.Space, observation: Observation | Batch) -> np.ndarray:
    """One observation, or a batch, as a matrix with a row for each."""
    try:
        parts = [
            (leaf.shape or (), np.asarray(part, float))
            for leaf, part in numeric_leaves(space, observation)
        ]
    except (LookupError, TypeError) as error:
        raise ValueError(f"{observation!r} is not an observation from {space}.") from error
    for shape, part in parts:
        is_one_number = part.size == math.prod(shape) == 1  # as a scalar given for Box((1,))
        if not (is_one_number or shape in (part.shape, part.shape[1:])):
            raise ValueError(f"An observation from {space} cannot have the shape {part.shape}.")
    return np.hstack([part.reshape(-1, math.prod(shape)) for shape, part in parts])


def finite_rows(space: spaces.Space, observation: Observation | Batch) -> np.ndarray:
    """`as_rows`, for agents that multiply what they see."""
    rows = as_rows(space, observation)
    if not np.isfinite(rows).all():
        raise ValueError(f"The observation {observation!r} holds NaN or an infinite number.")
    return rows


def batch_size(space: spaces.Space, observation: Observation | Batch) -> int | None:
    """How many observations these are, or None for a single one."""
    try:
        leaf, part = next(leaves(space, observation))
    except (LookupError, TypeError) as error:
        raise ValueError(f"{observation!r} is not an observation from {space}.") from error
    if isinstance(leaf, _NUMERIC):
        return len(part) if np.ndim(part) > len(leaf.shape or ()) else None
    is_many = isinstance(part, list) or (isinstance(leaf, spaces.Text) and isinstance(part, tuple))
    return len(part) if is_many else None


def stack(space: spaces.Space, observations: Sequence[Observation]) -> Batch:
    """A batch of these observations."""
    if isinstance(space, spaces.Tuple):
        return tuple(stack(inner, [o[i] for o in observations]) for i, inner in enumerate(space))
    if isinstance(space, spaces.Dict):
        return {key: stack(inner, [o[key] for o in observations]) for key, inner in space.items()}
    if isinstance(space, _NUMERIC):
        return np.array(observations).reshape(len(observations), *(space.shape or ()))
    return list(observations)


def take(space: spaces.Space, batch: Batch, indices: np.ndarray | int) -> Batch:
    """These observations of a batch, as a batch; or with one index, that observation."""
    if isinstance(space, spaces.Tuple):
        return tuple(take(inner, batch[i], indices) for i, inner in enumerate(space))
    if isinstance(space, spaces.Dict):
        return {key: take(inner, batch[key], indices) for key, inner in space.items()}
    if isinstance(batch, np.ndarray) or isinstance(indices, int):
        return batch[indices]
    return [batch[each] for each in indices]


def unstack(space: spaces.Space, observation: Observation | Batch) -> list[Observation]:
    """The observations of a batch, or a list of the single one."""
    size = batch_size(space, observation)
    return [observation] if size is None else [take(space, observation, i) for i in range(size)]


def from_numbers(space: spaces.Space, numbers: np.ndarray) -> Batch:
    """The observations of a finite space that have these numbers, last column fastest."""
    low, high, _ = bounds(space)
    sizes = high - low + 1
    strides = np.append(np.cumprod(sizes[:0:-1])[::-1], 1).astype(np.int64)
    columns = iter((numbers[:, None] // strides % sizes.astype(np.int64) + low).T)

    def batch(space: spaces.Space) -> Batch:
        if isinstance(space, spaces.Tuple):
            return tuple(map(batch, space))
        if isinstance(space, spaces.Dict):
            return {key: batch(inner) for key, inner in space.items()}
        shape = space.shape or ()
        own = np.array(list(islice(columns, math.prod(shape))), space.dtype)
        return own.T.reshape(len(numbers), *shape)

    return batch(space)


def key_of(space: spaces.Space, observation: Observation) -> bytes:
    """Sixteen bytes that two observations share only if they are the same."""
    digest = hashlib.blake2b(digest_size=16)
    for leaf, part in leaves(space, observation):
        if isinstance(leaf, _NUMERIC):
            precision = np.float32 if leaf.dtype in (np.float32, np.uint8) else np.float64
            digest.update((np.asarray(part, precision) + 0).tobytes())  # -0.0 + 0 is 0.0
        else:
            digest.update(repr(_plain(part)).encode())
    return digest.digest()


def rounded(space: spaces.Space, observation: Observation) -> Observation:
    """Without rounding error: 0.30000000000000004 becomes 0.3, and 3e-17 becomes 0."""
    if isinstance(space, spaces.Tuple):
        return tuple(map(rounded, space, observation))
    if isinstance(space, spaces.Dict):
        return {key: rounded(inner, observation[key]) for key, inner in space.items()}
    if not (isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating)):
        return observation
    given = np.asarray(observation)
    return (given.astype(float).round(10) + 0.0).astype(given.dtype)


def are_equal(one: Observation, other: Observation) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(are_equal(one[key], other[key]) for key in one)
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(are_equal, one, other))
    if isinstance(one, np.ndarray | np.generic | float):
        return np.asarray(one).tobytes() == np.asarray(other).tobytes() or np.array_equal(
            one, other
        )
    return bool(one == other) if isinstance(one, int | str | None) else type(one) is type(other)


def has_nan(observation: Observation) -> bool:
    if isinstance(observation, np.ndarray):
        if observation.dtype.kind != "f":
            return False
        if observation.size < 30:  # then NumPy would be the slower
            return any(map(math.isnan, observation.ravel().tolist()))
        return math.isnan(observation.min())
    if isinstance(observation, int):
        return False
    if isinstance(observation, dict | tuple | list):
        parts = observation.values() if isinstance(observation, dict) else observation
        return any(map(has_nan, parts))
    return isinstance(observation, float | np.floating) and math.isnan(observation)


def is_image(space: spaces.Space) -> bool:
    return isinstance(space, spaces.Box) and len(space.shape) == 3 and space.dtype == np.uint8


def has_channels_first(space: spaces.Space) -> bool:
    """Whether a picture's shortest axis comes first, as in a stack of grey frames.

    That is how Stable-Baselines3 tells. But a last axis of 1 or 3 is colour, however few the rows.
    """
    shape = space.shape or ()
    return is_image(space) and shape[0] == min(shape) < shape[2] and shape[2] != 3


def count_columns(space: spaces.Space) -> int:
    """The numbers in an observation. A text or the like counts as one."""
    return sum(math.prod(leaf.shape or ()) for leaf, _ in leaves(space))


def bounds(space: spaces.Space) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each column of `as_rows`: its least and greatest value, and whether it is whole."""
    if isinstance(space, spaces.Discrete):  # the usual case, which each run of a study asks about
        first = float(space.start)
        return np.array([first]), np.array([first + space.n - 1]), np.array([True])
    columns = []
    low: Any
    high: Any
    for leaf, _ in numeric_leaves(space):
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
    if isinstance(space, spaces.Discrete):
        return float(space.n)
    if not is_numeric(space):
        return math.inf
    low, high, whole = bounds(space)
    with np.errstate(over="ignore"):
        return float(np.prod(high - low + 1)) if whole.all() else math.inf


def row_reader(space: spaces.Space) -> Callable[[Observation], np.ndarray]:
    """A quick function from one observation to its row, for use at every step."""
    if isinstance(space, spaces.Box | spaces.MultiDiscrete | spaces.MultiBinary):
        return _flat
    return partial(_joined, space)


def _plain(part: Observation) -> object:
    if isinstance(part, np.ndarray | np.generic):
        return part.tolist()
    if isinstance(part, dict):
        return sorted((key, _plain(item)) for key, item in part.items())
    return [_plain(item) for item in part] if isinstance(part, tuple | list) else part


def _flat(observation: Observation) -> np.ndarray:
    return np.asarray(observation, float).ravel()


def _joined(space: spaces.Space, observation: Observation) -> np.ndarray:
    return np.concatenate([part for _, part in leaves(space, observation)], axis=None, dtype=float)
