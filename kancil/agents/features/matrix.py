"""A user's own features: a matrix with a row for each observation, taken just as it is."""

from typing import Any

import numpy as np
from gymnasium import spaces
from scipy import sparse

from kancil.agents.features.base import Overlapping
from kancil.agents.features.numbering import number_observations, rows_of_states
from kancil.inspection.contract import Batch
from kancil.planning import MDP


def is_matrix(features: object) -> bool:
    return isinstance(features, np.ndarray | list | tuple) or sparse.issparse(features)


def as_numbers(name: str, given: Any) -> np.ndarray:
    try:
        numbers = np.array(given.toarray() if sparse.issparse(given) else given, dtype=float)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{name} must be numbers, in rows of equal length.") from error
    if not np.isfinite(numbers).all():
        raise ValueError(f"{name} holds NaN or an infinite number.")
    return numbers


class Matrix(Overlapping):
    """The rows of terminal states may be left out."""

    scales_alpha = False

    def __init__(self, given: object, space: spaces.Space, mdp: MDP | None) -> None:
        self._numbering, matrix = number_observations(space, mdp), as_numbers("features", given)
        matrix, rows = matrix[:, None] if matrix.ndim == 1 else matrix, self._numbering.n_states
        if mdp and matrix.ndim == 2 and len(matrix) < rows:
            acting = np.unique(rows_of_states(self._numbering, mdp)[~mdp.terminal])
            if len(matrix) == len(acting):
                matrix, short = np.zeros((rows, matrix.shape[1])), matrix
                matrix[acting] = short
        if matrix.ndim != 2 or len(matrix) != rows or not matrix.any():
            raise ValueError(
                f"A matrix of features needs a row for each of the {rows:,} observations, and not "
                f"only zeros. This one has the shape {matrix.shape}."
            )
        self.n_features, self.n_active = matrix.shape[1], int((matrix != 0).sum(axis=1).max())
        self.longest_squared = float((matrix**2).sum(axis=1).max())
        self._indices = np.argsort(matrix == 0, axis=1, kind="stable")[:, : self.n_active]
        self._amounts = np.take_along_axis(matrix, self._indices, axis=1)

    def total_amount(self) -> float:
        raise ValueError("With your own features, initial_q must be 0. Give initial_weights.")

    def encode(self, observation: Batch) -> tuple[np.ndarray, np.ndarray]:
        rows = self._numbering.states(observation)
        return self._indices[rows], self._amounts[rows]
