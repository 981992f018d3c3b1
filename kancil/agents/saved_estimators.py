"""Estimators inside a saved agent. skops stores their data, and never code."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

TRUSTED_PACKAGES = ("kancil.components.", "sklearn.", "scipy.sparse.")
TRUSTED_NAMES = ("numpy.dtype",)


def dumps(estimator: Any) -> bytes:
    import skops.io  # slow to import, and most agents hold no estimator

    try:
        return skops.io.dumps(estimator)
    except skops.io.exceptions.UnsupportedTypeException as error:
        raise ValueError(f"{estimator!r} cannot be saved: {error}") from error


def loads(data: bytes, trusted: Sequence[Any]) -> Any:
    import skops.io

    allowed = {
        each if isinstance(each, str) else f"{each.__module__}.{each.__name__}" for each in trusted
    }
    needed = skops.io.get_untrusted_types(data=data)
    if unknown := [name for name in needed if name not in allowed and not _is_known(name)]:
        raise UntrustedError(
            f"it needs code from outside Kancil and scikit-learn. If that code is yours, pass "
            f"trusted={unknown} to kancil.load."
        )
    return skops.io.loads(data, trusted=needed)


class UntrustedError(ValueError):
    """The file names a class that the user has not vouched for."""


def _is_known(name: str) -> bool:
    """A class that a trusted package defines, not something that it merely imports."""
    if not name.startswith(TRUSTED_PACKAGES):
        return name in TRUSTED_NAMES
    module, _, attribute = name.rpartition(".")
    try:
        found = getattr(import_module(module), attribute, None)
    except ImportError:
        return False
    return isinstance(found, type) and found.__module__.startswith(TRUSTED_PACKAGES)
