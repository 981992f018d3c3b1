"""Numbers with a unit or a prefix: "9 Orang", "Desil 1", "± 1.500.000", "500 m"."""

import re
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from kancil.tables.numbers import Span, is_number, read_numbers
from kancil.tables.table import Table
from kancil.tables.text import key, single_spaced

NONE = re.compile(r"(tidak|tdk|belum)(ada|punya|memiliki)|none")  # matches a cell's key
_MEASURE = re.compile(
    r"(?:±|\+/?-|~|sekitar|kurang lebih|kira-kira|about|around|approx\.?)? ?(?:(?:us)?[$€£]|usd)? ?"
    r"(?P<prefix>(?!rp|idr)[^\W\d_]{2}[^\d<>≤≥]*?)??"
    r"(?P<number>(?:rp\.? ?|idr ?)?\d(?:[\d.,]*\d)?(?:[.,]-)?(?: ?(?:juta|jt|ribu|rb|%))?)"
    r"(?:-?an)? ?\(?(?P<suffix>m2|[^\W\d_]{2,}(?: persegi)?|[kmw]|)\)?\.?"
    r"(?: ?(?:/|per) ?(?:bulan|bln|month))?",
    re.I,
)
# These change what a number means, so they are never a mere unit.
_QUALIFIER = re.compile(
    r"\b(kurang|lebih|(di|ke)? ?(bawah|atas)|hingga|sampai|antara|maks\w*|max\w*|min|minim\w+|minus"
    r"|under|below|over|above|less|more|least|most|up|plus|bukan|not|setengah|belas|puluh|ratus)\b",
    re.I,
)
# For each kind of unit, the size of each spelling. Those of the first only multiply.
_KINDS: dict[str, dict[str, float]] = {
    "": {"": 1, "k": 1e3, "thousand": 1e3, "million": 1e6, "miliar": 1e9, "milyar": 1e9},
    "money": {"rupiah": 1, "usd": 1, "dollars": 1},
    "length": {"cm": 0.01, "m": 1, "meter": 1, "km": 1000, "kilometer": 1000},
    "area": {"m2": 1, "meter persegi": 1, "ha": 1e4, "hektar": 1e4},
    "age": {"bulan": 1, "bln": 1, "month": 1, "tahun": 12, "thn": 12, "th": 12, "year": 12},
    "time": {"menit": 1, "minute": 1, "jam": 60, "hour": 60},
    "power": {"va": 1, "w": 1, "watt": 1, "kva": 1000, "kw": 1000},
    "people": dict.fromkeys(["orang", "org", "jiwa", "anak", "person", "people", "child"], 1),
}
_SIZES = {word: (kind, size) for kind, sizes in _KINDS.items() for word, size in sizes.items()}


class Unit(NamedTuple):
    """What is written before and after a column's numbers."""

    prefix: str = ""
    suffix: str = ""

    @property
    def kind(self) -> str:
        return _kind_and_size(self.suffix)[0]

    @property
    def size(self) -> float:
        return _kind_and_size(self.suffix)[1]

    def fits(self, column: "Unit") -> bool:
        return key(self.prefix) in ("", key(column.prefix)) and self.kind in ("", column.kind)


class NumberWithUnit(NamedTuple):
    number: str
    unit: Unit


def read_measure(text: str) -> NumberWithUnit | None:
    """None for a plain number too."""
    if is_number(text) or len(text) > 80 or not (found := _MEASURE.fullmatch(single_spaced(text))):
        return None
    unit = Unit((found["prefix"] or "").strip(), found["suffix"])
    if _QUALIFIER.search(" ".join(unit)) or not is_number(found["number"]):
        return None
    return NumberWithUnit(found["number"], unit)


def common_unit(cells: pd.Series) -> Unit:
    prefixes, suffixes = Counter[str](), Counter[str]()
    for text, count in sorted(cells.value_counts().items()):
        if measure := read_measure(str(text)):
            prefixes[measure.unit.prefix] += count if measure.unit.prefix else 0
            suffixes[measure.unit.suffix if measure.unit.kind else ""] += count
    del suffixes[""]
    return Unit(*(max(each, key=each.__getitem__, default="") for each in (prefixes, suffixes)))


def holds_measures(cells: pd.Series) -> bool:
    """Whether every filled cell is a number, some have a unit, and the units agree."""
    words = [text for text in cells.unique() if key(text) and not is_number(text)]
    measures = [read_measure(text) for text in words if not NONE.fullmatch(key(text))]
    if not measures or None in measures:
        return False
    unit = common_unit(cells)
    return all(measure and measure.unit.fits(unit) for measure in measures)


def read_measures(
    table: Table, column: str, known: Span | None = None, unit: Unit | None = None
) -> pd.Series:
    """As `read_numbers`, in `unit` or else in the column's commonest."""
    cells = table.cells[column]
    words = [text for text in cells.unique() if key(text) and not is_number(text)]
    if not words:
        return read_numbers(table, column, known)
    unit = unit if unit and any(unit) else common_unit(cells)
    numbers = {text: "0" for text in words if unit.suffix and NONE.fullmatch(key(text))}
    factors = {}
    for text in words:
        if (measure := read_measure(text)) and measure.unit.fits(unit):
            numbers[text] = measure.number
            factors[text] = measure.unit.size / (unit.size if measure.unit.kind else 1)
    bare = replace(table, cells=cells.map(numbers).astype(object).fillna(cells).to_frame(column))
    return read_numbers(bare, column, known) * cells.map(factors).astype(float).fillna(1)


def _kind_and_size(suffix: str) -> tuple[str, float]:
    word = re.sub(r"(?<=\w{2})s$|(?<=child)ren$", "", suffix.lower())
    return _SIZES.get(suffix.lower()) or _SIZES.get(word, (word, 1))
