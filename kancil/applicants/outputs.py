"""Where results may be written: never over an input, nor over each other."""

from collections.abc import Iterable
from pathlib import Path

from kancil.files import FilePath, check_writable, is_same_file, keep_apart


def check_outputs(
    out: FilePath | None,
    report: FilePath | None,
    inputs: Iterable[FilePath],
    overwrite: bool = False,
) -> None:
    outputs = [Path(path) for path in (out, report) if path is not None]
    keep_apart(outputs, inputs)
    if len(outputs) == 2 and is_same_file(*outputs):
        raise ValueError(f"The table and the report would both be {out}. Give two names.")
    if out is not None and Path(out).suffix.lower() not in (".csv", ".xlsx"):
        raise ValueError(f"Cannot write {out}: the table's name must end in .csv or .xlsx.")
    if report is not None and Path(report).suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"Cannot write {report}: the report's name must end in .html.")
    for path in outputs:
        check_writable(path, overwrite)
