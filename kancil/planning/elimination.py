"""Gaussian elimination that never subtracts (Grassmann, Taksar and Heyman, 1985).

Unlike LU factors, it is accurate even for a policy that needs 1e50 steps to slip to the goal.
"""

from heapq import heappop, heappush

import numpy as np

from kancil.jit import kernel

RAREST = 1e-300  # a smaller chance counts as 0, since denormal numbers are very slow


@kernel
def eliminate(
    offsets: np.ndarray,
    targets: np.ndarray,
    chances: np.ndarray,
    stops: np.ndarray,
    values: np.ndarray,
) -> bool:
    """Turn `values` from the rewards of a step into their totals until the chain stops.

    The first three arrays are the sparse matrix of moves, and `stops` has the chances of stopping.
    A move to an earlier state is replaced by that state's own moves, until all moves lead to later
    states. The values then follow from the last state to the first. The result is False if the
    chain may never stop, as far as float64 can tell.
    """
    n, stops, is_sure = len(values), stops.copy(), True
    row = np.zeros(n)  # the moves of one state
    starts = np.zeros(n + 1, np.uint32)  # of each earlier state's moves, in the next two arrays
    onward, shares = np.empty(n, np.uint32), np.empty(n)
    waiting = [np.int64(0) for _ in range(0)]  # a heap of the states that `row` leads to
    for state in range(n):
        for i in range(offsets[state], offsets[state + 1]):
            if row[targets[i]] == 0 and chances[i] > 0:
                heappush(waiting, np.int64(targets[i]))
            row[targets[i]] += chances[i]
        while waiting and waiting[0] < state:
            earlier = heappop(waiting)
            chance, row[earlier] = row[earlier], 0.0
            if chance > RAREST:
                values[state] += chance * values[earlier]
                stops[state] += chance * stops[earlier]
                for i in range(starts[earlier], starts[earlier + 1]):
                    target, added = onward[i], chance * shares[i]
                    if row[target] == 0 and added > 0:
                        heappush(waiting, np.int64(target))
                    row[target] += added

        # A move from the state to itself only repeats the step, so all else is scaled up.
        leaves, row[state] = stops[state], 0.0
        for later in waiting:
            leaves += row[later]
        leaves, is_sure = max(leaves, RAREST), is_sure and leaves > 1e-200
        values[state] /= leaves
        stops[state] /= leaves
        end = np.int64(starts[state])
        if end + len(waiting) > len(onward):
            onward, shares = np.concatenate((onward, onward)), np.concatenate((shares, shares))
        while waiting:
            later = waiting.pop()
            if row[later] > RAREST:
                onward[end], shares[end] = later, row[later] / leaves
                end += 1
            row[later] = 0.0
        starts[state + 1] = end

    for state in range(n - 1, -1, -1):
        for i in range(starts[state], starts[state + 1]):
            values[state] += shares[i] * values[onward[i]]
    return is_sure
