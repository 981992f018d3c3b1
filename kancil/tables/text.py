"""When two cells say the same thing, and when a cell says nothing."""

import datetime
import re
import unicodedata
from collections.abc import Sequence

import pandas as pd

from kancil.texts import Phrase, say

_BLANKS = {"", "-", "--", "---", "–", "—", "?", "n/a", "#n/a", "na", "nan", "null"}
_INVISIBLE = re.compile("[\u200b-\u200f\u202a-\u202e\u2060\ufeff]")
_WHOLE_WITH_DECIMALS = re.compile(r"(-?\d+)[.,]00?")


def as_text(cell: object) -> str:
    """A typed cell as a spreadsheet shows it: 20, not 20.0."""
    if isinstance(cell, str):
        return cell
    if pd.isna(cell) is True:
        return ""
    if isinstance(cell, float):
        return f"{cell:.0f}" if cell.is_integer() and abs(cell) < 1e21 else str(cell)
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return str(cell)


def single_spaced(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text))
    return " ".join(text.split())


def key(text: str) -> str:
    """One form for every case and spacing of a text, and for 1 and 1.0. A blank's key is ""."""
    if text.isascii() and text.isdigit():
        return text
    squeezed = single_spaced(text).casefold().replace(" ", "").rstrip(".")
    if whole := _WHOLE_WITH_DECIMALS.fullmatch(squeezed):
        return whole[1]
    return "" if squeezed in _BLANKS else squeezed


def header_key(header: str) -> str:
    return key(header).replace("_", "").rstrip(".:*")


def keys(cells: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(cells)
    found = pd.Series([key(text) for text in distinct], dtype=object)
    return found.take(codes).set_axis(cells.index)


def spellings(cells: pd.Series) -> dict[str, str]:
    """The commonest spelling for each key in a column."""
    commonest: dict[str, str] = {}
    for text in cells.value_counts(sort=False).sort_values(ascending=False, kind="stable").index:
        commonest.setdefault(key(text), single_spaced(text))
    commonest.pop("", None)
    return commonest


def respell(cells: pd.Series, known: dict[str, str]) -> pd.Series:
    """Each cell in its `known` spelling, or else in the column's own. Blanks become NaN."""
    return keys(cells).map(spellings(cells) | known).astype(object).rename(cells.name)


def counted(lines: Sequence[int] | pd.Index, phrase: str = "rows") -> Phrase:
    """For example "2 rows (lines 4, 9)"."""
    shown = ", ".join(map(str, lines[:5])) + (", ..." if len(lines) > 5 else "")
    where = say("one_line" if len(lines) == 1 else "many_lines", lines=shown)
    return say(phrase, count=len(lines), lines=where)
