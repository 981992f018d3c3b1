"""Scoring by playing episodes, for environments that have no exact model."""

import copy
import math
from typing import NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from kancil.agents import Agent
from kancil.agents.asking import Asked, Predicts
from kancil.agents.given_policies import ArrayPolicy
from kancil.inspection.contract import OffersHeldOut
from kancil.inspection.copies import copy_env, is_shared
from kancil.inspection.layers import time_limit
from kancil.inspection.playing import Session

# Where the environment sets no limit, an episode is cut off here; after ten of those we stop.
DEFAULT_CAP, SHORTEST_CAP = 10_000, 1_000
NEGLIGIBLE = 1e-7  # what is left of a reward after discounting
USUAL_EPISODES = 100
MOST_CUT_OFF = 10


class Episode(NamedTuple):
    discounted: float
    total: float
    cut_off: bool
    terminated: bool
    length: int


def play_episodes(
    agent: Predicts | ArrayLike,
    env: gym.Env,
    gamma: float,
    episodes: int | None,
    max_steps: int | None,
    seed: int,
    is_greedy: bool = True,
) -> list[Episode]:
    """Play on a copy of `env`, which an agent may be in the middle of learning on.

    Each episode has its own seed, so that all agents meet the same ones.
    """
    sequence = np.random.SeedSequence(seed, spawn_key=(2**20,))
    policy_seed, *seeds = sequence.generate_state(1 + (episodes or USUAL_EPISODES)).tolist()
    if not isinstance(agent, Predicts):
        agent = ArrayPolicy(agent, env, np.random.default_rng(policy_seed))
    elif isinstance(agent, Agent) and not is_greedy:
        agent = copy.copy(agent)  # scoring must not use up the agent's own draws
        vars(agent)["_predict_rng"] = np.random.default_rng(policy_seed)
    cap = max_steps or time_limit(env) or _horizon(gamma)
    played: list[Episode] = []
    trial = copy_env(env)
    if isinstance(trial.unwrapped, OffersHeldOut) and not is_shared(trial, env):
        trial.unwrapped.for_scoring()
    with Session(trial, policy_seed) as session:
        asked, cut_off = Asked(agent, session.actions, is_greedy), 0
        while len(played) < len(seeds) and (episodes or max_steps or cut_off < MOST_CUT_OFF):
            played.append(_play(asked, session, gamma, cap, seeds[len(played)]))
            cut_off += played[-1].cut_off
    return played


def _horizon(gamma: float) -> int:
    """The steps after which the rest of an episode is negligible."""
    if not 0 < gamma < 1:
        return DEFAULT_CAP
    return min(DEFAULT_CAP, max(SHORTEST_CAP, math.ceil(math.log(NEGLIGIBLE, gamma))))


def _play(asked: Asked, session: Session, gamma: float, cap: int, seed: int) -> Episode:
    asked.begin_episode()
    sight, discounted, total = session.reset(seed), 0.0, 0.0
    for step in range(cap):
        sight, reward, terminated, truncated = session.step(asked.action(*sight))
        discounted += gamma**step * reward
        total += reward
        if terminated or truncated:
            return Episode(discounted, total, False, terminated, step + 1)
    return Episode(discounted, total, True, False, cap)
