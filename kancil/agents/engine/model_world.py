"""Experience drawn from an environment's exact model, for the compiled loop."""

from typing import Any, NamedTuple

import numpy as np

from kancil.planning.mdp import MDP
from kancil.planning.outcomes import Outcomes, Starts, sample_outcome, sample_start


class ModelWorld(NamedTuple):
    outcomes: Outcomes
    starts: Starts
    n_actions: int
    time_limit: int  # 0 for none
    rng: np.random.Generator


def model_world(mdp: MDP, seed: int) -> ModelWorld:
    """A world whose random stream is that of the real environment after `reset(seed=seed)`."""
    rng = np.random.default_rng(seed)
    return ModelWorld(mdp.outcomes, mdp.starts, mdp.n_actions, mdp.time_limit or 0, rng)


def begin_episode(world: ModelWorld) -> int:
    return sample_start(world.starts, world.rng)


def take_action(
    world: ModelWorld, state: int, action: int, episode_length: int
) -> tuple[Any, float, bool, bool]:
    outcomes = world.outcomes
    index = sample_outcome(outcomes, state * world.n_actions + action, world.rng)
    truncated = episode_length == world.time_limit
    next_state = np.int64(outcomes.next_states[index])
    return next_state, outcomes.rewards[index], outcomes.terminated[index], truncated
