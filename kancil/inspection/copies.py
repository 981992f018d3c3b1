"""The one way to copy an environment, and the one rule for what cannot be copied.

A copy is a round trip through cloudpickle, which, unlike `copy.deepcopy`, makes a wrapper's lambda
look at the copy and not at the original. The bytes never come from a file.
"""

import functools
import io
import pickle
import threading
from collections.abc import Callable, Iterable
from types import CellType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar, cast

import cloudpickle
import gymnasium as gym
import numpy as np

from kancil import compat
from kancil.code import (
    assigned_names,
    cells_of,
    global_names,
    is_kancils,
    is_users,
    package_of,
    references,
)
from kancil.inspection.wrappers import layers

if TYPE_CHECKING:
    import pygame

Value = TypeVar("Value")
Reduced = tuple[Any, ...]  # as from `__reduce__`: a function, its arguments, then the state
BufferCallback = Callable[[pickle.PickleBuffer], bool]  # as `pickle.Pickler` takes it
_LOCKS = {type(make()): make for make in (threading.Lock, threading.RLock)}


class CannotCopyError(ValueError):
    """A copy would lose something, such as an open file or the state of a C library."""


def copy_env(env: gym.Env) -> gym.Env:
    """An environment that plays as `env` does, with no window and no recording.

    If the innermost environment cannot be copied whole, the result shares it: see `is_shared`.
    """
    try:
        return whole_copy(env)
    except CannotCopyError:
        return _without_recorders(_around_the_original(env))


def whole_copy(env: gym.Env) -> gym.Env:
    """Like `copy_env`, but it raises CannotCopyError rather than share."""
    duplicate = _round_trip(env, env, shared=[])
    for layer, copied in zip(layers(env), layers(duplicate), strict=True):
        _share_what_methods_name(layer, copied)
    if duplicate.render_mode == "human":
        duplicate.unwrapped.render_mode = None
    return _without_recorders(duplicate)


def _without_recorders(env: gym.Env) -> gym.Env:
    while isinstance(env, gym.Wrapper) and compat.is_recorder(type(env)):
        env = env.env
    return env


def is_shared(one: gym.Env, other: gym.Env) -> bool:
    """Whether playing in one of them disturbs an episode of the other."""
    return one.unwrapped is other.unwrapped


def for_another_process(value: object, buffer_callback: BufferCallback | None = None) -> bytes:
    """Bytes for `pickle.loads`, in which environments keep all that `copy_env` would."""
    return _dumps(value, functools.partial(_Pickler, buffer_callback=buffer_callback))


def _around_the_original(env: gym.Env) -> gym.Env:
    """Copies of the wrappers, which keep hold of whatever cannot be copied."""
    if not isinstance(env, gym.Wrapper):
        return env
    wrapper = object.__new__(type(env))
    inner = _around_the_original(env.env)
    for name, value in _attributes(env).items():
        try:
            vars(wrapper)[name] = _round_trip(value, env, shared=layers(env))
        except CannotCopyError:
            vars(wrapper)[name] = value
    wrapper.env = inner
    return wrapper


def _round_trip(value: Value, env: gym.Env, shared: Iterable[object]) -> Value:
    kept = {id(each): each for each in shared}
    copied = {id(layer) for layer in layers(env)} - set(kept)
    data = _dumps(value, functools.partial(_PicklerInProcess, kept=kept, copied=copied))

    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> object:
            is_lookup = (module, name) == (__name__, _kept.__name__)
            return kept.__getitem__ if is_lookup else super().find_class(module, name)

    try:
        return Unpickler(io.BytesIO(data)).load()
    except Exception as error:
        raise CannotCopyError(f"{type(error).__name__}: {error}") from error


def _dumps(value: object, pickler: Callable[[io.BytesIO], cloudpickle.Pickler]) -> bytes:
    try:
        pickler(buffer := io.BytesIO()).dump(value)
    except Exception as error:  # other people's objects refuse in many ways
        raise CannotCopyError(f"{type(error).__name__}: {error}") from error
    return buffer.getvalue()


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, buffer_callback: BufferCallback | None = None) -> None:
        super().__init__(file, buffer_callback=buffer_callback)
        self._cells: dict[int, CellType] = {}  # the copy of each cell, by the original's id

    def reducer_override(self, value: object) -> Reduced:
        cls = type(value)
        if isinstance(value, gym.Env | gym.utils.EzPickle) and _hides_attributes(cls):
            return _new, (cls,), _attributes(value), None, None, _set_attributes
        if _delegates(cls):
            return _reduced_without_lookups(value)
        if cls in _LOCKS and "unlocked" in repr(value):
            return _LOCKS[cls], ()
        if type(value) is np.ndarray and is_view(value):
            return view_of, (value.base, *view_layout(value))
        if package_of(cls) == "matplotlib" and cls.__name__ == "Figure":
            return _new, (cls,), compat.state_outside_pyplot(value)
        if package_of(cls) == "pygame" and cls.__name__ in ("Clock", "Font", "Surface", "Window"):
            return self._drawing_tool(value)
        reduced = super().reducer_override(value)
        if isinstance(value, FunctionType) and value.__closure__ and reduced is not NotImplemented:
            return self._with_shared_cells(value.__closure__, reduced)
        return reduced

    def _with_shared_cells(self, closure: tuple[CellType, ...], reduced: Reduced) -> Reduced:
        """Two functions that enclose one variable must go on sharing it."""
        make, arguments, *state = reduced
        place = compat.place_of_cells(arguments)
        if place is None and any(id(cell) in self._cells for cell in closure):
            raise CannotCopyError("two functions share a variable")
        cells = tuple(self._cells.setdefault(id(cell), CellType()) for cell in closure)
        if place is None:
            return reduced
        return make, (*arguments[:place], cells, *arguments[place + 1 :]), *state

    def _drawing_tool(self, tool: object) -> Reduced:
        import pygame

        if isinstance(tool, pygame.Surface) and "Dead" not in repr(tool):
            return self._surface(tool)
        if type(tool).__name__ == "Font":
            return self._font(tool)
        return (type(tool) if isinstance(tool, pygame.time.Clock) else _nothing), ()

    def _surface(self, surface: "pygame.Surface") -> Reduced:
        import pygame

        has_alpha = surface.get_flags() & pygame.SRCALPHA
        form: Literal["RGB", "RGBA"] = "RGBA" if has_alpha else "RGB"
        return _as_surface, (pygame.image.tobytes(surface, form), surface.get_size(), form)

    def _font(self, font: object) -> Reduced:
        return _nothing, ()  # environments make one again when they next draw


class _Binding(NamedTuple):
    name: str
    home: int  # the id of the globals, or of the cell, that holds it


class _PicklerInProcess(_Pickler):
    """Keeps classes and modules as they are: cloudpickle would rewrite those of a notebook."""

    def __init__(self, file: io.BytesIO, kept: dict[int, object], copied: set[int]) -> None:
        super().__init__(file)
        self._kept, self._copied = kept, copied
        self._assigned: set[_Binding] = set()  # those that are assigned by code that is not copied

    def reducer_override(self, value: object) -> Reduced:
        if id(value) in self._kept or isinstance(value, ModuleType):
            return self._keep(value)
        if isinstance(value, type):
            own = (cls for cls in value.__mro__ if is_users(cls))
            self._check(method for cls in own for method in vars(cls).values())
            return self._keep(value)
        reduced = super().reducer_override(value)
        if reduced is NotImplemented and isinstance(value, FunctionType):
            self._check([value])
        elif isinstance(value, FunctionType) and self._assigned & _variables(value):
            self._check([value])
            if value.__closure__:
                raise CannotCopyError(f"{value.__qualname__} shares a variable with a method")
            return self._keep(value)
        return reduced

    def _surface(self, surface: "pygame.Surface") -> Reduced:
        return self._keep(surface.copy())

    def _font(self, font: object) -> Reduced:
        return self._keep(font)

    def _keep(self, value: object) -> Reduced:
        self._kept[id(value)] = value
        return _kept, (id(value),)

    def _check(self, functions: Iterable[object]) -> None:
        """Code that is not copied must not reach for the original, as through a global `env`."""
        for function in functions:
            if isinstance(function, FunctionType) and is_users(function):
                assigned = assigned_names(function.__code__)
                self._assigned |= {each for each in _variables(function) if each.name in assigned}
                for name, value in references(function).items():
                    if id(value) in self._copied:
                        raise CannotCopyError(f"{function.__qualname__} reads the variable {name}")


def _variables(function: FunctionType) -> set[_Binding]:
    """Its global and enclosed variables."""
    homes = dict.fromkeys(global_names(function.__code__), id(function.__globals__))
    homes |= {name: id(cell) for name, cell in cells_of(function).items()}
    return {_Binding(name, home) for name, home in homes.items()}


def _share_what_methods_name(layer: gym.Env, duplicate: gym.Env) -> None:
    """After `self.grid = GRID`, a method may use both names. They must stay one object."""
    classes = [cls for cls in type(layer).__mro__ if is_users(cls)]
    methods = [
        method
        for cls in classes
        for name, method in vars(cls).items()
        if isinstance(method, FunctionType) and name != "__init__"
    ]
    named = {id(value) for method in methods for value in references(method).values()}
    for name, value in vars(layer).items():
        if id(value) in named and isinstance(value, list | dict | set | np.ndarray):
            vars(duplicate)[name] = value


def is_view(array: np.ndarray) -> bool:
    """Whether it shares the memory of another array. Pickling would give it its own."""
    base = array.base
    return type(base) is np.ndarray and base.flags.c_contiguous and not base.dtype.hasobject


def view_layout(view: np.ndarray) -> tuple[tuple[int, ...], np.dtype, int, tuple[int, ...]]:
    """The arguments of `view_of` that follow the base."""
    offset = view.ctypes.data - cast(np.ndarray, view.base).ctypes.data
    return view.shape, view.dtype, offset, view.strides


def view_of(
    base: np.ndarray, shape: tuple[int, ...], dtype: np.dtype, offset: int, strides: tuple[int, ...]
) -> np.ndarray:
    return np.ndarray(shape, dtype, base, offset, strides)


def _hides_attributes(cls: type) -> bool:
    """Whether pickling would not simply take its attributes. EzPickle calls `__init__` again."""
    methods = (getattr(cls, name) for name in ("__getstate__", "__reduce__", "__reduce_ex__"))
    return any(map(compat.muting_attributes, cls.__mro__)) or any(
        isinstance(method, FunctionType) and not is_kancils(method) for method in methods
    )


def _delegates(cls: type) -> bool:
    """Whether unpickling would ask its `__getattr__` for `__setstate__`, while it is empty."""
    is_plain = not issubclass(cls, type | ModuleType) and not hasattr(cls, "__setstate__")
    return is_plain and hasattr(cls, "__getattr__") and is_users(cls)


def _reduced_without_lookups(value: object) -> Reduced:
    reduced = value.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
    if isinstance(reduced, str) or len(reduced) > 5:
        return NotImplemented
    return *reduced, *[None] * (5 - len(reduced)), _set_state


def _set_state(value: object, state: dict[str, object] | tuple[dict | None, dict]) -> None:
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    for name, item in slots.items():
        object.__setattr__(value, name, item)
    if attributes:
        vars(value).update(attributes)


def _attributes(value: object) -> dict[str, object]:
    attributes = dict(vars(value))
    for cls in type(value).__mro__:
        attributes |= compat.muting_attributes(cls)
    return attributes


def _new(cls: type[Value]) -> Value:
    return cls.__new__(cls)


def _nothing() -> None:
    return None


def _set_attributes(value: object, attributes: dict[str, object]) -> None:
    vars(value).update(attributes)


def _as_surface(pixels: bytes, size: tuple[int, int], form: Literal["RGB", "RGBA"]) -> object:
    import pygame

    return pygame.image.frombytes(pixels, size, form)


def _kept(key: int) -> object:
    """Stands for the lookup of an object that was not copied."""
    raise CannotCopyError("These bytes belong to another process.")
