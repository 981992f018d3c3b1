"""Problems that are large, ill-conditioned, full of ties, or have no answer."""

from fractions import Fraction

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from scipy import optimize, sparse

from kancil.envs import generate_maze
from kancil.planning import (
    MDP,
    NotConvergedError,
    UnboundedError,
    ending_probability,
    episode_return,
    evaluate_policy,
    generalized_policy_iteration,
    policy_iteration,
    solve,
    value_iteration,
)


@pytest.fixture(params=[solve, value_iteration, policy_iteration, generalized_policy_iteration])
def planner(request):
    return request.param


def deterministic(next_states, rewards, start=None):
    transitions = np.eye(len(next_states))[np.transpose(next_states)]
    return MDP.from_arrays(list(transitions), rewards, start)


def corridor(length, forward, back=0.0, reward=-1.0):
    """One action, from state 0 to the terminal state `length`."""
    backs, forwards = np.append(np.full(length - 1, back), 0), np.full(length, forward)
    stays = 1 - np.append(forwards, 0) - np.append(0, backs)
    moves = sparse.diags_array([backs, stays, forwards], offsets=[-1, 0, 1])
    rewards = np.append(np.full(length, reward), 0)[:, None]
    return MDP.from_arrays([moves], rewards, start=np.arange(length + 1) == 0)


def maze(description, slip=0.0):
    return MDP.from_env(gym.make("kancil/Maze-v0", maze=description, slip=slip))


def tangle(n_states, ending):
    """Three actions, each with four random successors and this chance of ending."""
    rng = np.random.default_rng(0)
    rows = np.append(np.repeat(np.arange(n_states), 5), n_states)
    transitions = []
    for _ in range(3):
        chances = np.insert(rng.dirichlet(np.ones(4), n_states) * (1 - ending), 4, ending, axis=1)
        targets = np.insert(rng.integers(n_states, size=(n_states, 4)), 4, n_states, axis=1)
        matrix = sparse.csr_array((np.append(chances, 1), (rows, np.append(targets, n_states))))
        transitions.append(matrix if ending else matrix[:-1, :-1])
    rewards = np.vstack([rng.normal(size=(n_states, 3)), np.zeros(3)])
    return MDP.from_arrays(list(transitions), rewards if ending else rewards[:-1])


def matrices(mdp):
    """The moves and expected rewards of all state-action pairs, straight from the outcomes."""
    offsets, next_states, chances, rewards, terminated = mdp.outcomes
    rows = np.repeat(np.arange(mdp.legal.size), np.diff(offsets))
    shape = mdp.legal.size, mdp.n_states
    moves = sparse.csr_array((chances * ~terminated, (rows, next_states)), shape=shape)
    return moves, np.bincount(rows, chances * rewards, mdp.legal.size)


def plain_sweeps(mdp, gamma):
    moves, rewards = matrices(mdp)
    values, change = np.zeros(mdp.n_states), 1
    while change > 1e-12:
        q = (rewards + gamma * (moves @ values)).reshape(mdp.legal.shape)
        values, previous = np.where(mdp.terminal, 0, q.max(axis=1)), values
        change = np.abs(values - previous).max()
    return values


def check(mdp, gamma, found, expected, slack=1e-9):
    assert found.error_bound <= 1e-6
    for values in (expected, evaluate_policy(mdp, found.policy, gamma)):
        assert np.abs(found.values - values).max() <= found.error_bound + slack


@pytest.mark.parametrize("gamma", [0.5, 0.999, 1 - 1e-12, 1])
def test_large_slippery_maze(gamma):
    mdp = maze(generate_maze(60, 60), slip=0.2)
    best = solve(mdp, gamma)
    check(mdp, gamma, best, plain_sweeps(mdp, gamma))
    assert ending_probability(mdp, best.policy) == 1  # even where discounting hides the goal


def test_large_maze_that_pays_only_at_the_goal():
    mdp = maze(generate_maze(60, 60), slip=0.2)
    mdp.outcomes = mdp.outcomes._replace(rewards=mdp.outcomes.terminated * 1.0)
    check(mdp, 1, solve(mdp, 1), ~mdp.terminal, slack=1e-14)


@pytest.mark.parametrize(("gamma", "ending"), [(0.95, 0), (0.95, 0.001), (1, 0.05)])
def test_large_random_model(gamma, ending):
    mdp = tangle(5000, ending)
    check(mdp, gamma, solve(mdp, gamma), plain_sweeps(mdp, gamma))


@pytest.mark.parametrize("planner", [solve, policy_iteration])
@pytest.mark.parametrize("gamma", [0.99, 1])
@pytest.mark.parametrize("slippery", [False, True])
def test_random_lakes_match_a_linear_program(planner, gamma, slippery):
    for seed in range(10):
        lake = generate_random_map(8, seed=seed)
        mdp = MDP.from_env(gym.make("FrozenLake-v1", desc=lake, is_slippery=slippery))
        moves, rewards = matrices(mdp)
        rises = gamma * moves.toarray() - np.repeat(np.eye(64), 4, axis=0)
        least = optimize.linprog(np.ones(64), rises, -rewards, bounds=(0, None)).x
        check(mdp, gamma, planner(mdp, gamma), least, slack=1e-6)  # the program's own accuracy


@pytest.mark.parametrize("planner", [solve, policy_iteration])
@pytest.mark.parametrize(("length", "forward"), [(15, 1e-3), (15_000, 1), (3, 1e-7)])
def test_long_waits(planner, length, forward):
    mdp = corridor(length, forward)
    check(mdp, 1, planner(mdp, 1), -np.arange(length, -1, -1) / forward, slack=0)


def test_long_random_walk_without_reward():
    assert not solve(corridor(5000, 0.5, back=0.5, reward=0), 1).values.any()


@pytest.mark.parametrize("length", [10, 25, 100])
def test_a_policy_that_takes_astronomically_long_is_evaluated_accurately(length):
    mdp, policy = corridor(length, 1 / 8, back=1 / 2), np.zeros(length + 1)
    # The wait to advance from state i is 8 steps plus 4 times that from state i - 1.
    steps = sum(Fraction(8 * (4 ** (i + 1) - 1), 3) for i in range(length))
    assert evaluate_policy(mdp, policy, 1)[0] == pytest.approx(-steps, rel=1e-12)
    assert ending_probability(mdp, policy) == 1


@pytest.mark.parametrize("action", range(4))
@pytest.mark.parametrize("slip", [0, 0.1])
def test_policy_iteration_from_a_policy_that_never_ends(action, slip):
    mdp = maze("four-rooms", slip)
    found = policy_iteration(mdp, 1, policy=np.full(mdp.n_states, action))
    check(mdp, 1, found, plain_sweeps(mdp, 1))


def test_a_rest_does_not_keep_a_passing_gain(planner):
    # State 0 can stay for nothing, or take +1 and then -2.
    mdp = deterministic([[0, 1], [2, 2], [2, 2]], [[0, 1], [-2, -2], [0, 0]])
    check(mdp, 1, planner(mdp, 1), [0, -2, 0])


def test_a_terminal_state_that_nothing_leads_to_stays_at_zero(planner):
    mdp = MDP.from_arrays([[[0.5, 0.5, 0], [1, 0, 0], [0, 0, 1]]], [[1], [0], [0]])
    assert planner(mdp, 0.5, tolerance=0.1).values[2] == 0


@pytest.mark.parametrize("gamma", [0, 0.9, 1])
@pytest.mark.parametrize("next_states", [[[1], [0]], [[0], [1]]])
def test_all_rewards_zero(planner, gamma, next_states):
    assert not planner(deterministic(next_states, [[0], [0]]), gamma).values.any()


@pytest.mark.parametrize(
    ("there", "back", "message"), [(2, -1, "reward for ever"), (1, -1, "cancel"), (1e-9, 0, "ever")]
)
def test_cycles_that_do_not_lose(planner, there, back, message):
    mdp = deterministic([[1, 2], [0, 2], [2, 2]], [[there, 0], [back, 0], [0, 0]])
    with pytest.raises(UnboundedError, match=message):
        planner(mdp, 1)


def test_a_sealed_pocket_is_worth_minus_infinity(planner):
    # No episode reaches the pocket of states 3 and 4, nor state 2, which can avoid it.
    next_states = [[0, 1], [1, 1], [3, 0], [3, 4], [4, 3]]
    rewards = [[-1, -1], [0, 0], [5, -1], [-1, 0], [-1, -1]]
    mdp = deterministic(next_states, rewards, start=[1, 0, 0, 0, 0])
    best, expected = planner(mdp, 1), [-1, 0, -2, -np.inf, -np.inf]
    assert best.values == pytest.approx(expected, abs=1e-6)
    assert np.isneginf(best.q[3:]).all()
    assert evaluate_policy(mdp, best.policy, 1) == pytest.approx(expected)


def test_a_trap_is_avoided_and_is_an_error_only_at_the_start(planner):
    arrays = [[1, 2], [1, 1], [2, 2]], [[5, -3], [-1, -1], [0, 0]]
    best = planner(mdp := deterministic(*arrays, start=[1, 0, 0]), 1)
    assert best.values == pytest.approx([-3, -np.inf, 0]) and best.policy[0] == 1
    assert evaluate_policy(mdp, best.policy, 1)[0] == -3
    with pytest.raises(UnboundedError, match="state 1"):
        planner(deterministic(*arrays, start=[0.5, 0.5, 0]), 1)


def test_a_tolerance_beyond_float64(planner):
    with pytest.raises(NotConvergedError, match="float64"):
        planner(maze("4x3", slip=0.2), 0.9, tolerance=1e-20)


@pytest.mark.parametrize("planner", [value_iteration, generalized_policy_iteration])
def test_running_out_of_sweeps(planner):
    with pytest.raises(NotConvergedError, match="after 10 sweeps"):
        planner(corridor(3, 0.1), 1, max_sweeps=10)
    with pytest.raises(NotConvergedError, match="after 400 sweeps"):
        planner(corridor(3, 1e-7), 1, max_sweeps=10_000)


def test_infinite_values_of_a_policy():
    mdp = deterministic([[0], [1], [3], [2], [5], [4]], [[1], [-1], [1], [-1], [3], [-1]])
    values = evaluate_policy(mdp, np.zeros(6), 1, allow_infinite=True)
    np.testing.assert_equal(values, [np.inf, -np.inf, np.nan, np.nan, np.inf, np.inf])
    with pytest.raises(UnboundedError, match="state 0"):
        evaluate_policy(mdp, np.zeros(6), 1)


def test_walking_into_a_wall_for_ever():
    mdp, left = MDP.from_env(gym.make("CliffWalking-v1")), np.full(48, 3)
    assert ending_probability(mdp, left) == 0
    assert episode_return(mdp, left) == -np.inf
    mdp.time_limit = 10**12
    assert episode_return(mdp, left) == -(10**12)


def test_returns_under_long_time_limits():
    swing = deterministic([[1], [0]], [[3], [-1]], start=[1, 0])
    swing.time_limit = 10**9 + 1
    assert episode_return(swing, [0, 0]) == 10**9 + 3

    long_way, policy = corridor(3000, 0.5), np.zeros(3001)
    for long_way.time_limit, expected in ((100, -100), (10_000, -6000), (10**9, -6000)):
        assert episode_return(long_way, policy) == pytest.approx(expected)


def test_a_return_that_is_too_much_work_is_none(monkeypatch):
    monkeypatch.setattr("kancil.planning.episodes.WORK_BUDGET", 1e6)
    mdp = corridor(3000, 0.5, back=0.5)
    mdp.time_limit = 10**7
    assert episode_return(mdp, np.zeros(3001)) is None
