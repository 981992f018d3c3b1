"""`kancil.describe`, against closed forms and against listing every episode."""

import itertools
import json
import math

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import kancil
from kancil.envs.tabular import TabularEnv
from kancil.evaluation.describing.chain import EpisodeChain
from kancil.planning import MDP, Outcomes


class Coins(gym.Env):
    """Ten tosses. The action 1 pays `prize` for heads, whose chance is 0.3."""

    observation_space = action_space = Discrete(2)

    def __init__(self, prize=1.0, tosses=10, ends_by="truncated", noise=0.0):
        self.prize, self.tosses, self.ends_by, self.noise = prize, tosses, ends_by, noise

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return 0, {"welcome": 1}

    def step(self, action):
        heads = bool(self.np_random.random() < 0.3)
        self.count += 1
        info = {"heads": heads, "face": "a side"} | ({"won": 2} if heads and action else {})
        reward = self.prize * action * heads
        if self.noise:
            reward += self.np_random.normal(0, self.noise)
        over = self.tosses is not None and self.count >= self.tosses
        terminated = over and self.ends_by == "terminated"
        return int(heads), reward, terminated, over and not terminated, info


def bet(_):
    return 1


@pytest.mark.parametrize("ends_by", ["truncated", "terminated"])
def test_a_binomial_return(ends_by):
    found, law = kancil.describe(bet, Coins(0.1, ends_by=ends_by)), stats.binom(10, 0.3)
    assert found.exact and found.error_bound == 0 and found.quantile(0.5).interval is None
    assert (found.mean, found.std, found.length) == pytest.approx((0.3, law.std() / 10, 10))
    assert [found.quantile(q) for q in (0.01, 0.05, 0.5, 0.99)] == [0, 0.1, 0.3, 0.7]
    assert found.cvar(0.05) == pytest.approx(0.1 * (0.05 - 0.7**10) / 0.05)
    assert found.cvar(1) == pytest.approx(0.3)
    assert found.per_episode == pytest.approx({"heads": 3, "won": 6})
    assert found.per_step == pytest.approx({"heads": 0.3, "won": 0.6})
    assert found.visits.to_dict() == pytest.approx({0: 0.73, 1: 0.27})


def test_a_plan_for_each_period():
    class Closing(Coins):
        def step(self, action):
            seen, reward, *rest = super().step(action)
            return seen, reward if self.count <= 2 else -reward, *rest

    found = kancil.describe(kancil.solve(Closing(tosses=4), gamma=1), Closing(tosses=4))
    assert found.exact and found.per_episode["won"] == pytest.approx(2 * 2 * 0.3)
    assert found.distribution.chances == pytest.approx(stats.binom(2, 0.3).pmf(range(3)))


def test_binned_rewards_keep_their_bound():
    found = kancil.describe(bet, Coins(math.pi), keys=[])
    assert found.std == pytest.approx(math.pi * math.sqrt(2.1), rel=1e-12)
    assert 0 < found.error_bound < 0.01 and not found.quantile(0.5).exact
    assert abs(found.quantile(0.5) - 3 * math.pi) <= found.error_bound
    assert "within" in repr(found)


def test_noise_in_the_reward_is_sampled_and_its_mean_is_not():
    found = kancil.describe(bet, Coins(noise=2.0), keys=["heads"], episodes=400)
    assert not found.exact and found.mean.exact and found.per_episode["heads"].exact
    assert found.std == pytest.approx(math.sqrt(2.1 + 40), abs=np.ptp(found.std.interval))


def test_without_a_model_the_figures_have_intervals():
    env = Coins()
    env.exploration_budget = 0
    found = kancil.describe(bet, env)
    assert not found.exact and found.episodes == 1_000 and set(found.per_step) == {"heads", "won"}
    for figure, true in (
        (found.mean, 3),
        (found.std, math.sqrt(2.1)),
        (found.cvar(0.05), 1 - 0.7**10 / 0.05),
        (found.per_episode["won"], 6),
        (found.per_step["heads"], 0.3),
    ):
        assert abs(figure - true) < np.ptp(figure.interval) < 0.5
    assert found.quantile(0.5).interval == (3, 3)
    assert found.quantile(1e-4).interval[0] == -math.inf
    low, high = found.visits_interval.loc[1]
    assert low < 0.27 < high and found.visits[1] == pytest.approx((low + high) / 2)
    assert (high - low) / 2 == pytest.approx(1.96 * math.sqrt(9 * 0.21 / 1000) / 10, rel=0.1)
    assert "1,000 sampled episodes" in found.figure().axes[0].get_title()


def test_a_task_without_end_has_figures_per_step():
    found = kancil.describe(bet, Coins(tosses=None))
    assert found.exact and found.mean is None and not found.per_episode
    assert (found.per_step["won"], found.visits[1]) == pytest.approx((0.6, 0.3))
    with pytest.raises(ValueError, match="max_steps"):
        found.quantile(0.5)
    assert kancil.describe(bet, Coins(tosses=None), max_steps=20).mean == pytest.approx(6)


def test_the_long_run_weighs_each_class_by_its_chance():
    moves = np.array([[[0, 0.25, 0.75, 0], [0, 1, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0]]])
    mdp = MDP.from_arrays(moves, np.ones((4, 1)), start=[1, 0, 0, 0], axes="ASS")
    visits = kancil.describe(lambda _: 0, TabularEnv(mdp)).visits
    assert visits.tolist() == pytest.approx([0, 0.25, 0.375, 0.375])


def test_a_geometric_return_without_a_limit():
    outcomes = Outcomes(*map(np.array, ([0, 2], [0, 0], [0.9, 0.1], [1, 1], [False, True])))
    found, law = kancil.describe(lambda _: 0, TabularEnv(MDP(outcomes, 1))), stats.geom(0.1)
    assert (found.mean, found.std) == pytest.approx((law.mean(), law.std()))
    assert found.quantile(0.999) == law.ppf(0.999)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.booleans())
def test_against_listing_every_episode(seed, is_whole):
    rng = np.random.default_rng(seed)
    chances = rng.dirichlet([1, 1], 6).ravel()
    rewards = rng.integers(-9, 9, 12) / 4 if is_whole else rng.normal(size=12)
    after, ends = rng.integers(3, size=12), rng.random(12) < 0.2
    mdp = MDP(Outcomes(np.arange(0, 13, 2), after, chances, rewards, ends), 2, start=[0.5, 0.5, 0])
    plan, totals, weights = list(rng.dirichlet([1, 1], (3, 3))), [], []
    for state, *choices in itertools.product(range(2), *[range(4)] * 3):
        total, weight, is_over = 0.0, 0.5, False
        for policy, choice in zip(plan, choices, strict=True):
            outcome = 4 * state + choice
            weight *= policy[state, choice // 2] * chances[outcome]
            total += 0 if is_over else rewards[outcome]
            state, is_over = after[outcome], is_over or ends[outcome]
        totals.append(total)
        weights.append(weight)
    chain, mean = EpisodeChain(mdp, plan, 3), np.dot(totals, weights)
    assert chain.total == pytest.approx(mean)
    assert chain.std**2 == pytest.approx(np.dot((totals - mean) ** 2, weights))
    found = chain.distribution()
    assert (found.error_bound == 0) == is_whole
    for q in (0.07, 0.61):
        true = np.quantile(totals, q, weights=weights, method="inverted_cdf")
        assert abs(found.quantile(q) - true) <= found.error_bound


def test_what_cannot_be_described():
    with pytest.raises(ValueError, match="no number called 'tails'"):
        kancil.describe(bet, Coins(), keys=["tails"])
    with pytest.raises(ValueError, match="no number called 'tails'"):
        kancil.describe(bet, "FrozenLake-v1", keys=["tails"])
    with pytest.raises(ValueError, match="q must be"):
        kancil.describe(bet, Coins(), keys=[]).quantile(95)
    with pytest.raises(ValueError, match="differs with the seed"):
        kancil.describe(bet, "kancil/Testbed-v0")


def test_the_command(kancil_command, tmp_path):
    kancil.agents.make("value-iteration", gym.make("FrozenLake-v1")).learn(1).save("best.kancil")
    line = "score FrozenLake-v1 --load best.kancil"
    status, printed = kancil_command(f"{line} --describe --png returns.png")
    assert status == 0 and "prob, per step:" in printed and "The most visited" in printed
    assert (tmp_path / "returns.png").read_bytes().startswith(b"\x89PNG")
    record = json.loads(kancil_command(f"{line} --describe --json")[1])
    figures, wins = record["description"]["statistics"], record["episode_return"]
    assert figures["Standard deviation"]["value"] == pytest.approx(math.sqrt(wins * (1 - wins)))
    assert kancil_command(f"{line} --describe --png returns.png")[0] != 0
    assert "--describe" in kancil_command(f"{line} --png other.png")[1]


def test_the_clock_in_info():
    class Counted(Coins):
        def step(self, action):
            *answer, _ = super().step(action)
            return *answer, {"toss": self.count, "is_last": self.count == self.tosses}

    found = kancil.describe(bet, Counted())
    assert found.exact and found.per_episode == pytest.approx({"toss": 55, "is_last": 1})
