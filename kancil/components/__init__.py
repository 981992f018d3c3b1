"""The classic supervised, neural and clustering algorithms, as scikit-learn estimators."""

from importlib import import_module
from typing import Any

from kancil.components.catalogue import COMPONENTS, make_component, names_for

_HOMES = {name: entry.module for entry in COMPONENTS.values() for name in entry[1:] if name}

__all__ = ["COMPONENTS", "make_component", "names_for", *_HOMES]


def __getattr__(name: str) -> Any:
    """Import on first use: scikit-learn and statsmodels take seconds to load."""
    if name not in _HOMES:
        raise AttributeError(f"module 'kancil.components' has no attribute {name!r}")
    return getattr(import_module(f"kancil.components.{_HOMES[name]}"), name)
