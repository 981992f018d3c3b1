"""Compiling plain Python functions with numba, with a cache that cannot go stale.

Numba's own cache notices only edits to the file that holds the compiled function, so it runs
old code after a callee elsewhere is edited. Here a function is compiled as a copy whose name
holds a hash of everything that it uses. The functions that it calls need no decorator.
"""

import collections
import contextlib
import dis
import functools
import hashlib
import pickle
import random
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])

_compiled_by_fingerprint: dict[str, Any] = {}
_callees_by_fingerprint: dict[str, Any] = {}
_entry_points: dict[tuple[Any, Any], Any] = {}
_LIBRARIES = ("builtins", "math", "cmath", "operator", "_operator", "random", "numpy", "numba")
_UNREADABLE = "<its contents cannot be read>"
_RECORD = "Record__"
_PLAIN = (float, np.generic, np.random.Generator, str, type(None))


class CompileError(TypeError):
    """The function uses something that numba does not support."""


def kernel(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Decorator: compile `function`, and all that it calls, when it is first called.

    Ctrl-C waits for a kernel, so keep each call short. Return scalars, and fill arrays that the
    caller made: an interrupt while a tuple of arrays is returned becomes a SystemError.
    """
    compile_once = functools.cache(lambda: compiled(function))

    @functools.wraps(function)
    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        return compile_once()(*args, **kwargs)

    call.is_kernel = True  # type: ignore[attr-defined]
    return call


def allocating(function: Function) -> Function:
    """Decorator: this function may make arrays, even in a loop that is compiled to make none."""
    vars(function)["allocates"] = True
    return function


def bind(function: Any, **names: Any) -> Any:
    """A copy of `function` in which these global (or enclosed) names have other values."""
    code = function.__code__
    closure = tuple(
        CellType(names[name]) if name in names else cell
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True)
    )
    copy = FunctionType(code, function.__globals__ | names, None, function.__defaults__, closure)
    vars(copy).update(vars(function))
    return copy


def compiled(function: Function, trusted: bool = True, allocates: bool = True) -> Function:
    """`function` compiled.

    Users' code is not `trusted`: it gets bounds checks. Code that never `allocates` an array can
    do without reference counts, which makes a learning loop 4× as fast.
    """
    import numba

    if vars(numba.config)["DISABLE_JIT"]:
        return function
    options: dict[str, Any] = {"error_model": "numpy"} if trusted else {"boundscheck": True}
    if not allocates:
        options |= {"_nrt": False, "forceinline": True}
    config = vars(numba.config)
    name = _cache_name(function, options, config["BOUNDSCHECK"], int(config["OPT"]))
    if name not in _compiled_by_fingerprint:
        dispatcher = _dispatcher(function, name, options, is_callee=False)
        if trusted or not mentions(function, _UNREADABLE):
            # With no writable cache folder, each process compiles for itself.
            with contextlib.suppress(RuntimeError):
                dispatcher.enable_caching()
        call: Any = _guarded(dispatcher)
        folder = None if trusted else dispatcher.stats.cache_path
        call.was_on_disk = bool(folder) and any(Path(str(folder)).glob(f"*_{name}-*.nbi"))
        _compiled_by_fingerprint[name] = call
    return _compiled_by_fingerprint[name]


def fingerprint(*values: Any) -> str:
    """A digest that changes with the code of these functions, and with all that they use."""
    return _digest(re.sub(r" at 0x\w+", "", _description(values)))


def _cache_name(*values: Any) -> str:
    """What cannot be read is told apart by its address, and so is never cached on disk."""
    return _digest(_description(values))


def _description(values: tuple[Any, ...]) -> str:
    return repr([part for value in values for part in _describe(value, seen=[])])


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def mentions(function: Any, name: str) -> bool:
    """Whether this attribute or text occurs in the function, or in one that it calls."""
    return repr(name) in _description((function,))


def portable(value: Any) -> Any:
    """`value`, with the same class for a user's NamedTuple in every process, as the cache needs."""
    if not isinstance(value, tuple) or is_kancils(type(value)):
        return value
    parts, fields = map(portable, value), getattr(value, "_fields", None)
    return tuple(parts) if fields is None else __getattr__(_RECORD + "_0_".join(fields))(*parts)


@functools.cache
def __getattr__(name: str) -> Any:
    """Numba finds the classes of a cached function's arguments here, by their names."""
    if not name.startswith(_RECORD):
        raise AttributeError(name)
    fields = [each for each in name.removeprefix(_RECORD).split("_0_") if each]
    return collections.namedtuple(name, fields, module=__name__)


def _guarded(dispatcher: Any) -> Callable[..., Any]:
    from numba.core.errors import NumbaError, UnsupportedBytecodeError

    failures: list[str] = []

    def call(*args: Any, **kwargs: Any) -> Any:
        if not failures:
            try:
                return dispatcher(*args, **kwargs)
            except OSError as error:  # it has compiled, but could not be kept
                warnings.warn(f"Compiled code cannot be cached: {error}", stacklevel=2)
                return dispatcher(*args, **kwargs)
            except (EOFError, pickle.UnpicklingError):
                with contextlib.suppress(OSError):
                    dispatcher.recompile()  # empties the damaged cache
                return dispatcher(*args, **kwargs)
            except (NumbaError, UnsupportedBytecodeError) as error:
                lines = [
                    line for line in str(error).splitlines() if line and "Failed in" not in line
                ]
                failures.append(f"Numba cannot compile it: {' '.join(lines[:1])}")
        raise CompileError(failures[0])

    call.dispatcher = dispatcher  # type: ignore[attr-defined]
    return call


def entry_point(function: Function, *arguments: Any) -> Function:
    """A `compiled` function's machine code for these types. The arguments must ask for no work.

    Numba takes longer to work out a NamedTuple's type than a short run takes to learn.
    """
    if not hasattr(function, "dispatcher"):
        return function
    key = function, _kind(arguments)
    if key not in _entry_points:
        import numba

        function(*arguments)
        _entry_points[key] = function.dispatcher.compile(tuple(map(numba.typeof, arguments)))
    return _entry_points[key]


def first_entry_point(variants: Iterable[Function], *arguments: Any) -> Function:
    """The `entry_point` of the first of these `compiled` functions that numba accepts.

    One that it has accepted before goes first, because a refusal takes seconds and is not cached.
    """
    untried: list[Any] = []
    for each in cast(Iterable[Any], variants):
        if not hasattr(each, "dispatcher") or each.was_on_disk or each.dispatcher.overloads:
            with contextlib.suppress(CompileError):
                return entry_point(each, *arguments)
        untried.append(each)
    for each in untried[:-1]:
        with contextlib.suppress(CompileError):
            return entry_point(each, *arguments)
    return entry_point(untried[-1], *arguments)


def _kind(value: Any) -> Any:
    """All that decides numba's type for a value."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num
    if isinstance(value, tuple):
        return type(value), *map(_kind, value)
    is_plain = isinstance(value, _PLAIN) or (isinstance(value, int) and abs(value) < 2**63)
    return type(value) if is_plain else id(value)


def for_fixed_types(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """`function` compiled for calls at every step, always with the types of the first call.

    Numba otherwise takes longer to work out a NamedTuple's type than a rule takes to run.
    """
    import numba

    checked: Any = compiled(function, allocates=False)
    if checked is function:
        return function
    current: Callable[..., Any]

    def first_call(*args: Any) -> Any:
        nonlocal current
        result = checked(*args)
        current = checked.dispatcher.compile(tuple(map(numba.typeof, args)))
        return result

    current = first_call
    return cast(Any, lambda *args: current(*args))


def _dispatcher(function: Any, suffix: str, options: dict[str, Any], is_callee: bool) -> Any:
    import numba

    callees = {
        name: _callee(value, options)
        for name, value in _references(function).items()
        if _is_plain_function(value) and value is not function
    }
    copy = bind(function, **callees)
    copy.__qualname__ = f"{function.__name__}_{suffix}"
    # A way in from Python takes longer to compile than most of these functions do.
    ways_in: dict[str, Any] = {"no_cpython_wrapper": is_callee, "no_cfunc_wrapper": True}
    return numba.njit(copy, nogil=True, **options | ways_in)


def _callee(function: Any, options: dict[str, Any]) -> Any:
    """Compiled once, however many loops call it."""
    if vars(function).get("allocates"):
        options = options | {"_nrt": True, "forceinline": False}
    name = _cache_name(function, options)
    if name not in _callees_by_fingerprint:
        _callees_by_fingerprint[name] = _dispatcher(function, name, options, is_callee=True)
    return _callees_by_fingerprint[name]


def _is_plain_function(value: Any) -> bool:
    home = str(getattr(value, "__module__", "")).partition(".")[0]
    return isinstance(value, FunctionType) and home not in ("numpy", "numba")


def is_kancils(code: object) -> bool:
    """Whether this function or class is Kancil's own."""
    return str(code.__module__).startswith("kancil.")


def code_objects(code: CodeType) -> Iterator[CodeType]:
    """The code itself, and that of the lambdas and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_objects(constant)


def _names(function: Any) -> list[str]:
    return [name for code in code_objects(function.__code__) for name in code.co_names]


@functools.lru_cache(maxsize=4096)
def _global_names(code: CodeType) -> list[str]:
    """Not those of attributes: `world.time_limit` has nothing to do with a global of that name."""
    steps = (step for each in code_objects(code) for step in dis.get_instructions(each))
    return [step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]


def _references(function: Any) -> dict[str, Any]:
    """The global and enclosed values that `function` uses, with kernels as plain functions."""
    scope = function.__globals__
    found = {name: scope[name] for name in _global_names(function.__code__) if name in scope}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        found[name] = cell.cell_contents
    return {
        name: value.__wrapped__ if getattr(value, "is_kernel", False) is True else value
        for name, value in found.items()
    }


def _describe(value: Any, seen: list[Any]) -> Iterator[Any]:
    """Everything about `value` that compiled code would freeze."""
    if hasattr(value, "py_func"):  # it has options of its own, such as fastmath
        yield _steady(value.targetoptions), _steady(value.locals), value._can_compile or _UNREADABLE
        value = value.py_func
    if _is_plain_function(value):
        if value in seen:
            yield seen.index(value)
            return
        seen.append(value)
        yield value.__name__, list(_describe(value.__defaults__, seen))
        yield from vars(value).keys() & {"allocates"}
        for code in code_objects(value.__code__):
            constants = [c for c in code.co_consts if not isinstance(c, CodeType)]
            yield code.co_code, code.co_names, code.co_varnames, list(map(_steady, constants))
        for reference in _references(value).values():
            for each in _with_attributes(reference, _names(value)):
                yield from _describe(each, seen)
    elif isinstance(value, tuple):
        names = type(value).__name__, getattr(value, "_fields", None)
        yield names, [list(_describe(item, seen)) for item in value]
    elif hasattr(value, "__name__"):
        record = getattr(value, "_fields", None), _steady(getattr(value, "_field_defaults", None))
        yield (
            value.__name__,
            record,
            _is_known_by_name(value) or (_UNREADABLE, f" at {id(value):#x}"),
        )
    elif hasattr(value, "tobytes"):
        yield hashlib.sha256(value.tobytes()).hexdigest(), repr(value), getattr(value, "shape", ())
    else:
        is_plain = value is None or type(value).__module__.partition(".")[0] in _LIBRARIES
        yield _steady(value), is_plain or _UNREADABLE


def _is_known_by_name(value: Any) -> bool:
    """A user's enum, ufunc or compiled class may change and keep its name."""
    if isinstance(value, ModuleType) or hasattr(value, "_fields"):
        return True
    if type(value).__module__.startswith("numba"):
        return False
    home = getattr(value, "__module__", None) or type(getattr(value, "__self__", value)).__module__
    return str(home).partition(".")[0] in _LIBRARIES


def _steady(value: Any) -> str:
    """A repr that is the same in every process, as the order of a set is not."""
    if isinstance(value, set | frozenset):
        return repr(sorted(map(_steady, value)))
    if isinstance(value, dict | list | tuple):
        return repr(list(map(_steady, value.items() if isinstance(value, dict) else value)))
    return repr(value)


def _with_attributes(value: Any, names: list[str]) -> list[Any]:
    """`value`; and of a user's module, as in `config.WEIGHTS`, the attributes that are named."""
    found = [value]
    for each in found:
        if isinstance(each, ModuleType) and each.__name__.partition(".")[0] not in _LIBRARIES:
            attributes = (vars(each)[name] for name in names if name in vars(each))
            found += [new for new in attributes if not any(new is old for old in found)]
    return found


@kernel
def seed_compiled_code(seed: int) -> None:
    """Compiled, `np.random.*` and `random.*` are generators of numba's own."""
    np.random.seed(seed)  # noqa: NPY002
    random.seed(seed + 1)
