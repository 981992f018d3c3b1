"""Episodes that are played for show, apart from any learning."""

import copy
from typing import Any

from kancil.envs import MazeEnv
from kancil.viewer.captions import figure


class Walker:
    """Plays in a copy of an environment. After an ending, it rests there for one move."""

    def __init__(self, env: Any, seed: int = 0) -> None:
        self.env = copy.deepcopy(env)
        self.last_return: float | None = None
        self.restart(seed)

    def restart(self, seed: int | None = None) -> None:
        self.observation, _ = self.env.reset(seed=seed)
        self.steps, self.total, self.ended, self.heading = 0, 0.0, False, 1

    @property
    def state(self) -> int | None:
        inner = self.env.unwrapped
        return inner.state if isinstance(inner, MazeEnv) else None

    def move(self, action: Any) -> None:
        self.observation, reward, terminated, truncated, _ = self.env.step(action)
        self.steps += 1
        self.total += float(reward)
        self.ended = terminated or truncated
        self.heading = self.heading if self.state is None else action
        if self.ended:
            self.last_return = self.total

    def describe(self) -> str:
        earlier = "" if self.last_return is None else f"\nLast return: {figure(self.last_return)}"
        return (
            f"Following the greedy policy: step {self.steps}, return {figure(self.total)}{earlier}"
        )
