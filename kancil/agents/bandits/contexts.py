"""What a bandit agent may know in advance: the kinds of context, and the rules of the game."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from kancil.agents.features.warm_up import warm_up
from kancil.inspection.offers import bandit_rules
from kancil.inspection.spaces import bounds, finite_rows, leaves, row_reader

MOST_COLUMNS = 2_000
QUOTA_COLUMNS = 2  # awards left and applicants left, at the end of the observation


class Contexts:
    """Reads observations as contexts, with a column for each value of a Discrete part."""

    def __init__(self, env: gym.Env, rng: np.random.Generator) -> None:
        self.space, rules = env.observation_space, bandit_rules(env)
        self.has_quota = rules.quota is not None
        self.fixed_rewards: dict[int, float] = dict(rules.fixed_rewards or {})
        stated = rules.reward_range
        self.reward_range = stated if stated is not None and np.isfinite(stated).all() else None

        low, high, _ = bounds(self.space)
        is_code = np.concatenate(
            [np.full(len(bounds(leaf)[0]), _is_categorical(leaf)) for leaf, _ in leaves(self.space)]
        )
        counts = np.where(is_code, high - low + 1, 1)[: len(low) - QUOTA_COLUMNS * self.has_quota]
        if counts.sum() > MOST_COLUMNS:
            raise ValueError(
                f"A bandit agent reads up to {MOST_COLUMNS:,} columns, and these observations need "
                f"{counts.sum():,.0f}. Leave out the columns that have many categories."
            )
        self._sources = np.repeat(np.arange(len(counts)), counts.astype(int))
        self._is_code, self._has_codes = is_code[self._sources], bool(is_code.any())
        first = np.searchsorted(self._sources, self._sources)
        self._codes = low[self._sources] + np.arange(len(first)) - first
        self.width, self.read = len(self._sources), row_reader(self.space)
        pool = rules.pool
        self.pool = self.of(warm_up(env, rng)) if pool is None else np.asarray(pool, float)

    def rows(self, observation: Any) -> np.ndarray:
        return finite_rows(self.space, observation)

    def of(self, rows: np.ndarray) -> np.ndarray:
        """The contexts in one row of observation, or in many."""
        if not self._has_codes:
            return rows[..., : self.width]
        columns = rows[..., self._sources]
        return np.where(self._is_code, columns == self._codes, columns)


def _is_categorical(leaf: spaces.Space) -> bool:
    return isinstance(leaf, spaces.Discrete | spaces.MultiDiscrete)
