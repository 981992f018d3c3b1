"""A deep agent learns the classic maze from pixels alone, and is scored exactly as it goes."""

from pathlib import Path

import gymnasium as gym
from matplotlib.figure import Figure

import kancil
from kancil.agents import DQN
from kancil.evaluation.scripts import run_script, save_figure
from kancil.files import check_writable


def main(steps=6000, seeds=3, checkpoints=20, out=Path("runs/maze_from_pixels"), overwrite=False):
    picture = check_writable(out / "curves.png", overwrite)
    env = gym.make("kancil/Maze-v0", maze="classic", observation="image")
    figure = Figure(figsize=(10, 4), layout="constrained")
    seen, curves = figure.subplots(1, 2, width_ratios=(1, 2))
    seen.imshow(env.reset()[0])
    seen.set(title="What the agent sees", xticks=[], yticks=[])

    gaps = []
    marks = [steps * (i + 1) // checkpoints for i in range(checkpoints)]
    for seed in range(seeds):
        agent = DQN(env, seed=seed)
        scores = [kancil.score(agent.learn(mark - agent.steps), env) for mark in marks]
        curves.plot(marks, [score.value for score in scores], label=f"seed {seed}")
        gaps.append(scores[-1].gap)
        print(f"seed {seed}: value {scores[-1].value:.3f}, gap to the optimum {gaps[-1]:.3f}")

    curves.axhline(scores[-1].optimum, color="black", linestyle=":", label="optimum")
    curves.set(title="DQN's greedy policy", xlabel="Steps", ylabel="Exact value of the start")
    curves.legend()
    save_figure(figure, picture, overwrite)
    return gaps


if __name__ == "__main__":
    run_script(main)
