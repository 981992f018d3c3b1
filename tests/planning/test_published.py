"""Values from Sutton and Barto, Russell and Norvig, Silver's lectures, and Gymnasium's games."""

import itertools

import gymnasium as gym
import numpy as np
import pytest

from kancil.planning import (
    MDP,
    backward_induction,
    ending_probability,
    episode_return,
    evaluate_policy,
    generalized_policy_iteration,
    policy_evaluation_sweeps,
    policy_iteration,
    solve,
    value_iteration,
)


@pytest.fixture(params=[solve, value_iteration, policy_iteration, generalized_policy_iteration])
def planner(request):
    return request.param


def model(name, **settings):
    return MDP.from_env(gym.make(name, **settings))


def maze(name):
    return model("kancil/Maze-v0", maze=name)


def random_policy(mdp):
    return np.full((mdp.n_states, 4), 0.25)


@pytest.mark.parametrize(
    ("name", "settings", "value", "best_return"),
    [
        ("FrozenLake-v1", {}, 0.542026, 0.7442),
        ("FrozenLake8x8-v1", {}, 0.414640, 0.9132),
        ("CliffWalking-v1", {}, -12.247898, -13),
        ("CliffWalkingSlippery-v1", {}, -46.352672, -64.7092),
        ("Taxi-v4", {}, 6.327464, 7.93),
        ("Taxi-v4", {"is_rainy": True}, 2.247629, 3.9546),
    ],
)
def test_gymnasium(planner, name, settings, value, best_return):
    mdp = model(name, **settings)
    best = planner(mdp, 0.99)
    assert mdp.start @ best.values == pytest.approx(value, abs=1.5e-6)
    assert mdp.start @ evaluate_policy(mdp, best.policy, 0.99) == pytest.approx(value, abs=1.5e-6)
    if mdp.time_limit:
        found = mdp.start @ backward_induction(mdp, mdp.time_limit).values[0]
    else:
        found = episode_return(mdp, planner(mdp, 1).policy)
    assert found == pytest.approx(best_return, abs=5e-5)


def test_classic_maze(planner):
    values = planner(maze("classic"), 1).values.reshape(8, 9)
    assert values[1:7, :8] == pytest.approx(
        -np.array(
            [
                [0, 14, 13, 12, 11, 10, 9, 0],
                [16, 15, 0, 0, 12, 0, 8, 0],
                [0, 16, 17, 0, 0, 6, 7, 0],
                [0, 0, 18, 19, 0, 5, 0, 0],
                [0, 24, 0, 20, 0, 4, 3, 0],
                [0, 23, 22, 21, 22, 0, 2, 1],
            ]
        )
    )


def test_5x5_gridworld(planner):
    mdp = maze("5x5")
    wandering = evaluate_policy(mdp, random_policy(mdp), 0.9)
    assert wandering[:5] == pytest.approx([3.3090, 8.7893, 4.4276, 5.3224, 1.4922], abs=5e-5)
    best = planner(mdp, 0.9).values
    assert best[:5] == pytest.approx([21.9775, 24.4194, 21.9775, 19.4194, 17.4775], abs=5e-5)


@pytest.mark.parametrize("update", ["synchronous", "in-place", "asynchronous"])
def test_4x4_gridworld(update):
    mdp, expected = maze("4x4"), [0, -14, -20, -22, -14, -18, -20, -20]
    assert evaluate_policy(mdp, random_policy(mdp), 1)[:8] == pytest.approx(expected)
    *_, last = policy_evaluation_sweeps(mdp, random_policy(mdp), 1, update=update)
    assert np.abs(last.values[:8] - expected).max() <= last.error_bound <= 1e-6


def test_sweeps_of_figure_4_1():
    mdp = maze("4x4")
    sweeps = list(itertools.islice(policy_evaluation_sweeps(mdp, random_policy(mdp), 1), 10))
    assert sweeps[1].values[:4] == pytest.approx([0, -1.75, -2, -2])
    assert sweeps[2].values[:4] == pytest.approx([0, -2.4, -2.9, -3.0], abs=0.05)
    assert sweeps[9].values[:4] == pytest.approx([0, -6.1, -8.4, -9.0], abs=0.05)
    # One improvement of the random policy is optimal, and a second confirms it.
    assert policy_iteration(mdp, 1, policy=random_policy(mdp)).iterations == 2


def test_gambler(planner):
    mdp = model("kancil/Gambler-v0")
    best = planner(mdp, 1, tolerance=1e-9)
    for values in (best.values, evaluate_policy(mdp, best.policy, 1)):
        assert values[1] == pytest.approx(0.0020656, abs=5e-8)
        assert values[[25, 50, 75, 99]] == pytest.approx([0.16, 0.4, 0.64, 0.964333], abs=5e-7)
    assert (np.isneginf(best.q) == ~mdp.legal)[1:-1].all()
    assert not best.q[[0, -1]].any()


def test_car_rental():
    values = solve(model("kancil/CarRental-v0"), 0.9).values
    assert values[[0, -1]] == pytest.approx([421.414, 636.990], abs=5e-4)


@pytest.mark.parametrize(
    ("name", "gamma", "value"),
    [("windy", 1, -15), ("cliff", 1, -13), ("dyna", 0.95, 0.95**13), ("dyna", 1, 1)],
)
def test_shortest_routes(planner, name, gamma, value):
    mdp = maze(name)
    best = planner(mdp, gamma)
    assert mdp.start @ best.values == pytest.approx(value, abs=1e-6)
    assert ending_probability(mdp, best.policy) == 1


def test_4x3_world(planner):
    mdp = maze("4x3")
    expected = [0.811558, 0.867808, 0.917808, 0.761558, 0.660274]
    expected += [0.705308, 0.655308, 0.611416, 0.387925]
    values = planner(mdp, 1).values[[0, 1, 2, 4, 6, 8, 9, 10, 11]]
    assert values == pytest.approx(expected, abs=1.5e-6)
