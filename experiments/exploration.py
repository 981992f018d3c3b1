"""Three ways for Q-learning to explore, compared by regret, each tuned for each task."""

from pathlib import Path

import numpy as np

from kancil.agents import QLearning
from kancil.envs.tabular import TabularEnv
from kancil.evaluation import save_for_paper, sweep
from kancil.evaluation.scripts import run_script
from kancil.files import check_writable
from kancil.planning import MDP


def deep_sea(n=7):  # n dives; going right costs a little, and only n of those find the treasure
    cells, (depth, x) = np.eye(n * n + 1), np.divmod(np.arange(n * n + 1), n)
    moves = [cells[np.minimum(n * depth + n + (x + way).clip(0, n - 1), n * n)] for way in (-1, 1)]
    return MDP.from_arrays(moves, np.c_[0 * x, cells[-2] - 0.01 / n * (depth < n)], cells[0])


def main(seeds=50, steps=20_000, out=Path("runs/exploration"), overwrite=False):
    files = [check_writable(out / name, overwrite) for name in ("regret.pdf", "regret.tex")]
    agents = {
        "ε-greedy": QLearning,
        "Optimistic": QLearning,
        "UCB": (QLearning, {"exploration": "ucb"}),
    }
    grid = {"alpha": [0.1, 0.5, 1], "ε-greedy.epsilon": [0.05, 0.3, 0.6, 0.9]}
    grid |= {"Optimistic.initial_q": [0.3, 1, 5, 20], "UCB.c": [0.03, 0.3, 3, 10]}
    how = {"objective": "regret", "gamma": 0.95, "settings": {"epsilon": 0}, "workers": 1}
    how |= {"steps": steps, "seeds": max(2, seeds // 5), "confirm_seeds": seeds}
    tasks = {"RiverSwim": "kancil/RiverSwim-v0", "Deep sea": TabularEnv(deep_sea())}
    found = [sweep({name: env}, agents, grid, **how) for name, env in tasks.items()]
    for path in files:
        save_for_paper(path, *found, overwrite=overwrite)
    print(*(each.winners[["agent", "score", "low", "high"]] for each in found), *files, sep="\n")
    return found


if __name__ == "__main__":
    run_script(main)
