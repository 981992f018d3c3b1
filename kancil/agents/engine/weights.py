"""Weights on sparse features, for linear values and for rules that reach back to earlier states.

A table is the special case with one feature for each row. So such a rule is written once, with
these functions, and runs on both.
"""

from typing import NamedTuple

import numpy as np

# Compiled code must otherwise check whether each index counts from the end.
unsigned = np.uintp


class Features(NamedTuple):
    """x(s) for each observation that has a code. `step.seen` is such a code."""

    indices: np.ndarray  # for each code, which features are active
    amounts: np.ndarray  # and how much
    scales_alpha: bool  # whether a step size is divided by x · x, as in Sutton and Barto (9.19)
    are_binary: bool = False  # every amount is 1, as with tiles


class Weights(NamedTuple):
    w: np.ndarray  # features × columns
    x: Features


def amount(x: Features, seen: int, i: int) -> float:
    return 1.0 if x.are_binary else x.amounts[seen, i]


def dot(w: np.ndarray, x: Features, seen: int, column: int) -> float:
    """w[:, column] · x(seen): the value of that observation."""
    one = other = 0.0  # two sums, which the processor can work on at once
    for i in range(x.indices.shape[1]):
        one, other = other, one + w[unsigned(x.indices[seen, i]), column] * amount(x, seen, i)
    return one + other


def add(w: np.ndarray, x: Features, seen: int, column: int, times: float) -> None:
    """w[:, column] += times × x(seen)."""
    for i in range(x.indices.shape[1]):
        w[unsigned(x.indices[seen, i]), column] += times * amount(x, seen, i)


def step_size(alpha: float, x: Features, seen: int) -> float:
    """The alpha of the textbook's formulas."""
    if not x.scales_alpha:
        return alpha
    if x.are_binary:
        return alpha / x.indices.shape[1]
    squared_length = 1e-12
    for i in range(x.amounts.shape[1]):
        squared_length += x.amounts[seen, i] * x.amounts[seen, i]
    return alpha / squared_length


def move_towards(weights: Weights, seen: int, column: int, target: float, alpha: float) -> None:
    """w += alpha [target - w · x] x. Sutton and Barto (9.7)."""
    w, x = weights
    value = dot(w, x, seen, column)
    if value > -np.inf:  # a mask may have changed since it was seen
        add(w, x, seen, column, step_size(alpha * (target - value), x, seen))
