"""Turning a table into the input and target patterns that a network learns from."""

import numpy as np
from sklearn.utils.multiclass import check_classification_targets

from kancil.checks import one_of

# "On" is 1 in both codings, so the value of "off" is all that tells them apart.
OFF = {"binary": 0.0, "bipolar": -1.0}
TEXTBOOK_ROWS = 16


def off_value(kind: str, coding: str) -> float:
    return OFF[one_of(kind, coding, OFF)]


def scaling(columns: np.ndarray, wanted: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each column's centre and spread. A column of only -1, 0 and 1 is left as it is."""
    is_left = np.isin(columns, (-1, 0, 1)).all(axis=0) | (not wanted)
    centre, spread = columns.mean(axis=0), columns.std(axis=0)
    is_constant = spread <= 1e-12 * np.abs(centre)
    return np.where(is_left, 0, centre), np.where(is_left | is_constant, 1, spread)


def is_on(name: str, setting: bool | str, automatic: bool) -> bool:
    if setting not in (True, False, "auto"):
        raise ValueError(f"{name} must be True, False or 'auto', not {setting!r}.")
    return automatic if setting == "auto" else bool(setting)


def is_shuffled(setting: bool | str, n_rows: int) -> bool:
    """An exercise keeps its order. Real tables are often sorted, which slows online learning."""
    return is_on("shuffle", setting, automatic=n_rows > TEXTBOOK_ROWS)


def with_bias(inputs: np.ndarray) -> np.ndarray:
    """A bias is the weight of one more input, the last, that is always 1."""
    patterns = np.ones((len(inputs), inputs.shape[1] + 1))
    patterns[:, :-1] = inputs
    return patterns


def classes_of(y: np.ndarray) -> np.ndarray:
    check_classification_targets(y)
    return np.unique(y)


def class_targets(y: np.ndarray, classes: np.ndarray, off: float) -> np.ndarray:
    """One output unit a class, but two classes share one, which is on for the second."""
    is_member = y[:, None] == classes
    if not is_member.any(axis=1).all():
        raise ValueError(f"Every label must be one of the fitted classes, {classes.tolist()}.")
    return np.where(is_member[:, 1:] if len(classes) == 2 else is_member, 1.0, off)
