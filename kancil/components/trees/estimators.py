"""ID3 and C4.5: the same divide and conquer, with different ways to choose a test."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from kancil import display
from kancil.checks import number, one_of, whole_number
from kancil.components.mixed_columns import MixedColumnsClassifier
from kancil.components.trees.growing import Visit, grow, pruned
from kancil.components.trees.rules import case_conditions, leaf_conditions, rule
from kancil.components.trees.splits import ROUNDING, Splits, score_splits
from kancil.components.trees.tree import Tree

if TYPE_CHECKING:
    from kancil.figures import Figure


class DecisionTree(MixedColumnsClassifier):
    """What a fitted ID3 or C4.5 tree can do."""

    max_depth: int | None
    tree_: Tree

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        cases = self._read(X)
        return self.tree_.probabilities(cases)

    def rules(self) -> list[str]:
        """One rule for each leaf, such as "if row <= 1 and column <= 5 then East"."""
        check_is_fitted(self, "tree_")
        return [
            rule(conditions, self.classes_[self.tree_.counts[leaf].argmax()])
            for leaf, conditions in leaf_conditions(self.tree_, self.columns_)
        ]

    def rule_for(self, case: object) -> str:
        """The rule that decides one case. It ends early at a missing or unseen value."""
        cells, codes = self._one_case(case)
        label = self.classes_[self.tree_.probabilities(codes[None]).argmax()]
        return rule(case_conditions(self.tree_, self.columns_, cells, codes), label)

    def draw(self, max_depth: int = 7) -> "Figure":
        """The tree as a picture. A subtree below `max_depth` is one box that ends in dots."""
        from kancil.components.trees.drawing import draw_tree  # matplotlib is slow to import

        check_is_fitted(self, "tree_")
        max_depth = whole_number("max_depth", max_depth, 0, 50)
        return draw_tree(self.tree_, self.columns_, self.classes_, max_depth)

    def _repr_mimebundle_(self, **options: object) -> dict[str, Any]:
        if not hasattr(self, "tree_"):
            return super()._repr_mimebundle_(**options)
        rules = self.rules()
        shown = (
            display.picture(self.draw(max_depth=4), "The tree"),
            display.table(["Rules"], zip(rules)),
        )
        return {
            "text/plain": f"{self!r} with {len(rules):,} rules",
            "text/html": display.page(*shown),
        }

    def growth(self, X: ArrayLike, y: ArrayLike) -> tuple[Tree, list[Visit]]:
        """Fit, and give the tree before any pruning, with what was seen at each of its nodes."""
        visits: list[Visit] = []
        return self.fit(X, y)._grow(self._cells(X, reset=False), np.asarray(y), visits), visits

    def _grow(
        self, cells: list[np.ndarray], y: np.ndarray, visits: list[Visit] | None = None
    ) -> Tree:
        depth = math.inf if self.max_depth is None else whole_number("max_depth", self.max_depth)
        cases = self._encode(cells)
        self.classes_, labels = np.unique(y, return_inverse=True)
        n_codes = np.array([column.n_codes for column in self.columns_])
        columns = np.ascontiguousarray(cases.T)
        root = score_splits(columns, labels, np.ones(len(labels)), n_codes, 1.0, 1.0)
        self.gain_ = np.nan_to_num(root.gain)
        self.gain_ratio_ = np.nan_to_num(root.gain / root.split_information)
        return grow(cases, labels, partial(self._choose, n_codes), depth, visits, self.at_midpoints)

    @property
    def at_midpoints(self) -> bool:
        return False

    def _choose(
        self, n_codes: np.ndarray, columns: np.ndarray, labels: np.ndarray, weights: np.ndarray
    ) -> tuple[int, Splits] | None:
        raise NotImplementedError


@dataclass(eq=False, repr=False)
class ID3(DecisionTree):
    """One branch for each value of the column with the highest information gain (Quinlan 1986).

    bins: a continuous column is first cut into this many groups of about equal size.
    max_categories: whole numbers with at most this many values are categories, not continuous.
    max_depth: the most tests on the way to a leaf.
    categorical: names or positions of columns that are never cut. Text needs no mention.
    """

    bins: int = 5
    max_categories: int = 32
    max_depth: int | None = None
    categorical: Sequence[str | int] | None = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        cells, y = self._read_training(X, y, reset=True)
        self._make_discrete(cells, self.bins, self.max_categories)
        self.tree_ = self._grow(cells, y)
        return self

    def _choose(
        self, n_codes: np.ndarray, columns: np.ndarray, labels: np.ndarray, weights: np.ndarray
    ) -> tuple[int, Splits] | None:
        splits = score_splits(columns, labels, weights, n_codes, 1.0, 1.0)
        return None if np.isnan(splits.gain).all() else (_first_best(splits.gain), splits)


@dataclass(eq=False, repr=False)
class C45(DecisionTree):
    """Gain ratio, numeric thresholds, fractional cases and pruning (Quinlan 1993 and 1996).

    min_cases: a test needs two branches with at least this many cases.
    confidence: lower values prune more. None neither prunes nor stops early, so that with
        `min_cases=1` the tree fits any consistent, complete data exactly.
    max_depth: the most tests on the way to a leaf.
    categorical: names or positions of columns whose numbers are codes. Text needs no mention.
    cuts: a threshold is one of the training "values", as Quinlan's is, or is at the "midpoints"
        between neighbouring values, as in many courses.
    """

    min_cases: int = 2
    confidence: float | None = 0.25
    max_depth: int | None = None
    categorical: Sequence[str | int] | None = None
    cuts: str = "values"

    @property
    def at_midpoints(self) -> bool:
        return one_of("cuts", self.cuts, ("values", "midpoints")) == "midpoints"

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        whole_number("min_cases", self.min_cases, 1)
        if self.confidence is not None:
            number("confidence", self.confidence, 1e-6, 0.5)
        tree = self._grow(*self._read_training(X, y, reset=True))
        self.tree_ = tree if self.confidence is None else pruned(tree, self.confidence)
        return self

    def _choose(
        self, n_codes: np.ndarray, columns: np.ndarray, labels: np.ndarray, weights: np.ndarray
    ) -> tuple[int, Splits] | None:
        is_cautious = self.confidence is not None
        size = weights.sum()
        min_side = min_cases = float(self.min_cases)
        if is_cautious:  # C4.5's guard against cutting slivers off a large node
            min_side = max(min_cases, min(0.1 * size / len(self.classes_), 25.0))
        splits = score_splits(columns, labels, weights, n_codes, min_cases, min_side)
        gain = splits.gain
        if is_cautious:  # the best of many cuts gains something by luck, so charge for the choice
            gain = gain - np.log2(np.fmax(splits.n_cuts, 1)) / size
        usable = gain > ROUNDING if is_cautious else ~np.isnan(gain)
        if not usable.any():
            return None
        # The ratio alone would favour a lopsided test, whose split information is near zero.
        eligible = gain >= gain[usable].mean() - ROUNDING
        return _first_best(np.where(eligible, gain / splits.split_information, np.nan)), splits


def _first_best(scores: np.ndarray) -> int:
    """Ties go to the leftmost column, whatever the rounding."""
    return int(np.argmax(scores >= np.nanmax(scores) - ROUNDING))
