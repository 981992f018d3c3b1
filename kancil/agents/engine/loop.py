"""The one learning loop: compiled over a model, or run as Python over any environment."""

from typing import Any, NamedTuple

import numpy as np

from kancil.agents.engine.schedules import Schedule, scheduled

NONE = -1


class Step(NamedTuple):
    """One step of experience, as a learning rule sees it."""

    state: int
    action: int
    reward: float
    next_state: int
    next_action: int
    discount: float  # gamma, or 0 if the episode terminated. A time limit leaves it at gamma.
    alpha: float
    ended: bool = False  # terminated or truncated
    time: int = 0  # steps since the episode began
    exploration: float = 0.0  # epsilon or the temperature, at the latest choice of an action
    memory: Any = ()  # whatever else the agent keeps
    linear: Any = ()  # weights and features, for a linear rule


class Table(NamedTuple):
    q: np.ndarray
    visits: np.ndarray  # to each state and action
    state_visits: np.ndarray


class Rates(NamedTuple):
    gamma: float
    alpha: Schedule
    exploration: Schedule


class Cursor(NamedTuple):
    """Where learning stands, so that it can carry on as if it had never paused."""

    steps: int = 0
    episodes: int = 0
    state: int = NONE
    action: int = NONE
    episode_length: int = 0
    episode_return: float = 0.0


class Update(NamedTuple):
    """The numbers of one update, for showing to a class."""

    state: int
    action: int
    reward: float
    next_state: int
    discount: float
    alpha: float
    target: float  # what the rule returned; NaN if nothing
    old: float
    new: float


def _or_nan(target: float | None) -> float:
    if target is None:
        return np.nan
    return target


# Each agent runs a copy of `run` in which these names are bound: the first two by its world, the
# others by its algorithm. Passing them as arguments would defeat numba's cache.
begin_episode: Any = None
take_action: Any = None
choose_action: Any = None
refresh: Any = None
rule: Any = None
ON_POLICY = LEARNS_Q = True


def run(
    world: Any,
    table: Table,
    linear: Any,
    memory: Any,
    rates: Rates,
    cursor: Cursor,
    finished: np.ndarray,
    rng: np.random.Generator,
) -> tuple[Cursor, Update]:
    """Learn for as many steps as `finished` has rows, and fill one for each episode that ends."""
    q, visits, state_visits = table
    first_step, episodes, state, action, episode_length, episode_return = cursor
    last_step = first_step + len(finished) - 1
    update = Update(NONE, NONE, 0.0, NONE, 0.0, 0.0, 0.0, 0.0, 0.0)

    for steps in range(first_step, last_step + 1):
        if state == NONE:
            state = begin_episode(world)
            refresh(q, linear, state)
        amount = scheduled(rates.exploration, state_visits[state], steps, episodes)
        if action == NONE:
            action = choose_action(q, state, amount, rng.random())

        episode_length += 1
        next_state, reward, terminated, truncated = take_action(
            world, state, action, episode_length
        )
        refresh(q, linear, next_state)
        episode_return += reward
        seen = visits[state, action] if LEARNS_Q else state_visits[state]
        alpha = scheduled(rates.alpha, seen, steps, episodes)
        visits[state, action] += 1
        state_visits[state] += 1

        # An on-policy rule needs the next action now. Others choose it from the updated table.
        next_action = NONE
        if ON_POLICY:
            amount = scheduled(rates.exploration, state_visits[next_state], steps, episodes)
            next_action = choose_action(q, next_state, amount, rng.random())

        discount = 0.0 if terminated else rates.gamma
        ended = terminated or truncated
        step = Step(
            state, action, reward, next_state, next_action, discount, alpha,
            ended, episode_length - 1, amount, memory, linear,
        )  # fmt: skip
        old = q[state, action]
        target = _or_nan(rule(q, step))
        if steps == last_step:
            new = q[state, action]
            update = Update(state, action, reward, next_state, discount, alpha, target, old, new)

        state, action = next_state, next_action
        if ended:
            row = episodes - cursor.episodes
            finished[row, 0] = episode_return
            finished[row, 1] = episode_length
            finished[row, 2] = steps + 1
            episodes += 1
            state, action, episode_length, episode_return = NONE, NONE, 0, 0.0

    cursor = Cursor(last_step + 1, episodes, state, action, episode_length, episode_return)
    return cursor, update
