"""The kinds of cell in a maze."""

from dataclasses import dataclass, replace

from kancil.checks import number, one_of, whole_number
from kancil.envs.maze.errors import setting

WALL, FLOOR, START, GOAL, HOLE, CLIFF = BUILT_IN_SYMBOLS = ("#", ".", "S", "G", "H", "C")
LEGEND = "# wall, . floor, S start, G goal, H hole, C cliff"
TO_START = "start"


@dataclass(frozen=True)
class Cell:
    """What happens in the cells marked with `symbol`. For G, H and C, None keeps the usual rule.

    Attributes:
        symbol: one character of the grid.
        reward: paid instead of the step reward.
        terminal: whether entering the cell ends the episode.
        teleport: where the agent is sent: (row, column), or "start".
        when: "entering" applies the cell to the move that arrives. With "leaving" the agent stands
            on the cell first, and then any action teleports it and pays the reward.
    """

    symbol: str
    reward: float | None = None
    terminal: bool | None = None
    teleport: tuple[int, int] | str | None = None
    when: str = "entering"

    def __post_init__(self) -> None:
        key = ("cells", str(self.symbol))
        with setting(*key):
            _check_symbol(self.symbol)
        with setting(*key, "reward"):
            if self.reward is not None:
                object.__setattr__(self, "reward", number("reward", self.reward))
        with setting(*key, "terminal"):
            if not isinstance(self.terminal, bool | None):
                raise ValueError(f"terminal must be true or false, not {self.terminal!r}.")
        with setting(*key, "teleport"):
            object.__setattr__(self, "teleport", _checked_destination(self.teleport))
            if self.symbol == GOAL and self.teleport:
                raise ValueError("G cannot teleport. Use a symbol of your own for such a cell.")
            if self.terminal and self.teleport:
                raise ValueError(f"{self.symbol!r} cannot teleport unless terminal is false.")
        with setting(*key, "when"):
            one_of("value of when", self.when, ("entering", "leaving"))
            if self.when == "leaving" and not self.teleport:
                raise ValueError('when = "leaving" needs a teleport.')

    def filled_from(self, usual: "Cell") -> "Cell":
        return replace(usual, **{k: v for k, v in vars(self).items() if v is not None})


def _check_symbol(symbol: object) -> None:
    if not (isinstance(symbol, str) and len(symbol) == 1 and symbol.isprintable()):
        raise ValueError(f"A cell's symbol must be one printable character, not {symbol!r}.")
    if symbol in "ghc":
        raise ValueError(f"In a grid, {symbol!r} is read as {symbol.upper()!r}. Write that here.")
    if symbol in "#.Ss \"'\\":
        raise ValueError(f"The symbol {symbol!r} is reserved. Choose another for your own cell.")


def _checked_destination(teleport: object) -> tuple[int, int] | str | None:
    match teleport:
        case None | "start":
            return teleport
        case [row, column]:
            return whole_number("teleport's row", row), whole_number("teleport's column", column)
    raise ValueError(f'teleport must be [row, column] or "start", not {teleport!r}.')
