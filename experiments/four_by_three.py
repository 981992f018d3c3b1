"""Russell and Norvig's 4×3 world: its values, and how the cost of a step changes the policy."""

from pathlib import Path

from matplotlib.figure import Figure

from kancil.envs import Cell, Maze, MazeEnv
from kancil.evaluation.scripts import draw_maze, print_beside, run_script, save_figure
from kancil.files import check_writable
from kancil.planning import MDP, solve

STEP_REWARD = -0.04
# By (row, column) from the top left, to the precision of the book's third edition.
PUBLISHED = {
    (0, 0): 0.812, (0, 1): 0.868, (0, 2): 0.918,
    (1, 0): 0.762, (1, 2): 0.660,
    (2, 0): 0.705, (2, 1): 0.655, (2, 2): 0.611, (2, 3): 0.388,
}  # fmt: skip


def world(step_reward):
    """The book's exits pay +1 and -1, on top of the cost of the step that arrives."""
    exits = [Cell("G", reward=step_reward + 1), Cell("H", reward=step_reward - 1)]
    return MazeEnv(Maze(["...G", ".#.H", "S..."], slip=0.2, step_reward=step_reward, cells=exits))


def main(step_rewards=(-2.0, -0.2, -0.01), out=Path("runs/four_by_three"), overwrite=False):
    picture = check_writable(out / "policies.png", overwrite)
    rewards = sorted({STEP_REWARD, *step_rewards})
    figure = Figure(figsize=(3.8 * len(rewards), 3.6), layout="constrained")
    panels = figure.subplots(1, len(rewards), squeeze=False).flat

    solutions = {}
    for reward, axes in zip(rewards, panels, strict=True):
        env = world(reward)
        best = solutions[reward] = solve(MDP.from_env(env), gamma=1)
        draw_maze(axes, env, f"{reward:g} a step", values=best.values, best_of=best.q)

    values = solutions[STEP_REWARD].values.reshape(3, 4)
    print_beside("published", {f"Cell {c}": (values[c], book) for c, book in PUBLISHED.items()})
    save_figure(figure, picture, overwrite)
    return solutions


if __name__ == "__main__":
    run_script(main)
