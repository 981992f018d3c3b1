"""Stable-Baselines3's PPO and A2C."""

from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from kancil.agents.deep.agent import DeepAgent, Transition, backend
from kancil.agents.spaces import is_batch
from kancil.checks import number


class OnPolicy(DeepAgent, abstract=True):
    """An actor and a critic that learn from each rollout, and then discard it."""

    entropy: float = 0.01

    def _predict(self, observation: Any, deterministic: bool) -> Any:
        if isinstance(self.env.action_space, gym.spaces.Discrete):
            return super()._predict(observation, deterministic)
        with backend().one_thread():
            flat = self._draw(self._checked_rows(observation), self._predict_rng, deterministic)
        if is_batch(self.env.observation_space, observation):
            return self._actions.decode_batch(flat)
        return self._actions.decode(flat[0])

    def _check_settings(self) -> None:
        super()._check_settings()
        self.entropy = number("entropy", self.entropy, 0)

    def _arguments(self) -> dict[str, Any]:
        arguments = super()._arguments()
        # Through shared convolutions, the critic's larger gradients would swamp the actor.
        arguments["policy_kwargs"].setdefault("share_features_extractor", False)
        return arguments | {"n_steps": self.rollout, "ent_coef": self.entropy}

    def _choose(self, row: np.ndarray) -> Any:
        if isinstance(self._actions.flat, gym.spaces.Discrete):
            return super()._choose(row)
        return self._draw(row[None], self._rng, deterministic=False)[0]

    def _draw(self, rows: np.ndarray, rng: np.random.Generator, deterministic: bool) -> np.ndarray:
        import torch

        with torch.no_grad():
            distribution = self.sb3.policy.get_distribution(torch.from_numpy(rows))
            if deterministic:
                return distribution.mode().numpy()
            with backend().drawing_from(rng):
                return distribution.sample().numpy()

    def _preferences(self, rows: np.ndarray) -> np.ndarray:
        import torch

        policy = self.sb3.policy
        with torch.no_grad():
            features = policy.pi_features_extractor(torch.from_numpy(rows))
            return policy.action_net(policy.mlp_extractor.forward_actor(features)).numpy()

    def _exploring(self, preferences: np.ndarray) -> np.ndarray:
        weights = np.exp(preferences - preferences.max(axis=1, keepdims=True), dtype=float)
        return weights / weights.sum(axis=1, keepdims=True)

    def _update(self, rollout: Transition) -> None:
        import torch

        policy, buffer = self.sb3.policy, self.sb3.rollout_buffer
        # The policy stood still during the rollout, so one batch gives all that it thought.
        with torch.no_grad():
            rows, actions = torch.from_numpy(rollout.row), torch.from_numpy(rollout.action)
            values, log_chances, _ = policy.evaluate_actions(rows, actions)
            next_values = policy.predict_values(torch.from_numpy(rollout.next_row)).numpy()[:, 0]
        bootstraps = rollout.truncated & ~rollout.terminated
        rewards = rollout.reward + bootstraps * self.gamma * next_values
        starts = np.roll(rollout.terminated | rollout.truncated, 1)
        buffer.reset()
        for step in zip(
            rollout.row, rollout.action, rewards, starts, values, log_chances, strict=True
        ):
            buffer.add(*step)
        buffer.compute_returns_and_advantage(last_values=torch.zeros(1), dones=np.ones(1))
        self.sb3.train()


class PPO(OnPolicy):
    """Proximal policy optimization, by Stable-Baselines3; continuous actions too."""

    rollout = 128

    algorithm = "PPO"
    default_options: ClassVar[dict[str, Any]] = {
        "batch_size": 128,
        "clip_range": 0.2,
        "clip_range_vf": None,
        "gae_lambda": 0.7,
        "max_grad_norm": 0.5,
        "n_epochs": 4,
        "normalize_advantage": False,
        "policy_kwargs": {},
        "target_kl": None,
        "vf_coef": 0.5,
    }


class A2C(OnPolicy):
    """Advantage actor-critic, by Stable-Baselines3; continuous actions too."""

    rollout = 16

    name = "a2c"
    algorithm = "A2C"
    default_options: ClassVar[dict[str, Any]] = {
        "gae_lambda": 0.7,
        "max_grad_norm": 0.5,
        "normalize_advantage": False,
        "policy_kwargs": {},
        "vf_coef": 0.5,
    }
