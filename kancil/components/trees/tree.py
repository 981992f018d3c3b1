"""A grown tree, and sending cases down it. Nothing recurses, so any depth will do."""

from dataclasses import dataclass

import numpy as np

from kancil.jit import kernel

NO_BRANCH = -1


@dataclass
class Tree:
    """Arrays with one entry a node. The root is node 0, and siblings are neighbours."""

    counts: np.ndarray  # the weight of the training cases in each class
    column: np.ndarray  # the column that the node tests
    threshold: np.ndarray  # NaN unless the test is numeric
    first_child: np.ndarray  # always later than its parent
    n_children: np.ndarray  # 0 at a leaf
    outcome: np.ndarray  # what leads here from the parent: a category's code, or 0 (<=) or 1 (>)

    def children(self, node: int) -> range:
        return range(self.first_child[node], self.first_child[node] + self.n_children[node])

    def walk(self) -> list[tuple[int, int]]:
        """Each node that the root leads to with its depth, parents first and left to right."""
        found, waiting = [], [(0, 0)]
        while waiting:
            node, depth = waiting.pop()
            found.append((node, depth))
            waiting += [(child, depth + 1) for child in reversed(self.children(node))]
        return found

    def child_for(self, node: int, value: float) -> int:
        children = self.children(node)
        return _child_for(value, self.threshold[node], children.start, children.stop, self.outcome)

    def probabilities(self, cases: np.ndarray) -> np.ndarray:
        result = np.zeros((len(cases), self.counts.shape[1]))
        tests = self.column, self.threshold, self.first_child, self.n_children, self.outcome
        _classify(cases, self.counts, *tests, result)
        return result


def _child_for(value: float, threshold: float, start: int, stop: int, outcome: np.ndarray) -> int:
    if np.isnan(value):
        return NO_BRANCH
    if not np.isnan(threshold):
        return start if value <= threshold else start + 1
    for child in range(start, stop):
        if outcome[child] == value:
            return child
    return NO_BRANCH


@kernel
def _classify(
    cases: np.ndarray,
    counts: np.ndarray,
    column: np.ndarray,
    threshold: np.ndarray,
    first_child: np.ndarray,
    n_children: np.ndarray,
    outcome: np.ndarray,
    result: np.ndarray,
) -> None:
    for row, case in enumerate(cases):
        waiting = [(0, 1.0)]
        while waiting:
            node, share = waiting.pop()
            start, stop = first_child[node], first_child[node] + n_children[node]
            value = case[column[node]]
            if start < stop and np.isnan(value):  # take every branch, as the training cases did
                for child in range(start, stop):
                    waiting.append((child, share * counts[child].sum() / counts[node].sum()))
                continue
            child = _child_for(value, threshold[node], start, stop, outcome)
            if start < stop and child != NO_BRANCH:
                waiting.append((child, share))
            else:  # a leaf, or a category with no branch: this node's cases decide
                total = counts[node].sum()
                for label in range(counts.shape[1]):  # an array expression is slow to compile
                    result[row, label] += share * counts[node, label] / total
