"""Scoring by playing episodes, for environments that have no faithful model."""

from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from kancil.agents.features.numbering import Numbering
from kancil.evaluation.policies import greedy_action
from kancil.planning.env_model import copy_if_possible, time_limit

# Where the environment sets no limit, an episode is cut off here; after ten of those we stop.
DEFAULT_CAP = 10_000
MOST_CUT_OFF = 10


class Episode(NamedTuple):
    discounted: float
    total: float
    cut_off: bool
    terminated: bool


def play_episodes(
    agent: Any, env: gym.Env, gamma: float, episodes: int, max_steps: int | None, seed: int
) -> list[Episode]:
    """Play on a copy of `env`, which an agent may be in the middle of learning on."""
    env_seed, policy_seed = np.random.SeedSequence(seed, spawn_key=(2**20,)).generate_state(2)
    act = _actor(agent, env, np.random.default_rng(policy_seed))
    cap = max_steps or time_limit(env) or DEFAULT_CAP
    env = copy_if_possible(env)
    played: list[Episode] = []
    cut_off = 0
    while len(played) < episodes and (max_steps or cut_off < MOST_CUT_OFF):
        played.append(_play(act, env, gamma, cap, seed=None if played else int(env_seed)))
        cut_off += played[-1].cut_off
    return played


def _play(act: Callable, env: gym.Env, gamma: float, cap: int, seed: int | None) -> Episode:
    observation, _ = env.reset(seed=seed)
    discounted = total = 0.0
    for step in range(cap):
        observation, reward, terminated, truncated, _ = env.step(act(observation))
        discounted += gamma**step * float(reward)
        total += float(reward)
        if terminated or truncated:
            return Episode(discounted, total, cut_off=False, terminated=bool(terminated))
    return Episode(discounted, total, cut_off=True, terminated=False)


def _actor(agent: Any, env: Any, rng: np.random.Generator) -> Callable[[Any], Any]:
    if hasattr(agent, "predict"):
        return lambda observation: greedy_action(agent, observation, env.action_space)
    numbering, space = Numbering(env.observation_space), env.action_space
    policy = np.asarray(agent)
    if policy.shape == (numbering.n_states,):
        policy = policy[:, None] == np.arange(space.n)
    valid = policy.shape == (numbering.n_states, space.n) and (policy >= 0).all()
    if not (valid and np.allclose(policy.sum(axis=1), 1)):
        raise ValueError(
            f"A policy needs, for each of {numbering.n_states} states, an action from 0 to "
            f"{space.n - 1} or {space.n} probabilities that sum to 1."
        )
    chances = policy / policy.sum(axis=1, keepdims=True, dtype=float)
    return lambda seen: int(space.start + rng.choice(space.n, p=chances[numbering.state(seen)]))
