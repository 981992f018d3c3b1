"""The base of every environment that is played from an exact model."""

import copy
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from kancil import compat
from kancil.checks import one_of
from kancil.inspection.contract import Action, Observation
from kancil.models.mdp import MDP
from kancil.models.outcomes import Outcomes
from kancil.models.sampling import sample_outcome, sample_start


class TabularEnv(gym.Env):
    """Samples the very table, `mdp`, that planners read.

    A subclass builds the table and may override `observe` and `render`. One that overrides `step`
    or `reset` is no longer described by its table, so its code is explored like anyone's.
    It may also name the `state_parts` packed into a state number (with their sizes, slowest first)
    and give `action_names`, for policies that print as rules.
    """

    metadata: dict[str, Any] = {"render_modes": []}  # noqa: RUF012
    step_samples_mdp = True  # it counts only in the class that defines `step`

    def __init__(self, mdp: MDP, render_mode: str | None = None) -> None:
        if render_mode is not None:
            one_of("render mode", render_mode, self.metadata["render_modes"])
        self.mdp = _with_the_users_limit(self, mdp)
        self.render_mode = render_mode
        self.observation_space: gym.Space = gym.spaces.Discrete(mdp.n_states)
        self.action_space: gym.Space = gym.spaces.Discrete(mdp.n_actions)
        self.state = int(mdp.starts.states[0])
        self.elapsed = 0
        self.last_action: int | None = None
        self._has_mask = not mdp.legal[~mdp.terminal].all()

    def observe(self, state: int) -> Observation:
        """What an agent sees in this state."""
        return state

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=None if seed is None else int(seed))
        self.state = int(sample_start(self.mdp.starts, self.np_random))
        self.elapsed = 0
        self.last_action = None
        if self.render_mode == "human":
            self.render()
        return self.observe(self.state), self._info()

    def step(self, action: Action) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        mdp = self.mdp
        if not (0 <= action < mdp.n_actions and action == int(action)):
            raise ValueError(f"The action must be from 0 to {mdp.n_actions - 1}, not {action!r}.")
        reward, terminated = 0.0, True
        if not mdp.terminal[self.state]:
            row = self.state * mdp.n_actions + int(action)
            outcome = sample_outcome(mdp.outcomes, row, self.np_random)
            self.state = int(mdp.outcomes.next_states[outcome])
            reward = float(mdp.outcomes.rewards[outcome])
            terminated = bool(mdp.outcomes.terminated[outcome])
        self.elapsed += 1
        self.last_action = int(action)
        if self.render_mode == "human":
            self.render()
        truncated = mdp.time_limit is not None and self.elapsed >= mdp.time_limit
        return self.observe(self.state), reward, terminated, truncated, self._info()

    def _info(self) -> dict[str, Any]:
        return {"action_mask": self.mdp.legal[self.state].astype(np.int8)} if self._has_mask else {}


def _with_the_users_limit(env: TabularEnv, mdp: MDP) -> MDP:
    """`gym.make(..., max_episode_steps=n)` must be able to lengthen episodes, too."""
    arguments = compat.arguments_of_make(env)
    limit = arguments.get("max_episode_steps")
    is_longer = isinstance(limit, int) and mdp.time_limit and limit > mdp.time_limit
    if is_longer and "time_limit" not in arguments:
        mdp = copy.copy(mdp)
        mdp.time_limit = limit
    return mdp


def listed_model(
    n_states: int,
    n_actions: int,
    outcomes_of: Callable[[int, int], Iterable[tuple[float, int, float, bool]]],
    start: Mapping[int, float],
    **more: Any,
) -> MDP:
    """A model from a function that lists (probability, next state, reward, terminated).

    An action with no outcomes is illegal. `start` has a weight for each state that can be first.
    """
    rows = [
        [outcome for outcome in outcomes_of(state, action) if outcome[0] > 0]
        for state in range(n_states)
        for action in range(n_actions)
    ]
    chances, next_states, rewards, ends = np.array([each for row in rows for each in row], float).T
    outcomes = Outcomes(np.cumsum([0, *map(len, rows)]), next_states, chances, rewards, ends)
    weights = np.zeros(n_states)
    weights[list(start)] = list(start.values())
    return MDP(outcomes, n_actions, start=weights / weights.sum(), **more)
