import itertools

import numpy as np
import pytest
from hypothesis import given
from scipy import sparse

from kancil.envs import make_env
from kancil.planning import MDP, average_reward, policy_gain
from tests.planning.test_guarantees import models


def test_river_swim_has_its_known_gain():
    best = average_reward(MDP.from_env(make_env("kancil/RiverSwim-v0")))
    assert best.gain == pytest.approx(0.428622, abs=1e-6) and best.error_bound < 1e-9
    assert best.policy.tolist() == [1] * 6


def test_a_periodic_model_has_its_gain_and_bias():
    best = average_reward(MDP.from_arrays([np.eye(2)[::-1]], [3, 1]))
    assert (best.gain, *best.bias) == pytest.approx((2, 0.5, -0.5))


def test_a_model_with_two_gains_is_refused_but_a_policy_has_their_mean():
    mdp = MDP.from_arrays([[[0, 0.25, 0.75], [0, 1, 0], [0, 0, 1]]], [0, 1, 5], [1, 0, 0])
    with pytest.raises(ValueError, match=r"multichain.* 1 from some states and 5"):
        average_reward(mdp)
    assert policy_gain(mdp, [0, 0, 0]) == pytest.approx(4)


@given(models())
def test_the_gain_is_the_best_of_every_policys_limit(model):
    (moves, rewards), gains = model, []
    mdp, states = MDP.from_arrays(moves, rewards, axes="ASS"), np.arange(len(rewards))
    for policy in map(np.array, itertools.product(range(len(moves)), repeat=len(states))):
        lazy = (moves[policy, states] + np.eye(len(states))) / 2  # the same limit, with no period
        gains.append(np.linalg.matrix_power(lazy, 2**16) @ rewards[states, policy])
    assert policy_gain(mdp, policy) == pytest.approx(mdp.start @ gains[-1], abs=1e-8)
    best = np.max(gains, axis=0)
    try:
        found = average_reward(mdp)
    except ValueError:
        assert np.ptp(best) > 1e-6
        return
    assert found.gain == pytest.approx(mdp.start @ best, abs=1e-8)
    assert policy_gain(mdp, found.policy) == pytest.approx(found.gain, abs=1e-8)


def test_a_policys_gain_is_that_of_its_deepest_trap():
    # The walk is drawn hard to state 5, and gently to 1,500. Leaving the second takes 1e548 steps.
    states = np.arange(3000)
    up = np.select([states < 5, states < 10, states < 1500], [0.99, 0.01, 0.7], 0.3)
    moves = sparse.diags_array([1 - up[1:], up[:-1]], offsets=[-1, 1])
    moves += sparse.diags_array(1 - moves.sum(axis=1))
    # By detailed balance, the walk is on the two sides of 1,499.5 equally often.
    mdp = MDP.from_arrays([moves.tocsr()], 1.0 * (states >= 1500))
    assert policy_gain(mdp, 0 * states) == pytest.approx(0.5, abs=1e-12)


@pytest.mark.parametrize("n", [1000, 2500])
def test_a_narrow_band_in_which_most_policies_are_trapped(n):
    rng, states = np.random.default_rng(n), np.arange(n)
    places = states.repeat(6), (states.repeat(6) + rng.integers(-5, 6, (4, 6 * n))).clip(0, n - 1)
    moves = [
        sparse.csr_array((rng.dirichlet(np.ones(6), n).ravel(), (places[0], each)), (n, n))
        for each in places[1]
    ]
    rewards = rng.normal(size=(n, 4))
    best = average_reward(MDP.from_arrays(moves, rewards))
    # A gain and a bias that solve the optimality equation are the best.
    q = rewards + np.transpose([each @ best.bias for each in moves])
    assert q.max(axis=1) - best.bias == pytest.approx(best.gain, abs=1e-8)
    assert q[states, best.policy] - best.bias == pytest.approx(best.gain, abs=1e-8)
