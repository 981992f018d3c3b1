"""Numbers as people write them: 1234.5, 1,234.5 or 1.234,5."""

import re
from typing import NamedTuple

from kancil.evolution.knapsack import LARGEST_NUMBER

_WITH_DECIMAL_MARK = {
    mark: re.compile(
        rf"[+-]?(([1-9]\d{{0,2}}([{group}\s]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}


class Cell(NamedTuple):
    line: int
    meaning: str
    text: str

    def error(self, cause: str) -> ValueError:
        return ValueError(f"line {self.line}: the {self.meaning} {self.text[:40]!r} {cause}.")


def read_numbers(cells: list[Cell], separator: str) -> list[float]:
    """The cells' values, from 0 up. One decimal mark has to suit them all."""
    marks = {".", ","}
    for cell in cells:
        suitable = {mark for mark, form in _WITH_DECIMAL_MARK.items() if form.fullmatch(cell.text)}
        if not suitable:
            raise cell.error("is not a number" if cell.text else "is empty")
        marks &= suitable
        if not marks:
            raise cell.error("has another decimal mark than the numbers before it")
    if len(marks) == 2:
        # Semicolons come from places where a point groups thousands.
        doubtful = "[.,]" if separator == ";" else ","
        for cell in cells:
            if re.search(doubtful, cell.text):
                raise cell.error(
                    "could have decimals or thousands. Write thousands without a separator, "
                    "or add a 0 to the decimals"
                )
    return [_value(cell, "." if "." in marks else ",") for cell in cells]


def _value(cell: Cell, mark: str) -> float:
    value = float(re.sub(rf"[^\deE+\-{mark}]", "", cell.text).replace(mark, "."))
    if not 0 <= value <= LARGEST_NUMBER:
        raise cell.error(f"must be from 0 to {LARGEST_NUMBER:g}")
    return value
