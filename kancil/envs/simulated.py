"""The base of every environment that is played by plain functions, which agents compile."""

from typing import Any

import gymnasium as gym
import numpy as np

from kancil.checks import one_of
from kancil.inspection.contract import Action, Dynamics, Observation
from kancil.inspection.spaces import count_columns


class SimulatedEnv(gym.Env):
    """Calls the very functions, `dynamics`, that the compiled loop runs."""

    metadata: dict[str, Any] = {"render_modes": []}  # noqa: RUF012

    def __init__(
        self,
        dynamics: Dynamics,
        observation_space: gym.Space,
        n_actions: int,
        render_mode: str | None = None,
    ) -> None:
        if render_mode is not None:
            one_of("render mode", render_mode, self.metadata["render_modes"])
        self.dynamics, self.render_mode = dynamics, render_mode
        self.observation_space = observation_space
        self.action_space = gym.spaces.Discrete(n_actions)
        self.state = np.full(dynamics.state_size, np.nan)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=None if seed is None else int(seed))
        if seed is not None:
            self.state[:] = np.nan
        self.dynamics.reset(self.state, self.dynamics.parameters, self.np_random)
        return self._observe(), {}

    def step(self, action: Action) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        dynamics, n_actions = self.dynamics, self.action_space.n  # type: ignore[attr-defined]
        if not (0 <= action < n_actions and action == int(action)):
            raise ValueError(f"The action must be from 0 to {n_actions - 1}, not {action!r}.")
        reward, ended = dynamics.step(self.state, int(action), dynamics.parameters, self.np_random)
        return self._observe(), float(reward), bool(ended), False, {}

    def _observe(self) -> Observation:
        space = self.observation_space
        seen = np.zeros(count_columns(space), space.dtype)
        self.dynamics.observe(self.state, self.dynamics.parameters, seen)
        return seen.reshape(space.shape) if space.shape else int(seen[0])
