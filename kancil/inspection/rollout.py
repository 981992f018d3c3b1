"""Stepping a real environment: seeded in every way, with its legal actions, and checked."""

import copy
import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple, Self
from weakref import WeakValueDictionary

import gymnasium as gym
import numpy as np

from kancil.inspection.actions import Actions
from kancil.inspection.api import reset_fault, step_fault
from kancil.inspection.attributes import glance
from kancil.inspection.contract import Action, Observation
from kancil.inspection.copies import copy_env
from kancil.inspection.masks import MaskReader, by_action, random_legal
from kancil.inspection.randomness import Randomness
from kancil.inspection.spaces import has_nan
from kancil.inspection.wrappers import env_name

# For the id of each innermost environment, the session that played in it last.
_last_player: WeakValueDictionary[int, "Session"] = WeakValueDictionary()


class Observed(NamedTuple):
    """All that an agent may know before it acts."""

    observation: Observation
    mask: np.ndarray | None  # None if every action is legal


class StepResult(NamedTuple):
    observed: Observed
    reward: float
    terminated: bool
    truncated: bool


class Session:
    """Episodes of one environment, one after another. Play inside `with session:`."""

    def __init__(self, env: gym.Env, seed: int) -> None:
        self.env, self.actions = env, Actions(env.action_space)
        self.episodes = self.steps = 0  # those begun, and the steps of the latest
        self._seed, self._randomness = seed, Randomness(seed, env)
        self._read_mask = MaskReader(env, self.actions)
        self.mask: np.ndarray | None = None  # of the latest observation
        self._as_left: list[object] | None = None

    def __enter__(self) -> Self:
        _last_player[id(self.env.unwrapped)] = self
        self._randomness.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._randomness.__exit__()
        self._as_left = glance(self.env)

    def was_disturbed(self) -> bool:
        """Whether someone else has used the environment, so that the episode cannot go on."""
        if self._as_left is None:
            return False
        is_ours = _last_player.get(id(self.env.unwrapped)) is self
        return not is_ours or self._as_left != glance(self.env)

    def render(self) -> object:
        with drawing(self.env):
            return self.env.render()

    def reset(self, seed: int | None = None) -> Observed:
        """With a seed, the episode does not depend on those before it."""
        if seed is not None:
            self._randomness.reseed(seed)
        returned = self.env.reset(seed=seed if seed is not None or self.episodes else self._seed)
        self.episodes, self.steps = self.episodes + 1, 0
        if fault := reset_fault(returned):
            raise ValueError(f"In {env_name(self.env)}, {fault}.")
        self._see(*returned, terminated=False)
        return Observed(returned[0], self.mask)

    def step(self, action: Action) -> StepResult:
        observation, reward, terminated, truncated = self.plain_step(action)
        return StepResult(Observed(observation, self.mask), reward, terminated, truncated)

    def plain_step(self, action: Action) -> tuple[Observation, float, bool, bool]:
        """For the learning loop, in which making a `StepResult` costs a tenth of the time."""
        self.steps += 1
        try:
            returned: Any = self.env.step(action)
        except Exception as error:
            if self._is_legal(action):
                raise
            raise ValueError(
                f"{self._place()} the agent chose the action {action!r}, which the mask forbids, "
                f"and `step` raised {error!r}. Let its `predict` take action_masks=."
            ) from error
        is_usual = (
            type(returned) is tuple and len(returned) == 5 and type(returned[1]) in (int, float)
        )
        if not is_usual and (fault := step_fault(returned)):
            raise ValueError(f"{self._place()} {fault}.")
        observation, reward, terminated, truncated, info = returned
        if not math.isfinite(reward := reward if is_usual else np.asarray(reward).item()):
            raise ValueError(f"{self._place()} the action {action!r} gave the reward {reward}.")
        self._see(observation, info, terminated)
        return observation, float(reward), bool(terminated), bool(truncated)

    def _see(self, observation: Observation, info: object, terminated: bool) -> None:
        if has_nan(observation):
            raise ValueError(f"{self._place()} the observation holds NaN: {observation!r}.")
        self.mask = None if terminated else self._read_mask(observation, info)

    def _is_legal(self, action: Action) -> bool:
        if self.mask is None or not self.actions.n:
            return True
        return bool(by_action(self.actions, self.mask)[self.actions.numbers_of(action)[0]])

    def _place(self) -> str:
        when = f"step {self.steps:,}" if self.steps else "the reset"
        return f"At {when} of episode {self.episodes:,} in {env_name(self.env)},"


class Move(NamedTuple):
    """A step of random play; or, with no action, a reset."""

    action: Action | None
    observed: Observed
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False
    is_last: bool = False  # of its episode, so a reset comes next


def random_play(
    env: gym.Env, seed: int, action_seed: int, longest_episode: float = math.inf
) -> AbstractContextManager[Iterator[Move]]:
    """`random_moves`, in a copy of `env`."""
    return random_moves(copy_env(env), seed, action_seed, longest_episode)


@contextmanager
def random_moves(
    env: gym.Env, seed: int, action_seed: int, longest_episode: float = math.inf
) -> Iterator[Iterator[Move]]:
    """Endless moves with random legal actions.

    Copy an observation to keep it: the environment may change it in place.
    """
    session, space = Session(env, seed), copy.deepcopy(env.action_space)
    space.seed(action_seed)

    def moves() -> Iterator[Move]:
        while True:
            yield (move := Move(None, session.reset()))
            while not move.is_last:
                if move.observed.mask is None:
                    action = space.sample()
                else:
                    action = random_legal(session.actions, move.observed.mask, space.np_random)
                result = session.step(action)
                is_last = result.terminated or result.truncated or session.steps >= longest_episode
                yield (move := Move(action, *result, is_last))

    with session:
        yield moves()


@contextmanager
def drawing(env: gym.Env) -> Iterator[None]:
    """Drawing may change the environment, but it disturbs no episode."""
    session = _last_player.get(id(env.unwrapped))
    was_undisturbed = session and session._as_left is not None and not session.was_disturbed()
    yield
    if session and was_undisturbed:
        session._as_left = glance(session.env)
