"""A table as CSV or XLSX, in which text stays text and never becomes a formula."""

import csv
import datetime
import re
from collections.abc import Iterable, Sequence
from math import inf
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xlsxwriter
from xlsxwriter.exceptions import XlsxFileError

from kancil.tables.text import as_text

PROBABILITY_DECIMALS = 6
MOST_XLSX_ROWS, MOST_XLSX_COLUMNS, MOST_XLSX_CHARACTERS = 1_048_575, 16_384, 32_767
LONG = 1e11  # Excel shows a longer number as 3.2E+15, which hides an identity number
WIDEST_COLUMN, ROWS_MEASURED = 100, 200

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_NEGATIVE_NUMBER_OR_DASH = re.compile(r" *-([.,]?\d[\d.,]*([eE][+-]?\d+)?)? *")
_TIME_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


def without_formulas(table: pd.DataFrame) -> pd.DataFrame:
    """For CSV: a cell that a spreadsheet would run gets an apostrophe in front."""
    safe = table.copy(deep=False)
    for name, cells in table.items():
        texts = np.asarray(cells).tolist() if cells.dtype.kind == "O" else ()
        odd = {text for text in set(texts) if isinstance(text, str) and not text[:1].isalnum()}
        if changes := {text: f"'{text}" for text in odd if _is_formula(text)}:
            safe[name] = cells.map(changes).fillna(cells)
    return safe


def write_csv(table: pd.DataFrame, path: Path, separator: str) -> None:
    """Written for the Excel that separates with `separator`. Only added columns hold floats."""
    texts = [name for name, cells in table.items() if cells.dtype.kind != "f"]
    has_semicolons = separator == ";"
    mark = "," if has_semicolons and not _has_decimal_points(table[texts]) else "."
    columns = [_written(cells, mark) for _, cells in without_formulas(table).items()]
    # Without the byte order mark, Excel takes UTF-8 for a Windows code page.
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write("\ufeff")
        writer = csv.writer(file, delimiter=";" if has_semicolons else ",")
        writer.writerow(f"'{name}" if _is_formula(name) else name for name in table.columns)
        writer.writerows(zip(*columns, strict=True))


def _written(cells: pd.Series, decimal_mark: str) -> list[Any]:
    if cells.dtype.kind == "O":
        return np.asarray(cells).tolist()
    places, values = pd.factorize(cells)  # each different number is written once
    form = f".{PROBABILITY_DECIMALS}f" if cells.dtype.kind == "f" else ""
    texts = [format(value, form).replace(".", decimal_mark) for value in values.tolist()]
    return np.array([*texts, ""], dtype=object)[places].tolist()


def write_xlsx(table: pd.DataFrame, path: Path, title: str = "Recommendations") -> None:
    if len(table) > MOST_XLSX_ROWS or table.shape[1] > MOST_XLSX_COLUMNS:
        raise ValueError(
            f"A sheet holds {MOST_XLSX_ROWS:,} rows of {MOST_XLSX_COLUMNS:,} columns, not "
            f"{len(table):,} of {table.shape[1]:,}. Write a .csv file."
        )
    try:
        _write_workbook(table, path, title)
    except XlsxFileError as error:
        raise ValueError(f"Cannot write the workbook in {path.parent}: {error}") from None


def write_rows(rows: Iterable[tuple[Sequence[object], bool]], path: Path, title: str) -> None:
    """One sheet that holds many tables. Each row comes with whether it is bold."""
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
        sheet, bold = book.add_worksheet(title), book.add_format({"bold": True})
        sheet.set_column(0, 200, 16)
        for row, (cells, is_bold) in enumerate(rows):
            for column, cell in enumerate(cells):
                if isinstance(cell, str) or cell in (inf, -inf):
                    _write_text(sheet, row, column, str(cell), *([bold] if is_bold else []))
                else:
                    _write_cell(sheet, row, column, cell, {})


def _write_workbook(table: pd.DataFrame, path: Path, title: str) -> None:
    options = {"constant_memory": True, "remove_timezone": True}
    with xlsxwriter.Workbook(path, options) as book:
        sheet = book.add_worksheet(title)
        formats = {kind: book.add_format({"num_format": f}) for kind, f in _TIME_FORMATS.items()}
        bold = book.add_format({"bold": True})
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(table), table.shape[1] - 1)
        for column, (name, cells) in enumerate(table.head(ROWS_MEASURED).items()):
            width = max(len(str(cell)) for cell in [name, *cells]) + 3
            sheet.set_column(column, column, min(width, WIDEST_COLUMN))
            _write_text(sheet, 0, column, str(name), bold)
        for row, (line, *values) in enumerate(table.itertuples(name=None), start=1):
            for column, cell in enumerate(values):
                if isinstance(cell, str) and len(cell) > MOST_XLSX_CHARACTERS:
                    raise ValueError(
                        f"Line {line}, column {table.columns[column]}: a cell in a sheet holds "
                        f"{MOST_XLSX_CHARACTERS:,} characters at most. Write a .csv file."
                    )
                _write_cell(sheet, row, column, cell, formats)


def _write_cell(sheet: Any, row: int, column: int, cell: Any, formats: dict[Any, Any]) -> None:
    if isinstance(cell, str) or (
        isinstance(cell, int | float) and LONG <= cell < inf and cell % 1 == 0
    ):
        _write_text(sheet, row, column, as_text(cell))
    elif not pd.isna(cell):
        style = next((style for kind, style in formats.items() if isinstance(cell, kind)), None)
        sheet.write(row, column, cell, style)


def _write_text(sheet: Any, row: int, column: int, text: str, *style: Any) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for markup
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], *style)
    elif text:
        sheet.write_string(row, column, text, *style)


def _is_formula(text: Any) -> bool:
    could_be = isinstance(text, str) and _FORMULA.match(text)
    return bool(could_be) and not _NEGATIVE_NUMBER_OR_DASH.fullmatch(text)


def _has_decimal_points(table: pd.DataFrame) -> bool:
    """Semicolons mean decimal commas, unless the table's own numbers all say otherwise."""
    cells = pd.Series(table.head(ROWS_MEASURED).to_numpy(str).ravel())
    has_points = cells.str.fullmatch(r"-?\d+\.\d{1,2}").any()
    return bool(has_points and not cells.str.fullmatch(r"-?[\d.]+,\d+").any())
