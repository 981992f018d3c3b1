"""The best way to spend a quota on applicants who arrive independently."""

import numpy as np


class QuotaPlan:
    """Backward induction over (applicants left, awards left), the current applicant included.

    With `gain` the expected reward of an award, and each applicant drawn evenly from `gains`:

        price(n, k) = gamma (V(n - 1, k) - V(n - 1, k - 1))
        V(n, k) = gamma V(n - 1, k) + mean(max(0, gain - price(n, k)))

    The best policy awards when the gain is above the price, which is what the award would be
    worth if it were kept.
    """

    def __init__(self, gains: np.ndarray, applicants: int, quota: int, gamma: float) -> None:
        self.gamma = gamma
        self.values = np.zeros((applicants + 1, quota + 1))
        ranked = np.sort(gains)
        sum_from = np.append(ranked[::-1].cumsum()[::-1], 0.0)
        for left in range(1, applicants + 1):
            later = gamma * self.values[left - 1]
            prices = np.diff(later)
            first = np.searchsorted(ranked, prices)
            surplus = sum_from[first] - (len(ranked) - first) * prices
            self.values[left, 1:] = later[1:] + surplus / len(ranked)

    def price(self, applicants_left: np.ndarray, awards_left: np.ndarray) -> np.ndarray:
        later = applicants_left - 1
        return self.gamma * (self.values[later, awards_left] - self.values[later, awards_left - 1])
