"""Reading an environment's model, and refusing one that does not describe its behaviour."""

import copy
from typing import NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Discrete

from kancil.inspection.contract import Model, OffersModel, OffersTable
from kancil.inspection.layers import (
    authors,
    change_to_behaviour,
    env_name,
    full_name,
    layers,
    time_limit,
)
from kancil.inspection.observations import Observations, own_observations
from kancil.inspection.outcomes import ModelArrays, Outcomes
from kancil.inspection.probe import find_fixed_start

_SAMPLES_ITS_MODEL = "kancil.envs.tabular.TabularEnv"


class NoModelError(ValueError):
    """The environment has no model that can be trusted."""


class Reading(NamedTuple):
    """A model as it was read. `observations` is None if they depend on more than the state."""

    model: Model | ModelArrays
    observations: Observations | None
    time_limit: int | None
    is_proven: bool = True


def read_model(env: gym.Env) -> Reading:
    inner = env.unwrapped
    is_ours = _SAMPLES_ITS_MODEL in map(full_name, authors(inner, "step"))
    if not (is_ours or isinstance(inner, OffersTable)):
        raise NoModelError(f"{env_name(env)} has no transition table to plan with.")
    if change := change_to_behaviour(env):
        raise NoModelError(f"The table of {env_name(env)} does not describe it: {change}.")
    if is_ours and isinstance(inner, OffersModel):
        return Reading(inner.mdp, own_observations(env), time_limit(env))
    arrays = _read_table(env)
    is_proven = type(inner).__module__.startswith("gymnasium.envs.toy_text")
    if arrays.start is None:
        arrays = arrays._replace(start=find_fixed_start(env))
    assert isinstance(inner.observation_space, Discrete)
    return Reading(
        arrays, Observations.counted(inner.observation_space), time_limit(env), is_proven
    )


class Stamp:
    """What a model was read from, to tell quickly whether that has been edited since."""

    def __init__(self, env: gym.Env) -> None:
        self._outline = _outline(env)
        self._table = copy.deepcopy(getattr(env.unwrapped, "P", None))

    def holds_for(self, env: gym.Env) -> bool:
        try:
            return self._outline == _outline(env) and (
                self._table == getattr(env.unwrapped, "P", None)
            )
        except ValueError:  # the table is made of arrays
            return False


def _outline(env: gym.Env) -> list[object]:
    inner = env.unwrapped
    start = getattr(inner, "initial_state_distrib", None)
    return [
        [type(layer) for layer in layers(env)],
        change_to_behaviour(env),
        time_limit(env),
        getattr(inner, "mdp", None),
        None if start is None else np.asarray(start).tobytes(),
    ]


def _read_table(env: gym.Env) -> ModelArrays:
    inner, states, actions = env.unwrapped, env.observation_space, env.action_space
    assert isinstance(inner, OffersTable)
    if not (isinstance(states, Discrete) and isinstance(actions, Discrete)):
        raise NoModelError(f"A table needs Discrete spaces, which {env_name(env)} does not have.")
    try:
        rows = [
            [outcome for outcome in inner.P[state][action] if outcome[0] != 0]
            for state in range(states.start, states.start + states.n)
            for action in range(actions.start, actions.start + actions.n)
        ]
        flat = np.array([outcome for row in rows for outcome in row], dtype=np.float64)
        probabilities, next_states, rewards, terminated = flat.T
    except (LookupError, TypeError, ValueError) as error:
        raise NoModelError(
            f"P of {env_name(env)} must list (probability, next state, reward, terminated) "
            f"for every state and action ({type(error).__name__}: {error})."
        ) from error
    offsets = np.cumsum([0, *map(len, rows)])
    outcomes = Outcomes(offsets, next_states - states.start, probabilities, rewards, terminated)
    return ModelArrays(
        outcomes, int(actions.n), start=getattr(inner, "initial_state_distrib", None)
    )
