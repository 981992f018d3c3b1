"""An error that remembers what it is about, so that a reader can point into the file."""

from collections.abc import Iterator
from contextlib import contextmanager


class MazeError(ValueError):
    """A maze that cannot be played.

    Attributes:
        problem: the message without its place.
        cell: the (row, column) at fault, if any, counted from 0.
        key: the setting at fault, such as ("cells", "A", "reward"), if any.
    """

    def __init__(
        self, problem: str, cell: tuple[int, int] | None = None, key: tuple[str, ...] = ()
    ) -> None:
        place = f"Row {cell[0]}, column {cell[1]} (counting from 0): " if cell else ""
        super().__init__(place + problem)
        self.problem, self.cell, self.key = problem, cell, key

    def in_file(self, source: str, line: int, column: int) -> "MazeError":
        return MazeError(f"{source}, line {line}, column {column}: {self.problem}")


@contextmanager
def setting(*key: str) -> Iterator[None]:
    """Blame this setting for a value that the block refuses."""
    try:
        yield
    except (ValueError, OverflowError) as error:
        raise MazeError(str(error), key=key) from None
