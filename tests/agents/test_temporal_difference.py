from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from scipy.stats import norm

from kancil.agents import DoubleQLearning, ExpectedSarsa, QLearning, Sarsa, Step
from kancil.agents.rules.temporal_difference import Policy, TwoTables
from kancil.evaluation import Scorer
from tests.toys import GYMNASIUM_OPTIMA, TableEnv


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


@pytest.mark.parametrize(
    ("is_softmax", "amount", "expected"),
    [(False, 0.2, 0.1 * 3 + 0.9 * 5), (True, 2 / np.log(3), 0.25 * 3 + 0.75 * 5)],
)
def test_expected_sarsa_by_hand(is_softmax, amount, expected):
    q = np.array([[2.0, 0.0, 0.0], [3.0, -np.inf, 5.0]])
    step = Step(0, 0, 1.0, 1, 0, 0.9, 0.5, exploration=amount, memory=Policy(is_softmax))
    assert ExpectedSarsa.rule(q, step) == pytest.approx(1 + 0.9 * expected)
    assert q[0, 0] == pytest.approx((2 + 1 + 0.9 * expected) / 2)


@pytest.mark.parametrize(("exploration", "value"), [("epsilon-greedy", 0.9), ("softmax", 0.731059)])
def test_expected_sarsa_values_the_policy_that_it_follows(exploration, value):
    onward = [(1.0, 1, 0.0, False)]
    table = {0: {0: onward, 1: onward}, 1: {0: [(1.0, 0, 0.0, True)], 1: [(1.0, 0, 1.0, True)]}}
    agent = ExpectedSarsa(TableEnv(table), gamma=1, alpha=1, epsilon=0.2, seed=0)
    agent.exploration = exploration
    assert agent.learn(1000).q[0] == pytest.approx([value, value], abs=1e-6)


@pytest.mark.parametrize(
    ("toss", "target", "first", "second"), [(0, 1.9, 2.95, 0), (0.9, 2.8, 4, 1.4)]
)
def test_double_q_learning_by_hand(toss, target, first, second):
    q1, q2 = np.array([[4.0, 0.0], [6.0, 2.0]]), np.array([[0.0, 0.0], [1.0, 8.0]])
    q, offset = (q1 + q2) / 2, (q1 - q2) / 2
    memory = TwoTables(offset, SimpleNamespace(random=lambda: toss))
    step = Step(0, 0, 1.0, 1, 0, 0.9, 0.5, memory=memory)
    assert DoubleQLearning.rule(q, step) == pytest.approx(target)
    assert ((q + offset)[0, 0], (q - offset)[0, 0]) == pytest.approx((first, second))


@pytest.mark.parametrize(("cls", "published"), [(QLearning, 0.12), (DoubleQLearning, 0.07)])
def test_maximization_bias(cls, published):
    """Sutton and Barto, example 6.7. In A, action 0 goes left and action 1 right."""
    noisy = [(0.01, 0, reward, True) for reward in norm.ppf(np.arange(0.005, 1, 0.01), loc=-0.1)]
    in_a = dict.fromkeys(range(10), ((1.0, 0, 0.0, True),)) | {0: [(1.0, 1, 0.0, False)]}
    env = TableEnv({0: in_a, 1: dict.fromkeys(range(10), noisy)})
    agent = cls(env, gamma=1, alpha=0.1, epsilon=0.1, seed=0)
    lefts = []
    for _ in range(1000):
        agent.q = [[0, 0] + [-np.inf] * 8, [0] * 10]
        for table in agent.memory[:1]:
            table[:] = 0
        first = len(agent.episodes)
        lefts.append(agent.learn(640).episodes.lengths[first + 280 : first + 320] == 2)
    assert np.mean(lefts) == pytest.approx(published, abs=0.015)
