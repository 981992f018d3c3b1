"""Mazes as other people write them. Each reader gives the same lines in Kancil's symbols.

A reader gives None for what is not its form. No text that is a maze as it stands fits any.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kancil.envs.maze.cells import FLOOR, GOAL, START, WALL
from kancil.envs.maze.errors import MazeError

PICTURES = (".png", ".bmp", ".gif", ".jpg", ".jpeg", ".pbm", ".pgm")
MOST_PIXELS = 40_000_000
_WORDS = re.compile(r"(?i)(?![sfhgcx]+\b)\b[a-z]{3,}")
_BETWEEN_CELLS = r"""[\s,;|\[\]()"']+"""
_WALLS = "#█▓X*"


class GridMarks(NamedTuple):
    start: Any = None  # (row, column), or the text "row,column"
    goal: Any = None
    invert: bool = False  # in a matrix or a picture: 1 or black is open

    def placed_on(self, grid: Sequence[str]) -> Sequence[str]:
        """The grid with these in place of any start or goal of its own."""
        taken = []
        for name, symbol, given in (("start", START, self.start), ("goal", GOAL, self.goal)):
            if given is None:
                continue
            row, column = _place(name, given)
            where = f"The {name} {row},{column}"
            if row >= len(grid) or column >= len(grid[row]):
                size = f"{len(grid)} rows and {max(map(len, grid), default=0)} columns"
                raise MazeError(f"{where} is outside the maze, whose {size} count from 0.")
            if grid[row][column] == WALL or (row, column) in taken:
                raise MazeError(
                    f"{where} is on {'a wall' if grid[row][column] == WALL else 'the start'}. Give "
                    "the row and then the column, counted from 0. If 1 or black is open in your "
                    "matrix or picture, give invert=true.",
                    cell=(row, column),
                )
            rows = [re.sub(f"(?i){symbol}", FLOOR, each) for each in grid]
            rows[row] = rows[row][:column] + symbol + rows[row][column + 1 :]
            grid, taken = rows, [(row, column)]
        return grid


def _place(name: str, given: Any) -> tuple[int, int]:
    is_pair = not isinstance(given, str) and hasattr(given, "__len__")
    words = ",".join(map(str, given)) if is_pair else str(given)
    if not (found := re.fullmatch(r"[\s(\[]*(\d{1,9})\s*[, ]\s*(\d{1,9})[\s)\]]*", words)):
        raise ValueError(f"{name} must be a row and a column, such as 0,4, not {given!r}.")
    return int(found[1]), int(found[2])


def in_our_symbols(text: str, source: str, marks: GridMarks) -> str:
    lines = text.split("\n")
    try:
        if (rows := _moving_ai(lines)) is None:
            titles = next((i for i, x in enumerate(lines) if x.strip() and not _is_a_title(x)), 0)
            lines = [""] * titles + lines[titles:]
            readers = _matrix, _pac_man, _frozen_lake, _separated, _drawn
            rows = next(filter(None, (read(lines, marks) for read in readers)), lines)
    except MazeError as error:
        raise MazeError(f"{source}: {error}") from None
    return "\n".join(rows)


def _is_a_title(line: str) -> bool:
    """Whether the line is words, and not a mistyped row of the maze."""
    return bool(_WORDS.search(line)) and not re.search(r"[#%.█*].*[#%.█*]|(\b[01]\b\W*){2}", line)


def _moving_ai(lines: list[str]) -> list[str] | None:
    """Sturtevant's benchmarks, in which G is ground and S is swamp."""
    opening = [line.strip().lower() for line in lines[:20]]
    if "map" not in opening or not any(line.startswith("height") for line in opening):
        return None
    first = opening.index("map") + 1
    rows = [line.strip() for line in lines[first:] if line.strip()]
    stated = dict(re.findall(r"(height|width)\s+(\d{1,9})", " ".join(opening[:first])))
    for name, size in (("height", len(rows)), ("width", max(map(len, rows), default=0))):
        if int(stated.get(name, size)) != size:
            raise MazeError(f"its {name} is stated as {stated[name]}, but is {size}.")
    symbols = str.maketrans("GS@OTW", FLOOR * 2 + WALL * 4)
    return [""] * first + [row.upper().translate(symbols) for row in rows]


def _matrix(lines: list[str], marks: GridMarks) -> list[str] | None:
    """0 is open and 1 is a wall. It may hold an S and a G."""
    text = re.sub(r"\b([01])(?:\.0*)?(?:[eE]\+?00?)?(?![\d.])", r"\1", "\n".join(lines))
    if not (re.fullmatch(r"""(?i)[\d\s,;|\[\]()"'SG]+""", text) and re.search(r"\d", text)):
        return None
    lines = re.sub(r"\][ ,]*\[", "\n", text).split("\n")
    symbols = str.maketrans("10" if marks.invert else "01", FLOOR + WALL)
    rows = [re.sub(_BETWEEN_CELLS, "", line).translate(symbols) for line in lines]
    for number, (line, row) in enumerate(zip(lines, rows, strict=True), 1):
        if found := re.search(r"\d", row):
            raise MazeError(f"line {number} has a {found[0]}, but a matrix holds only 0 and 1.")
        if re.search(r"\w\s*([,;])\s*\1[\s,;]*\w", line):
            raise MazeError(f"line {number} has an empty cell, but a matrix holds only 0 and 1.")
    return _without_gaps(rows)


def _pac_man(lines: list[str], marks: GridMarks) -> list[str] | None:
    """Berkeley's layouts. Ghosts and capsules are left out."""
    text = "\n".join(lines)
    if "%%" not in text:
        return None
    if (dots := text.count(".")) > 1 and marks.goal is None:
        raise MazeError(f"it has {dots} dots, and a maze ends at the first. Give goal=ROW,COLUMN.")
    symbols = str.maketrans("%P. oG1234", WALL + START + GOAL + FLOOR * 7)
    return [line.strip().translate(symbols) for line in lines]


def _frozen_lake(lines: list[str], marks: GridMarks) -> list[str] | None:
    text = "\n".join(lines).upper()
    if "F" not in text or re.sub(f"[SFHG]|{_BETWEEN_CELLS}", "", text):
        return None
    quoted = re.findall(r"""["']([SFHG]{2,})["']""", text)
    rows = quoted or [re.sub(_BETWEEN_CELLS, "", line) for line in text.split("\n")]
    return _without_gaps([row.replace("F", FLOOR) for row in rows])


def _separated(lines: list[str], marks: GridMarks) -> list[str] | None:
    """One cell between each two commas, semicolons or tabs, as a spreadsheet saves it."""
    drawn = [line for line in lines if line.strip()]
    mark = next((m for m in ",;\t" if drawn and all(m in line.lstrip(" ") for line in drawn)), None)
    if mark is None or (mark == "\t" and not any(mark in line.strip() for line in drawn)):
        return None
    cells = [
        [cell.strip(' "') for cell in line.split(mark)] if line.strip() else [] for line in lines
    ]
    if any(len(cell) > 1 for row in cells for cell in row):
        return None
    return ["".join(cell.upper().replace("X", WALL) or FLOOR for cell in row) for row in cells]


def _drawn(lines: list[str], marks: GridMarks) -> list[str] | None:
    """Spaces for open cells or between cells, other walls than #, and A to B or S to E."""
    drawn = [line.rstrip().upper() for line in lines]
    indent = min((len(line) - len(line.lstrip()) for line in drawn if line), default=0)
    drawn = [line[indent:] for line in drawn]
    if all(not line[1::2].strip() for line in drawn) and any(len(line) > 2 for line in drawn):
        drawn = [line[::2] for line in drawn]
    used = set("".join(drawn))
    walls, starts, goals = (used & set(kinds) for kinds in (_WALLS, "SA", "GBE"))
    if max(map(len, (walls, starts, goals, used & {" ", FLOOR}))) > 1 or ("B" in used) != (
        "A" in used
    ):
        return None
    if not used <= {*walls, *starts, *goals, " ", FLOOR, "H", "C"} or (" " in used and not walls):
        return None
    symbols = dict.fromkeys(walls, WALL) | dict.fromkeys(starts, START) | dict.fromkeys(goals, GOAL)
    if " " not in used and all(key == value for key, value in symbols.items()):
        return [" " * indent + line for line in drawn]
    # An editor may have cut the spaces from the ends of the lines.
    width = max(map(len, drawn)) * (" " in used)
    table = str.maketrans(symbols | {" ": FLOOR})
    return [" " * indent + line.ljust(width).translate(table) if line else "" for line in drawn]


def _without_gaps(rows: list[str]) -> list[str]:
    first = next((index for index, row in enumerate(rows) if row), 0)
    return rows[:first] + [row for row in rows if row]


def picture_as_matrix(path: Path) -> str:
    """Black is 1, and white or any colour is 0. A cell is the largest square that fits evenly."""
    from PIL import Image

    try:
        with Image.open(path) as image:
            if image.width * image.height > MOST_PIXELS:
                raise ValueError(f"it has over {MOST_PIXELS:,} pixels")
            white = Image.new("RGBA", image.size, "white")
            pixels = np.asarray(Image.alpha_composite(white, image.convert("RGBA")))[..., :3]
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise MazeError(f"Cannot read the picture {path}: {error}.") from None
    lightest = pixels.max(axis=2)
    is_wall = (lightest < 128) & (lightest - pixels.min(axis=2) < 64)
    edges = [np.flatnonzero(np.diff(is_wall, axis=axis).any(axis=1 - axis)) + 1 for axis in (0, 1)]
    side = int(np.gcd.reduce(np.concatenate([*edges, is_wall.shape]))) if is_wall.any() else 1
    cells = is_wall[::side, ::side].astype(np.uint8) + ord("0")
    return "\n".join(row.tobytes().decode() for row in cells)
