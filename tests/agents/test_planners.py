import gymnasium as gym
import pytest

import kancil
from kancil.agents import make

PLANNERS = ["value-iteration", "policy-iteration", "gpi"]


@pytest.mark.parametrize("name", PLANNERS)
@pytest.mark.parametrize("observation", ["index", "coordinates"])
def test_a_planner_walks_the_classic_maze_in_16_steps(name, observation):
    env = gym.make("kancil/Maze-v0", observation=observation)
    agent = make(name, env, gamma=1)
    seen, _ = env.reset()
    endings = []
    for _ in range(16):
        seen, _, terminated, _, _ = env.step(agent.predict(seen)[0])
        endings.append(terminated)
    assert endings == [False] * 15 + [True]


@pytest.mark.parametrize("name", PLANNERS)
def test_a_planner_earns_its_values_despite_ties(name):
    env = gym.make("FrozenLake-v1", is_slippery=False)
    assert kancil.score(make(name, env, gamma=1), env).value == pytest.approx(1)


def test_a_planner_needs_a_model():
    with pytest.raises(ValueError, match="no exact model"):
        make("value-iteration", gym.make("CartPole-v1"))
