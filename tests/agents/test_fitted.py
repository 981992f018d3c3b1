import re

import gymnasium as gym
import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import kancil
from kancil.agents import Clone, FittedQ, QLearning, make
from kancil.planning import MDP, solve
from kancil.viewer import Lesson
from tests.agents.test_saving import SAMPLES
from tests.toys import Opaque, paying_loop

SHORT = {"rounds": 2, "round_steps": 300, "seed": 0}


@pytest.mark.parametrize("observation", ["index", "coordinates", "image"])
def test_c45_clones_the_classic_maze_into_rules_that_are_the_policy(observation):
    env = gym.make("kancil/Maze-v0", observation=observation)
    agent = Clone(env, model="c45", teacher="value-iteration", **SHORT).learn(600)
    assert kancil.score(agent, env).gap == 0
    best, mdp = solve(MDP.from_env(env), 0.99), env.unwrapped.mdp
    rules = [re.fullmatch(r"if (.+) then (\w+)", rule).groups() for rule in agent.rules()]
    for state in np.flatnonzero(mdp.reachable):
        place = dict(zip(("row", "column"), divmod(state, 9), strict=True))
        fired = [action for condition, action in rules if eval(condition, place)]
        assert fired == [["North", "East", "South", "West"][best.policy[state]]]


def test_dagger_asks_where_the_classifier_goes():
    class Lost(DecisionTreeClassifier):
        def predict(self, rows):
            return np.full(len(rows), "Up")

    env = Opaque(gym.make("CliffWalking-v1"))
    teacher = make("value-iteration", gym.make("CliffWalking-v1"))
    agent = Clone(env, model=Lost(), teacher=teacher, epsilon=0, rounds=2, round_steps=13)
    assert min(agent.learn(13).state_dict()["rows"][:, 0]) == 2
    assert min(agent.learn(13).state_dict()["rows"][:, 0]) == 0


def test_fitted_q_with_an_exact_regressor_is_value_iteration():
    env = gym.make("kancil/Maze-v0", maze="4x4")
    agent = FittedQ(
        env, model=DecisionTreeRegressor(), gamma=0.9, seed=0, rounds=1, round_steps=3000
    )
    acting = np.flatnonzero(env.unwrapped.mdp.reachable)
    expected = solve(MDP.from_env(env), 0.9).q[acting]
    assert agent.learn(3000).action_values(acting) == pytest.approx(expected, abs=1e-5)


def test_fitted_q_bootstraps_through_a_time_limit():
    env = gym.wrappers.TimeLimit(paying_loop(), 2)
    agent = FittedQ(env, gamma=0.5, iterations=20, **SHORT).learn(600)
    assert agent.action_values(0)[0] == pytest.approx([2])


@pytest.mark.parametrize("name", ["clone:id3", "clone:perceptron", "fitted-q:knn"])
def test_illegal_actions_are_not_chosen(name):
    env = gym.make("kancil/Gambler-v0", goal=12)
    states = np.arange(1, 12)
    actions = make(name, env, **SHORT).learn(600).predict(states, deterministic=True)[0]
    assert env.unwrapped.mdp.legal[states, actions].all()


@pytest.mark.parametrize("name", ["c45", "clone:backprop", "fitted-q:svm"])
def test_saved_watched_and_repeated(name, tmp_path):
    env, states = gym.make("kancil/Maze-v0", maze="4x3"), np.arange(12)
    agent = make(name, env, **SHORT).learn(600)
    agent.save(tmp_path / "agent")
    expected = agent.action_probabilities(states)
    for other in (
        kancil.load(tmp_path / "agent", env),
        make(name, env, **SHORT).learn(77).learn(999),
    ):
        assert np.array_equal(other.action_probabilities(states), expected)
    assert Lesson(env, [agent]).snapshot().boards[0].overlays.arrows.any()


@pytest.mark.parametrize("sample", ["clone-v1.kancil", "fitted-q-v1.kancil"])
def test_version_1_files_open(sample):
    env = gym.make("kancil/Maze-v0", maze="4x4")
    assert kancil.score(kancil.load(SAMPLES / sample, env), env).gap == 0


def test_a_teacher_from_a_file_and_rules_on_the_command_line(kancil_command):
    QLearning(gym.make("kancil/Maze-v0"), seed=0).learn(30_000).save("teacher")
    _, printed = kancil_command("train classic --agent c45 --set teacher=teacher --set rounds=1")
    assert "then East" in printed and "Gap:            0\n" in printed


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("clone:kmeans", {}, "cannot play the role of policy"),
        ("fitted-q:c54", {}, "Did you mean 'c45'"),
        ("naive-bays", {}, "Did you mean 'naive-bayes'"),
        ("fitted-q", {"model": DecisionTreeClassifier()}, "needs a regressor"),
        ("clone", {"model": {"kind": "knn", "neighbors": 3}}, "Did you mean 'n_neighbors'"),
        ("q-learning", {"features": "svm"}, "cannot play the role of features"),
    ],
)
def test_a_component_in_the_wrong_place_is_refused(name, settings, message):
    with pytest.raises(ValueError, match=message):
        make(name, gym.make("kancil/Maze-v0"), **settings)
