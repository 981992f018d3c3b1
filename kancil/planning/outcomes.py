"""Sampling from a model. Environments and compiled learners draw in the very same way."""

from typing import NamedTuple

import numpy as np

from kancil.inspection.outcomes import Outcomes

# Going through so few outcomes is quicker than a stop that the processor cannot foresee.
FEW = 4


def sample_outcome(outcomes: Outcomes, row: int, rng: np.random.Generator) -> int:
    """The index of one outcome of this row."""
    index, last = outcomes.offsets[row], outcomes.offsets[row + 1] - 1
    if index == last:
        return index
    left, chosen = rng.random(), index
    while index < last and ((last - index < FEW) | (left >= 0)):
        left -= outcomes.probabilities[index]
        chosen, index = chosen + (left >= 0), index + 1
    return chosen


class Starts(NamedTuple):
    """The states in which an episode can begin, with their cumulative probabilities."""

    states: np.ndarray
    cumulative: np.ndarray


def sample_start(starts: Starts, rng: np.random.Generator) -> int:
    return starts.states[np.searchsorted(starts.cumulative[:-1], rng.random(), side="right")]
