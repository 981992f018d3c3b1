"""A user's own continuous problem, from two plain functions."""

from collections.abc import Callable
from typing import Any, cast

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from kancil.checks import whole_number
from kancil.envs.simulated import SimulatedEnv
from kancil.inspection.classic_control import observe_state
from kancil.inspection.contract import Dynamics
from kancil.jit import allocating, bind


class FunctionEnv(SimulatedEnv):
    """Made by `from_functions`."""


def from_functions(
    reset: Callable[[np.random.Generator], ArrayLike],
    step: Callable[[np.ndarray, int, np.random.Generator], tuple[ArrayLike, float, bool]],
    low: ArrayLike,
    high: ArrayLike,
    n_actions: int,
    max_episode_steps: int | None = None,
) -> gym.Env:
    """A Gymnasium environment that any library can use, and that Kancil's agents compile.

    Args:
        reset: `reset(rng)` gives the first state: a few numbers, which agents see as float32.
        step: `step(state, action, rng)` gives the next state, the reward, and whether the episode
            has ended. Keep all that changes in the state, and draw from `rng`.
        low, high: the least and the greatest value of each number of the state.
        n_actions: the actions are 0, 1, 2 and so on.
        max_episode_steps: a time limit.
    """
    least, most = (np.atleast_1d(np.asarray(each, np.float32)) for each in (low, high))
    if least.ndim > 1 or least.shape != most.shape or not (least <= most).all():
        raise ValueError("low and high need a number for each part of the state, with low <= high.")
    parts = bind(_reset, _users_reset=reset), bind(_step, _users_step=step), observe_state
    dynamics, space = Dynamics(*parts, (), len(least), False), gym.spaces.Box(least, most)
    env = FunctionEnv(dynamics, space, whole_number("n_actions", n_actions, 1))
    if max_episode_steps is None:
        return env
    return gym.wrappers.TimeLimit(env, whole_number("max_episode_steps", max_episode_steps, 1))


_users_reset, _users_step = (cast(Callable[..., Any], None) for _ in range(2))  # filled in above


@allocating
def _reset(state: np.ndarray, parameters: tuple[()], rng: np.random.Generator) -> None:
    _keep(state, _users_reset(rng))


@allocating
def _step(
    state: np.ndarray, action: int, parameters: tuple[()], rng: np.random.Generator
) -> tuple[float, bool]:
    after, reward, ended = _users_step(state.copy(), action, rng)
    _keep(state, after)
    return reward, ended


def _keep(state: np.ndarray, given: ArrayLike) -> None:
    numbers = np.asarray(given).ravel()
    if len(numbers) != len(state):
        raise ValueError("A state from `reset` or `step` needs as many numbers as `low` has.")
    for i in range(len(state)):
        state[i] = numbers[i]
        if not abs(state[i]) < np.inf:
            raise ValueError("`reset` or `step` gave a state that is NaN or infinite.")
