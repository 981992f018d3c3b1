"""Dyna-Q (Sutton and Barto, example 8.1): planning between steps saves episodes."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from kancil.agents import DynaQ
from kancil.checks import whole_number
from kancil.envs import make_env
from kancil.evaluation.scripts import (
    draw_maze,
    learn_episodes,
    print_beside,
    run_script,
    save_figure,
)
from kancil.files import check_writable

PUBLISHED_EPISODES = {0: 25, 5: 5, 50: 3}  # by the number of planning steps; the book says "about"
# The shortest route has 14 steps, and with exploring the curves level off just under 20.
EPISODES, NEARLY_LEVEL = 50, 25


def main(runs=60, out=Path("runs/dyna"), overwrite=False):
    picture = check_writable(out / "dyna.png", overwrite)
    env = make_env("dyna", time_limit=None)
    seeds = range(whole_number("runs", runs, 1))
    figure = Figure(figsize=(12, 4.5), layout="constrained")
    curves, maze = figure.subplots(1, 2)

    needed = {}
    for planning in PUBLISHED_EPISODES:
        settings = {"gamma": 0.95, "alpha": 0.1, "epsilon": 0.1, "planning_steps": planning}
        agents = [learn_episodes(DynaQ(env, seed=seed, **settings), EPISODES) for seed in seeds]
        lengths = np.median([agent.episodes.lengths[:EPISODES] for agent in agents], axis=0)
        needed[planning] = next((n for n, x in enumerate(lengths, 1) if x < NEARLY_LEVEL), np.nan)
        curves.plot(np.arange(EPISODES) + 1, lengths, label=f"{planning} planning steps")

    print(f"Episodes until the median run takes under {NEARLY_LEVEL} steps")
    rows = {f"{n} planning steps": (needed[n], book) for n, book in PUBLISHED_EPISODES.items()}
    print_beside("published", rows)
    curves.axhline(14, color="black", linestyle=":", label="shortest route")
    curves.set(xlabel="Episode", ylabel=f"Steps, median of {runs} runs", yscale="log")
    curves.set_yticks([14, 30, 100, 300, 1000], [14, 30, 100, 300, 1000])
    curves.legend()
    title = f"The first run with {planning} planning steps"
    draw_maze(maze, env, title, values=agents[0].state_values, best_of=agents[0].q)
    save_figure(figure, picture, overwrite)
    return needed


if __name__ == "__main__":
    run_script(main)
