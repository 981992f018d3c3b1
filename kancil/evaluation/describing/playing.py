"""What real episodes show: their returns, the numbers in `info`, and the observations."""

import copy
import io
import math
from collections import Counter, defaultdict
from contextlib import redirect_stdout, suppress
from itertools import islice
from typing import SupportsFloat

import gymnasium as gym
import numpy as np

from kancil.agents.policies.protocol import Policy
from kancil.evaluation.describing.returns import SampledReturns, Statistic
from kancil.evaluation.intervals import mean_interval
from kancil.evaluation.sampling import play_episodes
from kancil.inspection.contract import Action, Observation
from kancil.inspection.copies import copy_env
from kancil.inspection.rollout import random_moves
from kancil.inspection.spaces import key_of

MORE_EPISODES, FEW_STEPS = 1_000, 25_000  # if the usual episodes take few steps, more are played
MOST_OBSERVATIONS, MOST_BYTES = 10_000, 50_000_000
TRIAL_STEPS = 200

StepAnswer = tuple[Observation, SupportsFloat, bool, bool, dict]


class InfoAsReward(gym.Wrapper):
    """Its model's expected return is the expected sum of `info[key]`."""

    def __init__(self, env: gym.Env, key: str) -> None:
        super().__init__(env)
        self.key = key

    def step(self, action: Action) -> StepAnswer:
        observation, _, terminated, truncated, info = self.env.step(action)
        amount = info.get(self.key) if info else None
        return observation, 0.0 if amount is None else amount, terminated, truncated, info


class Tally(gym.Wrapper):
    """Adds up each number in `info` by episode, and counts the observations that are acted on.

    Attributes:
        others: the keys that held something other than a number or None.
        counts: for each observation, its count in each episode. None once the observations are
            too many to tell apart.
    """

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self.sums: list[defaultdict[str, float]] = []
        self.others: set[object] = set()
        self.counts: defaultdict[bytes, Counter[int]] | None = defaultdict(Counter)
        self.seen: dict[bytes, Observation] = {}
        self._bytes = 0

    @property
    def keys(self) -> list[str]:
        found = {key: None for sums in self.sums for key in sums}
        return [key for key in found if key not in self.others]

    def reset(
        self, *, seed: int | None = None, options: dict | None = None
    ) -> tuple[Observation, dict]:
        observation, info = self.env.reset(seed=seed)
        self.sums.append(defaultdict(float))
        self._observation = observation
        return observation, info

    def step(self, action: Action) -> StepAnswer:
        self._count(self._observation)
        answer = self.env.step(action)
        self._observation, *_, info = answer
        for key, value in info.items() if isinstance(info, dict) else ():
            if isinstance(key, str) and _is_a_number(value):
                self.sums[-1][key] += float(np.asarray(value).item())
            elif value is not None:
                self.others.add(key)
        return answer

    def _count(self, observation: Observation) -> None:
        if self.counts is None:
            return
        key = key_of(self.observation_space, observation)
        self.counts[key][len(self.sums) - 1] += 1
        if key not in self.seen:
            self.seen[key] = copy.deepcopy(observation)
            self._bytes += getattr(observation, "nbytes", 0)
            if len(self.seen) > MOST_OBSERVATIONS or self._bytes > MOST_BYTES:
                self.counts, self.seen = None, {}


def _is_a_number(value: object) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return value.size == 1 and value.dtype.kind in "biuf"
    return isinstance(value, int | float)


def trial_of(env: gym.Env) -> Tally:
    """A little random play, to see what `info` holds."""
    tally = Tally(copy_env(env))
    # A step that fails here need not be one that the policy takes.
    with suppress(Exception), redirect_stdout(io.StringIO()), random_moves(tally, 0, 0) as moves:
        for _ in islice(moves, TRIAL_STEPS):
            pass
    return tally


class EpisodeSample:
    """The policy's episodes, which are those that `score` plays with this seed."""

    def __init__(
        self, policy: Policy, env: gym.Env, episodes: int | None, steps: int | None, seed: int
    ) -> None:
        played = play_episodes(policy, env, 1.0, episodes, steps, seed, around=self._tallied)
        if episodes is None and sum(each.length for each in played) <= FEW_STEPS:
            played = play_episodes(
                policy, env, 1.0, MORE_EPISODES, steps, seed, around=self._tallied
            )
        self.returns = SampledReturns(np.array([each.total for each in played]))
        self.lengths = np.array([each.length for each in played], dtype=float)
        self.n_cut_off = 0 if steps else sum(each.cut_off for each in played)

    def _tallied(self, env: gym.Env) -> gym.Env:
        self.tally = Tally(env)
        return self.tally

    @property
    def length(self) -> Statistic:
        return Statistic(self.lengths.mean(), mean_interval(self.lengths))

    def per_episode(self, key: str) -> Statistic:
        return Statistic(self._sums(key).mean(), mean_interval(self._sums(key)))

    def per_step(self, key: str) -> Statistic:
        return self._per_step(self._sums(key))

    def share_of_steps(self, counts: Counter[int]) -> Statistic:
        """`counts` says how many steps of each episode count."""
        return self._per_step(np.bincount(list(counts), list(counts.values()), len(self.lengths)))

    def _per_step(self, sums: np.ndarray) -> Statistic:
        """A ratio of two means. Its interval is by the delta method, since episodes differ."""
        ratio = sums.sum() / self.lengths.sum()
        if not math.isfinite(ratio):
            return Statistic(ratio, (math.nan, math.nan))
        terms = ratio + (sums - ratio * self.lengths) / self.lengths.mean()
        return Statistic(ratio, mean_interval(terms))

    def _sums(self, key: str) -> np.ndarray:
        return np.array([sums.get(key, 0.0) for sums in self.tally.sums])
