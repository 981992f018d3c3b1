"""Tiny environments with known answers, and ways to disguise an environment."""

from bisect import bisect
from itertools import accumulate

import gymnasium as gym

# Gymnasium id, arguments, optimal start value at gamma 0.99.
GYMNASIUM_OPTIMA = [
    ("FrozenLake-v1", {}, 0.542026),
    ("FrozenLake8x8-v1", {}, 0.414640),
    ("CliffWalking-v1", {}, -12.247898),
    ("CliffWalkingSlippery-v1", {}, -46.352672),
    ("Taxi-v4", {}, 6.327464),
    ("Taxi-v4", {"is_rainy": True}, 2.247629),
]


class Opaque(gym.Wrapper):
    """Changes nothing, but may not be explored, so the environment is stepped for real."""

    exploration_budget = 0

    def step(self, action):
        return self.env.step(action)


class TableEnv(gym.Env):
    """Plays a table P, and starts in its first state."""

    def __init__(self, table):
        self.P = table
        first = min(table)
        self.observation_space = gym.spaces.Discrete(len(table), start=first)
        self.action_space = gym.spaces.Discrete(len(table[first]), start=min(table[first]))
        self.played = table

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = min(self.P)
        return self.position, {}

    def step(self, action):
        outcomes = self.played[self.position][action]
        chosen = bisect(list(accumulate(o[0] for o in outcomes)), self.np_random.random())
        _, self.position, reward, terminated = outcomes[chosen]
        return self.position, reward, terminated, False, {}


def paying_loop(terminates=False):
    return TableEnv({0: {0: [(1.0, 0, 1.0, terminates)]}})


def both_ways(env):
    """For the compiled loop, and for the Python one, which a recorder insists on."""
    return [env, gym.wrappers.RecordEpisodeStatistics(env)]
