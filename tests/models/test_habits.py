"""Habits of published environments, which must not cost them their model."""

import copy
import datetime
import heapq
import itertools
import math
import random
import sys
import uuid

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.spaces import Box, Discrete
from scipy import stats

import kancil
from kancil.agents import QLearning, make
from kancil.models.builder import pipeline
from kancil.planning import MDP, NoModelError, solve
from tests import habits, large
from tests.models.test_building import Once, evenly, optimum, paid
from tests.toys import Opaque

DAYS = 12
DISCOUNTED_DAYS = (1 - 0.99**DAYS) / 0.01


class Cafe(gym.Env):
    """`reset` draws every day's guests. Opening earns the guests less 1."""

    observation_space, action_space = Discrete(DAYS + 1), Discrete(2)

    def __init__(self, draw):
        self.draw = draw

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.day, self.guests = 0, self.draw(self.np_random)
        return 0, {}

    def step(self, is_open):
        reward = is_open * (self.guests[self.day] - 1)
        self.day += 1
        return self.day, reward, self.day == DAYS, False, {}


def test_looking_far_ahead_for_an_endless_counter_leaves_no_trace(monkeypatch):
    """A much later day has no guests, and raises. The real days still have theirs drawn late."""
    monkeypatch.setattr(pipeline, "FIRST_DIAGNOSIS", 100)
    found = optimum(Cafe(lambda rng: rng.integers(4, size=DAYS)))
    assert found == pytest.approx(0.5 * DISCOUNTED_DAYS)


@pytest.mark.parametrize(
    ("draw", "mean"),
    [
        (lambda rng: rng.integers(4, size=DAYS), 1.5),
        (lambda rng: rng.poisson(np.full(DAYS, 2.0)), 2),
        (lambda rng: rng.choice([0, 5], DAYS, p=[0.5, 0.5]).tolist(), 2.5),
        (lambda _: [random.randint(1, 3) for _ in range(DAYS)], 2),
        (lambda _: np.maximum(2 * np.random.randint(0, 3, DAYS), 1), 7 / 3),  # noqa: NPY002
        (lambda rng: 4 * (rng.random(DAYS) < 0.5), 2),
        (lambda rng: rng.uniform(0, 5, DAYS).astype(int), 2),
        (lambda rng: rng.normal(3, 1, DAYS), 3),
        (lambda rng: rng.integers(4, size=DAYS).copy(), 1.5),
        (lambda rng: list(rng.integers(4, size=DAYS)), 1.5),
        (lambda rng: rng.integers(4, size=DAYS) + np.full(DAYS, 2), 3.5),
        (lambda _: random.choices([1, 5], weights=[3, 1], k=DAYS), 2),
    ],
)
def test_a_draw_that_is_made_ahead_is_made_when_it_is_read(draw, mean):
    mdp = MDP.from_env(env := Cafe(draw))
    assert not mdp.hides_state and optimum(env) == pytest.approx((mean - 1) * DISCOUNTED_DAYS)


def test_a_draw_that_is_shown_first_is_kept_until_it_is_used():
    class Booked(Cafe):
        observation_space = Discrete(4)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            return self.guests[0], {}

        def step(self, is_open):
            _, *rest = super().step(is_open)
            return self.guests[self.day], *rest

    mdp = MDP.from_env(Booked(lambda rng: rng.integers(4, size=DAYS + 1)))
    assert mdp.reachable.sum() == 4 * DAYS
    assert mdp.start_value(solve(mdp, 0.99).values) == pytest.approx(0.75 * DISCOUNTED_DAYS)


def test_a_draw_that_something_has_looked_at_is_hidden_state():
    def draw(rng):
        guests = rng.integers(4, size=2)
        return [guests.sum()] * DAYS

    assert MDP.from_env(Cafe(draw)).hides_state


class Year(gym.Env):
    """`reset` draws a year, and `pay` reads it by the clock, which is not observed."""

    observation_space = action_space = Discrete(1)
    exploration_budget = 3_000

    def __init__(self, pay, days=365, size=365):
        self.pay, self.days, self.size = pay, days, size

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.day, self.guests = 0, self.np_random.integers(3, size=self.size)
        return 0, {}

    def step(self, _):
        reward = self.pay(self.guests, self.day)
        self.day += 1
        return 0, reward, False, self.day >= self.days, {}


@pytest.mark.parametrize(
    ("pay", "size", "mean"),
    [
        (lambda guests, day: guests[day], 365, 1),
        (lambda guests, day: guests[day + 1] * guests[day + 1], 366, 5 / 3),
        (lambda guests, day: guests[day, 0] * guests[day][1], (365, 2), 1),
    ],
)
def test_an_array_that_only_the_clock_reads_is_a_new_draw_in_each_step(pay, size, mean):
    mdp = MDP.from_env(env := Year(pay, size=size))
    assert (mdp.n_states, mdp.time_limit) == (1, 365)
    assert optimum(env) == pytest.approx(100 * mean)


@pytest.mark.parametrize("copied", [copy.copy, copy.deepcopy])
@pytest.mark.parametrize("is_a_list", [False, True])
def test_a_copy_of_a_draw_is_the_same_draw(copied, is_a_list):
    class Twice(Year):
        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            drawn = list(self.guests) if is_a_list else self.guests
            self.guests = drawn, copied(drawn)
            return 0, {}

    env = Twice(lambda both, day: both[0][day] * both[1][day], 2, 2)
    assert kancil.score(lambda _: 0, env).episode_return == pytest.approx(2 * 5 / 3)


def test_a_clock_that_reads_an_array_may_also_terminate():
    class Closing(Year):
        def step(self, action):
            return *super().step(action)[:2], self.day == len(self.guests), False, {}

    mdp = MDP.from_env(Closing(lambda guests, day: guests[day]))
    assert mdp.start_value(solve(mdp, 1).values) == pytest.approx(365)


def test_a_list_that_a_library_refuses_does_not_cost_the_counter():
    class Heaped(Year):
        def reset(self, *, seed=None, options=None):
            self.day, self.heap = 0, [0, 1]
            return 0, {}

        def step(self, _):
            self.day += 1
            heapq.heappush(self.heap, 1)
            return 0, heapq.heappop(self.heap), False, False, {}

    assert kancil.score(lambda _: 0, Heaped(None)).value == pytest.approx(99)


def test_an_element_that_is_read_again_or_is_not_there_is_no_new_draw():
    assert MDP.from_env(Year(lambda guests, day: guests[day] * guests[day + 1], 3, 4)).hides_state
    with pytest.raises(NoModelError, match="IndexError"):
        MDP.from_env(Year(lambda guests, day: guests[day], 4, 3))

    class DrawnOnce(Year):
        guests = None

        def reset(self, *, seed=None, options=None):
            if self.guests is None:
                super().reset(seed=seed)
            self.day = 0
            return 0, {}

    with pytest.raises(NoModelError, match="afresh"):
        MDP.from_env(DrawnOnce(lambda guests, day: guests[day], 3, 3))


class Hurried(gym.Env):
    """A line of cells. As in MiniGrid, the clock only scales the last reward."""

    action_space = Discrete(2)

    def __init__(self, cells=30, limit=400):
        self.cells, self.limit, self.observation_space = cells, limit, Discrete(cells)

    def reset(self, *, seed=None, options=None):
        self.cell = self.clock = 0
        return 0, {}

    def step(self, action):
        self.clock += 1
        self.cell = max(0, self.cell + 2 * action - 1)
        is_home = self.cell == self.cells - 1
        reward = 1 - 0.9 * self.clock / self.limit if is_home else 0
        return self.cell, reward, is_home, self.clock >= self.limit, {}


def test_only_the_steps_that_read_the_clock_are_run_for_each_period():
    env = Hurried()
    env.exploration_budget = 1_000  # a state for each period would take 20,000 calls
    assert optimum(env) == pytest.approx(0.99**28 * (1 - 0.9 * 29 / 400))
    short = Hurried(4, 9)
    fast, real = (make("random", e, seed=0).learn(30_000) for e in (short, Opaque(short)))
    assert fast.compiled and set(fast.episodes.returns) == set(real.episodes.returns)
    assert stats.ks_2samp(fast.episodes.returns, real.episodes.returns).pvalue > 0.001


def test_a_clock_that_terminates_or_is_observed_gives_a_finite_horizon():
    class Closing(habits.Shop):
        def reset(self, *, seed=None, options=None):
            self.day = 0
            return super().reset(seed=seed)

        def step(self, order):
            self.day += 1
            return *super().step(order)[:2], self.day >= 5, False, {}

    env = Closing()
    env.exploration_budget = 30_000
    plan = kancil.planning.backward_induction(shop := MDP.from_env(habits.Shop()), 5)
    assert optimum(env, 1) == pytest.approx(shop.start_value(plan.values[0]))
    lake = gym.make("FrozenLake-v1", max_episode_steps=10)
    plan = kancil.planning.backward_induction(MDP.from_env(lake), 10)
    assert optimum(gym.wrappers.TimeAwareObservation(lake), 1) == pytest.approx(plan.values[0][0])


@pytest.mark.parametrize(
    ("pay", "mean", "is_compiled"),
    [
        (lambda rng: rng.normal(-1, 2), -1, True),
        (lambda rng: float(3 * rng.normal(5, 1) - rng.normal() + rng.random()), 15.5, True),
        (lambda rng: rng.integers(3) * random.uniform(2, 4) - rng.exponential(2), 1, True),
        (lambda rng: max(rng.normal(), 0), stats.norm.pdf(0), False),
        (lambda rng: min(rng.gamma(2, 3), 4), 6 - 10 * math.exp(-4 / 3), False),
        (lambda rng: rng.lognormal(0, 0.5), math.exp(0.125), False),
    ],
)
def test_planners_get_the_mean_reward_and_learners_its_noise(pay, mean, is_compiled):
    assert optimum(Once(pay)) == pytest.approx(mean, rel=1e-9)
    fast, real = (make("random", e, seed=1).learn(2000) for e in (Once(pay), Opaque(Once(pay))))
    assert fast.compiled == is_compiled
    assert stats.ks_2samp(fast.episodes.returns, real.episodes.returns).pvalue > 0.001


def capped(law, most=2):
    return {**{k: law.pmf(k) for k in range(most) if law.pmf(k)}, most: law.sf(most - 1)}


def below(chance):
    return {0: 1 - chance, 1: chance}


FROZEN = stats.poisson(1.5)
# fmt: off
LAWS = [
    (lambda _: min(stats.poisson.rvs(1.5), 2), capped(stats.poisson(1.5))),
    (lambda _: min(FROZEN.rvs(), 2), capped(stats.poisson(1.5))),
    (lambda _: stats.binom.rvs(2, 0.5, loc=1, size=1)[0], {1: 0.25, 2: 0.5, 3: 0.25}),
    (lambda _: stats.norm(1, 2).rvs() < 0, below(stats.norm.cdf(-0.5))),
    (lambda _: stats.expon.rvs(scale=2) > 1, below(math.exp(-0.5))),
    (lambda rng: min(rng.negative_binomial(2, 0.5), 2), {0: 0.25, 1: 0.25, 2: 0.5}),
    (lambda rng: rng.hypergeometric(2, 3, 2), {0: 0.3, 1: 0.6, 2: 0.1}),
    (lambda rng: round(rng.gamma(2, 0.5)) == 0, below(1 - 2 / math.e)),
    (lambda rng: int(rng.exponential(2)) == 0, below(1 - math.exp(-0.5))),
    (lambda rng: np.round(rng.lognormal(0, 0.3)) == 0, below(stats.norm.cdf(math.log(0.5) / 0.3))),
    (lambda rng: np.clip(rng.normal(), -1, 1) == 1, below(stats.norm.sf(1))),
    (lambda rng: np.clip(rng.normal(), a_min=None, a_max=1) == 1, below(stats.norm.sf(1))),
    (lambda _: random.triangular(0, 2, 1) < 0.5, below(0.125)),
    (lambda _: float(random.random()) < 0.3, below(0.3)),
    (lambda rng: abs(rng.normal()) < 1, below(math.erf(0.5**0.5))),
    (lambda rng: rng.choice([[1, 2], [3, 5]], axis=1)[1], evenly([3, 5])),
    (lambda rng: rng.choice(3, 2, replace=False, shuffle=False)[0], evenly([0, 1])),
    (lambda rng: rng.permutation([[1, 2], [3, 5]], axis=1)[1, 0], evenly([3, 5])),
    (lambda rng: rng.integers(254, 256, 1, dtype=np.uint8) + 1, evenly([255, 0])),
    (lambda rng: rng.random(dtype=np.float32) < 0.25, below(0.25)),
    (lambda rng: Box(1, 3, (1,), int, seed=rng).sample()[0], evenly([1, 2, 3])),
]
# fmt: on


@pytest.mark.parametrize(("pay", "expected"), LAWS)
def test_more_laws(pay, expected):
    assert paid(pay) == pytest.approx(expected, rel=1e-9)


class Tank(gym.Env):
    """A tenth at a time makes both 0.3 and 0.30000000000000004. Each tenth let out earns 1."""

    action_space = Discrete(3)

    def __init__(self, dtype, mark=None):
        self.observation_space, self.mark = Box(0, 1, (1,), dtype), mark

    def seen(self):
        return np.array([self.level], self.observation_space.dtype)

    def reset(self, *, seed=None, options=None):
        self.level = 0.5
        return self.seen(), {}

    def step(self, action):
        level = min(max(self.level + 0.1 * (action - 1), 0.0), 1.0)
        reward, self.level = 10 * (self.level - level), level
        return (
            self.seen(),
            reward + (self.mark is not None and level >= self.mark),
            False,
            False,
            {},
        )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_error_is_not_hidden_state(dtype):
    mdp = MDP.from_env(env := Tank(dtype))
    solution = solve(mdp, 0.9)
    assert mdp.reachable.sum() == 11 and not mdp.hides_state
    assert 0 < mdp.reward_error < solution.error_bound
    assert mdp.start_value(solution.values) == pytest.approx((1 - 0.9**5) / 0.1)
    agent = QLearning(env, gamma=0.9, seed=0).learn(20_000)
    assert kancil.score(agent, env).gap == 0
    assert kancil.score(agent, Opaque(env), episodes=1, max_steps=50).value == pytest.approx(4.0951)
    # This policy tells 0 from 3e-17, which the model does not.
    assert not kancil.score(lambda seen: 0 if seen[0] > 0 else 2, env, max_steps=9).exact


def test_floats_that_behave_differently_stay_apart():
    assert MDP.from_env(Tank(np.float32, mark=0.8)).hides_state


def test_a_fixed_seed_is_no_chance_at_all():
    class Seeded(gym.Wrapper):
        def reset(self, **_):
            return self.env.reset(seed=0)

    env = Seeded(Cafe(lambda rng: rng.integers(4, size=DAYS)))
    gains = np.maximum(np.random.default_rng(0).integers(4, size=DAYS) - 1, 0)
    assert optimum(env, 1) == pytest.approx(gains.sum())


@pytest.mark.parametrize(
    ("seed", "draw"),
    [
        (random.seed, lambda: random.randint(0, 9)),
        (np.random.seed, lambda: np.random.randint(10)),  # noqa: NPY002
        (np.random.seed, lambda: stats.poisson.rvs(3)),
        (lambda _: None, lambda: np.random.RandomState(1).randint(10)),
    ],
)
def test_a_seeded_global_generator_is_no_chance_at_all(seed, draw):
    class Seeded(Cafe):
        def reset(self, **_):
            seed(7)
            self.day = 0
            return 0, {}

        def step(self, is_open):
            self.day += 1
            return self.day, is_open * draw(), self.day == DAYS, False, {}

    seed(7)
    assert sum(draw() for _ in range(DAYS)) == pytest.approx(optimum(Seeded(None), 1))


class Stamped(habits.NumpyPath):
    def __init__(self):
        super().__init__()
        self.rows = pd.DataFrame(columns=["place", "time"])

    def reset(self, *, seed=None, options=None):
        self.name, self.began = str(uuid.uuid4()), datetime.datetime.now()
        return super().reset(seed=seed)

    def step(self, action):
        took = (datetime.datetime.now() - self.began).total_seconds()
        self.rows.loc[len(self.rows)] = [self.place, took]
        self.rows = pd.concat([self.rows, pd.DataFrame([{"place": self.place, "time": took}])])
        return *super().step(action)[:4], {"episode": self.name}


class Cycling(habits.Path):
    """Every other step is free."""

    def reset(self, *, seed=None, options=None):
        self.costs = itertools.cycle([0, 1])
        return super().reset(seed=seed)

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, -next(self.costs), *rest


def test_names_dates_and_tables_that_change_nothing_are_left_out():
    assert optimum(Stamped()) == pytest.approx(-7.802244)
    assert len(QLearning(env := Stamped(), seed=0).learn(3) and env.rows) == 6


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="a `cycle` can no longer be copied")
@pytest.mark.filterwarnings("ignore:Pickle, copy, and deepcopy")
def test_state_in_a_cycle():
    assert optimum(Cycling(), 1) == -2


def test_state_in_a_pydantic_model():
    pydantic = pytest.importorskip("pydantic")

    class Place(pydantic.BaseModel):
        number: int = 0

    class Modelled(habits.Path):
        def __init__(self):
            super().__init__()
            self.at = Place()

        place = property(lambda self: self.at.number, lambda self, n: setattr(self.at, "number", n))

    assert optimum(Modelled(), 1) == -4


def test_an_observation_outside_its_space_does_not_stop_a_planner():
    (env := habits.Path()).observation_space = Discrete(3)
    assert optimum(env, 1) == -4
    errors = [each.kind for each in kancil.check_env(env).findings if each.is_error]
    assert errors == ["outside-space"]
    with pytest.raises(ValueError, match="observation 3, which is not in"):
        QLearning(env)


class Backlog(gym.Env):
    """Action 1 adds to a count, which is held in an array."""

    observation_space, action_space = Discrete(1), Discrete(2)

    def __init__(self, is_over=lambda env: False):
        self.is_over, self.most_price = is_over, 50_000

    def reset(self, *, seed=None, options=None):
        self.waiting, self.days = np.zeros(2, int), 0
        return 0, {}

    def step(self, action):
        self.waiting[1] += action
        return 0, -float(self.waiting[1]), self.is_over(self), False, {}


def sorted_guests(_):
    return sorted(random.randint(0, 3) for _ in range(DAYS))


def after_a_while(env):
    env.days += 1
    return int(env.days) == 110


@pytest.mark.parametrize("is_over", [after_a_while, lambda env: env.waiting[1] == 6_000])
def test_a_count_that_something_stops_is_not_called_endless(is_over):
    assert MDP.from_env(Backlog(is_over)).n_states > 5_000


class Gambler(gym.Env):
    """Only the mask keeps the capital from passing the goal."""

    def __init__(self, goal):
        self.goal = goal
        self.observation_space, self.action_space = Discrete(goal + 1), Discrete(goal // 2 + 1)

    def info(self):
        stakes = np.arange(self.action_space.n)
        return {"action_mask": (stakes > 0) & (stakes <= min(self.cash, self.goal - self.cash))}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cash = self.goal // 2
        return self.cash, self.info()

    def step(self, stake):
        self.cash += stake if self.np_random.random() < 0.4 else -stake
        is_over = self.cash in (0, self.goal)
        return self.cash, float(self.cash == self.goal), is_over, False, self.info()


def test_a_capital_that_a_mask_bounds_is_not_called_endless(monkeypatch):
    """Bold play is best: from half the goal, it wins with the coin's chance."""
    monkeypatch.setattr(pipeline, "FIRST_DIAGNOSIS", 500)
    assert optimum(Gambler(60), 1) == pytest.approx(0.4)


def test_a_total_is_not_called_endless_while_the_items_run_out():
    class Basket(Backlog):
        action_space = Discrete(11)

        def reset(self, *, seed=None, options=None):
            self.left, self.total = frozenset("abcdefghijk"), 0
            return 0, {}

        def step(self, action):
            item = "abcdefghijk"[action]
            self.total += item in self.left
            self.left -= {item}
            return 0, float(int(self.total)), not self.left, False, {}

    assert MDP.from_env(Basket()).n_states >= 2**11 - 1


class Odometer(gym.Env):
    """Its count is never reset, and the search meets its goal last."""

    observation_space, action_space = gym.spaces.Discrete(5), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 0
        return 0, {}

    def step(self, action):
        self.miles = getattr(self, "miles", 0) + 1
        if self.np_random.random() < 0.8:
            self.cell = min(4, max(0, self.cell + 2 * action - 1))
        return self.cell, -1.0, self.cell == 4, False, {}


class Wide(Once):
    def step(self, action):
        return 0, float(self.np_random.integers(9, size=12).sum()), True, False, {}


@pytest.mark.parametrize(
    ("env", "budget", "said", "advises_more"),
    [
        (habits.Endless(), None, r"`place` \(habits.py, line \d+\) keeps changing", False),
        (Backlog(), None, r"`waiting` \(test_habits.py, line \d+\) .* in [\d,]{1,5} states", False),
        (Cafe(sorted_guests), 2_000, r"draws \(test_habits.py", False),
        (Odometer(), None, r"`miles` .* keeps changing", False),
        (Wide(None), None, r"draws \(test_habits.py, line \d+\)", False),
        (large.Grid(100), 1_000, "found [0-9]+ states", True),
    ],
)
def test_a_refusal_names_its_cause_and_what_would_help(env, budget, said, advises_more):
    if budget:
        env.exploration_budget = budget
    with pytest.raises(NoModelError, match=said) as error:
        MDP.from_env(env)
    assert ("Raise `exploration_budget`" in str(error.value)) == advises_more
