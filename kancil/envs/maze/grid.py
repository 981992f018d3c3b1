"""Checking a maze's rows of characters."""

import re
from collections.abc import Collection, Sequence
from statistics import mode
from typing import Any

from kancil.envs.maze.cells import BUILT_IN_SYMBOLS, LEGEND
from kancil.envs.maze.errors import MazeError

MAX_SIDE = 2_048
SIZE_LIMIT = f"A maze has at most {MAX_SIDE:,} rows and {MAX_SIDE:,} columns."

_CAPITALS = str.maketrans("sghc", "SGHC")


def checked_grid(rows: Any, own_symbols: Collection[str]) -> tuple[str, ...]:
    """The rows of a rectangle of known characters, with the built-in letters in capitals."""
    is_list = isinstance(rows, Sequence) and not isinstance(rows, str)
    if not (is_list and all(isinstance(row, str) for row in rows)):
        raise MazeError('The grid must be a list of rows, such as ["S.", "#G"].', key=("grid",))
    if len(rows) > MAX_SIDE:
        raise MazeError(f"There are too many rows. {SIZE_LIMIT}", cell=(MAX_SIDE, 0))
    if not any(rows):
        raise MazeError(f"The grid is empty. Draw it with {LEGEND}.", key=("grid",))

    grid = tuple(row.translate(_CAPITALS) for row in rows)
    stranger = re.compile(f"[^{re.escape(''.join([*BUILT_IN_SYMBOLS, *own_symbols]))}]")
    # The odd row out is the one to blame, even if it is the first.
    width = mode(len(row) for row in grid if row)
    for index, row in enumerate(grid):
        if found := stranger.search(row):
            raise MazeError(
                f"Unknown character {found[0]!r}. Use {LEGEND}, or define a cell in a TOML maze.",
                cell=(index, found.start()),
            )
        if len(row) > MAX_SIDE:
            raise MazeError(f"This row is too long. {SIZE_LIMIT}", cell=(index, MAX_SIDE))
        if len(row) != width:
            raise MazeError(
                f"Rows must be equally long, but this one has {len(row)} cells, not {width}.",
                cell=(index, min(len(row), width)),
            )
    return grid
