"""Finding a class or a function in a user's file or module, by the name that they type."""

import contextlib
import hashlib
import importlib
import inspect
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import gymnasium as gym

from kancil.checks import unknown
from kancil.code import is_users_file
from kancil.inspection.api import looks_like_env
from kancil.inspection.faults import place_of
from kancil.inspection.old_gym import old_gym
from kancil.inspection.projects import Project, folders_above, project_of, where_its_files_are

FACTORIES = ("make_env", "make", "create_env")
asked_for: set[str] = set()  # the files and modules that this process has run
_added_folders: set[str] = set()  # to `sys.path`


def split_name(name: str) -> tuple[str, str]:
    """Split a name such as `shop.py:Shop` into the file or module, and what follows the colon."""
    place, colon, member = name.rpartition(":")
    return (place, member) if colon and not name.lower().endswith(".py") else (name, "")


def load_module(place: str) -> ModuleType:
    """A file, or a module that is installed or is in the current folder."""
    asked_for.add(place)
    is_file = place.lower().endswith(".py")
    path = _path_of(place)
    if is_file and not path.is_file():
        raise ValueError(f"There is no file {place}.")
    project = project_of(path) if is_file else Project((), (Path.cwd(),), ())
    _forget_namesakes(project)
    before = set(sys.modules)

    def run() -> ModuleType:
        return _run(path, project.packages) if is_file else importlib.import_module(place)

    try:
        with _importing_from(project.import_folders), old_gym(), _own_arguments(path):
            module = where_its_files_are(run, project.data_folders)
    except (Exception, SystemExit) as error:
        advice = _advice(error)
        raise ValueError(f"Cannot import {place}: {described(error)}{advice}") from error
    for name in set(sys.modules) - before | {module.__name__}:
        file = getattr(sys.modules[name], "__file__", None)
        is_inside = file and any(map(Path(file).is_relative_to, project.import_folders))
        if is_inside and is_users_file(file):
            cloudpickle.register_pickle_by_value(sys.modules[name])  # workers have not got it
    return module


def data_folders(place: str) -> tuple[Path, ...]:
    """Where the code of this file may expect its data files to be."""
    return folders_above(_path_of(place)) if place.lower().endswith(".py") else ()


def find_member(module: ModuleType, member: str, place: str) -> Callable[..., Any]:
    if not callable(found := getattr(module, member, None)):
        names = [name for name, value in vars(module).items() if _is_defined_in(module, value)]
        raise unknown(f"class or function of {place},", member, names)
    return found


def find_environment(module: ModuleType, place: str) -> Callable[..., gym.Env]:
    """The one environment in a file."""
    defined = {name: value for name, value in vars(module).items() if _is_defined_in(module, value)}
    classes = [cls for cls in dict.fromkeys(defined.values()) if _is_environment_class(cls)]
    gymnasium_classes = [cls for cls in classes if issubclass(cls, gym.Env)]
    factories = [defined[name] for name in FACTORIES if name in defined]
    found = gymnasium_classes or classes or factories
    if len(found) == 1:
        return found[0]
    if not found:
        raise ValueError(
            f"{place} defines no class with `reset` and `step`. Name one: {place}:NAME"
        )
    names = ", ".join(each.__name__ for each in found)
    raise ValueError(f"{place} defines {names}. Say which, as in {place}:{found[-1].__name__}")


def _is_environment_class(value: object) -> bool:
    if not isinstance(value, type) or inspect.isabstract(value):
        return False
    return looks_like_env(value) and not issubclass(value, gym.Wrapper)


def described(error: BaseException) -> str:
    """An error in a user's code, with the last line of theirs that it passed."""
    return f"{type(error).__name__}: {error}{place_of(error)}"


def _advice(error: BaseException) -> str:
    if not isinstance(error, ModuleNotFoundError) or "." in (error.name or "."):
        return ""
    return ". It is not in the file's project. Install it, or add its folder to PYTHONPATH."


def _path_of(place: str) -> Path:
    return Path(os.path.normpath(Path(place).expanduser().absolute()))


def _run(path: Path, packages: Sequence[Path]) -> ModuleType:
    """Run the file afresh, unless its package has just done so."""
    before, package, failures = dict(sys.modules), "", []
    for folder in packages:
        package = _package_name(folder, package)
        if package not in sys.modules and (failure := _import_package(package, folder)):
            failures.append(failure)
    name = f"{package}.{path.stem}".removesuffix(".__init__") if package else path.stem
    if not path.stem.isidentifier() or (not package and _belongs_to_another(name, path)):
        name = f"{package}.{_made_up_name(path.read_bytes())}".lstrip(".")
    is_fresh = name in sys.modules and name not in before and not failures
    module = sys.modules[name] if is_fresh else _executed(name, path)
    for failure in failures:
        warnings.warn(failure, stacklevel=1)
    return module


def _package_name(folder: Path, parent: str) -> str:
    if folder.name.isidentifier() and (parent or not _is_another_package(folder.name, folder)):
        return f"{parent}.{folder.name}".lstrip(".")
    return f"{parent}.{_made_up_name(bytes(folder))}".lstrip(".")


def _import_package(name: str, folder: Path) -> str | None:
    """Why its `__init__.py` failed, if it did. The file that was asked for may do without it."""
    failure = None
    if (start := folder / "__init__.py").is_file():
        try:
            _executed(name, start)
            return None
        except FileNotFoundError:
            raise  # it may work from another folder
        except (Exception, SystemExit) as error:
            failure = f"{start} was left out: {described(error)}"
    spec = ModuleSpec(name, None, is_package=True)
    spec.submodule_search_locations = [str(folder)]
    _enter(module_from_spec(spec))
    return failure


def _executed(name: str, path: Path) -> ModuleType:
    spec = spec_from_file_location(name, path.with_suffix(".py"))
    assert spec is not None
    _enter(module := module_from_spec(spec))
    try:
        exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
    except BaseException:
        sys.modules.pop(name, None)
        raise
    return module


def _enter(module: ModuleType) -> None:
    sys.modules[module.__name__] = module
    parent, _, name = module.__name__.rpartition(".")
    if parent:
        vars(sys.modules[parent]).setdefault(name, module)


def _made_up_name(content: bytes) -> str:
    return f"users_{hashlib.sha256(content).hexdigest()[:8]}"


def _is_another_package(name: str, folder: Path) -> bool:
    if name in sys.modules:
        return str(folder) not in getattr(sys.modules[name], "__path__", ())
    spec = find_spec(name)
    return spec is not None and str(folder) not in (spec.submodule_search_locations or ())


def _belongs_to_another(name: str, path: Path) -> bool:
    if name in sys.modules:
        return getattr(sys.modules[name], "__file__", None) != str(path)
    spec = find_spec(name)
    return spec is not None and spec.origin != str(path)


def _forget_namesakes(project: Project) -> None:
    """Two projects may each have a `settings.py`. This one must not get that of the last."""
    folders = list(map(str, project.import_folders))
    others = _added_folders - set(folders)
    importlib.invalidate_caches()
    namesakes = {
        name
        for name, module in list(sys.modules.items() if others else ())
        if "." not in name and _homes(module) & others and PathFinder.find_spec(name, folders)
    }
    for name in [name for name in sys.modules if name.partition(".")[0] in namesakes]:
        del sys.modules[name]


def _homes(module: ModuleType) -> set[str]:
    """The folders on the path in which this top-level module or package was found."""
    names = getattr(module, "__dict__", {})
    return {
        str(Path(each).parent) for each in names.get("__path__") or [names.get("__file__") or ""]
    }


@contextlib.contextmanager
def _importing_from(project_folders: Sequence[Path]) -> Iterator[None]:
    """The project comes before installed packages. Afterwards it must not hide any of ours."""
    folders = [str(each) for each in project_folders]
    folders = [each for each in folders if each in _added_folders or each not in sys.path]
    _added_folders.update(folders)
    rest = [each for each in sys.path if each not in folders]
    is_later = [each.endswith("-packages") or each in _added_folders for each in rest]
    place = [*is_later, True].index(True)
    sys.path[:] = [*rest[:place], *folders, *rest[place:]]
    try:
        yield
    finally:
        ours = [each for each in sys.path if each not in _added_folders]
        sys.path[:] = ours + [each for each in sys.path if each in _added_folders]


@contextlib.contextmanager
def _own_arguments(path: Path) -> Iterator[None]:
    """The argument parser of a user's file must not see our arguments."""
    arguments, sys.argv = sys.argv, [str(path)]
    try:
        yield
    finally:
        sys.argv = arguments


def _is_defined_in(module: ModuleType, value: object) -> bool:
    is_code = isinstance(value, type) or inspect.isfunction(value)
    return is_code and value.__module__ == module.__name__
