"""Where results may be written: never over an input, nor over each other."""

import os
from collections.abc import Iterable
from pathlib import Path

from kancil.files import FilePath, check_writable


def check_outputs(
    out: FilePath | None,
    report: FilePath | None,
    inputs: Iterable[FilePath],
    overwrite: bool = False,
) -> None:
    outputs = [Path(path) for path in (out, report) if path is not None]
    for source in inputs:
        for path in outputs:
            if _is_same_file(path, Path(source)):
                raise ValueError(f"{path} is an input, and is never replaced. Choose another name.")
    if len(outputs) == 2 and _is_same_file(*outputs):
        raise ValueError(f"The table and the report would both be {out}. Give two names.")
    if out is not None and Path(out).suffix.lower() not in (".csv", ".xlsx"):
        raise ValueError(f"Cannot write {out}: the table's name must end in .csv or .xlsx.")
    if report is not None and Path(report).suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"Cannot write {report}: the report's name must end in .html.")
    for path in outputs:
        check_writable(path, overwrite)


def _is_same_file(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)
