"""Features for the 1,000-state walk (Sutton and Barto, figures 9.5 and 9.10).

The Fourier basis learns faster than polynomials, and many tilings end better than one.
"""

from pathlib import Path

import numpy as np

from kancil.agents import Bins, Fourier, Tiles, make
from kancil.envs import make_env
from kancil.evaluation.scripts import (
    errors_by_episode,
    new_figure,
    over_runs,
    run_script,
    save_figure,
    true_values,
)
from kancil.files import check_writable

ENDS, POINTS = {"low": [0.5], "high": [1000.5]}, 50
POSITIONS = np.linspace(0, 1, 1002)[:, None]
# On a matrix of your own, alpha is the book's. On Kancil's features it is divided by x · x.
BASES = {f"polynomials, order {n}": (POSITIONS ** np.arange(n + 1), 1e-4) for n in (5, 10, 20)}
BASES |= {f"Fourier, order {n}": (Fourier(n, **ENDS), 5e-5 * (n / 2 + 1)) for n in (5, 10, 20)}
TILINGS = {"one tiling": (Bins(5, **ENDS), 1e-4), "50 tilings": (Tiles(50, 5, **ENDS), 1e-4)}


def run(env, seed, case):
    (features, alpha), exact, visits, episodes = case
    agent = make("gradient-monte-carlo", env, features=features, alpha=alpha, seed=seed)
    return errors_by_episode(agent, exact, episodes, episodes // POINTS, visits)


def main(runs=30, episodes=5000, out=Path("runs/bases"), overwrite=False):
    picture = check_writable(out / "bases.png", overwrite)
    env, everything = make_env("kancil/RandomWalk-v0", states=1000), BASES | TILINGS
    exact = true_values(env)
    apart = abs(np.arange(1000) - np.arange(1000)[:, None])
    # The book weights each state's error by how often an episode comes there (9.2).
    visits = np.linalg.solve(np.eye(1000) - ((apart > 0) & (apart <= 100)) / 200, np.eye(1000)[499])
    cases = [(each, exact, visits, episodes) for each in everything.values()]
    errors = dict(zip(everything, over_runs(run, env, runs, *cases).mean(axis=1), strict=True))

    figure, panels = new_figure(2)
    for axes, labels in zip(panels, (BASES, TILINGS), strict=True):
        for label in labels:
            marks = episodes // POINTS * np.arange(1, len(errors[label]) + 1)
            axes.plot(marks, errors[label], "--" if "poly" in label else "-", label=label)
            print(f"{label:22} error {errors[label][-1]:.3f}")
        axes.set(xlabel="Episodes", ylabel="RMS error from the exact values", ylim=(0, 0.5))
    save_figure(figure, picture, overwrite)
    return {label: curve[-1] for label, curve in errors.items()}


if __name__ == "__main__":
    run_script(main)
