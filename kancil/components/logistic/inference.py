"""The unpenalised maximum-likelihood fit, by statsmodels, and its tests."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit
from scipy.stats import chi2, entropy, norm
from sklearn.preprocessing import StandardScaler

from kancil.checks import number, one_of, whole_number
from kancil.components.logistic.design import (
    NEGLIGIBLE,
    free_directions,
    independent_columns,
    read_design,
    separated_rows,
)
from kancil.components.logistic.report import ChiSquaredTest, LogisticReport

GROUPINGS = ("percentiles", "fixed")


def logistic_report(
    X: pd.DataFrame | ArrayLike,
    y: ArrayLike,
    *,
    categorical: Sequence[Hashable] = (),
    positive: object = None,
    groups: int = 10,
    grouping: str = "percentiles",
    confidence: float = 0.95,
) -> LogisticReport:
    """Fit the log-odds that y is `positive` (by default the later of its two labels), and test.

    Columns of text, and the columns of codes named in `categorical`, are compared with their first
    category. Hosmer-Lemeshow cuts the fitted probabilities into `groups`, at their "percentiles"
    or at "fixed", evenly spaced points. Rows with a blank cell are left out and counted.
    """
    groups = whole_number("groups", groups, 3, 1000)
    one_of("grouping", grouping, GROUPINGS)
    confidence = number("confidence", confidence, 0.5, 0.9999)
    design = read_design(X, y, categorical, positive)
    outcomes, names = design.outcomes, design.terms.columns

    terms, to_own_units = _standardise(design.terms.to_numpy())
    kept = independent_columns(terms)
    terms, to_own_units = terms[:, kept], to_own_units[np.ix_(kept, kept)]

    # At the likelihood's limit the separated rows are fitted exactly, and the others as usual.
    overlap = ~separated_rows(terms, outcomes)
    estimates, covariance = _fit(terms[overlap], outcomes[overlap])
    log_odds = np.where(
        overlap, (terms * estimates).sum(axis=1), np.copysign(np.inf, outcomes - 0.5)
    )
    coefficients = _coefficient_table(
        to_own_units @ estimates, to_own_units @ covariance @ to_own_units.T, confidence
    ).set_axis(names[kept])
    directions = to_own_units / np.linalg.norm(to_own_units, axis=1, keepdims=True)
    unbounded = (np.abs(directions @ free_directions(terms[overlap])) > NEGLIGIBLE).any(axis=1)
    coefficients.loc[unbounded] = np.nan

    calibration = calibration_table(expit(log_odds), outcomes, groups, grouping)
    return LogisticReport(
        positive=design.positive,
        n_rows=len(outcomes),
        incomplete_rows=design.incomplete_rows,
        references=design.references,
        confidence=confidence,
        coefficients=coefficients,
        log_likelihood=float(log_expit(log_odds * (2 * outcomes - 1)).sum()),
        null_log_likelihood=-len(outcomes) * float(entropy(np.bincount(outcomes.astype(int)))),
        calibration=calibration,
        hosmer_lemeshow=hosmer_lemeshow(calibration),
        collinear=names.delete(kept).tolist(),
        separated_rows=int((~overlap).sum()),
    )


def _standardise(terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Terms on one scale, and the matrix that takes their coefficients back to the data's units.

    Incomes in millions beside grades up to 4 would defeat any test of rank.
    """
    scaler = StandardScaler().fit(terms)
    mean, spread = np.r_[0, scaler.mean_[1:]], scaler.scale_  # the intercept stays at 1
    to_own_units = np.diag(1 / spread)
    to_own_units[0] -= mean / spread
    return (terms - mean) / spread, to_own_units


def _fit(terms: np.ndarray, outcomes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients and their covariance; 0 for a term that these rows cannot determine."""
    from statsmodels.discrete.discrete_model import Logit  # takes seconds to import

    width = terms.shape[1]
    estimates, covariance = np.zeros(width), np.zeros((width, width))
    if len(terms):
        used = independent_columns(terms)
        with np.errstate(over="ignore", divide="ignore"):  # a far outlier's probability is 0 or 1
            fit = Logit(outcomes, terms[:, used]).fit(disp=False, maxiter=200)
        if not fit.mle_retvals["converged"]:
            raise ValueError("The logistic fit did not converge: columns may be nearly collinear.")
        estimates[used], covariance[np.ix_(used, used)] = fit.params, fit.cov_params()
    return estimates, covariance


def _coefficient_table(
    estimates: np.ndarray, covariance: np.ndarray, confidence: float
) -> pd.DataFrame:
    errors = np.sqrt(np.diag(covariance))
    margin = norm.ppf((1 + confidence) / 2) * errors
    with np.errstate(over="ignore", invalid="ignore"):
        wald = (estimates / errors) ** 2
        return pd.DataFrame(
            {
                "coefficient": estimates,
                "std_error": errors,
                "wald": wald,
                "p": chi2.sf(wald, 1),
                "odds_ratio": np.exp(estimates),
                "low": np.exp(estimates - margin),
                "high": np.exp(estimates + margin),
            }
        )


def calibration_table(
    probabilities: np.ndarray, outcomes: np.ndarray, groups: int, grouping: str
) -> pd.DataFrame:
    """Observed and expected positives in right-closed groups. Empty groups are dropped."""
    cuts = np.arange(1, groups) / groups
    if grouping == "percentiles":
        cuts = np.quantile(probabilities, cuts)
    rows = pd.DataFrame({"probability": probabilities, "outcome": outcomes.astype(int)})
    table = rows.groupby(np.searchsorted(cuts, probabilities)).agg(
        lowest=("probability", "min"),
        highest=("probability", "max"),
        rows=("outcome", "size"),
        observed=("outcome", "sum"),
        expected=("probability", "sum"),
    )
    return table.set_axis(range(1, len(table) + 1))


def hosmer_lemeshow(table: pd.DataFrame) -> ChiSquaredTest | None:
    """The sum of (O - E)² / (E (1 - E / n)), on groups - 2 degrees of freedom, if there are any."""
    variance = table.expected * (1 - table.expected / table.rows)
    uncertain = variance > 0  # a group of separated rows tests nothing
    if uncertain.sum() < 3:
        return None
    squared_errors = (table.observed - table.expected) ** 2
    statistic = (squared_errors[uncertain] / variance[uncertain]).sum()
    return ChiSquaredTest(float(statistic), int(uncertain.sum()) - 2)
