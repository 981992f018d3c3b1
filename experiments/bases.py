"""Features for the 1,000-state walk (Sutton and Barto, figure 9.5).

The Fourier basis learns faster than polynomials.
"""

from pathlib import Path

import numpy as np

from kancil.agents import Fourier, make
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

ENDS, POINTS = {"low": [0.5], "high": [1000.5]}, 50
POSITIONS = np.linspace(0, 1, 1002)[:, None]
# On a matrix of your own, alpha is the book's. On Kancil's features it is divided by x · x.
BASES = {f"polynomials, order {n}": (POSITIONS ** np.arange(n + 1), 1e-4) for n in (5, 10, 20)}
BASES |= {f"Fourier, order {n}": (Fourier(n, **ENDS), 5e-5 * (n / 2 + 1)) for n in (5, 10, 20)}


def run(env, seed, case):
    (features, alpha), exact, visits, episodes = case
    agent = make("gradient-monte-carlo", env, features=features, alpha=alpha, seed=seed)
    return errors_by_episode(agent, exact, episodes, episodes // POINTS, visits)


def main(runs=30, episodes=5000, out=Path("runs/bases"), overwrite=False):
    picture = check_writable(out / "bases.png", overwrite)
    env = make_env("kancil/RandomWalk-v0", states=1000)
    exact, visits = true_values(env), visits_to_the_long_walk()
    cases = [(each, exact, visits, episodes) for each in BASES.values()]
    errors = dict(zip(BASES, over_runs(run, env, runs, *cases).mean(axis=1), strict=True))

    figure, axes = new_figure()
    for label, curve in errors.items():
        marks = episodes // POINTS * np.arange(1, len(curve) + 1)
        axes.plot(marks, curve, "--" if "poly" in label else "-", label=label)
        print(f"{label:22} error {curve[-1]:.3f}")
    axes.set(xlabel="Episodes", ylabel="RMS error from the exact values", ylim=(0, 0.5))
    save_figure(figure, picture, overwrite)
    return {label: curve[-1] for label, curve in errors.items()}


if __name__ == "__main__":
    run_script(main)
