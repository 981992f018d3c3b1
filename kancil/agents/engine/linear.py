"""Linear function approximation: Q(s, a) = weights[:, a] · x(s), for sparse feature vectors x.

The loop and its choice of actions still read a table `q`. Here each row of it is only a note of
the values that the weights give, refreshed whenever its state is reached or updated. Over a model
there is a row for each state; otherwise two rows take turns as this state and the next.
"""

from typing import NamedTuple

import numpy as np


class Linear(NamedTuple):
    weights: np.ndarray  # features × actions
    indices: np.ndarray  # for each row of q, which features are active
    amounts: np.ndarray  # and how much


def dot(weights: np.ndarray, linear: Linear, state: int, column: int) -> float:
    """weights[:, column] · x(state)."""
    total = 0.0
    for i in range(linear.indices.shape[1]):
        total += weights[linear.indices[state, i], column] * linear.amounts[state, i]
    return total


def add(weights: np.ndarray, linear: Linear, state: int, column: int, times: float) -> None:
    """weights[:, column] += times × x(state)."""
    for i in range(linear.indices.shape[1]):
        weights[linear.indices[state, i], column] += times * linear.amounts[state, i]


def step_size(alpha: float, linear: Linear, state: int) -> float:
    """alpha / (x · x), so that alpha 1 takes a value all the way to its target (9.19)."""
    squared = 1e-12
    for i in range(linear.amounts.shape[1]):
        squared += linear.amounts[state, i] * linear.amounts[state, i]
    return alpha / squared


def refresh(q: np.ndarray, linear: Linear, state: int) -> None:
    for action in range(q.shape[1]):
        if q[state, action] > -np.inf:
            q[state, action] = dot(linear.weights, linear, state, action)


def leave_alone(q: np.ndarray, linear: Linear, state: int) -> None:
    """What `refresh` is for a real table."""
