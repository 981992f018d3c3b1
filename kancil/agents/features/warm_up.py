"""Observations from random play, to fit features on."""

import copy
from typing import Any

import numpy as np

from kancil.agents.spaces import row_reader
from kancil.planning.env_model import copy_if_possible

STEPS = 5_000
LONGEST_EPISODE = 1_000


def warm_up(env: Any, rng: np.random.Generator) -> np.ndarray:
    """A row for each observation that random actions lead to, in a copy of `env`."""
    original, env, actions = env, copy_if_possible(env), copy.deepcopy(env.action_space)
    if env is not original and env.render_mode == "human":
        env.unwrapped.render_mode = None  # nobody wants to watch this at the speed of a window
    read = row_reader(env.observation_space)
    actions.seed(int(rng.integers(2**32)))
    rows, length = [read(env.reset(seed=int(rng.integers(2**32)))[0]).copy()], 0
    while len(rows) < STEPS:
        observation, _, terminated, truncated, _ = env.step(actions.sample())
        rows.append(read(observation).copy())
        length += 1
        if terminated or truncated or length == LONGEST_EPISODE:
            rows.append(read(env.reset()[0]).copy())
            length = 0
    if not np.isfinite(rows).all():
        raise ValueError("The environment gave an observation that is NaN or infinite.")
    return np.array(rows)
