import gymnasium as gym
import numpy as np
import pytest

import kancil
from kancil.agents import AGENTS, Bins, Fourier, Predictor, QLearning, make
from kancil.envs import make_env
from tests.toys import Opaque, both_ways

PREDICTORS = [name for name, cls in AGENTS.items() if issubclass(cls, Predictor)]
WALK, LAKE = make_env("kancil/RandomWalk-v0"), gym.make("FrozenLake-v1")
SIXTHS = [0, 1 / 6, 2 / 6, 3 / 6, 4 / 6, 5 / 6, 0]


@pytest.mark.parametrize("name", PREDICTORS)
def test_the_defaults_find_the_sixths(name):
    agent = make(name, WALK, seed=0, initial_q=0.5).learn(300_000)
    assert agent.values == pytest.approx(SIXTHS, abs=0.025)
    error = np.sqrt(np.mean((agent.values - SIXTHS)[1:-1] ** 2))
    assert kancil.score(agent, WALK).value_error == pytest.approx(error)
    assert kancil.score(agent, WALK, policy="greedy").value_error == pytest.approx(error)


@pytest.mark.parametrize("name", PREDICTORS)
def test_both_loops_agree_and_saving_changes_no_bit(name, tmp_path):
    env = gym.make("kancil/Gambler-v0", goal=10)
    settings = {"policy": lambda capital: min(capital, 10 - capital), "seed": 0}
    settings |= {"behaviour": "uniform"} if AGENTS[name].learns_off_policy else {}
    fast, slow = (make(name, each, **settings) for each in both_ways(env))
    fast.learn(301).save(tmp_path / "half")
    fast = kancil.load(tmp_path / "half", env).learn(299)
    assert fast.compiled and not slow.learn(600).compiled
    assert np.array_equal(fast.values, slow.values) and fast.values.any()


def test_a_policy_may_have_any_form():
    planner = make("value-iteration", LAKE)
    actions = planner.predict(np.arange(16), deterministic=True)[0]
    forms = [planner, actions, lambda s: actions[s], dict(enumerate(actions)), np.eye(4)[actions]]
    agents = [make("td", LAKE, policy=form, seed=0).learn(300_000) for form in forms]
    agents.append(make("td", LAKE, policy=planner.q, table="q", seed=0).learn(300_000))
    for agent in agents:
        assert agent.values[0] == agents[0].values[0] == pytest.approx(0.542026, abs=0.02)
        assert kancil.score(agent, LAKE).gap == 0


@pytest.mark.parametrize("name", ["td", "td-lambda", "n-step-td", "tdc", "monte-carlo-prediction"])
def test_off_policy_it_finds_the_values_of_the_target(name):
    env, planner = make_env("4x3"), make("value-iteration", make_env("4x3"), gamma=1)
    explorer = QLearning(env, gamma=1, epsilon=0.3, seed=0).learn(50_000)
    agent = make(name, env, policy=planner, behaviour=explorer, gamma=1, seed=0).learn(10**6)
    assert agent.values[[0, 1, 2, 8]] == pytest.approx([0.8116, 0.8678, 0.9178, 0.7053], abs=0.03)


def test_blackjack_from_the_books_hand():
    env = gym.make("Blackjack-v1")
    agent = make("monte-carlo-prediction", env, policy=lambda s: int(s[0] < 20), gamma=1, seed=0)
    assert agent.learn(5_000_000).values.reshape(32, 11, 2)[13, 2, 1] == pytest.approx(
        -0.277204, abs=0.05
    )
    score = kancil.score(agent, env)
    assert score.value == pytest.approx(-0.350111, abs=1e-6) and score.value_error < 0.03


def test_a_random_function_is_followed_but_never_called_exact():
    rng = np.random.default_rng(0)
    agent = make("td", LAKE, policy=lambda _: int(rng.integers(4)), seed=0).learn(500)
    score = kancil.score(agent, LAKE, episodes=5)
    assert not (agent.compiled or score.exact) and score.value_error is None
    assert not kancil.score(agent, LAKE, episodes=5, policy="greedy").exact


def test_without_a_model_code_is_not_saved_and_can_be_given_again(tmp_path):
    env, lean = gym.make("CartPole-v1"), lambda seen: int(seen[2] > 0)
    agent = make("td", env, policy=lean, seed=0).learn(8000)
    assert 20 < agent.values_of(np.zeros(4))[0] < 45  # it lasts some 42 steps
    agent.save(tmp_path / "agent")
    loaded = kancil.load(tmp_path / "agent", env)
    assert loaded.values_of(np.zeros(4)) == agent.values_of(np.zeros(4))
    with pytest.raises(ValueError, match=r"set agent\.policy again"):
        loaded.learn(1)
    loaded.policy = lean
    assert loaded.learn(200).episodes.lengths[-3:].min() > 20


def test_divergence_is_a_curve_only_where_the_book_expects_it():
    env = gym.make("kancil/Baird-v0")
    example = env.unwrapped.example | {"alpha": 1.0}
    for each in both_ways(env):
        agent = make("td", each, seed=0, **example).learn(20_000 if each is env else 6000)
        assert kancil.score(agent, env).value_error > 1e100
    study = kancil.compare(env, ["td"], settings=example, seeds=2, workers=1)
    assert study.results.value_error.iloc[-1] == np.inf and study.figure("value_error")
    with pytest.raises(ValueError, match="diverged"):
        make("td", WALK, features=100 * np.eye(7), alpha=1, seed=0).learn(10_000)


def test_own_features_and_weights_are_not_scaled(tmp_path):
    features = np.arange(1.0, 6)[:, None] * [10, 0]  # the two ends may be left out
    agent = make("td", WALK, features=features, initial_weights=[0.5, 7], alpha=1e-4, seed=0)
    assert agent.values.tolist() == [0, 5, 10, 15, 20, 25, 0]
    assert abs(agent.learn(1).weights - [0.5, 7]) == pytest.approx([1e-4 * 5 * 30, 0])
    agent.save(tmp_path / "agent")
    assert np.array_equal(
        kancil.load(tmp_path / "agent", WALK).learn(9).weights, agent.learn(9).weights
    )
    assert make("td", WALK, features=features, seed=0).learn(10**5).values == pytest.approx(
        SIXTHS, abs=0.03
    )


def test_fourier_features_by_hand():
    agent = make(
        "td", gym.make("MountainCar-v0"), features=Fourier(1), initial_weights=[1, 2, 4, 8]
    )
    corners = np.array([[-1.2, -0.07], [0.6, -0.07], [-0.3, 0.07]])
    assert agent.values_of(corners) == pytest.approx([15, -9, -1], abs=1e-5)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("td", {"behaviour": np.zeros(16, int)}, "action 1 in state 0, and the behaviour never"),
        ("td", {"behaviour": lambda _: np.random.default_rng().integers(4)}, "only draws one"),
        ("td", {"policy": "random"}, "an agent, a function or a table"),
        ("td", {"policy": [0, 1]}, "16 action indices"),
        ("td", {"features": np.eye(3)}, "a row for each of the 16 observations"),
        ("td", {"features": np.eye(16), "initial_weights": [1]}, "needs the shape"),
        ("td", {"features": np.full((16, 2), np.nan)}, "holds NaN"),
        ("true-online-td-lambda", {"behaviour": "uniform"}, "its own policy"),
        ("monte-carlo-prediction", {"features": "tiles"}, "keeps a table"),
        ("monte-carlo-prediction", {"first_visit": "no"}, "true or false"),
        ("q-learning", {"features": "tiles", "exploration": "ucb"}, "counts visits"),
        ("rtdp", {"features": Bins(2)}, "takes no features"),
    ],
)
def test_what_cannot_work_is_refused(name, settings, message):
    with pytest.raises(ValueError, match=message):
        make(name, LAKE, **settings)


def test_coverage_is_checked_without_a_model_too():
    with pytest.raises(ValueError, match="the behaviour never does"):
        make("td", Opaque(LAKE), behaviour=lambda _: 0).learn(1)
