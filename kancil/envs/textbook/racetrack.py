"""The racetrack."""

import copy
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

import numpy as np

from kancil.checks import number, one_of
from kancil.envs.tabular import TabularEnv, listed_model
from kancil.planning import MDP

SPEEDS, MOST_CELLS, PIXELS = 5, 10_000, 14
COLOURS = {"#": (120, 160, 110), ".": (235, 232, 224), "S": (214, 120, 100), "G": (90, 140, 210)}
CAR = (30, 30, 30)
# From the top: how many rows are alike, and their first and last column of road.
SHAPES = {
    "small": [(1, 3, 16), (2, 2, 16), (1, 1, 16), (2, 0, 16), (1, 0, 9), (7, 0, 8), (8, 1, 8),
              (7, 2, 8), (3, 3, 8)],
    "large": [(1, 16, 31), (1, 13, 31), (1, 12, 31), (4, 11, 31), (1, 12, 31), (1, 13, 31),
              (1, 14, 29), (1, 14, 26), (1, 14, 25), (1, 14, 23), (1, 14, 22),
              *((1, first, 22) for first in range(13, 0, -1)), (3, 0, 22)],
}  # fmt: skip


class RacetrackEnv(TabularEnv):
    """`kancil/Racetrack-v0`: drive round a right turn quickly (Sutton and Barto, exercise 5.12).

    Observation: ((row × columns + column) × 5 + speed up) × 5 + speed right. Speeds are 0 to 4.
    The car starts at rest, anywhere on the starting line.

    Action: 3 × (change of speed up + 1) + (change of speed right + 1), each change being -1, 0 or
    +1. One that would stop the car or pass a limit is illegal, and is played as no change.

    Reward: -1 a step. Gamma is 1 by default. A car that leaves the road starts again.

    Ending: the car crosses the finish line. An episode is truncated after 10,000 steps.

    Args:
        track: "small" or "large", drawn after the book's two; or rows of # for grass, . for road,
            S for the starting line and G for the finish line.
        noise: the chance that the speeds stay as they are, whatever the action.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012
    default_gamma = 1.0

    def __init__(
        self,
        track: str | Sequence[str] = "small",
        noise: float = 0.1,
        render_mode: str | None = None,
    ) -> None:
        self.track = rows = _checked(_drawn(track) if isinstance(track, str) else track)
        sizes = {"row": len(rows), "column": len(rows[0]), "up": SPEEDS, "right": SPEEDS}
        self.state_parts, noise = sizes, number("noise", noise, 0, 1)
        super().__init__(copy.deepcopy(_model(tuple(rows), noise)), render_mode)

    def render(self) -> np.ndarray | None:
        if self.render_mode is None:
            return None
        picture = np.array([[COLOURS[symbol] for symbol in row] for row in self.track], np.uint8)
        picture[divmod(self.state // SPEEDS**2, len(self.track[0]))] = CAR
        return picture.repeat(PIXELS, axis=0).repeat(PIXELS, axis=1)


@lru_cache(maxsize=2)  # listing it takes half a second
def _model(rows: tuple[str, ...], noise: float) -> MDP:
    cells = "".join(rows)
    starts = [cell * SPEEDS**2 for cell, symbol in enumerate(cells) if symbol == "S"]

    @cache
    def drive(cell: int, up: int, right: int) -> tuple[list[int], bool]:
        """The states that it may come to, and whether it has finished."""
        (row, column), pace = divmod(cell, len(rows[0])), max(up, right)
        for moved in range(1, pace + 1):
            r, c = row - int(up * moved / pace + 0.5), column + int(right * moved / pace + 0.5)
            cell = r * len(rows[0]) + c
            if r < 0 or c >= len(rows[0]) or cells[cell] == "#":
                return starts, False
            if cells[cell] == "G":
                return [cell * SPEEDS**2], True
        return [(cell * SPEEDS + up) * SPEEDS + right], False

    legal = np.zeros((len(cells) * SPEEDS**2, 9), dtype=bool)

    def outcomes_of(state: int, action: int) -> Iterator[tuple[float, int, float, bool]]:
        cell, old = state // SPEEDS**2, divmod(state % SPEEDS**2, SPEEDS)
        if cells[cell] in "#G":
            return
        new = old[0] + action // 3 - 1, old[1] + action % 3 - 1
        legal[state, action] = min(new) >= 0 and 0 < max(new) < SPEEDS
        for chance, speeds in ((1 - noise, new if legal[state, action] else old), (noise, old)):
            states, has_finished = drive(cell, *speeds)
            yield from ((chance / len(states), each, -1, has_finished) for each in states)

    start = dict.fromkeys(starts, 1)
    return listed_model(len(legal), 9, outcomes_of, start, legal=legal, time_limit=10_000)


def _drawn(name: str) -> list[str]:
    shape = SHAPES[one_of("track", name, SHAPES)]
    width = shape[0][2] + 1
    rows = [("#" * a + "." * (b - a + 1)).ljust(width, "#") for n, a, b in shape for _ in range(n)]
    rows = [row[:-1] + row[-1].replace(".", "G") for row in rows]
    return [*rows[:-1], rows[-1].replace(".", "S")]


def _checked(rows: Sequence[str]) -> list[str]:
    if not (isinstance(rows, list | tuple) and all(isinstance(row, str) for row in rows)):
        raise ValueError('A track is "small", "large" or a list of rows, such as ["..G", "S##"].')
    cells = "".join(rows).upper()
    if len(cells) > MOST_CELLS or len({len(row) for row in rows}) != 1:
        raise ValueError(f"A track's rows must be equally long, with {MOST_CELLS:,} cells at most.")
    if not {"S", "G"} <= set(cells) <= set(COLOURS):
        raise ValueError("A track needs S and G, and may hold only those, # and the full stop.")
    return [row.upper() for row in rows]
