"""The Hopfield network (1982): a memory that is addressed by its content."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_array, validate_data

from kancil.checks import one_of
from kancil.components.base import new_rows
from kancil.jit import kernel

MOST_UNITS, MOST_UNITS_A_COLUMN = 5_000, 8
ROUNDING = 1e-9


@dataclass(eq=False, repr=False)
class Hopfield(TransformerMixin, BaseEstimator):
    """`fit` stores patterns, `transform` recalls them, and `predict` says which one was recalled.

    A column of two values, such as -1 and 1 or black and white, is one bipolar unit. A column of
    more values is several units, which turn on one after another.

    rule: "hebb" stores about 0.14 random patterns for each unit. "projection" (Personnaz, Guyon
        and Dreyfus, 1985) also stores patterns that are much alike, such as pictures of one maze.
    memories: patterns to store in place of the rows of `fit`, which an agent would fill with noise.
    """

    is_a_memory = True  # an agent gives it raw observations, and takes the pattern as its state

    rule: str = "hebb"
    memories: Any = None

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        rule = one_of("rule", self.rule, ("hebb", "projection"))
        rows = stored = validate_data(self, X, dtype=np.float64)
        if self.memories is not None:
            stored = check_array(np.reshape(self.memories, (len(self.memories), -1)), dtype=float)
            if stored.shape[1] != rows.shape[1]:
                raise ValueError(f"Each of the memories needs {rows.shape[1]} numbers.")
        thresholds = [_thresholds(column, (stored.min() + stored.max()) / 2) for column in stored.T]
        self.columns_ = np.repeat(np.arange(len(thresholds)), list(map(len, thresholds)))
        self.thresholds_ = np.concatenate(thresholds)
        if len(self.columns_) > MOST_UNITS:
            raise ValueError(
                f"These need {len(self.columns_):,} units, and the limit is {MOST_UNITS:,}."
            )
        states = self._units(stored)
        states = self.patterns_ = states[np.sort(np.unique(states, axis=0, return_index=True)[1])]
        self.weights_ = states.T @ states if rule == "hebb" else np.linalg.pinv(states) @ states
        self.weights_ = np.ascontiguousarray(self.weights_ + self.weights_.T) / 2
        np.fill_diagonal(self.weights_, 0)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The stable state that each row settles in, as -1 and 1."""
        states = self._units(new_rows(self, X))
        for state in states:
            _settle(self.weights_, state, self.weights_ @ state, np.zeros(0, dtype=np.int64))
        return states

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The stored pattern that is nearest to what each row settles in."""
        return (self.transform(X) @ self.patterns_.T).argmax(axis=1)

    def recall(self, row: ArrayLike) -> np.ndarray:
        """The states that one row goes through: the first, and one after each change of a unit."""
        states = [self._units(new_rows(self, np.atleast_2d(row)))[0]]
        flips = np.zeros(100 * len(states[0]), dtype=np.int64)
        count = _settle(self.weights_, states[0].copy(), self.weights_ @ states[0], flips)
        for unit in flips[:count]:
            states.append(states[-1].copy())
            states[-1][unit] *= -1
        return np.array(states)

    def energy(self, states: ArrayLike) -> np.ndarray:
        """E = -1/2 s W s, for each row of bipolar units."""
        return -0.5 * np.sum(states @ self.weights_ * states, axis=-1)

    def _units(self, rows: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(np.where(rows[:, self.columns_] > self.thresholds_, 1.0, -1.0))


def _thresholds(column: np.ndarray, middle: float) -> np.ndarray:
    values = np.unique(column)
    if len(values) > MOST_UNITS_A_COLUMN + 1:
        values = np.quantile(values, np.linspace(0, 1, MOST_UNITS_A_COLUMN + 1))
    return (values[:-1] + values[1:]) / 2 if len(values) > 1 else np.array([middle])


@kernel
def _settle(weights: np.ndarray, state: np.ndarray, net: np.ndarray, flips: np.ndarray) -> int:
    """One unit at a time takes the sign of its net input, until none changes. At 0 it stays."""
    count, count_before = 0, -1
    while count > count_before:
        count_before = count
        for unit in range(len(state)):
            if net[unit] * state[unit] < -ROUNDING:
                state[unit] = -state[unit]
                for other in range(len(state)):
                    net[other] += 2 * state[unit] * weights[unit, other]
                if count < len(flips):
                    flips[count] = unit
                count += 1
    return count
