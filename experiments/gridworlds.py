"""Sutton and Barto's 5×5 and 4×4 gridworlds (examples 3.5 and 4.1): random and optimal play."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from kancil.envs import make_env
from kancil.evaluation.scripts import draw_maze, print_beside, run_script, save_figure
from kancil.files import check_writable
from kancil.planning import MDP, evaluate_policy, solve

GAMMAS = {"5x5": 0.9, "4x4": 1}
# The first cells, row by row, to the precision of figures 3.2, 3.5 and 4.1.
PUBLISHED = {
    "5x5 random": [3.3, 8.8, 4.4, 5.3, 1.5],
    "5x5 optimal": [22.0, 24.4, 22.0, 19.4, 17.5],
    "4x4 random": [0, -14, -20, -22, -14, -18, -20, -20],
}


def main(out=Path("runs/gridworlds"), overwrite=False):
    picture = check_writable(out / "values.png", overwrite)
    figure = Figure(figsize=(9, 10), layout="constrained")
    values = {}
    for (name, gamma), (left, right) in zip(GAMMAS.items(), figure.subplots(2, 2), strict=True):
        env = make_env(name)
        mdp = MDP.from_env(env)
        wandering = evaluate_policy(mdp, np.full((mdp.n_states, 4), 0.25), gamma)
        best = solve(mdp, gamma)
        values |= {f"{name} random": wandering, f"{name} optimal": best.values}
        draw_maze(left, env, f"{name}, random policy", values=wandering)
        draw_maze(right, env, f"{name}, optimal policy", values=best.values, best_of=best.q)

    for case, published in PUBLISHED.items():
        rows = {f"{case}, cell {i}": (values[case][i], value) for i, value in enumerate(published)}
        print_beside("published", rows)
    save_figure(figure, picture, overwrite)
    return values


if __name__ == "__main__":
    run_script(main)
