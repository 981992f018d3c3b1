import gymnasium as gym
import numpy as np
import pytest

from kancil.agents import QLearning, Sarsa, Step
from kancil.evaluation import Scorer
from tests.toys import GYMNASIUM_OPTIMA


@pytest.mark.parametrize(("cls", "target", "new"), [(QLearning, 5.5, 3.75), (Sarsa, 3.7, 2.85)])
def test_one_update_by_hand(cls, target, new):
    q = np.array([[2.0, 0.0], [3.0, 5.0]])
    step = Step(0, 0, 1.0, 1, 0, discount=0.9, alpha=0.5, ended=False, memory=())
    assert cls.rule(q, step) == pytest.approx(target)
    assert q == pytest.approx(np.array([[new, 0], [3, 5]]))


@pytest.mark.parametrize(("env_id", "arguments", "optimum"), GYMNASIUM_OPTIMA)
def test_untuned_q_learning_comes_within_one_percent(env_id, arguments, optimum):
    env = gym.make(env_id, **arguments)
    score = Scorer(env, 0.99)
    values = [score(QLearning(env, seed=seed).learn(5_000_000)).value for seed in range(10)]
    assert optimum - np.median(values) < 0.01 * abs(optimum)


@pytest.mark.parametrize(("cls", "published"), [(Sarsa, -27.1), (QLearning, -50.5)])
def test_online_returns_on_the_cliff(cls, published):
    env = gym.make("CliffWalking-v1")
    agents = [cls(env, gamma=1, alpha=0.5, epsilon=0.1, seed=s).learn(30_000) for s in range(200)]
    online = np.mean([agent.episodes.returns[400:500] for agent in agents])
    assert online == pytest.approx(published, abs=2)  # four standard errors
