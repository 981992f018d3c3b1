"""What a maze is: a grid of characters and the rules that go with it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kancil import display
from kancil.checks import number, whole_number
from kancil.envs.maze.cells import CLIFF, GOAL, HOLE, START, TO_START, WALL, Cell
from kancil.envs.maze.errors import MazeError, setting
from kancil.envs.maze.grid import MAX_SIDE, SIZE_LIMIT, check_reachable, checked_grid
from kancil.envs.maze.moves import MazeLayout
from kancil.envs.maze.other_forms import GridMarks, in_our_symbols
from kancil.envs.maze.text_form import parse_text
from kancil.envs.maze.toml_form import format_toml, is_toml, parse_toml

STEPS_PER_OPEN_CELL = 100
MAX_TIME_LIMIT = 10**12
CLIFF_REWARD = -100.0
MAX_CHARACTERS = 5_000_000  # the largest grid, with room for indents and settings


@dataclass(frozen=True, repr=False)
class Maze:
    """A maze that can be played. It never changes: `dataclasses.replace` makes a checked variant.

    Attributes:
        grid: the rows, from the top.
        slip: the chance of veering, split between the two sides.
        step_reward: paid for each move, unless a cell or a bump pays instead.
        bump_reward: paid for a move that gets nowhere; None for the step reward.
        wind: for each column, how many cells it blows north a move that starts there.
        cells: your own kinds of cell, and changes to G, H and C.
        time_limit: steps in an episode: a number, "auto" (100 for each open cell) or None.
    """

    grid: Sequence[str]
    slip: float = 0.0
    step_reward: float = -1.0
    bump_reward: float | None = None
    wind: Sequence[int] = ()
    cells: Sequence[Cell] = ()
    time_limit: int | str | None = "auto"

    def __post_init__(self) -> None:
        with setting("cells"):
            self._store(cells=_checked_cells(self.cells))
        self._store(grid=checked_grid(self.grid, [cell.symbol for cell in self.cells]))
        with setting("slip"):
            self._store(slip=number("slip", self.slip, 0, 1))
        with setting("step_reward"):
            self._store(step_reward=number("step_reward", self.step_reward))
        with setting("bump_reward"):
            if self.bump_reward is not None:
                self._store(bump_reward=number("bump_reward", self.bump_reward))
        with setting("wind"):
            self._store(wind=_checked_wind(self.wind, self.shape[1]))
        with setting("time_limit"):
            self._store(time_limit=_checked_time_limit(self.time_limit))
        self._check_start_and_goal()
        self._check_teleports()
        check_reachable(self.layout)

    @staticmethod
    def parse(text: str, source: str = "<maze>", marks: GridMarks = GridMarks()) -> "Maze":  # noqa: B008
        """Read a maze in any form of text. Errors name `source`, with a line and column."""
        if len(text) > MAX_CHARACTERS:
            raise MazeError(f"{source} has over {MAX_CHARACTERS:,} characters. {SIZE_LIMIT}")
        text = text.replace("\r\n", "\n").replace("\r", "\n")

        def build(grid: Sequence[str], **settings: Any) -> Maze:
            return Maze(marks.placed_on(grid), **settings)

        if is_toml(text):
            return parse_toml(text, source, build)
        return parse_text(in_our_symbols(text, source, marks), source, build)

    def to_toml(self) -> str:
        """The TOML form, which `parse` turns back into an equal maze."""
        return format_toml(**vars(self))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.grid), len(self.grid[0])

    @property
    def symbols(self) -> np.ndarray:
        """The grid as a rows × columns array of characters."""
        return np.array(self.grid).view("U1").reshape(self.shape)

    @property
    def open_cells(self) -> int:
        return sum(len(row) - row.count(WALL) for row in self.grid)

    @property
    def max_steps(self) -> int | None:
        """The time limit, with "auto" worked out."""
        if isinstance(self.time_limit, str):
            return STEPS_PER_OPEN_CELL * self.open_cells
        return self.time_limit

    @property
    def rules(self) -> dict[str, Cell]:
        """What G, H, C and your own symbols do in this maze."""
        # A hole stops the cost of walking, so a fixed price would make it a big maze's best exit.
        hole_reward = min(-1.0, self.step_reward * max(100, 10 * self.open_cells))
        rules = {
            GOAL: Cell(GOAL, terminal=True),
            HOLE: Cell(HOLE, hole_reward, terminal=True),
            CLIFF: Cell(CLIFF, CLIFF_REWARD, teleport=TO_START),
        }
        for cell in self.cells:
            rules[cell.symbol] = cell.filled_from(rules.get(cell.symbol, cell))
        return rules

    @property
    def layout(self) -> MazeLayout:
        rules = [cell for cell in self.rules.values() if cell.symbol in self]
        return MazeLayout(self.symbols, rules, self.wind, self.step_reward, self.bump_reward)

    def picture(
        self, values: np.ndarray | None = None, q: np.ndarray | None = None, tie: float = 1e-9
    ) -> Any:
        """A Pillow image, with these values and the best actions of `q` if they are given."""
        from PIL import Image

        from kancil.envs.maze.view import MazeView, scenery_of
        from kancil.rendering.maze import Overlays, best_actions
        from kancil.rendering.window import to_array

        closed = [WALL, CLIFF, *(symbol for symbol, cell in self.rules.items() if cell.terminal)]
        playable = ~np.isin(self.symbols.ravel(), closed)
        view = MazeView(scenery_of(self.symbols, self.rules, self.wind, playable))
        arrows = None if q is None else best_actions(q, tie)
        return Image.fromarray(to_array(view.poster(Overlays(values, arrows=arrows))))

    def _repr_html_(self) -> str:
        return display.picture(self.picture(), repr(self))

    def __contains__(self, symbol: str) -> bool:
        return any(symbol in row for row in self.grid)

    def __repr__(self) -> str:
        return f"Maze({self.shape[0]} × {self.shape[1]}, slip {self.slip:g})"

    def _store(self, **fields: object) -> None:
        for name, value in fields.items():
            object.__setattr__(self, name, value)

    def _check_start_and_goal(self) -> None:
        has_own_cells = any(c.symbol in self for c in self.cells if c.symbol not in (HOLE, CLIFF))
        for name, symbol, example in (("start", START, "0,0"), ("goal", GOAL, "2,4")):
            if symbol not in self and not (symbol == GOAL and has_own_cells):
                raise MazeError(
                    f"The maze has no {name}. Mark a cell with {symbol}, or give {name}=ROW,COLUMN "
                    f"(--env-arg {name}={example}).",
                    key=("grid",),
                )

    def _check_teleports(self) -> None:
        rules, (rows, columns) = self.rules, self.shape
        no_foothold = {WALL, CLIFF, *(symbol for symbol, cell in rules.items() if cell.terminal)}
        for cell in rules.values():
            if not isinstance(cell.teleport, tuple):
                continue
            row, column = cell.teleport
            with setting("cells", cell.symbol, "teleport"):
                action = f"{cell.symbol!r} teleports to [{row}, {column}]"
                if row >= rows or column >= columns:
                    raise ValueError(
                        f"{action}, outside the grid, which runs from [0, 0] to "
                        f"[{rows - 1}, {columns - 1}]."
                    )
                if (symbol := self.grid[row][column]) in no_foothold:
                    raise ValueError(f"{action}, a {symbol!r}, where the agent cannot stand.")


def _checked_cells(cells: object) -> tuple[Cell, ...]:
    if not (isinstance(cells, list | tuple) and all(isinstance(cell, Cell) for cell in cells)):
        raise ValueError(f"cells must be a list of Cell objects, not {cells!r}.")
    for symbol, count in Counter(cell.symbol for cell in cells).items():
        if count > 1:
            raise ValueError(f"The cell {symbol!r} is defined {count} times.")
    return tuple(sorted(cells, key=lambda cell: cell.symbol))


def _checked_wind(wind: object, columns: int) -> tuple[int, ...]:
    if not isinstance(wind, list | tuple | np.ndarray):
        raise ValueError(f"wind must be a list with a number for each column, not {wind!r}.")
    if len(wind) not in (0, columns):
        raise ValueError(f"wind needs {columns} numbers, one for each column, not {len(wind)}.")
    return tuple(whole_number("wind", strength, -MAX_SIDE, MAX_SIDE) for strength in wind)


def _checked_time_limit(time_limit: object) -> int | str | None:
    if time_limit in (None, "none", "auto"):
        return "auto" if time_limit == "auto" else None
    try:
        return whole_number("time_limit", time_limit, 1, MAX_TIME_LIMIT)
    except ValueError as error:
        raise ValueError(f'{error} It can also be "auto" or "none".') from None
