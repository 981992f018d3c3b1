"""n-step TD on the 19-state walk (Sutton and Barto, figure 7.2).

A middling n does better than either TD(0) or Monte Carlo.
"""

from pathlib import Path

import numpy as np

from kancil.agents import make
from kancil.envs import make_env
from kancil.evaluation.scripts import (
    errors_by_episode,
    new_figure,
    over_runs,
    run_script,
    save_figure,
)
from kancil.files import check_writable

EPISODES, NS = 10, 2 ** np.arange(10)
ALPHAS = np.array([0, 0.025, 0.05, *np.arange(1, 11) / 10])
EXACT = np.linspace(-1, 1, 21)


def run(env, seed, case):
    agent = make("n-step-td", env, n=case[0], alpha=case[1], seed=seed)
    return errors_by_episode(agent, EXACT, EPISODES).mean()


def main(runs=100, out=Path("runs/n_step"), overwrite=False):
    picture = check_writable(out / "n_step.png", overwrite)
    env, cases = make_env("kancil/RandomWalk-v0", states=19), [(n, a) for n in NS for a in ALPHAS]
    errors = over_runs(run, env, runs, *cases).mean(axis=1).reshape(len(NS), -1)

    figure, axes = new_figure()
    for n, curve in zip(NS, errors, strict=True):
        axes.plot(ALPHAS, curve, label=f"n = {n}")
        print(f"n = {n:3}: error {curve.min():.3f} at alpha {ALPHAS[curve.argmin()]:g}")
    axes.set(
        xlabel="α", ylabel="RMS error from the exact values,\nfirst 10 episodes", ylim=(0.25, 0.55)
    )
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize="small")
    save_figure(figure, picture, overwrite)
    return dict(zip(NS.tolist(), errors.min(axis=1), strict=True))


if __name__ == "__main__":
    run_script(main)
