"""Translating between a network's flat actions and any action space."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array

from kancil.agents.spaces import bounds


class Actions:
    """`flat` is what the network chooses from: whole numbers from 0, or reals from -1 to 1."""

    def __init__(self, space: spaces.Space) -> None:
        self.space = space
        try:
            self._low, self._high, whole = bounds(space)
        except ValueError as error:
            raise ValueError(f"No agent can choose actions from {space}.") from error
        self.flat: spaces.Space
        if isinstance(space, spaces.Discrete):
            self.flat = spaces.Discrete(space.n)
        elif whole.all():
            self.flat = spaces.MultiDiscrete(self._high - self._low + 1)
        elif not whole.any():
            self.flat = spaces.Box(-1, 1, whole.shape)
        else:
            raise ValueError(f"Actions must be all discrete or all continuous, unlike {space}.")

    def decode(self, flat: Any) -> Any:
        """The action that `env.step` takes."""
        if isinstance(self.space, spaces.Discrete):
            return int(self.space.start + flat)
        if isinstance(self.flat, spaces.MultiDiscrete):
            return _nested(self.space, iter(self._low + flat))
        bounded = np.isfinite(self._high - self._low)
        low, high = np.where(bounded, self._low, -1), np.where(bounded, self._high, 1)
        stretched = low + (flat + 1) / 2 * (high - low)
        return _nested(self.space, iter(stretched.clip(self._low, self._high)))

    def decode_batch(self, flat: np.ndarray) -> Any:
        batch: Any = create_empty_array(self.space, len(flat))
        return concatenate(self.space, [self.decode(row) for row in flat], batch)


def _nested(space: Any, columns: Iterator[float]) -> Any:
    if isinstance(space, spaces.Tuple):
        return tuple(_nested(inner, columns) for inner in space)
    if isinstance(space, spaces.Dict):
        return {key: _nested(inner, columns) for key, inner in space.items()}
    if isinstance(space, spaces.Discrete):
        return int(next(columns))
    values = list(islice(columns, int(np.prod(space.shape))))
    return np.array(values, space.dtype).reshape(space.shape)
