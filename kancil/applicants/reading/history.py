"""Past applicants as features and outcomes, and new applicants read the same way."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kancil.applicants.reading.labels import read_outcomes
from kancil.applicants.reading.numbers import holds_numbers, read_numbers, span_of
from kancil.applicants.reading.screening import reason_to_leave_out
from kancil.applicants.reading.table import Table
from kancil.applicants.reading.text import counted, header_key, respell, spellings

Names = str | Iterable[str] | None


@dataclass(eq=False)
class History:
    """`features` is indexed by line: floats, or category text, with NaN for blanks.

    `unused` gives the reason for each column that is neither a feature nor the label.
    """

    features: pd.DataFrame
    outcomes: np.ndarray
    label: str
    positive: str
    unused: dict[str, str]
    notes: list[str]
    aliases: dict[str, str]

    def features_of(self, table: Table) -> pd.DataFrame:
        """Every row of another table, with these columns, types and category spellings."""
        columns = {}
        for name, past in self.features.items():
            header = self._find(table, name)
            if past.dtype == float:
                columns[name] = read_numbers(table, header, span_of(past))
            else:
                columns[name] = respell(table.cells[header], spellings(past))
            if len(table.cells) > 1 and columns[name].isna().all() and past.notna().all():
                raise ValueError(
                    f"{table.source}: the column {header.strip()} is empty, but it is a feature. "
                    "Fill it in, or name other features with --features (features= in Python)."
                )
        return pd.DataFrame(columns)

    def _find(self, table: Table, name: str) -> str:
        """Only one of the two files may have a two-row header."""
        alias = self.aliases.get(name)
        present = {header_key(header) for header in table.cells}
        is_unique = list(self.aliases.values()).count(alias or "") == 1
        if alias and is_unique and header_key(name) not in present:
            name = alias
        try:
            return table.find(name)
        except ValueError as error:
            raise ValueError(
                f"{error} The history has this column as a feature: add it here, or name the "
                "features with --features (features= in Python)."
            ) from None


def prepare(
    table: Table,
    label: str,
    positive: object = None,
    features: Names = None,
    categorical: Names = (),
    exclude: Names = (),
) -> History:
    """Read the outcomes from `label`, and the features from `features` or every fit column.

    With `positive`, every other label is negative. Without it, known yes and no words decide.
    `exclude` keeps columns out of the automatic choice. Rows with no label are left out.
    """
    label = table.find(label)
    outcomes, positive, notes = read_outcomes(table, label, positive)
    if len(unlabelled := table.cells.index.difference(outcomes.index)):
        notes.append(f"Left out {counted(unlabelled)} with a blank {label.strip()}.")
        native = None if table.native is None else table.native.loc[outcomes.index]
        table = replace(table, cells=table.cells.loc[outcomes.index], native=native)

    named, categories = _headers(table, features), _headers(table, categorical)
    excluded = _headers(table, exclude)
    if label in named:
        raise ValueError(
            f"{table.source}: {label.strip()} is the label, so it cannot be a feature."
        )
    others = [header for header in table.cells if header != label]
    if named:
        unused = {
            header: "not among the named features" for header in others if header not in named
        }
    else:
        unused = {each: why for each in others if (why := _why_unused(table, each, excluded))}
    chosen = named or [header for header in others if header not in unused]
    if not chosen:
        reasons = "".join(f" {header.strip()}: {why}." for header, why in unused.items())
        raise ValueError(f"{table.source} has no column to use as a feature.{reasons}")

    columns = {header: _read_feature(table, header, header in categories) for header in chosen}
    for header, values in columns.items():
        if len(blank := values.index[values.isna()]):
            notes.append(f"{header.strip()} is blank in {counted(blank)}.")
    frame = pd.DataFrame(columns)
    return History(
        frame, outcomes.to_numpy(copy=True), label, positive, unused, notes, table.aliases
    )


def _headers(table: Table, names: Names) -> list[str]:
    if isinstance(names, str):
        is_one_header = header_key(names) in map(header_key, table.cells)  # it may hold a comma
        names = [names] if is_one_header else names.split(",")
    listed = [] if names is None else [str(name) for name in names]
    return list(dict.fromkeys(table.find(name) for name in listed if name.strip()))


def _why_unused(table: Table, header: str, excluded: list[str]) -> str | None:
    if header in excluded:
        return "the group column"
    if header in table.unnamed:
        return "no header"
    cells = table.cells[header]
    return reason_to_leave_out(table.aliases.get(header, header), cells) or (
        reason_to_leave_out(header, cells) if header in table.aliases else None
    )


def _read_feature(table: Table, header: str, is_categorical: bool) -> pd.Series:
    cells = table.cells[header]
    if not is_categorical and holds_numbers(cells):
        return read_numbers(table, header)
    categories = respell(cells, {})
    if categories.isna().all():
        raise ValueError(f"{table.source}: the column {header.strip()} is empty.")
    return categories
