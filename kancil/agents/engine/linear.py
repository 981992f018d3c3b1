"""Values that are linear in sparse features: Q(s, a) = weights[:, a] · x(s).

A rule still sees a table, whose rows are lent for one step. `read` fills a row from the weights.
If the rule changes an entry by d, `write` adds d x / (x · x) to the weights, which changes that
value by d too. So Q(S,A) += alpha δ becomes the semi-gradient update of Sutton and Barto (10.2),
with the step size of (9.19).
"""

from typing import NamedTuple

import numpy as np

from kancil.agents.engine.step import is_legal

# Rows take turns, so that a rule which goes back to the row of an earlier step is noticed.
LENT_ROWS = 127


class Layer(NamedTuple):
    """One function of the state: Q itself, or another that the rule keeps, such as a critic."""

    rows: np.ndarray  # what the rule sees; 0 when not lent
    as_read: np.ndarray
    weights: np.ndarray  # features × columns


class Features(NamedTuple):
    codes: np.ndarray  # the observation that each row is lent to
    indices: np.ndarray  # for each code, which features are active
    amounts: np.ndarray  # and how much


class Linear(NamedTuple):
    q: np.ndarray  # the rows of the first layer
    visits: np.ndarray  # these two mean nothing here
    state_visits: np.ndarray
    layers: tuple[Layer, ...]
    features: Features
    turn: np.ndarray  # the row that was lent last, as an array of one so that it can change


def encode(linear: Linear, code: int) -> int:
    row = (linear.turn[0] + 1) % LENT_ROWS
    linear.turn[0], linear.features.codes[row] = row, code
    return row


def read(linear: Linear, row: int, legal: np.ndarray) -> int:
    for layer in linear.layers:
        for column in range(layer.rows.shape[1]):
            if layer.rows[row, column] != 0:
                raise ValueError(
                    "The rule changes other states than those of its step, so it needs a table. "
                    "Use bins or a clusterer as features."
                )
            value = dot(layer.weights, linear.features, row, column)
            layer.rows[row, column] = layer.as_read[row, column] = value
    for action in range(linear.q.shape[1]):
        if not is_legal(legal, action):
            linear.q[row, action] = linear.layers[0].as_read[row, action] = -np.inf
    return row


def write(linear: Linear, row: int) -> None:
    for layer in linear.layers:
        for column in range(layer.rows.shape[1]):
            old, new = layer.as_read[row, column], layer.rows[row, column]
            if new != old and old > -np.inf:
                change = (new - old) / squared_length(linear.features, row)
                add(layer.weights, linear.features, row, column, change)
            layer.rows[row, column] = 0.0


def dot(weights: np.ndarray, x: Features, row: int, column: int) -> float:
    """weights[:, column] · x."""
    total, code = 0.0, x.codes[row]
    for i in range(x.indices.shape[1]):
        total += weights[x.indices[code, i], column] * x.amounts[code, i]
    return total


def add(weights: np.ndarray, x: Features, row: int, column: int, times: float) -> None:
    """weights[:, column] += times × x."""
    code = x.codes[row]
    for i in range(x.indices.shape[1]):
        weights[x.indices[code, i], column] += times * x.amounts[code, i]


def squared_length(x: Features, row: int) -> float:
    """x · x, but never 0."""
    total, code = 1e-12, x.codes[row]
    for i in range(x.amounts.shape[1]):
        total += x.amounts[code, i] * x.amounts[code, i]
    return total
