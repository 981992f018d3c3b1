"""The path of generalized policy iteration, with k evaluation sweeps for each improvement.

Evaluation moves the estimate towards the policy's true value, on the diagonal. Improvement changes
the policy. At k = 1 this is value iteration; as k grows it becomes policy iteration.
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from kancil.envs import make_env
from kancil.evaluation.scripts import print_beside, run_script, save_figure
from kancil.files import check_writable
from kancil.planning import MDP, evaluate_policy, generalized_policy_iteration_sweeps, solve


def main(
    ks=(1, 3, 10, 100),
    maze="classic",
    slip=0.1,
    gamma=0.95,
    out=Path("runs/gpi_path"),
    overwrite=False,
):
    picture = check_writable(out / "paths.png", overwrite)
    mdp = MDP.from_env(make_env("kancil/Maze-v0", maze=maze, slip=slip))
    optimum = solve(mdp, gamma).values[mdp.reachable].mean()
    figure = Figure(figsize=(0.5 + 3.2 * len(ks), 4.2), layout="constrained")
    panels = figure.subplots(1, len(ks), sharex=True, sharey=True, squeeze=False).flat

    results = {}
    for k, axes in zip(ks, panels, strict=True):
        path, improvements = [], 0
        for sweep in generalized_policy_iteration_sweeps(mdp, gamma, k=k):
            if sweep.phase == "improvement":
                improvements += 1
                worth = evaluate_policy(mdp, sweep.policy, gamma, allow_infinite=True)
            path.append((sweep.values[mdp.reachable].mean(), worth[mdp.reachable].mean()))
        sweeps = len(path) - improvements
        results[k] = {"improvements": improvements, "sweeps": sweeps, "value": path[-1][0]}
        axes.plot(*np.transpose(path), ".-", markersize=4, linewidth=1, label="path")
        axes.plot(*path[0], "o", color="C2", label="start")
        axes.plot(optimum, optimum, "*", color="C1", markersize=13, label="optimum")
        axes.axline(
            (optimum, optimum), slope=1, color="grey", linestyle=":", label="estimate is exact"
        )
        axes.set_title(f"k = {k}\n{improvements} improvements, {sweeps} sweeps", fontsize=11)

    label = "k = {}: mean value after {improvements} improvements, {sweeps} sweeps".format
    print_beside("exact", {label(k, **run): (run["value"], optimum) for k, run in results.items()})
    axes.legend()
    figure.supxlabel("Estimated value, mean over states")
    figure.supylabel("True value of the policy")
    save_figure(figure, picture, overwrite)
    return results, optimum


if __name__ == "__main__":
    run_script(main)
