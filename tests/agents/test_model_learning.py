import math

import gymnasium as gym
import numpy as np
import pytest

import kancil
from kancil.agents import DynaQ, ModelBased, QLearning, Step
from kancil.agents.rules import counts
from kancil.evaluation import Scorer
from tests.toys import GYMNASIUM_OPTIMA, Opaque, TableEnv, paying_loop


def test_dyna_q_by_hand():
    # Real: 0 → 2.75, planned → 4.125. Real, to an ending: → 2.0625, planned → (that + 2.75) / 2.
    stay = {0: [(1.0, 0, 0.0, False)]}
    memory = DynaQ(TableEnv({0: stay, 1: stay}), gamma=0.9, planning_steps=1).memory
    q = np.array([[0.0], [5.0]])
    assert DynaQ.rule(q, Step(0, 0, 1.0, 1, 0, 0.9, 0.5, memory=memory, next_row=1)) == 5.5
    assert q[0, 0] == pytest.approx(4.125)
    DynaQ.rule(q, Step(0, 0, 0.0, 1, 0, 0.0, 0.5, ended=True, memory=memory, next_row=1))
    assert q[0, 0] == pytest.approx(2.40625)


def test_model_based_by_hand():
    # Targets 1 + 0.5 × 4 and 1: mean 2, variance 1, range 2. One part in 9 is the prize, 11.
    stay = {0: [(1.0, 0, 0.0, False)]}
    memory = ModelBased(TableEnv({0: stay, 1: stay}), gamma=0.5, optimism=1 / math.log(3)).memory
    memory.values[1], memory.prize[0], q = 4, 11, np.zeros((2, 1))
    ModelBased.rule(q, Step(0, 0, 1.0, 1, 0, 0.5, 1.0, memory=memory, next_row=1))
    target = ModelBased.rule(
        q, Step(0, 0, 1.0, 1, 0, 0.0, 1.0, ended=True, memory=memory, next_row=1)
    )
    assert memory.values[0] == pytest.approx(3)
    assert target == q[0, 0] == pytest.approx(3 + 1 + 1)


def test_dyna_q_without_planning_is_q_learning():
    env, settings = gym.make("FrozenLake-v1"), {"alpha": 0.1, "epsilon": 0.5, "seed": 0}
    dyna = DynaQ(env, planning_steps=0, **settings).learn(20_000)
    assert np.array_equal(dyna.q, QLearning(env, **settings).learn(20_000).q)


@pytest.mark.parametrize(("env_id", "arguments", "optimum"), GYMNASIUM_OPTIMA[::2])
def test_model_based_comes_within_two_percent(env_id, arguments, optimum):
    env = gym.make(env_id, **arguments)
    agent = ModelBased(env, seed=0).learn(200_000)
    assert kancil.score(agent, env).value == pytest.approx(optimum, rel=0.02)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_model_based_needs_no_reward_scale(scale):
    # A small reward is at hand, and a large one lies behind twelve right choices that cost.
    lock = {s: {0: [(1.0, 0, scale, True)], 1: [(1.0, s + 1, -scale, False)]} for s in range(12)}
    lock[11][1] = [(1.0, 0, 100 * scale, True)]
    agent = ModelBased(TableEnv(lock), gamma=1, seed=0).learn(3000)
    assert agent.q[0] == pytest.approx([scale, 89 * scale])


@pytest.mark.parametrize(
    ("env_id", "arguments", "optimum"),
    [("CliffWalking-v1", {}, -13), ("FrozenLake-v1", {"is_slippery": False}, 1)],
)
def test_model_based_at_gamma_1(env_id, arguments, optimum):
    env = gym.make(env_id, **arguments)
    agent, score = ModelBased(env, gamma=1, seed=0), Scorer(env, 1)
    for steps in (0, 1, 5, 30, 3000):  # the half-known models too must give a policy
        value = score(agent.learn(steps)).value
    assert value == pytest.approx(optimum)


def test_model_based_survives_an_unbounded_model():
    assert np.isfinite(ModelBased(paying_loop(), gamma=1, seed=0).learn(500).q).all()


def test_looking_at_the_plan_changes_nothing():
    env = gym.make("FrozenLake-v1")
    watched = ModelBased(env, seed=0)
    for steps in (100, 0, 50, 1, 349):  # plans fall due at 100 and 150
        watched.learn(steps).predict(0, deterministic=True)
    assert np.array_equal(watched.outcomes, ModelBased(env, seed=0).learn(500).outcomes)


def test_counts_grow_and_lose_nothing(monkeypatch):
    env = gym.make("Taxi-v4", is_rainy=True)
    roomy = DynaQ(env, seed=0).learn(5000)
    monkeypatch.setattr(counts, "LEAST_ROOM", 3)
    cramped = DynaQ(env, seed=0).learn(5000)
    assert np.array_equal(cramped.q, roomy.q)
    assert np.array_equal(cramped.memory.counts.tries, cramped.visits)


def test_a_changed_environment_is_learned_afresh():
    def arms(paying):
        return Opaque(TableEnv({0: {a: [(1.0, 0, float(a == paying), True)] for a in (0, 1)}}))

    agent = ModelBased(arms(0), seed=0).learn(1000).moved_to(arms(1))
    agent.restart_schedules()
    assert agent.learn(20).q[0] == pytest.approx([0, 1])


@pytest.mark.parametrize(("cls", "setting"), [(DynaQ, "planning_steps"), (ModelBased, "optimism")])
def test_bad_settings_are_named(cls, setting):
    with pytest.raises(ValueError, match=f"{setting} must be"):
        cls(paying_loop(), **{setting: -1})
