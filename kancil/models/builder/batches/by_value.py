"""Calling a pure function once for each different value that its arguments have among the lanes."""

import builtins
import copy
import itertools
import operator
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from kancil.models.builder.batches.arrays import (
    LARGEST_ARRAY,
    LaneArray,
    objects,
)
from kancil.models.builder.batches.batch import Batch
from kancil.models.builder.batches.lanes import (
    COMPARED,
    INT,
    PYTHONS,
    Lanes,
    Value,
    choose,
    dtype_of,
    is_lanes,
    is_number,
)
from kancil.models.builder.grouping import distinct
from kancil.models.builder.state.kinds import plain_class

TABLES = (list, tuple, dict, str, deque, np.ndarray)


class Picked:
    """One of several rows or words, by lane, as `grid[y]` is before `[x]` follows."""

    has_lanes = True
    __array_priority__ = 1_000  # so that `array - row` is left to the row

    def __init__(self, library: "ByValue", choices: list, place: Lanes) -> None:
        self.library, self.choices, self.place = library, choices, place

    def real(self) -> Any:
        return self.choices[self.place.real()]

    def plain_class(self) -> type:
        return type(self.choices[0])

    def example(self) -> tuple[Any, None]:
        return self.real(), None

    def __getitem__(self, key: Value) -> Value:
        return self.library.by_value(operator.getitem, self, key, keeps_objects=True)

    def __iter__(self) -> Iterator[Value]:
        if not isinstance(self, list | np.ndarray):
            return iter(self.real())
        return map(self.__getitem__, itertools.takewhile(self._reaches, itertools.count()))

    def _reaches(self, place: int) -> Value:
        """It is asked at each turn, since a list may grow while a loop goes through it."""
        return self.library.gathered([place < len(x) for x in self.choices], self.place, False)

    def __radd__(self, other: Value) -> Value:
        if isinstance(other, list | deque):  # this may be `+=`, which changes the other in place
            self.library.batch.give_up()
        return self.library.by_value(operator.add, other, self)

    def __copy__(self) -> Any:
        return copy.copy(self.real())

    def __deepcopy__(self, memo: dict) -> Any:
        return copy.deepcopy(self.real(), memo)

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.array(self.real(), dtype, copy=copy)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real(), name)

    __class__ = property(lambda self: type(self.choices[0]))


for _name in ("len", "hash", "bool", "str", "repr", "format", "int", "float", "reversed"):
    _builtin = getattr(builtins, _name)
    setattr(Picked, f"__{_name}__", lambda self, *more, f=_builtin: f(self.real(), *more))
for _name in ("setitem", "delitem", "contains", "iadd", "isub", "imul", "itruediv"):
    _operator = getattr(operator, _name)
    setattr(Picked, f"__{_name}__", lambda self, *more, f=_operator: f(self.real(), *more))
for _name in ("add", "sub", "mul", "truediv", *COMPARED):
    _operator = getattr(operator, _name)
    setattr(Picked, f"__{_name}__", lambda x, y, f=_operator: x.library.by_value(f, x, y))
    if _name not in ("add", *COMPARED):
        setattr(Picked, f"__r{_name}__", lambda x, y, f=_operator: x.library.by_value(f, y, x))


def stand_ins_in(value: Value, depth: int = 4) -> Iterator[Value]:
    cls = type(value)
    if is_lanes(value) or cls in (LaneArray, Picked):
        yield value
    elif depth and cls in (list, tuple, dict, deque) and len(value) <= LARGEST_ARRAY:
        for item in value.values() if cls is dict else value:
            yield from stand_ins_in(item, depth - 1)


def has_stand_ins(value: object) -> bool:
    return any(True for _ in stand_ins_in(value))


def replaced(value: Value, by: Callable[[Value], object], depth: int = 4) -> Value:
    """With something else for each of its stand-ins."""
    cls = type(value)
    if is_lanes(value) or cls in (LaneArray, Picked):
        return by(value)
    if not (depth and has_stand_ins(value)):
        return value
    if cls is dict:
        return {key: replaced(item, by, depth - 1) for key, item in value.items()}
    return cls(replaced(item, by, depth - 1) for item in value)


def as_real(value: Value) -> Value:
    """The lanes are divided until they agree on it."""
    return replaced(value, lambda each: each.real())


class ByValue:
    """For the lanes of `batch`."""

    batch: Batch

    def by_value(
        self,
        function: Callable[..., Value],
        *given: Value,
        keeps_objects: bool = False,
        **more: Value,
    ) -> Value:
        """`function` must be pure. If it `keeps_objects`, it gives a table's own parts."""
        if not has_stand_ins([given, more]):
            return function(*given, **more)
        calls, index = self.distinct_values([given, more])
        results, failed = [], np.zeros(len(calls), dtype=bool)
        for kind, (arguments, named) in enumerate(calls):
            try:
                results.append(function(*arguments, **named))
            except Exception:
                results.append(None)
                failed[kind] = True
        if failed.any():  # under a mask, some lanes with these values stay
            self.batch.reject(failed[index.values])
            sound = self.batch.give_up() if failed.all() else results[failed.argmin()]
            results = [sound if odd else x for x, odd in zip(results, failed, strict=True)]
        if not keeps_objects and _is_a_view(results[failed.argmin()], calls[failed.argmin()]):
            self.batch.give_up()  # a change to one of the two would not reach the other
        return self.gathered(results, index, keeps_objects)

    def distinct_values(self, value: Value) -> tuple[list, Lanes]:
        """The real values that this has among the lanes, and which of them it has in each."""
        lanes = [
            x
            for each in stand_ins_in(value)
            for x in ([each.place] if type(each) is Picked else objects(each).flat)
            if is_lanes(x)
        ]
        for each_one in lanes:
            each_one.prepare()
        classes = [x.is_numpys for x in lanes if not isinstance(x.is_numpys, bool)]
        examples, kinds = distinct([x.values for x in lanes] + classes, self.batch.n)
        return _at_lanes(value, examples), Lanes(self.batch, kinds.astype(INT), False, len(kinds))

    def gathered(self, results: Sequence[Value], index: Lanes, keeps_objects: bool) -> Value:
        """`results[index]`. The lanes are divided only between results of different kinds."""
        if len(set(map(type, results))) > 1 or type(results[0]) not in (float, bool, np.float64):
            results = self.of_one_kind(results, list(map(_kind, results)), index)
        first = results[index.values[0]]
        if all(each is first for each in results):
            return first
        if any(map(is_lanes, results)):
            for place, result in enumerate(results):
                first = choose(index == place, result, first)
            return first
        if is_number(first):
            values = np.array(results, dtype_of(first))[index.values]
            return self._checked(Lanes(self.batch, values, type(first) not in PYTHONS))
        if type(first) is tuple and len(first) <= 8:
            parts = zip(*results, strict=True)
            return tuple(self.gathered(each, index, keeps_objects) for each in parts)
        if type(first) is np.ndarray and not keeps_objects:
            columns = np.array(results).reshape(len(results), -1).T
            elements = objects([Lanes(self.batch, each[index.values], True) for each in columns])
            return LaneArray(self.batch, elements.reshape(first.shape), first.dtype)
        if keeps_objects or type(first) is str:
            return Picked(self, list(results), index)
        return results[index.real()]

    def of_one_kind(self, items: Sequence[Value], kinds: list[Hashable], index: Lanes) -> list:
        """Go on with lanes whose items are of one kind. One of those replaces all other items."""
        numbers: dict[Hashable, int] = {}
        codes = np.array([numbers.setdefault(kind, len(numbers)) for kind in kinds])
        if len(numbers) > 1:
            self.batch.keep_equal(codes[index.values])
        first = index.values[0]
        is_alike = (codes == codes[first]).tolist()
        return [x if alike else items[first] for x, alike in zip(items, is_alike, strict=True)]

    def _checked(self, lanes: Lanes) -> Lanes:
        return self.batch.give_up() if lanes.dtype == INT and lanes.bound() > 2**53 else lanes


def _at_lanes(value: Value, lanes: np.ndarray) -> list:
    """Its real value in each of these lanes."""
    cls = type(value)
    if is_lanes(value) or cls is LaneArray:
        return value.at_lanes(lanes)
    if cls is Picked:
        return [value.choices[each] for each in value.place.values[lanes].tolist()]
    if not has_stand_ins(value):
        return [value] * len(lanes)
    rows = zip(
        *(_at_lanes(x, lanes) for x in (value.values() if cls is dict else value)), strict=True
    )
    return (
        [cls(zip(value, row, strict=True)) for row in rows] if cls is dict else list(map(cls, rows))
    )


def _is_a_view(result: Value, arguments: Value) -> bool:
    return any(np.may_share_memory(x, y) for x in _arrays_in(result) for y in _arrays_in(arguments))


def _arrays_in(value: Value) -> Iterator[np.ndarray]:
    if type(value) is np.ndarray:
        yield value
    elif type(value) in (list, tuple, dict):
        for item in value.values() if type(value) is dict else value:
            yield from _arrays_in(item)


def _kind(value: Any) -> Any:
    """Results of one kind can share a stand-in."""
    cls = type(value)
    if is_number(value):
        return dtype_of(value) if is_lanes(value) else cls
    if cls is np.ndarray:
        return value.shape, value.dtype, value.dtype.kind in "biuf" or id(value)
    is_a_table = plain_class(value) in TABLES and (cls is tuple or not has_stand_ins(value))
    return (cls, cls is tuple and len(value)) if is_a_table else id(value)
