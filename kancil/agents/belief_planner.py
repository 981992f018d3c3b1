"""The planner for hidden state, as an agent."""

import numpy as np

from kancil import planning
from kancil.agents.base import Agent, Settings
from kancil.agents.policies.controller import (
    ControllerPolicy,
    KnownObservations,
    Nodes,
    question_of,
)
from kancil.agents.saving.file import State
from kancil.checks import number
from kancil.inspection.contract import Action, Batch, Observation
from kancil.models.budget import WHOLE_BUDGET
from kancil.planning.pomdp.controller import STAY, Controller
from kancil.planning.pomdp.solver import Bounds, solve_within_limit


class BeliefPlanner(Agent):
    """Plans over beliefs, once, and plays a finite controller that remembers what it saw.

    Attributes:
        budget: how much work planning may take, as a multiple of the usual amount.
    """

    budget: float = 1.0

    name = "pomdp"
    needs_a_model, plays_the_task = True, False
    plans_at_once = True
    _budget = WHOLE_BUDGET

    def __post_init__(self) -> None:
        super().__post_init__()
        self._policy: ControllerPolicy | None = None
        self._model_changed()

    @property
    def policy(self) -> ControllerPolicy:
        if self._policy is None:
            mdp = self._model.mdp
            assert mdp is not None
            found, horizon = solve_within_limit(mdp, self.gamma, budget=self.budget)
            known = KnownObservations.of(mdp, found.pomdp)
            question = question_of(mdp, self.gamma, horizon)
            self._policy = ControllerPolicy(
                self.env, found.controller, known, found.bounds, question
            )
        return self._policy

    def predict(  # type: ignore[override]
        self,
        observation: Observation | Batch,
        state: Nodes | None = None,
        episode_start: object = None,
        deterministic: bool = False,
        action_masks: np.ndarray | None = None,
    ) -> tuple[Action, Nodes]:
        """The action, and the controller's node: hand that back as `state`."""
        return self.policy.predict(observation, state, episode_start, True, action_masks)

    def state_dict(self) -> State:
        policy = self.policy
        proof = {"bounds": np.array(policy.bounds), "question": policy.question}
        return super().state_dict() | policy.controller._asdict() | policy.known._asdict() | proof

    def load_state_dict(self, saved: State) -> None:
        super().load_state_dict(saved)
        controller = Controller(*(saved[name] for name in Controller._fields))
        known = KnownObservations(*(saved[name] for name in KnownObservations._fields))
        n_nodes, n_columns = controller.next_nodes.shape
        for array, shape, low, high in (
            (controller.actions, (n_nodes,), 0, self.n_actions),
            (controller.next_nodes, (n_nodes, n_columns), STAY, n_nodes),
            (controller.first_nodes, (n_columns,), STAY, n_nodes),
            (known.columns, (len(known.digests),), 0, n_columns),
            (known.legal, (n_columns, self.n_actions), 0, 2),
        ):
            if array.shape != shape or not np.isin(array, np.arange(low, high)).all():
                raise ValueError("its controller is damaged.")
        bounds = Bounds(*saved["bounds"].tolist())
        self._policy = ControllerPolicy(self.env, controller, known, bounds, saved["question"])

    def _learn(self, steps: int) -> None:
        self._policy = self.policy
        self.steps += steps

    def _probabilities(
        self, observation: Batch, deterministic: bool, legal: np.ndarray | None
    ) -> np.ndarray:
        """At the start of an episode, as `predict` is without a `state`."""
        self.policy.begin_episode()
        return self.policy.probabilities(observation, legal)

    def _check_settings(self) -> None:
        super()._check_settings()
        self.budget = number("budget", self.budget, 0)

    def _settings_changed(self, old: Settings) -> None:
        self._model_changed()

    def _model_changed(self) -> None:
        if self._model.mdp is None:
            raise planning.NoModelError(self._model.reason)
        self._policy = None
