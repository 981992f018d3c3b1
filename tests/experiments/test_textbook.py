"""The textbook scripts, against published and exact values."""

import inspect
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import experiments
from experiments import (
    car_rental,
    classic_maze,
    cliff,
    dyna,
    four_by_three,
    gambler,
    gpi_path,
    gridworlds,
    maximization_bias,
    tabular_against_deep,
    windy,
)

FOLDER = Path(next(iter(experiments.__path__)))
NORTH, EAST, SOUTH, WEST = range(4)


@pytest.fixture
def run(tmp_path):
    """Runs a script, which must save a figure and then refuse to replace it."""

    def run(script, **sizes):
        result = script.main(**sizes, out=tmp_path)
        assert [path.suffix for path in tmp_path.iterdir()] == [".png"]
        with pytest.raises(ValueError, match="already exists"):
            script.main(out=tmp_path)
        return result

    return run


def test_classic_maze(run):
    result, start = run(classic_maze), 2 * 9
    assert -result["values"] == pytest.approx(np.array(classic_maze.PUBLISHED_STEPS))
    assert result["policy"][start] == EAST
    assert np.flatnonzero(result["moves"][start + 1]).tolist() == [NORTH, SOUTH, WEST]
    assert (result["rewards"][result["moves"]] == -1).all()


def test_gridworlds(run):
    values = run(gridworlds)
    for case, published in gridworlds.PUBLISHED.items():
        assert values[case][: len(published)].round(1).tolist() == published
    assert values["4x4 optimal"][:4] == pytest.approx([0, -1, -2, -3])


@pytest.mark.parametrize(("heads", "goal", "half_way"), [(0.4, 100, 0.4), (0.6, 4, 9 / 13)])
def test_gambler(run, heads, goal, half_way):
    rows = run(gambler, heads=heads, goal=goal)
    planned, exact = np.transpose(list(rows.values()))
    assert planned == pytest.approx(exact, abs=1e-9)
    assert rows[f"Chance from {goal // 2}"][0] == pytest.approx(half_way)


def test_car_rental_takes_four_improvements(run):
    result = run(car_rental)
    moves = np.array(result["moves"])
    assert not moves[0].any()
    assert np.diff(moves, axis=0).any(axis=(1, 2)).tolist() == [True] * 4
    assert result["values"].flat[[0, -1]] == pytest.approx([421.414, 636.990], abs=5e-4)


def test_more_evaluation_needs_fewer_improvements_and_more_sweeps(run):
    results, optimum = run(gpi_path, ks=(1, 30))
    assert [result["value"] for result in results.values()] == pytest.approx([optimum] * 2)
    assert results[1]["improvements"] > results[30]["improvements"]
    assert results[1]["sweeps"] < results[30]["sweeps"]


def test_windy(run):
    result = run(windy, runs=30)
    assert result["planned"] == result["learned"].min() == 15


def test_online_returns_on_the_cliff(run):
    result = run(cliff, runs=200)
    four_standard_errors = 2
    expected = {"sarsa": -27.1, "q-learning": -50.5}
    assert result["online"] == pytest.approx(expected, abs=four_standard_errors)
    assert result["steps"]["sarsa"] > result["steps"]["q-learning"] == 13


def test_maximization_bias(run):
    expected = {"q-learning": 0.12, "double-q-learning": 0.07}
    assert run(maximization_bias, runs=1000) == pytest.approx(expected, abs=0.015)


def test_episodes_needed_in_the_dyna_maze(run):
    assert run(dyna, runs=60) == pytest.approx({0: 25, 5: 5, 50: 3}, rel=0.25)


def test_the_cost_of_a_step_decides_the_4x3_policy(run):
    solutions, beside_the_hole = run(four_by_three, step_rewards=(-2.0, -0.01)), 6
    values = solutions[-0.04].values.reshape(3, 4)
    assert {cell: values[cell].round(3) for cell in four_by_three.PUBLISHED} == (
        four_by_three.PUBLISHED
    )
    assert [best.policy[beside_the_hole] for best in solutions.values()] == [EAST, NORTH, WEST]


def test_a_table_and_both_networks_solve_a_small_maze(run, tmp_path_factory):
    maze = tmp_path_factory.mktemp("maze") / "bend.txt"
    maze.write_text("S.#\n#.G\n")
    gaps = run(tabular_against_deep, maze=str(maze), steps=800, seeds=1, checkpoints=2)
    assert list(gaps) == ["q-learning", "dqn", "ppo"]
    assert np.ravel(list(gaps.values())) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("script", [windy, cliff, maximization_bias, dyna])
def test_no_runs_is_refused(script, tmp_path):
    with pytest.raises(ValueError, match="runs must be"):
        script.main(runs=0, out=tmp_path)


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.py")))
def test_every_script_can_be_repeated_and_is_in_the_manual(name):
    options = set(inspect.signature(import_module(f"experiments.{name}").main).parameters)
    assert {"out", "overwrite"} <= options
    if f"figures/{name}.png" in (FOLDER.parent / "docs" / "textbook.md").read_text("utf-8"):
        return
    manual = (FOLDER.parent / "docs" / "experiments.md").read_text(encoding="utf-8")
    (row,) = (line for line in manual.splitlines() if line.startswith(f"| `{name}`"))
    assert all(f"--{o.replace('_', '-')}" in row for o in options - {"out", "overwrite"})
