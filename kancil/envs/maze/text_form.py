"""The plain text form of a maze: just its grid."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from kancil.envs.maze.errors import MazeError

Built = TypeVar("Built")


class Drawing(NamedTuple):
    """A grid as it was typed, without the blank space around it."""

    rows: list[str]
    first_line: int  # the blank lines above it
    indent: int


def trim(lines: list[str]) -> Drawing:
    lines = [line.rstrip() for line in lines]
    drawn = [index for index, line in enumerate(lines) if line]
    if not drawn:
        return Drawing([], 0, 0)
    indent = min(len(lines[index]) - len(lines[index].lstrip()) for index in drawn)
    return Drawing([line[indent:] for line in lines[drawn[0] : drawn[-1] + 1]], drawn[0], indent)


def parse_text(text: str, source: str, build: Callable[..., Built]) -> Built:
    """What `build` makes of the rows. Its errors get a line and a column."""
    rows, first_line, indent = trim(text.split("\n"))
    try:
        return build(rows)
    except MazeError as error:
        row, column = error.cell or (0, 0)
        raise error.in_file(source, first_line + row + 1, indent + column + 1) from None


def format_text(grid: Sequence[str]) -> str:
    return "\n".join(grid) + "\n"
