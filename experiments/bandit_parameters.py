"""A parameter study on the testbed (Sutton and Barto, figure 2.6)."""

from pathlib import Path

import numpy as np

from kancil.agents import make
from kancil.envs import make_env
from kancil.evaluation.scripts import new_figure, over_runs, run_script, save_figure
from kancil.files import check_writable

STEPS, BEST_OF_TEN = 1000, 1.538753
# Each method's agent, fixed settings, the setting that varies, and its powers of two.
METHODS = {
    "ε-greedy": ("sample-average", {}, "epsilon", range(-7, -1)),
    "gradient bandit": ("gradient-bandit", {}, "alpha", range(-5, 1)),
    "UCB": ("sample-average", {"exploration": "ucb"}, "c", range(-4, 3)),
    "optimistic": ("sample-average", {"epsilon": 0, "alpha": 0.1}, "initial_q", range(-2, 3)),
}


def run(env, seed, case):
    label, power = case
    name, settings, varied, _ = METHODS[label]
    return (
        make(name, env, seed=seed, **settings, **{varied: 2.0**power}).learn(STEPS).earned / STEPS
    )


def main(runs=2000, out=Path("runs/bandit_parameters"), overwrite=False):
    picture = check_writable(out / "parameters.png", overwrite)
    cases = [(label, power) for label, method in METHODS.items() for power in method[3]]
    means = over_runs(run, make_env("kancil/Testbed-v0"), runs, *cases).mean(axis=1)

    (figure, axes), best = new_figure(), {}
    for label, (_, _, varied, powers) in METHODS.items():
        own = means[[case[0] == label for case in cases]]
        axes.plot(2.0 ** np.array(powers), own, marker=".", label=f"{label}: {varied}")
        best[label] = own.max()
        print(f"{label:16} {own.max():.3f} at {varied} = {2.0 ** powers[own.argmax()]:g}")
    axes.axhline(BEST_OF_TEN, color="black", linestyle=":", label="exact: the best arm")
    axes.set_xscale("log", base=2)
    axes.set(xlabel="The setting", ylabel=f"Mean reward of {STEPS:,} steps")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize="small")
    figure.set_figwidth(7)
    save_figure(figure, picture, overwrite)
    return best


if __name__ == "__main__":
    run_script(main)
