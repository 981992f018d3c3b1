from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kancil.envs import BUILT_IN_MAZES, Cell, Maze, MazeError, read_maze, write_maze

SAMPLES = Path(__file__).parent / "samples"
GRID = "grid = '''\nS.A\n..G\n'''\n"


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "my.maze"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_maze(path)

    return read


def test_files_of_version_1_still_open():
    assert read_maze(SAMPLES / "version-1.txt") == Maze(["S...", ".#H.", ".C.G"])
    assert read_maze(SAMPLES / "version-1.toml") == Maze(
        ["S.A#", ".#H$", "BC.G"],
        slip=0.1,
        step_reward=-0.5,
        bump_reward=-2,
        wind=[0, 1, 0, -1],
        time_limit=60,
        cells=[
            Cell("A", teleport=(2, 2)),
            Cell("B", -4, teleport="start", when="leaving"),
            Cell("$", 3, terminal=True),
            Cell("G", 10),
        ],
    )


@pytest.mark.parametrize(
    "text",
    [
        "S.#\nH.G\n",
        "S.#\nH.G",
        "S.#\r\nH.G\r\n",
        "S.#\rH.G\r",
        "\ufeffS.#\nH.G\n",
        "S.#  \nH.G\t\n",
        "\n \nS.#\nH.G\n\n\n",
        "  S.#\n  H.G\n",
        "s.#\nh.g\n",
        "\ufeffgrid = '''\r\n\r\n    s.# \r\n    h.g\r\n    '''",
        'grid = ["S.#", "H.G"]',
        'grid = "S.#\\nH.G"',
    ],
)
def test_ways_to_type_one_maze(read, text):
    assert read(text) == Maze(["S.#", "H.G"])


@pytest.mark.parametrize(
    ("text", "line", "column", "message"),
    [
        ("S..\n.zG", 2, 2, "Unknown character 'z'"),
        ("\r\n\r\n  S..\r\n  . G", 4, 4, "Unknown character ' '"),
        ("S..\n.G\n...", 2, 3, "2 cells, not 3"),
        ("S...\n..G\n...", 1, 4, "4 cells, not 3"),
        ("S..\n\n..G", 2, 1, "0 cells, not 3"),
        ("\n..G", 2, 1, "no start"),
        ("S.H", 1, 1, "no goal"),
        (" \n", 1, 1, "empty"),
        ("S#.\n#.G", 2, 3, "goal cannot be reached"),
        ("SHG", 1, 3, "goal cannot be reached"),
        ("SCG", 1, 3, "goal cannot be reached"),
        ("SG#S", 1, 4, "from this start"),
        ("SG" + "." * 2_047, 1, 2_049, "at most 2,048"),
        ("S\nG\n" + ".\n" * 2_047, 2_049, 1, "at most 2,048"),
        ("# grid = S.A\nslip = 0\n" + GRID, 4, 3, "Unknown character 'A'"),
        ('grid = """\n\n  S..\n  ...\n  ...\n  .x.\n"""', 6, 4, "Unknown character 'x'"),
        ("grid = '''S..\n.x.'''", 2, 2, "Unknown character 'x'"),
        ("grid = '''\nS..\n\n..G'''", 3, 1, "0 cells, not 3"),
        ('grid = [\n  "S..", # not "x.G"\n  "x.G",\n]', 3, 4, "Unknown character 'x'"),
        ('grid = "S..\\n.xG"', 1, 15, "Unknown character 'x'"),
        ("slip = 0\ngrid = '''\nS#G\n'''", 3, 3, "goal cannot be reached"),
        ("slip = 0\ngrid = 5", 2, 1, "needs a grid"),
        ("# slip = 0\n  slip = 2\ngrid = 'SG'", 2, 3, "slip must be"),
        ("grid = 'SG'\nslipp = 0", 2, 1, "Did you mean 'slip'"),
        ("grid = 'SG'\nwind = [1]", 2, 1, "wind needs 2"),
        ("grid = 'SG'\ntime_limit = false", 2, 1, '"none"'),
        ("novelty = 1\nversion = 2", 2, 1, "Upgrade Kancil"),
        (GRID + "[cells.G]\nreward = 1\n[cells.A]\nreward = 'x'", 8, 1, "reward must be"),
        (GRID + "cells.A = { rewrd = 1 }", 5, 13, "Did you mean 'reward'"),
        (GRID + "[cells.A]\nslip = 0.1", 6, 1, "Move it above the cells"),
        (GRID + "[cells.A]\nterminal = 1", 6, 1, "true or false"),
        (GRID + "[cells.A]\nteleport = [2, 0]", 6, 1, "outside the grid"),
        (GRID + "[cells.A]\nteleport = [1, 2]", 6, 1, "cannot stand"),
        (GRID + "[cells.A]\nteleport = 'G'", 6, 1, r"\[row, column\]"),
        (GRID + "[cells.A]\nwhen = 'leaving'", 6, 1, "needs a teleport"),
        (GRID + "[cells.A]\n[cells.H]\nteleport = 'start'", 7, 1, "unless terminal is false"),
        (GRID + "[cells.AB]", 5, 8, "one printable character"),
        (GRID + "[cells.S]", 5, 8, "reserved"),
        (GRID + "[cells.g]", 5, 8, "read as 'G'"),
        (GRID + "[cells]\nA = 5", 6, 1, "must be a table"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_errors_point_into_the_file(read, text, line, column, message):
    with pytest.raises(MazeError, match=f"my.maze, line {line}, column {column}: .*{message}"):
        read(text)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("grid = 'SG'\nslip = ,", "not valid TOML.*line 2, column 8"),
        (bytes(range(256)), "neither text nor"),
        ("." * 5_000_001, "at most 2,048 rows"),
        ("grid = " + "[" * 5_000, "too deeply nested"),
        ("grid = " + "[" * 1_000_000, "too deeply nested"),
        ("slip = 0\n" + "a." * 5_000 + "a = 1", "too deeply nested"),
        ("grid = 'SG'\nslip = 1" + "0" * 400, "line 2, column 1"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_files_that_are_no_maze(read, content, message):
    with pytest.raises(MazeError, match=message):
        read(content)


def test_paths_that_are_no_maze(tmp_path):
    write_maze(Maze(["SG"]), tmp_path / "garden.txt")
    with pytest.raises(ValueError, match=r"does not exist. Did you mean .*garden\.txt"):
        read_maze(tmp_path / "gardn.txt")
    with pytest.raises(ValueError, match=r"Cannot read .*directory"):
        read_maze(tmp_path)


@settings(max_examples=300)
@given(st.data())
def test_a_damaged_file_gives_a_maze_or_a_maze_error(data):
    text = (SAMPLES / "version-1.toml").read_text()
    start = data.draw(st.integers(0, len(text)))
    end = start + data.draw(st.integers(0, 6))
    with suppress(MazeError):
        Maze.parse(
            text[:start] + data.draw(st.text("'\"[]{}=.#\\\n S9e-", max_size=3)) + text[end:]
        )


@pytest.mark.parametrize("name", BUILT_IN_MAZES)
def test_built_in_mazes_can_be_written_and_read(tmp_path, name):
    write_maze(read_maze(name), tmp_path / "copy.toml")
    assert read_maze(tmp_path / "copy.toml") == read_maze(name)


@pytest.mark.parametrize("symbol", "]^-=é🥒")
def test_unusual_symbols(tmp_path, symbol):
    maze = Maze([f"S{symbol}G"], cells=[Cell(symbol, 0.5)])
    write_maze(maze, tmp_path / "maze.toml")
    assert read_maze(tmp_path / "maze.toml") == maze


def test_writing_loses_nothing(tmp_path):
    path = tmp_path / "maze.txt"
    write_maze(Maze(["SG"]), path)
    with pytest.raises(ValueError, match="already exists"):
        write_maze(Maze(["GS"]), path)
    with pytest.raises(ValueError, match=r"ends in \.toml"):
        write_maze(Maze(["GS"], slip=0.1), path, overwrite=True)
    assert path.read_text() == "SG\n"
    write_maze(Maze(["GS"]), path, overwrite=True)
    assert path.read_text() == "GS\n"
