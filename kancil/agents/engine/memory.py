"""A rule's memory: what may be in it, and how it follows a change of settings."""

from collections.abc import Iterator
from numbers import Number

import numpy as np

from kancil.agents.engine.step import Memory

Changing = np.ndarray | np.random.Generator


def changing_parts(memory: Memory, name: str = "memory") -> Iterator[tuple[str, Changing]]:
    """The arrays and Generators, by name. Anything else that could change is refused."""
    if isinstance(memory, tuple):
        for field, part in zip(getattr(memory, "_fields", range(len(memory))), memory, strict=True):
            yield from changing_parts(part, f"{name}.{field}")
    elif isinstance(memory, Changing) and not getattr(memory, "dtype", np.dtype(int)).hasobject:
        yield name, memory
    elif not (memory is None or isinstance(memory, Number | np.generic | str) or callable(memory)):
        raise ValueError(
            f"{name} is a {type(memory).__name__}, which cannot be saved. Let new_memory return "
            "numbers, arrays of numbers, NumPy Generators, and tuples of those."
        )


def carried_over(now: Memory, before: Memory, after: Memory) -> Memory:
    """The memory `now`, with all that it has learned, after a change of settings.

    `before` and `after` are what `new_memory` gives with the old settings and with the new.
    """
    if isinstance(after, tuple):
        if not (isinstance(now, tuple) and len(now) == len(after)):
            return after
        parts = map(carried_over, now, before, after)
        return after._make(parts) if hasattr(after, "_make") else tuple(parts)
    if isinstance(after, np.random.Generator) and isinstance(now, np.random.Generator):
        return now
    if not (isinstance(after, np.ndarray) and isinstance(before, np.ndarray)):
        return after
    if before.shape != after.shape:
        return after
    if now.shape == before.shape and now.dtype == after.dtype:
        # An entry that a setting filled in, and that learning has left alone, follows the setting.
        follows = (before != after) & (now == before)
        if follows.any():
            now = now.copy()
            now[follows] = after[follows]
        return now
    return now if now.dtype == after.dtype else after
