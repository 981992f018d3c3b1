"""A regressor as a value function: fitted Q-iteration (Ernst, Geurts and Wehenkel, 2005)."""

import copy
from typing import Any

import numpy as np

from kancil.agents.engine.choices import masked
from kancil.agents.fitted.rounds import FittedAgent, Situation
from kancil.agents.learning.explanations import Estimates
from kancil.agents.learning.python_agent import Transition
from kancil.agents.saving.file import State
from kancil.checks import whole_number
from kancil.inspection.contract import Batch
from kancil.planning import MDP

FIELDS = ("rows", "actions", "rewards", "next_rows", "next_legal", "terminated")
FEWEST_CASES = 3


class FittedQ(FittedAgent):
    """Fitted Q-iteration with a regressor for each action, such as fitted-q:knn.

    Settings:
        iterations: fits after each round. Each looks one step further ahead than the last.
    """

    model: object = "knn"
    # It has no teacher to lead it to the reward, and learns as well from random actions.
    round_steps: int = 2_000
    epsilon: float = 0.8
    iterations: int = 10

    name, role = "fitted-q", "value"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.regressors: list[Any] = [None] * self.n_actions
        self._steps_seen: list[tuple] = []
        self._limits = (0.0, 0.0)

    def action_values(self, observation: Batch, action_masks: object = None) -> np.ndarray:
        """The Q-values, with a row for each observation."""
        legal = self._by_action(self._masks(observation, action_masks))
        return masked(self._preferences(self.columns.rows(observation)), legal)

    def estimates(self, mdp: MDP | None) -> Estimates | None:
        if mdp is None or mdp.observations is None:
            return None
        batches = mdp.observations.in_batches()
        q = np.concatenate([self._preferences(self.columns.rows(seen)) for _, seen in batches])
        q = masked(q, mdp.allowed)
        return Estimates(q, q.max(axis=1))

    def state_dict(self) -> State:
        fitted = {"regressors": self.regressors, "limits": self._limits}
        return super().state_dict() | self._batch() | fitted

    def load_state_dict(self, saved: State) -> None:
        super().load_state_dict(saved)
        self.regressors, self._limits = list(saved["regressors"]), tuple(saved["limits"])
        self._steps_seen = list(zip(*(saved.get(name, ()) for name in FIELDS), strict=True))

    def _check_settings(self) -> None:
        super()._check_settings()
        self.iterations = whole_number("iterations", self.iterations, 1)

    def _observe(self, transition: Transition[Situation]) -> None:
        here, action, reward, there, terminated, _ = transition
        self._steps_seen.append((here.row, action, reward, there.row, there.legal, terminated))

    def _batch(self) -> dict[str, np.ndarray]:
        return dict(zip(FIELDS, map(np.array, zip(*self._steps_seen, strict=True)), strict=False))

    def _refit(self) -> None:
        """Again and again: fit Q(s, a) to r + gamma max Q(s', a'), over every step seen."""
        rows, actions, rewards, next_rows, next_legal, terminated = self._batch().values()
        # Repeats of a state and action become one case, whose target is their mean.
        cases, case_of_step = np.unique(
            np.column_stack([actions, rows]), axis=0, return_inverse=True
        )
        places, place_of_step = np.unique(next_rows, axis=0, return_inverse=True)
        for _ in range(self.iterations):
            ahead = np.where(next_legal, self._preferences(places)[place_of_step], -np.inf)
            targets = rewards + self.gamma * np.where(terminated, 0, ahead.max(axis=1))
            means = np.bincount(case_of_step, targets) / np.bincount(case_of_step)
            self._limits = float(means.min()), float(means.max())
            for action in range(self.n_actions):
                taken = cases[:, 0] == action
                if taken.sum() >= FEWEST_CASES:
                    table = self.columns.table(cases[taken, 1:])
                    self.regressors[action] = copy.deepcopy(self._template).fit(table, means[taken])
                elif taken.any():
                    self.regressors[action] = float(means[taken].mean())

    def _preferences(self, rows: np.ndarray) -> np.ndarray:
        """Estimates are clipped to their targets' range, or errors would grow with each fit."""
        table, q = self.columns.table(rows), np.full((len(rows), self.n_actions), -np.inf)
        for action, regressor in enumerate(self.regressors):
            if isinstance(regressor, float):
                q[:, action] = regressor
            elif regressor is not None:
                q[:, action] = regressor.predict(table)
        return q.clip(*self._limits)
