"""Stable-Baselines3's PPO and A2C."""

from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from kancil.agents.base import Settings
from kancil.agents.deep.agent import DeepAgent, Rollout, backend
from kancil.checks import number
from kancil.inspection.contract import Action, Batch
from kancil.inspection.masks import split
from kancil.inspection.spaces import batch_size


class OnPolicy(DeepAgent, abstract=True):
    """An actor and a critic that learn from each rollout, and then discard it."""

    entropy: float = 0.01

    def _predict(self, observation: Batch, deterministic: bool, masks: np.ndarray | None) -> Action:
        if isinstance(self.env.action_space, gym.spaces.Discrete):
            return super()._predict(observation, deterministic, masks)
        rows = self._checked_rows(observation)
        if masks is not None:
            rows = np.hstack([rows, [~self._flat.legal_outputs(mask) for mask in masks]])
        with backend().one_thread():
            flat = self._draw(rows, self._predict_rng, deterministic)
        if batch_size(self.env.observation_space, observation) is None:
            return self._flat.decode(flat[0])
        return self._flat.decode_batch(flat)

    def _check_settings(self) -> None:
        super()._check_settings()
        self.entropy = number("entropy", self.entropy, 0)

    def _arguments(self) -> Settings:
        arguments = super()._arguments()
        # Through shared convolutions, the critic's larger gradients would swamp the actor.
        arguments["policy_kwargs"].setdefault("share_features_extractor", False)
        return arguments | {"n_steps": self.rollout, "ent_coef": self.entropy}

    def _choose(self, seen: np.ndarray) -> Any:
        if isinstance(self._flat.flat, gym.spaces.Discrete):
            return super()._choose(seen)
        return self._draw(seen[None], self._rng, deterministic=False)[0]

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
            outputs = policy.action_net(policy.mlp_extractor.forward_actor(features)).numpy()
        # The parts of an action are drawn separately, so their logits add up.
        total, *others = split(self._actions, outputs)
        for part in others:
            total = (total[:, :, None] + part[:, None, :]).reshape(len(rows), -1)
        return total

    def _exploring(self, preferences: np.ndarray) -> np.ndarray:
        weights = np.exp(preferences - preferences.max(axis=1, keepdims=True), dtype=float)
        return weights / weights.sum(axis=1, keepdims=True)

    def _update(self, rollout: Rollout) -> None:
        import torch

        policy, buffer = self.sb3.policy, self.sb3.rollout_buffer
        # The policy stood still during the rollout, so one batch gives all that it thought.
        with torch.no_grad():
            rows, actions = torch.from_numpy(rollout.rows), torch.from_numpy(rollout.actions)
            values, log_chances, _ = policy.evaluate_actions(rows, actions)
            next_values = policy.predict_values(torch.from_numpy(rollout.next_rows)).numpy()[:, 0]
        bootstraps = rollout.truncated & ~rollout.terminated
        rewards = rollout.rewards + bootstraps * self.gamma * next_values
        starts = np.roll(rollout.terminated | rollout.truncated, 1)
        buffer.reset()
        for step in zip(
            rollout.rows, rollout.actions, rewards, starts, values, log_chances, strict=True
        ):
            buffer.add(*step)
        buffer.compute_returns_and_advantage(last_values=torch.zeros(1), dones=np.ones(1))
        self.sb3.train()


class PPO(OnPolicy):
    """Proximal policy optimization, by Stable-Baselines3; continuous actions too."""

    rollout = 128

    algorithm = "PPO"
    default_options: ClassVar[Settings] = {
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
    default_options: ClassVar[Settings] = {
        "gae_lambda": 0.7,
        "max_grad_norm": 0.5,
        "normalize_advantage": False,
        "policy_kwargs": {},
        "vf_coef": 0.5,
    }
