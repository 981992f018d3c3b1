"""Sampling from a model. Environments and compiled learners draw in the very same way."""

from typing import NamedTuple

import numpy as np

from kancil.inspection.outcomes import Outcomes


def sample_outcome(outcomes: Outcomes, row: int, rng: np.random.Generator) -> int:
    """The index of one outcome of this row."""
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
