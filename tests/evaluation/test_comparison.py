import json

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import kancil
from kancil.agents import Sarsa, make


@pytest.mark.parametrize("budget", [0, 10_000])
def test_workers_do_not_change_the_results(budget):
    env = gym.wrappers.TransformReward(gym.make("FrozenLake-v1", max_episode_steps=20), float)
    env.exploration_budget = budget
    one, two = (kancil.compare(env, seeds=2, steps=2000, checkpoints=2, workers=n) for n in (1, 2))
    pd.testing.assert_frame_equal(one.results, two.results, check_exact=True)
    assert one.results.exact.all() == (budget > 0)


def test_the_saved_settings_repeat_a_run(tmp_path):
    maze = tmp_path / "maze.txt"
    maze.write_text("S..\n.H.\n..G\n")
    env = gym.make("kancil/Maze-v0", maze=maze, slip=0.3)
    kancil.compare(env, seeds=3, steps=400, checkpoints=4, workers=1, out=tmp_path / "out")
    maze.unlink()

    results = pd.read_csv(tmp_path / "out/results.csv")
    assert len(results) == len(results.groupby(["agent", "seed", "step"])) == 2 * 3 * 4
    settings = json.loads((tmp_path / "out/settings.json").read_text())
    recorded = settings["environments"]["kancil/Maze-v0"]
    (tmp_path / "again.toml").write_text(recorded["arguments"].pop("maze"))
    env = gym.make(recorded["id"], maze=tmp_path / "again.toml", **recorded["arguments"])
    agents = [
        make("sarsa", env, seed=seed, **recorded["agents"]["sarsa"]).learn(settings["steps"])
        for seed in settings["seeds"]
    ]
    values = [kancil.score(agent, env).value for agent in agents]
    last = results.query("agent == 'sarsa' and step == 400")
    assert last.value.tolist() == pytest.approx(values)
    online = agents[0].episodes.returns[agents[0].episodes.ends > 300].mean()
    assert last.online_return.iloc[0] == pytest.approx(online)

    summary = pd.read_csv(tmp_path / "out/summary.csv", index_col="agent")
    assert " ".join(summary).startswith("seeds value value_low value_high optimum gap never_ends")
    row = summary.loc["sarsa"]
    assert row.value == pytest.approx(np.mean(values))
    assert row.value_low <= row.value <= row.value_high
    assert row.gap == pytest.approx(row.optimum - row.value)
    assert Image.open(tmp_path / "out/curves.png").width > 1000


def test_seeds_that_never_arrive_are_counted_not_dropped(tmp_path):
    summary = kancil.compare(
        "CliffWalking-v1",
        [Sarsa],
        gamma=1,
        steps=12_000,
        settings={"alpha": 0.5, "epsilon": 0.1},
        checkpoints=2,
        workers=1,
        out=tmp_path,
    ).summary.iloc[0]
    assert 0 < summary.never_ends < 30
    assert (summary.value, summary.gap, summary.optimum) == (-np.inf, np.inf, pytest.approx(-13))


def test_earlier_results_are_not_overwritten(tmp_path):
    (tmp_path / "summary.csv").write_text("precious")
    with pytest.raises(ValueError, match="already exists"):
        kancil.compare("classic", steps=10**12, out=tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]
