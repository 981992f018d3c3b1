import dataclasses
import pickle
import tracemalloc

import numpy as np
import pytest

from kancil.envs import Cell, Maze, MazeEnv, read_maze


def test_actions_are_north_east_south_west():
    env = MazeEnv(Maze(["...", ".S.", "..G"]), observation="coordinates")
    for action, place in enumerate([[0, 1], [1, 2], [2, 1], [1, 0]]):
        assert env.reset()[0].tolist() == [1, 1]
        assert env.step(action)[0].tolist() == place


def test_several_starts_are_equally_likely():
    assert MazeEnv(Maze(["SGS"])).mdp.start.tolist() == [0.5, 0, 0.5]


def test_arguments_override_the_file_even_with_zero():
    maze = MazeEnv("4x3", slip=0, step_reward=0, bump_reward=-2, wind=[0, 1, 0, 0]).maze
    assert (maze.slip, maze.step_reward, maze.bump_reward, maze.wind) == (0, 0, -2, (0, 1, 0, 0))
    assert MazeEnv("4x3").maze.slip == 0.2


@pytest.mark.parametrize(
    ("args", "limit"),
    [
        ({"maze": "4x3"}, 1_100),
        ({"maze": "5x5"}, 100),
        ({"maze": "5x5", "time_limit": "auto"}, 2_500),
        ({"maze": "5x5", "time_limit": 7}, 7),
        ({"maze": "5x5", "time_limit": None}, None),
        ({"maze": "5x5", "time_limit": "none"}, None),
    ],
)
def test_time_limits(args, limit):
    assert MazeEnv(**args).mdp.time_limit == limit


def test_an_agent_that_never_arrives_is_truncated():
    env = MazeEnv(Maze(["SG"]))
    env.reset()
    assert [env.step(3)[2:4] for _ in range(200)] == [(False, False)] * 199 + [(False, True)]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({"maze": "clasic"}, "Did you mean 'classic'"),
        ({"maze": 5}, "built-in name or a path"),
        ({"slip": 1.5}, "slip must be a number from 0 to 1"),
        ({"slip": float("nan")}, "slip must be"),
        ({"observation": "coordinate"}, "Did you mean 'coordinates'"),
        ({"wind": [1]}, "wind needs 9 numbers"),
        ({"time_limit": 0}, "time_limit must be"),
        ({"maze": "cliff", "wind": [3] * 12}, "Row 3, column 11 .* cannot be reached"),
    ],
)
def test_bad_arguments(args, message):
    with pytest.raises(ValueError, match=message):
        MazeEnv(**args)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({"grid": "S.G"}, "list of rows"),
        ({"grid": ["SG"], "cells": {"A": {}}}, "list of Cell"),
        ({"grid": ["SG"], "cells": [Cell("A"), Cell("A")]}, "defined 2 times"),
    ],
)
def test_bad_descriptions(args, message):
    with pytest.raises(ValueError, match=message):
        Maze(**args)


def test_a_maze_is_a_value():
    maze = read_maze("5x5")
    assert {maze} == {pickle.loads(pickle.dumps(maze))}
    with pytest.raises(dataclasses.FrozenInstanceError):
        maze.slip = 0.5


def test_building_a_table_needs_little_more_memory_than_the_table():
    maze = Maze(["S" + "." * 199, *["." * 200] * 198, "." * 199 + "G"], slip=0.2)
    tracemalloc.start()
    outcomes = MazeEnv(maze).mdp.outcomes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.75 * np.sum([array.nbytes for array in outcomes])
