"""REINFORCE in the short corridor (Sutton and Barto, example 13.1, figures 13.1 and 13.2).

The best policy is random, and a baseline finds it much sooner.
"""

from pathlib import Path

import numpy as np

import kancil
from kancil.agents import make
from kancil.envs import make_env
from kancil.evaluation.scripts import new_figure, over_runs, print_beside, run_script, save_figure
from kancil.files import check_writable

BEST_CHANCE, BEST_VALUE = 2 - 2**0.5, -6 - 4 * 2**0.5
BOOK = {"normalise": False, "initial_weights": np.log([[0.95, 0.05]])}
CASES = {f"α = 2^{power}": {"baseline": False, "alpha": 2.0**power} for power in (-12, -13, -14)}
CASES["baseline, α = 2^-9 and 2^-6"] = {"alpha": 2.0**-6, "actor_rate": 2.0**-3}


def run(env, seed, case):
    settings, episodes = case
    agent = make("reinforce", env, seed=seed, **BOOK, **settings).learn_episodes(episodes)
    return np.append(agent.episodes.returns, agent.action_probabilities(0)[0, 1])


def main(runs=100, episodes=1000, out=Path("runs/short_corridor"), overwrite=False):
    picture = check_writable(out / "corridor.png", overwrite)
    env, (figure, (exact, curves)) = make_env("kancil/ShortCorridor-v0"), new_figure(2)
    results = over_runs(run, env, runs, *((each, episodes) for each in CASES.values()))
    returns, learned = results[..., :-1].mean(axis=1), np.median(results[..., -1], axis=1)

    chances = np.linspace(0.04, 0.96, 47)
    exact.plot(
        chances, [kancil.score([[1 - p, p]], env).value for p in chances], "k:", label="exact"
    )
    for label, curve, chance in zip(CASES, returns, learned, strict=True):
        exact.plot(chance, kancil.score([[1 - chance, chance]], env).value, "o")
        curves.plot(curve, linewidth=0.7, label=label)
    exact.set(title="Dots: the median run's policy", xlabel="Chance of going right", ylabel="Value")
    curves.axhline(BEST_VALUE, color="black", linestyle=":", label="exact: the best policy")
    curves.set(xlabel="Episode", ylabel=f"Return, mean of {runs} runs", ylim=(-100, -5))
    rows = {"Chance of going right": (learned[-1], BEST_CHANCE)}
    print_beside(
        "exact", rows | {"Return, last 100 episodes": (returns[-1, -100:].mean(), BEST_VALUE)}
    )
    save_figure(figure, picture, overwrite)
    return dict(zip(CASES, returns, strict=True)), learned[-1]


if __name__ == "__main__":
    run_script(main)
