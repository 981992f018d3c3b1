"""A small NumPy array whose elements have lanes, and NumPy's functions on such arrays."""

import functools
import operator
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from kancil.models.builder.batches.batch import Batch
from kancil.models.builder.batches.lanes import (
    BINARY,
    FLOAT,
    Lanes,
    Value,
    as_pythons,
    binary,
    cast,
    choose,
    dtype_of,
    is_continuous,
    is_lanes,
    is_number,
    values_of,
)

LARGEST_ARRAY = 256  # elements
_CHANGES_IN_PLACE = {"sort", "put", "resize", "partition", "itemset", "setflags", "byteswap"}
_SHARES_MEMORY = {"flat", "view", "base", "data"}
_VIEWS = {"reshape", "ravel", "flatten", "squeeze", "transpose", "copy", "repeat"}
_VIEWS |= {"swapaxes", "diagonal"}
_FUNCTIONS = {"sum", "min", "max", "any", "all", "clip", "dot", "argmax", "argmin", "mean", "std"}
_FUNCTIONS |= {"var", "prod", "cumsum", "round"}


class LaneArray(NDArrayOperatorsMixin):
    """`elements` is an array of objects, so slices are views of it as they would be."""

    __array_priority__ = 3_000
    has_lanes = stands_for_numbers = True

    def __init__(self, batch: Batch, elements: np.ndarray, dtype: np.dtype) -> None:
        if elements.size > LARGEST_ARRAY or dtype.kind not in "biuf":
            batch.give_up()
        self.batch, self.elements, self.dtype = batch, elements, dtype
        self.shape, self.ndim, self.size = elements.shape, elements.ndim, elements.size

    @staticmethod
    def of(batch: Batch, value: Value, dtype: np.dtype, wraps: bool = False) -> "LaneArray":
        """A new array, from anything that `np.array` takes."""
        return LaneArray(batch, each(lambda x: cast(x, dtype, wraps), value), dtype)

    def at(self, lane: int) -> np.ndarray:
        numbers = [x.at(lane) if is_lanes(x) else x for x in self.elements.flat]
        return np.array(numbers, self.dtype).reshape(self.shape)

    def at_lanes(self, lanes: np.ndarray) -> list[np.ndarray]:
        (rows := self.rows(lanes)).flags.writeable = False  # a change to them would be lost
        return [row.reshape(self.shape) for row in rows]

    def rows(self, lanes: np.ndarray | None = None) -> np.ndarray:
        """A flat row for each of these lanes, or for all."""
        elements = self.example()[1]
        rows = np.empty((self.batch.n if lanes is None else len(lanes), self.size), self.dtype)
        for place, element in enumerate(elements):
            is_whole = lanes is None or not is_lanes(element)
            rows[:, place] = values_of(element) if is_whole else element.values[lanes]
        return rows

    def real(self) -> np.ndarray:
        if lanes := [x for x in self.example()[1] if is_lanes(x)]:
            self.batch.keep_equal(*(x.values for x in lanes))
        (array := self.at(0)).flags.writeable = False  # a change to it would be lost
        return array

    def plain_class(self) -> type:
        return np.ndarray

    def example(self) -> tuple[np.ndarray, list[Value]]:
        """For the encoder: what the first lane holds, and the elements."""
        elements = self.elements.ravel().tolist()
        for element in filter(is_lanes, elements):
            element.prepare()
        return self.at(0), elements

    def __len__(self) -> int:
        return len(self.elements)

    def __iter__(self) -> Iterator[Value]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: Value) -> Value:
        if self._is_one_element(index):
            for element in filter(is_lanes, self.elements.flat):
                element.prepare()
            places = flat_places(self.batch, index, self.shape)
            values = np.empty(self.batch.n, self.dtype)
            for at in np.flatnonzero(np.bincount(places)).tolist():
                np.copyto(values, values_of(self.elements.flat[at]), where=places == at)
            return Lanes(self.batch, values, True)
        found = self.elements[_real_index(index)]
        return LaneArray(self.batch, found, self.dtype) if type(found) is np.ndarray else found

    def __setitem__(self, index: Value, value: Value) -> None:
        is_a_mask = type(index) is LaneArray and (index.dtype, index.shape) == (bool, self.shape)
        if is_number(value) and (is_a_mask or self._is_one_element(index)):
            places = index.elements.flat if is_a_mask else self._places(index)
            value = cast(value, self.dtype)
            for at, is_here in zip(np.ndindex(self.shape), places, strict=True):
                self.elements[at] = choose(is_here, value, self.elements[at])
            return
        index, is_an_array = (
            _real_index(index),
            not is_lanes(value) and isinstance(value, np.ndarray),
        )
        new = each(lambda x: cast(x, self.dtype, is_an_array), value)
        if type(self.elements[index]) is np.ndarray:
            self.elements[index] = new
        else:
            self.elements[index] = new.reshape(())[()]

    def __array__(self, dtype: Any = None, copy: object = None) -> np.ndarray:
        return np.array(self.real(), dtype, copy=copy or None)  # type: ignore[call-overload]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Value, **more: Any) -> Value:
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        return self.batch.numpy(function, *inputs, **more)

    def __array_function__(self, function: Any, _: object, inputs: tuple, more: dict) -> Value:
        return self.batch.numpy(function, *inputs, **more)

    def __bool__(self) -> bool:
        return bool(self.elements.item()) if self.size == 1 else bool(self.real())

    def __contains__(self, item: Value) -> bool:
        return bool(np.any(self == item))

    def __copy__(self) -> "LaneArray":
        return self.copy()

    def __deepcopy__(self, _: object) -> "LaneArray":
        return self.copy()

    def astype(self, dtype: Any, copy: bool = True) -> "LaneArray":
        is_itself = not copy and np.dtype(dtype) == self.dtype
        return self if is_itself else LaneArray.of(self.batch, self, np.dtype(dtype), wraps=True)

    def tolist(self) -> Value:
        return each(as_pythons, self).tolist()

    def item(self, *index: int) -> Value:
        return as_pythons(self.elements.item(*index))

    def fill(self, value: Value) -> None:
        self[...] = value

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in _VIEWS:
            method = getattr(self.elements, name)
            return lambda *given, **more: LaneArray(self.batch, method(*given, **more), self.dtype)
        if name == "T":
            return self.transpose()
        if name in _FUNCTIONS:
            return functools.partial(self.batch.numpy, getattr(np, name), self)
        if name in _CHANGES_IN_PLACE | _SHARES_MEMORY:
            self.batch.give_up()
        return getattr(self.real(), name)

    __class__ = np.ndarray  # type: ignore[assignment]

    def _is_one_element(self, index: Value) -> bool:
        has_values = not any(map(is_continuous, self.elements.flat))
        return has_values and is_a_place_by_lane(index, self.ndim)

    def _places(self, index: Value) -> list[Value]:
        """For each element, the lanes that mean it."""
        places = flat_places(self.batch, index, self.shape)
        is_met = np.bincount(places, minlength=self.size) > 0
        return [
            met and Lanes(self.batch, places == at, False) for at, met in enumerate(is_met.tolist())
        ]


for _function in (int, float, operator.index, str, repr):
    setattr(LaneArray, f"__{_function.__name__}__", lambda self, f=_function: f(self.real()))


def is_a_place_by_lane(index: Value, ndim: int) -> bool:
    """Whether it means one element of an array, and not the same one in all lanes."""
    parts = index if type(index) is tuple else (index,)
    are_whole = all(is_number(each) and dtype_of(each).kind in "iu" for each in parts)
    return are_whole and len(parts) == ndim and any(map(is_lanes, parts))


def flat_places(batch: Batch, index: Value, shape: tuple[int, ...]) -> np.ndarray:
    """The lanes that are out of range are rejected. Under a mask some stay, and get any place."""
    parts = index if type(index) is tuple else (index,)
    for part in filter(is_lanes, parts):
        part.prepare()
    for part, size in zip(parts, shape, strict=True):
        is_outside = (values_of(part) < -size) | (values_of(part) >= size)
        batch.reject(np.broadcast_to(is_outside, batch.n))
    return np.ravel_multi_index(tuple(map(values_of, parts)), shape, "wrap")


def _real_index(index: Value) -> Value:
    if type(index) is tuple:
        return tuple(map(_real_index, index))
    return index.real() if is_lanes(index) or type(index) is LaneArray else index


def is_a_sequence(value: Value) -> bool:
    """Whether NumPy takes it for several numbers."""
    return not is_lanes(value) and isinstance(value, list | tuple | deque | range | np.ndarray)


def objects(value: Value) -> np.ndarray:
    """An array of the numbers in `value`, each as it is."""
    if type(value) is LaneArray:
        return value.elements
    if type(value) is np.ndarray:
        parts, shape = list(value.flat), value.shape
    elif is_a_sequence(value):
        rows = list(map(objects, value))
        if len({row.shape for row in rows}) > 1:
            raise ValueError("the rows differ in length")
        parts, shape = (
            [x for row in rows for x in row.flat],
            (len(rows), *(rows[0].shape if rows else ())),
        )
    else:
        parts, shape = [value], ()
    array = np.empty(len(parts), object)
    for index, part in enumerate(parts):
        array[index] = part
    return array.reshape(shape)


def each(function: Callable[..., Value], *values: Value) -> np.ndarray:
    """The function of each element, with NumPy's broadcasting."""
    together = np.broadcast(*map(objects, values))
    results = np.empty(together.size, object)
    for index, arguments in enumerate(together):
        results[index] = function(*arguments)
    return results.reshape(together.shape)


def apply_ufunc(batch: Batch, ufunc: np.ufunc, *numbers: Value) -> Value:
    """To numbers, and not to arrays."""
    if not any(map(is_lanes, numbers)):
        return ufunc(*numbers)
    if ufunc in BINARY and all(map(is_number, numbers)):
        draws = (x for x in sorted(numbers, key=is_continuous) if hasattr(type(x), "by_ufunc"))
        found = draw.by_ufunc(ufunc, *numbers) if (draw := [None, *draws][-1]) is not None else None
        return binary(ufunc, numbers[0], numbers[1], by_numpy=True) if found is None else found
    (first, *_), dtype = numbers, getattr(numbers[0], "dtype", None)
    if is_continuous(first) and ufunc in (np.floor, np.ceil, np.rint):
        whole = (first + 0.5 if ufunc is np.rint else first).floor() + (ufunc is np.ceil)
        return cast(whole, FLOAT)
    if len(numbers) == 1 and ufunc in (np.absolute, np.negative) and dtype != np.dtype(bool):
        return cast(abs(first) if ufunc is np.absolute else -first, first.dtype)
    return None
