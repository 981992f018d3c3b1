"""The vectorised table against the rules of the manual, applied one move at a time."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from kancil.envs import Cell, Maze, MazeEnv, MazeError

STEPS = [(-1, 0), (0, 1), (1, 0), (0, -1)]


@st.composite
def descriptions(draw):
    """The arguments of a small maze, which may have no solution."""
    rows, columns = draw(st.integers(2, 5)), draw(st.integers(2, 5))
    size = rows * columns
    flat = draw(st.lists(st.sampled_from("......##SGHCab$"), min_size=size, max_size=size))
    start, goal, arrival = draw(st.permutations(range(size)))[:3]
    flat[start], flat[goal], flat[arrival] = "S", "G", draw(st.sampled_from(".ab"))
    destinations = st.sampled_from(["start", divmod(arrival, columns)])
    return {
        "grid": ["".join(flat[i : i + columns]) for i in range(0, size, columns)],
        "slip": draw(st.sampled_from([0, 0.1, 1 / 3, 1])),
        "step_reward": draw(st.sampled_from([-1, -0.04, -1e-7])),
        "bump_reward": -3,
        "wind": draw(
            st.lists(st.sampled_from([0, 0, 0, 1, 2, -1]), min_size=columns, max_size=columns)
        ),
        "time_limit": draw(st.sampled_from(["auto", None, 7])),
        "cells": [
            Cell("a", 2, teleport=draw(destinations)),
            Cell("b", 4, teleport=draw(destinations), when="leaving"),
            Cell("$", 8, terminal=draw(st.booleans())),
            Cell("H", -16),
        ],
    }


def find(grid, symbol):
    return [(r, c) for r, row in enumerate(grid) for c, each in enumerate(row) if each == symbol]


def naive_move(description, place, direction):
    """The equally likely places that a move leads to, its reward, and whether it ends."""
    grid, (a, b, coin, _) = description["grid"], description["cells"]

    def is_open(row, column):
        return 0 <= row < len(grid) and 0 <= column < len(grid[0]) and grid[row][column] != "#"

    def destinations(teleport):
        return find(grid, "S") if teleport == "start" else [teleport]

    row, column = place
    if grid[row][column] == "b":
        return destinations(b.teleport), 4, False
    down, right = STEPS[direction]
    down -= description["wind"][column]
    if is_open(row, column + right):
        column += right
    for _ in range(abs(down)):
        if is_open(row + np.sign(down), column):
            row += np.sign(down)
    here, step = [(row, column)], description["step_reward"]
    if here == [place]:
        return here, -3, False
    return {
        "G": (here, step, True),
        "H": (here, -16, True),
        "C": (destinations("start"), -100, False),
        "a": (destinations(a.teleport), 2, False),
        "$": (here, 8, coin.terminal),
    }.get(grid[row][column], (here, step, False))


def naive_reach(description, start):
    """The places where an agent from this start can act, and those where its episode can end."""
    acting, ending, waiting = {start}, set(), [start]
    while waiting:
        place = waiting.pop()
        for direction in range(4):
            places, _, ends = naive_move(description, place, direction)
            if ends:
                ending.update(places)
            else:
                waiting += set(places) - acting
                acting.update(places)
    return acting, ending


@settings(max_examples=300)
@given(descriptions())
def test_the_table_and_solvability_agree_with_a_naive_maze(description):
    grid, slip = description["grid"], description["slip"]
    reaches = [naive_reach(description, start) for start in find(grid, "S")]
    goals, endings = set(find(grid, "G")), [ending for _, ending in reaches]
    if not (goals <= set.union(*endings) and all(goals & ending for ending in endings)):
        with pytest.raises(MazeError, match="be reached"):
            Maze(**description)
        return

    mdp = MazeEnv(Maze(**description)).mdp
    offsets, next_states, probabilities, rewards, terminated = mdp.outcomes
    width = len(grid[0])
    assert all(mdp.terminal[r * width + c] for each in "#GHC" for r, c in find(grid, each))
    for place in set.union(*(acting for acting, _ in reaches)):
        for action in range(4):
            expected, actual = Counter(), Counter()
            for turn, chance in ((0, 1 - slip), (1, slip / 2), (3, slip / 2)):
                places, reward, ends = naive_move(description, place, (action + turn) % 4)
                for each in places:
                    expected[each, reward, ends] += chance / len(places)
            row = (place[0] * width + place[1]) * 4 + action
            for i in range(offsets[row], offsets[row + 1]):
                actual[divmod(next_states[i], width), rewards[i], terminated[i]] += probabilities[i]
            assert dict(actual) == pytest.approx(dict(+expected))


@given(descriptions())
def test_any_maze_survives_its_toml_form(description):
    try:
        maze = Maze(**description)
    except MazeError:
        reject()
    assert Maze.parse(maze.to_toml()) == maze


def test_a_table_that_restarts_would_blow_up_is_refused():
    with pytest.raises(ValueError, match="fewer starts or fewer cliffs"):
        MazeEnv(Maze(["G" + "S" * 199, *["SC" * 100] * 100]))
