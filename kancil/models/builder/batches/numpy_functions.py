"""NumPy's functions on lanes. One that has no version here is called by value."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from kancil.models.builder.batches.arrays import (
    LARGEST_ARRAY,
    LaneArray,
    apply_ufunc,
    each,
    is_a_sequence,
    objects,
)
from kancil.models.builder.batches.by_value import (
    ByValue,
    Picked,
    as_real,
    has_stand_ins,
    replaced,
    stand_ins_in,
)
from kancil.models.builder.batches.lanes import (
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

_MAKES_AN_ARRAY = {np.zeros, np.ones, np.empty, np.zeros_like, np.ones_like, np.full, np.full_like}
_VIEWS: set[Callable] = {np.reshape, np.ravel, np.transpose, np.squeeze, np.atleast_1d, np.swapaxes}
_VIEWS |= {np.flip, np.fliplr, np.flipud, np.rot90, np.diagonal}
_JOINS: set[Callable] = {np.concatenate, np.stack, np.hstack, np.vstack}
_REARRANGES = _VIEWS | _JOINS | {np.append, np.roll, np.copy, np.delete}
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
_FOLDS: dict[Callable, np.ufunc] = {
    np.min: np.minimum,
    np.max: np.maximum,
    np.amin: np.minimum,
    np.amax: np.maximum,
}
_FOLDS |= {np.any: np.bitwise_or, np.all: np.bitwise_and, np.sum: np.add}


class NumpyFunctions(ByValue):
    def numpy(self, function: Any, *given: Value, **more: Value) -> Value:
        """A function of NumPy's, or another that is pure."""
        batch = self.batch
        if not has_stand_ins([given, more]):
            made = function(*given, **more)
            is_new = function in _MAKES_AN_ARRAY or (function is np.array and "copy" not in more)
            return self._small(made) if is_new else made
        if _is_impure(function, given, more):
            batch.give_up()
        if (out := more.pop("out", None)) is not None:
            (target,) = out if type(out) is tuple else (out,)
            result = self.numpy(function, *given, **more)
            if type(target) is not LaneArray or not np.can_cast(
                result.dtype, target.dtype, "same_kind"
            ):
                batch.give_up()
            target[...] = result
            return target
        if given and (function in _VIEWS or function is np.asarray):  # the real array is needed
            first = given[0].real() if _is_rows(given[0]) else given[0]
            given, more = (first, *as_real(given[1:])), as_real(more)
            if not has_stand_ins(first):
                return function(*given, **more)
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
            first = cast(first, kinds[1]) if is_number(first) else first  # as `asarray` would
            return self.numpy(np.minimum, self.numpy(np.maximum, first, given[1]), given[2])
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
        is_listed = (type(x) not in (LaneArray, np.ndarray) and is_a_sequence(x) for x in given)
        given = tuple(
            self.numpy(np.asarray, x) if listed else x
            for x, listed in zip(given, is_listed, strict=True)
        )
        if any(type(x) is np.ndarray and x.size > LARGEST_ARRAY for x in given):
            return None
        results = each(of_numbers, *given)
        if not (results.ndim and results.size):
            return results[()] if results.size else None
        return LaneArray(self.batch, results, dtype_of(results.flat[0]))

    def _rearranged(self, function: Any, given: tuple, more: dict) -> Value:
        dtype, count = self._dummy(function, given, more).dtype, 1 + (function is np.append)

        def converted(value: Value) -> np.ndarray:
            is_ready = type(value) is LaneArray and value.dtype == dtype
            return value.elements if is_ready else LaneArray.of(self.batch, value, dtype).elements

        arrays = [
            list(map(converted, x)) if function in _JOINS else converted(x) for x in given[:count]
        ]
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


def _is_impure(function: Any, given: tuple, more: dict) -> bool:
    """Whether it may change an argument in a way that is not followed, or call the user's code."""
    has_an_output = type(function) is np.ufunc and len(given) > function.nin
    changes = function in _CHANGES_AN_ARGUMENT or getattr(function, "__name__", "") == "at"
    calls = any(callable(x) and not isinstance(x, type) for x in (*given, *more.values()))
    is_partial = "out" in more and "where" in more
    return has_an_output or changes or is_partial or calls or type(function) is np.vectorize


def _is_rows(value: Value) -> bool:
    return type(value) is Picked and type(value.choices[0]) is np.ndarray
