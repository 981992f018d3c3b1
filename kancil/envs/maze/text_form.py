"""The plain text form of a maze: just its grid."""

from typing import NamedTuple

from kancil.envs.maze.description import Maze
from kancil.envs.maze.errors import MazeError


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


def parse_text(text: str, source: str) -> Maze:
    rows, first_line, indent = trim(text.split("\n"))
    try:
        return Maze(rows)
    except MazeError as error:
        row, column = error.cell or (0, 0)
        raise error.in_file(source, first_line + row + 1, indent + column + 1) from None


def format_text(maze: Maze) -> str:
    return "\n".join(maze.grid) + "\n"
