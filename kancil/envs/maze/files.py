"""Reading and writing maze files, the built-in ones included."""

import os
from dataclasses import fields
from difflib import get_close_matches
from pathlib import Path

from kancil.checks import unknown
from kancil.envs.maze.description import MAX_CHARACTERS, Maze
from kancil.envs.maze.errors import MazeError
from kancil.envs.maze.other_forms import PICTURES, GridMarks, picture_as_matrix
from kancil.envs.maze.text_form import format_text
from kancil.files import FilePath, atomic_path

BUILT_IN_MAZES = ("classic", "cliff", "windy", "dyna", "four-rooms", "5x5", "4x4", "4x3")

_BUILT_IN_FOLDER = Path(__file__).parent / "built_in"


def read_maze(
    name_or_path: FilePath, start: object = None, goal: object = None, invert: bool = False
) -> Maze:
    """A built-in maze by its name, or a maze from a file in any form that Kancil knows.

    `start` and `goal` are (row, column), and take the place of the file's own. With `invert`, 1
    or black is open in a matrix or a picture.
    """
    if not isinstance(name_or_path, str | os.PathLike):
        raise ValueError(f"A maze is a built-in name or a path, not {name_or_path!r}.")
    if name_or_path in BUILT_IN_MAZES:
        path = _BUILT_IN_FOLDER / f"{name_or_path}.toml"
        return Maze.parse(path.read_text("utf-8"), str(path), GridMarks(start, goal))
    path = Path(name_or_path)
    if not os.path.exists(path.expanduser()):  # noqa: PTH110  (Path.exists raises on odd names)
        raise _not_found(path)
    return Maze.parse(_text_of(path.expanduser()), str(path), GridMarks(start, goal, invert))


def _text_of(path: Path) -> str:
    # pandas is slow to import.
    from kancil.tables.grids import WORKBOOKS, Workbook, declared_separator, read_text

    if path.suffix.lower() in PICTURES:
        return picture_as_matrix(path)
    try:
        if path.suffix.lower() not in WORKBOOKS:
            return declared_separator(read_text(path, 4 * MAX_CHARACTERS))[1]
        book = Workbook(path, MAX_CHARACTERS)
        return "\n".join(map(",".join, book.grid(book.names[0]).cells.to_numpy().tolist()))
    except ValueError as error:
        raise MazeError(str(error)) from None


def write_maze(maze: Maze, path: FilePath, overwrite: bool = False) -> None:
    """Write the TOML form if `path` ends in .toml, and otherwise the text form."""
    is_toml = Path(path).suffix.lower() == ".toml"
    if not is_toml and not _is_plain(maze):
        raise ValueError(
            f"{path} would hold only the grid, and lose this maze's settings. "
            "Use a name that ends in .toml."
        )
    with atomic_path(path, overwrite) as temporary:
        temporary.write_text(maze.to_toml() if is_toml else format_text(maze.grid), "utf-8")


def _is_plain(maze: Maze) -> bool:
    settings = (field for field in fields(maze) if field.name != "grid")
    return all(getattr(maze, field.name) == field.default for field in settings)


def _not_found(path: Path) -> ValueError:
    if str(path) == path.stem:
        return unknown("maze", str(path), BUILT_IN_MAZES)
    neighbours = [each.name for each in path.parent.glob("*")]
    nearest = get_close_matches(path.name, neighbours, n=1, cutoff=0.75)
    hint = f" Did you mean {path.with_name(nearest[0])}?" if nearest else ""
    return MazeError(f"The maze file {path} does not exist.{hint}")
