"""A number with a value for each lane, which computes exactly as that number would.

Python's `int`, `float` and `bool` mostly compute as NumPy's int64, float64 and bool do. So one
stand-in may be of both, lane by lane. Where the two differ, the lanes are divided first.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from kancil.models.builder.batches.batch import Batch, LaneColumn
from kancil.models.builder.symbolic.texts import UNKNOWN

BOOL, INT, FLOAT = np.dtype(bool), np.dtype(np.int64), np.dtype(float)
PYTHONS = {bool: BOOL, int: INT, float: FLOAT}
LARGEST = 2**53  # up to here, no integer overflows or is rounded as a float
Value: TypeAlias = Any  # Lanes, or one real number for all lanes
COMPARISONS = {np.less, np.less_equal, np.equal, np.not_equal, np.greater, np.greater_equal}
_DIVISIONS = {np.true_divide, np.floor_divide, np.remainder}
_BITWISE = {np.bitwise_and, np.bitwise_or, np.bitwise_xor}
BINARY: set[np.ufunc] = {np.add, np.subtract, np.multiply, np.minimum, np.maximum}
BINARY |= COMPARISONS | _DIVISIONS | _BITWISE


class Lanes:
    """`is_numpys` tells for each lane, or for all, whether the number is of NumPy's class."""

    __array_priority__ = 2_000
    has_lanes = stands_for_numbers = True

    def __init__(
        self,
        batch: Batch,
        values: np.ndarray,
        is_numpys: bool | np.ndarray,
        bound: float = math.inf,  # on the size of an integer
    ) -> None:
        self.batch, self.dtype, self._bound = batch, values.dtype, bound
        self._values = LaneColumn(batch, values)
        self._is_numpys = is_numpys if isinstance(is_numpys, bool) else LaneColumn(batch, is_numpys)

    def prepare(self) -> None:
        """Make every move of the lanes that `values` needs."""

    def prepare_where(self, condition: "Lanes", is_taken: bool) -> None:
        """The same for `known_values`, in the lanes in which the condition is so."""
        self.prepare()

    def known_values(self) -> np.ndarray:
        return self.values

    @property
    def values(self) -> np.ndarray:
        return self._values.get()

    @property
    def is_numpys(self) -> bool | np.ndarray:
        return self._is_numpys if isinstance(self._is_numpys, bool) else self._is_numpys.get()

    def bound(self, is_tight: bool = False) -> float:
        if self.dtype.kind != "f" and (is_tight or self._bound == math.inf):
            self._bound = max(abs(int(self.values.min())), abs(int(self.values.max())))
        return self._bound

    def settle(self) -> None:
        """Go on with lanes in which it has one class."""
        self.prepare()
        if not isinstance(self._is_numpys, bool):
            self._is_numpys = self.batch.branch(self._is_numpys.get())

    def at(self, lane: int) -> Any:
        is_numpys, number = self.is_numpys, self.values[lane]
        return (
            number
            if (is_numpys if isinstance(is_numpys, bool) else is_numpys[lane])
            else number.item()
        )

    def at_lanes(self, lanes: np.ndarray) -> list:
        is_numpys, numbers = self.is_numpys, self.values[lanes]
        if isinstance(is_numpys, bool):
            return list(numbers) if is_numpys else numbers.tolist()
        return [x if own else x.item() for x, own in zip(numbers, is_numpys[lanes], strict=True)]

    def real(self) -> Any:
        """Go on with lanes in which it has one value, and give that. This is always right."""
        self.settle()
        self.batch.keep_equal(self.values)
        return self.at(0)

    def plain_class(self) -> type:
        return self.dtype.type

    def example(self) -> tuple[Any, list["Lanes"]]:
        """For the encoder: what the first lane holds, and where the others differ."""
        self.settle()
        return self.at(0), [self]

    def __bool__(self) -> bool:
        self.prepare()
        return self.batch.branch(self.values.astype(bool, copy=False))

    def __neg__(self) -> Value:
        return self._unary(np.negative, operator.neg)

    def __pos__(self) -> Value:
        return self._unary(np.positive, operator.pos)

    def __abs__(self) -> Value:
        return self._unary(np.absolute, abs)

    def __invert__(self) -> Value:
        return self._unary(np.invert, operator.invert)

    def __copy__(self) -> "Lanes":
        return self

    def __deepcopy__(self, _: object) -> "Lanes":
        return self

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Value, **more: Any) -> Value:
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        return self.batch.numpy(function, *inputs, **more)

    def __array_function__(self, function: Any, _: object, inputs: tuple, more: dict) -> Value:
        return self.batch.numpy(function, *inputs, **more)

    def __array__(self, dtype: Any = None, copy: object = None) -> np.ndarray:
        return np.asarray(self.real(), dtype)

    def __format__(self, form: str) -> str:
        return UNKNOWN if self.batch.is_only_shown() else format(self.real(), form)

    def __repr__(self) -> str:
        return UNKNOWN if self.batch.is_over or self.batch.is_only_shown() else repr(self.real())

    def __str__(self) -> str:
        return UNKNOWN if self.batch.is_only_shown() else str(self.real())

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in ("item", "astype") and self.__class__ not in PYTHONS:
            return lambda *dtype: cast(self, np.dtype(*dtype), True) if dtype else as_pythons(self)
        return getattr(self.real(), name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # `isinstance` looks at this
        if not isinstance(self._is_numpys, bool):
            self.settle()
        return self.dtype.type if self._is_numpys else type(self.dtype.type().item())

    def _unary(self, ufunc: np.ufunc, function: Callable[[Any], Any]) -> Value:
        if self.dtype == BOOL:
            return self.batch.numpy(function, self)
        self.prepare()
        return Lanes(self.batch, ufunc(self.values), self.is_numpys, self._bound + 1)


def is_lanes(value: object) -> bool:
    return issubclass(type(value), Lanes)


def is_continuous(value: object) -> bool:
    """Whether it is a continuous draw, which has no value in any lane."""
    return is_lanes(value) and hasattr(type(value), "floor")


def is_number(value: object) -> bool:
    cls = type(value)
    if cls in PYTHONS:
        return cls is not int or abs(value) <= LARGEST  # type: ignore[arg-type]
    return is_lanes(value) or (issubclass(cls, np.generic) and value.dtype.char in "?bBhHiIlqefd")  # type: ignore[attr-defined]


def dtype_of(number: Value) -> np.dtype:
    return PYTHONS.get(type(number)) or number.dtype


def values_of(number: Value) -> Any:
    return number.values if is_lanes(number) else number


def _is_numpys(number: Value) -> bool | np.ndarray:
    return number.is_numpys if is_lanes(number) else type(number) not in PYTHONS


def _bound(number: Value, is_tight: bool = False) -> float:
    return number.bound(is_tight) if is_lanes(number) else abs(float(number))


def binary(ufunc: np.ufunc, one: Value, other: Value, by_numpy: bool = False) -> Lanes:
    """As Python's operator does it; or, `by_numpy`, as the ufunc does."""
    sides = [each for each in (one, other) if is_lanes(each)]
    batch, dtypes = sides[0].batch, (dtype_of(one), dtype_of(other))
    are_flags = dtypes == (BOOL, BOOL) and ufunc not in COMPARISONS | _BITWISE
    is_plain = not are_flags and all(each in (BOOL, INT, FLOAT) for each in dtypes)
    for side in sides:
        side.prepare() if is_plain else side.settle()
    if ufunc in _DIVISIONS:
        batch.reject(np.broadcast_to(values_of(other) == 0, batch.n))
    can_overflow = INT in dtypes and ufunc not in COMPARISONS and ufunc is not np.true_divide
    is_whole = all(each.kind != "f" for each in dtypes)
    bound = _bound_of(ufunc, one, other, batch) if can_overflow and is_whole else math.inf
    first, second = values_of(one), values_of(other)
    is_numpys = by_numpy or _either(_is_numpys(one), _is_numpys(other))
    if are_flags and not is_numpys:
        first = np.asarray(first, INT)
    elif not is_plain:
        first, second = _weakened(one, other, ufunc), _weakened(other, one, ufunc)
    return Lanes(batch, ufunc(first, second), is_numpys, bound)


def _either(one: bool | np.ndarray, other: bool | np.ndarray) -> bool | np.ndarray:
    if one is True or other is True:
        return True
    return other if one is False else one if other is False else one | other


def _bound_of(ufunc: np.ufunc, one: Value, other: Value, batch: Batch) -> float:
    combine = operator.mul if ufunc is np.multiply else operator.add
    for is_tight in (False, True):
        if (bound := combine(_bound(one, is_tight), _bound(other, is_tight))) <= LARGEST:
            return 2 * bound if ufunc in _BITWISE else bound
    batch.give_up()


def _weakened(number: Value, other: Value, ufunc: np.ufunc) -> Any:
    """A number of Python's takes the type of the NumPy number that it meets."""
    if not is_lanes(number) or number.is_numpys or not _is_numpys(other):
        return values_of(number)
    dtype = np.result_type(dtype_of(other), number.at(0).__class__())
    if dtype.kind in "iu" and ufunc in COMPARISONS:
        return number.values
    converted = number.values.astype(dtype)
    if dtype.kind in "iu" and (converted != number.values).any():
        number.batch.give_up()
    return converted


def can_share(one: Value, other: Value) -> bool:
    """Whether one stand-in can have this number in some lanes, and that in the others."""
    has_values = all(is_number(each) and not is_continuous(each) for each in (one, other))
    return has_values and dtype_of(one) == dtype_of(other)


def choose(condition: Value, yes: Value, no: Value) -> Value:
    """`yes if condition else no`. If it can, it leaves the lanes together."""
    if not (is_lanes(condition) and can_share(yes, no)):
        return yes if condition else no
    condition.prepare()
    for side, is_taken in ((yes, True), (no, False)):
        if is_lanes(side):
            side.prepare_where(condition, is_taken)
    taken, classes = condition.values.astype(bool, copy=False), (_is_numpys(yes), _is_numpys(no))
    is_numpys = (
        classes[0] if classes[0] is classes[1] else (taken & classes[0]) | (~taken & classes[1])
    )
    first, second = (x.known_values() if is_lanes(x) else x for x in (yes, no))
    values = np.where(taken, first, second).astype(dtype_of(yes), copy=False)
    bounds = (each._bound if is_lanes(each) else _bound(each) for each in (yes, no))
    return Lanes(condition.batch, values, is_numpys, max(bounds))


def cast(number: Value, dtype: np.dtype, wraps: bool = False) -> Value:
    """As an array of this type would hold it. Only `astype` `wraps` what is out of range."""
    if not is_lanes(number):
        if wraps:
            return np.asarray(number).astype(dtype)[()]
        (holder := np.zeros(1, dtype))[0] = number
        return holder[0]
    if hasattr(type(number), "cast") and (lazy := number.cast(dtype)) is not None:
        return lazy
    number.prepare()
    if dtype.char not in "?bBhHiIlqefd":
        number.batch.give_up()
    if dtype.kind in "iu" and dtype != number.dtype and not (wraps and number.dtype.kind != "f"):
        least, most = max(np.iinfo(dtype).min, -LARGEST), min(np.iinfo(dtype).max, LARGEST)
        number.batch.reject(~((number.values >= least) & (number.values <= most)))
    bound = number._bound if dtype == number.dtype == INT else math.inf
    return Lanes(number.batch, number.values.astype(dtype, copy=False), True, bound)


def as_pythons(number: Value, dtype: np.dtype | None = None) -> Value:
    """What `item` gives; or, with its type, what `int`, `float` or `bool` does."""
    if not is_lanes(number):
        return number.item() if isinstance(number, np.generic) else number
    converted = cast(number, dtype or {"b": BOOL, "f": FLOAT}.get(number.dtype.kind, INT))
    if hasattr(type(converted), "as_pythons"):
        return converted.as_pythons()
    return Lanes(number.batch, converted.values, False, converted._bound)


def _operator(ufunc: np.ufunc, function: Callable[..., Any], is_reflected: bool) -> Any:
    def operate(self: Lanes, other: Value) -> Value:
        operands = (other, self) if is_reflected else (self, other)
        if is_continuous(other) and not is_continuous(self):
            return NotImplemented
        if ufunc in BINARY and is_number(other):
            return binary(ufunc, *operands)
        is_a_stand_in = any(hasattr(type(other), x) for x in ("derived", "stands_for_numbers"))
        if is_a_stand_in and not is_lanes(other):
            return NotImplemented  # a symbolic value or an array of lanes does it
        if ufunc is np.multiply and self.dtype == INT and isinstance(other, list):
            return NotImplemented  # the list repeats itself, and for `*=` it does so in place
        if type(other) is np.ndarray:
            return self.batch.numpy(ufunc, *operands)
        return self.batch.numpy(function, *operands)

    return operate


_OPERATORS: dict[str, np.ufunc] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.true_divide,
}
_OPERATORS |= {"floordiv": np.floor_divide, "mod": np.remainder, "pow": np.power}
_OPERATORS |= {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
_OPERATORS |= {"lshift": np.left_shift, "rshift": np.right_shift}
COMPARED = {"lt": np.less, "le": np.less_equal, "eq": np.equal, "ne": np.not_equal}
COMPARED |= {"gt": np.greater, "ge": np.greater_equal}
for _name, _ufunc in (_OPERATORS | COMPARED).items():
    setattr(Lanes, f"__{_name}__", _operator(_ufunc, getattr(operator, f"__{_name}__"), False))
    if _name in _OPERATORS:
        setattr(Lanes, f"__r{_name}__", _operator(_ufunc, getattr(operator, f"__{_name}__"), True))
for _function in (int, float, hash, round, operator.index, math.floor, math.ceil):
    setattr(
        Lanes,
        f"__{_function.__name__}__",
        lambda self, *more, function=_function: function(self.real(), *more),
    )
