"""The TOML form of a maze: its grid with settings and cells of its own."""

import json
import re
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any

from kancil.checks import one_of, readable_version
from kancil.envs.maze.cells import Cell
from kancil.envs.maze.errors import MazeError, setting
from kancil.envs.maze.text_form import Built, Drawing, format_text, trim
from kancil.envs.maze.toml_source import find_key, find_line, is_too_complex, line_and_column

VERSION = 1
_MAZE_KEYS = ["grid", "slip", "step_reward", "bump_reward", "wind", "cells", "time_limit"]
_CELL_KEYS = [field.name for field in fields(Cell) if field.name != "symbol"]
# No row of a plain grid looks like `slip =`.
_SETTING = re.compile(r"""^[ \t]*+["']?[A-Za-z][a-z_]{2,}+["']?[ \t]*+=""", re.MULTILINE)


def is_toml(text: str) -> bool:
    return bool(_SETTING.search(text))


def parse_toml(text: str, source: str, build: Callable[..., Built]) -> Built:
    """What `build` makes of the grid and settings. Its complaints get a line and a column."""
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
        position = _find_fault(text, error, lines or [], drawing)
        raise error.in_file(source, *line_and_column(text, position)) from None


def format_toml(grid: Sequence[str], cells: Sequence[Cell], **settings: Any) -> str:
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
    if is_too_complex(text):
        raise too_complex
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise too_complex from None
    except ValueError as error:
        raise MazeError(f"{source} is not valid TOML: {error}.") from None


def _grid_lines(grid: Any) -> list[str] | None:
    if isinstance(grid, str):
        return grid.split("\n")
    return grid if isinstance(grid, list) and all(isinstance(row, str) for row in grid) else None


def _check_keys(table: dict[str, Any], known: list[str], *parents: str) -> None:
    for key in table:
        with setting(*parents, key):
            if parents and key in _MAZE_KEYS:
                raise ValueError(f"{key} is a setting of the whole maze. Move it above the cells.")
            one_of("key", key, known)


def _read_cells(tables: Any) -> list[Cell]:
    if not isinstance(tables, dict):
        raise MazeError("Give each cell a table of its own, such as [cells.A].", key=("cells",))
    for symbol, table in tables.items():
        if not isinstance(table, dict):
            problem = f"The cell {symbol!r} must be a table, such as {{ reward = 5 }}."
            raise MazeError(problem, key=("cells", symbol))
        _check_keys(table, _CELL_KEYS, "cells", symbol)
    return [Cell(symbol, **table) for symbol, table in tables.items()]


def _find_fault(text: str, error: MazeError, lines: list[str], drawing: Drawing) -> int:
    if error.cell is None:
        return find_key(text, error.key)
    row, column = error.cell
    return find_line(text, "grid", lines[: drawing.first_line + row + 1], drawing.indent + column)
