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
    total = bits = 0.0
    for count in counts:
        total += count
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
    gain, split_information, below, above, n_cuts = scores
    for i, cells in enumerate(columns):
        known = order[i, : len(cells) - np.isnan(cells).sum()]  # NaN sorts last
        values, classes, masses = cells[known], labels[known], weights[known]
        if len(known) == 0:
            continue
        if n_codes[i]:
            branches, least = values.astype(np.intp), min_branch
        else:
            last, n_cuts[i] = _best_cut(values, classes, masses, min_side)
            if last < 0:
                continue
            below[i], above[i] = values[last], values[last + 1]
            branches, least = (values > below[i]).astype(np.intp), min_side
        table = np.zeros((branches[-1] + 1, classes.max() + 1))
        for case in range(len(known)):
            table[branches[case], classes[case]] += masses[case]
        if (table.sum(axis=1) >= least - ROUNDING).sum() >= 2:
            gain[i], split_information[i] = _gain(table, weights.sum() - masses.sum())


def _gain(table: np.ndarray, missing: float) -> tuple[float, float]:
    """Gain and split information, from the weight in each branch (row) and class (column).

    Missing cases tell nothing, so they scale the gain down, and count as one more branch.
    """
    sizes = table.sum(axis=1)
    known = sizes.sum()
    gain = entropy(table.sum(axis=0))
    for branch in range(len(table)):
        gain -= sizes[branch] / known * entropy(table[branch])
    return max(gain, 0.0) * known / (known + missing), entropy(np.append(sizes, missing))


def _best_cut(
    values: np.ndarray, labels: np.ndarray, weights: np.ndarray, min_side: float
) -> tuple[int, int]:
    """The last position left of the best cut in sorted `values` (or -1), and the cuts tried."""
    right = np.bincount(labels, weights)
    left = np.zeros_like(right)
    left_size, right_size = 0.0, right.sum()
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
