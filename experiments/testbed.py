"""The 10-armed testbed (Sutton and Barto, figures 2.2 to 2.5): ways to explore."""

from pathlib import Path

import numpy as np

from kancil.agents import make
from kancil.envs import make_env
from kancil.evaluation.scripts import new_figure, over_runs, print_beside, run_script, save_figure
from kancil.files import check_writable

STEPS = 1000
METHODS = {
    "greedy": ("sample-average", {"epsilon": 0}),
    "ε = 0.01": ("sample-average", {"epsilon": 0.01}),
    "ε = 0.1": ("sample-average", {"epsilon": 0.1}),
    "optimistic": ("sample-average", {"epsilon": 0, "initial_q": 5, "alpha": 0.1}),
    "UCB, c = 2": ("sample-average", {"exploration": "ucb", "c": 2}),
    "Thompson": ("thompson", {}),
}
GRADIENTS = {
    f"α = {alpha}, {words}": ("gradient-bandit", {"alpha": alpha, "baseline": baseline})
    for baseline, words in ((True, "baseline"), (False, "no baseline"))
    for alpha in (0.1, 0.4)
}
# The book has only curves. These are mean rewards of steps 901 to 1000, by another implementation.
RECOMPUTED = {
    "greedy": 1.03,
    "ε = 0.01": 1.31,
    "ε = 0.1": 1.37,
    "optimistic": 1.5,
    "UCB, c = 2": 1.49,
}
BEST_OF_TEN = 1.538753  # the mean of the largest of ten standard normal draws


def run(env, seed, method):
    """The reward of each step, and whether it pulled the best arm."""
    agent = make(method[0], env, seed=seed, **method[1])
    pulls = agent.trace(STEPS)
    return np.array([pulls["reward"], pulls["action"] == agent.task_state.argmax()], np.float32)


def main(runs=2000, out=Path("runs/testbed"), overwrite=False):
    picture = check_writable(out / "testbed.png", overwrite)
    curves = over_runs(run, make_env("kancil/Testbed-v0"), runs, *METHODS.values()).mean(axis=1)
    raised = make_env("kancil/Testbed-v0", mean=4)  # where a baseline matters
    gradients = over_runs(run, raised, runs, *GRADIENTS.values()).mean(axis=1)

    figure, (rewards, shares, baselines) = new_figure(3)
    for label, (reward, is_best) in zip(METHODS, curves, strict=True):
        rewards.plot(reward, linewidth=0.7)
        shares.plot(is_best, linewidth=0.7, label=label)
    for label, (_, is_best) in zip(GRADIENTS, gradients, strict=True):
        baselines.plot(is_best, linewidth=0.7, label=label)
    rewards.axhline(BEST_OF_TEN, color="black", linestyle=":", label="exact: the best arm")
    rewards.set(xlabel="Step", ylabel=f"Reward, mean of {runs:,} runs", ylim=(0, 1.7))
    shares.set(xlabel="Step", ylabel="Share of pulls on the best arm", ylim=(0, 1))
    baselines.set(xlabel="Step", title="Gradient bandits, with all arms raised by 4", ylim=(0, 1))

    last = dict(
        zip(
            METHODS | GRADIENTS,
            np.vstack([curves, gradients])[..., -100:].mean(axis=2),
            strict=True,
        )
    )
    print("Mean reward of steps 901 to 1000")
    print_beside("recomputed", {label: (last[label][0], RECOMPUTED[label]) for label in RECOMPUTED})
    save_figure(figure, picture, overwrite)
    return last


if __name__ == "__main__":
    run_script(main)
