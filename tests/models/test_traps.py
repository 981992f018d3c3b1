"""Ordinary code that tempts a model builder to a false "exact", or to do harm.

Each `value` is the worth of always playing action 1 at gamma 0.9, worked out by hand.
"""

import ctypes
import datetime
import functools
import json
import logging
import math
import os
import random
import sqlite3
import subprocess
import sys
import threading
import time
import warnings
from collections import deque
from pathlib import Path
from types import ModuleType

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv, blackjack
from gymnasium.spaces import Discrete
from numpy.random import rand

import kancil
from kancil.agents import QLearning, make
from kancil.planning import MDP, NoModelError, evaluate_policy
from tests.models.test_building import optimum

DEEP = 0.9**14


class Chest(gym.Env):
    """Action 1, `depth` times in a row, opens the chest. Random play does not get far."""

    observation_space, action_space = Discrete(16), Discrete(3)

    def __init__(self, prize=None, depth=15):
        self.depth = depth
        if prize:
            self.prize = prize

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.run = self.steps = 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        self.run = self.run + 1 if action == 1 else 0
        opens = self.run == self.depth
        return self.run, float(self.prize(self)) if opens else 0.0, opens, self.steps >= 40, {}


def value_of(env):
    mdp = MDP.from_env(env)
    return mdp.start_value(evaluate_policy(mdp, np.ones(mdp.n_states, int), 0.9))


def counted_loop(env):
    hits = 0
    while random.random() < 0.3:
        hits += 1
    return {5: 1000, 6: 5000}.get(hits, 0)


def loop_that_collects(env):
    rejected = set()
    while (drawn := random.randrange(4)) > 1:
        rejected.add(drawn)
    return len(rejected) == 2


def shuffled_rows(env):
    random.shuffle(cards := np.array([[1, 0], [9, 0]]))  # it swaps views, so the first row stays
    return cards[0, 0]


def through_json(env):
    try:
        return json.loads(json.dumps(random.random())) < 0.25
    except TypeError:
        return 1


def keyed_by_text(env):
    print(key := f"{env.steps}")
    return {"15": 100}.get(key, 0)


@pytest.mark.parametrize(
    ("prize", "value"),
    [
        (lambda _: isinstance(u := random.random(), float) and u < 0.001, 0.001),
        (lambda _: type(u := random.random()) is float and 0.5 < u < 0.501, 0.001),
        (lambda _: np.isscalar(u := random.random()) and u < 0.001, 0.001),
        (lambda env: type(env.steps) is int, 1),
        (counted_loop, 4.2525),
        (lambda env: {"15": 100}.get(str(env.steps), 0), 100),
        (lambda env: {"15": 100}.get("%s" % env.steps, 0), 100),  # noqa: UP031
        (keyed_by_text, 100),
        (lambda env: np.digitize(env.np_random.random(), [0.7, 0.2]), 0.9),
        (lambda env: np.searchsorted([0.2, 0.7], env.np_random.random(), side="right"), 1.1),
        (shuffled_rows, 1),
        (lambda _: np.random.uniform(1, 0) < 0.25, 0.25),  # noqa: NPY002
    ],
)
def test_a_deep_trap_gets_its_true_value(prize, value):
    assert value_of(Chest(prize)) == pytest.approx(value * DEEP, rel=1e-9)


def torch_draw(env):
    import torch

    return torch.rand(1).item() < 1e-3


def local_clock(env):
    from time import time as now

    return now() > 1e12


def threaded(env):
    (thread := threading.Thread(target=int)).start()
    return thread.join() or 1


@pytest.mark.parametrize(
    ("prize", "reason"),
    [
        (torch_draw, "generator"),
        (through_json, "real numbers"),
        (loop_that_collects, "calls"),
        (lambda env: env.np_random.choice([1, 2, 3], p=[0.3333] * 3), "do not sum to 1"),
        (lambda _: random.choices([1, 2, 3], [1, 1])[0], "number of weights"),
        (lambda _: random.choices([1, 2, 3], [2, -1, 1])[0], "negative weight"),
        (lambda env: env.np_random.normal(0, -1) < 0, "scale < 0"),
        (lambda env: env.np_random.uniform(1, 0) < 0, "ValueError"),
        (lambda _: f"{random.random():.3f}" == "0.500", "continuous"),
        (lambda _: time.localtime().tm_year > 3000, "time of day"),
        (lambda _: datetime.date.today().year > 3000, "time of day"),
        (lambda _: pd.Timestamp.now().year > 3000, "time of day"),
        (lambda _: pd.to_datetime("today").year > 3000, "time of day"),
        (lambda _: np.datetime64("now") > np.datetime64("3000"), "time of day"),
        (local_clock, "time of day"),
        (lambda _: os.getpid() == 0, "getpid"),
        (lambda _: ctypes.CDLL(None).rand() == 0, "ctypes"),
        (lambda _: subprocess.call([sys.executable, "-V"]), "runs a program|writes"),
        (lambda _: breakpoint() or 1, "debugger"),
        (lambda _: len(input()), "keyboard"),
        (threaded, "thread"),
    ],
)
def test_a_deep_trap_that_cannot_be_known_has_no_model(prize, reason):
    env = Chest(prize)
    env.exploration_budget = 3_000
    with pytest.raises(NoModelError, match=reason):
        MDP.from_env(env)


@pytest.mark.parametrize("is_compiled_first", [False, True])
def test_a_compiled_helper_is_followed_unless_it_draws(is_compiled_first):
    import numba

    draws = numba.njit(lambda: rand() < 1e-3)  # noqa: NPY002
    doubles = numba.njit(lambda x: np.abs(2 * x))
    if is_compiled_first:
        draws(), doubles(1)
    assert value_of(Chest(lambda env: doubles(env.run))) == pytest.approx(30 * DEEP)
    with pytest.raises(NoModelError, match="its own draws"):
        MDP.from_env(Chest(lambda _: draws()))
    assert draws() in (False, True)


COMPILED_DRAWS = """
import ctypes, random, numba, numpy as np
from numpy.random import rand

{setup}
HELD = [[numba.njit(lambda: {draw}() < 1e-6)]]

def prize(env):
    return (rand, np, random) and HELD[0][0]()
"""


@pytest.mark.parametrize("draw", ["rand", "np.random.rand", "random.random", "drand48"])
def test_a_compiled_draw_is_noticed_after_its_names_were_given_stand_ins(draw, monkeypatch):
    """The plain function is read first, and it names all that the compiled one does."""
    if draw == "drand48" and os.name != "posix":
        pytest.skip("it is a function of the C library")
    from_c = "drand48 = ctypes.CFUNCTYPE(ctypes.c_double)(('drand48', ctypes.CDLL(None)))"
    monkeypatch.setitem(sys.modules, "compiled_dice", dice := ModuleType("compiled_dice"))
    exec(COMPILED_DRAWS.format(draw=draw, setup=from_c if draw == "drand48" else ""), vars(dice))
    dice.prize(None)
    with pytest.raises(NoModelError, match="its own draws"):
        MDP.from_env(Chest(dice.prize))


def test_a_torch_generator_of_its_own_has_no_model():
    import torch

    env = Chest(lambda env: torch.rand(1, generator=env.dice).item() < 0.5)
    env.dice = torch.Generator()
    with pytest.raises(NoModelError, match="cannot see"):
        MDP.from_env(env)


class Talkative(Chest):
    """Its counter is only shown, in many ways."""

    def say(self, words):
        print(words.upper(), file=sys.stderr)

    def step(self, action):
        observation, reward, terminated, truncated, _ = super().step(action)
        message = f"step {self.steps:>3}"
        print(message, "of %s" % self.steps, self.steps, random.random())  # noqa: UP031
        self.say("step " + str(self.steps))
        logging.getLogger("chest").debug(f"{self.steps} at {datetime.datetime.now():%H:%M}")
        return observation, reward, terminated, truncated, {"note": f"{self.steps}"}


def test_text_that_is_only_shown_leaves_the_counter_out_of_the_state():
    mdp = MDP.from_env(Talkative(lambda _: 1))
    assert (mdp.n_states, mdp.time_limit) == (16, 40)


class Diary(gym.Env):
    """Action 1 ends the episode, so random play never comes to a late step."""

    observation_space = action_space = Discrete(2)

    def __init__(self, pages, write):
        self.pages, self.write = pages, write

    def reset(self, *, seed=None, options=None):
        self.count, self.log = 0, deque(range(self.pages))
        return 0, {}

    def step(self, action):
        self.write(self)
        self.count += 1
        return action, -1.0, bool(action), self.count > 300, {}


@pytest.mark.parametrize(
    "write", [lambda env: env.log.__setitem__(env.count, 7), lambda env: env.log.pop()]
)
def test_a_log_that_runs_out_at_a_late_step_is_a_crash(write):
    findings = kancil.check_env(Diary(300, write)).findings
    assert "limit-as-termination" not in [each.kind for each in findings]
    (crash,) = [each for each in findings if each.is_error]
    assert crash.kind == "crash" and crash.actions[:300] == [0] * 300
    with pytest.raises(NoModelError, match="IndexError"):
        MDP.from_env(Diary(300, write))
    assert value_of(Diary(301, write)) == -1


@pytest.mark.parametrize(
    "read",
    [
        lambda path: float(Path(path).read_text()),
        lambda path: pd.read_csv(path, header=None).iloc[0, 0],
        lambda path: np.loadtxt(path),
        lambda _: float(os.environ["KANCIL_TEST_PRICE"]),
        lambda _: float(os.getenv("KANCIL_TEST_PRICE")),
        lambda path: 1 + os.path.exists(path + ".2"),  # noqa: PTH110
    ],
)
def test_what_is_read_from_outside_is_part_of_the_model(read, tmp_path, monkeypatch):
    path = tmp_path / "price"
    env = Chest(lambda _: read(str(path)), depth=1)
    for price in (1, 2):
        for file in (path, path.with_suffix(f".{price}")):
            file.write_text(str(price))
        monkeypatch.setenv("KANCIL_TEST_PRICE", str(price))
        agent = QLearning(env, alpha=1.0, epsilon=1.0, seed=0) if price == 1 else agent  # noqa: F821
        assert value_of(env) == price and agent.learn(100).q[0, 1] == price and agent.compiled


def test_an_edit_to_gymnasiums_own_code_or_deck_is_followed(monkeypatch):
    env = gym.make("Blackjack-v1")
    assert optimum(env, 1) == pytest.approx(-0.043113, abs=1e-6)
    monkeypatch.setattr(blackjack, "deck", blackjack.deck[:-1])
    assert optimum(env, 1) == pytest.approx(-0.05177, abs=1e-5)
    monkeypatch.setattr(FrozenLakeEnv, "step", lambda self, action: (0, 3.0, True, False, {}))
    assert optimum(gym.make("FrozenLake-v1")) == 3


def test_a_learner_notices_reloaded_code():
    class Reloaded(Chest):
        def prize(self, _):
            return 1

    agent = QLearning(Reloaded(depth=1), alpha=1.0, epsilon=1.0, seed=0).learn(100)
    Reloaded.prize.__code__ = (lambda self, _: 2).__code__
    assert agent.learn(100).q[0, 1] == 2


@functools.cache
def quality(arm):
    return random.random()


@functools.lru_cache
def distance(env):
    return env.steps % 2


def test_a_cache_holds_what_it_held():
    env = Chest(lambda _: random.random() < quality(1), depth=1)
    assert "cache of `quality`" in kancil.score(make("random", env), env, episodes=1).reason
    quality.cache_clear()
    with pytest.raises(NoModelError, match="a random draw in the cache"):
        MDP.from_env(env)
    assert quality.cache_info().currsize == 0
    drawn = quality(1)
    assert value_of(env) == pytest.approx(drawn) and quality(1) == drawn
    with pytest.raises(NoModelError, match="depend on the state"):
        MDP.from_env(Chest(distance, depth=2))


FRAME = pd.DataFrame({"prizes": [0]})


def insert_a_row(env):
    with sqlite3.connect(env.path) as log:
        log.execute("create table if not exists prizes(x)")
    return 1


def save_a_tensor(env):
    import torch

    return torch.save(torch.ones(1), env.path) or 1


def plot_a_point(env):
    import matplotlib.pyplot as plt

    return plt.figure("chest").add_subplot().plot([1]) and 1


def change_a_frame(env):
    FRAME.loc[0, "prizes"] += 1
    return 1


@pytest.mark.parametrize("prize", [insert_a_row, save_a_tensor, plot_a_point, change_a_frame])
def test_an_effect_outside_comes_only_from_real_steps(prize, tmp_path):
    import matplotlib.pyplot as plt

    def effects():
        return list(tmp_path.iterdir()), plt.get_figlabels(), FRAME.to_dict()

    env, before = Chest(prize, depth=1), effects()
    env.path = tmp_path / "log"
    agent = QLearning(env, seed=0)
    assert not agent.compiled and effects() == before
    agent.learn(8)
    assert effects() != before
    plt.close("chest")


def test_a_figure_on_the_environment_is_not_opened_again():
    import matplotlib.pyplot as plt

    env = Chest(lambda _: 1)
    env.figure, before = plt.figure(), plt.get_fignums()
    assert value_of(env) == pytest.approx(DEEP) and plt.get_fignums() == before
    plt.close(env.figure)


def test_logging_and_a_record_fill_as_a_log_does(caplog):
    class Proud(Chest):
        def __init__(self):
            super().__init__(lambda _: 1, depth=2)
            self.best = -math.inf

        def step(self, action):
            result = super().step(action)
            self.best = max(self.best, self.steps)
            return result

    assert QLearning(env := Proud(), seed=0).learn(50) and env.best > 1
    env = Chest(lambda _: logging.getLogger("chest").info("opened") or 1, depth=1)
    agent = QLearning(env, seed=0).learn(50)
    assert agent.compiled
    caplog.set_level(logging.INFO)
    assert kancil.score(agent, env).exact and not caplog.records
    assert not agent.learn(50).compiled and caplog.records


def test_other_threads_are_left_alone(caplog, tmp_path, capsys):
    stop, turns = threading.Event(), []

    def work():
        while not stop.wait(0.001):
            (
                logging.getLogger("other").warning("turn"),
                print("turn"),
                warnings.warn("turn", stacklevel=1),
            )
            (tmp_path / "file").write_text(str(random.random() + time.time()))
            turns.append(1)

    with warnings.catch_warnings(record=True, action="always") as warned:
        (thread := threading.Thread(target=work)).start()
        try:
            with pytest.raises(NoModelError):
                MDP.from_env(Chest(lambda env: env.np_random.permutation(7)[0] / 0))
        finally:
            stop.set(), thread.join()
    assert len(turns) == len(caplog.records) == len(warned) == capsys.readouterr().out.count("turn")
    assert turns


def test_a_crash_inside_numpy_is_placed_on_the_users_line():
    def prize(env):
        return env.np_random.choice(3, p=[0.3333] * 3)

    (crash,) = [each for each in kancil.check_env(Chest(prize, depth=1)).findings if each.is_error]
    assert "(test_traps.py, line" in crash.message


def test_a_normaliser_is_no_fault_and_its_count_is_named_soon():
    env = gym.wrappers.NormalizeReward(Diary(301, lambda _: None))
    check = kancil.check_env(env)
    assert not any(each.is_error for each in check.findings) and "Normalize" in check.notes[0]
    with pytest.raises(NoModelError, match=r"model: the variable `return_rms"):
        MDP.from_env(gym.wrappers.NormalizeReward(gym.make("CliffWalking-v1")))


def test_normalised_rewards_are_sampled():
    env = gym.wrappers.NormalizeReward(gym.make("FrozenLake-v1"))
    env.exploration_budget = 2_000
    assert not kancil.score(QLearning(env, seed=0).learn(10), env, episodes=2).exact

    def changes_type(env):
        env.mean = np.float64(0.5)
        return 1

    (env := Chest(changes_type, depth=1)).mean = np.zeros(())
    assert value_of(env) == 1


def test_a_failure_of_the_builder_is_a_reason_and_no_crash(monkeypatch):
    monkeypatch.setattr("kancil.models.builder.pipeline.quotient", None)
    score = kancil.score(np.ones(16, int), Chest(lambda _: 7, depth=1), episodes=2)
    assert not score.exact and score.value == 7 and "builder failed" in score.reason


def test_a_rare_way_to_reset_that_reads_a_rare_state_is_found():
    class Remembering(Chest):
        def reset(self, *, seed=None, options=None):
            gym.Env.reset(self, seed=seed)
            is_kept = self.np_random.integers(200) == 77 and getattr(self, "run", 0) == 13
            self.run, self.steps = int(is_kept), 0
            return self.run, {}

    with pytest.raises(NoModelError, match="afresh"):
        MDP.from_env(Remembering(lambda _: 1))


class Ladder(gym.Env):
    """Action 1 climbs, and 0 falls. At the top `pay` is paid, and after three times it ends."""

    observation_space, action_space = gym.spaces.Discrete(80), gym.spaces.Discrete(2)

    def __init__(self, pay):
        self.pay, self.shelf = pay, gym.spaces.Box(0, 1)

    def reset(self, *, seed=None, options=None):
        self.rung, self.climbs, self.free = 0, 0, set()
        return 0, {}

    def step(self, action):
        self.rung, reward = (self.rung + 1) * action, 0.0
        if self.rung == 20:
            reward, self.rung, self.climbs = float(self.pay(self)), 0, self.climbs + 1
        return 20 * self.climbs + self.rung, reward, self.climbs == 3, False, {}


def from_a_space(env):
    env.shelf.high[0] += 1
    return env.shelf.high[0]


def from_a_set(env):
    """A set remembers where its last `pop` ended."""
    env.free |= {8 * env.climbs + 1, 3}
    return env.free.pop()


@pytest.mark.parametrize("pay", [from_a_space, from_a_set])
def test_state_that_kancil_cannot_see_shows_where_random_play_never_comes(pay):
    with pytest.raises(NoModelError, match="real play gave"):
        MDP.from_env(Ladder(pay))


def test_a_count_in_gymnasiums_own_metadata_is_state_and_is_put_back():
    def counted(env):
        env.metadata["visits"] = min(env.metadata.get("visits", 0) + 1, 2)
        return env.metadata["visits"]

    with pytest.raises(NoModelError, match="does not start afresh"):
        MDP.from_env(Ladder(counted))
    assert "visits" not in gym.Env.metadata


def test_an_edit_to_the_bounds_of_a_space_is_followed():
    env = Ladder(lambda env: env.shelf["prices"].high[1000])
    env.shelf = gym.spaces.Dict(prices=gym.spaces.Box(0, 1, (2000,)))
    agent = make("value-iteration", env, gamma=1)
    assert kancil.score(agent, env, gamma=1).value == 3
    env.shelf["prices"].high[1000] = 5
    assert kancil.score(agent, env, gamma=1).value == 15
