"""The TOML form of a maze: its grid with settings and cells of its own."""

import json
import tomllib
from dataclasses import fields
from typing import Any

from kancil.checks import one_of, whole_number
from kancil.envs.maze.cells import Cell
from kancil.envs.maze.description import Maze
from kancil.envs.maze.errors import MazeError, setting
from kancil.envs.maze.text_form import Drawing, format_text, trim
from kancil.envs.maze.toml_source import find_key, find_line, is_too_complex, line_and_column

VERSION = 1
_MAZE_KEYS = [field.name for field in fields(Maze)]
_CELL_KEYS = [field.name for field in fields(Cell) if field.name != "symbol"]


def parse_toml(text: str, source: str) -> Maze:
    table = _load(text, source)
    lines = _grid_lines(table.get("grid"))
    drawing = trim(lines or [])
    try:
        _check_version(table.pop("version", VERSION))
        _check_keys(table, ["version", *_MAZE_KEYS])
        if lines is None:
            raise MazeError("The maze needs a grid: its rows between ''' and '''.", key=("grid",))
        table.update(grid=drawing.rows, cells=_read_cells(table.get("cells", {})))
        return Maze(**table)
    except MazeError as error:
        position = _find_fault(text, error, lines or [], drawing)
        raise error.in_file(source, *line_and_column(text, position)) from None


def format_toml(maze: Maze) -> str:
    settings = {key: getattr(maze, key) for key in _MAZE_KEYS if key not in ("grid", "cells")}
    settings["time_limit"] = maze.time_limit or "none"
    parts = [
        _assignments({"version": VERSION, **settings}),
        f"grid = '''\n{format_text(maze)}'''\n",
    ]
    for cell in maze.cells:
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


def _check_version(version: Any) -> None:
    with setting("version"):
        if whole_number("version", version, 1) > VERSION:
            raise ValueError(
                f"This maze has format version {version}, and this Kancil reads up to version "
                f"{VERSION}. Upgrade Kancil to open it."
            )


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
