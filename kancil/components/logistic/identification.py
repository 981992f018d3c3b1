"""Two reasons why a coefficient may have no estimate: collinearity and separation."""

import numpy as np
from scipy import sparse
from scipy.linalg import null_space
from scipy.optimize import linprog

NEGLIGIBLE = 1e-7  # for standardised columns
SCREENED_ROWS = 1000


def independent_columns(terms: np.ndarray) -> list[int]:
    """The columns that are not linear combinations of those before them."""
    triangle = np.asarray(np.linalg.qr(terms, mode="r"))  # the same dependencies, in fewer rows
    kept: list[int] = []
    for column in range(terms.shape[1]):
        if np.linalg.matrix_rank(triangle[:, [*kept, column]], rtol=NEGLIGIBLE) > len(kept):
            kept.append(column)
    return kept


def free_directions(terms: np.ndarray) -> np.ndarray:
    """As columns, the changes to the coefficients that alter the prediction for no row."""
    if len(terms) == 0:
        return np.eye(terms.shape[1])
    return null_space(np.linalg.qr(terms, mode="r"), rcond=NEGLIGIBLE)


def separated_rows(terms: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """The rows that are predicted with certainty as the coefficients run off to infinity.

    All of them is perfect separation, and some is quasi-complete separation.
    """
    signed = terms * (2 * outcomes - 1)[:, None]
    # Rows that overlap within a sample overlap in the whole table, so a separating direction
    # must leave them alone. Usually none does, which spares a large linear program.
    sample = signed[:: max(1, len(signed) // SCREENED_ROWS)]
    signed = signed @ free_directions(sample[~_can_be_positive(sample)])
    signed[np.abs(signed) < NEGLIGIBLE] = 0
    separated = signed.any(axis=1)
    if separated.any():
        separated[separated] = _can_be_positive(signed[separated])
    return separated


def _can_be_positive(rows: np.ndarray) -> np.ndarray:
    """The most rows with row · b > 0, for a direction b under which no row is negative.

    Maximises the sum of margins t, where rows · b >= t and 0 <= t <= 1.
    """
    distinct, position = np.unique(rows, axis=0, return_inverse=True)
    count, width = distinct.shape
    result = linprog(
        c=np.r_[np.zeros(width), -np.ones(count)],
        A_ub=sparse.hstack([sparse.csr_array(-distinct), sparse.eye_array(count)]),
        b_ub=np.zeros(count),
        bounds=[(None, None)] * width + [(0, 1)] * count,
    )
    if not result.success:
        raise ValueError(f"The check for separation failed: {result.message}")
    return (result.x[width:] > 0.5)[position.ravel()]
