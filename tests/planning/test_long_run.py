import itertools

import numpy as np
import pytest
from hypothesis import given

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
