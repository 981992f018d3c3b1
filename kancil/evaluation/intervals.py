"""How far a mean over seeds or episodes can be trusted."""

import math

import numpy as np
import scipy  # which loads its parts on first use
from numpy.typing import ArrayLike

CONFIDENCE = 0.95
TIE = 1e-9  # values that differ by less than this share are equal


def mean_interval(samples: ArrayLike, confidence: float = CONFIDENCE) -> tuple[float, float]:
    """Student's t interval of the mean. NaN if a sample is infinite, or if all are equal.

    Equal samples show nothing of the spread: one seed in a hundred may still go wrong.
    """
    samples = np.asarray(samples, dtype=float)
    if len(samples) < 2 or not np.isfinite(samples).all() or are_equal(samples):
        return math.nan, math.nan
    error = samples.std(ddof=1) / math.sqrt(len(samples))
    margin = scipy.special.stdtrit(len(samples) - 1, (1 + confidence) / 2) * error
    return float(samples.mean() - margin), float(samples.mean() + margin)


def are_equal(samples: ArrayLike) -> bool:
    samples = np.asarray(samples, dtype=float)
    return bool(np.isclose(samples, samples.flat[0], rtol=TIE, atol=0).all())
