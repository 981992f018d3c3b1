"""Each family of agents learns with its default settings."""

import gymnasium as gym
import numpy as np
import pytest

import kancil
from kancil.agents import make
from kancil.evaluation import Scorer

NAMES = ["expected-sarsa", "double-q-learning", "monte-carlo", "reinforce", "dyna-q", "model-based"]


@pytest.mark.parametrize("name", NAMES)
def test_it_solves_the_classic_maze(name):
    env = gym.make("kancil/Maze-v0")
    assert kancil.score(make(name, env, seed=0).learn(200_000), env, gamma=1).value == -16


@pytest.mark.parametrize("name", ["expected-sarsa", "double-q-learning", "reinforce", "dyna-q"])
def test_it_crosses_the_slippery_lake(name):
    env = gym.make("FrozenLake-v1")
    score = Scorer(env, 0.99)
    values = [score(make(name, env, seed=seed).learn(300_000)).value for seed in range(7)]
    assert np.median(values) > 0.95 * 0.542026


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("env_id", ["Blackjack-v1", "CartPole-v1"])
def test_it_runs_without_a_model(name, env_id):
    env = gym.make(env_id)
    agent = make(name, env, seed=0).learn(500)
    assert agent.q.any()
    assert agent.predict(env.reset(seed=0)[0], deterministic=True)[0] in env.action_space
