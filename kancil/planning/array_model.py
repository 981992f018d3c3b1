"""Building a model from transition matrices and a table of rewards."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from kancil.inspection.outcomes import ModelArrays, Outcomes


def read_arrays(
    transitions: Sequence[Any] | np.ndarray, rewards: ArrayLike, start: ArrayLike | None
) -> ModelArrays:
    rewards = np.asarray(rewards, dtype=np.float64)
    if rewards.ndim != 2 or rewards.size == 0:
        raise ValueError(f"rewards must be a states × actions table, not of shape {rewards.shape}.")
    n_states, n_actions = rewards.shape
    shapes = [np.shape(matrix) for matrix in transitions]
    if shapes != [(n_states, n_states)] * n_actions:
        raise ValueError(
            f"With rewards for {n_states} states and {n_actions} actions, transitions must be "
            f"{n_actions} matrices of {n_states} × {n_states}, not {len(shapes)} of shape "
            f"{' or '.join(map(str, sorted(set(shapes))))}."
        )
    by_action = sparse.vstack([sparse.csr_array(matrix, dtype=float) for matrix in transitions])
    table = by_action.tocsr()[np.arange(rewards.size).reshape(n_actions, n_states).T.ravel()]
    legal = rewards != -np.inf
    table.data[np.repeat(~legal.ravel(), np.diff(table.indptr))] = 0
    table.sum_duplicates()
    table.eliminate_zeros()

    rows = np.repeat(np.arange(rewards.size), np.diff(table.indptr))
    states, outcome_rewards = rows // n_actions, rewards.ravel()[rows]
    absorbing = np.ones(n_states, dtype=bool)
    absorbing[states[(table.indices != states) | (outcome_rewards != 0)]] = False
    # A legal action without outcomes is a mistake, which must be left for MDP to report.
    absorbing[np.flatnonzero(legal.ravel() & (np.diff(table.indptr) == 0)) // n_actions] = False
    outcomes = Outcomes(
        table.indptr, table.indices, table.data, outcome_rewards, absorbing[table.indices]
    )
    start = None if start is None else np.asarray(start)
    return ModelArrays(outcomes, n_actions, legal & ~absorbing[:, None], start)
