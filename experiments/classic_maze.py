"""The maze of David Silver's first lecture, seen as a policy, as values and as a model."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from kancil.envs import make_env
from kancil.evaluation.scripts import draw_maze, run_script, save_figure
from kancil.files import check_writable
from kancil.planning import MDP, solve

# Steps to the goal in rows 1 to 6, as on the lecture's slide; 0 is a wall.
PUBLISHED_STEPS = [
    [0, 14, 13, 12, 11, 10, 9, 0],
    [16, 15, 0, 0, 12, 0, 8, 0],
    [0, 16, 17, 0, 0, 6, 7, 0],
    [0, 0, 18, 19, 0, 5, 0, 0],
    [0, 24, 0, 20, 0, 4, 3, 0],
    [0, 23, 22, 21, 22, 0, 2, 1],
]


def try_every_move(env, mdp):
    """The model, found by experiment: where each move leads, and what it pays."""
    next_states, rewards = np.zeros((2, mdp.n_states, mdp.n_actions))
    for state, action in np.argwhere(mdp.legal):
        env.reset()
        env.unwrapped.state = state
        next_states[state, action], rewards[state, action], *_ = env.step(action)
    return next_states, rewards


def main(out=Path("runs/classic_maze"), overwrite=False):
    picture = check_writable(out / "maze.png", overwrite)
    env = make_env("classic")
    mdp = MDP.from_env(env)
    best = solve(mdp, gamma=1)
    next_states, rewards = try_every_move(env, mdp)
    moves = mdp.legal & (next_states != np.arange(mdp.n_states)[:, None])

    values = best.values.reshape(8, 9)[1:7, :8]
    print(f"{'Kancil':>32}    {'published':>32}")
    for rows in zip(values, np.negative(PUBLISHED_STEPS), strict=True):
        print("    ".join("".join(f"{f'{v:.0f}' if v else '#':>4}" for v in row) for row in rows))

    figure = Figure(figsize=(15, 5), layout="constrained")
    panels = figure.subplots(1, 3)
    draw_maze(panels[0], env, "Policy: the best action", best_of=best.q, legend=False)
    draw_maze(panels[1], env, "Values: the reward still to come", values=best.values, legend=False)
    title = "Model: the open moves, and their reward"
    draw_maze(panels[2], env, title, values=rewards.mean(axis=1), arrows=moves, legend=False)
    save_figure(figure, picture, overwrite)
    return {"values": values, "policy": best.policy, "moves": moves, "rewards": rewards}


if __name__ == "__main__":
    run_script(main)
