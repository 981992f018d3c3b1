"""What can be wrong with a single call of `step` or `reset`."""

import math
import reprlib
import traceback
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from kancil.code import is_users_file
from kancil.inspection.contract import Observation
from kancil.inspection.spaces import as_rows, bounds, is_numeric

CRASH, OUTSIDE_SPACE, BAD_REWARD = "crash", "outside-space", "bad-reward"


class Fault(NamedTuple):
    kind: str
    what: str  # it finishes the sentence "The step ..."
    cause: str  # the same for faults that one edit would mend
    is_fatal: bool = False  # the episode cannot go on


def place_of(error: BaseException) -> str:
    """The last line of the user's code that it passed, in brackets; or nothing."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [each for each in frames if is_users_file(each.filename)]
    theirs = [each for each in theirs if not each.filename.endswith(".pyx")]  # as NumPy's draws are
    return f" ({Path(theirs[-1].filename).name}, line {theirs[-1].lineno})" if theirs else ""


def crash(error: BaseException) -> Fault:
    name, place = type(error).__name__, place_of(error)
    message = f": {str(error)[:200]}" if str(error) else ""
    return Fault(CRASH, f"raises {name}{message}{place}", name + place, True)


def is_one_number(reward: Any) -> bool:
    return hasattr(reward, "__float__") and not isinstance(reward, str) and np.size(reward) == 1


def fault_in(space: gym.Space, observation: Observation, reward: Any) -> Fault | None:
    is_inside = _contains(space, observation)
    if is_inside and type(reward) in (int, float) and math.isfinite(reward):
        return None
    shown = " ".join(reprlib.repr(observation).split())
    if not is_inside and not _has_fitting_numbers(space, observation):
        what = f"gives the observation {shown}, which is not in {space}"
        return Fault(OUTSIDE_SPACE, what, "value", True)
    if not (is_one_number(reward) and np.isfinite(np.asarray(reward, float)).all()):
        return Fault(BAD_REWARD, f"gives the reward {reprlib.repr(reward)}", repr(reward)[:30])
    kind = getattr(observation, "dtype", type(observation).__name__)
    what = f"gives the observation {shown}, whose type ({kind}) or shape is not that of {space}"
    return None if is_inside else Fault(OUTSIDE_SPACE, what, "type")


def _contains(space: gym.Space, observation: Observation) -> bool:
    if type(observation) is int and type(space) is gym.spaces.Discrete:
        return bool(space.start <= observation < space.start + space.n)
    try:
        with warnings.catch_warnings(action="ignore"):
            return bool(space.contains(observation))
    except (TypeError, ValueError, OverflowError):
        return False


def _has_fitting_numbers(space: gym.Space, observation: Observation) -> bool:
    if not is_numeric(space):
        return False
    try:
        (row,) = as_rows(space, observation)
    except ValueError:
        return False
    low, high, whole = bounds(space)
    slack = np.where(whole, 0, 1e-6 * np.abs(np.nan_to_num(row)))  # the bounds may be float32
    return bool(
        ((low <= row + slack) & (row - slack <= high) & ~(whole & (row != row.round()))).all()
    )
