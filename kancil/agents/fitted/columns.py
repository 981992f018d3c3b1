"""Observations as named columns, which an estimator can split on and a person can read."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv

from kancil.agents.features.numbering import number_states
from kancil.agents.spaces import as_rows, bounds
from kancil.planning import MDP


class Columns:
    """A state number that packs several parts, such as a row and a column, is taken apart."""

    def __init__(self, env: Any, mdp: MDP | None) -> None:
        inner, self.space = env.unwrapped, env.observation_space
        parts, actions = _vocabulary(inner)
        if (
            not (mdp or isinstance(self.space, spaces.Discrete))
            or self.space != inner.observation_space
        ):
            parts = {}
        self._sizes = tuple(parts.values())
        self._numbering = number_states(env, mdp) if parts or mdp else None
        self._legal = mdp.legal | mdp.terminal[:, None] if mdp else None
        width = len(bounds(self.space)[0])
        self.names = list(parts) or list(getattr(inner, "observation_names", ()))
        if not parts and len(self.names) != width:
            self.names = [f"x{i}" for i in range(width)]
        self.n_actions = int(env.action_space.n)
        self.actions = np.array(
            actions if len(actions) == self.n_actions else range(self.n_actions)
        )

    def rows(self, observation: Any) -> np.ndarray:
        if self._sizes and self._numbering:
            return np.column_stack(
                np.unravel_index(self._numbering.states(observation), self._sizes)
            )
        return as_rows(self.space, observation)

    def legal(self, observation: Any) -> np.ndarray:
        """For each observation, the actions that the model allows; all, if there is none."""
        if self._legal is None or self._numbering is None:
            return np.ones((len(as_rows(self.space, observation)), self.n_actions), dtype=bool)
        return self._legal[self._numbering.states(observation)]

    def table(self, rows: np.ndarray) -> Any:
        import pandas as pd

        return pd.DataFrame(rows, columns=self.names)


def _vocabulary(env: Any) -> tuple[dict[str, int], tuple[str, ...]]:
    """The parts of a state number with their sizes, slowest first, and the names of the actions."""
    if isinstance(env, FrozenLakeEnv):
        return {"row": env.nrow, "column": env.ncol}, ("Left", "Down", "Right", "Up")
    if isinstance(env, CliffWalkingEnv):
        return {"row": env.shape[0], "column": env.shape[1]}, ("Up", "Right", "Down", "Left")
    if isinstance(env, TaxiEnv):
        parts = {"row": 5, "column": 5, "passenger": 5, "destination": 4}
        return parts, ("South", "North", "East", "West", "Pick up", "Drop off")
    return getattr(env, "state_parts", {}), getattr(env, "action_names", ())
