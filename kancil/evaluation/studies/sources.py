"""Telling one program from another, by its source files and the versions of its libraries."""

import ast
import functools
import sys
from collections.abc import Iterable, Iterator, Mapping
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import FunctionType

from kancil.code import Owner, is_users_file, owner_of, package_of, short_hash


def describe_code(values: Iterable[object]) -> dict[str, str]:
    """For the modules that define these things, and all that they import: a digest or a version."""
    waiting = list(dict.fromkeys(_modules_of(values)))
    found: dict[str, str] = {}
    for name in waiting:
        module = sys.modules.get(name)
        file = getattr(module, "__file__", None)
        if not file or owner_of(module) in (Owner.KANCIL, Owner.STANDARD_LIBRARY):
            continue
        path = Path(file)
        if not is_users_file(file):
            found[package_of(module)] = version_of(package_of(module))
        elif path.suffix == ".py" and path.is_file():
            source = path.read_bytes().replace(b"\r\n", b"\n")
            found[path.name if name == "__main__" else name] = short_hash(source)
            imported = _imports(source, getattr(module, "__package__", None))
            waiting += [each for each in dict.fromkeys(imported) if each not in waiting]
    return dict(sorted(found.items()))


@functools.cache
def kancils_source() -> str:
    files = sorted(Path(__file__).parents[2].rglob("*.py"))
    return short_hash(b"".join(file.read_bytes().replace(b"\r\n", b"\n") for file in files))


@functools.cache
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
            yield from (name for name in names if node in tree.body or _import_if_users(name))


def _import_if_users(name: str) -> bool:
    """Import it now, so that the digest is the same before and after the function has run."""
    try:
        file = getattr(find_spec(name.partition(".")[0]), "origin", None) or ""
        return Path(file).is_file() and is_users_file(file) and bool(import_module(name))
    except (ImportError, ValueError):
        return False
