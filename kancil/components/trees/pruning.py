"""Error-based pruning by subtree replacement (Quinlan 1993, chapter 4)."""

import numpy as np
from scipy.special import betaincinv

from kancil.components.trees.tree import Tree


def pessimistic_error_rate(errors: np.ndarray, cases: np.ndarray, confidence: float) -> np.ndarray:
    """The error rate at which so few errors, or fewer, have the probability `confidence`."""
    return betaincinv(errors + 1, cases - errors, 1 - confidence)


def pruned(tree: Tree, confidence: float) -> Tree:
    """`tree` with a leaf wherever that is expected to err no more than the subtree."""
    cases = tree.counts.sum(axis=1)
    expected = cases * pessimistic_error_rate(cases - tree.counts.max(axis=1), cases, confidence)
    n_children = tree.n_children.copy()
    for node in np.flatnonzero(n_children)[::-1]:  # children before parents
        as_subtree = expected[tree.children(node)].sum()
        if expected[node] <= as_subtree:
            n_children[node] = 0
        else:
            expected[node] = as_subtree
    return _without_orphans(tree, n_children)


def _without_orphans(tree: Tree, n_children: np.ndarray) -> Tree:
    kept = np.arange(len(n_children)) == 0
    for node in np.flatnonzero(n_children).tolist():
        kept[tree.children(node)] = kept[node]
    return Tree(
        counts=tree.counts[kept],
        column=tree.column[kept],
        threshold=tree.threshold[kept],
        first_child=np.searchsorted(np.flatnonzero(kept), tree.first_child[kept]),
        n_children=n_children[kept],
        outcome=tree.outcome[kept],
    )
