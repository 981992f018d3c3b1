"""Telling one program from another, by its source files and the versions of its libraries."""

import ast
import functools
import hashlib
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import FunctionType

_INSTALLED = [Path(sysconfig.get_path(kind)) for kind in ("stdlib", "purelib", "platlib")]


def describe_code(values: Iterable[object]) -> dict[str, str]:
    """For the modules that define these things, and all that they import: a digest or a version."""
    waiting, found = list(dict.fromkeys(_modules_of(values))), dict[str, str]()
    for name in waiting:
        package, file = name.partition(".")[0], getattr(sys.modules.get(name), "__file__", None)
        if package == "kancil" or package in sys.stdlib_module_names or not file:
            continue
        path = Path(file)
        if "site-packages" in path.parts or any(map(path.is_relative_to, _INSTALLED)):
            found[package] = version_of(package)
        elif path.suffix == ".py" and path.is_file():
            source = path.read_bytes().replace(b"\r\n", b"\n")
            found[path.name if name == "__main__" else name] = _digest(source)
            imported = _imports(source, getattr(sys.modules[name], "__package__", None))
            waiting += [each for each in dict.fromkeys(imported) if each not in waiting]
    return dict(sorted(found.items()))


@functools.cache
def kancils_source() -> str:
    files = sorted(Path(__file__).parents[2].rglob("*.py"))
    return _digest(b"".join(file.read_bytes().replace(b"\r\n", b"\n") for file in files))


def version_of(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return str(getattr(sys.modules.get(package), "__version__", "unknown"))


def _modules_of(values: Iterable[object], depth: int = 3) -> Iterator[str]:
    for value in values:
        if isinstance(value, Mapping | list | tuple) and depth and len(value) < 100:
            yield from _modules_of(
                value.values() if isinstance(value, Mapping) else value, depth - 1
            )
        elif isinstance(value, FunctionType):
            yield str(value.__module__)
        else:
            cls = value if isinstance(value, type) else type(value)
            yield from (base.__module__ for base in cls.__mro__)


def _imports(source: bytes, package: str | None) -> Iterator[str]:
    """Those at the top level, and those inside functions that lead to the user's own files."""
    try:
        tree = ast.parse(source)
    except SyntaxError:  # it is being edited, which its digest shows
        return
    for node in ast.walk(tree):
        names = [alias.name for alias in getattr(node, "names", ()) if isinstance(alias, ast.alias)]
        if isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names = [module, *(f"{module}.{name}" for name in names)]
        if names:
            yield from (name for name in names if node in tree.body or _is_users(name))


def _is_users(name: str) -> bool:
    """It is imported now, so that the digest does not depend on whether the function has run."""
    try:
        origin = Path(getattr(find_spec(name.partition(".")[0]), "origin", None) or "")
        is_theirs = origin.is_file() and not any(map(origin.is_relative_to, _INSTALLED))
        return is_theirs and "site-packages" not in origin.parts and bool(import_module(name))
    except (ImportError, ValueError):
        return False


def _digest(source: bytes) -> str:
    return hashlib.sha256(source).hexdigest()[:16]
