"""Kancil's Gymnasium environments. `import kancil` registers them."""

from kancil.envs.functions import from_functions
from kancil.envs.lookup import make_env
from kancil.envs.maze import (
    BUILT_IN_MAZES,
    Cell,
    Maze,
    MazeEnv,
    MazeError,
    generate_maze,
    read_maze,
    write_maze,
)

__all__ = [
    "BUILT_IN_MAZES",
    "Cell",
    "Maze",
    "MazeEnv",
    "MazeError",
    "from_functions",
    "generate_maze",
    "make_env",
    "read_maze",
    "write_maze",
]
