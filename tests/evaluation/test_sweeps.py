from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import kancil
from kancil.agents import make
from kancil.evaluation import load_results, read_sweep
from kancil.evaluation.studies import statistics

SMALL = {"seeds": 3, "steps": 3000, "checkpoints": 2, "workers": 1}
SAMPLES = Path(__file__).parent / "samples"
scores = st.lists(st.integers(-5, 5).map(float), min_size=1, max_size=30).map(np.array)


@given(scores, scores)
def test_the_chance_of_winning_is_mann_and_whitneys(a, b):
    wins = sum((x > y) + (x == y) / 2 for x in a for y in b)
    assert statistics.chance_of_winning(a, b) == pytest.approx(wins / len(a) / len(b))


@given(scores)
def test_the_interquartile_mean_is_a_trimmed_mean(sample):
    assert statistics.interquartile_mean(sample) == pytest.approx(stats.trim_mean(sample, 0.25))


def table(**values):
    rows = [
        (*name.split("_"), seed, value)
        for name, each in values.items()
        for seed, value in enumerate(each)
    ]
    return pd.DataFrame(rows, columns=["environment", "agent", "seed", "value"])


def test_the_interval_of_a_difference_matches_the_paired_t_test():
    a, noise = np.random.default_rng(0).normal(size=(2, 300))
    row = statistics.differences(table(x_a=a, x_b=a - 0.2 + noise)).iloc[0]
    expected = stats.ttest_rel(a, a - 0.2 + noise).confidence_interval()
    assert (row.low, row.high) == pytest.approx(expected, abs=0.01)


def test_the_bootstrap_is_stratified():
    # Each environment's seeds agree, so resampling within environments can change nothing.
    last = table(x_a=[0] * 4, y_a=[30] * 4)
    row = statistics.across_environments(last, {"x": (0, 1), "y": (10, 30)}, "value").iloc[0]
    assert row.iqm == 0.5 and np.isnan([row.iqm_low, row.iqm_high]).all()
    # The middle half is always two seeds of each, so it stays near 0.5. Pooled, it would not.
    last = table(x_a=[0, 0.01, 0.02, 0.03], y_a=[30] * 4)
    row = statistics.across_environments(last, {"x": (0, 1), "y": (10, 30)}, "value").iloc[0]
    assert 0.5 <= row.iqm_low < row.iqm_high <= 0.515


def test_scores_are_normalised_from_random_to_optimal():
    found = kancil.compare(["4x3", "FrozenLake-v1"], ["random", "value-iteration"], **SMALL)
    assert found.overall.iqm.tolist() == pytest.approx([0, 1], abs=1e-6)
    assert found.differences.chance_of_winning.tolist() == [0, 0]
    assert found.summary.environment.tolist() == ["4x3"] * 2 + ["FrozenLake-v1"] * 2


def test_each_agent_gets_its_own_settings():
    agents = ["q-learning", "sarsa", ("sarsa", {"alpha": 0.9}), "random"]
    found = kancil.compare("4x3", agents, settings={"sarsa.alpha": 0.2, "alpha": 0.1}, **SMALL)
    used = found.settings["environments"]["4x3"]["agents"]
    alphas = {label: each.get("alpha") for label, each in used.items()}
    assert alphas == {"q-learning": 0.1, "sarsa": 0.2, "sarsa alpha=0.9": 0.9, "random": None}


def test_the_winner_is_reported_from_fresh_seeds(tmp_path):
    grid = {"alpha": [0, 0.3], "sarsa.epsilon": [0.1, 0.3]}
    found = kancil.sweep("4x3", "q-learning,sarsa", grid, confirm_seeds=4, out=tmp_path, **SMALL)
    assert len(found.summary) == 2 + 4 and len(found.winners) == 2
    winner = found.winners.set_index("agent").loc["q-learning alpha=0.3"]
    env = gym.make("kancil/Maze-v0", maze="4x3")
    fresh = [make("q-learning", env, alpha=0.3, seed=seed).learn(3000) for seed in range(3, 7)]
    assert winner.score == pytest.approx(np.mean([kancil.score(each, env).value for each in fresh]))
    pd.testing.assert_frame_equal(load_results(tmp_path), found.results)
    assert set(found.results.query("phase == 'confirming'").alpha) == {0.3}
    assert [axes.get_xlabel() for axes in found.figure().axes] == ["alpha", "epsilon"]


def test_a_file_and_flags_give_the_same_sweep(kancil_command):
    Path("plans").mkdir()
    Path("plans/room.txt").write_text("S..\n..G\n")
    text = """environments = ["room.txt"]
        Agents = ["sarsa"]
        seeds = 2
        [grid]
        env.slip = [0, 0.2]
        sarsa.epsilon = [0.1, {end=0.1, half_life=5}]
    """
    Path("plans/sweep.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    common = "--steps 200 --confirm-seeds 2 --checkpoints 2 --workers 1"
    assert kancil_command(f"sweep plans/sweep.toml {common} --out a")[0] == 0
    grid = "--grid env.slip=0,0.2 --grid 'sarsa.epsilon=0.1,{end=0.1, half_life=5}'"
    _, printed = kancil_command(
        f"sweep plans/room.txt --agents sarsa --seeds 2 {grid} {common} --out b"
    )
    assert "2 fresh seeds" in printed and "Interquartile mean" in printed
    assert Path("a/results.csv").read_text() == Path("b/results.csv").read_text()
    assert set(load_results("a")["env.slip"]) == {0, 0.2}


def test_version_1_files_open():
    assert read_sweep(SAMPLES / "sweep-v1.toml")["grid"] == {"alpha": [0.1, 0.5]}
    results, written = (
        load_results(SAMPLES / "study-v1"),
        pd.read_csv(SAMPLES / "study-v1/results.csv"),
    )
    assert list(results) == list(written) and len(results) == 12
    for column in ("alpha", "seed", "step", "episodes", "online_return", "value", "gap"):
        assert results[column].tolist() == pytest.approx(written[column].tolist())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("agents = 'sarsa'", "Name the environments"),
        ("environments = ['classic']\nseed = 3", "Did you mean 'seeds'"),
        ("environments = ['classic']\n[grid]\nalpha = 0.1", "list of values for alpha"),
        ("environments = ['classic']\n[grid]\nalhpa = [0.1]", "Did you mean 'alpha'"),
        ("environments = ['classic']\n[grid]\nalpha = [0.1, 7]", "alpha must be"),
        ("environments = ['classic']\n[grid]\nalpha = [0,1, 0,1]", "named twice"),
        ("environments = ['classic']\nformat_version = 2", "Upgrade"),
        ("environments = ['classic']\nsteps = 1.000.000", "line 2"),
        ("environments = ['classic']\nseeds = 9999999", "limit is"),
    ],
)
def test_a_mistake_in_a_file_is_named_before_any_work(kancil_command, text, message):
    Path("sweep.toml").write_text(text)
    code, printed = kancil_command("sweep sweep.toml --out results")
    assert code == 1 and message in printed and not Path("results").exists()
