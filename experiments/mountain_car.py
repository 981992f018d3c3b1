"""Semi-gradient SARSA on the mountain car (Sutton and Barto, figures 10.1 to 10.3)."""

from pathlib import Path

import numpy as np

from kancil.agents import Tiles, make
from kancil.envs import make_env
from kancil.evaluation.scripts import new_figure, over_runs, run_script, save_figure
from kancil.files import check_writable

BOOK = {"features": Tiles(tilings=8, tiles=8), "epsilon": 0, "gamma": 1}
# The book writes these step sizes divided by 8, which Kancil does for you.
CASES = [(1, 0.1), (1, 0.2), (1, 0.5), (8, 0.3)]


def run(env, seed, case):
    (n, alpha), episodes = case
    agent = make("n-step-sarsa", env, n=n, alpha=alpha, seed=seed, **BOOK)
    return agent.learn_episodes(episodes).episodes.lengths


def main(runs=100, episodes=500, out=Path("runs/mountain_car"), overwrite=False):
    picture = check_writable(out / "mountain_car.png", overwrite)
    env = make_env("MountainCar-v0", max_episode_steps=-1)
    lengths = over_runs(run, env, runs, *((case, episodes) for case in CASES)).mean(axis=1)

    figure, (surface, curves) = new_figure(2)
    agent = make("sarsa", env, alpha=0.3, seed=0, **BOOK).learn_episodes(18 * episodes)
    x, v = np.meshgrid(np.linspace(-1.2, 0.5, 80), np.linspace(-0.07, 0.07, 80))
    cost = -agent.action_values(np.column_stack([x.flat, v.flat])).max(axis=1).reshape(x.shape)
    figure.colorbar(surface.pcolormesh(x, v, cost), label="Steps to go, as learned")
    surface.set(
        title=f"After {len(agent.episodes):,} episodes", xlabel="Position", ylabel="Velocity"
    )
    for (n, alpha), curve in zip(CASES, lengths, strict=True):
        curves.semilogy(curve, linewidth=0.8, label=f"n = {n}, α = {alpha}/8")
        print(f"n = {n}, alpha {alpha}: {curve[-50:].mean():.0f} steps in the last 50 episodes")
    curves.set(xlabel="Episode", ylabel=f"Steps, mean of {runs} runs", ylim=(100, 1000))
    curves.set_yticks([100, 200, 400, 1000], [100, 200, 400, 1000])
    curves.minorticks_off()
    save_figure(figure, picture, overwrite)
    return dict(zip(CASES, lengths, strict=True))


if __name__ == "__main__":
    run_script(main)
