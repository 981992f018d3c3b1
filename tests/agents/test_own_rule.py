import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import kancil
from kancil.agents import Learner, QLearning, SarsaLambda, make
from kancil.viewer import Lesson

BONUS = 1.0


def bonus():
    return BONUS


def define(expression):
    """A class as a notebook cell defines it: with no file behind it."""
    names = {"Learner": Learner, "np": np, "bonus": bonus, "__name__": "__main__"}
    exec(
        "class Mine(Learner):\n"
        "    alpha = 0.5\n"
        "    def rule(q, step):\n"
        f"        q[step.state, step.action] = {expression}\n",
        names,
    )
    return names["Mine"]


def test_a_rule_in_plain_numpy_is_compiled_and_matches_ours():
    class Textbook(Learner):
        on_policy = False

        @staticmethod
        def rule(q, step):
            target = step.reward + step.discount * np.max(q[step.next_state].copy())
            q[step.state, step.action] += step.alpha * (target - q[step.state, step.action])
            return target

    env, settings = gym.make("Taxi-v4"), {"alpha": 0.3, "epsilon": 0.2, "seed": 0}
    mine = Textbook(env, **settings).learn(50_000)
    assert mine.compiled and np.array_equal(mine.q, QLearning(env, **settings).learn(50_000).q)


def test_after_an_edit_the_new_code_runs(monkeypatch):
    env = gym.make("FrozenLake-v1")
    assert define("bonus()")(env).learn(50).q.max() == 1
    agent = define("bonus() + step.alpha")(env).learn(50)
    assert agent.q.max() == 1.5
    monkeypatch.setitem(globals(), "BONUS", 7.0)
    assert agent.learn(50).q.max() == 7.5 and agent.compiled


def test_an_index_out_of_range_is_an_error():
    with pytest.raises(IndexError):
        define("q[99, 0]")(gym.make("FrozenLake-v1")).learn(1)


def test_a_rule_that_cannot_be_compiled_still_runs():
    agent = define("eval('3')")(gym.make("FrozenLake-v1"))
    with pytest.warns(UserWarning, match="runs as Python"):
        assert agent.learn(10).q.max() == 3 and not agent.compiled


def test_a_rule_works_in_compare_the_viewer_and_files(tmp_path):
    mine = define("step.reward + step.discount * q[step.next_state].max()")
    one, two = (kancil.compare("classic", [mine], seeds=1, steps=9000, workers=n) for n in (1, 2))
    pd.testing.assert_frame_equal(one.results, two.results)
    assert two.summary.gap.tolist() == [0]
    lesson = Lesson("classic", [mine])
    lesson.advance(1)
    assert "Q: 0 → −1" in lesson.snapshot().boards[0].caption
    agent = make("mine", gym.make("kancil/Maze-v0")).learn(100)
    agent.save(tmp_path / "mine")
    assert np.array_equal(kancil.load(tmp_path / "mine", agent.env).q, agent.q)


def test_a_changed_rule_does_not_inherit_the_linear_one():
    class Changed(QLearning):
        @staticmethod
        def rule(q, step):
            q[step.state, step.action] = 5.0

    assert Changed(gym.make("CartPole-v1")).learn(10).q.max() == 5
    agent = Changed(gym.make("CartPole-v1"), features="tiles", seed=0).learn(1)
    assert agent.state_dict()["weights"].sum() == pytest.approx(5)

    class Traced(SarsaLambda):
        rule = staticmethod(Changed.rule)

    with pytest.raises(ValueError, match="keeps a table"):
        Traced(gym.make("CartPole-v1"), features="tiles")
