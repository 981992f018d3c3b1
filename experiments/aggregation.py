"""State aggregation on the 1,000-state walk (Sutton and Barto, figures 9.1, 9.2 and 9.10).

Monte Carlo finds the best staircase. Semi-gradient TD settles on a flatter one. Many staircases,
each shifted a little, end better than one.
"""

from pathlib import Path

import numpy as np

from kancil.agents import Bins, Tiles, make
from kancil.envs import make_env
from kancil.evaluation.scripts import (
    errors_by_episode,
    new_figure,
    over_runs,
    run_script,
    save_figure,
    true_values,
    visits_to_the_long_walk,
)
from kancil.files import check_writable

ALPHAS = {"gradient-monte-carlo": 2e-5, "td": 2e-4}
ENDS = {"low": [0.5], "high": [1000.5]}
TILINGS = {"one tiling": Bins(5, **ENDS), "50 tilings": Tiles(50, 5, **ENDS)}
MARKS = range(100, 5001, 100)


def run(env, seed, case):
    features, exact, visits = case
    agent = make("gradient-monte-carlo", env, features=features, alpha=1e-4, seed=seed)
    return errors_by_episode(agent, exact, MARKS[-1], MARKS.step, visits)


def main(episodes=100_000, runs=30, out=Path("runs/aggregation"), overwrite=False):
    picture = check_writable(out / "aggregation.png", overwrite)
    env, groups = make_env("kancil/RandomWalk-v0", states=1000), Bins(10, **ENDS)
    exact, (figure, (*panels, last)), found = true_values(env), new_figure(3), {}
    for axes, (name, alpha) in zip(panels, ALPHAS.items(), strict=True):
        alpha *= 100_000 / episodes
        agent = make(name, env, features=groups, alpha=alpha, seed=0).learn_episodes(episodes)
        found[name] = np.sqrt(np.mean((agent.values - exact)[1:-1] ** 2))
        axes.plot(range(1, 1001), agent.values[1:-1], label=name)
        axes.plot(range(1, 1001), exact[1:-1], "k:", label="exact")
        axes.set(xlabel="State", ylabel="Value", ylim=(-1, 1))

    visits = visits_to_the_long_walk()
    curves = over_runs(run, env, runs, *((each, exact, visits) for each in TILINGS.values()))
    for name, curve in zip(TILINGS, curves.mean(axis=1), strict=True):
        last.plot(MARKS, curve, label=name)
        found[name] = curve[-1]
    last.set(xlabel="Episodes", ylabel="RMS error from the exact values", ylim=(0, 0.5))
    for name, error in found.items():
        print(f"{name}: RMS error {error:.3f}")
    save_figure(figure, picture, overwrite)
    return found


if __name__ == "__main__":
    run_script(main)
