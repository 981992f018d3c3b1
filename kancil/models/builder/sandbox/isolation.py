"""What the environment's code finds in place of generators, clocks, caches and libraries."""

import builtins
import copy
import functools
import logging
import os
import random
import sys
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from contextlib import AbstractContextManager, nullcontext
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.toy_text import utils as toy_text_utils

from kancil import compat
from kancil.code import is_users, package_of
from kancil.inspection.randomness import seeded
from kancil.inspection.spaces import leaves
from kancil.models.builder.draws.generators import (
    Generators,
    box_sample,
    categorical_sample,
    scipys_draw,
)
from kancil.models.builder.draws.seeded import GlobalGenerator
from kancil.models.builder.sandbox.built_ins import ALWAYS
from kancil.models.builder.sandbox.caches import CACHE, CacheStandIn
from kancil.models.builder.sandbox.dates import stand_in_for_clock
from kancil.models.builder.sandbox.outside import Outside, status_of
from kancil.models.builder.sandbox.replacements import Replacements, class_like
from kancil.models.builder.sandbox.trust import (
    GuardedModule,
    Untrusted,
    draws_when_compiled,
    is_readable,
    is_trusted,
)
from kancil.models.builder.state.kinds import (
    GENERATORS,
    is_compiled,
    is_opaque,
    is_read,
    is_scipys_law,
)
from kancil.models.builder.state.objects import MISSING
from kancil.models.builder.symbolic.values import OPAQUE, Symbolic, SymbolicState

_MAKERS = (
    (np.random, "default_rng", "new"),
    (np.random, "RandomState", "old"),
    (random, "Random", "python"),
)
_is_enabled_for = logging.Logger.isEnabledFor


class Isolation:
    """Chooses the stand-ins. Those in `lasting` stay for real play too."""

    def __init__(self, generators: Generators, symbols: SymbolicState, outside: Outside) -> None:
        self._generators, self._symbols, self._outside = generators, symbols, outside
        self.replacements = Replacements(outside.is_inside)
        self.lasting = Replacements(outside.is_inside)
        self.caches: list[CacheStandIn] = []
        self.has_outside_state = self.logs = False
        self._stand_ins = self.replacements.stand_ins
        self._kept: list[object] = []  # so that no `id` in `_stand_ins` is used again
        self._made: set[int] = set()
        self._builtins = ALWAYS
        self._globals: dict[int, GlobalGenerator] = {}  # by the `id` of the real one

    def divert_libraries(self, env: gym.Env) -> None:
        """These are replaced at their source, since other libraries call them too."""
        divert, ours, outside = self.replacements.divert, self._generators, self._outside
        for module, generator in ((np.random, ours.old), (random, ours.python)):
            shared = self._globals[id(module.random.__self__)] = GlobalGenerator(env, generator)
            for name in module.__all__:
                owner = getattr(getattr(module, name), "__self__", None)
                if ours.standing_for(owner) or name in ("seed", "sample", "ranf"):
                    divert(module, name, shared.function(name))
        for module, name, kind in _MAKERS:
            divert(module, name, _unless_seeded(getattr(module, name), getattr(ours, kind)))
        seeding = gym.utils.seeding
        divert(seeding, "np_random", _unless_seeded(seeding.np_random, (ours.new, 0)))
        self._stand_ins[id(toy_text_utils.categorical_sample)] = categorical_sample
        divert(gym.spaces.Box, "sample", box_sample(gym.spaces.Box.sample))
        if stats := sys.modules.get("scipy.stats"):
            for family in (stats.rv_continuous, stats.rv_discrete):
                divert(family, "rvs", self._from_its_generator(scipys_draw(ours, family.rvs)))
        unseen = "draws from a source of chance that Kancil cannot follow"
        for source in filter(None, (compat.NUMPY_ENTROPY, compat.PYTHON_ENTROPY, (os, "urandom"))):
            divert(*source, lambda *_: outside.refuse(unseen))
        self._stand_ins[id(os.environ)] = settings = _Settings(outside)
        self.replacements.only_inside(os.getenv, settings.get)
        self.replacements.only_inside(os.getcwd, lambda: outside.read(os.getcwd))
        divert(os, "stat", functools.partial(self._stat, os.stat))
        divert(builtins, "__import__", functools.partial(self._import, builtins.__import__))

    def _from_its_generator(self, rvs: Callable[..., object]) -> Callable[..., object]:
        """SciPy's laws draw from NumPy's global generator, which may have been seeded."""

        def draw(family: Any, *given: object, random_state: Any = None, **more: object) -> object:
            if random_state is None and (source := self._globals.get(id(family.random_state))):
                random_state = source.current()
            return rvs(family, *given, random_state=random_state, **more)

        return draw

    def watching_numba(self) -> AbstractContextManager:
        """A function that numba compiled in here would keep hold of stand-ins."""
        if "numba" not in sys.modules:
            return nullcontext()
        from numba.core import event

        def on_start(_: object, compiling: Any) -> None:
            if self._outside.is_inside():
                function, types = compiling.data["dispatcher"], compiling.data["args"]
                self._outside.prepare((function, types), lambda: function.compile(types))
                self._outside.refuse(f"calls `{function.__name__}`, which numba cannot compile")

        methods = {"on_start": on_start, "on_end": lambda *_: None}
        return event.install_listener("numba:compile", type("Watch", (event.Listener,), methods)())

    def note_logging(self, logger: logging.Logger, level: int) -> None:
        if self._outside.is_inside():
            self.logs |= bool(self._outside.read(_is_enabled_for, logger, level))

    def substitute(self, space: Any, name: object, value: object, is_outside: bool) -> object:
        """Put a stand-in in this place if what it holds needs one, and give what it then holds."""
        if value is MISSING:
            ours = self._builtins.get(name, MISSING) if isinstance(name, str) else MISSING
            self._made.add(id(ours))
        else:
            ours = self.stand_in(value, is_outside)
        if ours is not value:
            is_a_copy = type(ours) is type(value) and is_opaque(value)
            stack = self.lasting if is_a_copy or type(ours) is CacheStandIn else self.replacements
            stack.put(space, name, value, ours)
        return ours

    def stand_in(self, value: Any, is_outside: bool = False) -> object:
        """`value` itself, if it needs none. What `is_outside` belongs to the user's program."""
        if id(value) in self._made:
            return value
        if id(value) not in self._stand_ins:
            with self._outside.paused():
                if (ours := self._new_stand_in(value, is_outside)) is value:
                    return value
            self._stand_ins[id(value)] = ours
            self._kept.append(value)
        self._made.add(id(ours := self._stand_ins[id(value)]))
        return ours

    def needs_stand_in(self, value: object) -> bool:
        """Generators are left out: it is enough to see that they have not been drawn from."""
        owner = getattr(value, "__self__", None) if type(value) in _METHODS else value
        is_watched = isinstance(owner, (*GENERATORS, tuple, functools.partial, ModuleType))
        return not is_watched and self.stand_in(value) is not value

    def insides(self, value: object) -> list[object] | None:
        """For a stand-in, what the environment can reach through it. For anything else, None."""
        if type(value) is CacheStandIn:
            return [value.__wrapped__]
        is_closed = type(value) in (Untrusted, GuardedModule, _Settings) or (
            id(value) in self._made and package_of(value) == "kancil"
        )
        return [] if is_closed else None

    def replace_generator_of(self, space: gym.Space) -> None:
        for each in (space, *(leaf for leaf, _ in leaves(space))):
            name, ours = compat.SPACE_GENERATOR, self._generators.new
            self.replacements.put(vars(each), name, vars(each).get(name), ours)

    def _new_stand_in(self, value: Any, is_outside: bool) -> object:
        cls = type(value)
        if generator := self._generators.standing_for(value):
            if id(value) in self._globals:
                self._globals[id(value)].is_held = True
            return generator
        if isinstance(value, ModuleType):
            if is_read(value):
                return value
            trap = self._trap(value, f"changes the module {value.__name__}")
            return GuardedModule(value, self.stand_in, trap)
        if cls is CACHE and is_users(value):
            self.caches.append(
                CacheStandIn(value, self._outside, self._generators, lambda: self.has_outside_state)
            )
            return self.caches[-1]
        if is_compiled(value):
            what = f"calls the compiled function `{value.__name__}`, which may make its own draws"
            draws = draws_when_compiled(value, self.replacements.original)
            return self._trap(value, what) if draws else value
        if cls is tuple or cls is functools.partial:
            return self._rebuilt(value, is_outside)
        if callable(value) and (clock := stand_in_for_clock(value, self._symbols, self._outside)):
            return clock
        if package_of(value) == "pandas" and getattr(value, "__name__", "") in _TABLE_MAKERS:
            return self._table_maker(value)
        owner = getattr(value, "__self__", None) if cls in _METHODS else None
        if is_scipys_law(type(owner)):  # it was bound before `rvs` was diverted
            return _method_of(owner, value.__name__)
        if owner is not None and not isinstance(owner, ModuleType | type):
            ours = self.stand_in(owner, is_outside)
            return value if ours is owner else _method_of(ours, value.__name__)
        if isinstance(value, type | FunctionType | BuiltinFunctionType):
            name = f"{package_of(value)}.{value.__name__}"
            return value if is_trusted(value) else self._trap(value, f"calls `{name}`, {_UNSEEN}")
        if not is_opaque(value):
            return value
        if not is_readable(value):
            return self._trap(value, f"uses a {cls.__name__}, {_UNSEEN}")
        # It could not be put back if it changed. What a user's own object holds is watched apart.
        return (copy.copy if is_users(cls) else copy.deepcopy)(value) if is_outside else value

    def _rebuilt(self, value: Any, is_outside: bool) -> object:
        parts = value if type(value) is tuple else (value.func, *value.args)
        ours: list[Any] = [self.stand_in(each, is_outside) for each in parts]
        if all(new is old for new, old in zip(ours, parts, strict=True)):
            return value
        if type(value) is tuple:
            return tuple(ours)
        return functools.partial(ours[0], *ours[1:], **value.keywords)

    def _table_maker(self, real: Callable[..., object]) -> object:
        """A table that is made from a symbolic value is symbolic, so a log may be a DataFrame."""

        def make(*arguments: object, **more: object) -> object:
            unknown = list(_symbolic_in([arguments, more], depth=5))
            if not unknown:
                return real(*arguments, **more)
            return Symbolic(self._symbols, unknown[0].derived(*unknown).sources, OPAQUE)

        return class_like(real, make) if isinstance(real, type) else make

    def _trap(self, real: object, what: str) -> Untrusted:
        outside = self._outside
        return Untrusted(real, lambda: outside.refuse(what) if outside.is_inside() else None)

    def _stat(self, real: Callable[..., object], path: Any, **more: object) -> object:
        if not isinstance(path, int):
            self._outside.read(status_of, os.fsdecode(path))
        return real(path, **more)

    def _import(self, real: Any, name: str, scope: Any = None, *rest: Any, **more: Any) -> object:
        """For an `import` statement inside a function."""
        module = real(name, scope, *rest, **more)
        importer = sys.modules.get((scope or {}).get("__name__", ""))
        is_a_library = not scope or (importer is not None and not is_users(importer))
        return module if is_a_library else self.stand_in(module)


_METHODS = (MethodType, BuiltinFunctionType)
_TABLE_MAKERS = ("DataFrame", "Series", "concat")
_UNSEEN = "and Kancil cannot see what that depends on or changes"


class _Settings(MutableMapping):
    """Stands for `os.environ`."""

    def __init__(self, outside: Outside) -> None:
        self._outside = outside

    def __getitem__(self, name: str) -> str:
        if self._outside.is_inside():
            self._outside.read(os.environ.get, name)
        return os.environ[name]

    def __setitem__(self, name: str, value: str) -> None:
        os.environ[name] = value  # the audit hook sees this

    def __delitem__(self, name: str) -> None:
        del os.environ[name]

    def __iter__(self) -> Iterator[str]:
        if self._outside.is_inside():
            self._outside.read(_all_settings)
        return iter(os.environ)

    def __len__(self) -> int:
        return len(list(iter(self)))

    def copy(self) -> dict[str, str]:
        return dict(self)


def _all_settings() -> Mapping[str, str]:
    return dict(os.environ)


def _symbolic_in(value: object, depth: int) -> Iterator[Symbolic]:
    if type(value) is Symbolic:
        yield value
    elif depth and type(value) in (list, tuple, dict):
        for each in value.values() if type(value) is dict else value:  # type: ignore[attr-defined]
            yield from _symbolic_in(each, depth - 1)


def _method_of(owner: object, name: str) -> Callable[..., object]:
    """It is looked up when it is called, because the lookup alone may end the building."""
    return lambda *arguments, **more: getattr(owner, name)(*arguments, **more)


def _unless_seeded(real: Callable[..., object], ours: object) -> Callable[..., object]:
    """A generator with a fixed seed involves no chance, so it stays real."""

    def make(seed: object = None, *, x: object = None) -> object:
        seed = x if seed is None else seed  # Python's name for it
        if hasattr(seed, "sequence"):
            return seed
        return ours if seed is None else seeded(real, seed)

    return make
