"""How large a table may be. Each check runs before the memory would be spent."""

import re
import zipfile
from pathlib import Path

MAX_LINES = 2_000_000
MAX_CELLS = 50_000_000
MAX_BYTES = 1_000_000_000

_MAX_COMPRESSION = 200  # real sheets shrink about tenfold
_CHUNK = 1 << 22
_FILLED_CELL = re.compile(rb""" r=["']([A-Z]+)(\d{1,10})["'][^>/]*>""")


def check_size(path: Path, amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise ValueError(
            f"{path} is too large: the limit is {limit:,} {unit}. "
            "Delete the rows and columns that are not needed, or split the file."
        )


def check_workbook(path: Path) -> None:
    """Refuse a small file that would unpack into a huge one."""
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        plausible = max(_MAX_COMPRESSION * path.stat().st_size, MAX_BYTES // 50)
        check_size(path, unpacked, min(plausible, MAX_BYTES), "bytes for this file once unpacked")
        for member in archive.infolist():
            _check_extent(path, archive, member)


def _check_extent(path: Path, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> None:
    """A sheet is loaded as a full rectangle, so one far-off cell can cost gigabytes."""
    height = width = 0
    overlap = b""
    with archive.open(member) as file:
        while chunk := file.read(_CHUNK):
            if cells := _FILLED_CELL.findall(overlap + chunk):
                height = max(height, max(int(row) for _, row in cells))
                width = max(width, *map(_column_number, {letters for letters, _ in cells}))
            check_size(path, height, MAX_LINES, "lines")
            check_size(path, height * width, MAX_CELLS, "cells, counting empty ones")
            overlap = chunk[-200:]


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters[:-6:-1]))
