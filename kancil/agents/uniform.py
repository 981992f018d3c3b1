"""The agent that learns nothing, as a floor for comparisons."""

import copy
from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Discrete

from kancil.agents.engine.loop import Step
from kancil.agents.learner import Learner
from kancil.agents.spaces import as_rows, is_batch
from kancil.agents.stepping import SteppingAgent
from kancil.planning.env_model import exact_model


class Wanderer(Learner, abstract=True):
    """Leaves its table flat, so that all legal actions tie for ever."""

    defaults: ClassVar = {"alpha": 0.0, "epsilon": 1.0}
    on_policy = False

    @staticmethod
    def rule(q: np.ndarray, step: Step) -> float:
        return np.nan


class Random(SteppingAgent):
    """Picks any legal action, even when asked to be deterministic: the floor for other agents."""

    def __post_init__(self) -> None:
        super().__post_init__()
        # Where states can be numbered, the shared loop brings its speed and remembers the masks.
        self._wanderer: Wanderer | None = None
        if isinstance(self.env.action_space, Discrete) and (
            isinstance(self.env.observation_space, Discrete) or exact_model(self.env)
        ):
            self._wanderer = Wanderer(self.env, seed=self.seed)
            self.episodes = self._wanderer.episodes
        # Copies, so that the environment's own space keeps its random stream.
        self._actions = _seeded(self.env.action_space, self._rng)
        self._predictions = _seeded(self.env.action_space, self._predict_rng)

    def _predict(self, observation: Any, deterministic: bool) -> Any:
        if self._wanderer:
            return self._wanderer.predict(observation)[0]
        size = self._batch_size(observation)
        if size is None:
            return self._predictions.sample()
        return np.array([self._predictions.sample() for _ in range(size)])

    def action_probabilities(self, observation: Any, deterministic: bool = False) -> np.ndarray:
        if self._wanderer:
            return self._wanderer.action_probabilities(observation)
        super()._check_actions()
        return np.full((self._batch_size(observation) or 1, self.n_actions), 1 / self.n_actions)

    def render(self) -> Any:
        return self._wanderer.render() if self._wanderer else super().render()

    def state_dict(self) -> dict[str, Any]:
        if self._wanderer:
            return self._wanderer.state_dict()
        return super().state_dict()

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        if self._wanderer:
            self._wanderer.load_state_dict(saved)
            self.steps = self._wanderer.steps
        else:
            super().load_state_dict(saved)
            self._actions = _seeded(self.env.action_space, self._rng)

    def _learn(self, steps: int) -> None:
        if self._wanderer:
            try:
                self._wanderer.learn(steps)
            finally:
                self.steps = self._wanderer.steps
        else:
            super()._learn(steps)

    def _perceive(self, observation: Any, mask: Any) -> tuple[Any]:
        is_masked = mask is not None and isinstance(self._actions, Discrete)
        return (np.not_equal(mask, 0).view(np.int8) if is_masked else None,)

    def _choose(self, row: tuple[Any]) -> Any:
        action = self._actions.sample(*row)
        return int(action) - self.first_action if isinstance(self._actions, Discrete) else action

    def _batch_size(self, observation: Any) -> int | None:
        space = self.env.observation_space
        try:
            return len(as_rows(space, observation)) if is_batch(space, observation) else None
        except ValueError:  # text, graphs and sequences have no batches
            return None

    def _check_actions(self) -> None:
        if isinstance(self.env.action_space, Discrete):
            super()._check_actions()


def _seeded(space: Any, rng: np.random.Generator) -> Any:
    space = copy.deepcopy(space)
    space.seed(int(rng.integers(2**32)))
    return space
