import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kancil import planning
from kancil.models.sampling import Starts, sample_start
from kancil.planning.small import PolicyEvaluation


@given(st.integers(0, 10**6), st.sampled_from([0, 0.9, 1]), st.sampled_from([None, 1, 40]))
def test_the_compiled_and_the_general_methods_agree(seed, gamma, limit):
    rng = np.random.default_rng(seed)
    moves = (
        rng.random((2, 6, 6)) * (rng.random((2, 6, 6)) < 0.2)
        + np.eye(6)[rng.integers(6, size=(2, 6))]
    )
    rewards = rng.normal(size=(6, 2))
    moves[:, 5], rewards[5] = np.eye(6)[5], 0
    mdp = planning.MDP.from_arrays(
        list(moves / moves.sum(axis=2, keepdims=True)), rewards, np.eye(6)[0]
    )
    mdp.time_limit = limit
    policy = rng.dirichlet([1, 1], 6) if seed % 2 else rng.integers(2, size=6)
    small = PolicyEvaluation(mdp, policy, gamma)
    values = planning.evaluate_policy(mdp, policy, gamma, allow_infinite=True)
    assert small.values == pytest.approx(values, rel=1e-10, nan_ok=True)
    assert small.may_never_end() == (planning.ending_probability(mdp, policy) < 1)
    assert small.episode_return() == pytest.approx(
        planning.episode_return(mdp, policy), nan_ok=True
    )


@given(st.lists(st.integers(0, 4), min_size=5, max_size=5), st.integers(1, 60))
def test_a_sure_route_earns_what_walking_it_earns(leads_to, limit):
    rewards = np.array([[1.0], [-20.0], [300.0], [4000.0], [-5e4]])
    mdp = planning.MDP.from_arrays([np.eye(5)[leads_to]], rewards, np.eye(5)[0])
    mdp.time_limit, state, total = limit, 0, 0
    for _ in range(limit):
        state, total = leads_to[state], total + rewards[state, 0]
    assert PolicyEvaluation(mdp, np.zeros(5, int), 0.9).episode_return() == total


@pytest.mark.parametrize("row", [[0.5, 0.4], [1.5, -0.5], [np.nan, 1.0], [0.0, 0.0]])
def test_what_is_no_policy_is_refused(row):
    mdp = planning.MDP.from_arrays([np.eye(2)[::-1]] * 2, np.ones((2, 2)))
    with pytest.raises(ValueError, match="policy"):
        PolicyEvaluation(mdp, np.array([[1.0, 0.0], row]), 0.9)


@given(st.lists(st.sampled_from([1, 1, 1, 0.001, 7]), min_size=1, max_size=30), st.integers(0, 999))
def test_a_start_is_drawn_as_numpy_would_draw_it(weights, seed):
    chances, states = np.divide(weights, sum(weights)), 3 * np.arange(len(weights))
    rng, starts = np.random.default_rng(seed), Starts(states, chances.cumsum())
    expected = np.random.default_rng(seed).choice(states, 50, p=chances)
    assert [sample_start(starts, rng) for _ in expected] == expected.tolist()
