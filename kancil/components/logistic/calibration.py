"""The Hosmer-Lemeshow test: do outcomes occur as often as the model says?"""

import numpy as np
import pandas as pd

from kancil.components.logistic.report import ChiSquaredTest

GROUPINGS = ("percentiles", "fixed")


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
