"""What `logistic_report` returns, and how it reads as text."""

import textwrap
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import pandas as pd
from scipy.stats import chi2


class ChiSquaredTest(NamedTuple):
    statistic: float
    df: int

    @property
    def p(self) -> float:
        return float(chi2.sf(self.statistic, self.df))

    def __str__(self) -> str:
        return f"chi-squared {self.statistic:.4f}, {self.df} df, p {_probability(self.p)}"


@dataclass(frozen=True, eq=False)
class LogisticReport:
    """`coefficients` has one row a term, and NaN where separation leaves no finite estimate.

    Its columns are coefficient, std_error, wald, p, odds_ratio, and the odds ratio's interval,
    low and high. A test is None when it has no degrees of freedom.
    """

    positive: Any
    n_rows: int
    incomplete_rows: int
    references: dict[str, Any]
    confidence: float
    coefficients: pd.DataFrame
    log_likelihood: float
    null_log_likelihood: float
    calibration: pd.DataFrame
    hosmer_lemeshow: ChiSquaredTest | None
    collinear: list[str]
    separated_rows: int

    @property
    def likelihood_ratio(self) -> ChiSquaredTest | None:
        """All the terms together, against the intercept alone."""
        gain, df = self.log_likelihood - self.null_log_likelihood, len(self.coefficients) - 1
        return ChiSquaredTest(max(0.0, 2 * gain), df) if df else None

    @property
    def mcfadden(self) -> float:
        return max(0.0, 1 - self.log_likelihood / self.null_log_likelihood)

    @property
    def mcfadden_adjusted(self) -> float:
        """Each coefficient, the intercept included, costs 1 of log-likelihood."""
        return 1 - (self.log_likelihood - len(self.coefficients)) / self.null_log_likelihood

    @property
    def separation(self) -> Literal["perfect", "quasi-complete"] | None:
        if self.separated_rows == 0:
            return None
        return "perfect" if self.separated_rows == self.n_rows else "quasi-complete"

    @property
    def notes(self) -> list[str]:
        """What a reader must know before trusting the numbers, as sentences."""
        notes = []
        if self.separation == "perfect":
            notes.append(
                "Perfect separation: the columns predict every row without error, so no finite "
                "coefficients exist and the tests do not apply. The labels may follow a fixed "
                "rule, a column may give them away, or there may be too few rows."
            )
        elif self.separation:
            unbounded = self.coefficients.index[self.coefficients.coefficient.isna()]
            notes.append(
                f"Quasi-complete separation: {self.separated_rows:,} of {self.n_rows:,} rows can "
                f"be predicted without error, so there is no finite coefficient for: "
                f"{', '.join(unbounded)}. The others are estimated from the remaining rows."
            )
        if self.collinear:
            notes.append(
                "Left out as collinear (constant, or a combination of earlier terms): "
                f"{', '.join(self.collinear)}."
            )
        if self.incomplete_rows:
            notes.append(f"Rows left out for a blank cell: {self.incomplete_rows:,}.")
        return notes

    def __str__(self) -> str:
        title = f"Logistic regression: the odds of {self.positive!r}, from {self.n_rows:,} rows"
        parts = [title, *(textwrap.fill(note, 96) for note in self.notes)]
        if self.separation != "perfect":
            parts += [self._coefficients_text(), self._tests_text(), self._calibration_text()]
        return "\n\n".join(parts)

    def _coefficients_text(self) -> str:
        level = f"{100 * self.confidence:g}%"
        text = self.coefficients.to_string(
            header=["coefficient", "std error", "Wald", "p", "odds ratio"]
            + [f"{level} {end}" for end in ("low", "high")],
            float_format=_number,
            formatters={"p": _probability},
            na_rep="-",
            col_space=9,
        )
        references = ", ".join(f"{name} = {first}" for name, first in self.references.items())
        return f"{text}\nCompared with: {references}" if references else text

    def _tests_text(self) -> str:
        return (
            f"Log-likelihood    {self.log_likelihood:.4f}, "
            f"intercept alone {self.null_log_likelihood:.4f}\n"
            f"Likelihood ratio  {self.likelihood_ratio or 'needs a term besides the intercept'}\n"
            f"Hosmer-Lemeshow   {self.hosmer_lemeshow or 'needs at least three groups'}\n"
            f"McFadden's R²     {self.mcfadden:.4f}, adjusted {self.mcfadden_adjusted:.4f}"
        )

    def _calibration_text(self) -> str:
        table = self.calibration.to_string(float_format="{:.3f}".format)
        return f"Groups by fitted probability\n{table}"


def _number(value: float) -> str:
    """Four decimals, unless that hides it: a coefficient per rupiah is tiny."""
    return f"{value:.4f}" if value == 0 or 1e-3 <= abs(value) < 1e5 else f"{value:.2e}"


def _probability(p: float) -> str:
    return "<0.0001" if p < 1e-4 else f"{p:.4f}"
