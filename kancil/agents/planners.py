"""The planners as agents. They read the model instead of stepping the environment."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from kancil import planning
from kancil.agents.base import Agent, Settings
from kancil.agents.engine.choices import masked, one_hot
from kancil.agents.saving.file import State, restore
from kancil.checks import number
from kancil.inspection.contract import Batch
from kancil.inspection.wrappers import env_name
from kancil.models.budget import WHOLE_BUDGET
from kancil.planning.hidden import checked_memoryless_policy
from kancil.planning.textbook import Update


class Planner(Agent, abstract=True):
    """Plans at its first `learn` or `predict`, however few the steps."""

    tolerance: float = 1e-6

    needs_a_model, plays_the_task = True, False
    plans_in_sweeps = True
    _budget = WHOLE_BUDGET

    def __post_init__(self) -> None:
        super().__post_init__()
        self._plan: dict[str, np.ndarray] = {}
        self._model_changed()

    @property
    def mdp(self) -> planning.MDP:
        mdp = self._model.mdp
        if mdp is None:
            raise planning.NoModelError(self._model.reason)
        return mdp

    @property
    def q(self) -> np.ndarray:
        return self._planned()["q"]

    @property
    def policy(self) -> np.ndarray:
        return self._planned()["policy"]

    def sweeps(self) -> Iterator[planning.Sweep]:
        """The planning from its beginning, one sweep at a time."""
        raise NotImplementedError

    def state_dict(self) -> State:
        return super().state_dict() | self._planned()

    def load_state_dict(self, saved: State) -> None:
        super().load_state_dict(saved)
        shape = self.mdp.legal.shape
        self._plan = {"q": np.empty(shape), "policy": np.empty(shape[0], dtype=np.int64)}
        for name, array in self._plan.items():
            restore(array, saved[name])

    def _learn(self, steps: int) -> None:
        self._planned()
        self.steps += steps

    def _probabilities(
        self, observation: Batch, deterministic: bool, legal: np.ndarray | None
    ) -> np.ndarray:
        states = self._known_states.states(observation, legal)
        actions = self.policy[states]
        if legal is not None:
            is_legal = legal[np.arange(len(actions)), actions]
            actions = np.where(is_legal, actions, masked(self.q[states], legal).argmax(axis=1))
        return one_hot(actions, self.n_actions)

    def _settings_changed(self, old: Settings) -> None:
        self._model_changed()

    def _model_changed(self) -> None:
        self._plan = {}
        self._for_what_is_seen: np.ndarray | None = None
        if self.mdp.hides_state:
            name = env_name(self.env)
            self._for_what_is_seen = checked_memoryless_policy(self.mdp, self.gamma, name)

    def _tolerance(self) -> float:
        """With tiny rewards, any policy would be within `tolerance` itself."""
        largest_reward = float(np.abs(self.mdp.outcomes.rewards).max()) or 1.0
        return number("tolerance", self.tolerance) * min(1.0, largest_reward)

    def _planned(self) -> dict[str, np.ndarray]:
        if not self._plan:
            (last,) = deque(self.sweeps(), maxlen=1)
            policy = last.policy if self._for_what_is_seen is None else self._for_what_is_seen
            self._plan = {"q": last.q, "policy": policy}
        return self._plan


class ValueIteration(Planner):
    """Dynamic programming: repeats the Bellman optimality update until it settles."""

    def sweeps(self) -> Iterator[planning.Sweep]:
        return planning.value_iteration_sweeps(self.mdp, self.gamma, tolerance=self._tolerance())


class PolicyIteration(Planner):
    """Dynamic programming: evaluates a policy in full, improves it, and repeats."""

    def sweeps(self) -> Iterator[planning.Sweep]:
        first = self.mdp.uniform_policy  # as in the textbook
        return planning.policy_iteration_sweeps(
            self.mdp, self.gamma, policy=first, tolerance=self._tolerance()
        )


class GPI(Planner):
    """Generalized policy iteration: k evaluation sweeps for each improvement."""

    k: int = 5
    update: Update = "synchronous"

    def sweeps(self) -> Iterator[planning.Sweep]:
        seed = int(self._rng.integers(2**32))
        return planning.generalized_policy_iteration_sweeps(
            self.mdp,
            self.gamma,
            k=self.k,
            update=self.update,
            seed=seed,
            tolerance=self._tolerance(),
        )
