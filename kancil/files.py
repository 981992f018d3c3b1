"""Writing files so that nothing is lost."""

import itertools
import os
import uuid
from collections.abc import Iterable, Iterator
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


def free_name(path: Path) -> Path:
    """The first of name-1, name-2, ... that is not taken."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(1))
    return next(each for each in numbered if not each.exists())


def keep_apart(outputs: Iterable[FilePath | None], inputs: Iterable[object]) -> None:
    """Refuse to write over an input, even with `overwrite`. Other kinds of input are ignored."""
    sources = [each for each in inputs if isinstance(each, str | os.PathLike)]
    for path in outputs:
        if path is not None and any(is_same_file(path, source) for source in sources):
            raise ValueError(f"{path} is an input, and is never replaced. Choose another name.")


def is_same_file(one: FilePath, other: FilePath) -> bool:
    try:
        return Path(one).samefile(other)
    except OSError:  # one of them does not exist yet
        return os.path.realpath(one) == os.path.realpath(other)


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
        check_writable(path, overwrite)  # it may have been taken meanwhile
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
