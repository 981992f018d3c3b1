"""Knapsack files: a table with a header, or count, capacity and then profit-weight pairs."""

import csv
import re
from pathlib import Path
from typing import NamedTuple

from kancil.evolution.knapsack import Knapsack
from kancil.evolution.problems import MOST_SIZE
from kancil.evolution.written_numbers import Cell, read_numbers

MOST_BYTES = 5_000_000
HEADERS = {
    "profit": r"profits?|values?|keuntungan|nilai",
    "weight": r"weights?|berat|bobot",
}
_SEPARATORS = "\t;|, "
_FORMS = (
    "A knapsack file holds the count of items, the capacity, then a profit and a weight on each "
    "line; or it is a CSV whose header names the columns profit and weight."
)


class Line(NamedTuple):
    number: int
    text: str

    def cells(self, separator: str) -> list[str]:
        text = " ".join(self.text.split()) if separator == " " else self.text
        try:
            cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
        except csv.Error as error:
            raise ValueError(f"line {self.number}: {error}.") from None
        return [cell.strip() for cell in cells]


def read_knapsack(path: Path, capacity: float | None = None) -> Knapsack:
    """The knapsack in a file. A `capacity` that is given replaces the file's own."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise ValueError(f"{path} is over the limit of {MOST_BYTES:,} bytes.")
        # Only numbers and headers are read, so an accent in another encoding does no harm.
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise ValueError(f"Cannot read {path}: {error.strerror or error}.") from None
    if "\0" in text:
        raise ValueError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".')
    lines = [
        Line(number, line)
        for number, line in enumerate(text.split("\n"), start=1)
        if re.search(r'[^\s,;|"\x1a]', line) and not line.lstrip().startswith("#")
    ]
    if not lines:
        raise ValueError(f"{path} is empty. {_FORMS}")
    try:
        items, stated_capacity, separator = _from_table(lines) or _from_pairs(lines)
        if len(items) > 2 * MOST_SIZE:
            raise ValueError(f"line {items[2 * MOST_SIZE].line}: the limit is {MOST_SIZE:,} items.")
        numbers = read_numbers(items + stated_capacity, separator)
    except ValueError as error:
        raise ValueError(f"{path}, {error}") from None
    if capacity is None and not stated_capacity:
        raise ValueError(f"{path} states no capacity. Give --capacity (capacity= in Python).")
    profits, weights = numbers[0 : len(items) : 2], numbers[1 : len(items) : 2]
    return Knapsack(profits, weights, numbers[-1] if capacity is None else capacity, path.name)


# Both forms give: each item's profit and weight in turn, the capacity if any, and the separator.
Contents = tuple[list[Cell], list[Cell], str]


def _from_table(lines: list[Line]) -> Contents | None:
    if not (found := _find_header(lines)):
        return None
    header, separator, columns = found
    width = len(header.cells(separator))
    items, capacity = [], []
    for line in lines:
        cells = line.cells(separator)
        filled = [cell for cell in cells if cell]
        if stated := re.fullmatch(r"(?i)(?:capacity|kapasitas)[\s:=]+(\S+)", " ".join(filled)):
            capacity = [Cell(line.number, "capacity", stated[1])]
        elif line.number > header.number and not _is_total(filled):
            if any(cells[width:]):
                raise ValueError(
                    f"line {line.number}: it has {len(cells)} cells, but the header has {width}."
                )
            cells += [""] * width
            items += [Cell(line.number, kind, cells[column]) for kind, column in columns.items()]
    if not items:
        raise ValueError(f"line {header.number}: no items follow the header.")
    return items, capacity, separator


def _find_header(lines: list[Line]) -> tuple[Line, str, dict[str, int]] | None:
    """The line that names both columns, its separator, and where those columns are."""
    for line in lines:
        if not all(re.search(names, line.text, re.IGNORECASE) for names in HEADERS.values()):
            continue
        for separator in _SEPARATORS:
            # "Item_Weight (kg)" is the weight.
            titles = [
                re.sub(r"^item[ _]|\s*[(\[].*", "", cell.lower()) for cell in line.cells(separator)
            ]
            if separator == " " and (len(titles) > 3 or "and" in titles):
                continue  # a sentence
            columns = {
                kind: [column for column, title in enumerate(titles) if re.fullmatch(names, title)]
                for kind, names in HEADERS.items()
            }
            if all(columns.values()):
                for kind, places in columns.items():
                    if len(places) > 1:
                        raise ValueError(f"line {line.number}: several columns name the {kind}.")
                return line, separator, {kind: places[0] for kind, places in columns.items()}
    return None


def _is_total(cells: list[str]) -> bool:
    return any(re.fullmatch(r"(?i)((grand )?totals?|sum|jumlah):?", cell) for cell in cells)


def _from_pairs(lines: list[Line]) -> Contents:
    # Titles come before the first line that is all numbers.
    start = next((line for line in lines if re.fullmatch(r'[\d\s.,;|"]+', line.text)), None)
    if not start:
        raise ValueError(f"line {lines[0].number}: found neither a count nor a header. {_FORMS}")
    lines = lines[lines.index(start) :]
    separator = next((mark for mark in ";|" if mark in lines[-1].text), " ")
    if separator == " " and not re.search(r'[\d"]\s+[\d"]', lines[-1].text):
        separator = "," if "," in lines[-1].text else " "
    rows = [(line.number, [cell for cell in line.cells(separator) if cell]) for line in lines]
    cells = [(number, cell) for number, row in rows for cell in row]
    if len(cells) < 2 or not re.fullmatch(r"0*[1-9]\d{0,8}", cells[0][1]):
        raise ValueError(f"line {start.number}: expected a count and a capacity. {_FORMS}")
    count, (capacity_line, capacity), pairs = int(cells[0][1]), cells[1], cells[2:]

    last = rows[-1][1]
    if len(pairs) == 3 * count and len(last) == count and set(last) <= {"0", "1"}:
        rows, pairs = rows[:-1], pairs[:-count]  # published instances end with their solution
    for number, row in rows:
        if number > capacity_line and len(row) % 2:
            raise ValueError(
                f"line {number}: expected a profit and a weight, not {' '.join(row)[:60]!r}."
            )
    if len(pairs) != 2 * count:
        raise ValueError(
            f"line {start.number}: the count is {count:,}, but {len(pairs) / 2:,g} items follow. "
            f"{_FORMS}"
        )
    kinds = [*HEADERS] * count
    items = [Cell(number, kind, text) for (number, text), kind in zip(pairs, kinds, strict=True)]
    return items, [Cell(capacity_line, "capacity", capacity)], separator
