import gymnasium as gym
import numpy as np
import pytest

import kancil
from kancil.agents import make
from kancil.planning import MDP, solve

FIVE = (1, 2, 4, 8, 16)


def leading_ones(n, choices):
    return gym.make("kancil/LeadingOnes-v0", n=n, choices=choices)


@pytest.mark.parametrize(
    ("n", "choices", "iterations"),
    [
        (50, "all", 969.7452),
        (100, "all", 3881.9358),
        (50, FIVE, 974.8847),
        (100, FIVE, 3902.0604),
        (200, FIVE, 15613.7892),
        (50, (1, 2, 6), 989.1998),
        (100, (1, 2, 6), 3959.8740),
        (50, 1, 1250),
        (100, [1], 5000),
        (200, [1], 20000),
    ],
)
def test_the_optimal_running_times(n, choices, iterations):
    mdp = MDP.from_env(leading_ones(n, choices))
    assert mdp.start_value(solve(mdp, 1).values) == pytest.approx(-iterations, abs=1e-3)


def test_the_published_best_policy_has_gap_zero():
    policy = np.append(50 // np.arange(1, 51) - 1, 0)
    score = kancil.score(policy, leading_ones(50, "all"))
    assert score.gap == pytest.approx(0, abs=1e-6) and len(score.wrong_states) == 0


def test_the_model_matches_a_search_on_real_bits():
    n, choices, runs = 8, np.array([1, 2, 4]), 20_000
    policy = np.array([2, 1, 2, 1, 0, 1, 0, 0, 0])
    rng = np.random.default_rng(0)

    def fitness(strings):
        return strings.cumprod(axis=1).sum(axis=1)

    bits, counts = rng.random((runs, n)) < 0.5, np.zeros((n + 1, n + 1))
    while len(bits := bits[fitness(bits) < n]):
        before = fitness(bits)
        flips = rng.random(bits.shape).argsort(axis=1) < choices[policy[before], None]
        bits = np.where((fitness(bits ^ flips) >= before)[:, None], bits ^ flips, bits)
        np.add.at(counts, (before, fitness(bits)), 1)

    env = leading_ones(n, choices)
    offsets, next_states, chances, _, _ = env.unwrapped.mdp.outcomes
    for state in range(n):
        row = slice(*offsets[state * 3 + policy[state] :][:2])
        expected = np.bincount(next_states[row], chances[row], n + 1) * counts[state].sum()
        assert (abs(counts[state] - expected) <= 4.5 * np.sqrt(expected)).all()
    assert -kancil.score(policy, env).value == pytest.approx(counts.sum() / runs, rel=0.015)


def test_the_model_based_agent_learns_it_from_steps():
    env = leading_ones(50, FIVE)
    score = kancil.score(make("model-based", env, seed=0).learn(2_000_000), env)
    assert score.exact and score.gap < 0.02 * 974.8847


@pytest.mark.parametrize(
    ("n", "choices", "message"),
    [(10, FIVE, "from 1 to 10"), (9, (2, 3), "must hold 1"), (1000, "all", "at most 100 choices")],
)
def test_impossible_settings_are_refused(n, choices, message):
    with pytest.raises(ValueError, match=message):
        leading_ones(n, choices)
