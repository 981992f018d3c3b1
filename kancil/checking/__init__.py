"""Finding the faults in a user's environment or algorithm, and proving them."""

from typing import TYPE_CHECKING

from kancil.checking.findings import Check, Finding
from kancil.lazy import importer

if TYPE_CHECKING:
    from kancil.checking.algorithms.check import check_algorithm
    from kancil.checking.environments.check import check_env
    from kancil.checking.homework import check_files

__all__ = ["Check", "Finding", "check_algorithm", "check_env", "check_files"]

# Each student's file has a process of its own, which should start quickly.
_HOMES = {
    "check_algorithm": "algorithms.check",
    "check_env": "environments.check",
    "check_files": "homework",
}

__getattr__ = importer(__name__, _HOMES)
