"""Finding the table in a grid that may also hold a title, gaps, totals and signatures."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from statistics import median_high

import numpy as np
import pandas as pd
from xlsxwriter.utility import xl_col_to_name

from kancil.tables.grids import Grid
from kancil.tables.numbers import is_number
from kancil.tables.table import Table
from kancil.tables.text import counted, key, single_spaced
from kancil.texts import say

_stripped = np.frompyfunc(str.strip, 1, 1)
_EDGE = 60  # how many rows at each end may be title, header or footer
_TOTAL = re.compile(
    r"\s*((sub|grand)[ -]?)?(total|jumlah|rata[- ]?rata|rata2|rerata)(\W.*)?", re.I | re.S
)
_CODE = re.compile(r"(?=.*\d)\S+")  # a student number such as A11.2025
_LAST_TOTAL = re.compile(r"(sum|average|mean|min|max|maks|count)\W*", re.I)
_CLOSING = re.compile(
    r"(mengetahui|menyetujui|(dibuat|disetujui|diperiksa) oleh|dicetak|catatan|keterangan|sumber"
    r"|nip|ttd|notes?|source|signed|printed|generated|exported|(approved|prepared) by)\b.*|[*#].*"
    r"|[a-z ]+, \d{1,2} [a-z]+ \d{4}",
    re.I,
)


class NoTableError(ValueError):
    """The grid holds no header with rows below it."""


def find_table(whole: Grid, is_header: Callable[[list[str]], bool] | None = None) -> Table:
    """A caller that knows which columns it needs can give `is_header`, to recognise their row."""
    grid, source, separator, lengths, native, merged = whole
    filled = pd.DataFrame(_stripped(grid.to_numpy()).astype(bool), grid.index, grid.columns)
    has_text = filled.any(axis=1)
    if not has_text.any():
        raise NoTableError(f"{source} is empty.")
    grid, filled = grid[has_text], filled[has_text]
    start, end = _header_rows(grid.head(2 * _EDGE), source, is_header)
    header, body = grid.iloc[start:end], grid.iloc[end:]

    skipped = {
        "skipped_title": grid.index[:start],
        "skipped_empty": has_text.index[~has_text & (has_text.index > header.index[-1])],
    }
    skipped["skipped_header"] = _extra_headers(body, header)
    skipped["skipped_footer"] = _footer(body, has_text)
    body = body.drop(skipped["skipped_header"].union(skipped["skipped_footer"]))
    skipped["skipped_totals"] = _totals(body, filled)
    body = body.drop(skipped["skipped_totals"])
    if body.empty:
        raise NoTableError(f"{source} has a header on line {header.index[0]}, but no rows.")
    if merged and native is not None:
        body, native = _unmerged(body, merged), _unmerged(native.loc[body.index], merged)
    filled = filled.loc[body.index]
    named = header.map(str.strip).ne("").any()
    if lengths is not None:
        header_length = lengths.loc[header.index].max()
        _check_lengths(filled.loc[:, ~named], lengths.loc[body.index], header_length, source)

    kept = grid.columns[named | filled.any()]
    table = Table(body[kept].rename_axis("line"), source, separator=separator)
    _name_columns(table, header[kept])
    if native is not None:
        table.native = native.loc[table.cells.index, kept].set_axis(table.cells.columns, axis=1)
    table.notes[:0] = [counted(lines, kind) for kind, lines in skipped.items() if len(lines)]
    if lengths is not None and len(short := body.index[lengths.loc[body.index] < len(kept)]):
        table.notes.append(counted(short, "short_rows"))
    return table


def _unmerged(body: pd.DataFrame, merged: Sequence[tuple[int, int, int]]) -> pd.DataFrame:
    """A cell that is merged downwards speaks for all its rows, but is stored in the first."""
    cells = body.to_numpy(copy=True)
    for first, last, column in merged:
        if first in body.index and column < cells.shape[1]:
            top, end = body.index.searchsorted([first, last + 1])
            cells[top:end, column] = cells[top, column]
    return pd.DataFrame(cells, body.index, body.columns, dtype=object)


def _texts(row: list[str]) -> list[str]:
    return [single_spaced(cell) for cell in row if cell.strip()]


def _header_rows(
    top: pd.DataFrame, source: str, is_header: Callable[[list[str]], bool] | None
) -> tuple[int, int]:
    """The positions at which the header starts and ends."""
    rows = top.to_numpy().tolist()
    widths = [len(_texts(row)) for row in rows]
    usual = median_high([width for width in widths if width > 1] or [1])
    for at, row in enumerate(rows[:_EDGE]):
        if is_header:
            if is_header(row):
                return at, at + 1
            continue
        texts = _texts(row)
        numbers = sum(map(is_number, texts))
        is_caption = any(text.startswith(":") for text in texts) or (
            len(texts) < usual and (texts[0].endswith(":") or (len(texts) == 2 and numbers == 1))
        )
        if is_caption or len(texts) < min(2, usual):
            continue
        is_adjoined = at + 2 < len(rows) and top.index[at + 1] == top.index[at] + 1
        if is_adjoined and not numbers and _is_split_header(row, rows[at + 1], rows[at + 2 :]):
            return at, at + 2
        if 2 * len(texts) > usual:
            if 2 * numbers > len(texts) or is_number(texts[0]):
                raise NoTableError(
                    f"{source}, line {top.index[at]}: expected a header, but found numbers. "
                    "Add a row that names the columns."
                )
            return at, at + 1
    raise NoTableError(f"{source} has no header among its first {_EDGE} rows.")


def _is_split_header(upper: list[str], lower: list[str], below: list[list[str]]) -> bool:
    """Whether `lower` divides the headers of `upper`, as it does under merged cells."""
    upper, lower = [key(cell) for cell in upper], [key(cell) for cell in lower]
    columns = [[key(cell) for cell in column] for column in zip(*below, strict=True)]
    parts = [
        at
        for at, text in enumerate(lower)
        if text and any(upper[:at]) and upper[at] in ("", upper[at - 1])
    ]
    if not parts:
        return False
    spanned = {*parts, *(at - 1 for at in parts)}
    whole = [at for at, text in enumerate(upper) if text and at not in spanned]
    if len(whole) > 1 and all(lower[at] in ("", upper[at]) for at in whole):
        return True
    pairs = [(text, column) for text, column in zip(lower, columns, strict=True) if text]
    if any(is_number(text) or text in column for text, column in pairs):
        return False
    return any(is_number(cell) for _, column in pairs for cell in column)


def _extra_headers(body: pd.DataFrame, header: pd.DataFrame) -> pd.Index:
    """Headers repeated on each printed page, and the row (1) (2) (3) of official tables."""
    is_extra = np.zeros(len(body), dtype=bool)
    for row in header.to_numpy():
        is_extra |= (body.to_numpy() == row).all(axis=1)
    if len(body) > 1:
        first = [text.strip("()") for text in _texts(body.iloc[0].tolist())]
        is_extra[0] |= len(first) > 3 and first == [str(n + 1) for n in range(len(first))]
    return body.index[is_extra]


def _footer(body: pd.DataFrame, has_text: pd.Series) -> pd.Index:
    """The last rows, if they are sparse and begin with a closing word or with words after a gap."""
    rows = [_texts(row) for row in body.tail(_EDGE).to_numpy().tolist()]
    lines = body.index[-_EDGE:]
    usual = median_high([len(_texts(row)) for row in body.head(_EDGE).to_numpy().tolist()] or [0])
    start = len(rows)
    for at in range(len(rows) - 1, 0, -1):
        texts = rows[at]
        is_sparse = len(texts) <= max(2, usual // 2) < usual
        follows_gap = not has_text.get(lines[at] - 1, True)
        has_numbers = any(is_number(text) or _CODE.fullmatch(text) for text in texts)
        if _LAST_TOTAL.fullmatch(texts[0]) and len(texts) < usual:
            start = at
        elif _TOTAL.fullmatch(texts[0]):
            continue
        elif not is_sparse or (has_numbers and len(texts) > 1 and not _CLOSING.match(texts[0])):
            break
        elif _CLOSING.fullmatch(texts[0]) or (follows_gap and not has_numbers):
            start = at
    return lines[start:]


def _totals(body: pd.DataFrame, filled: pd.DataFrame) -> pd.Index:
    has_text = filled.loc[body.index].to_numpy()
    openings = body.to_numpy()[np.arange(len(body)), has_text.argmax(axis=1)]
    is_total = np.array(
        [not text.isdigit() and bool(_TOTAL.fullmatch(text)) for text in openings], dtype=bool
    )
    widths = has_text.sum(axis=1)
    is_common = is_total.sum() > max(2, len(body) // 5)
    if is_common and np.median(widths[is_total]) >= np.median(widths):
        return body.index[:0]  # a category that happens to be called "Rata-rata"
    return body.index[is_total]


def _check_lengths(
    filled_unnamed: pd.DataFrame, lengths: pd.Series, header_length: int, source: str
) -> None:
    """An unquoted separator inside a cell pushes the rest of its row under the wrong headers."""
    is_shifted = (lengths > header_length) & filled_unnamed.any(axis=1)
    if is_shifted.any():
        line = is_shifted.idxmax()
        raise ValueError(
            f"{source}, line {line}: the row has {lengths[line]} cells, but the header has "
            f'{header_length}. Put quotes around a cell that holds the separator, as in "3,15".'
        )


def _name_columns(table: Table, header: pd.DataFrame) -> None:
    names, lowers, group = [], [], ""
    for upper, lower in zip(header.iloc[0], header.iloc[-1], strict=True):
        if lower.strip() and key(lower) != key(upper):
            group = upper.strip() or group
            names.append(f"{group} {lower.strip()}".strip())
            lowers.append(lower)
        else:
            group = ""
            names.append(upper)
            lowers.append("")
    uses = Counter(names)
    for at, (name, position) in enumerate(zip(names, header.columns, strict=True)):
        letter = xl_col_to_name(position)
        if not name.strip():
            names[at] = f"Column {letter}"
            table.unnamed.append(names[at])
            table.notes.append(say("no_header", letter=letter))
        elif uses[name] > 1:
            names[at] = f"{name} (column {letter})"
            table.aliases[names[at]] = name
            table.notes.append(say("repeated_header", name=name, new=names[at]))
        elif lowers[at]:
            table.aliases[name] = lowers[at]
    if len(set(names)) < len(names):
        raise ValueError(
            f"{table.source}, line {header.index[0]}: give each column its own header."
        )
    table.cells.columns = pd.Index(names)
