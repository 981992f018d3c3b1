"""Naive Bayes over numeric and categorical columns together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kancil.checks import number, whole_number
from kancil.components.mixed_columns import UNSEEN, MixedColumnsClassifier, show


@dataclass(eq=False, repr=False)
class NaiveBayes(MixedColumnsClassifier):
    """P(class | case) is proportional to P(class) × the product of P(cell | class).

    A numeric column is Gaussian within each class, and a categorical one is counted. A missing
    cell, an unseen category and a constant numeric column are left out of the product.

    smoothing: added to the count of every category. 1 is Laplace's rule.
    min_variance: the least variance of a class, as a share of its whole column's variance.
    categorical: names or positions of columns whose numbers are codes. Text needs no mention.
    ddof: a variance divides by n - ddof. 0 is maximum likelihood, and 1 the sample variance.
    """

    smoothing: float = 1.0
    min_variance: float = 1e-3
    categorical: Sequence[str | int] | None = None
    ddof: int = 0

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        return self._learn(X, y, classes=None, reset=True)

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: Any = None) -> Self:
        """Learn from more cases. The first call needs every class that will ever occur."""
        is_first = not hasattr(self, "classes_")
        if is_first and classes is None:
            raise ValueError("The first call to partial_fit needs classes=, the list of labels.")
        if not (is_first or classes is None or set(classes) == set(self.classes_)):
            raise ValueError(f"classes must stay {self.classes_.tolist()}, not {classes!r}.")
        return self._learn(X, y, classes, reset=is_first)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        return self._posterior(self._read(X))

    def explain(self, case: object) -> pd.DataFrame:
        """The working for one case: prior, each cell's likelihood and posterior, a column a class.

        The likelihood of a number is a density, and that of a cell left out is 1.
        """
        cells, codes = self._one_case(case)
        names, rows = ["prior"], [self.class_prior_]
        for position, column in enumerate(self.columns_):
            is_missing = np.isnan(codes[position])
            value = "is missing" if is_missing else f"= {show(cells[position])}"
            names.append(f"{column.name} {value}")
            rows.append(np.exp(self.tallies_[position].log_likelihood(codes[[position]])[0]))
        posterior = self._posterior(codes[None])[0]
        return pd.DataFrame([*rows, posterior], [*names, "posterior"], self.classes_)

    def _learn(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None, reset: bool) -> Self:
        smoothing = number("smoothing", self.smoothing, 0)
        min_variance = number("min_variance", self.min_variance, 1e-12, 1)
        cells, y = self._read_training(X, y, reset)
        codes = self._encode(cells)
        classes = np.unique(y if classes is None else classes) if reset else self.classes_
        if strangers := set(y.tolist()) - set(classes.tolist()):
            raise ValueError(f"y has {strangers.pop()!r}, which is not in {classes.tolist()}.")
        if reset:
            self.classes_ = classes
            self.class_count_ = np.zeros(len(classes))
            self.tallies_: list[Counts | Gaussians] = [
                Gaussians(len(classes)) if column.categories is None else Counts(len(classes))
                for column in self.columns_
            ]

        labels = np.searchsorted(classes, y)
        self.class_count_ += np.bincount(labels, minlength=len(classes))
        self.class_prior_ = self.class_count_ / self.class_count_.sum()
        for column, tally, values in zip(self.columns_, self.tallies_, codes.T, strict=True):
            known = ~np.isnan(values)
            if isinstance(tally, Counts):
                tally.add(values[known], labels[known], column.n_codes, smoothing)
            else:
                ddof = whole_number("ddof", self.ddof, 0, 1)
                tally.add(values[known], labels[known], min_variance, ddof)
        return self

    def _posterior(self, codes: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore", over="ignore"):
            log_prior = np.log(self.class_prior_)
            joint = log_prior + sum(
                tally.log_likelihood(values)
                for tally, values in zip(self.tallies_, codes.T, strict=True)
            )
        # Without smoothing, a case can be impossible in every class. Only the prior is left.
        joint[np.isneginf(joint.max(axis=1))] = log_prior
        odds = np.exp(joint - joint.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


class Counts:
    """One categorical column: how often each category (row) came with each class (column)."""

    def __init__(self, n_classes: int) -> None:
        self.count = np.zeros((0, n_classes))

    def add(self, codes: np.ndarray, labels: np.ndarray, n_codes: int, smoothing: float) -> None:
        self.count = np.pad(self.count, [(0, n_codes - len(self.count)), (0, 0)])
        np.add.at(self.count, (codes.astype(int), labels), 1)
        smoothed = self.count + smoothing
        smoothed[:, smoothed.sum(axis=0) == 0] = 1  # a class with no cells favours no category
        with np.errstate(divide="ignore"):
            self.log_probability = np.log(smoothed / smoothed.sum(axis=0))

    def log_likelihood(self, codes: np.ndarray) -> np.ndarray:
        known = (codes > UNSEEN) & (codes < len(self.count))  # false for NaN too
        result = np.zeros((len(codes), self.count.shape[1]))
        result[known] = self.log_probability[codes[known].astype(int)]
        return result


class Gaussians:
    """One numeric column: each class's mean and variance."""

    def __init__(self, n_classes: int) -> None:
        self.count = np.zeros(n_classes)
        self.mean = np.zeros(n_classes)
        self.squares = np.zeros(n_classes)  # summed squared distances from the mean
        self.lowest, self.highest = np.inf, -np.inf
        self.variance: np.ndarray | None = None  # None while the column tells nothing

    def add(self, values: np.ndarray, labels: np.ndarray, min_variance: float, ddof: int) -> None:
        if len(values) == 0:
            return
        self._merge(values, labels)
        self.lowest = min(self.lowest, float(values.min()))
        self.highest = max(self.highest, float(values.max()))
        mean = np.average(self.mean, weights=self.count)
        variance = (self.squares + self.count * (self.mean - mean) ** 2).sum() / self.count.sum()
        if self.lowest == self.highest or variance == 0:
            return
        # A class with too few cells for a mean or a variance borrows the whole column's.
        self.mean[self.count == 0] = mean
        own = np.where(self.count > 1, self.squares / np.maximum(self.count - ddof, 1), variance)
        self.variance = np.maximum(own, min_variance * variance)

    def _merge(self, values: np.ndarray, labels: np.ndarray) -> None:
        """Chan, Golub and LeVeque's update, which never subtracts two large sums."""
        for label in np.unique(labels):
            batch = values[labels == label]
            share = len(batch) / (self.count[label] + len(batch))
            shift = batch.mean() - self.mean[label]
            self.squares[label] += len(batch) * batch.var() + self.count[label] * share * shift**2
            self.mean[label] += share * shift
            self.count[label] += len(batch)

    def log_likelihood(self, values: np.ndarray) -> np.ndarray:
        if self.variance is None:
            return np.zeros((len(values), len(self.count)))
        distance = values[:, None] - self.mean
        result = -0.5 * (np.log(2 * np.pi * self.variance) + distance**2 / self.variance)
        result[np.isnan(values)] = 0
        return result
