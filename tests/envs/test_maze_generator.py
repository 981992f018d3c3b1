import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from kancil.envs import generate_maze


@given(st.integers(1, 30), st.integers(1, 30), st.floats(0, 1), st.integers(0, 2**64))
def test_the_floor_is_connected_and_the_walls_are_as_asked(rows, columns, walls, seed):
    assume(rows * columns > 1)
    maze = generate_maze(rows, columns, walls, seed)
    assert (maze.shape, maze.grid[0][0], maze.grid[-1][-1]) == ((rows, columns), "S", "G")
    most_walls = (rows - 1) * (columns - 1)
    assert "".join(maze.grid).count("#") == min(round(walls * rows * columns), most_walls)

    unvisited = {(r, c) for r in range(rows) for c in range(columns) if maze.grid[r][c] != "#"}
    waiting = [(0, 0)]
    while waiting:
        r, c = waiting.pop()
        neighbours = {(r - 1, c), (r + 1, c), (r, c - 1), (r, c + 1)} & unvisited
        unvisited -= neighbours
        waiting += neighbours
    assert not unvisited


def test_the_seed_decides_the_maze():
    assert generate_maze(9, 9, seed=1) == generate_maze(9, 9, seed=1) != generate_maze(9, 9, seed=2)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ((1, 1), "at least two cells"),
        ((0, 5), "rows must be"),
        ((5, 10**9), "columns must be a whole number from 1 to 2,048"),
        ((5, 5, 25), "walls must be a number from 0 to 1"),
        ((5, 5, 0.2, -1), "seed must be"),
    ],
)
def test_bad_arguments(args, message):
    with pytest.raises(ValueError, match=message):
        generate_maze(*args)
