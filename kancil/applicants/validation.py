"""How well a model predicts past decisions that it has not seen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.stats import binom, mannwhitneyu
from sklearn.metrics import confusion_matrix, roc_auc_score

from kancil.applicants.models import fit_model, folds, probabilities
from kancil.applicants.quota import THRESHOLD

SIGNIFICANCE = 0.05
RANKING_SIGNIFICANCE = 0.01  # stricter: folds share training rows, which this test ignores
NOT_VALIDATED = (
    "The model could not be checked, because one outcome has a single row. "
    "Do not rely on these recommendations."
)


@dataclass(frozen=True, eq=False)
class Validation:
    """Each past row's outcome, and its probability from a model fitted on the other folds."""

    outcomes: np.ndarray
    probabilities: np.ndarray
    folds: int

    @cached_property
    def confusion(self) -> np.ndarray:
        """Rows are outcomes and columns predictions, the good outcome first."""
        return confusion_matrix(self.outcomes, self.probabilities > THRESHOLD, labels=[True, False])

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / len(self.outcomes))

    @property
    def baseline(self) -> float:
        """The accuracy of always giving the commoner outcome."""
        return float(self.confusion.sum(axis=1).max() / len(self.outcomes))

    @cached_property
    def auc(self) -> float:
        return float(roc_auc_score(self.outcomes, self.probabilities))

    @property
    def p(self) -> float:
        """McNemar's exact one-sided test, on the rows where model and baseline disagree."""
        minority = 1 - self.confusion.sum(axis=1).argmax()
        wins, disagreements = self.confusion[minority, minority], self.confusion[:, minority].sum()
        return float(binom.sf(wins - 1, disagreements, 0.5))

    @property
    def beats_baseline(self) -> bool:
        return self.p < SIGNIFICANCE

    @cached_property
    def ranks_better_than_chance(self) -> bool:
        good, bad = self.probabilities[self.outcomes], self.probabilities[~self.outcomes]
        return self.auc > 0.5 and bool(
            mannwhitneyu(good, bad, alternative="greater").pvalue < RANKING_SIGNIFICANCE
        )

    @property
    def verdict(self) -> str:
        test = f"McNemar's test, {'p < 0.001' if self.p < 0.001 else f'p = {self.p:.3f}'}"
        if self.beats_baseline:
            return f"The model is better than the majority baseline ({test})."
        verdict = "The model is no better than the majority baseline"
        if self.accuracy > self.baseline:
            verdict += f": on {len(self.outcomes):,} rows, its lead could be luck ({test})"
        if self.ranks_better_than_chance:
            return (
                f"{verdict}. It does rank better than chance: trust its order, not its yes or no."
            )
        return f"{verdict}. Do not rely on these recommendations."


def cross_validate(model: str, features: pd.DataFrame, outcomes: np.ndarray) -> Validation | None:
    """None if an outcome has too few rows to be both learned and tested."""
    splits = folds(outcomes)
    held_out = np.empty(len(outcomes))
    for training, test in splits:
        fitted = fit_model(model, features.iloc[training], outcomes[training])
        held_out[test] = probabilities(fitted, features.iloc[test])
    return Validation(outcomes, held_out, len(splits)) if splits else None
