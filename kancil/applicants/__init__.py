"""An office's table of applicants: reading it, recommending, and the report."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kancil.applicants.recommendation import Recommendation
    from kancil.applicants.recommending import recommend

__all__ = ["Recommendation", "recommend"]

_MODULES = {"Recommendation": "recommendation", "recommend": "recommending"}


def __getattr__(name: str) -> Any:
    """Loaded on first use, so that reading a table does not import scikit-learn."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
