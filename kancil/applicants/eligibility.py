"""Who takes no place: those whom a person must check first, and those who fail a rule."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from kancil.applicants.meanings import is_impossible
from kancil.applicants.reading import Table
from kancil.applicants.reading.columns import bands_of
from kancil.applicants.reading.people import same_person
from kancil.applicants.rules import Requirement
from kancil.tables.text import counted, single_spaced
from kancil.texts import Language, say


class Eligibility:
    """For each applicant: the masks `held` and `fails`, and `remarks` that say why.

    `has_a_slip` marks those of the held whose probability would mean nothing.
    """

    def __init__(
        self, table: Table, cases: pd.DataFrame, past: pd.DataFrame, language: Language
    ) -> None:
        self._language, self._lines = language, cases.index
        self.held, self.fails = np.zeros((2, len(cases)), dtype=bool)
        self.remarks = np.full(len(cases), "", dtype=object)
        self._failing: list[str] = []
        for name in cases:
            values = cases[name]
            if values.dtype == float:
                is_slip = is_impossible(name, values, past[name])
            else:
                is_slip = values.notna() & ~values.isin(past[name].unique())
                is_slip &= bool(bands_of(past[name]))
            shown = [language("impossible", name=name, value=value) for value in values[is_slip]]
            self.hold(is_slip.to_numpy(), shown)
        self.has_a_slip = self.held.copy()
        self.hold(cases.isna().all(axis=1).to_numpy(), language("all_blank"))
        self._hold_second_applications(table, cases)

    def hold(self, rows: np.ndarray, why: str | Sequence[str]) -> None:
        self.held |= rows
        self.remarks[rows] += np.array(why, dtype=object) + " "

    def require(self, rule: Requirement) -> None:
        name = single_spaced(rule.column)
        self.hold(rule.unknown, self._language("rule_unknown", name=name, rule=rule.text))
        self.fails |= rule.fails
        self.remarks[rule.fails] += self._language("fails_rule", rule=rule.text) + " "
        self._failing.append(say("failing", rule=rule.text, count=rule.fails.sum()))

    @property
    def summary(self) -> list[str]:
        lines = self._lines[self.held]
        return [*self._failing, *([say("held_back", rows=counted(lines))] if len(lines) else [])]

    def _hold_second_applications(self, table: Table, cases: pd.DataFrame) -> None:
        people = same_person(table) if len(cases) else np.zeros(0)
        first = cases.index.to_series().groupby(people).transform("first")
        is_again = (first != cases.index).to_numpy()
        later, earlier = cases[is_again], cases.loc[first[is_again]]
        is_same = (later.to_numpy() == earlier.to_numpy()) | (
            later.isna() & earlier.isna().to_numpy()
        )
        if (differs := ~np.asarray(is_same).all(axis=1)).any():
            raise ValueError(
                f"{table.source}, lines {earlier.index[differs][0]} and {later.index[differs][0]}: "
                "one applicant has two rows that differ. Correct the number, or delete one row."
            )
        self.hold(is_again, [self._language("applies_twice", line=str(n)) for n in earlier.index])
