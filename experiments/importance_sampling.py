"""Off-policy Monte Carlo prediction (Sutton and Barto, figures 5.3 and 5.4).

Ordinary importance sampling has no bias, but its variance is large, and may even be infinite.
"""

from pathlib import Path

import numpy as np

from kancil.agents import make
from kancil.envs import make_env
from kancil.envs.tabular import TabularEnv, listed_model
from kancil.evaluation.scripts import (
    new_figure,
    over_runs,
    print_beside,
    run_script,
    save_figure,
    true_values,
)
from kancil.files import check_writable
from kancil.planning import MDP

HAND, PUBLISHED = (13, 2, 1), -0.27726  # a sum of 13 with a usable ace, and the dealer shows 2
SAMPLINGS = ("ordinary", "weighted")
BACK, END = 0, 1


def one_hand():
    """Blackjack that always begins with this hand, and the policy of sticking from 20."""
    mdp = MDP.from_env(make_env("Blackjack-v1", sab=False))
    hands = [mdp.observations[state] for state in range(mdp.n_states)]
    start = np.array([hand == HAND for hand in hands]) & mdp.reachable
    env = TabularEnv(MDP(mdp.outcomes, 2, start=start))
    return env, np.array([int(hand[0] < 20) for hand in hands]), start.argmax()


def one_state():
    """Example 5.5: going back returns with chance 0.9, and otherwise ends for a reward of 1."""
    outcomes = {BACK: [(0.9, 0, 0, False), (0.1, 0, 1, True)], END: [(1, 0, 0, True)]}
    return TabularEnv(listed_model(1, 2, lambda _, action: outcomes[action], {0: 1}))


def run(env, seed, case):
    """The estimate for one state after each of these numbers of episodes."""
    sampling, policy, state, marks = case
    settings = {"policy": policy, "behaviour": "uniform", "sampling": sampling, "gamma": 1}
    agent = make("monte-carlo-prediction", env, seed=seed, **settings)
    return [agent.learn_episodes(more).values[state] for more in np.diff(marks, prepend=0)]


def main(runs=100, long_episodes=10_000_000, out=Path("runs/importance_sampling"), overwrite=False):
    picture = check_writable(out / "sampling.png", overwrite)
    figure, (left, right) = new_figure(2)

    env, policy, state = one_hand()
    exact, marks = (
        true_values(env, policy, gamma=1)[state],
        np.unique(np.geomspace(1, 1e4, 40).round()),
    )
    estimates = over_runs(run, env, runs, *((each, policy, state, marks) for each in SAMPLINGS))
    errors = dict(zip(SAMPLINGS, np.mean((estimates - exact) ** 2, axis=1), strict=True))
    for sampling, curve in errors.items():
        left.loglog(marks, curve, label=sampling)
    left.set(title="One hand of blackjack", xlabel="Episodes", ylabel="Mean square error")
    rows = {
        f"{s}, mean of the runs": (e[:, -1].mean(), PUBLISHED)
        for s, e in zip(SAMPLINGS, estimates, strict=True)
    }
    print_beside("published", {"Exact value": (exact, PUBLISHED), **rows})

    marks = np.unique(np.geomspace(1, long_episodes, 300).round())
    (wild,) = over_runs(run, one_state(), 10, ("ordinary", [BACK], 0, marks))
    right.semilogx(marks, wild.T, linewidth=0.7)
    right.axhline(1, color="black", linestyle=":", label="exact")
    right.set(
        title="Infinite variance: ten runs", xlabel="Episodes", ylabel="Estimate", ylim=(0, 3)
    )
    save_figure(figure, picture, overwrite)
    return {"exact": exact, "errors": errors, "last": wild[:, -1]}


if __name__ == "__main__":
    run_script(main)
