"""Writing files so that nothing is lost."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

FilePath = str | os.PathLike[str]


def check_writable(path: FilePath, overwrite: bool) -> Path:
    """Refuse a path that is taken. Call this before long work, too, so that none is wasted."""
    path = Path(path)
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Give a file name.")
    if path.exists() and not overwrite:
        raise ValueError(
            f"{path} already exists. Choose another name, or replace it with --overwrite "
            "(overwrite=True in Python)."
        )
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise ValueError(f"Cannot write {path}: {folder} is not a writable folder.")
    return path


@contextmanager
def atomic_path(path: FilePath, overwrite: bool = False) -> Iterator[Path]:
    """Yield a temporary path that becomes `path`, whole, only if the block succeeds."""
    path = check_writable(path, overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    # The suffix stays, because some writers choose the format by it.
    temporary = path.with_name(f".unfinished-{uuid.uuid4().hex}{path.suffix}")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
