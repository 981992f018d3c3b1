"""Each applicant's result, and the evidence for it."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from kancil.applicants.reading import History, Table
from kancil.applicants.validation import NOT_VALIDATED, Validation
from kancil.files import FilePath


@dataclass(frozen=True, eq=False)
class Findings:
    """`results` has each applicant's probability, recommended and reason, indexed by file line."""

    results: pd.DataFrame
    added_names: list[str]  # what those three columns are called beside the applicants' own
    summary: list[str]
    notes: list[str]
    validation: Validation | None
    group_rates: dict[str, pd.DataFrame]
    model_name: str
    model: Any
    history: History
    history_source: str
    applicants: Table
    inputs: list[FilePath]

    @property
    def verdict(self) -> str:
        return self.validation.verdict if self.validation else NOT_VALIDATED
