"""A table against DQN and PPO on one maze, each with its defaults, scored exactly as they learn."""

import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import kancil
from kancil.agents import make
from kancil.checks import whole_number
from kancil.envs import make_env
from kancil.evaluation.scripts import print_beside, run_script, save_figure
from kancil.files import check_writable


def main(
    maze="classic",
    agents=("q-learning", "dqn", "ppo"),
    steps=10_000,
    seeds=3,
    checkpoints=20,
    out=Path("runs/tabular_against_deep"),
    overwrite=False,
):
    picture = check_writable(out / "curves.png", overwrite)
    env = make_env(maze)
    seeds, checkpoints = (
        whole_number("seeds", seeds, 1),
        whole_number("checkpoints", checkpoints, 1),
    )
    marks = [steps * (i + 1) // checkpoints for i in range(checkpoints)]
    # Built first, so that a missing extra or a wrong name costs no training.
    learners = {n: [make(n, env, gamma=0.99, seed=seed) for seed in range(seeds)] for n in agents}
    figure = Figure(figsize=(0.5 + 3.8 * len(learners), 4), layout="constrained")
    panels = figure.subplots(1, len(learners), sharey=True, squeeze=False).flat

    gaps, rows = {}, {}
    for (name, runs), axes in zip(learners.items(), panels, strict=True):
        began = time.perf_counter()
        scores = [[kancil.score(run.learn(m - run.steps), env) for m in marks] for run in runs]
        title = f"{name}, {(time.perf_counter() - began) / seeds:.1f} s a run"
        values, optimum = np.array([[s.value for s in run] for run in scores]), scores[0][0].optimum
        gaps[name], rows[title] = optimum - values[:, -1], (np.median(values[:, -1]), optimum)
        axes.plot(marks, values.T, alpha=0.8)
        axes.axhline(optimum, color="black", linestyle=":")
        axes.set(title=title, xlabel="Steps")

    print(f"Exact value of the greedy policy after {steps:,} steps, median of {seeds} seeds")
    print_beside("optimum", rows)
    figure.suptitle("A line for each seed; the optimum is dotted")
    figure.supylabel("Exact value of the start")
    save_figure(figure, picture, overwrite)
    return gaps


if __name__ == "__main__":
    run_script(main)
