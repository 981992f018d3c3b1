"""Logistic regression as a classifier."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from kancil.checks import number
from kancil.components.scaled import LinearScores


class Logistic(LinearScores):
    """Logistic regression on standardised inputs; multinomial with more than two classes.

    A mild penalty, which weakens as `C` grows, keeps the weights finite when the classes are
    separable. For unpenalised coefficients and their tests, see `logistic_report`.
    """

    def __init__(self, C: float = 10.0, max_iter: int = 1000) -> None:
        self.C = C
        self.max_iter = max_iter

    def _model(self, n_rows: int) -> Any:
        has_alpha = "alpha" in LogisticRegression().get_params()  # since scikit-learn 1.10
        penalty = (
            {"alpha": 1 / number("'C'", self.C, 1e-300)}
            if has_alpha and np.inf > self.C
            else {"C": self.C}
        )
        return LogisticRegression(max_iter=self.max_iter, **penalty)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        scores = self.decision_function(X)
        if scores.ndim == 1:
            scores = np.column_stack([np.zeros(len(scores)), scores])
        return softmax(scores[:, : len(self.classes_)], axis=1)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        super().fit(X, y)
        self.n_iter_ = 0 if self.model_ is None else int(self.model_.n_iter_[0])
        return self
