"""What both fitted agents share: play for a round, refit on all that was seen, and repeat."""

import copy
import math
from typing import Any, ClassVar, NamedTuple

import gymnasium as gym
import numpy as np

from kancil import interrupts
from kancil.agents.engine.choices import greedy_probabilities, masked
from kancil.agents.features.numbering import number_observations
from kancil.agents.learning.estimators import estimator_for
from kancil.agents.learning.python_agent import PythonAgent
from kancil.checks import number, whole_number
from kancil.inspection.contract import Batch, Observation
from kancil.inspection.metadata import action_names, column_names, state_parts
from kancil.inspection.spaces import bounds, finite_rows, has_channels_first
from kancil.planning import MDP


class NamedColumns:
    """Observations as columns, which an estimator can split on and a person can read.

    A state number that packs several parts, such as a row and a column, is taken apart.
    """

    def __init__(self, env: gym.Env, mdp: MDP | None, n_actions: int) -> None:
        self.space, parts = env.observation_space, state_parts(env)
        has_numbers = isinstance(self.space, gym.spaces.Discrete) or bool(
            mdp and mdp.observations and mdp.observations.are_kancils
        )
        self._numbering = None
        if parts and has_numbers and self.space == env.unwrapped.observation_space:
            self._numbering = number_observations(self.space, mdp)
        if self._numbering is None or self._numbering.n_states != math.prod(parts.values()):
            self._numbering, parts = None, {}
        self._sizes = tuple(parts.values())
        width = len(bounds(self.space)[0])
        self.names = list(parts) or column_names(env)
        if not parts and len(self.names) != width:
            self.names = [f"x{i}" for i in range(width)]
        names = action_names(env)
        self.actions = np.array(names if len(names) == n_actions else range(n_actions))

    def rows(self, observation: Batch) -> np.ndarray:
        if self._numbering is None:
            return finite_rows(self.space, observation)
        return np.column_stack(np.unravel_index(self._numbering.states(observation), self._sizes))

    def table(self, rows: np.ndarray) -> Any:
        import pandas as pd

        return pd.DataFrame(rows, columns=self.names)


class Situation(NamedTuple):
    observation: Observation
    row: np.ndarray
    legal: np.ndarray


class FittedAgent(PythonAgent[Situation], abstract=True):
    """Once its rounds are over it has learned all that it will, and it plays no more steps.

    Settings:
        model: a component's name, a dictionary of its `kind` and parameters, or an estimator.
        rounds, round_steps: how often it refits, and after how many steps.
        epsilon: the chance of a random action while it gathers.
    """

    model: object = None
    rounds: int = 5
    round_steps: int = 1_000
    epsilon: float = 0.2

    role: ClassVar[str]
    is_made_of_a_component = saves_its_cases = True
    fixed_settings = (*PythonAgent.fixed_settings, "model")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._template = estimator_for(self.model, self.role, self._rng)
        space = self.env.observation_space
        sees_pixels = hasattr(self._template, "channels_first") and len(space.shape or ()) > 1
        if sees_pixels:
            self._template.set_params(shape=space.shape, channels_first=has_channels_first(space))
        wanted = "classifier" if self.role == "policy" else "regressor"
        if self._template.__sklearn_tags__().estimator_type != wanted:
            raise ValueError(f"{self.name} needs a {wanted}, and {self.model!r} is not one.")
        mdp = None if sees_pixels else self._model.mdp
        self.columns = NamedColumns(self.env, mdp, self.n_actions)
        self._remembered: dict[bytes, np.ndarray] = {}  # a call to an estimator is slow

    def _check_settings(self) -> None:
        super()._check_settings()
        self.rounds = whole_number("rounds", self.rounds, 1)
        self.round_steps = whole_number("round_steps", self.round_steps, 1)
        self.epsilon = number("epsilon", self.epsilon, 0, 1)

    def _probabilities(
        self, observation: Batch, deterministic: bool, legal: np.ndarray | None
    ) -> np.ndarray:
        preferences = self._preferences(self.columns.rows(observation))
        greedy = greedy_probabilities(masked(preferences, legal))
        if deterministic or self.steps >= self.rounds * self.round_steps:
            return greedy
        legal = np.ones_like(greedy) if legal is None else legal
        return (1 - self.epsilon) * greedy + self.epsilon * legal / legal.sum(axis=1, keepdims=True)

    def _preferences(self, rows: np.ndarray) -> np.ndarray:
        """For each row, a number for each action: the higher, the better."""
        raise NotImplementedError

    def _refit(self) -> None:
        raise NotImplementedError

    def _learn(self, steps: int) -> None:
        last_step = self.steps + steps
        while self.steps < min(last_step, self.rounds * self.round_steps):
            left_in_round = self.round_steps - self.steps % self.round_steps
            super()._learn(min(left_in_round, last_step - self.steps))
            if self.steps % self.round_steps == 0:
                with interrupts.postponed():
                    self._refit()
                self._remembered.clear()

    def _encode(self, observation: Observation, mask: np.ndarray | None) -> Situation:
        legal = self._legal_now(mask)
        legal = np.ones(self.n_actions, dtype=bool) if legal is None else legal
        row = self.columns.rows(observation)[0].copy()
        return Situation(copy.deepcopy(observation), row, legal)  # it may be changed in place

    def _choose(self, seen: Situation) -> int:
        if self._rng.random() < self.epsilon:
            return int(self._rng.choice(np.flatnonzero(seen.legal)))
        key = seen.row.tobytes() + seen.legal.tobytes()
        if key not in self._remembered:
            self._remembered[key] = self._guidance(seen)
        preferences = masked(self._remembered[key], seen.legal)
        return int(self._rng.choice(np.flatnonzero(preferences == preferences.max())))

    def _guidance(self, seen: Situation) -> np.ndarray:
        """The preferences that steer the gathering."""
        return self._preferences(seen.row[None])[0]
