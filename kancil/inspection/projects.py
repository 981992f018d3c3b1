"""The project around a user's file: its packages, and the folders that its imports start from."""

import ast
import contextlib
import stat
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import PathFinder
from pathlib import Path
from sys import stdlib_module_names
from typing import NamedTuple, TypeVar

from kancil.code import KNOWN_LIBRARIES

Result = TypeVar("Result")
ROOT_MARKS = (".git", "pyproject.toml", "setup.py", "setup.cfg")
_LIBRARIES = stdlib_module_names | KNOWN_LIBRARIES | {"kancil"}  # these are never in a project


class Project(NamedTuple):
    packages: tuple[Path, ...]  # those that hold the file, the outermost first
    import_folders: tuple[Path, ...]
    data_folders: tuple[Path, ...]  # where its author may have stood, the nearest first


def project_of(file: Path) -> Project:
    packages, nearby = _packages_around(file), folders_above(file)
    folders = [packages[0].parent if packages else file.parent]
    places = [place for each in (*nearby, Path.cwd()) for place in (each, each / "src")]
    files = [file, *(package / "__init__.py" for package in packages)]
    met = set(files)
    for each in files:  # it grows, as the project's other files have imports too
        for folder, imported in _imported_by(each, [*folders, *places]):
            if folder and folder not in folders:
                folders.append(folder)
            if imported not in met:
                met.add(imported)
                files.append(imported)
    return Project(packages, tuple(dict.fromkeys([*folders, file.parent])), nearby)


def where_its_files_are(action: Callable[[], Result], folders: Sequence[Path]) -> Result:
    """Do it in the current folder or, if it misses a file there, in the first that serves."""
    try:
        return action()
    except FileNotFoundError:
        for folder in folders:
            with contextlib.suppress(FileNotFoundError), contextlib.chdir(folder):
                return action()
        raise


def _packages_around(file: Path) -> tuple[Path, ...]:
    """A folder is a package if it has an `__init__.py`, or if a relative import reaches it."""
    depth = max((level for level, _ in _imports(file)), default=0)
    packages: list[Path] = []
    for folder in file.parents[:-1]:
        is_package = folder.name.isidentifier() and (folder / "__init__.py").is_file()
        if not is_package and len(packages) >= depth:
            break
        packages.insert(0, folder)
    return tuple(packages)


def folders_above(file: Path) -> tuple[Path, ...]:
    """Up to the project's root. A folder such as /tmp, where anyone may put code, is not in it."""
    folders = [file.parent]
    for folder in file.parents[1:-1]:
        is_past_root = any((folders[-1] / mark).exists() for mark in ROOT_MARKS)
        if is_past_root or folder.stat().st_mode & stat.S_ISVTX:
            break
        folders.append(folder)
    return tuple(folders)


def _imported_by(file: Path, places: list[Path]) -> Iterator[tuple[Path | None, Path]]:
    """The project's files that this one imports, each with the folder that must be on the path."""
    for level, parts in _imports(file):
        if level:
            yield from ((None, each) for each in _files(file.parents[:level][-1], parts))
        elif parts[0] not in _LIBRARIES:
            # An installed package gives way only to what lies beside the file or its package.
            for place in places[:1] if _is_installed(parts[0]) else places:
                if found := _files(place, parts):
                    yield from ((place, each) for each in found)
                    break


def _is_installed(name: str) -> bool:
    spec = PathFinder.find_spec(name)
    return bool(spec and {"site-packages", "dist-packages"} & set(Path(spec.origin or "").parts))


def _files(folder: Path, parts: list[str]) -> list[Path]:
    """Those that importing this dotted name from this folder would run."""
    stems = [folder.joinpath(*parts[: count + 1]) for count in range(len(parts))]
    files = (file for stem in stems for file in (stem / "__init__.py", Path(f"{stem}.py")))
    return [file for file in files if file.is_file()]


def _imports(file: Path) -> Iterator[tuple[int, list[str]]]:
    """For each imported name: how many dots it begins with, and its parts."""
    try:
        tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return  # running it will say what is wrong
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = node.module.split(".") if node.module else []
            yield from ((node.level, [*module, alias.name]) for alias in node.names)
