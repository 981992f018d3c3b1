"""Public names that are imported on first use, which keeps start-up quick."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any


def importer(package: str, homes: dict[str, str]) -> Callable[[str], Any]:
    """A package's `__getattr__`, for its submodules and for the names that `homes` places."""

    def find(name: str) -> Any:
        if name in homes:
            return getattr(import_module(f"{package}.{homes[name]}"), name)
        if name.isidentifier() and not name.startswith("_") and find_spec(f"{package}.{name}"):
            return import_module(f"{package}.{name}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find
