"""Which columns of a penalised logistic regression the history speaks for."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse
from scipy.special import chdtrc, expit

FALSE_ALARMS = 0.05  # the chance that luck keeps any column, shared among them (Bonferroni)


def covariance_of(design: sparse.csr_array, weights: np.ndarray) -> np.ndarray:
    """The inverse of the loss's Hessian. The last weight, the intercept, has no penalty."""
    chances = expit(design @ weights)
    information = design.T @ (sparse.diags_array(chances * (1 - chances)) @ design)
    penalty = np.diag(np.append(np.ones(len(weights) - 1), 1e-9))
    return np.linalg.inv(np.asarray(information + penalty))


def without_evidence(
    weights: np.ndarray, covariance: np.ndarray, terms: Mapping[str, list[int]], tests: int
) -> list[str]:
    """Backward elimination by Wald's test. `terms` gives the places of each column's weights.

    The weakest goes first and the others take up its part, so one of two equal columns is kept.
    """
    left, weak = dict(terms), []
    while left:
        p = {name: _p(weights[at], covariance[np.ix_(at, at)]) for name, at in left.items()}
        weakest = max(p, key=p.__getitem__)
        if p[weakest] < FALSE_ALARMS / tests:
            break
        weak.append(weakest)
        at = left.pop(weakest)
        gain = covariance[:, at] @ np.linalg.inv(covariance[np.ix_(at, at)])
        weights, covariance = weights - gain @ weights[at], covariance - gain @ covariance[at]
    return weak


def _p(weights: np.ndarray, covariance: np.ndarray) -> float:
    """The penalty shrinks the statistic, so its chi-squared is scaled (Satterthwaite, 1946)."""
    learned = np.eye(len(weights)) - covariance  # the part that is owed to the data
    mean, half_variance = learned.trace(), (learned**2).sum()
    if mean < 1e-6:
        return 1.0
    statistic = weights @ np.linalg.solve(covariance, weights)
    return float(chdtrc(mean**2 / half_variance, statistic * mean / half_variance))
