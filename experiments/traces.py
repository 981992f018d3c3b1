"""TD(λ) and true online TD(λ) on the 19-state walk (Sutton and Barto, figures 12.6 and 12.8).

A middling λ is best. With large steps plain traces blow up, and true online ones do not.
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

EPISODES, NAMES = 10, ("td-lambda", "true-online-td-lambda")
LAMBDAS = (0, 0.4, 0.8, 0.9, 0.95, 0.975, 0.99, 1)
ALPHAS = np.array([0, 0.025, 0.05, *np.arange(1, 11) / 10])
EXACT = np.linspace(-1, 1, 21)


def run(env, seed, case):
    agent = make(case[0], env, lam=case[1], alpha=case[2], seed=seed)
    try:
        return np.fmin(errors_by_episode(agent, EXACT, EPISODES).mean(), 1e9)
    except ValueError:  # the values have overflowed
        return 1e9


def main(runs=100, out=Path("runs/traces"), overwrite=False):
    picture = check_writable(out / "traces.png", overwrite)
    env = make_env("kancil/RandomWalk-v0", states=19)
    cases = [(name, lam, alpha) for name in NAMES for lam in LAMBDAS for alpha in ALPHAS]
    errors = over_runs(run, env, runs, *cases).mean(axis=1).reshape(len(NAMES), len(LAMBDAS), -1)

    figure, panels = new_figure(2)
    for axes, name, curves in zip(panels, NAMES, errors, strict=True):
        axes.plot(ALPHAS, np.minimum(curves, 2).T, label=[f"λ = {lam}" for lam in LAMBDAS])
        axes.set(title=name, xlabel="α", ylim=(0.25, 0.55))
        lam, alpha = np.unravel_index(curves.argmin(), curves.shape)
        print(f"{name}: error {curves.min():.3f} at lam {LAMBDAS[lam]}, alpha {ALPHAS[alpha]:g}")
    panels[0].set_ylabel("RMS error from the exact values,\nfirst 10 episodes")
    save_figure(figure, picture, overwrite)
    return dict(zip(NAMES, errors, strict=True))


if __name__ == "__main__":
    run_script(main)
