"""How far a mean over seeds or episodes can be trusted."""

import math

import numpy as np
from numpy.typing import ArrayLike

RESAMPLES = 5_000


def mean_interval(samples: ArrayLike) -> tuple[float, float]:
    """The 95% percentile-bootstrap interval of the mean. One sample alone has none: NaN."""
    samples = np.asarray(samples, dtype=float)
    if len(samples) < 2:
        return math.nan, math.nan
    rng = np.random.default_rng(0)
    blocks = math.ceil(RESAMPLES * len(samples) / 2_000_000)
    with np.errstate(invalid="ignore"):  # at gamma 1 a value may be infinite
        means = [
            rng.choice(samples, (RESAMPLES // blocks + 1, len(samples))).mean(axis=1)
            for _ in range(blocks)
        ]
    low, high = np.quantile(np.concatenate(means), [0.025, 0.975], method="nearest")
    return float(low), float(high)
