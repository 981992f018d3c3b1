"""Cliff walking (Sutton and Barto, example 6.6).

Q-learning finds the shortest route and falls off it while exploring. SARSA allows for its own
exploring, takes a longer route, and earns more.
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from kancil.agents import QLearning, Sarsa
from kancil.checks import whole_number
from kancil.envs import make_env
from kancil.evaluation.scripts import (
    draw_maze,
    greedy_route,
    learn_episodes,
    print_beside,
    run_script,
    save_figure,
)
from kancil.files import check_writable

EPISODES = 500
# The book has only curves. These are means over episodes 401 to 500, by another implementation.
RECOMPUTED = {Sarsa: -27.1, QLearning: -50.5}


def main(runs=200, out=Path("runs/cliff"), overwrite=False):
    picture = check_writable(out / "cliff.png", overwrite)
    env = make_env("cliff", time_limit=None)
    seeds = range(whole_number("runs", runs, 1))
    figure = Figure(figsize=(12, 5), layout="constrained")
    panels = figure.subplot_mosaic([["curves", rule.name] for rule in RECOMPUTED])

    online, steps = {}, {}
    for rule, reference in RECOMPUTED.items():
        agents = [rule(env, gamma=1, alpha=0.5, epsilon=0.1, seed=seed) for seed in seeds]
        logs = [learn_episodes(agent, EPISODES).episodes for agent in agents]
        returns = np.mean([log.returns[:EPISODES] for log in logs], axis=0)
        route = sorted((greedy_route(agent, env) for agent in agents), key=len)[runs // 2]
        online[rule.name], steps[rule.name] = (returns[-100:].mean(), reference), len(route) - 1
        panels["curves"].plot(np.arange(EPISODES) + 1, returns, label=rule.name, linewidth=1)
        title = f"{rule.name}: the median greedy route, {len(route) - 1} steps"
        draw_maze(panels[rule.name], env, title, route=route)

    print("Return while learning, episodes 401 to 500")
    print_beside("recomputed", online)
    print_beside("exact", {"Steps of q-learning's greedy route": (steps["q-learning"], 13)})
    panels["curves"].set(xlabel="Episode", ylabel=f"Return, mean of {runs} runs", ylim=(-100, 0))
    panels["curves"].legend()
    save_figure(figure, picture, overwrite)
    return {"online": {name: pair[0] for name, pair in online.items()}, "steps": steps}


if __name__ == "__main__":
    run_script(main)
