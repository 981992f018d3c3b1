"""`kancil.solve`: its three questions, and its answer as a table and as a policy."""

import itertools
import json
from functools import partial

import gymnasium as gym
import numpy as np
import pandas as pd
import pygame
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import kancil
from kancil import planning
from kancil.cli import app, options
from kancil.evaluation import sensitivity
from kancil.viewer import Lesson
from kancil.viewer.controls import View
from kancil.viewer.film import frame
from tests.large import Inventory

BEST_OF_TWELVE, RULE_OF_TWELVE = -135.525074, -141.688411


class Lines(gym.Env):
    """One server and several queues. A customer in a later queue costs more to keep waiting."""

    def __init__(self, count=2, room=3, named=False):
        self.count, self.room, self.named = count, room, named
        self.action_space = Discrete(count)
        self.observation_space = MultiDiscrete([room + 1] * count)
        if named:
            self.observation_space = Dict({"queue": Box(0, room, (count,))})

    def seen(self):
        return {"queue": np.float32(self.waiting)} if self.named else np.array(self.waiting)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.waiting = [0] * self.count
        return self.seen(), {}

    def step(self, served):
        event = int(self.np_random.integers(2 * self.count + 1))
        if event < self.count:
            self.waiting[event] = min(self.room, self.waiting[event] + 1)
        else:
            self.waiting[served] = max(0, self.waiting[served] - 1)
        cost = sum((place + 1) * length for place, length in enumerate(self.waiting))
        return self.seen(), -float(cost), False, False, {}


class Timetable(gym.Env):
    """Each action pays what a table says for the period, and nothing is observed."""

    observation_space, action_space = Discrete(1), Discrete(2)

    def __init__(self, pay=((1, 3), (4, 2)), repeats=False):
        self.pay, self.repeats = pay, repeats

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.day = 0
        return 0, {}

    def step(self, action):
        reward = float(self.pay[self.day][action])
        self.day = (self.day + 1) % len(self.pay)
        return 0, reward, self.day == 0 and not self.repeats, False, {}


def up_to_15(stock):
    return 15 - stock if stock < 4 else 0


def command(*words):
    with options.until_the_end:
        return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


@pytest.mark.parametrize("ends_by", ["truncated", "terminated"])
def test_an_episode_that_the_clock_ends_is_a_finite_horizon(ends_by):
    best = kancil.solve(env := Inventory(ends_by), 1)
    assert best.value == pytest.approx(BEST_OF_TWELVE, abs=1e-5)
    assert list(best.table) == ["stock", "period", "action", "value"]
    # In the last period it is a newsvendor's problem, whose critical ratio is 7 / 8.5.
    assert best.table.query("period == 11 and stock == 0").action.item() == 6
    own, rule = kancil.score(best, env), kancil.score(up_to_15, env, 1)
    assert own.exact and own.gap == 0 and own.episode_return == pytest.approx(best.value)
    assert rule.exact and rule.gap == pytest.approx(BEST_OF_TWELVE - RULE_OF_TWELVE, abs=1e-5)


def test_the_command_prints_the_plan_for_each_period():
    printed = command("solve", f"{__file__}:Timetable", "--gamma", 1, "--rules")
    assert ["0", "1", "0"] in [line.split() for line in printed.splitlines()]
    assert "at gamma 1: 7 " in printed and "if period = 0 then action 1" in printed


def test_a_plan_carries_over_to_another_model_with_the_same_observations():
    for one, other in itertools.permutations([Inventory("truncated"), Inventory("terminated")]):
        found = kancil.score(kancil.solve(one, 1), other)
        assert found.exact and found.value == pytest.approx(BEST_OF_TWELVE, abs=1e-5)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(2, 5), st.sampled_from([0.5, 0.9]), st.booleans())
def test_a_model_that_hides_only_the_time_has_an_optimum(seed, days, gamma, repeats):
    pay = np.random.default_rng(seed).permutation(2 * days).reshape(days, 2)
    env, once = Timetable(pay.tolist(), repeats), pay.max(axis=1) @ gamma ** np.arange(days)
    best = kancil.solve(env, gamma)
    assert best.value == pytest.approx(once / (1 - repeats * gamma**days), rel=1e-5)
    assert kancil.score(best, env).gap == 0
    assert kancil.score(lambda _: 0, env, gamma).optimum == pytest.approx(best.value, rel=1e-5)
    best.begin_episode()
    expected = pay.argmax(axis=1).tolist() * (1 + repeats)
    assert [best.action(0) for _ in expected] == expected
    assert best.predict(0, state=1) == (expected[1], 2)


def test_a_horizon_is_not_discounted_unless_asked():
    best = kancil.solve("FrozenLake-v1", horizon=100)
    assert best.gamma == 1 and best.value == pytest.approx(0.7442, abs=5e-5)
    assert list(best.table) == ["row", "column", "period", "action", "value"]
    assert kancil.score(best, "FrozenLake-v1").gap == 0


def test_the_average_reward_is_the_limit_of_the_discounted_value():
    best = kancil.solve(env := Lines(), average=True)
    assert best.value == pytest.approx(kancil.solve(env, 0.99999).value / 100_000, rel=1e-3)
    assert kancil.score(best, env).average_reward == pytest.approx(best.value)
    answer = json.loads(command("solve", f"{__file__}:Lines", "--average", "--json"))
    assert answer["average_reward"] == pytest.approx(best.value)
    with pytest.raises(ValueError, match="episodes can end"):
        kancil.solve("FrozenLake-v1", average=True)
    with pytest.raises(ValueError, match="no gamma and no horizon"):
        kancil.solve(env, 0.9, average=True)


def test_the_planners_own_results_are_policies():
    mdp = planning.MDP.from_env(env := Lines())
    assert kancil.score(planning.solve(mdp, 0.9), env, 0.9).gap == 0
    plan = planning.backward_induction(mdp, 7)
    found = kancil.score(plan, env)
    assert found.gap == 0 and found.value == pytest.approx(mdp.start_value(plan.values[0]))


def test_blackjack_needs_no_period():
    best = kancil.solve("Blackjack-v1", 1)
    assert list(best.table) == ["player", "dealer", "usable_ace", "action", "value"]
    assert len(best.table) == 280 and best.value == pytest.approx(-0.04311, abs=1e-5)
    rules = best.rules(0.5)
    assert kancil.score(rules, "Blackjack-v1").gap == pytest.approx(rules.gap) != 0


def test_more_than_the_time_is_hidden():
    lake = gym.make("FrozenLake-v1")
    rows = gym.wrappers.TransformObservation(lake, lambda cell: cell // 4, Discrete(4))
    with pytest.raises(planning.NoModelError, match="hides part of its state"):
        kancil.agents.make("value-iteration", rows)
    assert 0 < kancil.solve(rows, budget=0.05).bounds.lower < 0.542026
    with pytest.raises(ValueError, match="needs the whole state"):
        kancil.score(planning.solve(planning.MDP.from_env(rows), 0.9), rows)


@pytest.mark.parametrize(("named", "name"), [(False, "waiting"), (True, "queue")])
def test_parts_are_named_by_keys_or_by_attributes(named, name):
    table = kancil.solve(Lines(named=named), 0.9).table
    assert list(table) == [f"{name}[0]", f"{name}[1]", "action", "value"] and len(table) == 16


@pytest.mark.parametrize(
    ("suffix", "read"), [("csv", pd.read_csv), ("xlsx", partial(pd.read_excel, engine="calamine"))]
)
def test_the_table_is_written(tmp_path, suffix, read):
    path = tmp_path / f"policy.{suffix}"
    command("solve", f"{__file__}:Lines", "--horizon", 3, "--out", path)
    best = kancil.solve(Lines(), horizon=3)
    pd.testing.assert_frame_equal(read(path), best.table)
    with pytest.raises(ValueError, match="already exists"):
        best.save(path)


def test_one_part_is_drawn_against_its_action_and_its_value():
    above, below = kancil.solve(Inventory()).figure().axes
    assert below.get_xlabel() == "stock"
    assert above.lines[0].get_ydata().tolist() == [up_to_15(stock) for stock in range(21)]
    assert above.lines[2].get_xdata().tolist() == [16, 17, 18, 19, 20]  # never visited


def test_two_parts_are_maps_with_their_ties():
    best = kancil.solve(Lines(), 0.9)
    actions = best.figure("waiting[1],waiting[0]").axes[0]
    assert (actions.get_xlabel(), actions.get_ylabel()) == ("waiting[1]", "waiting[0]")
    # The dearer queue goes first, and with nobody waiting either action will do.
    pixels = np.asarray(actions.images[0].get_array())
    assert (pixels[1:, 1:] == pixels[1, 1]).all() and (pixels[1:, 0] != pixels[1, 1]).any()
    assert actions.lines[0].get_xydata().round().tolist() == [[0, 0]]
    assert "<img" in best._repr_html_()


def test_more_parts_are_panels_or_a_slice(tmp_path):
    best = kancil.solve(Lines(4, 1), 0.9)
    assert sum(len(axes.images) for axes in best.figure().axes) == 2 * 4
    heading = best.figure("waiting[0],waiting[1],waiting[3]=1").get_suptitle()
    assert "waiting[3] = 1" in heading and "waiting[2] = " in heading
    for axes, message in (("wating[0]", "waiting"), ("waiting[0]=7", "from 0 to 1")):
        with pytest.raises(ValueError, match=message):
            best.figure(axes)
    command("solve", f"{__file__}:Lines", "--png", path := tmp_path / "lines.png")
    assert path.read_bytes().startswith(b"\x89PNG")


def test_the_window_shows_the_policy_beside_the_optimal_one():
    best = kancil.solve(env := Lines(), 0.9)
    lesson = Lesson(env, [best, lambda _: 0])
    right, wrong = (board.policies for board in lesson.snapshot().boards)
    crosses = [(each == (176, 0, 32)).all(axis=2).sum() for each in (right, wrong)]
    assert crosses[1] > 3 * crosses[0]  # the legend has one
    (board,) = Lesson(Inventory(), kancil.solve(Inventory(), 1)).snapshot().boards
    assert board.verdict == "exact gap 0" and board.policies is not None


def test_a_notice_covers_no_caption():
    lesson = Lesson("CartPole-v1", "random")
    lesson.message = "A notice."
    ink = (pygame.surfarray.array3d(frame(lesson, View(), (1280, 720))) == (43, 35, 30)).all(axis=2)
    top = int(np.argmax(ink.mean(axis=0) > 0.5))
    assert top > 600 and ink[:300, top - 90 : top - 5].any()


def test_the_rule_of_an_inventory():
    found = kancil.solve(Inventory()).rules()
    assert found.lines == ["if stock <= 3 then action 15 - stock", "otherwise action 0"]
    assert found.gap == 0


@pytest.mark.parametrize("ends_by", ["truncated", "terminated"])
def test_rules_earn_what_they_say(ends_by):
    best = kancil.solve(env := Inventory(ends_by), 1)
    few, many = best.rules(0.05), best.rules(0.002)
    assert len(few.lines) < len(many.lines) and 0 <= many.gap <= 0.002 * 135.53 < few.gap

    def follow(stock, period):  # the printed words, and nothing else
        names = {"stock": stock, "period": period}
        for line in many.lines:
            condition, _, action = line.replace(" = ", " == ").partition("action ")
            if line.startswith("otherwise") or eval(condition[3:-6], names):
                return min(max(eval(action, names), 0), 20)

    plan = np.array([[follow(stock, period) for stock in range(21)] for period in range(12)])
    assert kancil.score(planning.Plan(plan * 0.0, plan), Inventory()).value == pytest.approx(
        many.value
    )
    assert kancil.score(many, env).gap == pytest.approx(many.gap, abs=1e-6)


def test_sensitivity_to_an_argument():
    found = sensitivity(lambda tip: Timetable([[1, tip], [4, 2]]), "tip", [0, 10], gamma=1)
    assert found.summary.optimum.tolist() == [5, 14]
    assert found.table.query("period == 0").action.tolist() == [0, 1]
    assert found.figure().axes
    line = "solve", "FrozenLake-v1", "--env-arg", "is_slippery=false,true"
    answers = json.loads(command(*line, "--json"))["answers"]
    assert [each["start_value"] for each in answers] == pytest.approx([0.99**5, 0.542026])
    assert "is_slippery=True" in command(*line)
    assert "Optimal value" in command("solve", "FrozenLake-v1", "--env-arg", "desc=['SF','FG']")


def test_fixed_policies_are_baselines(tmp_path):
    q = np.eye(21)[[up_to_15(stock) for stock in range(21)]] / 2
    baselines = {
        "function": up_to_15,
        "by name": f"{__file__}:up_to_15",
        "list": [up_to_15(stock) for stock in range(21)],
        "dictionary": {stock: up_to_15(stock) for stock in range(21)},
        "table": (q, {"table": "q"}),
        "optimal": kancil.solve(Inventory(), 1),
    }
    study = partial(
        kancil.compare, Inventory(), seeds=2, steps=10, gamma=1, workers=1, out=tmp_path
    )
    values = study(baselines).summary.set_index("agent").value[list(baselines)]
    assert values.tolist() == pytest.approx([RULE_OF_TWELVE] * 5 + [BEST_OF_TWELVE], abs=1e-5)
    with pytest.raises(ValueError, match="given"):
        study(baselines | {"list": [0] * 21})


def test_a_sweep_over_an_argument_draws_true_values():
    grid = {"env.is_slippery": [False, True]}
    sizes = {"seeds": 1, "confirm_seeds": 1, "steps": 1, "workers": 1}
    (axes,) = kancil.sweep("FrozenLake-v1", ["value-iteration"], grid, **sizes).figure().axes
    assert len(axes.lines) == 2
    for line in axes.lines:
        assert list(line.get_ydata()) == pytest.approx([0.99**5, 0.542026], abs=1e-5)
