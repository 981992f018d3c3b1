from collections import Counter

import gymnasium as gym
import numpy as np
import pytest

from kancil.envs import Maze
from kancil.envs.maze.vector import MazeVectorEnv

SMALL = Maze(["S.H", "C.G"])


def batch(n=8, **args):
    return gym.make_vec("kancil/Maze-v0", n, **args)


@pytest.mark.parametrize("observation", ["index", "coordinates", "image"])
@pytest.mark.parametrize(
    "args",
    [
        {"maze": SMALL},
        {"maze": SMALL, "time_limit": 3, "max_episode_steps": 5},
        {"maze": SMALL, "time_limit": None, "max_episode_steps": 2},
        {"maze": "windy", "time_limit": 20},
    ],
)
def test_every_step_equals_that_of_sync_vector_env(observation, args):
    args = args | {"observation": observation, "render_mode": "ansi"}
    ours, theirs = batch(**args), batch(vectorization_mode="sync", **args)
    assert isinstance(ours, MazeVectorEnv)
    assert ours.observation_space == theirs.observation_space
    assert ours.action_space == theirs.action_space
    assert ours.metadata["autoreset_mode"] == theirs.metadata["autoreset_mode"]
    np.testing.assert_equal(ours.reset(seed=0), theirs.reset(seed=0))
    results = []
    for step, actions in enumerate(np.random.default_rng(0).integers(4, size=(100, 8))):
        if step % 30 == 29:
            mask = actions < 3
            resets = [envs.reset(options={"reset_mask": mask}) for envs in (ours, theirs)]
            np.testing.assert_equal(*resets)
        results.append((ours.step(actions), theirs.step(actions)))
    assert ours.render() == theirs.render()
    for got, expected in results:  # compared late, so a reused array would show
        for array, wanted in zip(got[:4], expected[:4], strict=True):
            np.testing.assert_array_equal(array, wanted, strict=True)
    assert any((got[2] | got[3]).any() for got, _ in results)


def test_starts_and_slips_follow_the_table():
    n, envs = 40_000, batch(40_000, maze=Maze(["S.G", "HS."], slip=0.4))
    starts, _ = envs.reset(seed=0)
    seen = Counter(zip(starts, envs.step(np.ones(n, dtype=int))[0], strict=True))
    chances = {(0, 1): 0.3, (0, 0): 0.1, (0, 3): 0.1, (4, 5): 0.3, (4, 1): 0.1, (4, 4): 0.1}
    assert {move: count / n for move, count in seen.items()} == pytest.approx(chances, abs=0.012)


def test_a_cliff_leads_evenly_to_many_starts():
    envs = batch(40_000, maze=Maze(["S" * 10 + "G", "C" * 11]))
    envs.reset(seed=0)
    states = envs.step(np.full(40_000, 2))[0]
    assert np.bincount(states) / 40_000 == pytest.approx([0.1] * 10, abs=0.008)


def test_a_seed_repeats_the_batch():
    def walk(seed):
        envs = batch(maze="4x4", slip=0.3)
        envs.reset(seed=seed)
        return [envs.step([1] * 8)[0].tolist() for _ in range(20)]

    assert walk(3) == walk(np.int64(3)) != walk(4)
    assert walk(list(range(8))) == walk(list(range(8))) != walk(list(range(1, 9)))


def test_bad_input_is_refused():
    envs = batch(2)
    with pytest.raises(gym.error.ResetNeeded):
        envs.step([0, 0])
    envs.reset()
    for actions in ([0], [0, 4], [-1, 0], [0.5, 1]):
        with pytest.raises(ValueError, match="2 integers from 0 to 3"):
            envs.step(actions)
    with pytest.raises(ValueError, match="2 seeds"):
        envs.reset(seed=[1, 2, 3])
    with pytest.raises(ValueError, match="reset_mask"):
        envs.reset(options={"reset_mask": [0, 1]})
    with pytest.raises(ValueError, match="num_envs"):
        batch(0)
    with pytest.raises(ValueError, match="no window"):
        batch(render_mode="human")
