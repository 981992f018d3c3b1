"""The planners as agents. They read the model instead of stepping the environment."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from kancil import planning
from kancil.agents.base import Agent
from kancil.agents.features.numbering import number_states
from kancil.agents.saving import restore


class Planner(Agent, abstract=True):
    """Plans at its first `learn` or `predict`, however few the steps."""

    tolerance: float = 1e-6

    def __post_init__(self) -> None:
        super().__post_init__()
        self.model = planning.MDP.from_env(self.env)
        self.numbering = number_states(self.env, self.model)
        self._plan: dict[str, np.ndarray] = {}

    @property
    def q(self) -> np.ndarray:
        return self._planned()["q"]

    @property
    def policy(self) -> np.ndarray:
        return self._planned()["policy"]

    def sweeps(self) -> Iterator[planning.Sweep]:
        """The planning from its beginning, one sweep at a time."""
        raise NotImplementedError

    def action_probabilities(self, observation: Any, deterministic: bool = False) -> np.ndarray:
        actions = self.policy[self.numbering.states(observation)]
        return (actions[:, None] == np.arange(self.n_actions)).astype(float)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | self._planned()

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        super().load_state_dict(saved)
        shape = self.model.legal.shape
        self._plan = {"q": np.empty(shape), "policy": np.empty(shape[0], dtype=np.int64)}
        for name, array in self._plan.items():
            restore(array, saved[name])

    def _learn(self, steps: int) -> None:
        self._planned()
        self.steps += steps

    def _planned(self) -> dict[str, np.ndarray]:
        if not self._plan:
            (last,) = deque(self.sweeps(), maxlen=1)
            self._plan = {"q": last.q, "policy": last.policy}
        return self._plan


class ValueIteration(Planner):
    """Dynamic programming: repeats the Bellman optimality update until it settles."""

    def sweeps(self) -> Iterator[planning.Sweep]:
        return planning.value_iteration_sweeps(self.model, self.gamma, tolerance=self.tolerance)


class PolicyIteration(Planner):
    """Dynamic programming: evaluates a policy in full, improves it, and repeats."""

    def sweeps(self) -> Iterator[planning.Sweep]:
        # The textbook's first policy, which picks any legal action at random.
        allowed = self.model.legal | self.model.terminal[:, None]
        first = allowed / allowed.sum(axis=1, keepdims=True)
        return planning.policy_iteration_sweeps(
            self.model, self.gamma, policy=first, tolerance=self.tolerance
        )


class GPI(Planner):
    """Generalized policy iteration: k evaluation sweeps for each improvement."""

    k: int = 5
    update: Any = "synchronous"

    def sweeps(self) -> Iterator[planning.Sweep]:
        seed = int(self._rng.integers(2**32))
        return planning.generalized_policy_iteration_sweeps(
            self.model,
            self.gamma,
            k=self.k,
            update=self.update,
            seed=seed,
            tolerance=self.tolerance,
        )
