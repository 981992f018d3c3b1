"""Published values, by a few lines of value iteration that share nothing with the planners."""

import numpy as np
import pytest
from scipy import sparse

from kancil.envs import Maze, MazeEnv, generate_maze, make_env


def action_values(env, gamma, random_policy=False):
    mdp = env.unwrapped.mdp
    offsets, next_states, probabilities, rewards, terminated = mdp.outcomes
    shape = (len(offsets) - 1, mdp.n_states)
    mean_rewards = sparse.csr_array((probabilities * rewards, next_states, offsets), shape) @ (
        np.ones(mdp.n_states)
    )
    onward = sparse.csr_array((probabilities * ~terminated, next_states, offsets), shape)
    values = np.zeros(mdp.n_states)
    for _ in range(10_000):
        q = (mean_rewards + gamma * (onward @ values)).reshape(mdp.legal.shape)
        q[~mdp.legal & ~mdp.terminal[:, None]] = -np.inf
        previous, values = values, q.mean(axis=1) if random_policy else q.max(axis=1)
        if np.abs(values - previous).max() < 1e-9:
            return q
    raise AssertionError("no convergence")


def best_values(env, gamma):
    return action_values(env, gamma).max(axis=1)


@pytest.mark.parametrize(
    ("name", "gamma", "value"),
    [
        ("classic", 1, -16),
        ("cliff", 1, -13),
        ("cliff", 0.99, -12.247898),
        ("windy", 1, -15),
        ("dyna", 0.95, 0.95**13),
        ("four-rooms", 1, -20),
        ("4x4", 1, -2),
    ],
)
def test_start_values(name, gamma, value):
    env = make_env(name)
    assert best_values(env, gamma) @ env.unwrapped.mdp.start == pytest.approx(value, abs=1e-6)


def test_a_slippery_cliff_is_gymnasiums():
    assert best_values(make_env("cliff", slip=2 / 3), 0.99)[36] == pytest.approx(-46.352672)


def test_the_5x5_world():
    env = make_env("5x5")
    random = action_values(env, 0.9, random_policy=True).mean(axis=1)
    assert random[:5] == pytest.approx([3.3090, 8.7893, 4.4276, 5.3224, 1.4922], abs=5e-5)
    best = [21.9775, 24.4194, 21.9775, 19.4194, 17.4775]
    assert best_values(env, 0.9)[:5] == pytest.approx(best, abs=5e-5)


def test_the_4x4_world():
    random = action_values(make_env("4x4"), 1, random_policy=True).mean(axis=1)
    assert random[:8] == pytest.approx([0, -14, -20, -22, -14, -18, -20, -20])


def test_the_4x3_world():
    published = [
        [0.811558, 0.867808, 0.917808, 0],
        [0.761558, 0, 0.660274, 0],
        [0.705308, 0.655308, 0.611416, 0.387925],
    ]
    assert best_values(make_env("4x3"), 1) == pytest.approx(np.ravel(published), abs=5e-7)


def test_the_gambler():
    values = best_values(make_env("kancil/Gambler-v0"), 1)[[1, 25, 50, 75, 99]]
    assert values == pytest.approx([0.0020656, 0.16, 0.4, 0.64, 0.964333], abs=5e-7)


def test_a_lucky_gambler_bets_one_and_follows_the_ruin_formula():
    values = best_values(make_env("kancil/Gambler-v0", heads=0.6, goal=11), 1)
    odds = 0.4 / 0.6
    assert values[:-1] == pytest.approx((1 - odds ** np.arange(11)) / (1 - odds**11), abs=1e-7)


def test_car_rental():
    values = best_values(make_env("kancil/CarRental-v0"), 0.9)
    assert values[[0, -1]] == pytest.approx([421.414, 636.990], abs=5e-4)


@pytest.mark.parametrize("gamma", [0.9, 0.99, 1])
@pytest.mark.parametrize("step_reward", [-1, -0.01, -50, 0])
def test_a_hole_is_no_shortcut_out_of_a_long_maze(gamma, step_reward):
    env = MazeEnv(Maze(["HS" + "." * 300 + "G"], step_reward=step_reward))
    _, east, _, into_the_hole = action_values(env, gamma)[1]
    assert into_the_hole < 2 * east


def test_a_sealed_room_has_no_endless_walk():
    assert best_values(MazeEnv(Maze(["SG#.."])), 1).tolist() == [-1, 0, 0, 0, 0]


def test_a_maze_without_walls_takes_the_manhattan_distance():
    assert best_values(MazeEnv(generate_maze(7, 9, walls=0)), 1)[0] == -14
