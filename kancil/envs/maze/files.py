"""Reading and writing maze files, the built-in ones included."""

import os
from dataclasses import fields
from difflib import get_close_matches
from pathlib import Path

from kancil.checks import unknown
from kancil.envs.maze.description import MAX_CHARACTERS, Maze
from kancil.envs.maze.errors import MazeError
from kancil.envs.maze.text_form import format_text
from kancil.files import FilePath, atomic_path

BUILT_IN_MAZES = ("classic", "cliff", "windy", "dyna", "four-rooms", "5x5", "4x4", "4x3")

_BUILT_IN_FOLDER = Path(__file__).parent / "built_in"


def read_maze(name_or_path: FilePath) -> Maze:
    """A built-in maze by its name, or a maze from a UTF-8 file in the text or the TOML form."""
    if not isinstance(name_or_path, str | os.PathLike):
        raise ValueError(f"A maze is a built-in name or a path, not {name_or_path!r}.")
    path = Path(name_or_path)
    if name_or_path in BUILT_IN_MAZES:
        path = _BUILT_IN_FOLDER / f"{name_or_path}.toml"
    try:
        with path.expanduser().open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except FileNotFoundError:
        raise _not_found(path) from None
    except OSError as error:
        raise MazeError(f"Cannot read the maze {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise MazeError(f"{path} is not UTF-8 text. Save it with the encoding UTF-8.") from None
    return Maze.parse(text, str(path))


def write_maze(maze: Maze, path: FilePath, overwrite: bool = False) -> None:
    """Write the TOML form if `path` ends in .toml, and otherwise the text form."""
    is_toml = Path(path).suffix.lower() == ".toml"
    if not is_toml and not _is_plain(maze):
        raise ValueError(
            f"{path} would hold only the grid, and lose this maze's settings. "
            "Use a name that ends in .toml."
        )
    with atomic_path(path, overwrite) as temporary:
        temporary.write_text(
            maze.to_toml() if is_toml else format_text(maze.grid), encoding="utf-8"
        )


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
