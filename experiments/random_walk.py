"""TD(0) against Monte Carlo on the five-state walk (Sutton and Barto, example 6.2)."""

from pathlib import Path

import numpy as np

from kancil.agents import make
from kancil.envs import make_env
from kancil.evaluation.scripts import (
    errors_by_episode,
    new_figure,
    over_runs,
    run_script,
    save_figure,
)
from kancil.files import check_writable

EPISODES = 100
CASES = [("td", alpha) for alpha in (0.05, 0.1, 0.15)]
CASES += [("gradient-monte-carlo", alpha) for alpha in (0.01, 0.02, 0.03, 0.04)]
EXACT = np.arange(7) / 6


def run(env, seed, case):
    agent = make(case[0], env, alpha=case[1], initial_q=0.5, seed=seed)
    return errors_by_episode(agent, EXACT, EPISODES)


def main(runs=100, out=Path("runs/random_walk"), overwrite=False):
    picture = check_writable(out / "walk.png", overwrite)
    env, (figure, (values, curves)) = make_env("kancil/RandomWalk-v0"), new_figure(2)
    errors = dict(zip(CASES, over_runs(run, env, runs, *CASES).mean(axis=1), strict=True))

    agent = make("td", env, alpha=0.1, initial_q=0.5, seed=0)
    for episodes in (0, 1, 10, 100):
        agent.learn_episodes(episodes - len(agent.episodes))
        values.plot(list("ABCDE"), agent.values[1:-1], marker=".", label=f"{episodes} episodes")
    values.plot(EXACT[1:-1], "k:", label="exact")
    values.set(title="One run of TD(0)", xlabel="State", ylabel="Value")
    for (name, alpha), curve in errors.items():
        label = f"{'TD' if name == 'td' else 'Monte Carlo'}, α = {alpha}"
        curves.plot(range(1, EPISODES + 1), curve, "-" if name == "td" else "--", label=label)
        print(f"{label:22} error {curve[-1]:.3f}")
    curves.set(xlabel="Episodes", ylabel=f"RMS error, mean of {runs} runs", ylim=(0, 0.25))
    save_figure(figure, picture, overwrite)
    return errors


if __name__ == "__main__":
    run_script(main)
