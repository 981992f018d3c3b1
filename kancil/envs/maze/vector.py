"""Many walkers in one maze, stepped together with array operations."""

from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from kancil.checks import whole_number
from kancil.envs.maze.env import MazeEnv
from kancil.models.outcomes import Outcomes

# Scanning beats bisection on the usual rows. Long ones need a cliff and many starts.
LONGEST_ROW_TO_SCAN = 8


class MazeVectorEnv(VectorEnv):
    """What `gym.make_vec("kancil/Maze-v0", num_envs=...)` builds.

    The step after an ending ignores its action, starts a new episode and pays 0. All the walkers
    draw from one random stream.

    Args:
        num_envs: how many walkers there are.
        max_episode_steps: a time limit in place of the maze's own, as in `gym.make`.
        maze_args: the arguments of `MazeEnv`.
    """

    metadata = {  # noqa: RUF012
        **MazeEnv.metadata,
        "render_modes": ["rgb_array", "ansi"],
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }

    def __init__(
        self, num_envs: int = 1, max_episode_steps: int | None = None, **maze_args: Any
    ) -> None:
        self.num_envs = whole_number("num_envs", num_envs, 1)
        self.render_mode = maze_args.get("render_mode")
        if self.render_mode == "human":
            raise ValueError('A batch of mazes has no window. Use render_mode="rgb_array".')
        self._single = MazeEnv(**maze_args)
        self.maze, self.mdp = self._single.maze, self._single.mdp
        self._time_limit = self.mdp.time_limit or np.inf
        if max_episode_steps not in (None, -1):  # to Gymnasium, -1 is no limit
            limit = whole_number("max_episode_steps", max_episode_steps, 1)
            self._time_limit = min(self._time_limit, limit) if "time_limit" in maze_args else limit
        self.single_observation_space = self._single.observation_space
        self.single_action_space = self._single.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.states = np.full(self.num_envs, self._single.state)
        self._elapsed = np.zeros(self.num_envs, dtype=np.int64)
        self._ended = np.zeros(self.num_envs, dtype=bool)
        self._last_actions = np.zeros(self.num_envs, dtype=np.int64)
        self._was_reset = False
        self._longest_row = int(np.diff(self.mdp.outcomes.offsets).max())
        # Each outcome owns a stretch of one long line, so all rows are sampled at once.
        self._stretch_starts = np.append(0, self.mdp.outcomes.probabilities.cumsum())

    def reset(
        self, *, seed: int | list[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        chosen = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, dtype=bool)))
        if chosen.shape != (self.num_envs,) or chosen.dtype != bool:
            raise ValueError(f"reset_mask must be an array of {self.num_envs} booleans.")
        super().reset(seed=self._one_seed(seed))
        self._restart(chosen)
        self._ended[chosen] = False
        self._was_reset = True
        return self._single.observe_batch(self.states), {}

    def step(
        self, actions: ArrayLike
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        if not self._was_reset:
            raise ResetNeeded("Call reset before step.")
        self._last_actions = self._checked(actions)
        outcomes = self.mdp.outcomes
        drawn = self._sample(outcomes, self.states * self.mdp.n_actions + self._last_actions)
        self.states = outcomes.next_states[drawn].astype(np.int64)
        rewards, terminated = outcomes.rewards[drawn], outcomes.terminated[drawn]
        self._elapsed += 1
        if self._ended.any():
            self._restart(self._ended)
            rewards[self._ended], terminated[self._ended] = 0.0, False
        truncated = self._elapsed >= self._time_limit
        self._ended = terminated | truncated
        return self._single.observe_batch(self.states), rewards, terminated, truncated, {}

    def render(self) -> tuple[Any, ...] | None:
        if self.render_mode is None:
            return None
        frames = []
        walkers = zip(self.states, self._last_actions, self._elapsed, strict=True)
        for state, action, steps in walkers:
            self._single.state = int(state)
            self._single.last_action = int(action) if steps else None
            frames.append(self._single.render())
        return tuple(frames)

    def close_extras(self, **_: object) -> None:
        self._single.close()

    def _sample(self, outcomes: Outcomes, rows: np.ndarray) -> np.ndarray:
        first = outcomes.offsets[rows]
        if self._longest_row > 1:
            points = self._stretch_starts[first] + self.np_random.random(self.num_envs)
            last, stretch_ends = outcomes.offsets[1:][rows] - 1, self._stretch_starts[1:]
            if self._longest_row > LONGEST_ROW_TO_SCAN:
                first = stretch_ends.searchsorted(points, side="right")
            else:
                for _ in range(self._longest_row - 1):
                    first += stretch_ends.take(first, mode="clip") <= points
            first = np.minimum(first, last)
        # A walker that has ended may stand on a cell without outcomes. Its draw is not used.
        return np.where(self._ended, 0, first)

    def _restart(self, chosen: np.ndarray) -> None:
        starts, draws = self.mdp.starts, self.np_random.random(np.count_nonzero(chosen))
        self.states[chosen] = starts.states[starts.cumulative[:-1].searchsorted(draws, "right")]
        self._elapsed[chosen] = 0

    def _checked(self, actions: ArrayLike) -> np.ndarray:
        actions = np.asarray(actions)
        is_whole = actions.shape == (self.num_envs,) and actions.dtype.kind in "iu"
        if not (is_whole and actions.min() >= 0 and actions.max() < self.mdp.n_actions):
            raise ValueError(
                f"The actions must be {self.num_envs} integers from 0 to "
                f"{self.mdp.n_actions - 1}, not {actions!r}."
            )
        return actions.astype(np.int64)

    def _one_seed(self, seed: Any) -> int | None:
        if np.ndim(seed) == 0:
            return None if seed is None else whole_number("seed", seed)
        if len(seed) != self.num_envs:
            raise ValueError(f"Give one seed or {self.num_envs} seeds, not {len(seed)}.")
        given = [whole_number("seed", each) for each in seed if each is not None]
        return int(np.random.SeedSequence(given).generate_state(1)[0]) if given else None
