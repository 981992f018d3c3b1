"""Measures, intervals and files that a paper can rest on."""

import sys
from collections import defaultdict
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import kancil
from experiments import exploration
from kancil.agents import Learner, QLearning, make
from kancil.code import fingerprint
from kancil.envs.tabular import TabularEnv
from kancil.evaluation import Scorer, load_results
from kancil.evaluation.intervals import mean_interval
from kancil.evaluation.scripts import learn_episodes
from kancil.evaluation.studies import statistics
from kancil.planning import MDP, solve
from kancil.viewer import Lesson
from tests.toys import Opaque

QUICK = {"seeds": 3, "checkpoints": 2, "workers": 1}
LAKE = gym.make("FrozenLake-v1")
BEST = solve(MDP.from_env(LAKE), 0.99)
# It goes on for ever in one state, where action 1 pays 1 and action 0 nothing.
LEVER = TabularEnv(MDP.from_arrays([[[1]], [[1]]], [[0, 1]]))


class Plain(Learner):
    @staticmethod
    def rule(q, step):
        target = step.reward + step.discount * q[step.next_state].max()
        q[step.state, step.action] += step.alpha * (target - q[step.state, step.action])


class Corridor(gym.Env):
    """Sutton and Barto, example 13.1: the second of three cells that look alike swaps the moves."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.place = 0
        return 0, {}

    def step(self, action):
        move = 2 * action - 1
        self.place = max(0, self.place + (-move if self.place == 1 else move))
        return 0, -1, self.place == 3, False, {}


class Handmade:
    """It shares nothing with Kancil."""

    def __init__(self, env, seed=None, alpha=0.5):
        self.env, self.alpha, self.rng = env, alpha, np.random.default_rng(seed)
        self.q = np.zeros((env.observation_space.n, env.action_space.n))
        self.state = env.reset()[0]

    def learn(self, steps):
        for action in self.rng.integers(self.q.shape[1], size=steps):
            after, reward, ended, cut_off, _ = self.env.step(action)
            target = reward + 0.99 * self.q[after].max() * (not ended)
            self.q[self.state, action] += self.alpha * (target - self.q[self.state, action])
            self.state = self.env.reset()[0] if ended or cut_off else after

    def predict(self, observation):
        return self.q[observation].argmax()


def test_a_copy_of_q_learning_does_not_differ_from_it():
    found = kancil.compare("Taxi-v4", [Plain, "q-learning", "sarsa"], steps=20_000, **QUICK)
    assert found.differences.difference[0] == 0 and np.isnan(found.differences.low[0])
    assert found.differences.confidence[0] == pytest.approx(1 - 0.05 / 3)
    assert "epsilon=Decay(1, 0, 1000)" in found.summary.settings[1]
    assert "epsilon=Decay(1, 0, 100)" in found.summary.settings[2]


def test_intervals_cover_and_raise_few_false_alarms_on_real_seeds():
    scorer, rng = Scorer(LAKE), np.random.default_rng(0)
    values = np.array([scorer(QLearning(LAKE, seed=s).learn(50_000)).value for s in range(120)])
    assert np.median(values) > values.mean()  # they are skewed
    for seeds in (10, 30):
        first, second = rng.choice(values, (2, 1000, seeds))
        low, high = np.array([mean_interval(each) for each in first]).T
        assert np.mean(((low <= values.mean()) & (values.mean() <= high))[~np.isnan(low)]) > 0.88
        low, high = np.array([mean_interval(each) for each in first - second]).T
        assert np.mean((low > 0) | (high < 0)) < 0.065


def test_equal_seeds_have_no_interval_and_are_counted_as_optimal(kancil_command):
    _, printed = kancil_command("compare 4x4 --seeds 3 --steps 9000 --checkpoints 1 --workers 1")
    assert "no interval" in printed and "Optimal seeds" in printed and "Episode return" in printed
    assert statistics.differing_settings({1: {"a": 1, "b": 2}, 2: {"a": 1, "b": 3}})[2] == "b=3"


def test_a_policy_that_is_learned_directly_is_scored_as_it_is():
    env = gym.wrappers.TimeLimit(Corridor(), 1000)
    agent = make("reinforce", env, gamma=1, seed=0).learn(100_000)
    own = kancil.score(agent, env)
    right = agent.action_probabilities(0)[0, 1]
    assert own.value == pytest.approx(-2 * (2 - right) / (right * (1 - right)))  # example 13.1
    assert own.exact and own.policy == "own" and own.value > -14
    assert kancil.score(agent, env, policy="greedy").value == -np.inf
    low, high = kancil.score(agent, Opaque(env), episodes=300).interval
    assert low - 1 < own.value < high + 1


def test_the_measures_of_a_continuing_task():
    agents = {"Coin": "random", "Learner": ("q-learning", {"epsilon": 0.2, "alpha": 1})}
    found = kancil.compare(LEVER, agents, steps=10_000, gamma=0.5, objective="regret", **QUICK)
    summary = found.summary.set_index("agent")
    assert summary.regret.tolist() == pytest.approx([5000, 1000], rel=0.05)
    assert summary.average_reward.tolist() == pytest.approx([0.5, 1])
    assert summary.value_error["Learner"] == pytest.approx(0, abs=1e-5)
    assert found.differences.chance_of_winning[0] == 0
    assert found.results.online_reward[:6].tolist() == pytest.approx([0.5] * 6, abs=0.03)
    assert found.figure().axes[0].get_ylabel() == "Reward of a step"
    assert kancil.score(
        QLearning(LEVER, gamma=0.5, initial_q=5), LEVER
    ).value_error == pytest.approx(3)


def test_a_study_in_episodes_and_its_regret():
    found = kancil.compare("cliff", ["sarsa"], learn_episodes=10, **QUICK)
    agent = learn_episodes(make("sarsa", kancil.envs.make_env("cliff"), seed=2), 10)
    last = found.results.iloc[-1]
    assert (last.episode, last.episodes, last.step) == (10, 10, agent.episodes.ends[-1])
    assert last.regret == pytest.approx(-13 * 10 - agent.episodes.returns.sum())
    assert found.figure("regret").axes[0].get_xlabel() == "Episodes"
    with pytest.raises(ValueError, match="ever ends"):
        kancil.compare(LEVER, learn_episodes=5)


@pytest.mark.parametrize("name", ["q-learning", "model-based", "genetic", "fitted-q", Handmade])
def test_one_episode_is_one(name):
    agent = learn_episodes(make(name, gym.make("FrozenLake-v1"), seed=0), 1)
    assert (len(agent.episodes), agent.steps) == (1, agent.episodes.ends[0])


def test_shaping_is_judged_by_the_true_reward():
    shaped = gym.wrappers.TransformReward(LEVER, lambda reward: 1 - reward)
    found = kancil.compare(shaped, ["q-learning"], steps=3000, gamma=0.5, score_on=LEVER, **QUICK)
    assert (found.summary.value[0], found.summary.optimum[0]) == pytest.approx((0, 2))


def test_all_agents_meet_the_same_episodes_and_stop_when_the_rest_is_negligible():
    starts = defaultdict(set)

    class Noting:
        def __init__(self, action):
            self.action = action

        def predict(self, observation, episode_start):
            starts[self.action] |= {observation} if episode_start[0] else set()
            return self.action

    taxi = Opaque(gym.make("Taxi-v4", is_rainy=True, max_episode_steps=5))
    wobbly = gym.wrappers.TransformAction(
        taxi, lambda a: a + 0 * sum(taxi.np_random.random(a).astype(int)), None
    )
    assert [kancil.score(Noting(action), wobbly, episodes=7).episodes for action in (0, 1)] == [
        7,
        7,
    ]
    assert starts[0] == starts[1] and len(starts[0]) > 4
    calls = []
    score = kancil.score(lambda _: calls.append(1) or 1, Opaque(LEVER), gamma=0.99)
    assert score.value == pytest.approx(100, rel=1e-6) and len(calls) < 17_000


@pytest.mark.parametrize(
    ("given", "table"),
    [
        (lambda state: BEST.policy[state], None),
        ({state: BEST.policy[state] for state in (0, 1, 2, 3, 4, 6, 8, 9, 10, 13, 14)}, None),
        (BEST.q, "q"),
        (BEST.q - 1, None),
        (defaultdict(list, enumerate(BEST.q)), "q"),
        ({pair: 10 * BEST.q[pair] for pair in np.ndindex(16, 4)}, None),
        (dict(enumerate(np.eye(4)[BEST.policy])), None),
    ],
)
def test_a_policy_in_any_form_is_scored_and_watched(given, table):
    score = kancil.score(given, LAKE, table=table)
    assert score.exact and score.value == pytest.approx(0.542026)
    lesson = Lesson(LAKE, given, table=table)
    lesson.advance(1)
    assert lesson.views[0].score.value == pytest.approx(0.542026) and lesson.snapshot().boards


def test_a_table_that_could_be_either_and_a_dictionary_with_a_gap_are_refused():
    with pytest.raises(ValueError, match='table="q"'):
        kancil.score(BEST.q, LAKE)
    with pytest.raises(ValueError, match="no action for the observation"):
        kancil.score({0: 1}, LAKE)


def test_anyones_class_takes_part(kancil_command):
    grid = {"alpha": [0.0, 0.9]}
    found = kancil.sweep(
        "4x4", [Handmade, ("sarsa", {"epsilon": 0.5})], grid, steps=2000, confirm_seeds=2, **QUICK
    )
    assert sorted(found.winners.agent) == ["handmade alpha=0.9", "sarsa epsilon=0.5 alpha=0.9"]
    assert len(found.differences) == 1 and (found.results.episodes > 0).all()
    assert found.winners.set_index("agent").gap["handmade alpha=0.9"] == 0
    Path("mine.py").write_text(HANDMADE)
    for command in ("train 4x4 --steps 99", "watch 4x4 --steps 99 --png a.png"):
        assert kancil_command(f"{command} --agent mine.py:Idle")[0] == 0


HANDMADE = """
from idle_helper import ACTION

class Idle:
    MOVES = {"north", "south", "east"}
    def __init__(self, env, seed): ...
    def learn(self, steps): ...
    def predict(self, observation): return ACTION
"""


@pytest.fixture(autouse=True)
def helper(tmp_path, monkeypatch):
    (tmp_path / "idle_helper.py").write_text("ACTION = 0\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "idle_helper", raising=False)


def test_a_stable_baselines3_class_takes_part():
    a2c = pytest.importorskip("stable_baselines3").A2C
    once, again = (kancil.compare("4x4", [a2c], steps=40, **QUICK | {"seeds": 1}) for _ in range(2))
    assert once.failures.empty and once.results.exact.all() and once.results.equals(again.results)
    assert "torch" in once.settings["versions"]


def test_an_edited_helper_is_another_study(kancil_command):
    Path("mine.py").write_text(HANDMADE)
    line = "compare 4x4 --agents mine.py:Idle --seeds 1 --steps 2 --workers 1 --out out"
    assert [kancil_command(line)[0] for _ in range(2)] == [0, 0]
    Path("idle_helper.py").write_text("ACTION = 1\n")
    assert "idle_helper" in kancil_command(line)[1]
    assert fingerprint({8, 0}) == fingerprint({0, 8}) and repr({8, 0}) != repr({0, 8})


def test_a_repeated_grid_adds_values_and_labels_stay_text(kancil_command):
    status, printed = kancil_command(
        r"sweep 4x4 --agents sarsa,q-learning --labels '$a_1$ & \b,<x|y>' --grid alpha=0.1 "
        "--grid alpha=0.5 --seeds 2 --confirm-seeds 2 --steps 200 --checkpoints 2 --workers 1 "
        "--objective regret --out out --paper t.tex --paper t.md --paper f.svg"
    )
    assert status == 0 and "Tried 4 " in printed and "Difference in regret" in printed
    assert r"\$a\_1\$ \& \textbackslash{}b" in Path("t.tex").read_text("utf-8")
    assert r"\<x\|y\>" in Path("t.md").read_text("utf-8")
    assert r">$a_1$ &amp; \b<" in Path("f.svg").read_text("utf-8")


def test_a_study_of_format_2_opens():
    folder = Path(__file__).parent / "samples" / "study-v2"
    assert load_results(folder).regret.tolist() == pytest.approx(
        pd.read_csv(folder / "results.csv").regret.tolist()
    )


def test_the_experiment_finds_that_optimism_pays(tmp_path):
    for found in exploration.main(seeds=3, steps=2000, out=tmp_path / "out"):
        assert found.winners.agent[0].startswith("Optimistic")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "regret.pdf",
        "regret.tex",
    ]
