"""Bounds and controllers, against every history, published values and real play."""

import os
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kancil
from kancil.agents import make
from kancil.envs import make_env
from kancil.envs.pomdp import TIGER
from kancil.envs.tabular import TabularEnv, listed_model
from kancil.planning import MDP
from kancil.planning.pomdp import solver
from kancil.planning.pomdp.memoryless import best_found_without_memory
from kancil.planning.pomdp.solver import Bounds, solve_pomdp
from kancil.viewer.lesson import Lesson

TIGER_ID = "kancil/Pomdp-v0"


class RandomTask(TabularEnv):
    """It has endings, illegal actions, and several first observations."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.looks = [0, 0, 1, 1, int(rng.integers(2))]
        banned = rng.random(5) < 0.2

        def outcomes(state, action):
            if action == 0 and banned[state]:
                return []
            chances, after = rng.dirichlet(np.ones(3)), rng.integers(5, size=3)
            return zip(chances, after, rng.normal(size=3), rng.random(3) < 0.15, strict=True)

        super().__init__(listed_model(5, 2, outcomes, dict(enumerate(rng.random(5)))))
        self.observation_space = gym.spaces.Discrete(2)

    def observe(self, state):
        return self.looks[state]


def over_histories(env, gamma, steps, policy=None):
    """The best value, or the policy's, by a plain recursion over all that an agent can see."""
    mdp, table = env.mdp, env.mdp.to_table()

    def worth(weights, left, node):
        groups = {}
        for state, weight in weights:
            group = groups.setdefault((env.looks[state], *mdp.legal[state]), {})
            group[state] = group.get(state, 0) + weight
        total = 0
        for (seen, *legal), group in groups.items() if left else ():
            actions, after = np.flatnonzero(legal), None
            if policy:
                action, after = policy.predict(seen, node, action_masks=np.array(legal))
                actions = [action]
            total += max(taking(group, action, left, after) for action in actions)
        return total

    def taking(group, action, left, node):
        steps = [(w * p, *rest) for s, w in group.items() for p, *rest in table[s][action]]
        onward = [(after, weight) for weight, after, _, ends in steps if not ends]
        return sum(w * reward for w, _, reward, _ in steps) + gamma * worth(onward, left - 1, node)

    return worth(enumerate(mdp.start), steps, None)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([0.8, 1.0]), st.sampled_from([0, 0.01, 1]))
def test_bounds_hold_the_best_over_every_history(seed, gamma, budget):
    env = RandomTask(seed)
    with pytest.MonkeyPatch.context() as patch:
        if budget < 1:
            patch.setattr(solver, "all_beliefs", lambda *_: None)
        best = kancil.solve(env, gamma, horizon=4, budget=budget)
    true = over_histories(env, gamma, 4)
    assert best.bounds.lower - 1e-9 <= true <= best.bounds.upper + 1e-9
    assert budget < 1 or best.error_bound < 1e-5
    played = over_histories(env, gamma, 4, best)
    assert played == pytest.approx(best.bounds.lower) == kancil.score(best, env).value


@pytest.mark.parametrize("seed", range(3))
def test_bounds_without_a_horizon_hold_a_long_one(seed):
    env, gamma, steps = RandomTask(seed), 0.2, 5
    lower, upper = solve_pomdp(MDP.from_env(env), gamma, budget=0.02).bounds
    rest = gamma**steps * np.abs(env.mdp.outcomes.rewards).max() / (1 - gamma)
    assert lower - rest <= over_histories(env, gamma, steps) <= upper + rest
    assert 0 <= upper - lower < 1e-3


@pytest.mark.parametrize("played_in", [1, 2])
def test_the_exact_score_matches_real_play(played_in):
    best, env = kancil.solve(RandomTask(1), 0.6, budget=0.02), RandomTask(played_in)
    exact = kancil.score(best, env)
    sampled = kancil.score(best.predict, env, 0.6, episodes=400, max_steps=12)
    assert exact.exact and not sampled.exact
    assert abs(exact.value - sampled.value) < sampled.interval[1] - sampled.interval[0]
    assert exact.value <= exact.optimum_bounds.upper
    assert (exact.value == pytest.approx(best.value)) == (played_in == 1)


def test_the_tiger():
    best = kancil.solve(TIGER_ID)
    assert 19.3711 <= best.bounds.lower <= best.bounds.upper <= 19.3721  # SARSOP's bounds
    assert sorted(best.node_labels) == ["listen"] * 3 + ["open-left", "open-right"]
    assert "growl-left" in [text.get_text() for text in best.figure().axes[0].texts]
    # Two growls agree with the chances 0.85² and 0.15²; otherwise it listens again.
    assert kancil.solve(TIGER_ID, horizon=3).value == pytest.approx(-2 + 7.225 - 2.25 - 0.255)
    listening = kancil.score(lambda _: 0, TIGER_ID)
    assert listening.gap == pytest.approx(39.37137, abs=1e-4) and listening.wrong_states is None


def test_the_search_alone_closes_on_the_tiger(monkeypatch):
    monkeypatch.setattr(solver, "all_beliefs", lambda *_: None)
    lower, upper = kancil.solve(TIGER_ID).bounds
    assert 19.3711 <= lower <= 19.37137 <= upper <= 19.3721


@pytest.mark.parametrize(
    ("name", "lower", "upper"),
    [("shuttle", 32.8890, 32.8897), ("cheese", 3.48525, 3.48624), ("4x3", 1.88988, 1.89085)],
)
def test_sarsops_bounds(name, lower, upper):
    path = Path(os.environ.get("KANCIL_DATA", "data"), "pomdp", f"{name}.95.pomdp")
    if not path.exists():
        pytest.skip("the published files are not here")
    bounds = kancil.solve(path, tolerance=1e-3, budget=0.2).bounds
    assert bounds.upper - bounds.lower <= 1e-3
    assert bounds.lower <= upper + 5e-5 and lower - 5e-5 <= bounds.upper


def test_only_proven_digits_are_given():
    assert Bounds(1.88987, 1.89085).optimum == 1.89 and Bounds(1.88987, 1.89085).gap(1.5) == 0.39
    assert Bounds(0.97, 1.22).optimum is Bounds(-np.inf, 1).optimum is None


def test_bounds_that_stay_apart_give_a_range(monkeypatch):
    monkeypatch.setattr(solver, "QUICK_BUDGET", 0)
    score = kancil.score(lambda _: 0, TIGER_ID)
    assert score.optimum is score.gap is None and "optimum_bounds" in repr(score)
    assert score.gap_bounds.lower < 39.37137 < score.gap_bounds.upper
    best = kancil.solve(TIGER_ID)
    assert kancil.score(best, TIGER_ID).gap == 0
    assert kancil.score(best, TIGER_ID, 0.9).gap is None  # its bounds are of another question


def test_a_frozen_file_of_the_agent_opens():
    env = make_env(TIGER)
    agent = kancil.load(Path(__file__).parents[1] / "agents" / "samples" / "pomdp-v3.kancil", env)
    assert agent.policy.bounds.lower == pytest.approx(19.37137)
    assert kancil.score(agent, env).value == pytest.approx(19.37137)


def test_the_agent_is_saved_and_compared(tmp_path):
    env = make_env(TIGER)
    make("pomdp", env).learn(1).save(tmp_path / "tiger.npz")
    agent, node = kancil.load(tmp_path / "tiger.npz", env), None
    for seen in (2, 0, 0):
        action, node = agent.predict(seen, node)
    assert action == 2 and kancil.score(agent, env).gap == 0
    agents = {"pomdp": "pomdp", "listening": lambda _: 0}
    found = kancil.compare(TIGER, agents, seeds=1, steps=9, checkpoints=1, workers=1)
    gaps = found.results.groupby("agent").gap.last()
    assert gaps["pomdp"] == 0 < gaps["listening"]
    assert [x.optimum for x in found.optimum_bounds.values()] == pytest.approx([19.37137])


@pytest.mark.parametrize("by_name", [True, False])
def test_the_window_shows_the_belief(by_name):
    lesson = Lesson(TIGER_ID, ["pomdp" if by_name else kancil.solve(TIGER_ID)])
    assert "tiger-left 50%, tiger-right 50%" in lesson.snapshot().boards[0].caption
    lesson.advance(1)
    side = ("left", "right")[lesson.views[0].walker.observed.observation]
    assert f"Belief: tiger-{side} 85%" in lesson.snapshot().boards[0].caption


def test_a_batch_has_a_node_for_each_episode():
    best, nodes = kancil.solve(TIGER_ID), None
    for seen in ([2, 2, 2], [0, 1, 0]):
        _, nodes = best.predict(np.array(seen), nodes)
    actions, _ = best.predict(np.array([0, 1, 2]), nodes, episode_start=[False, False, True])
    assert actions.tolist() == [2, 1, 0]


def test_check_says_what_memory_is_worth():
    (finding,) = [x for x in kancil.check_env(TIGER_ID).findings if x.kind == "hidden-state"]
    for words in ("could earn 200.", "could earn 19.37137.", "earns -20."):
        assert words in finding.message


def test_the_best_policy_without_memory_may_be_random():
    class Corridor(TabularEnv):
        """Sutton and Barto, example 13.1."""

        def __init__(self):
            def outcomes(state, action):
                after = max(0, state + (1 if action != (state == 1) else -1))
                return [(1, after % 3, -1, after == 3)]

            super().__init__(listed_model(3, 2, outcomes, {0: 1}))
            self.observation_space = gym.spaces.Discrete(1)

        def observe(self, state):
            return 0

    mdp = MDP.from_env(Corridor())
    assert solve_pomdp(mdp, 1).bounds == pytest.approx((-3, -3), abs=1e-5)
    found = best_found_without_memory(mdp, 1, np.array([1, 0, 1]))
    assert -11.67 < found <= -11.656854
