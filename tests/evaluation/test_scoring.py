import gymnasium as gym
import numpy as np
import pytest

import kancil
from kancil.agents import make
from kancil.evaluation import Scorer
from kancil.evaluation.intervals import mean_interval
from tests.toys import GYMNASIUM_OPTIMA, Opaque

NORTH, EAST, SOUTH, WEST = range(4)


class Stranger:
    """Answers as Stable-Baselines3 does, with a 0-d array."""

    def __init__(self, choose):
        self.choose = choose

    def predict(self, observation, deterministic=False):
        return np.array(self.choose(observation)), None


def safe_route():
    """Along the top of the cliff world: 17 steps."""
    policy = np.full((4, 12), NORTH)
    policy[0], policy[:, 11] = EAST, SOUTH
    return policy.ravel()


@pytest.mark.parametrize(
    ("row", "best_return"),
    list(zip(GYMNASIUM_OPTIMA, [0.7442, 0.9132, -13, -64.709, 7.93, 3.9546], strict=True)),
)
def test_the_optimum_has_gap_zero(row, best_return):
    env_id, arguments, optimum = row
    env = gym.make(env_id, **arguments)
    scorer = Scorer(env, 0.99)
    score = scorer(make("policy-iteration", env))
    assert score.exact and score.gap == 0 and not score.never_ends
    assert (score.value, score.optimum) == pytest.approx((optimum, optimum), abs=1e-6)
    assert len(score.wrong_states) == 0
    assert scorer.best_return == pytest.approx(best_return, abs=5e-4)


@pytest.mark.parametrize("dress", [np.array, list, np.eye(4).__getitem__, None])
def test_a_detour_in_closed_form(dress):
    policy = safe_route()
    agent = dress(policy) if dress else Stranger(policy.__getitem__)
    score = kancil.score(agent, gym.make("CliffWalking-v1"), gamma=0.9)
    assert score.exact
    assert score.value == pytest.approx(-(1 - 0.9**17) / 0.1)
    assert score.gap == pytest.approx((0.9**13 - 0.9**17) / 0.1)
    assert score.episode_return == pytest.approx(-17)
    assert score.wrong_states.tolist() == [*range(12, 23), *range(24, 35)]


@pytest.mark.parametrize(("gamma", "value"), [(0.99, -100), (1, -np.inf)])
def test_a_policy_that_never_arrives_says_so(gamma, value):
    score = kancil.score(np.full(48, WEST), gym.make("CliffWalking-v1"), gamma)
    assert score.never_ends and score.value == pytest.approx(value)
    limited = gym.make("CliffWalking-v1", max_episode_steps=25)
    assert kancil.score(np.full(48, WEST), limited, gamma).episode_return == pytest.approx(-25)


def test_sampling_a_policy_that_never_arrives_does_not_hang():
    score = kancil.score(Stranger(lambda _: WEST), Opaque(gym.make("CliffWalking-v1")))
    assert score.never_ends and not score.exact
    assert score.value == pytest.approx(-100)


def test_sampling_agrees_with_the_exact_score():
    env = gym.make("FrozenLake-v1", max_episode_steps=2000)
    agent = make("value-iteration", env)
    exact, sampled = kancil.score(agent, env), kancil.score(agent, Opaque(env), episodes=1000)
    assert not sampled.exact and sampled.gap is None and sampled.episodes == 1000
    low, high = sampled.interval
    assert low < sampled.value < high < low + 0.05
    assert sampled.value == pytest.approx(0.542026, abs=high - low)
    assert sampled.episode_return == pytest.approx(exact.episode_return, abs=0.05)


def test_a_stranger_that_plays_at_random_is_sampled():
    rng = np.random.default_rng(0)
    assert not kancil.score(Stranger(lambda _: rng.integers(4)), gym.make("FrozenLake-v1")).exact


@pytest.mark.parametrize("disguise", [lambda env: env, Opaque])
@pytest.mark.parametrize(
    "policy", [np.zeros(3, int), np.full(16, 4), np.ones((16, 4)), Stranger(lambda _: 9)]
)
def test_a_bad_policy_is_refused(disguise, policy):
    with pytest.raises(ValueError, match=r"(?i)policy|action"):
        kancil.score(policy, disguise(gym.make("FrozenLake-v1")))


def test_an_agent_from_another_environment_is_refused():
    with pytest.raises(ValueError, match="other observations"):
        kancil.score(make("value-iteration", gym.make("FrozenLake8x8-v1")), "FrozenLake-v1")


def test_episodes_that_all_meet_the_time_limit_never_end():
    assert kancil.score(Stranger(lambda _: 1), "MountainCar-v0", episodes=2).never_ends


def test_an_environment_that_has_drawn_is_still_left_alone():
    env = gym.make("CartPole-v1", render_mode="rgb_array")
    before = env.reset(seed=0)[0]
    env.render()
    kancil.score(Stranger(lambda _: 0), env, episodes=1)
    assert env.unwrapped.state == pytest.approx(before)
    assert kancil.compare(
        env, ["random"], seeds=1, steps=9, checkpoints=1, workers=1
    ).failures.empty


def test_the_interval_matches_normal_theory():
    assert mean_interval([1, 2, 3]) == pytest.approx(
        (2 - 2.4841, 2 + 2.4841), abs=1e-4
    )  # t = 4.303
    samples = np.random.default_rng(0).normal(size=400)
    margin = 1.96 * samples.std() / 20
    expected = (samples.mean() - margin, samples.mean() + margin)
    assert mean_interval(samples) == pytest.approx(expected, abs=0.08 * margin)
