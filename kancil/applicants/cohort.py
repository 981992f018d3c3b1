"""A synthetic cohort of applicants, whose true chances of a good outcome are known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from kancil.checks import whole_number

# Indonesian universities cap a semester's credits by the grade average: (lowest IP, most SKS).
CREDIT_CAPS = ((0.0, 15), (2.0, 18), (2.5, 21), (3.0, 24))
FEWEST_CREDITS = 9


@dataclass(frozen=True, eq=False)
class Cohort:
    """Invented applicants. No row describes a real person.

    Attributes:
        table: NIM (a student number, as text), IP (grade average, 0 to 4), SKS (the semester's
            credits) and Beasiswa (Ya or Tidak).
        probabilities: for each row, the chance with which Beasiswa was drawn as Ya.
    """

    table: pd.DataFrame
    probabilities: np.ndarray


def synthetic_cohort(size: int = 1000, seed: int = 0) -> Cohort:
    """Draw a cohort in which the log-odds of Ya are 3.5 (IP - 3.2) + 0.35 (SKS - 20)."""
    size = whole_number("size", size, 1)
    rng = np.random.default_rng(whole_number("seed", seed))
    grades = (4 * rng.beta(11, 3.2, size)).round(2)
    lowest_grades, caps = np.array(CREDIT_CAPS).T
    allowed = caps[np.searchsorted(lowest_grades, grades, side="right") - 1].astype(int)
    credits = np.maximum(allowed - rng.binomial(12, rng.beta(1.5, 4.5, size)), FEWEST_CREDITS)
    probabilities = expit(3.5 * (grades - 3.2) + 0.35 * (credits - 20))
    table = pd.DataFrame(
        {
            "NIM": [f"{number:08d}" for number in range(2_400_001, 2_400_001 + size)],
            "IP": grades,
            "SKS": credits,
            "Beasiswa": np.where(rng.random(size) < probabilities, "Ya", "Tidak"),
        }
    )
    return Cohort(table, probabilities)
