"""State aggregation on the 1,000-state walk (Sutton and Barto, figures 9.1 and 9.2).

Monte Carlo finds the best staircase. Semi-gradient TD settles on a flatter one.
"""

from pathlib import Path

import numpy as np

from kancil.agents import Bins, make
from kancil.envs import make_env
from kancil.evaluation.scripts import new_figure, run_script, save_figure, true_values
from kancil.files import check_writable

ALPHAS = {"gradient-monte-carlo": 2e-5, "td": 2e-4}


def main(episodes=100_000, out=Path("runs/aggregation"), overwrite=False):
    picture = check_writable(out / "aggregation.png", overwrite)
    env, groups = make_env("kancil/RandomWalk-v0", states=1000), Bins(10, low=[0.5], high=[1000.5])
    exact, (figure, panels), found = true_values(env)[1:-1], new_figure(2), {}
    for axes, (name, alpha) in zip(panels, ALPHAS.items(), strict=True):
        alpha *= 100_000 / episodes
        agent = make(name, env, features=groups, alpha=alpha, seed=0).learn_episodes(episodes)
        found[name] = np.sqrt(np.mean((agent.values[1:-1] - exact) ** 2))
        axes.plot(range(1, 1001), agent.values[1:-1], label=name)
        axes.plot(range(1, 1001), exact, "k:", label="exact")
        axes.set(xlabel="State", ylabel="Value", ylim=(-1, 1))
        print(f"{name}: RMS error {found[name]:.3f}")
    save_figure(figure, picture, overwrite)
    return found


if __name__ == "__main__":
    run_script(main)
