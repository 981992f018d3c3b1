"""Shares, with their 95% Wilson intervals."""

import numpy as np
import pandas as pd


def rates(selected: np.ndarray, groups: np.ndarray) -> pd.DataFrame:
    """For each group: rows, selected, rate, and the rate's interval from low to high."""
    from statsmodels.stats.proportion import proportion_confint  # slow to import

    table = pd.Series(selected).groupby(groups).agg(rows="size", selected="sum")
    low, high = proportion_confint(table.selected, table.rows, method="wilson")
    return table.assign(rate=table.selected / table.rows, low=low, high=high)
