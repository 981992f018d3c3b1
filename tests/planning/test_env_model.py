import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv

from kancil.planning import MDP, NoModelError, solve
from kancil.planning.current import CurrentModel
from tests.toys import Opaque, TableEnv

COIN = {0: {0: [(0.5, 0, 1.0, False), (0.5, 0, 3.0, True)]}}


class GenerousLake(FrozenLakeEnv):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward + 1, *rest


class RandomStartLake(FrozenLakeEnv):
    def reset(self, **arguments):
        super().reset(**arguments)
        self.s = 2
        return self.s, {}


def patched_lake():
    env = gym.make("FrozenLake-v1")
    env.unwrapped.step = lambda action: (0, 0.0, False, False, {})
    return env


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: gym.make("Taxi-v4", fickle_passenger=True), "fickle"),
        (lambda: gym.wrappers.TransformReward(gym.make("Taxi-v4"), abs), "TransformReward"),
        (lambda: Opaque(gym.make("kancil/Maze-v0")), "Opaque changes `step`"),
        (GenerousLake, "GenerousLake changes `step`"),
        (RandomStartLake, "RandomStartLake changes `reset`"),
        (patched_lake, "`step` has been replaced"),
        (lambda: gym.make("CartPole-v1"), "no transition table"),
    ],
)
def test_a_table_that_may_lie_is_refused(build, cause):
    with pytest.raises(NoModelError, match=cause):
        MDP.from_env(build())


@pytest.mark.parametrize(
    "really",
    [
        [(0.5, 0, 1.0, False), (0.5, 0, 4.0, True)],
        [(0.6, 0, 1.0, False), (0.4, 0, 3.0, True)],
        [(0.5, 0, 1.0, True), (0.5, 0, 3.0, True)],
    ],
)
def test_a_strangers_table_is_tested_against_its_steps(really):
    env = TableEnv(COIN)
    env.played = {0: {0: really}}
    with pytest.raises(NoModelError, match="action 0 in state 0 gave"):
        MDP.from_env(env)


def test_a_repeated_next_state_keeps_its_rewards_apart():
    mdp = MDP.from_env(TableEnv(COIN))
    assert mdp.outcomes.rewards.tolist() == [1.0, 3.0]
    assert solve(mdp, 1.0).values[0] == pytest.approx(4.0)  # v = 2 + v / 2


def test_the_shortest_time_limit_counts_and_recorders_do_not_matter():
    env = gym.wrappers.RecordEpisodeStatistics(gym.make("kancil/Maze-v0", max_episode_steps=50))
    assert MDP.from_env(gym.wrappers.TimeLimit(env, 70)).time_limit == 50
    assert env.unwrapped.mdp.time_limit > 70


def test_float32_thirds_are_probabilities_and_a_sum_of_1_4_is_not():
    third = float(np.float32(1 / 3))
    mdp = MDP.from_env(TableEnv({0: {0: [(third, 0, reward, True) for reward in (0, 3, 6)]}}))
    assert solve(mdp, 1.0).values[0] == pytest.approx(3.0, abs=1e-12)
    with pytest.raises(ValueError, match=r"state 0, action 0 sum to 1\.4"):
        MDP.from_env(TableEnv({0: {0: [(0.7, 0, 0, True), (0.7, 0, 1, True)]}}))


def test_an_unknown_start_allows_planning_but_not_exact_scores():
    class Anywhere(gym.Env):
        observation_space, action_space = gym.spaces.Discrete(2), gym.spaces.Discrete(1)
        P = ([[(1.0, 0, 0.0, True)]], [[(1.0, 0, 1.0, True)]])

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.position = int(self.np_random.random() < 0.2)
            return self.position, {}

        def step(self, action):
            return 0, float(self.position), True, False, {}

    assert solve(MDP.from_env(Anywhere()), 0.9).values == pytest.approx([0, 1])
    assert CurrentModel(Anywhere()).mdp is None
