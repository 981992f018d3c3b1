"""Stable-Baselines3's DQN."""

from typing import Any, ClassVar

import numpy as np

from kancil.agents.base import Settings
from kancil.agents.deep.agent import DeepAgent, Rollout
from kancil.agents.engine.choices import greedy_probabilities
from kancil.agents.engine.schedules import PER_VISIT, Decay, as_schedule, scheduled


class DQN(DeepAgent):
    """Deep Q-network, by Stable-Baselines3: Q-learning from replayed steps."""

    learning_rate = 1e-3
    epsilon: Any = Decay(1.0, 0.05, half_life=1000, per="step")

    algorithm, takes_actions_as_one = "DQN", True
    default_options: ClassVar[Settings] = {
        "batch_size": 64,
        "buffer_size": 50_000,
        "gradient_steps": 8,
        "learning_starts": 500,
        "max_grad_norm": 10.0,
        "n_steps": 3,
        "policy_kwargs": {},
        "tau": 1.0,
    }

    def _check_settings(self) -> None:
        super()._check_settings()
        self._epsilon = as_schedule("epsilon", self.epsilon)
        if self._epsilon.clock == PER_VISIT:
            raise ValueError('dqn counts no visits: let epsilon decay per "step" or "episode".')

    def _preferences(self, rows: np.ndarray) -> np.ndarray:
        import torch

        with torch.no_grad():
            return self.sb3.q_net(torch.from_numpy(rows)).numpy()

    def _exploring(self, preferences: np.ndarray) -> np.ndarray:
        epsilon = scheduled(self._epsilon, 0, self.steps, len(self.episodes))
        legal = preferences > -np.inf
        explore = epsilon * legal / legal.sum(axis=1, keepdims=True)
        return (1 - epsilon) * greedy_probabilities(preferences) + explore

    def _update(self, rollout: Rollout) -> None:
        from stable_baselines3.common.utils import polyak_update

        model, replay = self.sb3, self.sb3.replay_buffer
        for row, action, reward, next_row, terminated, truncated in zip(*rollout, strict=True):
            info = {"TimeLimit.truncated": truncated and not terminated}
            replay.add(row, next_row, action, reward, terminated or truncated, [info])
        if replay.full or replay.size() >= model.learning_starts:
            polyak_update(model.q_net.parameters(), model.q_net_target.parameters(), model.tau)
            model.train(model.gradient_steps, model.batch_size)
