"""SARSA in the windy gridworld (Sutton and Barto, example 6.5)."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from kancil.agents import Sarsa, ValueIteration
from kancil.checks import whole_number
from kancil.envs import make_env
from kancil.evaluation.scripts import draw_maze, greedy_route, print_beside, run_script, save_figure
from kancil.files import check_writable


def main(runs=100, steps=20_000, out=Path("runs/windy"), overwrite=False):
    picture = check_writable(out / "windy.png", overwrite)
    env = make_env("windy", time_limit=None)
    seeds = range(whole_number("runs", runs, 1))
    agents = [Sarsa(env, gamma=1, alpha=0.5, epsilon=0.1, seed=s).learn(steps) for s in seeds]
    routes = [greedy_route(agent, env) for agent in agents]
    lengths = np.array([len(route) - 1 for route in routes])
    shortest = len(greedy_route(ValueIteration(env, gamma=1).learn(1), env)) - 1
    rows = {
        "Steps of the planned route": (shortest, 15),
        "Steps of SARSA's greedy route, median run": (np.median(lengths), 15),
    }
    print_beside("published", rows)
    # With so large a constant alpha, the greedy route keeps changing.
    print(f"{np.sum(lengths == shortest)} of {runs} runs end with a shortest greedy route.")

    figure = Figure(figsize=(11, 4.5), layout="constrained")
    curves, maze = figure.subplots(1, 2)
    for agent in agents:
        curves.plot(
            agent.episodes.ends, 1 + np.arange(len(agent.episodes)), "C0", alpha=0.2, linewidth=0.8
        )
    curves.set(title="A line for each run", xlabel="Steps", ylabel="Episodes finished")
    draw_maze(maze, env, "The shortest greedy route learned", route=min(routes, key=len))
    save_figure(figure, picture, overwrite)
    return {"planned": shortest, "learned": lengths}


if __name__ == "__main__":
    run_script(main)
