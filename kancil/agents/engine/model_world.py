"""Experience drawn from an environment's exact model, for the compiled loop.

A position is a state of the model.
"""

from typing import Any, NamedTuple

import numpy as np

from kancil.inspection.outcomes import Outcomes
from kancil.planning.mdp import MDP
from kancil.planning.outcomes import Starts, sample_outcome, sample_start

# An environment may truncate on reaching some states. Its model has no actions there.
TERMINATED, CUT_OFF = 1, 2


class ModelWorld(NamedTuple):
    outcomes: Outcomes
    starts: Starts
    n_actions: int
    time_limit: int  # 0 for none
    codes: np.ndarray  # for each state, what the values call its observation
    masks: np.ndarray  # S×A, or S×0 if the values know the legal actions already
    rng: np.random.Generator


def model_world(mdp: MDP, codes: np.ndarray, masks: np.ndarray, seed: int) -> ModelWorld:
    """A world whose random stream is that of the real environment after `reset(seed=seed)`."""
    limit, rng = mdp.time_limit or 0, np.random.default_rng(seed)
    # Numba checks whether a signed index counts from the end, which slows every step.
    offsets, next_states, probabilities, rewards, terminated = mdp.outcomes
    offsets, endings = offsets.astype(np.uint32), terminated.view(np.uint8)
    if mdp.is_explored:
        endings = np.where(terminated, TERMINATED, CUT_OFF * mdp.terminal[next_states]).astype(
            np.uint8
        )
    outcomes = Outcomes(offsets, next_states.view(np.uint32), probabilities, rewards, endings)
    return ModelWorld(outcomes, mdp.starts, mdp.n_actions, limit, codes, masks, rng)


def begin_episode(world: ModelWorld) -> int:
    return sample_start(world.starts, world.rng)


def take_action(
    world: ModelWorld, position: int, action: int, length: int
) -> tuple[int, float, bool, bool]:
    outcomes = world.outcomes
    index = sample_outcome(outcomes, position * world.n_actions + action, world.rng)
    ending = outcomes.terminated[index]
    truncated = length == world.time_limit or ending == CUT_OFF
    next_position: Any = np.int64(outcomes.next_states[index])
    return next_position, outcomes.rewards[index], ending == TERMINATED, truncated


def observe(world: ModelWorld, position: int) -> tuple[int, np.ndarray]:
    code: Any = np.int64(world.codes[position])
    return code, world.masks[position]
