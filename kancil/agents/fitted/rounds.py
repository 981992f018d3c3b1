"""What both fitted agents share: play for a round, refit on all that was seen, and repeat."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from kancil.agents.estimators import estimator_for
from kancil.agents.fitted.columns import Columns
from kancil.agents.stepping import SteppingAgent
from kancil.checks import number, whole_number
from kancil.planning.env_model import exact_model


class Sight(NamedTuple):
    observation: Any
    row: np.ndarray
    legal: np.ndarray


class FittedAgent(SteppingAgent, abstract=True):
    """Once its rounds are over it has learned all that it will, and further steps are only counted.

    Settings:
        model: a component's name, a dictionary of its `kind` and parameters, or an estimator.
        rounds, round_steps: how often it refits, and after how many steps.
        epsilon: the chance of a random action while it gathers.
    """

    model: Any = None
    rounds: int = 5
    round_steps: int = 1_000
    epsilon: float = 0.2

    role: ClassVar[str]

    def __post_init__(self) -> None:
        super().__post_init__()
        self.rounds = whole_number("rounds", self.rounds, 1)
        self.round_steps = whole_number("round_steps", self.round_steps, 1)
        self.epsilon = number("epsilon", self.epsilon, 0, 1)
        self._template = estimator_for(self.model, self.role, self._rng)
        wanted = "classifier" if self.role == "policy" else "regressor"
        if self._template.__sklearn_tags__().estimator_type != wanted:
            raise ValueError(f"{self.name} needs a {wanted}, and {self.model!r} is not one.")
        self._mdp = exact_model(self.env)
        self.columns = Columns(self.env, self._mdp)
        self._remembered: dict[bytes, np.ndarray] = {}  # a call to an estimator is slow

    def action_probabilities(self, observation: Any, deterministic: bool = False) -> np.ndarray:
        legal = self.columns.legal(observation)
        best = np.where(legal, self._preferences(self.columns.rows(observation)), -np.inf)
        greedy = 1.0 * (best.argmax(axis=1)[:, None] == np.arange(self.n_actions))
        if deterministic or self.steps >= self.rounds * self.round_steps:
            return greedy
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
                self._refit()
                self._remembered.clear()
        self.steps = last_step

    def _perceive(self, observation: Any, mask: Any) -> Sight:
        legal = self.columns.legal(observation)[0] if mask is None else np.asarray(mask) != 0
        return Sight(observation, self.columns.rows(observation)[0].copy(), legal)

    def _choose(self, row: Sight) -> int:
        if self._rng.random() < self.epsilon:
            return int(self._rng.choice(np.flatnonzero(row.legal)))
        key = row.row.tobytes()
        if key not in self._remembered:
            self._remembered[key] = self._guidance(row)
        preferences = np.where(row.legal, self._remembered[key], -np.inf)
        return int(self._rng.choice(np.flatnonzero(preferences == preferences.max())))

    def _guidance(self, sight: Sight) -> np.ndarray:
        """The preferences that steer the gathering."""
        return self._preferences(sight.row[None])[0]
