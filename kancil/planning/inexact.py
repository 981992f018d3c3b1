"""Two forms of policy iteration that evaluate each policy only roughly, as the next will differ.

Each yields an estimate for each improvement, and stops when it no longer makes progress.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kancil.planning import graph, sweeps
from kancil.planning.errors import SolverFailedError
from kancil.planning.krylov import solve_roughly
from kancil.planning.linear import solve_chain
from kancil.planning.sparse_model import EPSILON, SparseModel

# Sweeps go on only while on average each shrinks the spread of the changes to this share, or less.
GOOD_PROGRESS = 0.8
# Between full backups, sweeps shrink the spread to this share, over the actions whose distance
# from the best is at most RIVALRY times the spread.
SHRINKAGE = 0.02
RIVALRY = 0.35
# The full backups in a row that may fail to halve the spread.
MOST_SETBACKS = 1
# BiCGStab shrinks a policy's residual to this share, in at most PATIENCE iterations for a digit.
KRYLOV_SHRINKAGE = 0.1
PATIENCE = 100


class Estimate(NamedTuple):
    """Values on the way to the optimum, and the passes over the model since the last ones."""

    values: np.ndarray
    seems_converged: bool
    passes: int = 1


def modified_policy_iteration(table: SparseModel, tolerance: float) -> Iterator[Estimate]:
    """Evaluate by a few sweeps, and stop by the span (Puterman, sections 6.5 and 6.6).

    Where states mix fast, the changes soon become the same everywhere, and all later changes can
    be added up as a geometric series. Elsewhere this gives up within a few sweeps.
    """
    gamma, has_endings = table.gamma, bool(table.ends.any())
    target = tolerance * (1 - gamma)

    def spread(changes: np.ndarray) -> float:
        # The end of the episode counts as a state whose value never changes.
        return float(np.ptp(np.append(changes, 0) if has_endings else changes[table.acting]))

    values, backups = np.zeros(table.n_states), table.rewards
    setbacks, narrowest = 0, math.inf
    while True:
        values, previous = table.best(backups), values
        width = spread(values - previous)
        if width < narrowest / 2:
            narrowest, setbacks = width, 0
        elif (setbacks := setbacks + 1) > (0 if has_endings else MOST_SETBACKS):
            return

        # Sweeping the close rivals along with the best actions saves most of the full backups.
        # Where most are rivals, copying them costs more than it saves.
        is_rival = backups >= (values - RIVALRY * width)[table.states]
        rivals = table if is_rival.mean() > 0.7 else table.select(np.flatnonzero(is_rival))
        enough, allowed = max(target, width * SHRINKAGE), width
        while enough < width <= allowed:
            values, previous = rivals.best(rivals.backup(values)), values
            width, allowed = spread(values - previous), allowed * GOOD_PROGRESS

        del rivals  # or two copies would be held at once
        later_change = 0 if has_endings else (values - previous)[table.acting].min() + width / 2
        yield Estimate(values + later_change * gamma / (1 - gamma), width <= target)
        backups = table.backup(values)


def krylov_policy_iteration(
    table: SparseModel, values: np.ndarray, tolerance: float, most_setbacks: int
) -> Iterator[Estimate]:
    """Improve by a Gauss-Seidel sweep, and evaluate by BiCGStab. It suits states that mix slowly.

    It gives up when over `most_setbacks` improvements in a row fail to halve the largest change.
    """
    table = table.sorted_by_state()
    order = np.arange(table.n_states, dtype=np.uint32)
    setbacks, least = 0, math.inf
    while True:
        order = order[::-1].copy()  # news travels with the sweep, so take each way in turn
        values, previous = values.copy(), values
        row_policy = sweeps.improve(table, values, order)
        change = np.abs(values - previous).max()
        if not np.isfinite(change):
            return
        is_rounding = change <= 16 * EPSILON * np.abs(values).max()
        yield Estimate(values, is_rounding or change <= tolerance * (1 - table.gamma) / 2)

        if change < least / 2:
            least, setbacks = change, 0
        else:
            setbacks += 1
        if is_rounding or setbacks > most_setbacks:
            return
        # At gamma 1 a policy that never ends has no values. More sweeps will show that it loses.
        if table.gamma < 1 or graph.can_end(table.chain(row_policy)).all():
            values = _rough_values(table, row_policy, values)


def _rough_values(table: SparseModel, row_policy: np.ndarray, guess: np.ndarray) -> np.ndarray:
    system = sweeps.Triangles(table, row_policy)
    try:
        return guess + solve_roughly(system, system.residuals(guess), KRYLOV_SHRINKAGE, PATIENCE)
    except SolverFailedError:
        return solve_chain(table.chain(row_policy))
