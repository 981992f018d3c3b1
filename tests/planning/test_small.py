import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kancil import planning
from kancil.planning.small import Evaluated


@given(st.integers(0, 10**6), st.sampled_from([0, 0.9, 1]), st.sampled_from([None, 1, 40]))
def test_dense_and_sparse_methods_agree(seed, gamma, limit):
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
    small = Evaluated(mdp, policy, gamma)
    values = planning.evaluate_policy(mdp, policy, gamma, allow_infinite=True)
    assert small.values == pytest.approx(values, rel=1e-10, nan_ok=True)
    assert small.may_never_end() == (planning.ending_probability(mdp, policy) < 1)
    assert small.episode_return() == pytest.approx(
        planning.episode_return(mdp, policy), nan_ok=True
    )
