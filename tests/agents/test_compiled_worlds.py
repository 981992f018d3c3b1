import math

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.classic_control import MountainCarEnv
from gymnasium.utils.env_checker import check_env

import kancil
from kancil.agents import QLearning, make
from kancil.envs import from_functions
from kancil.inspection.dynamics import read_dynamics

CONTROL = ["MountainCar-v0", "CartPole-v1", "Acrobot-v1"]
EDITS = {
    "MountainCar-v0": {"force": 0.004, "goal_velocity": 0.01},
    "CartPole-v1": {"tau": 0.03, "kinematics_integrator": "semi-implicit"},
    "Acrobot-v1": {"LINK_MASS_2": 0.4, "torque_noise_max": 0.3},
}


class Stepped(gym.Wrapper):
    def step(self, action):
        return self.env.step(action)


@pytest.mark.parametrize("is_edited", [False, True])
@pytest.mark.parametrize("name", CONTROL)
def test_each_step_is_gymnasiums(name, is_edited):
    env, rng = gym.make(name), np.random.default_rng(3)
    vars(env.unwrapped).update(EDITS[name] if is_edited else {})
    reset, step, observe, parameters, size, _ = read_dynamics(env)
    state, (real, _) = np.zeros(size), env.reset(seed=3)
    seen, ended = np.zeros_like(real), 0
    reset(state, parameters, rng)
    for explores in np.random.default_rng(0).random(1500) < 0.3:
        action = int(real[-1] > 0) * (env.action_space.n - 1)  # it pumps, and so meets the walls
        action = 1 if explores else int(action)
        state[:] = env.unwrapped.state  # the acrobot is chaotic, so last bits would grow
        real, reward, terminated, truncated, _ = env.step(action)
        assert step(state, action, parameters, rng) == (reward, terminated)
        observe(state, parameters, seen)
        assert seen.dtype == np.float32 and np.array_equal(seen, real)
        if terminated or truncated:
            real, ended = env.reset()[0], ended + terminated
            reset(state, parameters, rng)
            assert np.array_equal(state, env.unwrapped.state)
    assert ended


def test_whatever_plays_differently_is_stepped(monkeypatch):
    class Windy(MountainCarEnv):
        def step(self, action):
            return super().step(0)

    nips = gym.make("Acrobot-v1")
    nips.unwrapped.book_or_nips = "nips"
    assert read_dynamics(gym.make(CONTROL[0]))
    assert not any(map(read_dynamics, [Windy(), Stepped(gym.make(CONTROL[0])), nips]))
    real = MountainCarEnv.step
    monkeypatch.setattr(MountainCarEnv, "step", lambda env, action: real(env, 2 - action))
    assert not QLearning(gym.make(CONTROL[0])).compiled


@pytest.mark.parametrize(
    ("agent", "name", "arguments"),
    [
        ("sarsa-lambda", "MountainCar-v0", {}),
        ("linear-thompson", "kancil/Beasiswa-v0", {}),
        ("bandit", "kancil/Beasiswa-v0", {"quota": 100}),
    ],
)
def test_compiled_and_real_steps_are_the_same(agent, name, arguments, tmp_path):
    env = gym.make(name, **arguments)
    fast = make(agent, env, seed=0)
    slow = make(agent, gym.wrappers.RecordEpisodeStatistics(gym.make(name, **arguments)), seed=0)
    assert fast.compiled and not slow.compiled
    first = fast.trace(1234)
    fast.save(tmp_path / "agent")
    second = kancil.load(tmp_path / "agent", env).trace(1266)
    assert np.array_equal(np.concatenate([first, second]), slow.trace(2500))


def test_a_compiled_score_plays_the_real_episodes_and_disturbs_nothing():
    env = gym.make(CONTROL[0])
    agent, twin = (make("sarsa-lambda", env, seed=0).learn(60_001) for _ in range(2))
    fast, slow = (kancil.score(agent, each, episodes=8) for each in (env, Stepped(env)))
    assert fast.episode_return == slow.episode_return > -200 and not fast.exact
    assert fast.value == pytest.approx(slow.value)
    assert np.array_equal(agent.learn(500).weights, twin.learn(500).weights)


PRICE = 1.0


def begin(rng):
    return rng.uniform(-1, 0), 0


def walk(state, action, rng):
    place = min(max(state[0] + 0.5 * action - 0.25, -1.0), 1.0)
    return [place, math.sin(place)], -PRICE, place >= 0.5


def test_a_users_functions_are_an_environment_and_never_stale(monkeypatch):
    env = from_functions(begin, walk, [-1, -1], [1, 1], 2, max_episode_steps=30)
    check_env(env.unwrapped, skip_render_check=True)
    agent = QLearning(env, gamma=1, seed=0).learn(20_000)
    # From a uniform start, the goal is 3, 4, 5 or 6 steps away.
    assert agent.compiled and kancil.score(agent, env, episodes=400).value == pytest.approx(
        -4.5, abs=0.2
    )
    monkeypatch.setitem(globals(), "PRICE", 2.0)
    assert set(agent.trace(5)["reward"]) == {-2}


def test_functions_that_cannot_be_compiled_run_as_python():
    prices = {"step": object()}
    env = from_functions(lambda rng: rng.random(), lambda *_: (0.5, len(prices), True), [0], [1], 2)
    with pytest.warns(UserWarning, match="runs as Python"):
        agent = QLearning(env, seed=0).learn(50)
    assert kancil.score(agent, env, episodes=3).value == 1


@pytest.mark.parametrize(("state", "cause"), [((0, 0), "as many numbers"), (math.nan, "NaN")])
def test_a_bad_state_is_named(state, cause):
    with pytest.raises(ValueError, match=cause):
        from_functions(lambda rng: state, walk, [0], [1], 2).reset()
