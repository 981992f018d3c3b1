"""Scores of what users bring: any unit of reward, policies with a memory, the wrong grid."""

import gymnasium as gym
import numpy as np
import pytest

import kancil
from kancil.agents import QLearning, make
from kancil.envs import Maze, MazeEnv
from kancil.envs.tabular import TabularEnv
from kancil.evaluation import Scorer
from kancil.planning import MDP


def scaled_lake(unit):
    env = gym.make("FrozenLake-v1", reward_schedule=(unit, 0, 0))
    return env, make("value-iteration", gym.make("FrozenLake-v1"))


@pytest.mark.parametrize("unit", [1e-14, 1e-8, 1, 1e12])
def test_the_unit_of_reward_does_not_matter(unit):
    env, best = scaled_lake(unit)
    score = kancil.score(best, env)
    assert score.optimum / unit == pytest.approx(0.542026, abs=1e-6)
    assert score.gap == 0 and len(score.wrong_states) == 0
    lazy = kancil.score(np.zeros(16, int), env)
    assert lazy.gap == pytest.approx(score.optimum, rel=1e-9, abs=0) and 14 in lazy.wrong_states


def test_a_small_prize_beside_a_large_penalty_is_found():
    stay, leave = np.eye(3), [[0, 1, 0], [0, 1, 0], [0, 0, 1]]
    mdp = MDP.from_arrays([stay, leave], [[0, 0], [1e-8, -5], [0, 0]], start=[1, 0, 0])
    assert Scorer(TabularEnv(mdp)).optimum == pytest.approx(9.9e-7, rel=1e-6)


def test_large_values_and_long_horizons_have_a_score():
    cheap, dear = (
        Scorer(gym.make("kancil/CarRental-v0", max_cars=6, rent=10 * unit, move_cost=2 * unit))
        for unit in (1, 3e7)
    )
    assert dear.optimum == pytest.approx(3e7 * cheap.optimum, rel=1e-9)
    # From A, +10 and four moves back: 2 a step in the long run.
    patient = Scorer(MazeEnv("5x5"), gamma=0.999999)
    assert patient.optimum == pytest.approx(2 / 1e-6, rel=1e-5)


class Counting:
    """Up, eleven times right, down. It knows where it is only by counting."""

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        count = 0 if state is None else state
        return np.array(0 if count == 0 else 1 if count < 12 else 2), count + 1


class Remembering:
    """The same, with a memory of its own."""

    def predict(self, observation, episode_start=None, deterministic=False):
        self.count = 0 if episode_start[0] else self.count + 1
        return 0 if self.count == 0 else 1 if self.count < 12 else 2


@pytest.mark.parametrize("cls", [Counting, Remembering])
def test_a_recurrent_policy_is_played_with_its_memory(cls):
    score = kancil.score(cls(), "CliffWalking-v1", gamma=1, episodes=3)
    assert (score.exact, score.value, score.gap) == (False, -13, 0)


def test_a_subclass_is_scored_by_its_own_predict():
    class Stubborn(QLearning):
        def predict(self, observation, deterministic=False):
            return 3, None

    env = gym.make("CliffWalking-v1")
    assert kancil.score(Stubborn(env, seed=0).learn(50_000), env).value == pytest.approx(-100)


def open_room(rows, columns, **arguments):
    grid = ["S" + "." * (columns - 1), *["." * columns] * (rows - 2), "." * (columns - 1) + "G"]
    return MazeEnv(Maze(grid), **arguments)


@pytest.mark.parametrize(
    ("learned_on", "other", "message"),
    [
        (MazeEnv("cliff"), open_room(6, 8), "another shape: 4 × 12, and here it is 6 × 8"),
        (gym.make("CliffWalking-v1"), open_room(12, 4), "another shape"),
        (MazeEnv("cliff", observation="image"), open_room(6, 8, observation="image"), "shape"),
        (gym.make("FrozenLake-v1"), MazeEnv("4x4"), "actions are in another order"),
    ],
)
def test_equal_spaces_that_mean_something_else_are_refused(learned_on, other, message, tmp_path):
    agent = QLearning(learned_on)
    agent.save(tmp_path / "agent")
    for use in (lambda: kancil.load(tmp_path / "agent", other), lambda: kancil.score(agent, other)):
        with pytest.raises(ValueError, match=message):
            use()


def test_the_same_grid_from_another_author_is_welcome():
    assert kancil.score(make("value-iteration", MazeEnv("cliff")), "CliffWalking-v1").gap == 0
