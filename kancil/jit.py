"""Compiling plain Python functions with numba, with a cache that cannot go stale.

Numba's own cache notices only edits to the file that holds the compiled function, so it runs
old code after a callee elsewhere is edited. Here a function is compiled as a copy whose name
holds a hash of everything that it uses. The functions that it calls need no decorator.
"""

import collections
import contextlib
import functools
import pickle
import random
import warnings
from collections.abc import Callable, Iterable
from types import CellType, FunctionType
from typing import TYPE_CHECKING, ParamSpec, TypeVar, cast

import numpy as np

from kancil import code, compat

if TYPE_CHECKING:
    from numba.core.dispatcher import Dispatcher

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
Value = TypeVar("Value")
Function = TypeVar("Function", bound=Callable[..., object])

_SCALARS = (float, np.generic, np.random.Generator, str, type(None))


class CompileError(TypeError):
    """The function uses something that numba does not support."""


class Compiled:
    """A numba function that outlives a damaged cache, and raises CompileError if it is refused."""

    def __init__(self, dispatcher: "Dispatcher", was_on_disk: bool) -> None:
        self.dispatcher = dispatcher
        self.was_on_disk = was_on_disk
        self.entry_points: dict[object, Callable[..., object]] = {}  # by the arguments' types
        self._refusal: str | None = None

    def __call__(self, *args: object, **kwargs: object) -> object:
        if self._refusal:
            raise CompileError(self._refusal)
        try:
            return self.dispatcher(*args, **kwargs)
        except OSError as error:  # it has compiled, but could not be kept
            warnings.warn(f"Compiled code cannot be cached: {error}", stacklevel=2)
        except (EOFError, pickle.UnpicklingError):
            with contextlib.suppress(OSError):
                self.dispatcher.recompile()  # empties the damaged cache
        except compat.numba_refusals() as error:
            lines = (line for line in str(error).splitlines() if line and "Failed in" not in line)
            self._refusal = f"Numba cannot compile it: {next(lines, '')}"
            raise CompileError(self._refusal) from None
        return self.dispatcher(*args, **kwargs)


_compiled_by_digest: dict[str, Compiled] = {}
_callees_by_digest: dict[str, "Dispatcher"] = {}


def kernel(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Decorator: compile `function`, and all that it calls, when it is first called.

    Ctrl-C waits for a kernel, so keep each call short. Return scalars, and fill arrays that the
    caller made: an interrupt while a tuple of arrays is returned becomes a SystemError.
    """
    compile_once = functools.cache(lambda: compiled(function))

    @functools.wraps(function)
    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        return compile_once()(*args, **kwargs)

    vars(call)["kernel_of"] = function
    return call


def allocating(function: Function) -> Function:
    """Decorator: this function may make arrays, even in a loop that is compiled to make none."""
    vars(function)["allocates"] = True
    return function


def bind(function: Function, /, **names: object) -> Function:
    """A copy of `function` in which these global (or enclosed) names have other values."""
    plain = cast(FunctionType, function)
    cells = code.cells_of(plain).items()
    closure = tuple(CellType(names[name]) if name in names else cell for name, cell in cells)
    copy = FunctionType(
        plain.__code__, plain.__globals__ | names, None, plain.__defaults__, closure
    )
    vars(copy).update(vars(function))
    return cast(Function, copy)


def compiled(function: Function, trusted: bool = True, allocates: bool = True) -> Function:
    """`function` compiled.

    Users' code is not `trusted`: it gets bounds checks. Code that never `allocates` an array can
    do without reference counts, which makes a learning loop 4× as fast.
    """
    import numba

    if numba.config.DISABLE_JIT:
        return function
    name, is_complete = _digest(function, trusted, allocates, is_callee=False)
    if name not in _compiled_by_digest:
        copy = _with_compiled_callees(cast(FunctionType, function), name, trusted, allocates)
        options = _options(trusted, allocates, is_callee=False)
        try:
            dispatcher = numba.njit(copy, cache=trusted or is_complete, **options)
        except RuntimeError:  # no cache folder can be written, so each process compiles for itself
            dispatcher = numba.njit(copy, **options)
        was_on_disk = not trusted and compat.is_cached_on_disk(dispatcher, name)
        _compiled_by_digest[name] = Compiled(dispatcher, was_on_disk)
    return cast(Function, _compiled_by_digest[name])


def _options(trusted: bool, allocates: bool, is_callee: bool) -> dict[str, object]:
    checks = {"error_model": "numpy"} if trusted else {"boundscheck": True}
    speed = compat.numba_options(allocates=allocates, is_callee=is_callee)
    return {"nogil": True, **checks, **speed}


def _digest(function: object, trusted: bool, allocates: bool, is_callee: bool) -> code.Digest:
    from numba import config

    options = _options(trusted, allocates, is_callee)
    return code.digest(function, options, config.BOUNDSCHECK, repr(config.OPT))


def _with_compiled_callees(
    function: FunctionType, name: str, trusted: bool, allocates: bool
) -> FunctionType:
    callees = {}
    for variable, value in code.references(function).items():
        callee = code.without_kernel(value)
        if code.is_plain_function(callee) and callee is not function:
            callees[variable] = _callee(callee, trusted, getattr(callee, "allocates", allocates))
    copy = bind(function, **callees)
    copy.__qualname__ = f"{function.__name__}_{name}"
    return copy


def _callee(function: FunctionType, trusted: bool, allocates: bool) -> "Dispatcher":
    """Compiled once, however many loops call it."""
    import numba

    name = _digest(function, trusted, allocates, is_callee=True).text
    if name not in _callees_by_digest:
        copy = _with_compiled_callees(function, name, trusted, allocates)
        _callees_by_digest[name] = numba.njit(copy, **_options(trusted, allocates, is_callee=True))
    return _callees_by_digest[name]


def entry_point(function: Function, *arguments: object) -> Function:
    """A `compiled` function's machine code for arguments of these types.

    It skips numba's check of types, which for a NamedTuple takes longer than a short run. The
    function is called once to compile it, so give arguments that change nothing, such as 0 steps.
    """
    if not isinstance(function, Compiled):
        return function
    types = _type_key(arguments)
    if types not in function.entry_points:
        function(*arguments)
        function.entry_points[types] = compat.machine_code(function.dispatcher, arguments)
    return cast(Function, function.entry_points[types])


def first_entry_point(variants: Iterable[Function], *arguments: object) -> Function:
    """The `entry_point` of the first of these `compiled` functions that numba accepts.

    One that it has accepted before goes first, because a refusal takes seconds and is not cached.
    """
    remaining = []
    for each in variants:
        if not isinstance(each, Compiled) or each.was_on_disk or each.entry_points:
            with contextlib.suppress(CompileError):
                return entry_point(each, *arguments)
        remaining.append(each)
    for each in remaining[:-1]:
        with contextlib.suppress(CompileError):
            return entry_point(each, *arguments)
    return entry_point(remaining[-1], *arguments)


def _type_key(value: object) -> object:
    """Values with the same key have the same type in numba."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num
    if isinstance(value, tuple):
        return type(value), *map(_type_key, value)
    is_scalar = isinstance(value, _SCALARS) or (isinstance(value, int) and abs(value) < 2**63)
    return type(value) if is_scalar else id(value)


def for_fixed_types(
    function: Callable[Parameters, Result], allocates: bool = False
) -> Callable[Parameters, Result]:
    """`function` compiled for calls at every step, always with the types of the first call.

    Numba otherwise takes longer to work out a NamedTuple's type than a rule takes to run.
    """
    checked = compiled(function, allocates=allocates)
    if not isinstance(checked, Compiled):
        return function
    machine_code: Callable[..., object] | None = None

    def call(*args: object) -> object:
        nonlocal machine_code
        if machine_code is not None:
            return machine_code(*args)
        result = checked(*args)
        machine_code = compat.machine_code(checked.dispatcher, args)
        return result

    return cast(Callable[Parameters, Result], call)


def compiled_partial(function: Callable[..., Result], *first: object) -> Callable[..., Result]:
    """Like `functools.partial`, for a function to be compiled `for_fixed_types`.

    Numba takes microseconds to convert a Generator at each call. These are converted only once.
    """
    pack, call = _packer_and_caller(function)
    packed = pack(first)
    return lambda *rest: call(packed, rest)


@functools.cache
def _packer_and_caller(
    function: Callable[..., Result],
) -> tuple[Callable[..., object], Callable[..., Result]]:
    from numba.typed import List  # numba hands such a list over without looking into it

    function = bind(function)
    vars(function)["allocates"] = False  # only the list needs reference counts, which are slow

    def pack(first: tuple) -> object:
        packed = List()
        packed.append(first)
        return packed

    def call(packed: list[tuple], rest: tuple) -> Result:
        return function(*(packed[0] + rest))

    return for_fixed_types(pack, allocates=True), for_fixed_types(call, allocates=True)


def portable(value: Value) -> Value:
    """`value`, with each NamedTuple of a user's replaced by one that other processes can find.

    Numba's cache names the classes of a function's arguments, and another process cannot import
    one from a script or a notebook. The new class is in this module, as in `Record(size,count)`.
    """
    if not isinstance(value, tuple) or code.is_kancils(type(value)):
        return value
    parts = tuple(map(portable, value))
    if hasattr(value, "_fields"):
        parts = __getattr__(f"Record({','.join(value._fields)})")(*parts)
    return cast(Value, parts)


@functools.cache
def __getattr__(name: str) -> type:
    """Makes the classes of `portable` from their names, when this process or pickle asks."""
    if not name.startswith("Record("):
        raise AttributeError(name)
    fields = name.removeprefix("Record(").removesuffix(")")
    record = collections.namedtuple("Record", fields, module=__name__)  # type: ignore[misc]
    record.__name__ = record.__qualname__ = name
    return record


@kernel
def seed_compiled_code(seed: int) -> None:
    """Seed `np.random.*` and `random.*` for compiled code, where numba has its own generators."""
    np.random.seed(seed)  # noqa: NPY002
    random.seed(seed + 1)
