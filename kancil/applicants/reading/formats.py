"""CSV and XLSX files, read into a grid of cells."""

import csv
import io
import re
import zipfile
import zlib
from collections import Counter
from itertools import chain, islice
from pathlib import Path

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from kancil.applicants.reading import limits
from kancil.applicants.reading.layout import NoTableError, find_table
from kancil.applicants.reading.table import Table
from kancil.applicants.reading.text import as_text, counted
from kancil.files import FilePath

_SAVE_AS = 'In your spreadsheet program, use Save As and choose "CSV UTF-8" or XLSX.'
_SEPARATORS = "\t;|,"  # a tie goes to the one that is rarest inside cells


def read_table(path: FilePath) -> Table:
    """Read a CSV, TSV or XLSX file. Titles, empty rows and footers are skipped, with a note."""
    path = Path(path)
    if path.suffix.lower() in (".xls", ".xlsb", ".ods", ".numbers", ".pdf", ".docx"):
        raise ValueError(f"{path}: {path.suffix} files cannot be read. {_SAVE_AS}")
    try:
        limits.check_size(path, path.stat().st_size, limits.MAX_BYTES, "bytes")
        return _read_xlsx(path) if path.suffix.lower() in (".xlsx", ".xlsm") else _read_csv(path)
    except OSError as error:
        raise ValueError(f"Cannot read {path}: {error.strerror or error}.") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. {_SAVE_AS}") from None


def _read_csv(path: Path) -> Table:
    data = path.read_bytes()
    limits.check_size(path, max(data.count(b"\n"), data.count(b"\r")), limits.MAX_LINES, "lines")
    if b"\0" in data:
        raise ValueError(f"{path} is not UTF-8 text. {_SAVE_AS}")
    file = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", newline="")
    opening = list(islice(file, 200))
    if opening and (declared := re.fullmatch(r"sep=(.)\s*", opening[0])):  # Excel's hint
        separator, opening[0] = declared[1], "\n"
    else:
        separator = _separator(opening)
    limits.check_size(path, data.count(separator.encode()), limits.MAX_CELLS, "cells")

    reader = csv.reader(chain(opening, file), delimiter=separator, strict=True)
    rows, lines, line = [], [], 1
    try:
        for cells in reader:
            rows.append(tuple(cells))
            lines.append(line)
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"{path}, line {line}: a cell's quotation marks do not pair up, or the cell is too "
            f"long ({error})."
        ) from None
    lengths = pd.Series([len(row) for row in rows], index=lines, dtype=int)
    width = max(lengths, default=0)
    limits.check_size(path, len(rows) * width, limits.MAX_CELLS, "cells")
    rows = [row + ("",) * (width - len(row)) for row in rows]
    grid = pd.DataFrame(rows, index=lines, dtype=object)
    table = find_table(grid, str(path), lengths=lengths)
    table.separator = separator
    kept = lengths.loc[table.cells.index]
    if len(short := kept.index[kept < table.cells.shape[1]]):
        table.notes.append(
            f"Read the missing last cells of {counted(short, 'short row')} as blank."
        )
    return table


def _separator(opening: list[str]) -> str:
    """The character that splits the most lines, and the most evenly."""
    # Quoted cells, which may run over several lines, and decimal commas say nothing about it.
    text = "".join(line[:10_000] for line in opening)
    lines = re.sub(r'(?<![\w"])"(?:[^"]|"")*+"|(?<=\d),(?=\d)', "", text).splitlines()

    def evidence(separator: str) -> tuple[int, int]:
        counts = Counter(line.count(separator) for line in lines if separator in line)
        return counts.total(), max(counts.values(), default=0)

    best = max(_SEPARATORS, key=evidence)
    return best if any(evidence(best)) else ","


def _read_xlsx(path: Path) -> Table:
    try:
        limits.check_workbook(path)
        with CalamineWorkbook.from_path(path) as workbook:
            return _first_table(workbook, path)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ValueError(
            f"{path} is damaged, has a password or is not an XLSX file ({error}). {_SAVE_AS}"
        ) from None


def _first_table(workbook: CalamineWorkbook, path: Path) -> Table:
    names = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    refusals: list[ValueError] = []
    for name in names:
        rows = workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)
        native = pd.DataFrame(rows, index=range(1, len(rows) + 1), dtype=object)
        try:
            table = find_table(native.map(as_text).astype(object), str(path), native=native)
        except NoTableError as refusal:
            refusals.append(refusal)
            continue
        if others := [repr(other) for other in names if other != name]:
            table.notes.insert(
                0,
                f"Read the sheet {name!r} and skipped {', '.join(others)}. "
                "To read another sheet, move it to the front.",
            )
        return table
    raise refusals[0] if refusals else ValueError(f"{path} has no visible sheet.")
