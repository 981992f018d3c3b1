"""Both questions that a time limit raises, and the ties that circle at gamma 1."""

import itertools
import json

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import kancil
from kancil import planning
from kancil.cli import app, options
from kancil.cli.printing import print_score
from kancil.cli.study_tables import print_comparison
from kancil.evaluation.time_limits import EpisodeOptimum
from kancil.viewer import Lesson
from tests.large import Inventory


class FarGoal(gym.Env):
    observation_space, action_space = Discrete(21), Discrete(2)

    def __init__(self, limit=10):
        self.limit = limit

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.clock = 0
        return 0, {}

    def step(self, action):
        self.place, self.clock = self.place + int(action), self.clock + 1
        arrived = self.place == 20
        return self.place, float(arrived), arrived, self.clock >= self.limit, {}


class Auction(gym.Env):
    """Selling pays the number of the day, and the fourth day is the last."""

    action_space = Discrete(2)

    def __init__(self, shows_day):
        self.shows_day, self.observation_space = shows_day, Discrete(5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.day = 0
        return 0, {}

    def step(self, sells):
        self.day += 1
        reward = [0.0, 1.0, 2.0, 3.0, 4.0][self.day] * sells
        return self.day * self.shows_day, reward, bool(sells), self.day >= 4, {}


class Coin:
    """It can only be sampled."""

    def __init__(self, env, seed=0):
        self.rng = np.random.default_rng(seed)

    def learn(self, steps):
        pass

    def predict(self, observation):
        return int(self.rng.integers(2)), None


def command(*words):
    with options.until_the_end:
        result = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
    return result.stdout


def test_the_best_rule_without_the_limit_falls_short_within_it(capsys):
    found = kancil.score(lambda stock: 15 - stock if stock < 4 else 0, Inventory())
    assert found.exact and found.gap == 0
    assert found.best_episode_return == pytest.approx(-135.525074, abs=1e-5)
    assert found.episode_return == pytest.approx(-141.688411, abs=1e-5)
    assert found.episode_gap == pytest.approx(6.163337, abs=1e-5)
    print_score(found)
    printed = capsys.readouterr().out
    assert "6.16334" in printed and "-135.525" in printed and "12 steps" in printed
    assert "episode_gap=6.16" in repr(found) and "Best episode return" in found._repr_html_()


@pytest.mark.parametrize(
    ("name", "best"), [("FrozenLake-v1", 0.7442), ("Taxi-v4", 7.93), ("CliffWalking-v1", -13)]
)
def test_known_best_returns(name, best):
    env = gym.make(name)
    found = kancil.score(kancil.agents.make("value-iteration", env), env)
    assert found.best_episode_return == pytest.approx(best, abs=5e-5)
    assert (found.episode_gap > 0) == bool(found.limit_that_matters) == (name == "FrozenLake-v1")


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 3))
def test_the_best_return_is_that_of_the_best_plan_among_all(seed, limit):
    rng = np.random.default_rng(seed)
    moves, rewards = rng.dirichlet([1, 1], (2, 2)), rng.normal(size=(2, 2))
    mdp = planning.MDP.from_arrays(moves, rewards, [1, 0], axes="ASS")
    mdp.time_limit = limit

    def earned(plan):
        here, total = np.array([1.0, 0.0]), 0.0
        for actions in np.reshape(plan, (limit, 2)):
            total, here = total + here @ rewards[[0, 1], actions], here @ moves[actions, [0, 1]]
        return total

    best = max(map(earned, itertools.product((0, 1), repeat=2 * limit)))
    assert EpisodeOptimum(mdp).best_return == pytest.approx(best)


def test_a_goal_beyond_the_limit():
    printed = command("solve", f"{__file__}:FarGoal", "--gamma", 0.9)
    assert "0.135085" in printed and "time limit of 10 steps, not discounted: 0\n" in printed
    answer = json.loads(command("solve", f"{__file__}:FarGoal", "--gamma", 0.9, "--json"))
    assert answer["best_episode_return"] == 0 and answer["start_value"] == pytest.approx(0.9**19)
    assert "limit" not in command("solve", f"{__file__}:FarGoal", "--env-arg", "limit=30")
    assert "ignore that limit" in command("train", f"{__file__}:FarGoal", "--steps", 100)


def test_solve_gives_both_answers_in_python_and_for_several_values():
    best = kancil.solve(Inventory())
    assert best.best_episode_return == pytest.approx(-135.525074, abs=1e-5)
    assert best.episode_gap == pytest.approx(6.163337, abs=1e-5)
    assert "with no time limit" in repr(best) and "-135.525" in best._repr_html_()
    found = kancil.evaluation.sensitivity(FarGoal, "limit", [10, 30], gamma=0.9)
    assert found.summary.optimum.tolist() == pytest.approx([0.9**19] * 2)
    assert found.summary.best_episode_return.tolist() == [0, 1]
    printed = command("solve", f"{__file__}:FarGoal", "--env-arg", "limit=10,30")
    assert "Best episode return" in printed and "ignore that limit" in printed


def test_a_sampled_value_is_not_set_against_an_optimum_without_the_limit(capsys):
    found = kancil.score(Coin(None), FarGoal(), 0.9)
    assert (found.exact, found.value, found.gap, found.episode_gap) == (False, 0, None, 0)
    print_score(found)
    assert capsys.readouterr().out.startswith("Sampled value:")


@pytest.mark.parametrize("shows_day", [True, False])
def test_a_clock_in_the_states(shows_day):
    found = kancil.score(lambda day: 1, Auction(shows_day))
    assert (found.episode_return, found.best_episode_return, found.episode_gap) == (1, 4, 3)


def test_hidden_state_has_no_best_return():
    lake = gym.make("FrozenLake-v1")
    rows = gym.wrappers.TransformObservation(lake, lambda cell: cell // 4, Discrete(4))
    found = kancil.score(lambda row: 1, rows)
    assert found.exact and found.episode_return > 0
    assert found.best_episode_return is None and found.episode_gap is None


def test_a_study_keeps_exact_and_sampled_values_apart(capsys, tmp_path):
    found = kancil.compare(
        FarGoal(), ["value-iteration", Coin], seeds=2, steps=10, checkpoints=1, gamma=0.9, workers=1
    )
    assert found.summary.exact.tolist() == [True, False]
    assert (
        found.summary.episode_gap.tolist() == found.summary.best_episode_return.tolist() == [0, 0]
    )
    assert found.differences.difference.isna().all()
    print_comparison(found, "steps", None)
    found.save(tmp_path / "table.md")
    for text in (capsys.readouterr().out, repr(found), (tmp_path / "table.md").read_text("utf-8")):
        assert "Sampled value" in text and "Value" in text
    assert "Episode gap" in repr(found) and len(found.figure().axes) == 3


def test_the_window_shows_both():
    (board,) = Lesson(Inventory(), [lambda stock: 15 - stock if stock < 4 else 0]).snapshot().boards
    assert board.verdict == "With no time limit: exact gap 0"
    assert board.within_limit.startswith("Within 12 steps") and "gap 6.163" in board.within_limit


@pytest.fixture(scope="module")
def dry_lake():
    return gym.make("FrozenLake-v1", is_slippery=False)


@pytest.mark.parametrize("name", ["q-learning", "expected-sarsa"])
def test_ties_at_gamma_1_do_not_circle(name, dry_lake):
    for seed in range(10):
        agent = kancil.agents.make(name, dry_lake, gamma=1, seed=seed).learn(100_000)
        found = kancil.score(agent, dry_lake)
        assert (found.gap, found.episode_return) == (0, 1)
    cell, ended = dry_lake.reset(seed=0)[0], False
    while not ended:
        cell, _, *endings, _ = dry_lake.step(agent.predict(cell, deterministic=True)[0])
        ended = any(endings)
    assert cell == 15


def test_a_given_q_table_does_not_circle_and_a_policy_that_does_is_named(dry_lake):
    q = planning.solve(planning.MDP.from_env(dry_lake), 1).q
    assert kancil.score(q, dry_lake, 1, table="q").gap == 0
    assert kancil.score(dict(enumerate(q)), dry_lake, 1, table="q").gap == 0
    circling = kancil.score(q.argmax(axis=1), dry_lake, 1)
    assert circling.gap == 1 and 0 in circling.wrong_states


@pytest.mark.parametrize("initial_q", [0, 1])
def test_the_model_gives_nothing_to_an_agent_that_has_not_learned(initial_q):
    agent = kancil.agents.make("q-learning", FarGoal(), gamma=1, initial_q=initial_q)
    assert kancil.score(agent, FarGoal()).gap == 1
