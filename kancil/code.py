"""What a function refers to, whose code it is, and its digest. Only this module reads bytecode."""

import ast
import contextlib
import dataclasses
import dis
import enum
import functools
import hashlib
import linecache
import re
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import NamedTuple, TypeGuard
from weakref import WeakKeyDictionary

from kancil import compat

# Libraries whose own code keeps nothing that an environment's behaviour could depend on.
KNOWN_LIBRARIES = frozenset(
    {"gym", "gymnasium", "matplotlib", "numba", "numpy", "pandas", "PIL", "pygame"}
    | {"pydantic", "pydantic_core", "scipy", "sklearn", "stable_baselines3", "torch"}
)
# Numba has its own version of what these packages hold, so a digest needs only the name.
_BUILT_INTO_NUMBA = ("builtins", "cmath", "heapq", "math", "numba", "numpy", "operator", "random")
_INSTALLED = [Path(sysconfig.get_path(kind)) for kind in ("stdlib", "purelib", "platlib")]
# For code that was made from another's syntax tree, and has its places in the source.
REWRITTEN_FROM: WeakKeyDictionary[CodeType, CodeType] = WeakKeyDictionary()
_UNREADABLE = "<its contents cannot be read>"


class Owner(enum.Enum):
    STANDARD_LIBRARY = enum.auto()
    KNOWN_LIBRARY = enum.auto()
    KANCIL = enum.auto()
    USER = enum.auto()  # also any library that is not known


def package_of(code: object) -> str:
    """The top-level package of a function, class or module, such as "numpy"."""
    module = code.__name__ if isinstance(code, ModuleType) else getattr(code, "__module__", "")
    return str(module).partition(".")[0]


def owner_of(code: object) -> Owner:
    """Whose function, class or module this is."""
    package = package_of(code)
    if package == "kancil":
        return Owner.KANCIL
    if package in KNOWN_LIBRARIES:
        return Owner.KNOWN_LIBRARY
    if package not in sys.stdlib_module_names:
        return Owner.USER
    # A user's own `queue.py` hides the standard one.
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return Owner.USER if file.endswith(".py") and is_users_file(file) else Owner.STANDARD_LIBRARY


def is_kancils(code: object) -> bool:
    return package_of(code) == "kancil"


def is_users(code: object) -> bool:
    return owner_of(code) is Owner.USER


@functools.lru_cache(4096)
def is_users_file(file: str) -> bool:
    """Whether a source file is not Python's, not Kancil's, and not in an installed package."""
    path = Path(file)
    if file.startswith("<") or {"site-packages", "dist-packages"} & set(path.parts):
        return False
    return not any(map(path.is_relative_to, [*_INSTALLED, Path(__file__).parent]))


def code_objects(code: CodeType) -> Iterator[CodeType]:
    """The code itself, and that of the functions, classes and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_objects(constant)


@functools.lru_cache(4096)
def all_names(code: CodeType) -> tuple[str, ...]:
    """The names of the globals, attributes and imported modules that the code uses."""
    return tuple(dict.fromkeys(name for part in code_objects(code) for name in part.co_names))


def global_names(code: CodeType) -> tuple[str, ...]:
    """The globals and built-ins that the code reads or assigns. Attributes do not count."""
    return _operands(code, ("LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL", "DELETE_GLOBAL"))


def assigned_names(code: CodeType) -> tuple[str, ...]:
    """The global and enclosed variables that the code assigns or deletes."""
    enclosed = _operands(code, ("STORE_DEREF", "DELETE_DEREF"))
    assigned_globals = _operands(code, ("STORE_GLOBAL", "DELETE_GLOBAL"))
    return (*assigned_globals, *(name for name in enclosed if name in code.co_freevars))


@functools.lru_cache(8192)
def _operands(code: CodeType, operations: tuple[str, ...]) -> tuple[str, ...]:
    instructions = (each for part in code_objects(code) for each in dis.get_instructions(part))
    return tuple(dict.fromkeys(each.argval for each in instructions if each.opname in operations))


@functools.lru_cache(4096)
def is_inside_try(code: CodeType, offset: int) -> bool:
    """Whether an `except`, a `finally` or a `with` of this code sees an error at this instruction.

    Since Python 3.12 a comprehension has a handler too, which only cleans up and raises again.
    """
    bytecode = dis.Bytecode(code)
    if (entries := getattr(bytecode, "exception_entries", None)) is None:
        return True
    names = {each.offset: each.opname for each in bytecode}
    while entry := next((each for each in entries if each.start <= offset < each.end), None):
        if names[offset := entry.target] == "PUSH_EXC_INFO":
            return True
    return False


@functools.lru_cache(4096)
def syntax_of(code: CodeType) -> ast.AST | None:
    """The function's syntax tree. None if it has no source, or if that has been edited since."""
    code = REWRITTEN_FROM.get(code, code)
    source = "".join(linecache.getlines(code.co_filename))
    tree, functions = _parsed(source)
    if code not in functions:
        return None
    kinds = ast.FunctionDef, ast.Lambda
    lines = [line for _, _, line in code.co_lines() if line]
    around = [
        node
        for node in ast.walk(tree)
        if isinstance(node, kinds) and node.lineno <= lines[-1] <= (node.end_lineno or 0)
    ]
    named = [node for node in around if getattr(node, "name", "<lambda>") == code.co_name]
    return named[0] if len(named) == 1 else None


def syntax_at(code: CodeType, offset: int) -> ast.expr | None:
    """The smallest expression that holds this instruction."""
    first, last, start, end = list(code.co_positions())[offset // 2]
    if (function := syntax_of(code)) is None or None in (first, last, start, end):
        return None
    around = [
        node
        for node in ast.walk(function)
        if isinstance(node, ast.expr)
        and (node.lineno, node.col_offset) <= (first, start)
        and (last, end) <= (node.end_lineno, node.end_col_offset)
    ]
    return around[-1] if around else None


def receiver_of_text(code: CodeType, offset: int) -> str | None:
    """For code with no source: the dotted name of the function that gets the text made here.

    None unless the text goes straight to a call, and is only joined with other text on the way.
    """
    spans = [
        (each, (at.lineno, at.col_offset), (at.end_lineno, at.end_col_offset))
        for each in dis.get_instructions(code)
        if (at := each.positions) and None not in at
    ]
    earlier = [span for span in spans if span[0].offset <= offset]
    if not earlier:
        return None
    _, start, end = earlier[-1]
    for each, first, last in spans[len(earlier) - 1 :]:
        if not (first <= start and end <= last) or each.opname in _JOINS_TEXT:
            continue
        if each.opname not in ("CALL", "CALL_KW"):
            return None
        parts = [part for part, begins, ends in spans if begins == first and ends < last]
        parts = [part for part in parts if part.opname != "PUSH_NULL"]
        if not parts or any(part.opname not in _LOADS_A_NAME for part in parts):
            return None
        return ".".join(str(part.argval) for part in parts)
    return None


_JOINS_TEXT = {"FORMAT_VALUE", "FORMAT_SIMPLE", "FORMAT_WITH_SPEC", "CONVERT_VALUE", "BUILD_STRING"}
_JOINS_TEXT |= {"BINARY_OP", "BUILD_TUPLE", "LOAD_CONST", "KW_NAMES", "PRECALL"}
_LOADS_A_NAME = {"LOAD_GLOBAL", "LOAD_FAST", "LOAD_DEREF", "LOAD_ATTR", "LOAD_METHOD"}


@functools.lru_cache(16)
def _parsed(source: str) -> tuple[ast.AST, set[CodeType]]:
    try:
        return ast.parse(source), set(code_objects(compile(source, "", "exec", dont_inherit=True)))
    except (SyntaxError, ValueError):
        return ast.parse(""), set()


def lines_that_assign(code: CodeType, name: str) -> list[int]:
    """Where the code assigns an attribute or a global of this name; or else where it reads one."""
    uses = [each for each in dis.get_instructions(code) if each.argval == name and each.positions]
    stores = [each for each in uses if each.opname in ("STORE_ATTR", "STORE_GLOBAL")]
    return [line_at(code, each.offset) or 0 for each in stores or uses]


def globals_not_only_called(code: CodeType) -> set[str]:
    """The global names that are used as values, as `float` is in `kind is float`."""
    steps = (each for part in code_objects(code) for each in dis.get_instructions(part))
    return {x.argval for x in steps if x.opname == "LOAD_GLOBAL" and not (x.arg or 0) & 1}


def names_on_line(code: CodeType, line: int | None) -> set[str]:
    steps = dis.get_instructions(code)
    on_it = (each for each in steps if each.positions and each.positions.lineno == line)
    return {each.argval for each in on_it if isinstance(each.argval, str)}


def line_at(code: CodeType, offset: int) -> int | None:
    return next((line for start, end, line in code.co_lines() if start <= offset < end), None)


def tests_identity(code: CodeType) -> bool:
    """Whether the code has an `is` that does more than look for None."""
    return bool(_operands(code, ("IS_OP",)))


def with_constant(code: CodeType, placeholder: str, value: object) -> CodeType:
    """The code, and all the code inside it, with `value` for a text that is written there."""

    def replaced(each: object) -> object:
        if isinstance(each, CodeType):
            return with_constant(each, placeholder, value)
        return value if type(each) is str and each == placeholder else each

    return code.replace(co_consts=tuple(map(replaced, code.co_consts)))


def numbers_in(code: CodeType) -> list[float]:
    """The numbers that are written in the code."""
    constants = (each for part in code_objects(code) for each in part.co_consts)
    return [each for each in constants if isinstance(each, int | float)]


def cells_of(function: FunctionType) -> dict[str, CellType]:
    """Where each variable that a function encloses is kept."""
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def references(function: FunctionType) -> dict[str, object]:
    """The global and enclosed variables that a function uses, with their values."""
    scope, code = function.__globals__, function.__code__
    found = {name: scope[name] for name in global_names(code) if name in scope}
    for name, cell in cells_of(function).items():
        with contextlib.suppress(ValueError):  # it has no value yet
            found[name] = cell.cell_contents
    return found


def is_plain_function(value: object) -> TypeGuard[FunctionType]:
    """Whether numba would have to compile this function from its bytecode."""
    return isinstance(value, FunctionType) and package_of(value) not in ("numpy", "numba")


def without_kernel(value: object) -> object:
    """The plain function behind a `jit.kernel`. Any other value is returned as it is."""
    return vars(value).get("kernel_of", value) if isinstance(value, FunctionType) else value


class Digest(NamedTuple):
    text: str
    is_complete: bool  # if not, it holds an address, and is good in this process only


def digest(*values: object) -> Digest:
    """A hash of these values. For functions, it covers their code and all that they use."""
    description = _description(values)
    return Digest(short_hash(description.encode()), _UNREADABLE not in description)


def fingerprint(*values: object) -> str:
    """Like `digest`, but the same in every process: what cannot be read counts by name only."""
    return short_hash(re.sub(r" at 0x\w+", "", _description(values)).encode())


def short_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _description(values: tuple[object, ...]) -> str:
    return repr([part for value in values for part in _describe(value, seen=[])])


def _describe(value: object, seen: list[FunctionType]) -> Iterator[object]:
    """Everything about `value` that compiled code would freeze."""
    if hasattr(value, "py_func"):  # a numba function, with options such as fastmath
        options = compat.options_of_numba_function(value)
        yield (_UNREADABLE, f" at {id(value):#x}") if options is None else _stable_repr(options)
        value = value.py_func
    if is_plain_function(value):
        yield from _describe_function(value, seen)
    elif isinstance(value, tuple):
        names = type(value).__name__, getattr(value, "_fields", None)
        yield names, [list(_describe(item, seen)) for item in value]
    elif hasattr(value, "__name__"):
        yield value.__name__, getattr(value, "_fields", None)
        yield _stable_repr(getattr(value, "_field_defaults", None))
        if not _is_known_by_name(value):
            yield _UNREADABLE, f" at {id(value):#x}"
    elif hasattr(value, "tobytes"):
        yield short_hash(value.tobytes()), repr(value), getattr(value, "shape", ())
    else:
        yield _stable_repr(value)
        if not _is_built_into_numba(type(value)):
            yield _UNREADABLE


def _describe_function(function: FunctionType, seen: list[FunctionType]) -> Iterator[object]:
    if function in seen:
        yield seen.index(function)
        return
    seen.append(function)
    yield function.__name__, list(_describe(function.__defaults__, seen))
    yield getattr(function, "allocates", None)
    for code in code_objects(function.__code__):
        constants = [each for each in code.co_consts if not isinstance(each, CodeType)]
        yield code.co_code, code.co_names, code.co_varnames, _stable_repr(constants)
    for reference in references(function).values():
        for each in _with_attributes(reference, all_names(function.__code__)):
            yield from _describe(without_kernel(each), seen)


def _is_built_into_numba(code: object) -> bool:
    return package_of(code).lstrip("_") in _BUILT_INTO_NUMBA  # `_operator` is `operator` in C


def _is_known_by_name(value: object) -> bool:
    """A user's enum, ufunc or compiled class may change and keep its name."""
    if isinstance(value, ModuleType) or hasattr(value, "_fields"):
        return True
    if package_of(type(value)) == "numba":
        return False
    if isinstance(value, type) and dataclasses.is_dataclass(value):
        return True  # numba cannot compile it, so only code that runs as Python uses it
    has_module = getattr(value, "__module__", None)
    return _is_built_into_numba(value if has_module else type(getattr(value, "__self__", value)))


def _stable_repr(value: object) -> str:
    """A repr that is the same in every process, which the order of a set is not."""
    if isinstance(value, set | frozenset):
        return repr(sorted(map(_stable_repr, value)))
    if isinstance(value, dict | list | tuple):
        return repr(list(map(_stable_repr, value.items() if isinstance(value, dict) else value)))
    return repr(value)


def _with_attributes(value: object, names: tuple[str, ...]) -> list[object]:
    """`value`; and of a module, as in `config.WEIGHTS`, the attributes that are named."""
    found = [value]
    for each in found:
        if isinstance(each, ModuleType) and not _is_built_into_numba(each):
            attributes = (vars(each)[name] for name in names if name in vars(each))
            found += [new for new in attributes if not any(new is old for old in found)]
    return found
