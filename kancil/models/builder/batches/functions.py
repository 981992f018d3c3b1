"""Calls, look-ups and tests that would otherwise divide the lanes by value."""

import contextlib
import functools
import math
import operator
import sys
from collections.abc import Callable, Iterator
from types import MethodType
from typing import Any

import numpy as np

from kancil.code import package_of
from kancil.models.builder.batches.arrays import (
    LaneArray,
    flat_places,
    is_a_place_by_lane,
    objects,
)
from kancil.models.builder.batches.by_value import (
    TABLES,
    Picked,
    as_real,
    has_stand_ins,
    stand_ins_in,
)
from kancil.models.builder.batches.lanes import (
    FLOAT,
    INT,
    PYTHONS,
    Lanes,
    Value,
    as_pythons,
    choose,
    dtype_of,
    is_continuous,
    is_lanes,
    is_number,
)
from kancil.models.builder.batches.numpy_functions import NumpyFunctions
from kancil.models.builder.sandbox.built_ins import ALWAYS
from kancil.models.builder.sandbox.caches import CACHE, CacheStandIn
from kancil.models.builder.state.kinds import plain_class

_PURE: dict[int, float] = {id(each): math.inf for each in (min, max, sum, round, *PYTHONS)}
_PURE |= {id(x): 1 for x in (abs, len, ALWAYS["len"], any, all, np.sum, np.any, np.all)}
_PURE |= {id(np.array_equal): 2, id(np.clip): 3}


class Library(NumpyFunctions):
    """What the rewritten code calls, for the lanes of `batch`."""

    def __init__(self) -> None:
        self._versions: dict[int, Callable[..., Value]] = {
            id(min): functools.partial(_extreme, min, operator.lt),
            id(max): functools.partial(_extreme, max, operator.gt),
            id(sum): self._sum,
            id(round): self._round,
            id(ALWAYS["type"]): _type,
            id(hasattr): lambda x, name: hasattr(x.__class__ if is_lanes(x) else x, name),
            id(np.ndenumerate): _ndenumerate,
            id(contextlib.suppress): lambda *_: contextlib.nullcontext(),  # see `caught`
            **{id(cls): functools.partial(_converted, cls) for cls in PYTHONS},
            **{id(each): functools.partial(self.by_value, each) for each in (pow, divmod)},
            **{id(each): functools.partial(self._whole, each) for each in (math.floor, math.ceil)},
        }

    def callee(self, function: Any) -> Callable[..., Value]:
        """What to call in the place of this function."""
        version = self._version_of(function)
        if self.batch.mask is None:
            return version

        def under_a_mask(*given: Value) -> Value:
            is_pure = len(given) <= _inputs_of(function) and all(map(_is_data, given))
            return version(*given) if is_pure else self.batch.give_up()

        return under_a_mask

    def _version_of(self, function: Any) -> Callable[..., Value]:
        if version := self._versions.get(id(function)):
            return version
        if type(function) is MethodType:
            return function
        if type(function) in (CACHE, CacheStandIn):
            return functools.partial(self.by_value, function, keeps_objects=True)
        owner = getattr(function, "__self__", None) if type(function) is type(len) else None
        if type(owner) is np.ndarray and function.__name__ == "copy":
            return lambda: self._small(function())
        if type(owner) is dict and function.__name__ == "get":
            return lambda key, *default: self.by_value(
                lambda real: function(real, *default), key, keeps_objects=True
            )
        package = "numpy" if type(function) is np.ufunc else package_of(function)
        is_a_type = isinstance(function, type)
        if package == "numpy" and (not is_a_type or issubclass(function, np.number | np.bool_)):
            return functools.partial(self.numpy, function)
        return functools.partial(self.by_value, function) if package == "math" else function

    def item(self, table: Value, key: Value) -> Value:
        """`table[key]`."""
        if self.batch.mask is not None and not _is_data(table):  # a defaultdict would gain a key
            self.batch.give_up()
        if table is np.r_ and type(key) is tuple and all(map(_is_flat, key)):
            dtype = self._dummy(lambda *parts: np.r_[parts], key, {}).dtype
            return LaneArray.of(self.batch, [x for part in key for x in objects(part).flat], dtype)
        if type(key) in (int, str) or plain_class(table) not in TABLES or not has_stand_ins(key):
            return table[key]
        is_numeric = type(table) is np.ndarray and table.dtype.char in "?bBhHiIlqefd"
        if is_numeric and is_a_place_by_lane(key, table.ndim):
            found = table.flat[flat_places(self.batch, key, table.shape)]
            return self._checked(Lanes(self.batch, found, True))
        return self.by_value(lambda real: table[real], key, keeps_objects=True)

    def is_in(self, item: Value, container: Value) -> Value:
        is_fixed = plain_class(container) in (*TABLES, set, frozenset, range, Picked)
        if is_fixed and has_stand_ins([item, container]):
            return self.by_value(operator.contains, container, item)
        return item in container if is_fixed or self.batch.mask is None else self.batch.give_up()

    def is_not_in(self, item: Value, container: Value) -> Value:
        return self.is_in(item, container) ^ True

    def caught(self) -> None:
        """An `except` block begins. The error may be a stand-in's, which no number would raise."""
        self.batch.give_up()

    def _sum(self, items: Value, start: Value = 0) -> Value:
        items = list(items)
        has_floats = any(is_number(x) and dtype_of(x) == FLOAT for x in (*items, start))
        if has_floats and sys.version_info >= (3, 12):  # from then on, it corrects its rounding
            return self.by_value(sum, items, start)
        return sum(items, start)

    def _round(self, number: Value, ndigits: Value = None) -> Value:
        if is_continuous(number):
            if ndigits is None:
                return (number + 0.5).floor()
            unit = 10 ** as_real(ndigits)
            return self.by_value(round, (number * unit + 0.5).floor() / unit, ndigits)
        if is_lanes(number) and ndigits is None and number.dtype == FLOAT:
            number.prepare()
            return as_pythons(Lanes(self.batch, np.rint(number.values), False), INT)
        return self.by_value(round, number, ndigits)

    def _whole(self, function: Callable[[Value], int], number: Value) -> Value:
        if is_continuous(number):
            return number.floor() + (function is math.ceil)
        return self.by_value(function, number)


def _inputs_of(function: Any) -> float:
    """With how many arguments a function is sure to change nothing. -1 if it never is."""
    if type(function) is np.ufunc:
        return function.nin
    return math.inf if package_of(function) == "math" else _PURE.get(id(function), -1)


def _is_data(value: Value) -> bool:
    """Whether reading it changes nothing, as reading an iterator does."""
    return is_number(value) or plain_class(value) in (*TABLES, set, frozenset, LaneArray, Picked)


def _is_flat(value: Value) -> bool:
    return is_number(value) or (type(value) in (LaneArray, np.ndarray) and value.ndim == 1)


def _extreme(
    real: Callable[..., Value], beats: Callable[..., Value], *given: Value, **more: Value
) -> Value:
    """`min` or `max`. Of equal numbers, they give the first."""
    items = list(given[0]) if len(given) == 1 else list(given)
    if more or not (any(map(is_lanes, items)) and all(map(is_number, items))):
        return real(items, **more)
    return functools.reduce(lambda best, item: choose(beats(item, best), item, best), items)


def _converted(cls: type, *given: Value, **more: Value) -> Value:
    if len(given) == 1 and type(given[0]) is LaneArray and not given[0].ndim:
        given = (given[0].elements[()],)
    if len(given) == 1 and not more and is_lanes(given[0]):
        return as_pythons(given[0], PYTHONS[cls])
    return cls(*given, **more)


def _ndenumerate(array: Value) -> Iterator[tuple]:
    if type(array) is not LaneArray:
        return np.ndenumerate(array)
    return ((place, array[place]) for place in np.ndindex(array.shape))


def _type(*given: Value, **more: Value) -> type:
    is_a_stand_in = len(given) == 1 and any(each is given[0] for each in stand_ins_in(given))
    return given[0].__class__ if is_a_stand_in else ALWAYS["type"](*given, **more)


def is_itself(value: Value) -> Value:
    """For `is` and `match`, which ask no stand-in."""
    return value.real() if is_lanes(value) or type(value) is Picked else value
