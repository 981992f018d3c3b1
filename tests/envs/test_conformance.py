"""What every environment of ours must do."""

import pickle
import warnings
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from kancil.envs import BUILT_IN_MAZES, MazeEnv, make_env
from kancil.planning import MDP

CASES = [
    *((name, {}) for name in gym.registry if name.startswith("kancil/")),
    *((name, {}) for name in BUILT_IN_MAZES),
    ("cliff", {"slip": 0.3, "observation": "coordinates"}),
    ("windy", {"observation": "image"}),
    ("kancil/Beasiswa-v0", {"quota": 50}),
    ("kancil/Genetic-v0", {"problem": "rastrigin", "actions": "box", "evaluations": 100}),
]
every_env = pytest.mark.parametrize(("name", "args"), CASES, ids=[name for name, _ in CASES])
WITHOUT_A_MODEL = ("Beasiswa", "Genetic", "Testbed", "BlockingMaze", "ShortcutMaze")
TABULAR = [case for case in CASES if not any(word in case[0] for word in WITHOUT_A_MODEL)]
every_tabular_env = pytest.mark.parametrize(
    ("name", "args"), TABULAR, ids=[name for name, _ in TABULAR]
)


@every_env
def test_gymnasiums_checker_has_no_complaint(name, args, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")  # the checker tries every render mode
    monkeypatch.setitem(MazeEnv.metadata, "render_fps", 1000)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(make_env(name, **args).unwrapped)


@every_env
def test_steps_give_plain_python_values(name, args):
    env = make_env(name, **args)
    env.reset(seed=0)
    env.action_space.seed(0)
    for _ in range(300):
        observation, reward, terminated, truncated, _ = env.step(env.action_space.sample())
        assert observation in env.observation_space
        assert (type(reward), type(terminated), type(truncated)) == (float, bool, bool)
        if terminated or truncated:
            env.reset()


@every_tabular_env
def test_the_model_is_trusted_and_survives_pickling(name, args):
    env = make_env(name, **args)
    copy = pickle.loads(pickle.dumps(env))
    assert np.array_equal(MDP.from_env(copy).outcomes.rewards, MDP.from_env(env).outcomes.rewards)


@pytest.mark.parametrize(
    ("name", "args", "state", "action"),
    [
        ("cliff", {"slip": 0.4}, 25, 1),
        ("4x3", {}, 6, 0),
        ("kancil/Gambler-v0", {}, 60, 40),
        ("kancil/CarRental-v0", {"max_cars": 3}, 9, 6),
    ],
)
def test_sampled_steps_match_the_table(name, args, state, action):
    env, n = make_env(name, **args).unwrapped, 10_000
    offsets, next_states, probabilities, rewards, terminated = env.mdp.outcomes
    row = state * env.mdp.n_actions + action
    expected = Counter()
    for i in range(offsets[row], offsets[row + 1]):
        expected[next_states[i], rewards[i], terminated[i]] += probabilities[i]
    env.reset(seed=0)
    seen = Counter()
    for _ in range(n):
        env.state = state
        seen[env.step(action)[:3]] += 1
    assert set(seen) <= set(expected)
    for outcome, chance in expected.items():
        assert abs(seen[outcome] - n * chance) <= 5 * np.sqrt(n * chance * (1 - chance)) + 1
