"""Whether a program holds a target network that has not been updated yet.

Until that update, a right DQN acts just as one that does not bootstrap. So its weights are looked
at, but only to hold an accusation back.
"""

import inspect
from collections import Counter
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from kancil.checking.algorithms.variables import users_frames

LONGEST_CONTAINER = 500  # a longer one is a replay buffer or a log


class TargetNetworkWatch:
    def __init__(self) -> None:
        self._unchanged: set[tuple[tuple[int, ...], int]] | None = None  # shapes and hashes

    def is_waiting(self) -> bool:
        """Whether a matrix has been the same at every call, and differs from one of its shape."""
        now = {(each.shape, hash(each.tobytes())) for each in _matrices_in_use()}
        self._unchanged = now if self._unchanged is None else self._unchanged & now
        of_shape = Counter(shape for shape, _ in now)
        return any(of_shape[shape] > 1 for shape, _ in self._unchanged)


def _matrices_in_use() -> Iterator[np.ndarray]:
    """Those that the calls of the program which are under way can reach."""
    frames = users_frames()
    waiting: list[Any] = [value for each in frames for value in each.f_locals.values()]
    waiting += [each.f_globals for each in frames if each.f_globals.get("__name__") == "__main__"]
    seen = {}  # the values are kept, so that no `id` comes again
    while waiting:
        value = waiting.pop()
        if id(value) in seen or inspect.ismodule(value) or isinstance(value, type | gym.Env):
            continue
        seen[id(value)] = value
        if hasattr(type(value), "__array__"):
            shape = getattr(value, "shape", ())
            if len(shape) == 2 and min(shape) > 1:
                yield np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
        elif isinstance(value, dict | list | tuple):
            if len(value) <= LONGEST_CONTAINER:
                waiting += value.values() if isinstance(value, dict) else value
        elif type(value).__dictoffset__:
            waiting.append(vars(value))
