"""Models from arrays, and the errors for bad models, policies and settings."""

import gymnasium as gym
import numpy as np
import pytest
from scipy import sparse

from kancil.planning import (
    MDP,
    backward_induction,
    episode_return,
    evaluate_policy,
    generalized_policy_iteration,
    policy_iteration,
    solve,
)

# Puterman's example 3.1.1, whose values at gamma 0.95 are -60/7 and -20.
TRANSITIONS = np.array([[[0.5, 0.5], [0, 1]], [[0, 1], [0, 0]]])
REWARDS = [[5, 10], [-1, -np.inf]]


@pytest.fixture
def mdp():
    return MDP.from_arrays(TRANSITIONS, REWARDS, axes="ASS")


@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, sparse.csr_array, sparse.coo_matrix])
def test_dense_and_sparse_matrices(form):
    best = solve(MDP.from_arrays([form(matrix) for matrix in TRANSITIONS], REWARDS), 0.95)
    assert best.values == pytest.approx([-60 / 7, -20], abs=1e-6)
    assert best.q == pytest.approx(np.array([[-60 / 7, -9], [-20, -np.inf]]), abs=1e-6)
    assert best.policy.tolist() == [0, 0]


def test_sparse_input_stays_sparse():
    mdp = MDP.from_arrays([sparse.eye_array(300_000)], np.ones((300_000, 1)))
    assert len(mdp.outcomes.probabilities) == 300_000


def test_an_absorbing_state_without_reward_is_terminal():
    mdp = MDP.from_arrays([[[0, 1], [0, 1]]], [[1], [0]])
    assert mdp.terminal.tolist() == [False, True]
    assert mdp.start.tolist() == [1, 0]


def test_thirds_in_float32_are_probabilities():
    mdp = MDP.from_arrays(np.full((1, 3, 3), 1 / 3, dtype=np.float32), np.ones((3, 1)))
    assert solve(mdp, 0.999).values == pytest.approx(1000, abs=1e-6)


@pytest.mark.parametrize(
    ("row", "rewards", "start", "message"),
    [
        ([0.7, 0.7], [[1], [1]], None, r"state 1, action 0 sum to 1\.4"),
        ([0, 0], [[1], [1]], None, "state 1, action 0 sum to 0"),
        ([0, 0], [[1], [0]], None, "state 1, action 0 sum to 0"),
        ([0, 0.5], [[1], [0]], None, r"state 1, action 0 sum to 0\.5"),
        ([1.5, -0.5], [[1], [1]], None, r"probability -0\.5 for state 1"),
        ([np.nan, 1], [[1], [1]], None, "probability nan for state 1"),
        ([0, 1], [[1], [np.nan]], None, "reward nan for state 1"),
        ([0, 1], [[np.inf], [1]], None, "reward inf for state 0"),
        ([0, 1], [1, 1, 1], None, "states × actions"),
        ([0, 1], [[1, 1], [1, 1]], None, r"2 states and 1 actions.*shape \(2, 2\)"),
        ([0, 1], [[1], [1]], [1], "2 probabilities"),
        ([0, 1], [[1], [1]], [1, 1], "sum to 1"),
    ],
)
def test_bad_models(row, rewards, start, message):
    with pytest.raises(ValueError, match=message):
        MDP.from_arrays([[[1, 0], row]], rewards, start)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ([0], "2 action indices"),
        (["a", "b"], "2 action indices"),
        ([2, 0], "state 0.*from 0 to 1"),
        ([0, -1], "state 1.*from 0 to 1"),
        ([0.5, 0], "state 0"),
        ([np.nan, 0], "state 0"),
        ([0, 1], "action 1 in state 1"),
        ([[1, 0], [0.5, 0.5]], "action 1 in state 1"),
        ([[0.7, 0.7], [1, 0]], "state 0.*sum to 1"),
        ([[1.5, -0.5], [1, 0]], "state 0.*at least 0"),
    ],
)
def test_bad_policies(mdp, policy, message):
    with pytest.raises(ValueError, match=message):
        evaluate_policy(mdp, policy, 0.9)


def test_an_illegal_action_is_evaluated_by_its_outcomes():
    # A stake that is too high is played as the highest legal one: bold play, which is optimal.
    mdp, all_in = MDP.from_env(gym.make("kancil/Gambler-v0", capital=25)), np.full(101, 50)
    assert evaluate_policy(mdp, all_in, 1)[25] == pytest.approx(0.16)
    assert episode_return(mdp, all_in) == pytest.approx(0.16)
    with pytest.raises(ValueError, match="action 50 in state 1"):
        policy_iteration(mdp, 1, policy=all_in)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("gamma", 1.1),
        ("gamma", np.nan),
        ("tolerance", 0),
        ("k", 0),
        ("update", "inplace"),
        ("seed", -1),
        ("max_sweeps", 0.5),
    ],
)
def test_bad_settings(mdp, name, value):
    with pytest.raises(ValueError, match=name):
        generalized_policy_iteration(mdp, **{"gamma": 0.9, name: value})


def test_bad_horizon(mdp):
    with pytest.raises(ValueError, match="horizon"):
        backward_induction(mdp, -1)


def test_planning_leaves_the_model_alone():
    mdp = MDP.from_env(gym.make("FrozenLake-v1"))
    mdp.outcomes.terminated[:] = False  # so that planners can use the model's own arrays
    before = [array.copy() for array in mdp.outcomes]
    for gamma in (0.9, 1):
        episode_return(mdp, solve(mdp, gamma).policy)
    np.testing.assert_equal(list(mdp.outcomes), before)


def test_a_state_without_a_legal_action_is_no_free_exit():
    stay, go = np.eye(3), np.eye(3)[[1, 1, 2]]
    rewards = [[-1, -1], [-np.inf, -np.inf], [-1, -1]]
    with pytest.raises(ValueError, match="State 1 can be reached"):
        MDP.from_arrays([stay, go], rewards)
    assert solve(MDP.from_arrays([stay, go], rewards, [0, 0, 1]), 0.5).values[2] == pytest.approx(
        -2
    )


@pytest.mark.parametrize("n_actions", [2, 3])
def test_every_form_of_rewards_and_both_orders_of_axes(n_actions):
    rng = np.random.default_rng(0)
    moves, paid = rng.dirichlet(np.ones(3), (n_actions, 3)), rng.random((n_actions, 3, 3))
    means, expected = (moves * paid).sum(axis=2), np.zeros(3)
    for _ in range(60):
        expected = (means + 0.5 * moves @ expected).max(axis=0)
    by_state = moves.swapaxes(0, 1)
    models = [
        MDP.from_arrays(list(moves), [sparse.csr_matrix(each) for each in paid]),
        MDP.from_arrays(moves, paid, axes="ASS"),
        MDP.from_arrays(by_state, paid.swapaxes(0, 1), axes="SAS"),
        MDP.from_arrays(by_state, means.T, axes="SAS" if n_actions == 3 else None),
    ]
    for mdp in models:
        assert solve(mdp, 0.5).values == pytest.approx(expected)
    assert sorted(models[0].outcomes.rewards) == sorted(paid.ravel())
    assert set(MDP.from_arrays(list(moves), [1, 2, 3]).outcomes.rewards[: 3 * n_actions]) == {1}


def test_three_equal_axes_need_their_order():
    with pytest.raises(ValueError, match='axes="SAS"'):
        MDP.from_arrays(np.full((2, 2, 2), 0.5), np.ones((2, 2)))
