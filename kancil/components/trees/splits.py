"""How much a test on each column tells about the class (Quinlan 1993, chapters 2 and 3)."""

from typing import NamedTuple

import numpy as np

from kancil.jit import kernel

ROUNDING = 1e-10
"""Gains and weights that differ by less than this are equal."""


class Splits(NamedTuple):
    """The best test on each column. `gain` is NaN where a column cannot split the cases."""

    gain: np.ndarray
    split_information: np.ndarray
    below: np.ndarray  # the values on either side of a numeric column's cut
    above: np.ndarray
    n_cuts: np.ndarray  # how many cuts it was chosen from


def entropy(counts: np.ndarray) -> float:
    """-sum p log2 p in bits, where p is each count's share of the total."""
    total, bits = _total(counts), 0.0
    for count in counts:
        if count > ROUNDING:
            bits -= count / total * np.log2(count / total)
    return bits


def score_splits(
    columns: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    n_codes: np.ndarray,
    min_branch: float,
    min_side: float,
) -> Splits:
    """Score each row of `columns`, which holds one column's cells for the cases at a node.

    Two branches of a categorical test need `min_branch` cases, and both sides of a cut `min_side`.
    """
    scores = np.full((len(Splits._fields), len(columns)), np.nan)
    order = columns.argsort(axis=1)
    _score_columns(columns, order, labels, weights, n_codes, min_branch, min_side, scores)
    return Splits(*scores)


@kernel
def _score_columns(
    columns: np.ndarray,
    order: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    n_codes: np.ndarray,
    min_branch: float,
    min_side: float,
    scores: np.ndarray,
) -> None:
    # Plain loops: array expressions here take seconds to compile, at a user's first fit.
    gain, split_information, below, above, n_cuts = scores
    for i in range(len(columns)):
        values, classes, masses = _known_cases(columns[i], order[i], labels, weights)
        if len(values) == 0:
            continue
        n_classes = 0
        for label in classes:
            n_classes = max(n_classes, label + 1)
        if n_codes[i]:
            n_branches, least = int(values[-1]) + 1, min_branch
        else:
            last, n_cuts[i] = _best_cut(values, classes, masses, n_classes, min_side)
            if last < 0:
                continue
            below[i], above[i] = values[last], values[last + 1]
            n_branches, least = 2, min_side
        table = np.zeros((n_branches, n_classes))
        for case in range(len(values)):
            branch = int(values[case]) if n_codes[i] else int(values[case] > below[i])
            table[branch, classes[case]] += masses[case]
        large_branches = 0
        for branch in range(n_branches):
            large_branches += int(_total(table[branch]) >= least - ROUNDING)
        if large_branches >= 2:
            gain[i], split_information[i] = gain_of(table, _total(weights) - _total(masses))


def _known_cases(
    cells: np.ndarray, order: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values, labels and weights of the cases that have a value, in this order."""
    count = len(cells)
    while count and np.isnan(cells[order[count - 1]]):  # NaN sorts last
        count -= 1
    values, classes, masses = np.empty(count), np.empty(count, np.intp), np.empty(count)
    for place in range(count):
        case = order[place]
        values[place], classes[place], masses[place] = cells[case], labels[case], weights[case]
    return values, classes, masses


def _total(numbers: np.ndarray) -> float:
    total = 0.0
    for number in numbers:
        total += number
    return total


def gain_of(table: np.ndarray, missing: float) -> tuple[float, float]:
    """Gain and split information, from the weight in each branch (row) and class (column).

    Missing cases tell nothing, so they scale the gain down, and count as one more branch.
    """
    sizes, class_sizes = np.zeros(len(table) + 1), np.zeros(table.shape[1])
    for branch in range(len(table)):
        for label in range(table.shape[1]):
            sizes[branch] += table[branch, label]
            class_sizes[label] += table[branch, label]
    known, gain = _total(sizes), entropy(class_sizes)
    for branch in range(len(table)):
        gain -= sizes[branch] / known * entropy(table[branch])
    sizes[-1] = missing
    return max(gain, 0.0) * known / (known + missing), entropy(sizes)


def _best_cut(
    values: np.ndarray, labels: np.ndarray, weights: np.ndarray, n_classes: int, min_side: float
) -> tuple[int, int]:
    """The last position left of the best cut in sorted `values` (or -1), and the cuts tried."""
    left, right = np.zeros(n_classes), np.zeros(n_classes)
    for i in range(len(values)):
        right[labels[i]] += weights[i]
    left_size, right_size = 0.0, _total(right)
    best, least_remainder, n_cuts = -1, np.inf, 0
    for i in range(len(values) - 1):
        left[labels[i]] += weights[i]
        right[labels[i]] -= weights[i]
        left_size += weights[i]
        right_size -= weights[i]
        if values[i] < values[i + 1] and min(left_size, right_size) >= min_side - ROUNDING:
            n_cuts += 1
            remainder = left_size * entropy(left) + right_size * entropy(right)
            if remainder < least_remainder - ROUNDING:
                best, least_remainder = i, remainder
    return best, n_cuts
