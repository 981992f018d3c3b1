"""Logistic regression as a classifier."""

from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.linear_model import LogisticRegression

from kancil.components.scaled import ProbabilityClassifier


class Logistic(ProbabilityClassifier):
    """Logistic regression on standardised inputs; multinomial with more than two classes.

    A mild penalty, which weakens as `C` grows, keeps the weights finite when the classes are
    separable. For unpenalised coefficients and their tests, see `logistic_report`.
    """

    def __init__(self, C: float = 10.0, max_iter: int = 1000) -> None:
        self.C = C
        self.max_iter = max_iter

    def _model(self, n_rows: int) -> Any:
        return LogisticRegression(C=self.C, max_iter=self.max_iter)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        super().fit(X, y)
        self.n_iter_ = 0 if self.model_ is None else int(self.model_.n_iter_[0])
        return self
