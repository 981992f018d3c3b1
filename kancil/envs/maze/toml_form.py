"""The TOML form of a maze: its grid with settings and cells of its own."""

import json
import re
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import fields
from itertools import islice
from typing import Any

from kancil.checks import one_of, readable_version
from kancil.envs.maze.cells import Cell
from kancil.envs.maze.errors import MazeError, setting
from kancil.envs.maze.text_form import Built, format_text, trim

_STRING_OR_COMMENT = r"""
    '''.*?(?:'''|\Z)
  | "{3}(?:\\.|[^\\"]++|"(?!""))*+(?:"{3})?
  | '[^'\n]*+'?
  | "(?:\\.|[^\\"\n]++)*+"?
  | \#[^\n]*+
"""
_TOKEN = re.compile(_STRING_OR_COMMENT + r"| [\w-]++ | \S", re.VERBOSE | re.DOTALL)
_AFTER_KEY = re.compile(r"[ \t]*[=.\]]")

MAX_TOKENS = 20_000  # a list of rows and a wind for the largest maze need 8,200
MAX_DOTS = 1_000  # tomllib needs memory that grows with the square of the dots in a key
VERSION = 1
_MAZE_KEYS = ["grid", "slip", "step_reward", "bump_reward", "wind", "cells", "time_limit"]
_CELL_KEYS = [field.name for field in fields(Cell) if field.name != "symbol"]
# No row of a plain grid looks like `slip =`.
_SETTING = re.compile(r"""^[ \t]*+["']?[A-Za-z][a-z_]{2,}+["']?[ \t]*+=""", re.MULTILINE)


def is_toml(text: str) -> bool:
    return bool(_SETTING.search(text))


def parse_toml(text: str, source: str, build: Callable[..., Built]) -> Built:
    """What `build` makes of the grid and settings. Its errors get a line and a column."""
    table = _load(text, source)
    lines = _grid_lines(table.get("grid"))
    drawing = trim(lines or [])
    try:
        with setting("version"):
            readable_version("This maze", table.pop("version", VERSION), VERSION)
        _check_keys(table, ["version", *_MAZE_KEYS])
        if lines is None:
            raise MazeError("The maze needs a grid: its rows between ''' and '''.", key=("grid",))
        table.update(grid=drawing.rows, cells=_read_cells(table.get("cells", {})))
        return build(**table)
    except MazeError as error:
        if error.cell is None:
            position = find_key(text, error.key)
        else:
            above = (lines or [])[: drawing.first_line + error.cell[0] + 1]
            position = find_line(text, "grid", above, drawing.indent + error.cell[1])
        line, column = text.count("\n", 0, position) + 1, position - text.rfind("\n", 0, position)
        raise error.in_file(source, line, column) from None


def format_toml(grid: Sequence[str], cells: Sequence[Cell], **settings: object) -> str:
    settings["time_limit"] = settings["time_limit"] or "none"
    parts = [
        _assignments({"version": VERSION, **settings}),
        f"grid = '''\n{format_text(grid)}'''\n",
    ]
    for cell in cells:
        values = {key: getattr(cell, key) for key in _CELL_KEYS}
        parts.append(f'[cells."{cell.symbol}"]\n{_assignments(values)}')
    return "\n".join(parts)


def _assignments(values: dict[str, Any]) -> str:
    # JSON spells numbers, flags, plain words and lists as TOML does.
    given = {key: value for key, value in values.items() if value not in (None, ())}
    return "".join(f"{key} = {json.dumps(value)}\n" for key, value in given.items())


def _load(text: str, source: str) -> dict[str, Any]:
    too_complex = MazeError(f"{source} has too many or too deeply nested settings to be a maze.")
    tokens = [token[0] for token in islice(_TOKEN.finditer(text), MAX_TOKENS + 1)]
    if len(tokens) > MAX_TOKENS or tokens.count(".") > MAX_DOTS:
        raise too_complex
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise too_complex from None
    except ValueError as error:
        raise MazeError(f"{source} is not valid TOML: {error}.") from None


def _grid_lines(grid: object) -> list[str] | None:
    if isinstance(grid, str):
        return grid.split("\n")
    return grid if isinstance(grid, list) and all(isinstance(row, str) for row in grid) else None


def _check_keys(table: dict[str, Any], known: list[str], *parents: str) -> None:
    for key in table:
        with setting(*parents, key):
            if parents and key in _MAZE_KEYS:
                raise ValueError(f"{key} is a setting of the whole maze. Move it above the cells.")
            one_of("key", key, known)


def _read_cells(tables: object) -> list[Cell]:
    if not isinstance(tables, dict):
        raise MazeError("Give each cell a table of its own, such as [cells.A].", key=("cells",))
    for symbol, table in tables.items():
        if not isinstance(table, dict):
            problem = f"The cell {symbol!r} must be a table, such as {{ reward = 5 }}."
            raise MazeError(problem, key=("cells", symbol))
        _check_keys(table, _CELL_KEYS, "cells", symbol)
    return [Cell(symbol, **table) for symbol, table in tables.items()]


# What tomllib does not offer: where a value stands in the text.


def find_key(text: str, key: tuple[str, ...]) -> int:
    """The position of the last part of a key such as ("cells", "A", "reward")."""
    position, tokens = 0, _TOKEN.finditer(text)
    for part in key:
        for token in tokens:
            if token[0].strip("\"'") == part and _AFTER_KEY.match(text, token.end()):
                position = token.start()
                break
    return position


def find_line(text: str, key: str, lines: list[str], column: int) -> int:
    """The position of a column in the last of `lines`, which begin the value of `key`."""
    key_position = find_key(text, (key,))
    after_key = list(_TOKEN.finditer(text, key_position))[1:]
    strings = [token for token in after_key if token[0][0] in "\"'"]
    if after_key[1][0] == "[":
        position, lines = strings[len(lines) - 1].start() + 1, lines[-1:]
    else:
        position = strings[0].start() + 1
        if text.startswith(("'''\n", '"""\n'), position - 1):
            position += 3  # TOML drops a line break that follows the opening quotes
    found = position
    for line in lines:
        found = text.find(line, position)
        if found < 0:  # it was typed with escapes
            return key_position
        position = found + len(line) + 1
    return found + column
