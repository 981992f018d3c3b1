"""Classes that are not Gymnasium's. Each ladder pays 1 on its third step up: 0.99² at best."""

import enum
import json
import threading

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from typer.testing import CliRunner

import kancil
from kancil.checking import check_env
from kancil.cli import app, options
from kancil.inspection.api import as_env, numbering_note
from kancil.inspection.copies import copy_env, is_shared
from kancil.planning import MDP, solve


def optimum(env, gamma=0.99):
    mdp = MDP.from_env(env)
    return mdp.start_value(solve(mdp, gamma).values)


class Ladder:
    up = 1

    def reset(self):
        self.rung = 0
        return self.seen()

    def seen(self):
        return self.rung

    def step(self, action):
        self.rung = self.rung + 1 if action == self.up else 0
        return self.seen(), float(self.rung == 3), self.rung == 3


def ladder(**attributes):
    return type("Ladder", (Ladder,), attributes)()


class Way(enum.Enum):
    DOWN, UP = -1, 1


class Place:
    def __init__(self, rung):
        self.rung = rung


@pytest.mark.parametrize(
    "attributes",
    [
        {"n_actions": 2},
        {"nA": np.int64(2)},
        {"action_space": 2},
        {"action_space": np.array([5, 7]), "up": 7, "observation_space": np.zeros(4)},
        {"action_space": Discrete(2)},
        {"actions": ["down", "up"], "up": "up"},
        {"actions": ["down", "up"], "up": 1},
        {"actions": ["down", "up"], "up": "up", "n_actions": 2},
        {"actions": {"down": 3, "up": 4}, "up": 4},
        {"actions": {"down", "up"}, "up": "up"},
        {"actions": Way, "up": Way.UP},
        {"actions": lambda self: [(0, -1), (0, 1)], "up": (0, 1)},
    ],
)
def test_actions_come_from_the_usual_attributes(attributes):
    assert optimum(ladder(**attributes)) == pytest.approx(0.9801)


@pytest.mark.parametrize(
    "seen",
    [
        lambda self: (self.rung, self.rung > 1),
        lambda self: [self.rung, 0.5],
        lambda self: np.eye(4)[self.rung],
        lambda self: {"rung": self.rung, "word": "ab"[self.rung % 2]},
        lambda self: "abcd"[self.rung],
        lambda self: (1,) * self.rung,
        lambda self: Place(self.rung),
        lambda self: "terminal" if self.rung == 3 else [self.rung, 0],
        lambda self: None if self.rung == 3 else self.rung,
    ],
)
def test_observations_of_any_form_are_solved_learned_and_not_blamed(seen):
    env = ladder(n_actions=2, seen=seen)
    agent = kancil.agents.QLearning(env, seed=0).learn(3_000)
    score = kancil.score(agent, env)
    assert score.exact and (score.value, score.optimum) == pytest.approx((0.9801, 0.9801))
    assert check_env(env).findings == []


class RewardFirst(Ladder):
    n_actions = 2

    def step(self, action):
        state, reward, done = super().step(action)
        return reward, state, done


class DoneSecond(RewardFirst):
    def step(self, action):
        state, reward, done = Ladder.step(self, action)
        return state, done, reward


class FourthIsAFlag(RewardFirst):
    def step(self, action):
        state, reward, done = Ladder.step(self, action)
        return state, reward, done, action == 1


class Underscores(gym.Env):
    observation_space, action_space, up = Discrete(4), Discrete(2), 1
    _reset, _step, seen = Ladder.reset, Ladder.step, Ladder.seen


@pytest.mark.parametrize("cls", [RewardFirst, DoneSecond, FourthIsAFlag, Underscores])
def test_other_forms_of_step(cls):
    env = as_env(cls())
    env.reset(seed=0)
    assert [env.step(1)[:4] for _ in range(3)] == [
        (1, 0, False, False),
        (2, 0, False, False),
        (3, 1, True, False),
    ]
    assert optimum(env) == pytest.approx(0.9801)


def test_actions_that_change_with_the_state_are_not_taken_for_all_of_them():
    env = ladder(rung=0, actions=lambda self: [0, 1, 2][: 2 + bool(self.rung)])
    with pytest.raises(ValueError, match="change from state to state"):
        as_env(env)
    assert as_env(env, actions=3).action_space == Discrete(3)


def test_the_numbers_of_words_are_told():
    assert "0 is down, 1 is up" in numbering_note(as_env(ladder(up="up"), "down, up"))
    assert numbering_note(as_env(ladder(), 2)) is None


def test_solving_for_several_values_tells_the_numbers_once(tmp_path):
    (tmp_path / "toll.py").write_text(
        "class Toll:\n"
        "    actions = ['stay', 'go']\n"
        "    def __init__(self, fee=1): self.fee = fee; print('made')\n"
        "    def reset(self): return 0\n"
        "    def step(self, action): return 0, self.fee * (action == 'go'), True\n"
    )
    with options.until_the_end:
        words = ["solve", str(tmp_path / "toll.py"), "--env-arg", "fee=1,2", "--json"]
        printed = CliRunner().invoke(app, words, catch_exceptions=False)
    assert printed.stderr.count("0 is stay, 1 is go") == 1
    assert [each["start_value"] for each in json.loads(printed.stdout)["answers"]] == [1, 2]


def test_one_that_must_not_be_explored_is_not_stepped():
    steps = []
    as_env(ladder(n_actions=2, exploration_budget=0, step=lambda self, a: steps.append(a)))
    assert steps == []


class Table:
    def __init__(self):
        self.dice = np.random.RandomState()


class Guess(gym.Env):
    observation_space = action_space = Discrete(5)

    def __init__(self):
        self.table = Table()

    def __getattr__(self, name):
        return getattr(self.table, name)

    def reset(self):
        self.face = self.dice.randint(5)
        return self.face

    def step(self, action):
        return self.face, float(action == self.face), True, {}


class NewGuess(Guess):
    def reset(self, *, seed=None, options=None):
        return super().reset(), {}

    def step(self, action):
        return self.face, float(action == self.face), True, False, {}


@pytest.mark.parametrize("cls", [Guess, NewGuess])
def test_a_class_that_delegates_is_copied_and_is_unseeded_rather_than_leaky(cls):
    assert optimum(cls()) == pytest.approx(1)
    assert [each.kind for each in check_env(cls()).findings] == ["unseeded"]


@pytest.mark.parametrize("make", [threading.Lock, threading.RLock])
def test_a_copy_has_a_lock_of_its_own_unless_the_lock_is_held(make):
    inner = ladder(n_actions=2)
    inner.lock = make()
    env = as_env(inner)
    assert copy_env(env).inner.lock is not inner.lock
    assert optimum(env) == pytest.approx(0.9801)
    with inner.lock:
        assert is_shared(copy_env(env), env)


class ThreeBugs(gym.Env):
    observation_space, action_space, exploration_budget = Discrete(2), Discrete(2), 0

    def reset(self, *, seed=None, options=None):
        self.rung = 0
        return 0, {}

    def step(self, action):
        self.rung += action
        reward = np.nan if self.rung == 3 else 1 / (4 - int(self.rung))
        return self.rung, reward, False, False, {}


def test_real_play_goes_on_past_an_observation_outside_the_space():
    kinds = {each.kind for each in check_env(ThreeBugs()).findings}
    assert {"outside-space", "bad-reward", "crash"} <= kinds


def test_a_bandit_that_shows_nothing():
    class Coins:
        n_actions = 2

        def reset(self):
            pass

        def step(self, action):
            reward = 3.0 * action
            return reward, True

    assert optimum(as_env(Coins())) == pytest.approx(3)
