"""The classic supervised, neural and clustering algorithms, as scikit-learn estimators."""

from kancil.components.catalogue import COMPONENTS, make_component, names_for
from kancil.lazy import importer

_HOMES = {name: entry.module for entry in COMPONENTS.values() for name in entry[1:] if name}

__all__ = ["COMPONENTS", "make_component", "names_for", *_HOMES]

__getattr__ = importer(__name__, _HOMES)
