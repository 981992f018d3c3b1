"""Scoring agents against the optimum, and studying them over seeds and settings."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kancil.evaluation.scoring import Score, Scorer, score

if TYPE_CHECKING:
    from kancil.evaluation.studies.comparison import Comparison, compare
    from kancil.evaluation.studies.sweep_file import read_sweep
    from kancil.evaluation.studies.sweeps import Sweep, sweep
    from kancil.evaluation.studies.tables import load_results

__all__ = [
    "Comparison",
    "Score",
    "Scorer",
    "Sweep",
    "compare",
    "load_results",
    "read_sweep",
    "score",
    "sweep",
]

_HOMES = {
    "Comparison": "comparison",
    "compare": "comparison",
    "Sweep": "sweeps",
    "sweep": "sweeps",
    "read_sweep": "sweep_file",
    "load_results": "tables",
}


def __getattr__(name: str) -> Any:
    """Import on first use: a worker needs no pandas, and starts sooner without it."""
    if name not in _HOMES:
        raise AttributeError(f"module 'kancil.evaluation' has no attribute {name!r}")
    return getattr(import_module(f"kancil.evaluation.studies.{_HOMES[name]}"), name)
