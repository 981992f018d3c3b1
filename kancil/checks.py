"""Checks on what users pass in. Each raises a ValueError that names the cause."""

import math
import sys
from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

_LARGEST = sys.float_info.max


class NewerFormatError(ValueError):
    """A later release of Kancil wrote the file."""


def unknown(kind: str, name: object, choices: Iterable[str]) -> ValueError:
    """The error for a mistyped name: it suggests the nearest choice, or lists them all."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(str(name).lower(), by_lower_case, n=1)
    if nearest:
        return ValueError(f"Unknown {kind} {name!r}. Did you mean {by_lower_case[nearest[0]]!r}?")
    listing = ", ".join(by_lower_case.values()) or "(there are none)"
    return ValueError(f"Unknown {kind} {name!r}. Choose from: {listing}.")


def one_of(kind: str, name: object, choices: Iterable[str]) -> str:
    choices = list(choices)
    if name not in choices:
        raise unknown(kind, name, choices)
    return name


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """`value` as a finite float from `low` to `high`, both included."""
    if type(value) is float and low <= value <= high and math.isfinite(value):
        return value
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if is_number and not isinstance(value, int):
        value = float(value)
    if not (is_number and max(low, -_LARGEST) <= value <= min(high, _LARGEST)):
        raise ValueError(f"{name} must be a number{_range(low, high)}, not {value!r}.")
    return float(value)


def whole_number(name: str, value: Any, low: float = 0, high: float = math.inf) -> int:
    """`value` as an int from `low` to `high`, both included. 1e6 counts as whole."""
    if type(value) is int and low <= value <= high:
        return value
    is_whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not (is_whole and low <= value <= high):
        raise ValueError(f"{name} must be a whole number{_range(low, high)}, not {value!r}.")
    return int(value)


def flag(name: str, value: object) -> bool:
    """Any word, "no" included, would otherwise count as true."""
    if isinstance(value, str) or value not in (True, False):
        raise ValueError(f"{name} must be true or false, not {value!r}.")
    return bool(value)


def readable_version(what: str, version: Any, newest: int) -> int:
    """The format version of a saved file, unless a later Kancil wrote it."""
    if whole_number("version", version, 1) > newest:
        raise NewerFormatError(
            f"{what} has format version {version}, and this Kancil reads up to version {newest}. "
            "Upgrade Kancil to open it."
        )
    return int(version)


def _range(low: float, high: float) -> str:
    if high < math.inf:
        return f" from {low:,.12g} to {high:,.12g}"
    return f" of at least {low:,.12g}" if low > -math.inf else ""
