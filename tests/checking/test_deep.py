"""benchmarks/check_deep_learners.py has every bug, more seeds, and Stable-Baselines3."""

import copy
import json
import multiprocessing
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from hypothesis import given, settings
from hypothesis import strategies as st

from kancil.checking import check_algorithm
from kancil.checking.deep import probes
from kancil.checking.deep.check import check_deep_file
from kancil.checking.deep.environment import ProbeEnv
from kancil.checking.deep.own_rewards import changes_rewards
from kancil.checking.deep.tally import ChoiceTally
from tests.checking.deep_learners import dqn, ppo

VECTOR_SCRIPT = """
import gymnasium as gym
import numpy as np

envs = gym.make_vec("CartPole-v1", num_envs=2)
weights, rng = np.zeros((4, 2)), np.random.default_rng(0)
seen, _ = envs.reset(seed=0)
was_over = np.zeros(2, bool)
for _ in range(50_000):
    actions = np.where(rng.random(2) < 0.3, rng.integers(2, size=2), (seen @ weights).argmax(1))
    after, rewards, terminated, truncated, _ = envs.step(actions)
    targets = rewards + 0.9 * ~terminated * (after @ weights).max(1)
    for i in np.flatnonzero(~was_over):
        weights[:, actions[i]] += 0.05 * seen[i] * (targets[i] - seen[i] @ weights[:, actions[i]])
    seen, was_over = after, terminated | truncated
"""
OLD_SCRIPT = """
import gym
import numpy as np

env = gym.make("CartPole-v0")
env.seed(0)
weights = np.zeros((4, 2))
while True:
    seen, done = env.reset(), False
    while not done:
        action = np.random.randint(2) if np.random.rand() < 0.3 else (seen @ weights).argmin()
        seen_next, reward, done, _ = env.step(action)
        pass
        weights[:, action] += 0.05 * seen * (reward - seen @ weights[:, action])
        seen = seen_next
"""


def kinds(check):
    return [finding.kind for finding in check.findings]


def checked_script(source, folder):
    (file := folder / "agent.py").write_text(source, "utf-8")
    return check_deep_file(file, "dqn", "", {})


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.floats(probes.LEAST_GAMMA, probes.MOST_GAMMA_PROBED))
def test_the_planner_gives_the_values_that_follow_by_hand(gamma):
    ahead = [gamma, 0.3 - gamma]
    assert probes.REWARD.values(gamma) == pytest.approx(np.array([[0, -1]] * 4), abs=1e-5)
    for probe, test, control in [
        (probes.BOOTSTRAP, ahead, [0.3, 0]),
        (probes.TERMINATION, [0.3, 0], ahead),
        (probes.TRUNCATION, ahead, ahead),
        (probes.RESET, [0, -0.3], ahead),
    ]:
        assert probe.values(gamma)[:2] == pytest.approx(np.array([test, control]), abs=1e-5)
    discount = probes.discount_probe(gamma)
    assert (np.diff(discount.values(gamma)[:2]) < -0.04).all()
    assert (np.diff(discount.values(1.0)[:2]) > 0.04).all()


@pytest.mark.parametrize("train", [dqn, ppo])
def test_a_right_learner_passes(train):
    check = check_algorithm(train, train.__name__.upper(), gamma=0.99)
    assert check.findings == [] and "reset (" in check.notes[0] and "no proof" in check.notes[1]


@pytest.mark.parametrize(
    ("train", "bug"),
    [
        (dqn, "no-bootstrap"),
        (dqn, "no-discount"),
        (dqn, "bootstraps-at-terminal"),
        (ppo, "does-not-learn"),
        (ppo, "ignores-observation"),
        (ppo, "wrong-sign"),
        (ppo, "no-bootstrap"),
    ],
)
def test_a_planted_bug_is_named(train, bug):
    steps = 40_000 if (train, bug) == (dqn, "no-bootstrap") else 20_000
    check = check_algorithm(train, train.__name__, gamma=0.9, bug=bug, steps=steps)
    assert kinds(check) == [bug] and check.mark == "no"
    assert check.findings[0].expected > check.findings[0].got


def test_a_truncation_taken_for_an_ending_is_a_warning_that_shows_its_evidence():
    check = check_algorithm(lambda env: dqn(env, bug="no-bootstrap-at-truncation"), "dqn")
    assert check.ok and kinds(check) == ["no-bootstrap-at-truncation"]
    assert (
        "action 0 is right and worth 0.99, and action 1 is worth -0.69" in check.findings[0].message
    )
    assert "Discounting was not probed" in check.notes[-1]


@pytest.mark.parametrize(
    "slow", [{"steps": 100}, {"steps": 12_000, "starts": 12_000}]
)  # fmt: skip
def test_a_learner_that_has_had_no_time_is_not_accused(slow):
    assert kinds(check_algorithm(dqn, "dqn", **slow)) == ["not-learned-yet"]


def test_a_dqn_is_not_accused_while_its_target_network_waits():
    check = check_algorithm(dqn, "dqn", steps=45_000, target_every=50_000)
    assert kinds(check) == ["not-learned-yet"] and "target network" in check.findings[0].message


def test_a_script_with_a_vector_environment_runs_unchanged(kancil_command):
    Path("agent.py").write_text(VECTOR_SCRIPT, "utf-8")
    status, printed = kancil_command("check agent.py --expect dqn --json")
    assert status == 0 and json.loads(printed)["findings"] == []


def test_learning_from_the_step_that_resets_a_vector_is_named(tmp_path):
    source = VECTOR_SCRIPT.replace("np.flatnonzero(~was_over)", "range(2)")
    assert kinds(checked_script(source, tmp_path)) == ["learns-across-reset"]


def test_a_script_for_the_vectors_of_old_gymnasium_is_judged_with_those(tmp_path):
    source = VECTOR_SCRIPT.replace("np.flatnonzero(~was_over)", "range(2)").replace(
        "_ = envs.step(actions)",
        "info = envs.step(actions)\n"
        "    last = [info['final_observation'][i] if truncated[i] else after[i] for i in (0, 1)]",
    )
    check = checked_script(source.replace("(after @", "(last @"), tmp_path)
    assert check.ok and kinds(check) == ["learns-across-reset"]


def test_a_program_that_plays_on_after_a_truncation_passes():
    class NoTimeLimit(gym.Wrapper):
        def step(self, action):
            return *self.env.step(action)[:3], False, {}

    assert check_algorithm(lambda env: dqn(NoTimeLimit(env)), "dqn").findings == []


def test_a_script_for_the_old_api_is_judged_unless_it_makes_its_own_rewards(tmp_path):
    assert kinds(checked_script(OLD_SCRIPT, tmp_path)) == ["wrong-sign"]
    shaped = OLD_SCRIPT.replace("pass", "reward = reward + 0.1 * seen_next[2]")
    assert kinds(checked_script(shaped, tmp_path)) == ["unexplained"]


@pytest.mark.parametrize(
    ("line", "changes"),
    [
        ("learn(torch.tensor([r]))", False),
        ("r = torch.tensor([r / 100])", False),
        ("learn(1 - abs(s[2]))", True),
        ("r = -10 if done else r", True),
        ("r -= abs(s[0]); learn(r)", True),
    ],
)
def test_rewards_of_the_programs_own_are_noticed(line, changes):
    assert changes_rewards(f"s, r, done, _ = env.step(a)\n{line}") == changes


def share_one_environment(env):
    envs = gym.vector.SyncVectorEnv([lambda: env] * 2)
    envs.reset()
    envs.step([0, 0])


@pytest.mark.parametrize(
    ("train", "words"),
    [
        (lambda env: None, "takes no step"),
        (lambda env: env.x_threshold, "AttributeError"),
        (lambda env: (env.reset(), env.step(2)), "not in Discrete(2)"),
        (share_one_environment, "deepcopy"),
        (lambda env: multiprocessing.Process(target=env.reset).start(), "another process"),
    ],
)
def test_a_program_that_does_not_fit_the_probes_gets_no_verdict(train, words):
    check = check_algorithm(train, "a2c")
    assert check.is_unsure and words in check.findings[0].message


def test_a_gamma_outside_the_probes_range_is_refused():
    with pytest.raises(ValueError, match="gamma must be"):
        check_algorithm(ppo, "ppo", gamma=0.1)


@pytest.mark.parametrize("actions", [Discrete(2), Discrete(3), Discrete(4), Box(0, 3, (2,))])
@pytest.mark.parametrize("observations", [Box(-5, 5, (8,)), Discrete(16)])
def test_random_play_leans_nowhere_in_any_spaces_and_copies_count_together(observations, actions):
    like, tally = gym.Env(), ChoiceTally(probes.RESET, "ppo")
    like.observation_space, like.action_space = observations, actions
    first = ProbeEnv(tally, False, like)
    actions.seed(0)
    for env in (first, copy.deepcopy(first)):
        for _ in range(300):
            assert observations.contains(env.reset()[0])
            assert observations.contains(env.step(actions.sample())[0])
    assert (tally.steps, tally.copies) == (600, 2)
    assert tally.counts.sum() >= 350 and not tally.leanings.any()
