"""Which code is known to be pure, and what stands in for the rest.

A user's Python is read, so whatever it reaches is known. Code that is not read must be on a list.
"""

import io
import os
import pickle
import random
import sys
from collections.abc import Callable
from importlib.machinery import EXTENSION_SUFFIXES
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import gymnasium as gym
import numpy as np

from kancil.code import Owner, all_names, is_users, owner_of, package_of, references
from kancil.models.builder.state.kinds import GENERATORS

# These compute and no more, or else the audit hook and the stand-ins see all that they do.
_PURE_STANDARD_PACKAGES = frozenset(
    """abc argparse array ast base64 binascii bisect blake2 builtins calendar cmath codecs
    collections collections_abc colorsys configparser contextlib copy copyreg csv dataclasses
    datetime decimal enum fnmatch fractions functools future genericpath glob graphlib gzip hashlib
    heapq importlib inspect io itertools json logging math ntpath numbers operator pathlib pickle
    posixpath pprint queue random re reprlib secrets sqlite3 statistics string struct subprocess
    textwrap tomllib traceback types typing unicodedata warnings weakref zlib""".split()  # noqa: SIM905
)
_PURE_FUNCTIONS = (
    *(os.fspath, os.listdir, os.scandir, os.walk, os.PathLike),
    *(sys.exit, sys.exc_info, sys.intern, sys.getrecursionlimit),
)
# The parts of known libraries that reach a screen, a keyboard, a clock or a disk on their own.
_IMPURE_MODULES = (
    "matplotlib",
    *(f"pygame.{name}" for name in ("display", "event", "joystick", "key", "mixer", "mouse")),
)
_PURE_MODULES = ("matplotlib.colors", "matplotlib.path")
_IMPURE_NAMES = {
    "torch": ("Generator", "save", "seed"),
    "pygame": ("get_ticks", "load", "save"),
    "numba": ("DUFunc", "GUFunc", "CFunc"),
    "numpy": ("memmap",),
}


def is_trusted(code: object) -> bool:
    """Whether calling this function or class can depend on nothing but what the builder sees."""
    owner, module = owner_of(code), str(getattr(code, "__module__", ""))
    if isinstance(code, type) and issubclass(code, BaseException):
        return True
    if code is tuple.__new__:  # it names no module, and a named tuple's `_replace` calls it
        return True
    if owner is Owner.STANDARD_LIBRARY:
        is_listed = any(code is each for each in _PURE_FUNCTIONS)
        return is_listed or package_of(code).strip("_") in _PURE_STANDARD_PACKAGES
    if owner is Owner.KNOWN_LIBRARY:
        if getattr(code, "__name__", "") in _IMPURE_NAMES.get(package_of(code), ()):
            return False
        return not module.startswith(_IMPURE_MODULES) or module.startswith(_PURE_MODULES)
    return owner is Owner.KANCIL or not _is_native(code, module)


def is_trusted_object(value: object) -> bool:
    """The same for an object, which runs the code of its classes."""
    has_own_code = callable(value) and isinstance(getattr(value, "__module__", None), str)
    return all(map(is_trusted, type(value).__mro__)) and (not has_own_code or is_trusted(value))


def pickled(value: object) -> bytes:
    """Only for comparing. Classes and functions count by identity, so they need no names."""
    pickler = _ByIdentity(buffer := io.BytesIO())
    pickler.dump(value)
    return buffer.getvalue()


class _ByIdentity(pickle.Pickler):
    def persistent_id(self, value: object) -> int | None:
        return id(value) if isinstance(value, type | FunctionType | gym.Env) else None


def is_readable(value: object) -> bool:
    """Whether an object is trusted, and its bytes would show any change to it."""
    try:
        return is_trusted_object(value) and bool(pickled(value))
    except Exception:  # other people's objects refuse in many ways
        return False


def draws_when_compiled(function: FunctionType, original: Callable[[object], Any]) -> bool:
    """Compiled, `np.random` and `random` are numba's own generators, which have no stand-ins.

    Its names may already hold stand-ins, so `original` gives what it was compiled with.
    """
    seen: list[object] = [function]
    for each in seen:
        each = getattr(each, "py_func", each)
        if isinstance(getattr(each, "__self__", None), GENERATORS) or each in (random, np.random):
            return True
        if callable(each) and not is_trusted_object(each):  # such as C's `rand`, through ctypes
            return True
        if isinstance(each, FunctionType) and is_users(each):
            names = all_names(each.__code__)
            found = [
                *map(original, references(each).values()),
                *(original(each.__defaults__) or ()),
            ]
            for module in found:
                if isinstance(module, ModuleType):
                    named = (original(vars(module)[name]) for name in names if name in vars(module))
                    found += [new for new in named if not any(new is old for old in found)]
            code = (new for new in found if callable(new) or isinstance(new, ModuleType))
            seen += [new for new in code if new not in seen]
    return False


def _is_native(code: object, module: str) -> bool:
    if isinstance(code, FunctionType | BuiltinFunctionType):
        return isinstance(code, BuiltinFunctionType)
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return file.endswith(tuple(EXTENSION_SUFFIXES)) or module == "pybind11_builtins"


class Untrusted:
    """Stands for something that is not trusted. Holding it is harmless, and using it is not."""

    __slots__ = ("_on_use", "_real")

    def __init__(self, real: object, on_use: Callable[[], None]) -> None:
        self._real, self._on_use = real, on_use

    def __getattr__(self, name: str) -> Any:
        self._on_use()
        return getattr(self._real, name)

    def __setattr__(self, name: str, value: object) -> None:
        if name in Untrusted.__slots__:
            object.__setattr__(self, name, value)
        else:
            self._on_use()
            setattr(self._real, name, value)

    def __instancecheck__(self, value: object) -> bool:
        return isinstance(value, self._real)  # type: ignore[arg-type]

    def __mro_entries__(self, _: object) -> tuple[object]:
        return (self._real,)


def _forwarding(name: str) -> Callable[..., object]:
    return lambda self, *arguments, **more: self.__getattr__(name)(*arguments, **more)


for _name in ("call", "enter", "exit", "getitem", "setitem", "iter", "next", "contains"):
    setattr(Untrusted, f"__{_name}__", _forwarding(f"__{_name}__"))


class GuardedModule(ModuleType):
    """A library as the environment's code sees it: each name is checked when it is first used."""

    def __init__(
        self, real: ModuleType, stand_in: Callable[[object], object], trap: Untrusted
    ) -> None:
        super().__init__(real.__name__)
        vars(self)["__parts__"] = real, stand_in, trap

    def __getattr__(self, name: str) -> object:
        real, stand_in, _ = vars(self)["__parts__"]
        value = getattr(real, name)
        if callable(value) or isinstance(value, ModuleType) or value is os.environ:
            value = vars(self)[name] = stand_in(value)
        return value

    def __setattr__(self, name: str, value: object) -> None:
        setattr(vars(self)["__parts__"][2], name, value)
