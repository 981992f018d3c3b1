"""Gauss-Seidel value iteration that spreads out from the goal: the fast way through a maze.

States are numbered by distance from the goal and start pessimistic, so that one sweep carries news
a long way. Only a window of states just past the settled ones is swept, because those further
out would have to be done again.
"""

import numpy as np

from kancil.jit import kernel
from kancil.planning import graph
from kancil.planning.table import EPSILON, Table

# The window's depth, in steps from the goal.
WINDOW = 32
# Past this many updates for each state, policy iteration is the better bet.
MOST_UPDATES = 1_000
# Matrix entries for each call of the kernel: a fraction of a second.
ENTRIES_PER_CALL = 50_000_000


def wavefront_values(table: Table, tolerance: float) -> tuple[np.ndarray, int]:
    """Values that are probably within `tolerance`, and the work done, in whole sweeps."""
    n = table.n_states
    goals = table.ends if table.ends.any() else (table.rewards == table.rewards.max()) * 1.0
    into = graph.predecessors(table)
    distance = graph.distances(into, table.best(goals))
    order = np.argsort(distance, kind="stable")
    distance = distance[order]
    depth = float(distance[np.isfinite(distance)].max())
    window_ends = np.searchsorted(distance, distance + WINDOW, side="right")
    into = into[order]
    readers = into.indptr, np.argsort(order).astype(np.int32)[into.indices]
    del into
    rows = _without_self_loops(table.renumbered(order))

    horizon = 1 / (1 - table.gamma) if table.gamma < 1 else 100 * depth
    unsettled = table.acting[order]
    values = unsettled * min(table.rewards.min(), 0) * horizon
    budget = int(n * min(MOST_UPDATES, 10 * depth))
    per_call = 1 + ENTRIES_PER_CALL * n // (table.transitions.nnz + n)
    first = updates = 0
    while first < n and updates < budget:
        first, done = _sweep_windows(
            values, unsettled, first, window_ends, rows, readers, tolerance / horizon / 2, per_call
        )
        updates += done
    result = np.empty(n)
    result[order] = values
    return result, -(-updates // n)


def _without_self_loops(table: Table) -> tuple[np.ndarray, ...]:
    """The kernel's arrays, for actions that are repeated until they leave their state."""
    moves, leaves = table.transitions, table.leaves
    # An action that never leaves, at gamma 1, loses for ever.
    rewards = np.divide(table.rewards, leaves, out=np.full(len(leaves), -np.inf), where=leaves > 0)
    moves.data *= moves.indices != table.origins
    moves.eliminate_zeros()
    moves.data *= table.gamma
    moves.data /= np.repeat(leaves, np.diff(moves.indptr))
    first_rows = np.cumsum(np.bincount(table.states + 1, minlength=table.n_states + 1))
    # Unsigned indices spare the kernel a test for negative ones.
    indices = (array.astype(np.uint32) for array in (first_rows, moves.indptr, moves.indices))
    return *indices, moves.data, rewards


@kernel
def _sweep_windows(
    values: np.ndarray,
    unsettled: np.ndarray,
    first: int,
    window_ends: np.ndarray,
    rows: tuple[np.ndarray, ...],
    readers: tuple[np.ndarray, ...],
    threshold: float,
    most_updates: int,
) -> tuple[int, int]:
    """Sweep from the `first` unsettled state; return the new first, and the updates made."""
    first_rows, offsets, next_states, weights, rewards = rows
    reader_offsets, reader_states = readers
    updates = 0
    while first < len(values) and updates < most_updates:
        start, first = first, window_ends[first]
        for state in range(start, first):
            if not unsettled[state]:
                continue
            unsettled[state] = False
            updates += 1
            best = -np.inf
            for row in range(first_rows[state], first_rows[state + 1]):
                backup = rewards[row]
                for i in range(offsets[row], offsets[row + 1]):
                    backup += weights[i] * values[next_states[i]]
                best = max(best, backup)
            if abs(best - values[state]) > max(threshold, 2 * EPSILON * abs(best)):
                values[state] = best
                for i in range(reader_offsets[state], reader_offsets[state + 1]):
                    unsettled[reader_states[i]] = True
                    first = min(first, reader_states[i])
    return first, updates
