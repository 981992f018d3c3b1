"""Differential SARSA on the access-control queue (Sutton and Barto, figure 10.5)."""

from pathlib import Path

import numpy as np

import kancil
from kancil.agents import make
from kancil.envs import make_env
from kancil.evaluation.scripts import new_figure, print_beside, run_script, save_figure
from kancil.files import check_writable
from kancil.planning import MDP, average_reward

PRIORITIES, FREE = (1, 2, 4, 8), np.arange(11)


def main(steps=2_000_000, out=Path("runs/access_control"), overwrite=False):
    picture = check_writable(out / "access_control.png", overwrite)
    env = make_env("kancil/AccessControl-v0")
    agent = make("differential-sarsa", env, alpha=0.01, beta=0.01, epsilon=0.1, seed=0).learn(steps)
    best, score = average_reward(MDP.from_env(env)), kancil.score(agent, env)
    print_beside(
        "exact best", {"Average reward of the greedy policy": (score.average_reward, best.gain)}
    )

    figure, (*policies, values) = new_figure(3)
    accepts = {"Learned": agent.q.argmax(axis=1), "Exact": best.policy}
    for axes, (title, policy) in zip(policies, accepts.items(), strict=True):
        grid = policy.reshape(len(FREE), -1)[1:].T
        axes.pcolormesh(FREE[1:], list(map(str, PRIORITIES)), grid, cmap="Blues", vmax=1.5)
        axes.set(title=f"{title}: accept in blue", xlabel="Free servers", ylabel="Priority")
    # Differential values have no fixed zero, so both are measured from one state.
    learned, exact = (
        (v - v[4 * 3]).reshape(len(FREE), -1) for v in (agent.state_values, best.bias)
    )
    values.plot(FREE, learned, label=[f"priority {each}" for each in PRIORITIES])
    values.plot(FREE, exact, "k:", label=["exact", *"___"])
    values.set(xlabel="Free servers", ylabel="Differential value of the best action")
    save_figure(figure, picture, overwrite)
    return score.average_reward, best.gain


if __name__ == "__main__":
    run_script(main)
