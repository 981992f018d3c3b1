"""Monte Carlo methods on blackjack (Sutton and Barto, figures 5.1 and 5.2).

First the values of sticking from 20, and then the best policy, from exploring starts.
"""

from pathlib import Path

import numpy as np

import kancil
from kancil.agents import make
from kancil.envs import make_env
from kancil.evaluation.scripts import new_figure, print_beside, run_script, save_figure, true_values
from kancil.files import check_writable
from kancil.planning import MDP

SUMS, CARDS = np.arange(12, 22), np.arange(1, 11)
HANDS = tuple(np.ravel(each) for each in np.meshgrid(SUMS, CARDS, [1, 0], indexing="ij"))


def stick_from_20(hand):
    return int(hand[0] < 20)


def exact_values(env):
    """For each of the hands."""
    mdp, values = MDP.from_env(env), np.zeros((32, 11, 2))
    by_state = true_values(env, stick_from_20, gamma=1)
    for state in np.flatnonzero(mdp.reachable):
        values[mdp.observations[state]] = by_state[state]
    return values[HANDS]


def main(episodes=500_000, control_episodes=5_000_000, out=Path("runs/blackjack"), overwrite=False):
    picture = check_writable(out / "blackjack.png", overwrite)
    env = make_env("Blackjack-v1", sab=False)  # so that equal hands are worth the same
    predictor = make("monte-carlo-prediction", env, policy=stick_from_20, gamma=1, seed=0)
    player = make("monte-carlo-es", env, gamma=1, seed=0).learn_episodes(control_episodes)
    planner = make("value-iteration", env, gamma=1)
    maps = {
        f"{n:,} episodes": predictor.learn_episodes(n - len(predictor.episodes)).values_of(HANDS)
        for n in (episodes // 50, episodes)
    }
    maps["Exact values"] = exact_values(env)
    maps["Hit (blue), learned"] = player.predict(HANDS, deterministic=True)[0]
    maps["Hit (blue), exact"] = planner.predict(HANDS, deterministic=True)[0]

    figure, panels = new_figure(len(maps), 2)
    figure.set_size_inches(14, 5.5)
    for column, (title, numbers) in zip(panels.T, maps.items(), strict=True):
        for axes, ace, grid in zip(
            column, ("Usable", "No usable"), numbers.reshape(10, 10, 2).T, strict=True
        ):
            image = axes.pcolormesh(CARDS, SUMS, grid.T, cmap="RdBu", vmin=-1, vmax=1)
            axes.set(xlabel="Dealer shows", ylabel=f"{ace} ace: sum", xticks=CARDS)
        column[0].set_title(title)
    figure.colorbar(image, ax=panels[:, 2], label="Value of sticking from 20")

    found = {
        "error": kancil.score(predictor, env).value_error,
        "control": kancil.score(player, env),
    }
    print(f"Root mean square error of the values: {found['error']:.4f}")
    rows = {"Value of the learned policy": (found["control"].value, found["control"].optimum)}
    print_beside("exact best", rows)
    save_figure(figure, picture, overwrite)
    return found


if __name__ == "__main__":
    run_script(main)
