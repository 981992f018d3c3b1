"""Random mazes that can always be solved."""

from bisect import bisect_right

import numpy as np

from kancil.checks import number, whole_number
from kancil.envs.maze.cells import FLOOR, GOAL, START, WALL
from kancil.envs.maze.description import Maze
from kancil.envs.maze.grid import MAX_SIDE


def generate_maze(rows: int, columns: int, walls: float = 0.25, seed: int = 0) -> Maze:
    """A random maze from the top left to the bottom right corner, with all its floor connected.

    `walls` is the share of cells that are walls, met to the nearest cell unless that would leave
    too few for a path from corner to corner.
    """
    from scipy import ndimage

    rows = whole_number("rows", rows, 1, MAX_SIDE)
    columns = whole_number("columns", columns, 1, MAX_SIDE)
    size = rows * columns
    if size < 2:
        raise ValueError("A maze needs at least two cells, for its start and its goal.")
    n_open = size - round(number("walls", walls, 0, 1) * size)
    rng = np.random.default_rng(whole_number("seed", seed))

    # Cells open in a random order, after those of one path that guarantees a solution.
    order = rng.permutation(size).reshape(rows, columns)
    order[_random_staircase(rows, columns, rng)] = -1
    # Sealed pockets count as wall, so search for how far down that order to go.
    too_far = bisect_right(range(size + 1), n_open, key=lambda n: _start_room(order < n).sum())
    is_open = _start_room(order < max(too_far - 1, 0))
    while (missing := n_open - is_open.sum()) > 0:
        border = np.flatnonzero(ndimage.binary_dilation(is_open) & ~is_open)
        is_open.flat[rng.permutation(border)[:missing]] = True

    symbols = np.where(is_open, FLOOR, WALL)
    symbols[0, 0], symbols[-1, -1] = START, GOAL
    return Maze(symbols.view(f"U{columns}").ravel().tolist())


def _random_staircase(
    rows: int, columns: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of a path that goes only south and east, from corner to corner."""
    south = rng.permutation(rows + columns - 2) < rows - 1
    return np.append(0, np.cumsum(south)), np.append(0, np.cumsum(~south))


def _start_room(is_open: np.ndarray) -> np.ndarray:
    """The open cells that are connected to the top left corner."""
    from scipy import ndimage

    rooms, _ = ndimage.label(is_open)
    return rooms == rooms[0, 0]
