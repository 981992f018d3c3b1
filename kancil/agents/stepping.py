"""The base of agents that step their environment themselves, with no rule on the shared loop."""

from typing import Any, NamedTuple

import gymnasium as gym

from kancil.agents.base import Agent
from kancil.agents.engine.env_world import EnvWorld


class Transition(NamedTuple):
    """One step; or, with an array in each field, many. A row is what `_perceive` returned."""

    row: Any
    action: Any
    reward: Any
    next_row: Any
    terminated: Any
    truncated: Any


class SteppingAgent(Agent, abstract=True):
    """A subclass says what it sees, chooses actions (counted from 0), and hears what followed."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._world: EnvWorld | None = None
        self._row: Any = None  # None between episodes
        self._return, self._length = 0.0, 0

    def render(self) -> Any:
        frame = super().render()
        if self._world:
            self._world.leave()  # drawing may change the environment, but disturbs no episode
        return frame

    def _perceive(self, observation: Any, mask: Any) -> Any:
        raise NotImplementedError

    def _choose(self, row: Any) -> Any:
        raise NotImplementedError

    def _observe(self, transition: Transition) -> None:
        """Called after `steps` and `episodes` have counted this step."""

    def _env_to_step(self) -> gym.Env:
        """Called whenever the agent starts afresh, leaving any episode unfinished."""
        return self.env

    def _learn(self, steps: int) -> None:
        world = self._world
        if world is None or world.was_disturbed():
            self._row = None
            world = EnvWorld(self._env_to_step(), self._perceive, int(self._rng.integers(2**32)))
        self._world = None  # after an error, the episode cannot be resumed
        for _ in range(steps):
            self._step(world)
        world.leave()
        self._world = world

    def _step(self, world: EnvWorld) -> None:
        if self._row is None:
            self._row, self._return, self._length = world.begin_episode(), 0.0, 0
        row, action = self._row, self._choose(self._row)
        next_row, reward, terminated, truncated = world.take_action(row, action, 0)
        self.steps += 1
        self._row, self._return, self._length = next_row, self._return + reward, self._length + 1
        if terminated or truncated:
            self._end_episode()
        self._observe(Transition(row, action, reward, next_row, terminated, truncated))

    def _end_episode(self) -> None:
        self.episodes.extend([(self._return, self._length, self.steps)])
        self._row = None
