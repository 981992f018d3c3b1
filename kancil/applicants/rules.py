"""The office's own rules: what an applicant must meet, and who goes first among equals."""

import operator
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from kancil.applicants.meanings import HIGHER, LOWER, is_off_the_scale, usual_direction
from kancil.applicants.reading import Table
from kancil.applicants.reading.answers import answer
from kancil.applicants.reading.columns import bands_of
from kancil.checks import one_of, unknown
from kancil.tables.bands import Band, read_band
from kancil.tables.numbers import holds_numbers, is_number, read_numbers, span_of
from kancil.tables.text import key, keys, respell, single_spaced, spellings
from kancil.texts import say

_RULE = re.compile(r"(.+?)(>=|<=|=>|=<|!=|<>|==|[=<>≥≤≠])(.+)", re.DOTALL)
_SIGNS = {"=>": ">=", "≥": ">=", "=<": "<=", "≤": "<=", "<>": "!=", "≠": "!=", "==": "="}
_TESTS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_TESTS |= {"=": operator.eq, "!=": operator.ne}


class Requirement(NamedTuple):
    """For each row, whether it `fails`, and whether its cell leaves that `unknown`."""

    text: str
    column: str
    fails: np.ndarray
    unknown: np.ndarray


def requirement(rule: str, table: Table) -> Requirement:
    """A rule such as "IPK>=3" or "Prodi=Hukum|Teknik". It is parsed, and never evaluated."""
    if not (match := _RULE.fullmatch(rule.strip())):
        raise ValueError(f'The rule {rule!r} needs a column, a sign and a value, as in "IPK>=3".')
    header, sign = table.find(match[1]), _SIGNS.get(match[2], match[2])
    wanted, cells = match[3].strip().strip("'\""), table.cells[header]
    if sign in ("=", "!=") and not (is_number(wanted) and holds_numbers(cells)):
        is_equal, is_unknown = _equal_words(rule, wanted, cells)
        fails = is_equal != (sign == "=")
    elif not is_number(wanted):
        raise ValueError(
            f"In the rule {rule!r}, {wanted!r} is not a number. Give one rule at a time."
        )
    else:
        low, high = _amounts(table, header)
        given = Table.from_frame(pd.DataFrame({header: [wanted]}), f"The rule {rule!r}")
        limit = read_numbers(given, header, span_of(low[np.isfinite(low)]) or (1, 1)).iloc[0]
        at_low, at_high = _TESTS[sign](low, limit), _TESTS[sign](high, limit)
        fails, is_unknown = ~at_low, np.isnan(low) | (at_low != at_high)
    text = f"{single_spaced(header)} {sign} {wanted}"
    return Requirement(text, header, fails & ~is_unknown, is_unknown)


def tie_break(name: str, table: Table, directions: Mapping[str, int]) -> tuple[np.ndarray, str]:
    """A number for each row, the highest for who goes first, and that in words. Blanks go last."""
    column, _, given = (
        name.rpartition(":") if ":" in name and not table.has(name) else (name, "", "")
    )
    header = table.find(column)
    cells, plain = table.cells[header], single_spaced(header)
    words, usual = ("higher", "lower"), usual_direction(header) or HIGHER
    if holds_numbers(cells) or bands_of(respell(cells, {})):
        low, high = _amounts(table, header)
        values = np.where(np.isfinite(low), low, high)
        usual = next((way for each, way in directions.items() if key(each) == key(header)), usual)
    else:
        values, words, usual = _times(table, header), ("later", "earlier"), LOWER
    if given:
        usual = HIGHER if one_of("direction", given.lower(), ("high", "low")) == "high" else LOWER
    return np.where(np.isnan(values), -np.inf, usual * values), say(
        words[usual == LOWER], name=plain
    )


def _equal_words(rule: str, wanted: str, cells: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    written, found = spellings(cells), keys(cells)
    choices = [key(each) for each in wanted.split("|")]
    answers = {answer(each) for each in written}
    if None not in answers and (said := answer(choices[0])) is not None:
        is_ticked = answers == {True}
        is_equal = found.isin([each for each in written if answer(each)]) == said
        return is_equal.to_numpy(), (found == "").to_numpy() & (not is_ticked)
    if written.keys().isdisjoint(choices):  # a typing slip would pass everyone, or nobody
        raise ValueError(
            f"In the rule {rule!r}: {unknown('value', wanted, [*written.values()][:20])}"
        )
    return found.isin(choices).to_numpy(), (found == "").to_numpy()


def _amounts(table: Table, header: str) -> tuple[np.ndarray, np.ndarray]:
    """The least and the most that each cell can mean. NaN if it is blank or impossible."""
    cells = table.cells[header]
    if not holds_numbers(cells) and bands_of(respell(cells, {})):
        bands = {text: read_band(text) or Band(np.nan, np.nan) for text in cells.unique()}
        return tuple(np.array([bands[text] for text in cells]).T)
    values = read_numbers(table, header)
    found = values.mask(is_off_the_scale(header, values, values)).to_numpy()
    return found, found


def _times(table: Table, header: str) -> np.ndarray:
    cells = table.cells[header].str.strip()
    times = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
    if (is_unread := times.isna() & (keys(cells) != "")).any():
        cause = "is neither a number nor a date such as 2025-08-17, so it cannot break a tie."
        raise table.error(is_unread.idxmax(), header, cause)
    return (times - times.min()).dt.total_seconds().to_numpy()
