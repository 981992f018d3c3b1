"""Experience from stepping a real Gymnasium environment, for the Python loop."""

import math
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from kancil.planning.env_model import layers


class EnvWorld:
    """Steps `env`. `perceive` turns an observation and its action mask, if any, into a state."""

    def __init__(self, env: Any, perceive: Callable[[Any, Any], Any], seed: int) -> None:
        self.env, self.perceive = env, perceive
        self._seed: int | None = seed
        actions = env.action_space
        self._first_action = int(actions.start) if isinstance(actions, gym.spaces.Discrete) else 0
        # Taxi's mask is only advice: its table allows every action, and so do we.
        self._obeys_mask = not hasattr(env.unwrapped, "P")
        self._as_left: list[Any] | None = None

    def begin_episode(self) -> Any:
        observation, info = self.env.reset(seed=self._seed)
        self._seed = None
        return self.perceive(observation, self._mask(info))

    def take_action(self, state: Any, action: Any, _: int) -> tuple[Any, float, bool, bool]:
        observation, reward, terminated, truncated, info = self.env.step(
            action + self._first_action if self._first_action else action
        )
        if not math.isfinite(reward):
            raise ValueError(f"The environment gave the reward {reward} for action {action}.")
        next_state = self.perceive(observation, None if terminated else self._mask(info))
        return next_state, float(reward), bool(terminated), bool(truncated)

    def leave(self) -> None:
        """Note how the environment stands, in case others use it before learning carries on."""
        self._as_left = _snapshot(self.env)

    def was_disturbed(self) -> bool:
        return self._as_left is not None and self._as_left != _snapshot(self.env)

    def _mask(self, info: dict[str, Any]) -> Any:
        return info.get("action_mask") if self._obeys_mask else None


def _snapshot(env: gym.Env) -> list[Any]:
    return [_glance(value) for layer in layers(env) for value in vars(layer).values()]


def _glance(value: Any) -> Any:
    """A cheap stand-in for a value, which changes when a step or a reset changes the value."""
    if isinstance(value, np.random.Generator):
        return repr(value.bit_generator.state)
    if isinstance(value, np.ndarray) and value.size <= 10_000:
        return value.tobytes()
    if isinstance(value, list | tuple) and len(value) <= 100:
        return [_glance(item) for item in value]
    return repr(value) if np.isscalar(value) else id(value)
