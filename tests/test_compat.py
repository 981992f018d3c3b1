"""Each fall-back of compat.py, under a simulated upgrade of the library."""

import ast
import random
import re
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import cloudpickle
import gymnasium as gym
import numba
import numpy as np
import pytest

import kancil
from kancil import code, compat, jit
from kancil.agents import QLearning
from kancil.agents.engine import runner
from kancil.inspection.copies import copy_env, is_shared
from kancil.inspection.dynamics import read_dynamics
from kancil.inspection.randomness import Randomness
from kancil.inspection.wrappers import change_to_behaviour, is_watched, time_limit

ROOT = Path(kancil.__file__).parent
PRIVATE = re.compile(r"_[a-z]\w*|_[A-Z][a-z]\w*")
DOCUMENTED = {"_asdict", "_exit", "_field_defaults", "_fields", "_make", "_replace"}


def private_names(source):
    """Those that this code defines for itself, and those that it uses, in a string too."""
    defined, used = set(), set()
    nodes = list(ast.walk(ast.parse(source)))
    f_strings = [node for node in nodes if isinstance(node, ast.JoinedStr)]
    for node in set(nodes) - {part for each in f_strings for part in each.values}:
        match node:
            case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Name(name, ast.Store()):
                defined.add(name)
            case ast.Attribute(ast.Name("self" | "cls"), name, ast.Store()):
                defined.add(name)
            case ast.Attribute(_, name) | ast.keyword(str(name)) | ast.Constant(str(name)):
                used.add(name)
            case ast.alias(name) | ast.ImportFrom(str(name)):
                used.update(name.split("."))
    return defined, set(filter(PRIVATE.fullmatch, used)) - DOCUMENTED


@pytest.mark.parametrize(
    "line", ["env._x", "vars(env)['_x']", "getattr(env, '_x')", "from a._x import b", "f(_x=1)"]
)
def test_a_private_name_is_noticed_however_it_is_written(line):
    assert private_names(line) == (set(), {"_x"})


def test_no_other_file_uses_a_private_name_of_another_library():
    names = {
        path.relative_to(ROOT).as_posix(): private_names(path.read_text("utf-8"))
        for path in ROOT.rglob("*.py")
    }
    _, known_to_be_foreign = names.pop("compat.py")
    ours = set().union(*(defined for defined, _ in names.values())) - known_to_be_foreign
    foreign = {file: used - ours for file, (_, used) in names.items() if used - ours}
    assert foreign == {}


@pytest.fixture
def probe_again(monkeypatch):
    """Runs the probes on the libraries as the test has changed them."""

    def probe():
        for name, value in runpy.run_path(compat.__file__).items():
            if name.isupper() or name == "_wrapper":
                monkeypatch.setattr(compat, name, value)

    return probe


def keep_elsewhere(monkeypatch, cls, name, new_name, boxed=False):
    """The class keeps this attribute under another name; if `boxed`, inside a list."""

    def get(self):
        if new_name not in vars(self):
            return None
        return vars(self)[new_name][0] if boxed else vars(self)[new_name]

    def put(self, value):
        vars(self)[new_name] = [value] if boxed else value

    monkeypatch.setattr(cls, name, property(get, put), raising=False)


def test_the_probes_find_what_is_there_today():
    found = compat.ENV_GENERATOR, compat.SPACE_GENERATOR, compat.ENV_SEED, compat.CACHED_SPEC
    assert found == ("_np_random", "_np_random", "_np_random_seed", "_cached_spec")
    assert compat.NUMPY_ENTROPY and compat.PYTHON_ENTROPY and len(compat.BUILT_ON_RANDBELOW) == 4
    assert len(compat.numba_options(allocates=False, is_callee=True)) == 4
    assert compat.is_heap_type(gym.Env) and not compat.is_heap_type(list)
    double = numba.njit(lambda x: 2 * x)
    assert compat.machine_code(double, [1]) is not double


@pytest.mark.parametrize(
    ("constant", "cls", "name"),
    [
        ("ENV_GENERATOR", gym.Env, "_np_random"),
        ("ENV_SEED", gym.Env, "_np_random_seed"),
        ("SPACE_GENERATOR", gym.Space, "_np_random"),
        ("CACHED_SPEC", gym.Wrapper, "_cached_spec"),
    ],
)
def test_a_renamed_attribute_is_found(constant, cls, name, monkeypatch, probe_again):
    keep_elsewhere(monkeypatch, cls, name, "_renamed")
    probe_again()
    assert getattr(compat, constant) == "_renamed"


@pytest.mark.parametrize("boxed", [False, True])
def test_a_time_limit_is_read_wherever_it_is_kept(boxed, monkeypatch, probe_again):
    keep_elsewhere(monkeypatch, gym.wrappers.TimeLimit, "_max_episode_steps", "_limit", boxed)
    probe_again()
    assert time_limit(gym.make("FrozenLake-v1")) == 100
    assert time_limit(gym.wrappers.TimeLimit(gym.Env(), 7)) == 7  # it has no spec


@pytest.mark.parametrize("boxed", [False, True])
def test_a_wrappers_arguments_are_read_wherever_they_are_kept(boxed, monkeypatch, probe_again):
    def record(self, **arguments):
        self._saved_kwargs = arguments

    monkeypatch.setattr(gym.utils.RecordConstructorArgs, "__init__", record)
    keep_elsewhere(monkeypatch, gym.Wrapper, "_saved_kwargs", "_arguments", boxed)
    probe_again()
    env = gym.wrappers.StickyAction(gym.make("FrozenLake-v1"), 0.25)
    assert compat.wrapper_arguments(env)["repeat_action_probability"] == 0.25


def test_a_longer_limit_is_read_whatever_make_calls_its_variables(monkeypatch):
    assert time_limit(gym.make("kancil/Maze-v0", max_episode_steps=99_999)) == 99_999
    made = gym.make.__code__
    names = {
        kind: tuple(name.replace("env_spec", "renamed") for name in getattr(made, kind))
        for kind in ("co_varnames", "co_cellvars")
    }
    monkeypatch.setattr(gym.make, "__code__", made.replace(**names))
    assert time_limit(gym.make("kancil/Maze-v0", max_episode_steps=99_999)) == 99_999


def test_wrappers_may_move_to_another_module(monkeypatch):
    for cls in (gym.wrappers.TimeLimit, gym.wrappers.RecordEpisodeStatistics):
        monkeypatch.setattr(cls, "__module__", "gymnasium.wrappers.moved")
    env = gym.wrappers.RecordEpisodeStatistics(gym.make("FrozenLake-v1"))
    assert change_to_behaviour(env) is None and is_watched(env)


def test_a_copy_opens_no_window_whatever_the_drawing_method_is_called(monkeypatch):
    monkeypatch.setattr(gym.wrappers.HumanRendering, "_paint", lambda _: 1 / 0, raising=False)
    shown = gym.wrappers.HumanRendering(gym.make("CartPole-v1", render_mode="rgb_array"))
    duplicate = copy_env(gym.Wrapper(shown))
    duplicate.reset(seed=0)
    assert duplicate.env._paint() is None and duplicate.env.window is None


def test_a_cart_pole_whose_reward_cannot_be_read_is_stepped(monkeypatch):
    env = gym.make("CartPole-v1", sutton_barto_reward=True)
    assert read_dynamics(env)
    monkeypatch.setattr(compat, "has_sutton_barto_reward", lambda _: False)
    assert read_dynamics(env) is None


def test_unseeded_generators_follow_the_seed_if_numpys_entropy_moves(monkeypatch, probe_again):
    def draw():
        with Randomness(seed=1):
            return np.random.default_rng().random(), np.random.default_rng(5).random()

    real = np.random.default_rng
    monkeypatch.setattr(np.random, "bit_generator", SimpleNamespace(randbits=lambda bits: 0))
    probe_again()
    assert compat.NUMPY_ENTROPY is None
    assert draw() == draw() and draw()[1] == real(5).random()
    assert np.random.default_rng is real


def test_the_kind_of_a_legacy_generator_is_also_in_its_state():
    real = np.random.RandomState(np.random.Philox(0))
    for generator in (real, SimpleNamespace(get_state=real.get_state)):
        assert compat.bit_generator_class(generator) is np.random.Philox


def test_draws_that_take_another_route_are_noticed(monkeypatch, probe_again):
    monkeypatch.setattr(random.Random, "choice", lambda self, items: items[self.getrandbits(1)])
    monkeypatch.setattr(random.SystemRandom, "random", lambda _: 0.5)
    probe_again()
    assert {"randint", "randrange", "sample"} == compat.BUILT_ON_RANDBELOW
    assert compat.PYTHON_ENTROPY is None


def test_an_undispatched_function_asks_no_argument():
    class Overrides(float):
        def __array_function__(self, *_):
            return "overridden"

    assert np.clip(Overrides(5), 0, 2) == "overridden"
    assert compat.undispatched(np.clip)(Overrides(5), 0, 2) == 2


@pytest.mark.parametrize("shares", [False, True])
def test_closures_are_copied_rightly_or_not_at_all(shares, monkeypatch):
    def in_another_layout(self, value):
        reduced = real(self, value)
        if reduced is NotImplemented:
            return reduced
        make, arguments, *state = reduced
        return call_with, (make, list(arguments)), *state

    def add():
        nonlocal count
        count += 1
        return count

    real, count = cloudpickle.Pickler.reducer_override, 0
    monkeypatch.setattr(cloudpickle.Pickler, "reducer_override", in_another_layout)
    env = gym.Env()
    env.add, env.read = add, (lambda: count) if shares else None
    duplicate = copy_env(env)
    assert is_shared(env, duplicate) == shares
    assert (duplicate.add(), count) == (1, 1 if shares else 0)


def call_with(function, arguments):
    return function(*arguments)


def test_a_learner_needs_no_private_option_of_numba(monkeypatch):
    def learned():
        return QLearning(gym.make("FrozenLake-v1"), seed=0).learn(3000).q

    def njit(function, *, nogil, error_model, cache=False):  # it refuses any other option
        compiled.append(function)
        return real(function, nogil=nogil, error_model=error_model)

    expected, real, compiled = learned(), numba.njit, []
    monkeypatch.setattr("numba.core.cpu.CPUTargetOptions", object)
    monkeypatch.setattr(numba, "njit", njit)
    monkeypatch.setattr(runner, "_our_loop", runner._our_loop.__wrapped__)  # compile it afresh
    np.testing.assert_array_equal(learned(), expected)
    assert compiled


def test_types_are_checked_at_each_call_if_numba_tells_more_of_them_apart(monkeypatch):
    real = numba.typeof
    monkeypatch.setattr(numba, "typeof", lambda value: (real(value), repr(value)))
    monkeypatch.setattr(compat, "_types_ignore_values", compat._types_ignore_values.__wrapped__)
    half = jit.entry_point(jit.compiled(lambda x: x / 2, trusted=False), 1)
    assert half(2.5) == 1.25


def test_a_refusal_is_known_without_numbas_module_of_errors(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba.core.errors", SimpleNamespace())
    assert issubclass(numba.TypingError, compat.numba_refusals())


def test_a_numba_function_whose_options_are_hidden_is_not_cached():
    helper = numba.njit(lambda: 1)
    assert code.digest(helper).is_complete
    del helper.targetoptions
    assert not code.digest(helper).is_complete
    assert not compat.is_cached_on_disk(SimpleNamespace(), "any")
