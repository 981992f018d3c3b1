"""What a viewer sees."""

import gymnasium as gym
import numpy as np
import pytest

from kancil.planning import (
    MDP,
    backward_induction_sweeps,
    generalized_policy_iteration_sweeps,
    policy_evaluation_sweeps,
    value_iteration,
    value_iteration_sweeps,
)


@pytest.fixture(scope="module")
def classic():
    return MDP.from_env(gym.make("kancil/Maze-v0", maze="classic"))


def test_value_iteration_spreads_one_step_a_sweep(classic):
    sweeps, best = list(value_iteration_sweeps(classic, 1)), value_iteration(classic, 1)
    assert len(sweeps) == best.iterations == 25
    assert [sweep.change for sweep in sweeps] == [1] * 24 + [0]
    assert [sweep.error_bound < np.inf for sweep in sweeps] == [False] * 24 + [True]
    for found in (sweeps, backward_induction_sweeps(classic, 25)):
        for steps, sweep in enumerate(found, start=1):
            assert (sweep.values == np.maximum(best.values, -steps)).all()


def test_k_evaluations_follow_each_improvement(classic):
    phases = [sweep.phase for sweep in generalized_policy_iteration_sweeps(classic, 0.9, k=3)]
    assert phases == (["improvement"] + ["evaluation"] * 3) * (len(phases) // 4) + ["improvement"]


def test_one_evaluation_sweep_is_value_iteration(classic):
    general = list(generalized_policy_iteration_sweeps(classic, 0.9, k=1))[1::2]
    for ours, theirs in zip(general, value_iteration_sweeps(classic, 0.9), strict=False):
        assert ours.values == pytest.approx(theirs.values)


def test_updates_in_place_use_the_newest_values():
    downhill = MDP.from_arrays([np.eye(4)[[0, 0, 1, 2]]], [[0], [1], [1], [1]])
    for update, expected in (("synchronous", [0, 1, 1, 1]), ("in-place", [0, 1, 2, 3])):
        first = next(policy_evaluation_sweeps(downhill, [0] * 4, 1, update=update))
        assert first.values.tolist() == expected


def test_asynchronous_updates_follow_the_seed(classic):
    def history(seed):
        sweeps = generalized_policy_iteration_sweeps(classic, 0.9, update="asynchronous", seed=seed)
        return [sweep.values.tolist() for sweep in sweeps]

    assert history(1) == history(1) != history(2)
