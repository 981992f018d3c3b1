"""Every component in every role that it can play, in an open room and in the winding maze.

Each figure is the share of the way from the random agent's exact value (0) to the optimum (1).
"""

from pathlib import Path

import gymnasium as gym
import pandas as pd
from joblib import Parallel, delayed
from matplotlib.figure import Figure

import kancil
from kancil.agents import make
from kancil.components import COMPONENTS, BackpropRegressor, QuickpropRegressor, names_for
from kancil.envs import Maze
from kancil.evaluation.scripts import run_script, save_figure
from kancil.files import check_writable

GAMMA = 0.9
MAZES = {"room": Maze(["S....", ".....", ".....", "....G"]), "classic": "classic"}
# Fitted Q-iteration fits scores of networks, and their default epochs score no better here.
BRIEF_NETWORKS = {
    "backprop": BackpropRegressor(max_epochs=300),
    "quickprop": QuickpropRegressor(max_epochs=300),
}


def progress(name, role, maze, seed=0):
    env = gym.make("kancil/Maze-v0", maze=MAZES[maze], observation="coordinates", slip=0.1)
    common = {"gamma": GAMMA, "seed": seed}
    if role == "policy":
        agent = make(f"clone:{name}", env, rounds=2, round_steps=200, **common)
    elif role == "value":
        iterations = 8 if maze == "room" else 20
        sizes = {"rounds": 1, "round_steps": 4000, "iterations": iterations}
        agent = make("fitted-q", env, model=BRIEF_NETWORKS.get(name, name), **sizes, **common)
    else:
        agent = make("q-learning", env, features=name, **common)
    score = kancil.score(agent.learn(20_000), env)
    floor = kancil.score(make("random", env, **common), env).value
    return (score.value - floor) / (score.optimum - floor)


def main(names=tuple(COMPONENTS), out=Path("runs/component_roles"), overwrite=False):
    picture = check_writable(out / "roles.png", overwrite)
    roles = ("policy", "value", "features")
    jobs = [
        (n, role, maze) for role in roles for maze in MAZES for n in names if n in names_for(role)
    ]
    table = pd.DataFrame(index=list(names))
    for (name, role, maze), share in zip(
        jobs, Parallel(-1, batch_size=1)(delayed(progress)(*j) for j in jobs), strict=True
    ):
        table.loc[name, f"{role}, {maze}"] = share
    print(table.to_string(float_format="{:.2f}".format, na_rep=""))

    figure = Figure(figsize=(9, 1.5 + 0.35 * len(table)), layout="constrained")
    axes = figure.subplots()
    axes.imshow(table, cmap="Blues", vmin=-0.2, vmax=1.8, aspect="auto")
    for (name, column), share in table.stack().dropna().items():
        place = table.columns.get_loc(column), table.index.get_loc(name)
        axes.text(*place, f"{share:.2f}", ha="center", va="center")
    axes.set_xticks(range(table.shape[1]), table.columns)
    axes.set_yticks(range(len(table)), table.index)
    axes.set_title("From random (0) to optimal (1)")
    save_figure(figure, picture, overwrite)
    return table


if __name__ == "__main__":
    run_script(main)
