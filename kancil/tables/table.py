"""A table's cells, with the names and line numbers that a message needs."""

from dataclasses import dataclass, field, replace

import pandas as pd

from kancil.checks import unknown
from kancil.tables.text import as_text, header_key, respell


@dataclass(eq=False)
class Table:
    """`cells` holds the original text, indexed by line in the file.

    `native` holds the same cells with their types, where the source has types. `aliases` gives
    a second name for some headers: the lower half of a two-row header, or a repeated header as
    it was written. `unnamed` lists the columns whose header was made up because they had none.
    """

    cells: pd.DataFrame
    source: str
    native: pd.DataFrame | None = None
    separator: str = ","
    notes: list[str] = field(default_factory=list)
    aliases: dict[str, str] = field(default_factory=dict)
    unnamed: list[str] = field(default_factory=list)
    sheet: str | None = None

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, source: str = "the table") -> "Table":
        """Rows are numbered from 2, as they would be in a file with a header."""
        if frame.empty:
            raise ValueError(f"{source} has no rows.")
        headers = pd.Index([str(name) for name in frame.columns])
        if headers.has_duplicates:
            raise ValueError(f"{source} has two columns {headers[headers.duplicated()][0]!r}.")
        lines = pd.RangeIndex(2, len(frame) + 2, name="line")
        native = frame.astype(object).set_axis(headers, axis=1).set_axis(lines)
        native = native.where(native.notna(), "")
        return cls(native.map(as_text).astype(object), source, native)

    def find(self, name: str) -> str:
        """The header that `name` stands for, in any case and spacing."""
        wanted = header_key(name)
        headers = list(self.cells.columns)
        matches = [each for each in headers if header_key(each) == wanted]
        aliased = [each for each, alias in self.aliases.items() if header_key(alias) == wanted]
        matches = matches or aliased
        if not matches:
            raise ValueError(f"{self.source}: {unknown('column', name, headers)}")
        if len(matches) == 1:
            return matches[0]
        if name in matches:
            return name
        raise ValueError(
            f"{self.source}: the column {name!r} could be {' or '.join(map(repr, matches))}. "
            "Name one of those, or give the columns different headers."
        )

    def has(self, name: str) -> bool:
        return header_key(name) in map(header_key, [*self.cells, *self.aliases.values()])

    def rows(self, lines: pd.Index) -> "Table":
        native = None if self.native is None else self.native.loc[lines]
        return replace(self, cells=self.cells.loc[lines], native=native)

    def error(self, line: int, column: str, cause: str) -> ValueError:
        """The error for one cell. `cause` carries on from the cell's text."""
        cell = self.cells.at[line, column].strip()[:60]
        return ValueError(f"{self.source}, line {line}, column {column.strip()}: {cell!r} {cause}")


def tidy_column(table: Table, name: str) -> pd.Series:
    """A column with one spelling for every case and spacing of a value, and "" for blanks."""
    return respell(table.cells[table.find(name)], {}).fillna("")
