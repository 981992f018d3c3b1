"""Two ways from a maze's pixels to a policy, each scored exactly. It needs the deep extra.

A convolutional network clones the planner. And Q-learning is linear in an autoencoder's units.
"""

from pathlib import Path

import numpy as np

import kancil
from kancil.agents import make
from kancil.envs import make_env
from kancil.evaluation.scripts import (
    draw_maze,
    new_figure,
    print_beside,
    run_script,
    save_figure,
)
from kancil.files import check_writable


def main(
    maze="classic",
    hidden=64,
    steps=300_000,
    out=Path("runs/learning_from_pictures"),
    overwrite=False,
):
    picture = check_writable(out / "policies.png", overwrite)
    env, code = make_env(maze, observation="image"), {"kind": "autoencoder", "hidden": hidden}
    agents = {
        "Convolutional clone": make("clone:cnn", env, rounds=1, round_steps=100, seed=0),
        "Q-learning on an autoencoder": make("q-learning", env, features=code, epsilon=0.5, seed=0),
    }
    pictures = env.unwrapped.observe_batch(np.arange(env.unwrapped.mdp.n_states))
    (figure, panels), found = new_figure(2), {}
    for axes, (name, agent) in zip(panels, agents.items(), strict=True):
        score = kancil.score(agent.learn(steps), env)
        found[name] = score.value, score.optimum
        draw_maze(
            axes, env, name, arrows=agent.action_probabilities(pictures, deterministic=True) > 0
        )
    print_beside("exact best", found)
    save_figure(figure, picture, overwrite)
    return found


if __name__ == "__main__":
    run_script(main)
