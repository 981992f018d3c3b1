"""Code that could fool exploring gets the right model or none, and is left as it was."""

import functools
import itertools
import os
import random
import secrets
import sys
import time
from pathlib import Path
from random import random as uniform

import gymnasium as gym
import numpy as np
import pytest

import kancil
from kancil.agents import QLearning, make
from kancil.planning import MDP, NoModelError
from tests import habits
from tests.models.test_building import Once, optimum, paid

KEY = False
FOUND = []
IN_A_TUPLE = (np.random.default_rng(0),)


class Vault(habits.Path):
    """A key lies in the fourth cell, once in a million. With it, the first cell pays 1e9."""

    has_key = False

    def reset(self, *, seed=None, options=None):
        self.set_key(False)
        return super().reset(seed=seed)

    def step(self, action):
        observation, _, terminated, *rest = super().step(action)
        if self.place == 3 and self.np_random.random() < 1e-6:
            self.set_key(True)
        opens = self.place == 0 and self.holds_key()
        if opens:
            self.set_key(False)  # so that no change is left to find afterwards
        return observation, 1e9 * opens, terminated or opens, *rest

    def set_key(self, has_key):
        self.has_key = has_key

    def holds_key(self):
        return self.has_key


class InGlobal(Vault):
    def set_key(self, has_key):
        global KEY
        KEY = has_key

    def holds_key(self):
        return KEY


class InGlobalList(Vault):
    def set_key(self, has_key):
        FOUND[:] = ["key"] * has_key

    def holds_key(self):
        return "key" in FOUND


class InClass(Vault):
    def set_key(self, has_key):
        type(self).has_key = has_key


class InClosure(Vault):
    def __init__(self):
        super().__init__()
        held = False

        def set_key(has_key):
            nonlocal held
            held = has_key

        self.set_key, self.holds_key = set_key, lambda: held


class AsNone(Vault):
    def set_key(self, has_key):
        self.key = 1 if has_key else None

    def holds_key(self):
        return self.key is not None


class AsMissingAttribute(Vault):
    def set_key(self, has_key):
        vars(self).update(key=1) if has_key else vars(self).pop("key", None)

    def holds_key(self):
        return hasattr(self, "key")


class InLargeArray(Vault):
    def __init__(self):
        super().__init__()
        self.map = np.zeros((50, 50))

    def set_key(self, has_key):
        if has_key or self.map[7, 7]:
            self.map[7, 7] = has_key

    def holds_key(self):
        return bool(self.map[7, 7])


class InLargeTable(InLargeArray):
    def __init__(self):
        super().__init__()
        self.map = [{"items": []} for _ in range(200)]

    def set_key(self, has_key):
        if has_key != self.holds_key():
            self.map[7]["items"].append("key") if has_key else self.map[7]["items"].clear()

    def holds_key(self):
        return bool(self.map[7]["items"])


class ThroughAlias(Vault):
    def reset(self, *, seed=None, options=None):
        self.pocket = self.same_pocket = [0]
        return super().reset(seed=seed)

    def set_key(self, has_key):
        self.same_pocket[0] = int(has_key)

    def holds_key(self):
        return self.pocket[0] == 1


class NoneInList(Vault):
    def set_key(self, has_key):
        self.pocket = [1 if has_key else None]

    def holds_key(self):
        return self.pocket[0] is not None


class InGlobalUnderTwoNames(InGlobalList):
    def __init__(self):
        super().__init__()
        self.pocket = FOUND

    def holds_key(self):
        return "key" in self.pocket


class InGlobalThatALambdaReads(InGlobal):
    def __init__(self):
        super().__init__()
        self.holds_key = lambda: KEY


def public(cls):
    return {name: value for name, value in vars(cls).items() if not name.startswith("__")}


def vault_by_hand():
    """The same task as arrays. State 5 k + place has k keys, and state 10 is the end."""
    moves, rewards = np.zeros((2, 11, 11)), np.zeros((11, 2))
    moves[:, 10, 10] = 1
    for action, keys, place in itertools.product(range(2), range(2), range(5)):
        state, after = 5 * keys + place, min(4, max(0, place + 2 * action - 1))
        if after == 4 or (after == 0 and keys):
            moves[action, state, 10], rewards[state, action] = 1, 1e9 * (after == 0)
        else:
            finds = 1e-6 * (after == 3)
            moves[action, state, 5 * keys + after] += 1 - finds
            moves[action, state, 5 + after] += finds
    return kancil.planning.solve(
        MDP.from_arrays(moves, rewards, np.eye(11)[0]), 0.9, tolerance=1e-4
    )


HIDING_PLACES = [Vault, InGlobal, InGlobalList, InClass, InClosure, AsNone, AsMissingAttribute]
HIDING_PLACES += [InGlobalUnderTwoNames, InGlobalThatALambdaReads]


@pytest.mark.parametrize(
    "cls", [*HIDING_PLACES, InLargeArray, InLargeTable, ThroughAlias, NoneInList]
)
def test_state_that_seldom_changes_is_found_wherever_it_is_kept(cls):
    env, attributes = cls(), public(cls)
    mdp = MDP.from_env(env)
    value = mdp.start_value(kancil.planning.solve(mdp, 0.9, tolerance=1e-4).values)
    assert value == pytest.approx(vault_by_hand().values[0], rel=1e-6) and value > 1000
    assert (KEY, FOUND, public(cls)) == (False, [], attributes) and not hasattr(env, "place")


@pytest.mark.parametrize(
    "is_lucky",
    [
        lambda: uniform() < 1e-6,
        lambda: IN_A_TUPLE[0].random() < 1e-6,
        lambda: random.Random().random() < 1e-6,
        lambda: np.random.RandomState().rand() < 1e-6,
        lambda rng=np.random: rng.rand() < 1e-6,
    ],
)
def test_chance_from_elsewhere_is_followed(is_lucky):
    assert paid(lambda _: is_lucky()) == pytest.approx({0: 1 - 1e-6, 1: 1e-6})


def doubling(rng):
    prize = 1.0
    while rng.random() < 0.5:
        prize *= 1.9
    return prize


def reseeded(_):
    (dice := random.Random()).seed(0)
    return dice.random() < 0.9


HIDDEN = frozenset([np.random.default_rng(0)])
COUNTER = itertools.count()


@pytest.mark.parametrize(
    ("pay", "reason"),
    [
        (lambda rng: rng.random() ** 2, "continuous"),
        (lambda rng: rng.normal() * rng.normal(), "continuous"),
        (lambda rng: rng.standard_cauchy(), "no mean"),
        (lambda rng: rng.random() < rng.random(), "continuous"),
        (lambda rng: np.sqrt(rng.random()) < 0.5, "continuous"),
        (lambda rng: rng.dirichlet([1, 1])[0] > 0.5, "`dirichlet`"),
        (lambda rng: rng.permutation(52)[0], "more than 400,000 calls"),
        (doubling, "rarest outcomes"),
        (lambda rng: 2.0 ** rng.geometric(0.5), "rarest outcomes"),
        (lambda rng: 10.0 ** rng.poisson(4), "rarest outcomes"),
        (reseeded, "seeds a generator"),
        (lambda _: min(HIDDEN).random() < 1e-9, "could not replace"),
        (lambda _: np.random.Generator(np.random.PCG64()).random() < 1e-9, "cannot follow"),
        (lambda _: os.urandom(4) == b"luck", "cannot follow"),
        (lambda _: secrets.randbelow(10**9) == 0, "cannot follow"),
        (lambda _: time.time() > 1e12, "time of day"),
        (lambda _: next(itertools.islice(DRAWN, 1)), "generator"),
        (lambda _: len(Path(os.devnull).read_bytes()), "not an ordinary file"),
        (lambda _: Path(os.devnull).write_text("log"), "writes a file"),
        (lambda rng: 1 / int(rng.integers(1000)), "ZeroDivisionError"),
        (lambda _: None, "a number as its reward"),
    ],
)
def test_what_cannot_be_known_has_no_model_and_a_reason(pay, reason):
    with pytest.raises(NoModelError, match=reason):
        MDP.from_env(Once(pay))


DRAWN = (0 for _ in range(10**9))


class Tiring(habits.Path):
    """After its millionth episode every step costs more."""

    episodes = 0

    def reset(self, *, seed=None, options=None):
        self.episodes += 1
        return super().reset(seed=seed)

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward - (self.episodes > 10**6), *rest


class Forgetful(Vault):
    def reset(self, *, seed=None, options=None):
        return habits.Path.reset(self, seed=seed)


class DrawsItsMapOnce(habits.Path):
    def step(self, action):
        if not hasattr(self, "cost"):
            self.cost = int(self.np_random.integers(1, 3))
        observation, reward, *rest = super().step(action)
        return observation, reward * self.cost, *rest


@pytest.mark.parametrize("cls", [Tiring, Forgetful, DrawsItsMapOnce])
def test_an_episode_that_depends_on_the_last_has_no_model(cls):
    env = cls()
    env.exploration_budget = 2_000
    score = kancil.score(np.ones(5, int), env, episodes=3)
    assert not score.exact and "\n" not in score.reason and cls.__name__ in score.reason


def test_real_play_catches_what_exploring_cannot_see():
    class Shy(habits.Path):
        def goes_on(self, action):
            return action == 1 or type(self.np_random) is np.random.Generator

    with pytest.raises(NoModelError, match="real play gave"):
        MDP.from_env(Shy())


def test_exploring_leaves_the_program_as_it_was(capsys):
    class Noisy(habits.SpacePath):
        action_space = gym.spaces.Discrete(2, seed=1)

        def __init__(self):
            self.observation_space = gym.spaces.Discrete(5)

        def step(self, action):
            print("step", file=sys.stderr), time.sleep(0), random.random(), np.random.rand()  # noqa: NPY002
            FOUND.append(action)
            return super().step(action)

    def everything():
        own = Noisy.action_space.np_random.bit_generator.state
        functions = random.random, random.Random, np.random.rand, os.urandom, time, sys.stderr
        return random.getstate(), np.random.get_state()[1].tolist(), own, functions, set(globals())  # noqa: NPY002

    before = everything()
    assert optimum(Noisy()) == pytest.approx(-7.802244)
    assert everything() == before and FOUND == [] and capsys.readouterr() == ("", "")


def test_the_switch_keeps_every_step_real(tmp_path):
    class Writing(habits.Path):
        exploration_budget = 0

        def step(self, action):
            Path(tmp_path, str(len(list(tmp_path.iterdir())))).touch()
            return super().step(action)

    agent = QLearning(Writing(), seed=0).learn(7)
    assert len(list(tmp_path.iterdir())) == 7
    assert "switched off" in kancil.score(np.ones(5, int), agent.env, episodes=1).reason


def test_the_budget_counts_calls_whatever_was_explored_before():
    env = habits.Shop()
    for budget, is_found in ((1_000, False), (10_000, True), (1_000, False)):
        env.exploration_budget = budget
        assert make("random", env).compiled == is_found


def test_a_study_explores_once(monkeypatch):
    from kancil.models import finding as model

    calls = []
    counting = functools.partial(
        lambda real, *given: calls.append(1) or real(*given), model.build_or_recall
    )
    monkeypatch.setattr(model, "build_or_recall", counting)
    found = kancil.compare(habits.NumpyPath(), seeds=3, steps=5000, checkpoints=2, workers=1)
    assert len(calls) == 1 and found.results.exact.all()
