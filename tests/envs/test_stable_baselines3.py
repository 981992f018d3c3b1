"""Stable-Baselines3's own tools accept our environments and our agents."""

import multiprocessing
import warnings
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import SubprocVecEnv

from kancil.agents import make

IDS = [name for name in gym.registry if name.startswith("kancil/")]


@pytest.mark.parametrize(
    ("name", "args"),
    [
        *((name, {}) for name in IDS),
        ("kancil/Maze-v0", {"observation": "coordinates"}),
        ("kancil/Maze-v0", {"observation": "image"}),
    ],
)
def test_its_checker_has_no_complaint(name, args):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        # This one is about the stock CnnPolicy, which one pixel a cell is too small for.
        warnings.filterwarnings("ignore", "The minimal resolution for an image is 36x36")
        check_env(gym.make(name, **args))


@pytest.mark.parametrize("name", IDS)
def test_an_environment_runs_in_a_worker_process(name):
    slow_to_import = ["stable_baselines3", "scipy.stats", "numba", "pytest", "kancil.envs"]
    multiprocessing.set_forkserver_preload(slow_to_import)
    envs, twin = SubprocVecEnv([partial(gym.make, f"kancil:{name}")]), gym.make(name)
    try:
        envs.seed(1)
        np.testing.assert_equal(envs.reset()[0], twin.reset(seed=1)[0])
        twin.action_space.seed(0)
        for _ in range(20):
            action = twin.action_space.sample()
            observation, reward, terminated, truncated, _ = twin.step(action)
            expected = twin.reset()[0] if terminated or truncated else observation
            seen, rewards, _, _ = envs.step(np.array([action]))
            np.testing.assert_equal(seen[0], expected)
            assert rewards[0] == pytest.approx(reward)
    finally:
        envs.close()


@pytest.mark.parametrize("observation", ["index", "coordinates", "image"])
@pytest.mark.parametrize("n_envs", [1, 3])
def test_evaluate_policy_accepts_our_agents(observation, n_envs):
    build = partial(gym.make, "kancil/Maze-v0", observation=observation, time_limit=30)
    envs = make_vec_env(build, n_envs)
    assert evaluate_policy(make("value-iteration", build()), envs, 3) == (-16, 0)
    for name in ("q-learning", "dqn", "ppo"):
        assert evaluate_policy(make(name, build(), seed=0), envs, 3)[0] == -30
