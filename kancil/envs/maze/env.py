"""The maze as a Gymnasium environment."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from kancil.checks import one_of
from kancil.envs.maze.cells import GOAL, WALL
from kancil.envs.maze.description import Maze
from kancil.envs.maze.files import read_maze
from kancil.envs.maze.model import build_model
from kancil.envs.maze.other_forms import GridMarks
from kancil.envs.tabular import TabularEnv
from kancil.files import FilePath
from kancil.inspection.contract import Observation

AGENT, TARGETS, OBSTACLES = range(3)
if TYPE_CHECKING:
    from kancil.envs.maze.view import MazeView
    from kancil.rendering.maze import MazePainter

EAST = 1

# None cannot stand for this, because it means "no time limit".
_MAZES_OWN = "the maze's own"


class MazeEnv(TabularEnv):
    """`kancil/Maze-v0`: walk from S to G on a grid.

    Observation: row × width + column, counted from 0 at the top left, walls included; or the
    array [row, column] with `observation="coordinates"`; or, with "image", a uint8 picture of
    rows × columns × 3. The start is drawn evenly from the S.

    Action: 0 north, 1 east, 2 south, 3 west. Walls and the edge of the grid stop a move.

    Reward: -1 a step. A cliff, C, pays -100 instead and leads back to the start. A hole, H, costs
    as much as ten steps for each open cell, and at least a hundred, so it is never a shortcut.

    Ending: G and H end the episode. It is truncated after 100 steps for each open cell.

    A TOML maze can change these rules, and add wind and cells of its own. Arguments that are
    given override the maze's settings; `env.unwrapped.maze` is the result.

    Args:
        maze: a maze file, a `Maze`, or one of classic, cliff, windy, dyna, four-rooms, 5x5, 4x4
            and 4x3.
        slip: the chance of veering, split between the two sides.
        observation: "index", "coordinates" or "image".
        start, goal: a (row, column), in place of the maze's own, or for a file that has none.
        invert: in a matrix or a picture, 1 or black is open.
        step_reward: paid for each move.
        bump_reward: paid instead for a move that gets nowhere.
        wind: for each column, how many cells it blows north a move that starts there.
        time_limit: steps in an episode; "auto" for the rule above; None or "none" for no limit.
        render_mode: "human" for a window, "rgb_array" for frames or "ansi" for text.
    """

    metadata = {"render_modes": ["human", "rgb_array", "ansi"], "render_fps": 8}  # noqa: RUF012

    def __init__(
        self,
        maze: Maze | FilePath = "classic",
        slip: float | None = None,
        observation: str = "index",
        *,
        start: Any = None,
        goal: Any = None,
        invert: bool = False,
        step_reward: float | None = None,
        bump_reward: float | None = None,
        wind: Sequence[int] | None = None,
        time_limit: int | str | None = _MAZES_OWN,
        render_mode: str | None = None,
    ) -> None:
        self.observation = one_of("observation", observation, ("index", "coordinates", "image"))
        given = {"slip": slip, "step_reward": step_reward, "bump_reward": bump_reward, "wind": wind}
        changes: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
        if time_limit != _MAZES_OWN:
            changes["time_limit"] = time_limit
        if not isinstance(maze, Maze):
            maze = read_maze(maze, start, goal, invert)
        elif start is not None or goal is not None:
            changes["grid"] = GridMarks(start, goal).placed_on(maze.grid)
        self.maze = replace(maze, **changes) if changes else maze
        self.state_parts = dict(zip(("row", "column"), self.maze.shape, strict=True))
        self.action_names = ("North", "East", "South", "West")
        (mdp := build_model(self.maze)).maze = self.maze
        super().__init__(mdp, render_mode)
        if observation == "coordinates":
            self.observation_space = gym.spaces.MultiDiscrete(list(self.maze.shape))
        elif observation == "image":
            self._image = maze_image(self.maze)
            self.observation_space = gym.spaces.Box(0, 255, self._image.shape, np.uint8)

    @property
    def painter(self) -> "MazePainter":
        """Draws this maze, with overlays, on any Pygame surface."""
        return self._view.painter

    def observe(self, state: int) -> Observation:
        if self.observation == "coordinates":
            return np.array(divmod(state, self.maze.shape[1]), dtype=np.int64)
        if self.observation == "image":
            image = self._image.copy()
            image.reshape(-1, 3)[state, AGENT] = 255
            return image
        return state

    def observe_batch(self, states: np.ndarray) -> np.ndarray:
        """The observations of many states, in a new array."""
        if self.observation == "coordinates":
            return np.stack(np.divmod(states, self.maze.shape[1]), axis=1)
        if self.observation == "image":
            images = np.repeat(self._image[None], len(states), axis=0)
            images.reshape(len(states), -1, 3)[np.arange(len(states)), states, AGENT] = 255
            return images
        return states.copy()

    def render(self) -> Any:
        heading = EAST if self.last_action is None else self.last_action
        if self.render_mode == "ansi":
            cells = self.maze.symbols.copy()
            cells.flat[self.state] = "@"
            return "".join("".join(row) + "\n" for row in cells.tolist())
        if self.render_mode == "rgb_array":
            return self._view.frame(self.state, heading)
        if self.render_mode == "human":
            self._view.show(self.state, heading, self.metadata["render_fps"])
        return None

    def close(self) -> None:
        if view := vars(self).pop("_view", None):
            view.close()

    def __getstate__(self) -> dict[str, Any]:
        # Surfaces and windows cannot be copied. A copy makes its own when it needs them.
        return {name: value for name, value in vars(self).items() if name != "_view"}

    @cached_property
    def _view(self) -> "MazeView":
        from kancil.envs.maze.view import MazeView, scenery_of

        maze = self.maze
        return MazeView(scenery_of(maze.symbols, maze.rules, maze.wind, ~self.mdp.terminal))

    def _repr_html_(self) -> str:
        return self.maze._repr_html_()


def textbook_gamma(env: gym.Env) -> float | None:
    """The gamma of the source that a built-in maze comes from, while its grid is unchanged."""
    inner = env.unwrapped
    return _textbook_gammas().get(tuple(inner.maze.grid)) if isinstance(inner, MazeEnv) else None


@cache
def _textbook_gammas() -> dict[tuple[str, ...], float]:
    gammas = {"classic": 1.0, "cliff": 1.0, "windy": 1.0, "4x4": 1.0, "4x3": 1.0}
    gammas |= {"dyna": 0.95, "5x5": 0.9}
    return {tuple(read_maze(name).grid): gamma for name, gamma in gammas.items()}


def maze_image(maze: Maze) -> np.ndarray:
    """Green is 255 on goals and 128 on your own cells; blue is 255 on walls, 128 on H and C.

    Red is left for the agent.
    """
    symbols = maze.symbols
    image = np.zeros((*maze.shape, 3), dtype=np.uint8)
    for symbol in maze.rules:
        image[symbols == symbol, OBSTACLES if symbol in "HC" else TARGETS] = 128
    image[symbols == GOAL, TARGETS] = 255
    image[symbols == WALL, OBSTACLES] = 255
    return image
