"""The gambler's problem (Sutton and Barto, example 4.3): value iteration, and every best stake."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from kancil.envs import make_env
from kancil.evaluation.scripts import print_beside, run_script, save_figure
from kancil.files import check_writable
from kancil.planning import MDP, value_iteration_sweeps


def exact_chance(capital, goal, heads):
    """Bold play is best with a bad coin, and staking 1 with a good one. Neither needs a planner."""
    if heads > 0.5:
        odds = (1 - heads) / heads
        return (1 - odds**capital) / (1 - odds**goal)
    won, playing = 0.0, 1.0
    while 0 < capital < goal and playing > 1e-15:
        if 2 * capital >= goal:
            won, playing, capital = won + playing * heads, playing * (1 - heads), 2 * capital - goal
        else:
            playing, capital = playing * heads, 2 * capital
    return won


def main(heads=0.4, goal=100, out=Path("runs/gambler"), overwrite=False):
    picture = check_writable(out / "gambler.png", overwrite)
    mdp = MDP.from_env(make_env("kancil/Gambler-v0", heads=heads, goal=goal))
    sweeps = list(value_iteration_sweeps(mdp, gamma=1, tolerance=1e-9))
    best, capitals = sweeps[-1], np.arange(1, goal)
    shown = np.clip([1, goal // 4, goal // 2, 3 * goal // 4, goal - 1], 1, None).tolist()
    rows = {f"Chance from {c}": (best.values[c], exact_chance(c, goal, heads)) for c in shown}
    print_beside("exact", rows)

    figure = Figure(figsize=(11, 4), layout="constrained")
    chances, stakes = figure.subplots(1, 2)
    for number, sweep in enumerate(sweeps[:-1][:3], 1):
        chances.plot(capitals, sweep.values[capitals], label=f"sweep {number}")
    chances.plot(capitals, best.values[capitals], "k", label=f"sweep {len(sweeps)}, the last")
    chances.set(title="Value iteration", xlabel="Capital", ylabel="Chance of reaching the goal")
    chances.legend()
    rows_of_ties, tied = np.nonzero(best.q[capitals] >= best.values[capitals, None] - 2e-9)
    stakes.plot(capitals[rows_of_ties], tied, ".")
    stakes.set(title="Every best stake: many policies tie", xlabel="Capital", ylabel="Stake")
    save_figure(figure, picture, overwrite)
    return rows


if __name__ == "__main__":
    run_script(main)
