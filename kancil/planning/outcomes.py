"""The sparse table of what each action can lead to, and sampling from it."""

from typing import NamedTuple

import numpy as np


class Outcomes(NamedTuple):
    """Every outcome of every action, in flat arrays.

    Action a in state s has row `s * n_actions + a`, whose outcomes lie from `offsets[row]` up to
    `offsets[row + 1]`. A next state may occur twice in a row, with different rewards.
    """

    offsets: np.ndarray  # int64
    next_states: np.ndarray  # int32
    probabilities: np.ndarray  # float64, all above zero
    rewards: np.ndarray  # float64
    terminated: np.ndarray  # bool: the episode ends, whatever the next state's own rows say


def sample_outcome(outcomes: Outcomes, row: int, rng: np.random.Generator) -> int:
    """The index of one outcome of this row. Environments and compiled learners both call this."""
    index, last = outcomes.offsets[row], outcomes.offsets[row + 1] - 1
    if index < last:
        left = rng.random() - outcomes.probabilities[index]
        while left >= 0 and index < last:
            index += 1
            left -= outcomes.probabilities[index]
    return index


class Starts(NamedTuple):
    """The states in which an episode can begin, with their cumulative probabilities."""

    states: np.ndarray
    cumulative: np.ndarray


def sample_start(starts: Starts, rng: np.random.Generator) -> int:
    return starts.states[np.searchsorted(starts.cumulative[:-1], rng.random(), side="right")]
