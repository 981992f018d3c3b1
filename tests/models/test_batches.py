"""Running `step` for many cases at once gives the model that running it for each would."""

import functools
import inspect
import random
import textwrap
from collections import defaultdict, namedtuple
from contextlib import contextmanager
from unittest import mock

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from hypothesis import given, settings
from hypothesis import strategies as st

import kancil
from kancil.models.builder import pipeline
from kancil.models.builder.batches import expander
from kancil.models.builder.batches.batch import Batch, Unsupported
from kancil.models.builder.batches.running import BatchRunner
from kancil.models.builder.memo import remembered
from kancil.planning import MDP, NoModelError
from tests import large
from tests.models.programs import random_program
from tests.models.verdicts import eager_batches, judge


@pytest.fixture(autouse=True)
def nothing_is_remembered():
    remembered.clear()
    yield
    remembered.clear()


@contextmanager
def eagerly():
    """Gives, for each run of a batch, whether the untouched code confirmed it."""
    confirmed, real = [], BatchRunner.is_confirmed

    def is_confirmed(*given):
        confirmed.append(real(*given))
        return confirmed[-1]

    with eager_batches(), mock.patch.object(BatchRunner, "is_confirmed", is_confirmed):
        yield confirmed


def rows_of(env):
    """The chance of each outcome, by observations, so that the numbering does not matter."""
    remembered.clear()
    mdp = MDP.from_env(env)
    seen = [mdp.name_of(state) for state in range(mdp.n_states)]
    offsets, next_states, chances, rewards, ends = (each.tolist() for each in mdp.outcomes)
    rows = defaultdict(float)
    for row in range(len(offsets) - 1):
        state, action = divmod(row, mdp.n_actions)
        for at in range(offsets[row], offsets[row + 1]):
            paid = rewards[at], mdp.noise.terms[mdp.noise.kinds[at]] if mdp.noise else ()
            rows[seen[state], action, seen[next_states[at]], paid, ends[at]] += chances[at]
    return rows


def assert_both_ways_agree(make):
    with mock.patch.object(expander.BatchExpander, "may_batch", False):
        slow = rows_of(make())
    with eagerly() as confirmed:
        fast = rows_of(make())
    assert confirmed and all(confirmed)
    assert fast.keys() == slow.keys()
    np.testing.assert_allclose([fast[key] for key in slow], list(slow.values()), 1e-9, 1e-15)


SMALL = {
    "Perishable": (1, 1),
    "Grid": (5,),
    "Queues": (2, 3),
    "Pipeline": (1, 1),
    "Workshop": (2, 3),
    "Reservoirs": (2,),
    "Savings": (12,),
    "Chase": (3,),
}


@pytest.mark.parametrize("name", SMALL)
def test_each_style_of_code(name):
    assert_both_ways_agree(lambda: getattr(large, name)(*SMALL[name]))


def test_code_that_has_no_source_keeps_its_names():
    scope = {"__name__": "shop", "gym": gym, "np": np}
    scope |= {"Discrete": Discrete, "MultiDiscrete": gym.spaces.MultiDiscrete}
    exec(inspect.getsource(large.Pipeline).replace("deque(", "collections.deque("), scope)
    exec("import collections", scope)
    names = dict(scope)
    assert_both_ways_agree(lambda: scope["Pipeline"](1, 1))
    assert scope == names


class Stalls(gym.Env):
    """The stalls that are taken are in a set. The day comes after it in the state."""

    observation_space, action_space = gym.spaces.Discrete(40), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        day, stall = self.np_random.integers([5, 8]).tolist()
        self.market = {stall}, day
        return 5 * stall + day, {}

    def step(self, action):
        taken, day = self.market
        stall, day = (min(taken) + action) % 8, (day + 1) % 5
        self.market = {stall}, day
        return 5 * stall + day, float(day), False, False, {}


class NoisyPrices(large.Inventory):
    """Each unit in stock is charged at a noisy rate, which is never below 0."""

    action_space = Discrete(2)

    def step(self, order):
        stock, reward, *rest = super().step(order)
        return stock, reward - stock * max(0.0, self.np_random.normal(1, 1 + order)), *rest


def test_a_noisy_reward_keeps_its_noise():
    with mock.patch.object(Batch, "give_up", side_effect=Unsupported) as give_up:
        assert_both_ways_agree(NoisyPrices)
    assert not give_up.called


def test_a_state_whose_set_divides_the_lanes_while_it_is_built():
    with mock.patch.object(Batch, "give_up", side_effect=Unsupported) as give_up:
        assert_both_ways_agree(Stalls)
    assert not give_up.called


Shelf = namedtuple("Shelf", "stock order")


class Named(large.Inventory):
    """Its order passes through a named tuple."""

    action_space, shelf = Discrete(2), Shelf(0, 0)

    def step(self, order):
        stock, reward, *rest = super().step(order)
        return stock, reward - sum(self.shelf._replace(order=order)), *rest


def test_a_named_tuple_may_be_copied_with_a_change():
    assert_both_ways_agree(Named)


@functools.cache
def price_of(stock):
    return stock * stock / 4


class Cached(large.Inventory):
    """Its costs come from a cached function, and from a cached method that reads the stock."""

    action_space = Discrete(3)

    @functools.lru_cache(64)  # noqa: B019
    def fee(self, order, stock):
        return 2 * (order > stock) + self.stock - stock

    def step(self, order):
        stock, reward, *rest = super().step(order)
        return stock, reward - price_of(stock) - self.fee(order, stock), *rest


def test_a_cache_keeps_no_lanes():
    assert_both_ways_agree(Cached)
    assert price_of.cache_info().currsize == 0


def test_a_draw_that_is_first_cached_in_a_batch_has_no_model():
    luck = functools.cache(lambda: random.randrange(10))

    class Lucky(large.Grid):
        def step(self, action):
            seen, reward, *rest = super().step(action)
            return seen, reward + (luck() if self.x + self.y == 17 else 0), *rest

    with eagerly(), pytest.raises(NoModelError, match="a random draw in the cache"):
        MDP.from_env(Lucky(10))


TYPES = ["int", "float", "bool", "np.int8", "np.uint8", "np.int64", "np.float32", "np.float16"]
FORMS = [
    *(f"({{}} {sign} {{}})" for sign in ("+", "*", "<", "==", "and", "or")),
    *(f"({{}} {sign} (1 + abs({{}})))" for sign in ("/", "//", "%")),
    *(f"{name}({{}}, {{}})" for name in ("min", "max", "np.minimum", "np.maximum")),
    "({0} if {1} > 1 else {1})",
    "round(1.0 * {} + {})",
    "round(0.37 * {} - {}, 1)",
    "np.clip(1 * {}, 1, 2 + {})",
    "np.array([{}, {}]).sum()",
    "sum([{}, {}])",
    "[{}, 0.1, {}][self.x % 3]",
]
LEAVES = st.builds("{}({})".format, st.sampled_from(TYPES), st.sampled_from(["self.x", "a", "d"]))
EXPRESSIONS = st.recursive(
    LEAVES | st.sampled_from(["self.x", "d", "3", "0.1", "np.uint8(60) * np.uint8(self.x)"]),
    lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner),
    max_leaves=5,
)
RING = """
import contextlib
import copy
import math
import random
from collections import defaultdict, deque, namedtuple

import gymnasium as gym
import numpy as np
import scipy

class Ring(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(7), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = int(self.np_random.integers(7))
        return self.x, {{}}

    @property
    def noted(self):
        self.notes.append(1)
        return 1

    def step(self, a):
        rng, self.notes = self.np_random, []
        d = rng.binomial(3, 0.3)
        try:
{}
            reward = float({})
        except (TypeError, ArithmeticError, LookupError, NameError):
            reward = -99.0
        self.x = int(self.x + a + d) % 7
        return self.x, reward if abs(reward) < 1e9 else -98.0, False, False, {{}}
"""


def assert_the_same_rewards(expression, folder, statements=""):
    """Gives how many runs of a batch there were."""
    path = folder / "ring.py"
    path.write_text(RING.format(textwrap.indent(statements, " " * 12), expression))
    scope = {"__name__": "ring"}
    exec(compile(path.read_text(), path, "exec"), scope)
    with mock.patch.object(expander.BatchExpander, "may_batch", False):
        slow = rows_of(scope["Ring"]())
    with eagerly() as confirmed:
        fast = rows_of(scope["Ring"]())
    assert all(confirmed)
    assert fast == pytest.approx(slow, rel=1e-12, abs=1e-15)
    return len(confirmed)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(expression=EXPRESSIONS)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_any_arithmetic_gives_the_same_rewards_to_the_last_bit(expression, tmp_path_factory):
    assert_the_same_rewards(expression, tmp_path_factory.mktemp("ring"))


@pytest.mark.parametrize(
    "expression",
    [
        "(self.x > 5) is True",
        "isinstance(max(d, 0.5), int) + 2 * (type(min(self.x, 2.5)) is float)",
        "[5, 7, 9, 11, 13, 15][self.x - 2 * d]",
        "{0: 1, 1: 2.5, 2: 4}.get(self.x - d, -3)",
        "len({self.x, d, a}) + (self.x in (d, 4)) + [1, d, self.x].count(1)",
        "sorted([self.x, d, 2], key=lambda v: -v)[1] + [d, self.x, 1].index(1)",
        "len(str(self.x * 2 - d)) + len(f'{self.x / 4}')",
        "2 ** (self.x - d) + (self.x << d) + (-self.x >> 1) + sum(divmod(-self.x, 1 + d))",
        "(self.x * 3**39 + d) % 1000 + (self.x * 3**35 > float(self.x * 3**35))",
        "np.int8(self.x) * np.int8(21) + np.int8(d)",
        "np.array([self.x, d], np.uint8).__isub__(2).sum()",
        "math.copysign(1, -0.0 * (self.x - d)) + math.floor(self.x / -2) + math.ceil(d / 2)",
        "1 / (self.x - d - 6) + math.sqrt(self.x + d - 1 if self.x + d else 0)",
        "max(math.nan if self.x == 6 else 1.0, d) == d",
        "np.argmax([d, self.x, 2]) + np.sort([self.x, d])[0] + np.roll([1, d, 3], self.x)[0]",
        "np.where([d > 1, self.x > 2], 0.1, d).mean() + np.dot([d, 0.3], [0.7, self.x])",
        "sum(range(d, self.x)) + len([1, 2, 3, 4][d : self.x]) + len([0] * d)",
        "np.bool_(d) + np.bool_(self.x) + ((d > 0) + (self.x > 0)) + ~(self.x + 0)",
        "np.array([0.1 * self.x] * 9 + [d], np.float32).sum() + np.exp(np.float32(d))",
        "round(self.x / 2) + round(d * 0.125, 2) + int(-self.x / 4) + np.round(self.x / 2)",
        "np.float32(0.1) * self.x == 0.1 * self.x",
        "np.arange(12).reshape(3, 4)[self.x % 3 - 1, d] + np.arange(4)[:d].sum()",
        "(self.x, d) < (3, 2) or [d] == [self.x]",
        "np.std([d, 0.3, self.x]) + np.mean(np.float32([0.1] * 9) * d) + np.median([d, a, 2])",
        "np.count_nonzero([d, a]) / 2 + np.diff(np.cumsum([d, self.x, 3]))[a] + np.ptp([d, 2])",
        "np.array([[d, 1, a], [self.x, 5, 6]])[a - 1, self.x - d]",
        "np.r_[d, np.array([a, 2], np.int8)].sum() + np.r_[0.5, d][1]",
        "(np.eye(4)[d] - np.eye(4)[a] * 2)[1] + sum([[1, 2], [3, 4]][a]) + len(['', 'ab'][a])",
        "np.array(deque([self.x, d]), bool).sum() + np.mean(deque([self.x, d]))",
        "(np.array([self.x, d]) * range(2) + namedtuple('Move', 'x y')(1, 2)).sum()",
        "np.divide(1, np.array([self.x, 2]), out=np.full(2, 7.0), where=[d > 1, True]).sum()",
        "np.clip(0.1 * self.x, np.float32(0), np.float32(1))",
        "[[1, 2], [2, 1]][a].index(1) + round(+self.x / 3, ndigits=1)",
        "next(reversed([{0: 1, 1: 5}, {1: 2, 0: 3}][a]))",
        "len(''.join(['ab'[a], 'c'])) + hasattr(d, 'dtype')",
        "random.uniform(self.x, 3) > 2.5 or rng.random() < 0.5",
        "d - d + (d < d) + (d - self.x > d - 3) + min(d, 2 - d)",
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_code_in_which_a_stand_in_could_show(expression, tmp_path):
    assert_the_same_rewards(expression, tmp_path)


@pytest.mark.parametrize(
    "statements",
    [
        "np.rot90(grid, a)[0, 0] = 9",
        "view = np.fliplr(grid); grid[0, 0] = 9; row[0] = view[0, 1]",
        "view = grid.diagonal(); grid[0, 0] = 9; row[0] = view[0]",
        "view = np.split(grid, 2)[0]; grid[0, 0] = 9; row[0] = view[0, 0]",
        "np.clip(grid, 0, 2, grid)",
        "for at, number in np.ndenumerate(grid): grid[1, 0] += number",
        "for number in grid.flat: grid[1, 0] += number",
        "real = np.arange(4); np.array(real, copy=False)[0] = 5; row[0] = real[0]",
        "real = np.eye(4); np.asarray(real[d])[0] = 5; row[0] = real.sum()",
        "flags = np.zeros(2, bool); flags[:] = rows[a]; row[0] = flags.sum()",
        "other = row; other += rows[a]",
        "other = row; other *= d",
        "{0: [1]}.get(a, row).append(3)",
        "copy.deepcopy(rows[a])[0] = 9",
        "for number in rows[a]: 0 < number < 4 and rows[a].append(number + 2)",
        "np.apply_along_axis(lambda _: row.append(1) or 0, 0, grid)",
        "np.vectorize(lambda _: row.append(1) or 0)(d)",
        "seen = defaultdict(int); a and seen[(1, 2)[1:]]; row[0] = len(seen)",
        "if a: __own = 1\nelse: __own = 2\nrow[0] = __own",
        "class Shop: fee = 0\nshop = Shop()\nif a: shop.fee = 1\nShop.fee = 2; row[0] = shop.fee",
        "with contextlib.suppress(TypeError): row[0] = len(''.join(['ab'[a]]))",
    ],
)
def test_a_change_in_place_reaches_all_that_it_should_and_no_more(statements, tmp_path):
    start = "grid, row, rows = np.array([[d, 1], [2, self.x]]), [d], [[0, 1], [2, 3]]\n"
    total = "(grid * [[1, 3], [7, 13]]).sum() + 31 * sum(row) + 97 * sum(rows[0] + rows[1])"
    assert_the_same_rewards(total, tmp_path, start + statements)


@pytest.mark.parametrize(
    "draw",
    [
        "rng.binomial(self.x, 0.1 + 0.2 * a)",
        "min(self.x, rng.poisson(a + self.x / 4))",
        "rng.integers(-a, self.x + 1) > d",
        "rng.binomial([self.x, a], [0.5, 0.2]).sum()",
        "rng.choice([5, -1, 2], p=np.array([[0.5, 0, 0.5], [0.1, 0.2, 0.7]])[a]) < d",
        "scipy.stats.binom.rvs(self.x, 0.5, loc=a, random_state=rng)",
        "random.choices([d, self.x, 9], [1, a, 2])[0] + random.choice([(a, 1), (2, d)])[1]",
        "min(9, max(0, round(self.x + rng.normal(0, 0.5))))",
        "int(np.clip(rng.normal(self.x, 1 + a), 2, 5))",
        "math.floor((self.x + 1) * rng.random() / 2 - d) + int(rng.uniform(-2, a))",
        "round(min(1.0, abs(self.x / 7 + rng.normal(0, 0.1))), 1)",
        "int(max(0.0, min(4.0, random.gauss(self.x, 1) + d)))",
    ],
)
def test_a_draw_whose_parameters_differ_between_the_lanes(draw, tmp_path):
    """No division by the state's seven values is needed."""
    assert 0 < assert_the_same_rewards(draw, tmp_path) < 7


VALUES = st.sampled_from(
    [
        *("u", "v", "d", "self.x", "1", "2.5", "u + d", "row[1]", "6 // d", "row[self.x]", "late"),
        *("max(v, a)", "self.noted", "seen[0]", "cells[d]", "(d if a else v)", "(u or d)"),
    ]
)
TESTS = st.recursive(
    st.sampled_from(["a", "d", "self.x > 3", "u == d", "0 < v <= self.x", "d in (1, 3)"])
    | st.builds("a < {} < 3".format, VALUES)
    | st.just("rng.random() < 0.25"),
    lambda inner: st.builds("({} {} {})".format, inner, st.sampled_from(["and", "or not"]), inner),
    max_leaves=3,
)
TARGETS = st.sampled_from(["u", "v", "late", "row[0]", "row[a]", "cells[a]", "seen[1]"])
ASSIGNMENTS = (
    st.builds("{} {} {}".format, TARGETS, st.sampled_from(["=", "+="]), VALUES)
    | st.builds("u, {} = {}, u".format, TARGETS, VALUES)
    | st.sampled_from(["row += [1]", "other = row", "pass"])
)


def branches(test, yes, no):
    return f"if {test}:\n{textwrap.indent(yes, '    ')}\nelse:\n{textwrap.indent(no, '    ')}"


STATEMENTS = st.recursive(
    ASSIGNMENTS,
    lambda inner: (
        st.builds(branches, TESTS, inner, inner) | st.builds("{}\n{}".format, inner, inner)
    ),
    max_leaves=5,
)
START = "u, v, row, cells, seen = 1, d, [2, 3], np.zeros(3, int), defaultdict(int)\nother = [0]\n"
TOTAL = "u + 7 * v + 31 * sum(row) + 97 * cells.sum() + len(seen) / 2 + len(self.notes) / 8"


@settings(max_examples=30, deadline=None, derandomize=True)
@given(statements=st.builds(branches, TESTS, STATEMENTS, STATEMENTS), reads=st.booleans())
def test_any_branching_gives_the_same_rewards(statements, reads, tmp_path_factory):
    """Both sides of an `if` may run for all lanes. No lane may feel the other side."""
    total = f"{TOTAL} + (other is row) / 64" + (" + late" if reads else "")
    assert_the_same_rewards(total, tmp_path_factory.mktemp("ring"), START + statements)


def test_short_branches_do_not_divide_the_lanes(tmp_path):
    statements = """
if a and 0 < d < 3:
    u, cells[d] = 6 // d, 1
elif not self.x % 2:
    v += 2
if d < 2 and row[d] == 3:
    late = 5
else:
    late = 1 if a else 2
"""
    assert assert_the_same_rewards(f"{TOTAL} + late", tmp_path, START + statements) == 1


@pytest.mark.parametrize("seed", range(100, 120))
def test_a_random_program_has_its_known_table(seed, tmp_path):
    verdict = judge(program := random_program(seed), tmp_path, in_batches=True)
    assert not verdict.is_failure, f"{verdict.kind}: {verdict.detail}\n\n{program.source()}"


@pytest.mark.parametrize(
    ("env", "optimum"),
    [(large.Perishable(3, 1), -1488.290457), (large.Queues(3, 30), 183.936893)],
    ids=["perishable", "queues"],
)
def test_a_model_beyond_the_budget_of_the_slow_way(env, optimum):
    """The optima are of matrices written by hand."""
    assert kancil.solve(env, gamma=0.99).value == pytest.approx(optimum, abs=1e-5)


def test_a_model_past_the_cap_on_memory_is_refused_with_its_size(monkeypatch):
    monkeypatch.setattr(pipeline, "MOST_BYTES", 20_000_000)
    with pytest.raises(NoModelError, match=r"more than 0.02 GB: it has at least [\d,]+ states"):
        MDP.from_env(large.Perishable(4, 2))


def test_the_users_functions_are_left_as_they_were():
    env, code = gym.wrappers.TimeLimit(large.Chase(5), 50), large.Chase.moved.__code__
    with eagerly() as confirmed:
        MDP.from_env(env)
    assert confirmed and large.Chase.moved.__code__ is code
    assert "min" not in vars(large)
