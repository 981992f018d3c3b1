"""Finding what may be a table among a running program's variables, and following its changes."""

import inspect
from collections.abc import Hashable, Iterator, Mapping
from numbers import Real
from types import FrameType, ModuleType
from typing import Any

import numpy as np

from kancil.code import KNOWN_LIBRARIES, is_users_file

Key = tuple[Hashable, ...]  # the indices of one entry, such as (state, action)
MOST_ENTRIES, DEEPEST_ATTRIBUTE = 3_000_000, 2
_CALLERS = (
    "kancil.checking.running",
    "kancil.checking.algorithms.scripts",
    "kancil.checking.algorithms.program",
    "kancil.checking.deep.check",
)
_LIBRARIES = KNOWN_LIBRARIES | {"kancil", "unittest", "tqdm", "logging"}
_NUMBERS = (float, int, np.number)


def users_frames() -> list[FrameType]:
    """The calls of the program that are under way, the innermost first."""
    frames, frame = [], inspect.currentframe()
    while frame and frame.f_globals.get("__name__") not in _CALLERS:
        if not frame.f_globals.get("__name__", "").startswith(("kancil.", "gymnasium.")):
            frames.append(frame)
        frame = frame.f_back
    return frames


def variables_in(scope: Mapping[str, Any], depth: int = 0) -> Iterator[tuple[str, Any]]:
    """With the attributes of the program's own objects, such as an agent."""
    for name, value in list(scope.items()):
        if not isinstance(name, str) or name.startswith("__"):
            continue
        yield name, value
        if depth < DEEPEST_ATTRIBUTE and _has_users_attributes(value):
            yield from variables_in(vars(value), depth + 1)


def _has_users_attributes(value: object) -> bool:
    if isinstance(value, ModuleType):
        return is_users_file(vars(value).get("__file__") or "<built in>")
    if isinstance(value, type) or inspect.isroutine(value):
        return False
    package = str(type(value).__module__).partition(".")[0]
    return package not in _LIBRARIES and bool(type(value).__dictoffset__)


def may_be_a_table(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype.kind in "fi" and 1 < value.size <= MOST_ENTRIES
    if isinstance(value, list):
        return len(value) > 1 and isinstance(value[0], (*_NUMBERS, list, dict, np.ndarray))
    return isinstance(value, dict) or type(value).__name__ in ("DataFrame", "Tensor")


def key_of(value: Any) -> Key:
    """A state or an index as one flat tuple, however it is nested."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, tuple | list):
        return tuple(part for each in value for part in key_of(each))
    return (value.item() if isinstance(value, np.generic) else value,)


class WatchedTable:
    """
    Attributes:
        first: an array, or a dictionary by `Key`, as the table was when it was found.
        changes: for the number of a step, the entries that were different after it.
        learned: how many of those steps left a fraction, which a table of counts never does.

    Raises:
        TypeError, ValueError: here or in `look`, it turns out to be no table of numbers.
    """

    def __init__(self, name: str, table: Any, step: int) -> None:
        self.name, self.table, self.first_step = name, table, step
        self.changes: dict[int, dict[Key, float]] = {}
        self.learned = 0
        self._seen: Any = _snapshot(table)
        self.first: Any = self._seen
        if isinstance(self._seen, dict):
            self.first = dict(_entries(self._seen.items()))

    def look(self, step: int) -> None:
        """Note what has changed since the last look."""
        seen, now = self._seen, _snapshot(self.table)
        if isinstance(now, dict):
            if now == seen:
                return
            differing = [(key, row) for key, row in now.items() if seen.get(key) != row]
            before = dict(_entries((key, seen[key]) for key, _ in differing if key in seen))
            if any(isinstance(r, list) and len(r) != len(seen.get(k, r)) for k, r in differing):
                raise ValueError("lists that grow are a log")
            changed = {key: x for key, x in _entries(differing) if before.get(key) != x}
        else:
            if now.shape != seen.shape:
                raise ValueError("a list that grows is a log")
            places = np.flatnonzero(now != seen)
            if not len(places):
                return
            places = places[~np.isnan(now.flat[places])]
            keys = zip(
                *(each.tolist() for each in np.unravel_index(places, now.shape)), strict=True
            )
            changed = dict(zip(keys, now.flat[places].tolist(), strict=True))
        self._seen = now
        if changed:
            self.changes[step] = changed
            self.learned += not all(each.is_integer() for each in changed.values())


def _snapshot(table: Any) -> Any:
    if type(table).__name__ == "DataFrame":
        rows = zip(table.index, table.to_numpy(float).tolist(), strict=True)
        columns = list(table.columns)
        return {state: dict(zip(columns, row, strict=True)) for state, row in rows}
    if isinstance(table, list) and isinstance(table[0], dict):
        table = dict(enumerate(table))
    if not isinstance(table, dict):
        return np.array(table.tolist() if hasattr(table, "detach") else table, dtype=float)
    first = next(iter(table.values()), 0.0)
    if isinstance(first, np.ndarray):
        return {key: np.ndarray.tolist(row) for key, row in table.items()}
    if isinstance(first, list | dict):
        copy = list.copy if isinstance(first, list) else dict.copy
        return {key: copy(row) for key, row in table.items()}
    return dict(table)


def _entries(items: Any) -> Iterator[tuple[Key, float]]:
    for key, row in items:
        if isinstance(row, list | dict):
            for action, value in row.items() if isinstance(row, dict) else enumerate(row):
                yield key_of((key, action)), _number(value)
        else:
            yield key_of(key), _number(row)


def _number(value: Any) -> float:
    if not isinstance(value, Real):
        raise TypeError("it holds something else than numbers")
    return float(value)
