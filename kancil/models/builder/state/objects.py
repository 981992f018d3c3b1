"""Everything that an environment's code can reach, and noticing when any of it changes.

That is its attributes and theirs, and the globals, class attributes and enclosed variables that its
functions name. The builder takes all of it to be fixed, until a step proves otherwise.
"""

import contextlib
import gc
import marshal
import pickle
import random
import sys
from collections import defaultdict
from collections.abc import Container, Hashable, Iterable
from operator import is_not
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple, Protocol

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from kancil import compat
from kancil.code import all_names, assigned_names, global_names, is_kancils, is_users
from kancil.inspection.copies import is_view
from kancil.inspection.randomness import Generator, set_state, state_of
from kancil.inspection.wrappers import layers
from kancil.models.builder.sandbox.trust import is_readable, pickled
from kancil.models.builder.state.kinds import (
    CONTAINERS,
    GENERATORS,
    SCALARS,
    is_constant,
    is_plain_instance,
    is_read,
    is_scipys_law,
    plain_class,
    wrapped_code,
)
from kancil.models.builder.stops import GiveUp
from kancil.models.builder.symbolic.dead import ReadTrap
from kancil.models.builder.symbolic.values import VariableId

MISSING: Any = type("Missing", (), {"__repr__": lambda _: "MISSING"})()
MOST_OBJECTS, FEW_ITEMS = 1_000_000, 50
_NEVER_REPLACED = {*SCALARS, *CONTAINERS}
_ANY_GLOBAL = {
    "globals",
    "eval",
    "exec",
}  # with these, code can reach a global that it does not name
_BY_NAME = {"vars", "__dict__"}
_RECORDS = ("spec", compat.CACHED_SPEC, compat.ENV_SEED)  # Gymnasium's notes on how it was made


class Namespace:
    """A class's attributes, or an enclosed variable, with the methods of a dictionary."""

    def __init__(self, owner: type | CellType) -> None:
        self.owner = owner

    def get(self, name: str, default: Any) -> Any:
        if isinstance(self.owner, type):
            return vars(self.owner).get(name, default)
        try:
            return self.owner.cell_contents
        except ValueError:
            return default

    def pop(self, name: str, default: Any) -> Any:
        if (value := self.get(name, MISSING)) is MISSING:
            return default
        delattr(self.owner, name if isinstance(self.owner, type) else "cell_contents")
        return value

    def __setitem__(self, name: str, value: Any) -> None:
        setattr(self.owner, name if isinstance(self.owner, type) else "cell_contents", value)


class Attributes(NamedTuple):
    """An object's attributes, as something to assign items to."""

    owner: object

    def __setitem__(self, name: str, value: object) -> None:
        setattr(self.owner, name, value)


class Variable(NamedTuple):
    """A place that is never itself replaced: an attribute of a layer or a class, or a variable."""

    space: Any  # a dictionary, or a Namespace
    name: str
    label: VariableId

    def get(self) -> Any:
        return self.space.get(self.name, MISSING)

    def set(self, value: Any) -> None:
        if value is MISSING:
            self.space.pop(self.name, None)
        else:
            self.space[self.name] = value


class Original(NamedTuple):
    """An object that could change, and what it held when it was found."""

    value: Any
    contents: Any  # the container itself, or an instance's `__dict__`; None for anything else
    before: Any  # a shallow copy of that, or else the object's bytes


class StandIns(Protocol):
    def substitute(self, space: Any, name: object, value: object, is_outside: bool) -> object: ...
    def needs_stand_in(self, value: object) -> bool: ...
    def insides(self, value: object) -> list[object] | None: ...


class ObjectGraph:
    """`skipped` attributes are left out, with all that only they lead to."""

    def __init__(
        self, env: gym.Env, stand_ins: StandIns | None = None, skipped: Iterable[VariableId] = ()
    ) -> None:
        self._stand_ins, self._skipped = stand_ins, set(skipped)
        self.known: dict[int, Any] = {}  # every object met, which keeps its id from being reused
        self.originals: dict[int, Original] = {}
        self.parents: defaultdict[int, list[Any]] = defaultdict(list)
        self.variables: dict[VariableId, tuple[Variable, Any]] = {}  # each with its first value
        self.assigned: set[VariableId] = set()  # outside the layers, those that code may assign to
        self.code: list[tuple[FunctionType, CodeType]] = []  # each function, with what it ran then
        self.reads_attributes_by_name = False  # as `vars(self)` does, which no trap would notice
        self.outside: set[int] = set()  # objects that the user's own environment shares
        self.spaces: dict[Hashable, Any] = {}  # layers and classes, which may gain attributes
        self.generators: list[tuple[Generator, object]] = []  # each with its first state
        self.gym_spaces: list[tuple[gym.Space, object]] = []  # each with its first content
        self._waiting: list[tuple[Any, bool]] = []
        self.layers = list(layers(env))[::-1]  # an attribute's label holds its layer's place here
        for depth, layer in enumerate(self.layers):
            self.known[id(layer)] = layer
            self.spaces[depth] = vars(layer)
        for depth, layer in enumerate(self.layers):
            self._meet(type(layer), None, True)
            for name in list(vars(layer)):
                if name not in _RECORDS:
                    self._add_variable(Variable(vars(layer), name, (depth, name)), is_outside=False)
        while self._waiting:
            self._open(*self._waiting.pop())

    def restore(self, unchanged: Container[int] = ()) -> None:
        """Put back all that has changed. The ids of objects that cannot have save a look."""
        for variable, first in self.variables.values():
            if variable.get() is not first:
                variable.set(first)
        for variable in self.new_variables():
            variable.set(MISSING)
        for key, original in self.originals.items():
            if key not in unchanged and has_changed(original):
                _put_back(original)

    def restore_generators(self) -> None:
        for generator, state in self.generators:
            set_state(generator, state)

    def is_unchanged(self) -> bool:
        return all(variable.get() is first for variable, first in self.variables.values()) and not (
            self.new_variables()
            or any(map(has_changed, self.originals.values()))
            or any(function.__code__ is not code for function, code in self.code)
            or any(_content_of_space(space) != first for space, first in self.gym_spaces)
        )

    def new_variables(self) -> list[Variable]:
        """Attributes that a layer or a class has gained."""
        return [
            Variable(Namespace(owner) if isinstance(owner, type) else space, name, (owner, name))
            for owner, space in self.spaces.items()
            for name, value in list(space.items())
            if (owner, name) not in self.variables
            and (owner, name) not in self._skipped
            and _is_data(name, value, isinstance(owner, type))
        ]

    def summary(self) -> list[object]:
        """Equal for environments that hold and run the same. It opens with the class."""
        numbers = {key: number for number, key in enumerate(self.known)}

        def brief(value: Any) -> object:
            if type(value) in SCALARS:
                return type(value), value
            if type(value) is tuple:
                return tuple(map(brief, value))
            return [numbers.get(id(value))]

        def full(value: Any) -> object:
            cls, original = type(value), self.originals.get(id(value))
            if isinstance(value, FunctionType):
                defaults = value.__defaults__, tuple((value.__kwdefaults__ or {}).items())
                return value.__code__, brief(defaults), brief(tuple(vars(value).items()))
            if original and isinstance(original.before, dict):
                kept = [
                    pair for pair in original.before.items() if not self._is_skipped(value, pair[0])
                ]
                return (
                    cls,
                    brief(tuple(kept)),
                    brief(getattr(original.contents, "default_factory", None)),
                )
            if original and original.contents is not None:
                return cls, getattr(value, "maxlen", None), brief(tuple(original.before))
            if original:
                return cls, getattr(value, "dtype", None), original.before
            if isinstance(value, MethodType | BuiltinFunctionType):
                return value.__qualname__, brief((value.__self__, getattr(value, "__func__", None)))
            if isinstance(value, tuple | frozenset):
                return cls, brief(tuple(value))
            if isinstance(value, type | ModuleType):
                return value
            if parts := wrapped_code(value):
                return cls, brief(tuple(parts))
            if is_scipys_law(cls):
                family = getattr(value, "dist", value)
                given = getattr(value, "args", ()), getattr(value, "kwds", {})
                return type(family), pickle.dumps(
                    (given, getattr(family, "pk", 0), getattr(family, "xk", 0))
                )
            if isinstance(value, gym.Space):
                return cls, _content_of_space(value)
            return cls, repr(value) if is_constant(cls) and cls is not EnvSpec else ""

        variables = [(label[1], brief(first)) for label, (_, first) in self.variables.items()]
        return [type(next(iter(self.known.values()))), variables, *map(full, self.known.values())]

    def _is_skipped(self, owner: object, name: object) -> bool:
        return (type(owner), name) in self._skipped

    def _add_variable(
        self, variable: Variable, is_outside: bool, is_assigned: bool = False
    ) -> None:
        if is_assigned:
            self.assigned.add(variable.label)
        if variable.label in self.variables or variable.label in self._skipped:
            return
        value = variable.get()
        if self._stand_ins:
            value = self._stand_ins.substitute(variable.space, variable.name, value, is_outside)
        if variable.name != compat.ENV_GENERATOR or self._stand_ins:  # the first reset makes it
            self.variables[variable.label] = variable, value
            self._meet(value, variable, is_outside)

    def _meet(self, value: Any, parent: Any, is_outside: bool) -> None:
        cls = type(value)
        if (
            cls in SCALARS
            or value is MISSING
            or (cls is tuple and SCALARS.issuperset(map(type, value)))
        ):
            return
        key = id(value)
        self.parents[key].append(parent)
        if key not in self.known or (
            is_outside and key not in self.outside and key in self.originals
        ):
            if len(self.known) > MOST_OBJECTS:
                raise GiveUp(f"it holds more than {MOST_OBJECTS:,} objects")
            self.known[key] = value
            self._waiting.append((value, is_outside))
        if is_outside:
            self.outside.add(key)

    def _open(self, value: Any, is_outside: bool) -> None:
        cls, inside = type(value), list[Any]()
        if self._stand_ins and cls not in CONTAINERS and plain_class(value) not in CONTAINERS:
            if (behind := self._stand_ins.insides(value)) is not None:
                for item in behind:
                    self._meet(item, value, is_outside)
                return
            if self._stand_ins.needs_stand_in(value):
                name = getattr(value, "__name__", cls.__name__)
                raise GiveUp(f"it holds `{name}` in a place where Kancil cannot watch its use")
        if not (self._stand_ins or is_outside) and cls in (dict, list) and len(value) > FEW_ITEMS:
            # Only the builder needs each row of a large table apart.
            with contextlib.suppress(ValueError):
                self.originals[id(value)] = Original(value, None, bytes_of(value))
                return
        if cls in CONTAINERS or plain_class(value) in CONTAINERS or is_plain_instance(cls):
            inside = self._open_container(value, is_outside)
        elif isinstance(value, tuple | frozenset):
            inside = [*value, cls]
        elif cls is np.ndarray:
            self.originals[id(value)] = Original(value, None, bytes_of(value))
            inside = [value.base] if is_view(value) else []
            inside += value.ravel().tolist() if value.dtype.hasobject else []
        elif isinstance(value, type):
            self._open_class(value)
        elif isinstance(value, FunctionType):
            self._open_function(value)
        elif isinstance(value, MethodType | BuiltinFunctionType):
            inside = [value.__self__, getattr(value, "__func__", None)]
        elif isinstance(value, ModuleType):
            if any(
                not isinstance(parent, Variable) or parent.label[0] in self.spaces
                for parent in self.parents[id(value)]
            ):
                self._open_module(value, vars(value))  # any of its names may be used
        elif isinstance(value, gym.Space):
            self.gym_spaces.append((value, _content_of_space(value)))
        elif isinstance(value, GENERATORS) and not isinstance(value, random.SystemRandom):
            is_real = not is_kancils(type(value))
            self.generators += [(value, state_of(value))] if is_real else []
        elif parts := wrapped_code(value):
            inside = parts
        else:
            if not is_constant(cls) and is_readable(value):
                self.originals[id(value)] = Original(value, None, bytes_of(value))
            inside = [cls, *gc.get_referents(value)] if is_users(cls) else []
        for item in inside:
            self._meet(item, value, is_outside)

    def _open_container(self, value: Any, is_outside: bool) -> list[Any]:
        cls = plain_class(value)
        contents = value if cls in CONTAINERS else vars(value)
        held = contents.values() if isinstance(contents, dict) else contents
        if self._stand_ins and isinstance(contents, dict | list) and not _are_plain(held):
            places = contents.items() if isinstance(contents, dict) else enumerate(contents)
            for key, item in list(places):
                if type(item) not in _NEVER_REPLACED:
                    self._stand_ins.substitute(contents, key, item, is_outside)
        self.originals[id(value)] = Original(value, contents, contents.copy())
        if not isinstance(contents, dict):
            return list(contents)
        if cls is dict:
            return [each for each in (*contents, *contents.values()) if type(each) not in SCALARS]
        items = [item for name, item in contents.items() if not self._is_skipped(value, name)]
        return [*contents, *items, cls, getattr(contents, "default_factory", None)]

    def _open_class(self, cls: type) -> None:
        if issubclass(cls, gym.Env):  # the one thing of Gymnasium's own that all its classes share
            self._add_variable(
                Variable(Namespace(gym.Env), "metadata", (gym.Env, "metadata")), True
            )
        for base in cls.__mro__:
            if not is_read(base) or base in self.spaces:
                continue
            self.spaces[base] = vars(base)
            for name, value in list(vars(base).items()):
                if name.startswith("__annotate"):  # since Python 3.14, code that gives annotations
                    continue
                if _is_data(name, value, in_class=False) or isinstance(value, FunctionType):
                    is_data = _is_data(name, value, in_class=True)
                    self._add_variable(Variable(Namespace(base), name, (base, name)), True, is_data)

    def _open_function(self, function: FunctionType) -> None:
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            self._add_variable(
                Variable(Namespace(cell), name, (id(cell), name)), True, name != "__class__"
            )
        if self._stand_ins and function.__defaults__ and is_read(function):
            defaults = Attributes(function)
            self._stand_ins.substitute(defaults, "__defaults__", function.__defaults__, True)
        self._meet(function.__defaults__, function, True)
        self._meet(function.__kwdefaults__, function, True)
        if not is_read(function):
            return
        self.originals[id(function)] = Original(function, vars(function), dict(vars(function)))
        scope, code = function.__globals__, function.__code__
        self.code.append((function, code))
        names, assigned = all_names(code), assigned_names(code)
        self.reads_attributes_by_name |= is_users(function) and not _BY_NAME.isdisjoint(names)
        reaches_all = not _ANY_GLOBAL.isdisjoint(global_names(code))
        unnamed = [name for name in scope if not name.startswith("_")] if reaches_all else []
        for name in (*global_names(code), *unnamed):
            self._add_variable(Variable(scope, name, (id(scope), name)), True, name in assigned)
        modules = [scope.get(name) for name in global_names(code)] + [
            sys.modules.get(name) for name in names
        ]
        for module in modules:
            if isinstance(module, ModuleType):
                modules += [
                    each for each in self._open_module(module, names) if each not in modules
                ]

    def _open_module(self, module: ModuleType, names: Iterable[str]) -> list[ModuleType]:
        """Add these of its variables, and give those that are modules themselves."""
        if not is_read(module):
            return []
        scope = vars(module)
        names = [name for name in names if name in scope and not name.startswith("__")]
        for name in names:
            self._add_variable(
                Variable(scope, name, (id(scope), name)), True, not callable(scope[name])
            )
        return [scope[name] for name in names if isinstance(scope[name], ModuleType)]


def _content_of_space(space: gym.Space) -> object:
    """Its `repr` rounds the bounds, and leaves most of a long array out."""
    if isinstance(space, gym.spaces.Box):
        return space.shape, space.dtype, space.low.tobytes(), space.high.tobytes()
    if isinstance(space, gym.spaces.MultiDiscrete):
        return space.shape, space.dtype, space.nvec.tobytes(), space.start.tobytes()
    if isinstance(space, gym.spaces.Dict):
        return [(name, _content_of_space(part)) for name, part in space.items()]
    if isinstance(space, gym.spaces.Tuple):
        return tuple(map(_content_of_space, space))
    return repr(space)


def _are_plain(items: Iterable[Any]) -> bool:
    return all(
        type(each) in _NEVER_REPLACED
        or (type(each) is tuple and SCALARS.issuperset(map(type, each)))
        for each in items
    )


def bytes_of(value: Any) -> object:
    """What tells whether an array, or an object that cannot be looked into, has changed."""
    if type(value) is np.ndarray:
        return value.shape, value.tobytes()
    if type(value) in (dict, list):
        return marshal.dumps(value, 2)  # a ValueError unless it holds only plain data
    try:
        return pickled(value)
    except Exception as error:  # it could be pickled before, so it has changed
        raise ValueError from error


def has_changed(original: Original) -> bool:
    if original.contents is None:
        try:
            return bytes_of(original.value) != original.before
        except ValueError:
            return True
    now, before = original.contents, original.before
    if isinstance(now, set) or len(now) != len(before):
        return len(now) != len(before) or now != before
    if isinstance(now, dict):
        return list(now) != list(before) or any(map(is_not, now.values(), before.values()))
    return any(map(is_not, now, before))


def _put_back(original: Original) -> None:
    value, contents, before = original
    if type(value) is np.ndarray:
        with contextlib.suppress(ValueError):  # an array of objects cannot be had from bytes
            value[...] = np.frombuffer(before[1], value.dtype).reshape(before[0])
    elif contents is not None:
        contents.clear()
        (contents.extend if hasattr(contents, "extend") else contents.update)(before)


def _is_data(name: str, value: object, in_class: bool) -> bool:
    if name.startswith("__") or name in {*_RECORDS, compat.ENV_GENERATOR, *compat.ABC_ATTRIBUTES}:
        return False
    return not (in_class and (isinstance(value, FunctionType | ReadTrap) or wrapped_code(value)))
