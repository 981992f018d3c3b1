"""Draws that are made ahead, as when `reset` draws every day's demand.

Such a draw is put off until the code first reads it. Nothing has looked at it before, so that is
exact. Once it has been read it is forgotten, unless the code turns out to read it again.
"""

import functools
import math
import operator
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple
from weakref import ref

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from kancil.models.builder.draws.choices import ChoiceSequence
from kancil.models.builder.draws.clock_reads import ClockReads
from kancil.models.builder.draws.continuous import Continuous
from kancil.models.builder.stops import Restart, Stop
from kancil.models.builder.symbolic.values import Symbolic

UNDRAWN, FORGOTTEN = "undrawn", "forgotten"
NOT_AT_ALL, WHILE_IT_IS_READ, FOR_EVER = range(3)  # how long a value is kept


class Recipe(NamedTuple):
    """One call of a generator's method, and what NumPy has been asked to do with its result."""

    site: Hashable
    generator: Any
    method: str
    arguments: tuple
    steps: tuple[tuple[Callable[..., Any], tuple, tuple], ...] = ()

    def finished(self, drawn: object) -> object:
        for function, before, after in self.steps:
            drawn = function(*before, drawn, *after)
        return drawn


class DrawsAhead:
    """Which places in the code draw ahead, and the deferred draws of the present run."""

    def __init__(self, sequence: ChoiceSequence) -> None:
        self.sequence = sequence
        self.sites: dict[Hashable, int] = {}  # each with how long its values are kept
        self.is_probing = False  # then every draw is deferred
        self.made: list[Any] = []  # each a Deferred or an UndrawnArray
        self.clock_reads = ClockReads(sequence)
        self.real_values: Iterator[Any] | None = None  # set for a run on real numbers
        self.is_reading = False

    def site(self) -> Hashable | None:
        """Where the present draw is made, if it is to be deferred."""
        if self.is_reading:
            return None
        frames = self.sequence.frames()
        site = tuple(
            (each.f_code, each.f_lasti)
            for each in frames
            if not each.f_globals.get("__name__", "").startswith("kancil.")
        )
        return site if self.is_probing or site in self.sites else None

    def new(self, recipe: Recipe, value: object = UNDRAWN) -> Any:
        if self.real_values is not None:
            if (twin := next(self.real_values, None)) is None:
                raise self.give_up()
            return twin.real_value()
        self.sequence.n_numbers += 1
        self.made.append(deferred := Deferred(self, recipe, value))
        return deferred

    def array(
        self, items: list[Any], shape: tuple[int, ...], dtype: np.dtype, is_new: bool = True
    ) -> object:
        if self.real_values is not None:
            return np.array(items, dtype).reshape(shape)
        return DeferredArray(self, _as_objects(items, shape), dtype, is_new)

    def undrawn_array(self, recipe: Recipe, shape: tuple[int, ...], dtype: np.dtype) -> object:
        if self.real_values is not None:
            return self.new(recipe)
        self.made.append(array := UndrawnArray(self, recipe, shape, dtype))
        return array

    def note_what_outlived_a_reset(self) -> None:
        """The clock begins again, so it would read the same elements twice."""
        for each in self.made:
            if type(each) is UndrawnArray and each.is_kept:
                self.clock_reads.note_another_use(each.recipe.site)

    def unread_sites(self) -> set[Hashable]:
        """Those whose draws the environment holds, and has not looked at."""
        last = [ref(each.last()) for each in self.made]
        self.made = []
        held = filter(lambda each: each is not None, (each() for each in last))
        return {each.recipe.site for each in held if each.value is UNDRAWN}  # type: ignore[union-attr]

    def give_up(self) -> Stop:
        """From now on, every draw is made at once. First, the clock loses its short cut."""
        if not self.clock_reads.forbid_all():
            self.sites.clear()
        return self.sequence.stopper.stop(Restart())


class Deferred:
    """A number that is drawn when anything is done with it."""

    __slots__ = ("__weakref__", "ahead", "drawn", "heir", "is_read", "recipe", "value")

    def __init__(self, ahead: DrawsAhead, recipe: Recipe, value: object) -> None:
        self.ahead, self.recipe, self.value = ahead, recipe, value
        self.is_read = False
        self.drawn: object = None  # in this run, before the recipe's steps
        self.heir: Deferred | None = None

    def read(self) -> Any:
        ahead, recipe = self.ahead, self.recipe
        if self.value is FORGOTTEN:
            if self.heir is not None or ahead.sites.get(recipe.site, FOR_EVER) == FOR_EVER:
                raise ahead.give_up()
            ahead.sites[recipe.site] += 1
            raise ahead.sequence.stopper.stop(Restart())
        if self.value is UNDRAWN:
            ahead.is_reading = ahead.sequence.is_deferred = True
            try:
                self.drawn = getattr(recipe.generator, recipe.method)(*recipe.arguments)
            finally:
                ahead.is_reading = ahead.sequence.is_deferred = False
            self.value = recipe.finished(self.drawn)
        self.is_read = True
        return self.value

    def then(self, function: Callable[..., Any], before: tuple, after: tuple) -> "Deferred":
        """The function's result, still undrawn. It takes this one's place."""
        recipe = self.recipe._replace(steps=(*self.recipe.steps, (function, before, after)))
        self.heir, self.value = Deferred(self.ahead, recipe, UNDRAWN), FORGOTTEN
        return self.heir

    def last(self) -> "Deferred":
        return self if self.heir is None else self.heir.last()

    def kept(self) -> object:
        """What a state must hold of it."""
        keeping = self.ahead.sites.get(self.recipe.site, FOR_EVER)
        is_needed = keeping == FOR_EVER or (keeping == WHILE_IT_IS_READ and self.is_read)
        return self.value if self.value is UNDRAWN or is_needed else FORGOTTEN

    def real_value(self) -> object:
        """The number that it was read as. If it was not read, any that it could be."""
        recipe, drawn = self.recipe, self.last().drawn
        if drawn is None and self.value is not UNDRAWN and self.value is not FORGOTTEN:
            return self.value
        if drawn is None:
            drawn = getattr(recipe.generator.real, recipe.method)(*recipe.arguments)
        return recipe.finished(drawn.real_value() if type(drawn) is Continuous else drawn)

    def what_is_known(self) -> object:
        return self.value if type(self.value) is not Continuous else self.value.what_is_known()

    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.read(), name)

    def __array__(self, dtype: Any = None, copy: object = None) -> np.ndarray:
        return np.asarray(self.read(), dtype)

    def __array_function__(self, function: Any, _: object, inputs: tuple, more: dict) -> object:
        return _on_what_is_read(function, inputs, more)

    def __copy__(self, _: object = None) -> "Deferred":
        """A second object would be a second draw."""
        return self

    __deepcopy__ = __copy__

    __class__ = property(lambda self: self.read().__class__)


def as_read(value: object) -> Any:
    return value.read() if type(value) in DEFERRED else value  # type: ignore[attr-defined]


def _on_what_is_read(function: Callable[..., object], inputs: tuple, more: dict) -> object:
    def read(value: Any) -> object:
        return type(value)(map(read, value)) if type(value) in (list, tuple) else as_read(value)

    return function(*map(read, inputs), **{name: read(each) for name, each in more.items()})


def _reading(function: Callable[..., object], is_reflected: bool = False) -> Callable[..., object]:
    return lambda *operands: function(*map(as_read, operands[::-1] if is_reflected else operands))


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"):
    setattr(Deferred, f"__{_name}__", _reading(getattr(operator, f"__{_name}__")))
    setattr(Deferred, f"__r{_name}__", _reading(getattr(operator, f"__{_name}__"), True))
for _name in ("lt", "le", "eq", "ne", "gt", "ge", "neg", "pos", "abs", "index", "invert"):
    setattr(Deferred, f"__{_name}__", _reading(getattr(operator, _name)))
for _function in (bool, int, float, round, hash, str, repr, format, math.floor, math.ceil):
    setattr(Deferred, f"__{_function.__name__}__", _reading(_function))


def cast_to(value: Any, dtype: np.dtype) -> object:
    """As an array of this type would hold it."""
    if type(value) is Continuous and dtype.kind == "f":
        return value
    return dtype.type(int(value) if type(value) is Continuous else value)


class DeferredArray(NDArrayOperatorsMixin):
    """Taking one element draws only that one. Work on each element alone draws none."""

    def __init__(
        self, ahead: DrawsAhead, elements: np.ndarray, dtype: np.dtype, is_new: bool = False
    ) -> None:
        self.ahead, self.elements, self.dtype = ahead, elements, dtype
        self.shape, self.ndim, self.size = elements.shape, elements.ndim, elements.size
        self._is_new = is_new  # so nothing else holds its elements

    def common_recipe(self) -> Recipe | None:
        """If all its elements are undrawn, and alike. A state then needs to hold no more."""
        if not (self._is_new and self.size and self.ndim):
            return None
        recipe = self.elements.flat[0].recipe
        are_alike = all(x.value is UNDRAWN and x.recipe == recipe for x in self.elements.flat)
        return recipe if are_alike else None

    def read(self) -> np.ndarray:
        values = [each.read() for each in self.elements.flat]
        is_real = not any(type(each) is Continuous for each in values)
        array = np.array(values, self.dtype if is_real else object).reshape(self.shape)
        array.flags.writeable = False  # a change to it would be lost
        return array

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> object:
        found = self.elements[index]
        if type(found) is Deferred:
            return found.read()
        return DeferredArray(self.ahead, found, self.dtype).read()

    def __iter__(self) -> Iterator[object]:
        self._is_new = False
        return iter(self.elements) if self.ndim == 1 else map(self.__getitem__, range(len(self)))

    def __array__(self, dtype: Any = None, copy: object = None) -> np.ndarray:
        return np.array(self.read(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **more: Any) -> object:
        if "out" in more:
            raise self.ahead.give_up()
        others = [each for each in inputs if each is not self]
        is_simple = method == "__call__" and not more and len(others) == len(inputs) - 1
        if not (is_simple and all(map(self._is_constant, others))):
            return getattr(ufunc, method)(*map(as_read, inputs), **more)
        place = next(at for at, each in enumerate(inputs) if each is self)
        return self._each(ufunc, inputs[:place], inputs[place + 1 :])

    def __array_function__(self, function: Any, _: object, inputs: tuple, more: dict) -> object:
        if (
            function in (np.clip, np.round)
            and inputs[0] is self
            and not more
            and all(each is None or self._is_constant(each) for each in inputs[1:])
        ):
            return self._each(function, (), inputs[1:])
        return _on_what_is_read(function, inputs, more)

    def _is_constant(self, operand: Any) -> bool:
        is_table = type(operand) is np.ndarray and operand.dtype.kind in "iuf"
        return type(operand) in _CONSTANTS or (is_table and operand.shape == self.shape)

    def copy(self, _: object = None) -> object:
        return self.astype(self.dtype)

    __copy__ = __deepcopy__ = copy

    def astype(self, dtype: Any) -> object:
        return self._each(cast_to, (), (np.dtype(dtype),))

    def tolist(self) -> object:
        plain = self._each(_item, (), ())
        return plain.elements.tolist() if type(plain) is DeferredArray else self.read().tolist()

    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        if name in ("clip", "round"):
            return lambda *given: getattr(np, name)(self, *given)
        return getattr(self.read(), name)

    def _each(self, function: Callable[..., Any], before: tuple, after: tuple) -> object:
        is_whole_array = function in (cast_to, _item)
        if any(each.value is not UNDRAWN for each in self.elements.flat):
            array = self.read()
            if function is _item:
                return array
            return array.astype(*after) if is_whole_array else function(*before, array, *after)

        def operands(given: tuple, at: int) -> tuple:
            return tuple(x.flat[at] if type(x) is np.ndarray else x for x in given)

        one = function(*operands(before, 0), self.dtype.type(1), *operands(after, 0))
        items = [
            each.then(function, operands(before, at), operands(after, at))
            for at, each in enumerate(self.elements.flat)
        ]
        return self.ahead.array(items, self.shape, np.asarray(one).dtype)

    __class__ = np.ndarray  # type: ignore[assignment]


class UndrawnArray(DeferredArray):
    """One of a state, whose elements have one recipe. They are made only if they are needed.

    An index that is the clock meets a new element in each step, so that is simply a new draw.
    """

    def __init__(
        self, ahead: DrawsAhead, recipe: Recipe, shape: tuple[int, ...], dtype: np.dtype
    ) -> None:
        self.ahead, self.recipe, self.shape, self.dtype = ahead, recipe, shape, dtype
        self.ndim, self.size = len(shape), math.prod(shape)
        self._is_new = self.is_kept = False
        self._row: np.ndarray | None = None  # what the clock has read in this step

    @functools.cached_property
    def elements(self) -> np.ndarray:  # type: ignore[override]
        self.ahead.clock_reads.note_another_use(self.recipe.site)
        return self._undrawn(self.shape)

    def common_recipe(self) -> Recipe | None:
        self.is_kept = True
        return None if "elements" in vars(self) else self.recipe

    def __getitem__(self, index: Any) -> object:
        first, *rest = index if type(index) is tuple and index else (index,)
        reads = self.ahead.clock_reads
        if type(first) is not Symbolic or not reads.allows(self.recipe.site, first, len(self)):
            return super().__getitem__(index)
        if self._row is None:
            self._row = self._undrawn(self.shape[1:])
        return DeferredArray(self.ahead, self._row, self.dtype)[tuple(rest)]

    def real_value(self) -> np.ndarray:
        known = vars(self).get("elements", self._row)
        known = self._undrawn(()) if known is None else known
        values = np.array([each.real_value() for each in known.flat], self.dtype)
        return np.broadcast_to(values.reshape(known.shape), self.shape).copy()

    def _undrawn(self, shape: tuple[int, ...]) -> np.ndarray:
        items = [Deferred(self.ahead, self.recipe, UNDRAWN) for _ in range(math.prod(shape))]
        return _as_objects(items, shape)


def _as_objects(items: list[Any], shape: tuple[int, ...]) -> np.ndarray:
    elements = np.empty(len(items), object)
    for index, item in enumerate(items):
        elements[index] = item
    return elements.reshape(shape)


DEFERRED = (Deferred, DeferredArray, UndrawnArray)
_CONSTANTS = (int, float, np.int64, np.float64)


def _item(value: Any) -> object:
    return value if type(value) is Continuous else value.item()
