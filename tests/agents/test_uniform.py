import gymnasium as gym
import numpy as np
import pytest

import kancil
from kancil.agents import Random


class Masked(gym.Env):
    observation_space = gym.spaces.Text(5)
    action_space = gym.spaces.Discrete(3, start=4)

    def reset(self, *, seed=None, options=None):
        return "go", {"action_mask": np.array([True, False, True])}

    def step(self, action):
        return "end", float(action), True, False, {}


def test_the_uniform_policy_is_scored_exactly():
    # Sutton and Barto, figure 4.1: the 14 values are 4 × -14, 2 × -18, 6 × -20 and 2 × -22.
    env = gym.make("kancil/Maze-v0", maze="4x4")
    mdp, values = env.unwrapped.mdp, [0, -14, -20, -22, -14, -18, -20, -20]
    expected = mdp.start @ np.array(values + values[::-1])
    agent = Random(env, gamma=1, seed=0).learn(200_000)
    score = kancil.score(agent, env)
    assert score.exact and score.value == pytest.approx(expected)
    assert agent.episodes.returns.mean() == pytest.approx(expected, abs=0.8)
    assert {agent.predict(5, deterministic=True)[0] for _ in range(100)} == {0, 1, 2, 3}


def test_only_legal_actions_are_picked():
    env = gym.make("kancil/Gambler-v0")
    legal = env.unwrapped.mdp.legal[1:100]
    chances = Random(env).action_probabilities(np.arange(1, 100), deterministic=True)
    assert chances == pytest.approx(legal / legal.sum(axis=1, keepdims=True))
    agent = Random(Masked(), seed=0).learn(100)
    assert set(agent.episodes.returns) == {4, 6}
    assert agent.predict("go")[0] in agent.env.action_space


def test_continuous_actions():
    env = gym.make("Pendulum-v1")
    agent = Random(env, seed=0).learn(150).learn(250)
    assert agent.episodes.ends.tolist() == [200, 400]
    assert np.array_equal(agent.episodes.rows, Random(env, seed=0).learn(400).episodes.rows)
    assert agent.predict(np.zeros(3))[0] in env.action_space
    assert agent.predict(np.zeros((5, 3)))[0].shape == (5, 1)


@pytest.mark.parametrize("env_id", ["FrozenLake-v1", "Blackjack-v1", "Pendulum-v1"])
def test_it_comes_back_from_a_file(env_id, tmp_path):
    agent = Random(gym.make(env_id), seed=0).learn(300)
    agent.save(tmp_path / "random")
    loaded = kancil.load(tmp_path / "random", gym.make(env_id))
    assert np.array_equal(loaded.episodes.rows, agent.episodes.rows)
    assert loaded.learn(300).steps == 600 and len(loaded.episodes) > len(agent.episodes)
