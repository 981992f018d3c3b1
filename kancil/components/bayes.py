"""The full Bayes classifier, which counts the joint table that naive Bayes factorises."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from kancil.components.mixed_columns import MixedColumnsClassifier

MISSING = -2.0  # in a training case, as a value of its own


@dataclass(eq=False, repr=False)
class Bayes(MixedColumnsClassifier):
    """P(class | case) is the share of that class among the training cases that equal this one.

    It assumes no independence, so it can learn XOR. The price is that it must have met the very
    combination: for any other, it gives the prior. A missing cell matches every value.

    bins, max_categories, categorical: how numbers become categories, as in `ID3`.
    """

    bins: int = 5
    max_categories: int = 32
    categorical: Sequence[str | int] | None = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        cells, y = self._read_training(X, y, reset=True)
        self._make_discrete(cells, self.bins, self.max_categories)
        codes = np.nan_to_num(self._encode(cells), nan=MISSING)
        self.combinations_, rows = np.unique(codes, axis=0, return_inverse=True)
        self.classes_, labels = np.unique(y, return_inverse=True)
        self.counts_ = np.zeros((len(self.combinations_), len(self.classes_)))
        np.add.at(self.counts_, (rows.ravel(), labels), 1)
        return self

    def count(self, X: ArrayLike) -> np.ndarray:
        """For each case and class, how many training cases equal it."""
        codes = self._read(X)
        counts, is_known = np.zeros((len(codes), len(self.classes_))), ~np.isnan(codes)
        for known in np.unique(is_known, axis=0):
            cases, n = (is_known == known).all(axis=1), len(self.counts_)
            both = np.where(known, np.vstack([self.combinations_, codes[cases]]), 0)
            groups = np.unique(both, axis=0, return_inverse=True)[1].ravel()
            totals = np.zeros((len(both), len(self.classes_)))
            np.add.at(totals, groups[:n], self.counts_)
            counts[cases] = totals[groups[n:]]
        return counts

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        counts = self.count(X)
        counts[~counts.any(axis=1)] = self.counts_.sum(axis=0)
        return counts / counts.sum(axis=1, keepdims=True)
