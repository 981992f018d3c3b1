"""Calls, look-ups and tests that would otherwise divide the lanes by value.

A pure function that has no version here is called once for each different value of its arguments.
"""

import builtins
import functools
import math
import operator
import sys
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from types import MethodType
from typing import Any

import numpy as np

from kancil.code import package_of
from kancil.models.builder.batches.arrays import (
    LARGEST_ARRAY,
    LaneArray,
    apply_ufunc,
    each,
    flat_places,
    is_a_place_by_lane,
    objects,
)
from kancil.models.builder.batches.batch import Batch
from kancil.models.builder.batches.lanes import (
    COMPARED,
    FLOAT,
    INT,
    PYTHONS,
    Lanes,
    Value,
    as_pythons,
    cast,
    choose,
    dtype_of,
    is_continuous,
    is_lanes,
    is_number,
)
from kancil.models.builder.grouping import distinct
from kancil.models.builder.sandbox.built_ins import ALWAYS
from kancil.models.builder.sandbox.caches import CACHE, CacheStandIn
from kancil.models.builder.state.kinds import plain_class

_TABLES = (list, tuple, dict, str, deque, np.ndarray)
_MAKES_AN_ARRAY = {np.zeros, np.ones, np.empty, np.zeros_like, np.ones_like, np.full, np.full_like}
_REARRANGES = {np.concatenate, np.stack, np.hstack, np.vstack, np.append, np.roll, np.flip}
_REARRANGES |= {np.reshape, np.ravel, np.transpose, np.squeeze, np.copy, np.delete, np.atleast_1d}
_CHANGES_AN_ARGUMENT = {
    np.copyto,
    np.put,
    np.place,
    np.putmask,
    np.fill_diagonal,
    np.put_along_axis,
}
_ALONG_ROWS: set[Callable] = {np.mean, np.std, np.var, np.prod, np.median, np.ptp, np.count_nonzero}
_ALONG_ROWS |= {np.argmax, np.argmin, np.sort, np.cumsum, np.diff}
_PURE: dict[int, float] = {id(each): math.inf for each in (min, max, sum, round, *PYTHONS)}
_PURE |= {id(x): 1 for x in (abs, len, ALWAYS["len"], any, all, np.sum, np.any, np.all)}
_PURE |= {id(np.array_equal): 2, id(np.clip): 3}
_FOLDS: dict[Callable, np.ufunc] = {
    np.min: np.minimum,
    np.max: np.maximum,
    np.amin: np.minimum,
    np.amax: np.maximum,
}
_FOLDS |= {np.any: np.bitwise_or, np.all: np.bitwise_and, np.sum: np.add}


class Picked:
    """One of several rows or words, by lane, as `grid[y]` is before `[x]` follows."""

    has_lanes = True
    __array_priority__ = 1_000  # so that `array - row` is left to the row

    def __init__(self, library: "Library", choices: list, index: Lanes) -> None:
        self.library, self.choices, self.index = library, choices, index

    def real(self) -> Any:
        return self.choices[self.index.real()]

    def plain_class(self) -> type:
        return type(self.choices[0])

    def example(self) -> tuple[Any, None]:
        return self.real(), None

    def __getitem__(self, key: Value) -> Value:
        return self.library.item(self, key)

    def __iter__(self) -> Iterator[Value]:
        sizes = set(map(len, self.choices))
        if type(self.choices[0]) is np.ndarray or (isinstance(self, list) and len(sizes) == 1):
            return map(self.__getitem__, range(*sizes))
        return iter(self.real())

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.array(self.real(), dtype, copy=copy)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real(), name)

    __class__ = property(lambda self: type(self.choices[0]))


for _name in ("len", "hash", "bool", "str", "repr", "format", "int", "float"):
    _builtin = getattr(builtins, _name)
    setattr(Picked, f"__{_name}__", lambda self, *more, f=_builtin: f(self.real(), *more))
for _name in ("setitem", "contains", "iadd", "isub", "imul", "itruediv"):
    _operator = getattr(operator, _name)
    setattr(Picked, f"__{_name}__", lambda self, *more, f=_operator: f(self.real(), *more))
for _name in ("add", "sub", "mul", "truediv", *COMPARED):
    _operator = getattr(operator, _name)
    setattr(Picked, f"__{_name}__", lambda x, y, f=_operator: x.library.by_value(f, x, y))
    if _name not in COMPARED:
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


class Library:
    """What the rewritten code calls, for the lanes of `batch`."""

    batch: Batch

    def __init__(self) -> None:
        self._versions: dict[int, Callable[..., Value]] = {
            id(min): functools.partial(_extreme, min, operator.lt),
            id(max): functools.partial(_extreme, max, operator.gt),
            id(sum): self._sum,
            id(round): self._round,
            id(ALWAYS["type"]): _type,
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
            return functools.partial(self.by_value, function, keeps_objects=True)
        package = "numpy" if type(function) is np.ufunc else package_of(function)
        is_a_type = isinstance(function, type)
        if package == "numpy" and (not is_a_type or issubclass(function, np.number | np.bool_)):
            return functools.partial(self.numpy, function)
        return functools.partial(self.by_value, function) if package == "math" else function

    def item(self, table: Value, key: Value) -> Value:
        """`table[key]`."""
        if self.batch.mask is not None and not _is_data(table):  # a defaultdict would gain a key
            self.batch.give_up()
        if type(table) is Picked:
            return self.by_value(operator.getitem, table, key, keeps_objects=True)
        if table is np.r_ and type(key) is tuple and all(map(_is_flat, key)):
            dtype = self._dummy(lambda *parts: np.r_[parts], key, {}).dtype
            return LaneArray.of(self.batch, [x for part in key for x in objects(part).flat], dtype)
        if type(key) in (int, str) or plain_class(table) not in _TABLES or not has_stand_ins(key):
            return table[key]
        is_numeric = type(table) is np.ndarray and table.dtype.char in "?bBhHiIlqefd"
        if is_numeric and is_a_place_by_lane(key, table.ndim):
            found = table.flat[flat_places(self.batch, key, table.shape)]
            return self._checked(Lanes(self.batch, found, True))
        return self.by_value(lambda real: table[real], key, keeps_objects=True)

    def is_in(self, item: Value, container: Value) -> Value:
        is_fixed = plain_class(container) in (*_TABLES, set, frozenset, range, Picked)
        if is_fixed and has_stand_ins([item, container]):
            return self.by_value(operator.contains, container, item)
        return item in container if is_fixed or self.batch.mask is None else self.batch.give_up()

    def is_not_in(self, item: Value, container: Value) -> Value:
        return self.is_in(item, container) ^ True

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
        return self.gathered(results, index, keeps_objects)

    def distinct_values(self, value: Value) -> tuple[list, Lanes]:
        """The real values that this has among the lanes, and which of them it has in each."""
        lanes = [
            x
            for each in stand_ins_in(value)
            for x in ([each.index] if type(each) is Picked else objects(each).flat)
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
            elements.flags.writeable = first.base is None  # a view would have changed its base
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

    def numpy(self, function: Any, *given: Value, **more: Value) -> Value:
        """A function of NumPy's, or another that is pure."""
        batch = self.batch
        if not has_stand_ins([given, more]):
            made = function(*given, **more)
            return (
                self._small(made) if function in _MAKES_AN_ARRAY or function is np.array else made
            )
        if (out := more.pop("out", None)) is not None:
            (target,) = out if type(out) is tuple else (out,)
            result = self.numpy(function, *given, **more)
            if type(target) is not LaneArray or not np.can_cast(
                result.dtype, target.dtype, "same_kind"
            ):
                batch.give_up()
            target[...] = result
            return target
        has_an_output = type(function) is np.ufunc and len(given) > function.nin
        if (
            function in _CHANGES_AN_ARGUMENT
            or has_an_output
            or getattr(function, "__name__", "") == "at"
        ):
            batch.give_up()
        given = replaced(given, lambda x: self.by_value(np.array, x) if _is_rows(x) else x)
        found = self._in_lanes(function, given, more)
        return self.by_value(function, *given, **more) if found is None else found

    def _in_lanes(self, function: Any, given: tuple, more: dict) -> Value:
        """None if it has no version for lanes."""
        batch, first = self.batch, given[0] if given else None
        if any(type(each) is Picked for each in stand_ins_in(given)):
            return None
        if function in (np.array, np.asarray) or isinstance(function, type):
            dtype = self._dummy(function, given, more).dtype
            if function is np.asarray and type(first) is LaneArray and dtype == first.dtype:
                return first
            made = LaneArray.of(batch, first, dtype, wraps=type(first) is LaneArray)
            is_a_number = isinstance(function, type) and not made.ndim
            return None if more.keys() - {"dtype"} else made.elements[()] if is_a_number else made
        if function in (np.zeros_like, np.ones_like):
            return self._small(self._dummy(function, given, more))
        if function in _REARRANGES and not has_stand_ins(
            [given[1 + (function is np.append) :], more]
        ):
            return None if "dtype" in more else self._rearranged(function, given, more)
        if more:
            return None
        if function in _ALONG_ROWS and len(given) == 1 and objects(first).ndim == 1:
            return self._along_rows(function, first)
        if function in _FOLDS and len(given) == 1:
            return self._folded(function, first)
        if function in (np.dot, np.matmul) and all(objects(x).ndim == 1 for x in given):
            is_whole = self._dummy(function, given, more).dtype == INT
            return self._folded(np.sum, self.numpy(np.multiply, *given)) if is_whole else None
        if function is np.array_equal and objects(first).shape == objects(given[1]).shape:
            return as_pythons(self._folded(np.all, self.numpy(np.equal, *given)))
        if function in (np.searchsorted, np.digitize) and len(given) == 2:
            edges, number = given if function is np.searchsorted else given[::-1]
            is_rising = not has_stand_ins(edges) and (np.diff(edges) > 0).all()
            if is_rising and is_continuous(number):
                return cast(sum(number > float(edge) for edge in edges), INT)
        if function in (np.round, np.around) and len(given) == 1 and is_continuous(first):
            return self.numpy(np.rint, first)
        if function is np.clip and len(given) == 3 and not any(x is None for x in given):
            kinds = (
                self._dummy(function, given, more).dtype,
                self._dummy(np.asarray, given[:1], {}).dtype,
            )
            if kinds[0] != kinds[1] and kinds[0] != FLOAT:
                return None
            return self.numpy(np.minimum, self.numpy(np.maximum, *given[:2]), given[2])
        if function is np.where and len(given) == 3:
            dtype = self._dummy(function, given, more).dtype
            picked = each(lambda c, a, b: choose(c, cast(a, dtype), cast(b, dtype)), *given)
            return LaneArray(batch, picked, dtype)
        return self._elementwise(function, given) if type(function) is np.ufunc else None

    def _elementwise(self, ufunc: np.ufunc, given: tuple) -> Value:
        def of_numbers(*numbers: Value) -> Value:
            found = apply_ufunc(self.batch, ufunc, *numbers)
            return self.by_value(ufunc, *numbers) if found is None else found

        if ufunc.signature or ufunc.nout > 1:
            return None
        # A list becomes an array first, and then its numbers are NumPy's.
        given = tuple(self.numpy(np.asarray, x) if type(x) in (list, tuple) else x for x in given)
        if any(type(x) is np.ndarray and x.size > LARGEST_ARRAY for x in given):
            return None
        results = each(of_numbers, *given)
        if not (results.ndim and results.size):
            return results[()] if results.size else None
        return LaneArray(self.batch, results, dtype_of(results.flat[0]))

    def _rearranged(self, function: Any, given: tuple, more: dict) -> Value:
        dtype, count = self._dummy(function, given, more).dtype, 1 + (function is np.append)
        is_a_sequence = function in (np.concatenate, np.stack, np.hstack, np.vstack)

        def converted(value: Value) -> np.ndarray:
            is_ready = type(value) is LaneArray and value.dtype == dtype
            return value.elements if is_ready else LaneArray.of(self.batch, value, dtype).elements

        arrays = [list(map(converted, x)) if is_a_sequence else converted(x) for x in given[:count]]
        return LaneArray(self.batch, function(*arrays, *given[count:], **more), dtype)

    def _folded(self, function: Any, value: Value) -> Value:
        dtype = self._dummy(function, (value,), {}).dtype
        array = value if type(value) is LaneArray else self.numpy(np.array, value)
        numbers = [cast(each_one, dtype) for each_one in objects(array).flat]
        if not any(map(is_lanes, numbers)):
            return None
        if function is np.sum and dtype.kind == "f":  # NumPy adds in an order of its own
            return Lanes(self.batch, array.rows().sum(axis=1), True)
        return functools.reduce(
            functools.partial(apply_ufunc, self.batch, _FOLDS[function]), numbers
        )

    def _along_rows(self, function: Any, value: Value) -> Value:
        """NumPy treats each row of a matrix as it would treat that row alone."""
        example = self._dummy(function, (value,), {})
        found = function(self.numpy(np.asarray, value).rows(), axis=1)
        if found.ndim == 1:
            return self._checked(Lanes(self.batch, found, type(example) not in PYTHONS))
        columns = [Lanes(self.batch, np.ascontiguousarray(each), True) for each in found.T]
        return LaneArray(self.batch, objects(columns), found.dtype)

    def _dummy(self, function: Any, given: tuple, more: dict) -> Any:
        """The real function's result for zeros, which has the right type."""

        def zero(value: Value) -> object:
            if type(value) is LaneArray:
                return np.zeros(value.shape, value.dtype)
            is_plain = value.dtype in PYTHONS.values() and function in (np.array, np.concatenate)
            return value.dtype.type() if is_plain else value.__class__()

        return function(*replaced(given, zero), **more)

    def _small(self, array: Value) -> Value:
        """A new array may be given lanes to hold."""
        is_small = type(array) is np.ndarray and 0 < array.size <= 64 and array.dtype.kind in "biuf"
        return LaneArray(self.batch, objects(array), array.dtype) if is_small else array

    def _checked(self, lanes: Lanes) -> Lanes:
        return self.batch.give_up() if lanes.dtype == INT and lanes.bound() > 2**53 else lanes

    def _sum(self, items: Value, start: Value = 0) -> Value:
        items = list(items)
        has_floats = any(is_number(x) and dtype_of(x) == FLOAT for x in (*items, start))
        if has_floats and sys.version_info >= (3, 12):  # from then on, it corrects its rounding
            return self.by_value(sum, items, start)
        return sum(items, start)

    def _round(self, number: Value, *digits: Value) -> Value:
        if is_continuous(number):
            if not digits:
                return (number + 0.5).floor()
            unit = 10 ** as_real(digits[0])
            return self.by_value(round, (number * unit + 0.5).floor() / unit, *digits)
        if is_lanes(number) and not digits and number.dtype == FLOAT:
            number.prepare()
            return as_pythons(Lanes(self.batch, np.rint(number.values), False), INT)
        return self.by_value(round, number, *digits)

    def _whole(self, function: Callable[[Value], int], number: Value) -> Value:
        if is_continuous(number):
            return number.floor() + (function is math.ceil)
        return self.by_value(function, number)


def _at_lanes(value: Value, lanes: np.ndarray) -> list:
    """Its real value in each of these lanes."""
    cls = type(value)
    if is_lanes(value) or cls is LaneArray:
        return value.at_lanes(lanes)
    if cls is Picked:
        return [value.choices[each] for each in value.index.values[lanes].tolist()]
    if not has_stand_ins(value):
        return [value] * len(lanes)
    rows = zip(
        *(_at_lanes(x, lanes) for x in (value.values() if cls is dict else value)), strict=True
    )
    return (
        [cls(zip(value, row, strict=True)) for row in rows] if cls is dict else list(map(cls, rows))
    )


def _inputs_of(function: Any) -> float:
    """With how many arguments a function is sure to change nothing. -1 if it never is."""
    if type(function) is np.ufunc:
        return function.nin
    return math.inf if package_of(function) == "math" else _PURE.get(id(function), -1)


def _is_data(value: Value) -> bool:
    """Whether reading it changes nothing, as reading an iterator does."""
    return is_number(value) or plain_class(value) in (*_TABLES, set, frozenset, LaneArray, Picked)


def _is_flat(value: Value) -> bool:
    return is_number(value) or (type(value) in (LaneArray, np.ndarray) and value.ndim == 1)


def _is_rows(value: Value) -> bool:
    return type(value) is Picked and type(value.choices[0]) is np.ndarray


def _kind(value: Any) -> Any:
    """Results of one kind can share a stand-in."""
    cls = type(value)
    if is_number(value):
        return dtype_of(value) if is_lanes(value) else cls
    if cls is np.ndarray:
        return value.shape, value.dtype, value.dtype.kind in "biuf" or id(value)
    is_a_table = plain_class(value) in _TABLES and (cls is tuple or not has_stand_ins(value))
    return (cls, cls is tuple and len(value)) if is_a_table else id(value)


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


def _type(*given: Value, **more: Value) -> type:
    is_a_stand_in = len(given) == 1 and any(each is given[0] for each in stand_ins_in(given))
    return given[0].__class__ if is_a_stand_in else ALWAYS["type"](*given, **more)


def is_itself(value: Value) -> Value:
    """For `is` and `match`, which ask no stand-in."""
    return value.real() if is_lanes(value) or type(value) is Picked else value
