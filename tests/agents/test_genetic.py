import gymnasium as gym
import numpy as np
import pytest

import kancil
from kancil.agents import Genetic
from tests.agents.test_saving import SAMPLES


class Echo(gym.Env):
    """Pays for an action that is twice the observation, plus one."""

    observation_space = gym.spaces.Box(0, 1, (1,))
    action_space = gym.spaces.Box(-1, 5, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen, self.left = self.np_random.random(1, np.float32), 8
        return self.seen, {}

    def step(self, action):
        assert action in self.action_space
        miss = abs(float(action[0] - 2 * self.seen[0] - 1))
        self.seen, self.left = self.np_random.random(1, np.float32), self.left - 1
        return self.seen, -miss / 8, self.left == 0, False, {}


@pytest.mark.parametrize("seed", range(2))
def test_it_solves_the_classic_maze(seed):
    env = gym.make("kancil/Maze-v0")
    assert kancil.score(Genetic(env, seed=seed).learn(150_000), env).gap == 0


def test_it_balances_the_pole():
    env = gym.make("CartPole-v1")
    assert kancil.score(Genetic(env, seed=0).learn(40_000), env, episodes=30).episode_return >= 475


@pytest.mark.parametrize("policy", ["linear", "neural"])
def test_continuous_actions_are_learned_saved_and_repeated(policy, tmp_path):
    agent = Genetic(Echo(), policy=policy, seed=0).learn(15_000)
    assert kancil.score(agent, Echo()).episode_return > -0.25  # the best constant misses by 0.5
    agent.save(tmp_path / "agent")
    points = np.linspace(0, 1, 9)[:, None]
    paused = Genetic(Echo(), policy=policy, seed=0).learn(333).learn(14_667)
    for other in (kancil.load(tmp_path / "agent", Echo()), paused):
        assert np.array_equal(other.predict(points)[0], agent.predict(points)[0])


def test_a_table_keeps_to_legal_actions():
    env, states = gym.make("kancil/Gambler-v0"), np.arange(1, 100)
    actions = Genetic(env, seed=0).learn(500).predict(states)[0]
    assert env.unwrapped.mdp.legal[states, actions].all()


def test_a_version_1_file_opens_and_carries_on():
    agent = kancil.load(SAMPLES / "genetic-v1.kancil", Echo())
    assert agent.predict(np.array([0.5]))[0] == pytest.approx([2], abs=0.3)
    generation = agent.generation
    assert agent.learn(1000).generation > generation
