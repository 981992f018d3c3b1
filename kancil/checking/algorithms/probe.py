"""The environment that a student's learner plays. It is built so that each mistake leaves a mark.

- In one version an episode ends in an ordinary state, as in CliffWalking and Taxi. So bootstrapping
  at an ending shows. All its rewards are negative, so that every action is tried.
- Some states are used only once. Their one update stays in the table, whatever comes later.
- After `length` steps, every episode is one step in a state of its own. So the table that comes
  back is as it was after those steps, however long the program trains.
"""

from functools import cached_property
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from kancil.checking.algorithms.program import Mistake

N_ACTIONS = 3
ORDINARY, LAST, ONE_USE, GOAL, PARKED, N_STATES = 5, 5, range(6, 21), 21, 22, 24
CUT_OFF, GOES_ON, ENDS = range(3)  # what follows the step from a one-use state, in turn
LONGEST_EPISODE, MOST_STEPS = 12, 20_000_000


class ProbeStep(NamedTuple):
    state: int
    action: int
    reward: float
    next_state: int
    terminated: bool
    truncated: bool


class Probe(gym.Env):
    def __init__(self, pays: bool, length: int, truncates: bool = True) -> None:
        self.observation_space = gym.spaces.Discrete(N_STATES)
        self.action_space = gym.spaces.Discrete(N_ACTIONS)
        self.spec = gym.envs.registration.EnvSpec("Probe-v0", max_episode_steps=100)
        self.nS = self.n_states = N_STATES
        self.nA = self.n_actions = N_ACTIONS
        self.episodes: list[list[ProbeStep]] = []
        self.parked_actions = bytearray()
        self.pays, self._steps_left, self._truncates = pays, length, truncates
        self._chance = np.random.default_rng(int(pays))  # a program's own seeds must not repeat it
        self._one_use, self._episode = list(ONE_USE), list[ProbeStep]()
        self._state: int | None = None
        self._has_ended = False

    @cached_property
    def unwrapped(self) -> "Probe":
        """The same probe. Programs play it in this form to do without the time limit."""
        bare = object.__new__(_Untimed)
        bare.__dict__ = vars(self)
        return bare

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict]:
        super().reset(seed=None if seed is None else int(seed))
        self._episode, self._has_ended = [], False
        if self._steps_left <= 0:
            self._state = PARKED
        elif self._one_use and len(self.episodes) % 3 == 2:
            self._state = self._one_use.pop(0)
        else:
            self._state = int(self._chance.integers(ORDINARY))
        return self._state, {}

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict]:
        if self._state is None or self._has_ended:
            when = "after an episode has terminated" if self._has_ended else "first"
            raise Mistake(
                "no-reset", f"The program calls `step` {when}, with no `reset` before it."
            )
        state, action = self._state, np.asarray(action).item()
        if action not in range(N_ACTIONS):
            raise ValueError(f"The action must be from 0 to {N_ACTIONS - 1}, not {action!r}.")
        if state == PARKED:
            self.parked_actions.append(int(action))
            if len(self.parked_actions) > MOST_STEPS:
                raise Mistake("never-stops", f"The program still plays after {MOST_STEPS:,} steps.")
            self._has_ended = True
            return PARKED, -5.0 * (action > 0), True, False, {}
        self._steps_left -= 1
        step = ProbeStep(state, int(action), *self._outcome(state, int(action)))
        if not self._episode:
            self.episodes.append(self._episode)
        self._episode.append(step)
        self._state, self._has_ended = step.next_state, step.terminated
        return step.next_state, step.reward, step.terminated, step.truncated, {}

    def render(self) -> None:
        """There is nothing to see."""

    def _outcome(self, state: int, action: int) -> tuple[float, int, bool, bool]:
        size = 1 + (state + 2 * action) % 4 + int(self._chance.integers(4))
        reward = float(size - 2 * (state not in ONE_USE) if self.pays else -size)
        role = (state - ONE_USE[0]) % 3 if state in ONE_USE else None
        ends = role == ENDS if role is not None else state == LAST or self._chance.random() < 0.08
        if ends or self._steps_left <= 0 or len(self._episode) + 1 >= LONGEST_EPISODE:
            return reward, GOAL if self.pays else int(self._chance.integers(ORDINARY)), True, False
        if role is not None:
            return reward, LAST, False, role == CUT_OFF and self._truncates
        return reward, (state + action + int(self._chance.integers(3))) % (LAST + 1), False, False


class _Untimed(Probe):
    def step(self, action: Any) -> tuple[int, float, bool, bool, dict]:
        self._truncates = False
        return super().step(action)
