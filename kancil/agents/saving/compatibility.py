"""Whether an environment's numbers mean to an agent what they meant where it learned."""

import gymnasium as gym
import numpy as np
from gymnasium.wrappers.utils import RunningMeanStd
from numpy.typing import ArrayLike

from kancil.agents.saving.file import Header
from kancil.inspection.metadata import action_names, column_names, state_parts
from kancil.inspection.spaces import bounds, is_numeric, leaves
from kancil.inspection.wrappers import env_name, layers

_COMPASS = {"up": "north", "right": "east", "down": "south", "left": "west"}


def describe_env(env: gym.Env) -> Header:
    """What a saved agent records of its environment."""
    return {
        "environment": env_name(env),
        "spaces": describe_spaces(env),
        "meanings": describe_meanings(env),
        "normalisers": [[each.mean, each.var, each.count] for each in _normalisers(env)],
    }


def describe_spaces(env: gym.Env) -> Header:
    """The spaces, in a form that does not depend on how Gymnasium or NumPy print them."""

    def describe(space: gym.Space) -> Header:
        if not is_numeric(space):
            return {"kinds": [type(leaf).__name__ for leaf, _ in leaves(space)]}
        low, high, whole = bounds(space)
        ranges = [[int(a), int(b)] for a, b in zip(low[whole][:16], high[whole], strict=False)]
        return {"columns": len(low), "whole_ranges": ranges}

    described = {
        "observations": describe(env.observation_space),
        "actions": describe(env.action_space),
    }
    names = [name.casefold() for name in column_names(env)]
    return described | ({"names": names} if names else {})


def describe_meanings(env: gym.Env) -> Header:
    """The grid's size, the arrays' shapes and the actions' names. Empty where not known."""
    is_raw = env.observation_space == env.unwrapped.observation_space
    shapes = [list(leaf.shape or ()) for leaf, _ in leaves(env.observation_space)]
    return {
        "grid": [int(size) for size in state_parts(env).values()] if is_raw else [],
        "shapes": [shape for shape in shapes if len(shape) > 1],
        "actions": [_COMPASS.get(name.lower(), name.lower()) for name in action_names(env)],
    }


def check_fit(learned: Header, env: gym.Env) -> None:
    """Refuse `env` unless it suits an agent whose own environment is described by `learned`."""
    spaces, here = learned["spaces"], describe_spaces(env)
    if spaces.get("names") and here.get("names") and spaces["names"] != here["names"]:
        raise ValueError(
            f"The agent learned from the columns {spaces['names']}, and these are "
            f"{here['names']}. They must be the same, in the same order: see `features`."
        )
    there = f"The agent learned on a {learned['environment']}"
    if spaces != here:
        raise ValueError(
            f"{there} with other observations or actions than this {env_name(env)}, which has "
            f"{env.observation_space} and {env.action_space}."
        )
    old, new = learned["meanings"], describe_meanings(env)
    for key, what in (("grid", "grid"), ("shapes", "observation")):
        if old.get(key) and new[key] and old[key] != new[key]:
            raise ValueError(
                f"{there} whose {what} has another shape: {_shown(old[key])}, and here it is "
                f"{_shown(new[key])}."
            )
    if (names := old.get("actions", [])) != new["actions"] and set(names) == set(new["actions"]):
        raise ValueError(
            f"{there} whose actions are in another order: {', '.join(names)}, and here "
            f"{', '.join(new['actions'])}."
        )


def restore_normalisers(env: gym.Env, saved: list[tuple[ArrayLike, ArrayLike, float]]) -> None:
    if len(saved) != len(_normalisers(env)):
        raise ValueError("use NormalizeObservation if, and only if, the agent learned with it.")
    for running, (mean, variance, count) in zip(_normalisers(env), saved, strict=True):
        running.mean, running.var = (
            np.array(each, running.mean.dtype) for each in (mean, variance)
        )
        running.count = count


def _normalisers(env: gym.Env) -> list[RunningMeanStd]:
    """The running means of NormalizeObservation wrappers, which are part of what was learned."""
    return [vars(layer)["obs_rms"] for layer in layers(env) if "obs_rms" in vars(layer)]


def _shown(sizes: list) -> str:
    if isinstance(sizes[0], list):
        return " and ".join(map(_shown, sizes))
    return " × ".join(map(str, sizes))
