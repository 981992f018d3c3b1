"""A Hopfield network's capacity, and how it cleans a noisy picture of a maze for Q-learning."""

from pathlib import Path

import gymnasium as gym
import numpy as np

import kancil
from kancil.agents import QLearning
from kancil.components import Hopfield
from kancil.envs import Maze
from kancil.evaluation.scripts import new_figure, print_beside, run_script, save_figure
from kancil.files import check_writable

MAZE, PIXELS = Maze(["S.#.", "..#.", "#...", "..#G"], time_limit=50), 5
LOADS = np.arange(0.04, 0.27, 0.02)


def clean_picture(state):
    """Walls and the agent are 1, and the floor is -1."""
    cells = np.where(MAZE.symbols == "#", 1, -1)
    cells.flat[state] = 1
    return cells.repeat(PIXELS, axis=0).repeat(PIXELS, axis=1)


class NoisyCamera(gym.ObservationWrapper):
    exploration_budget = 0  # there are far too many pictures to list

    def __init__(self, env, noise):
        super().__init__(env)
        self.noise, self.observation_space = (
            noise,
            gym.spaces.Box(-1, 1, clean_picture(0).shape, int),
        )

    def observation(self, state):
        picture = clean_picture(state)
        return np.where(self.np_random.random(picture.shape) < self.noise, -picture, picture)


def share_recalled(units, load, rng):
    patterns = rng.choice([-1, 1], size=(round(load * units), units))
    return np.mean((Hopfield().fit(patterns).transform(patterns) == patterns).mean(axis=1) > 0.95)


def main(units=1000, noise=0.1, steps=5000, out=Path("runs/hopfield"), overwrite=False):
    picture, rng = check_writable(out / "hopfield.png", overwrite), np.random.default_rng(0)
    recalled = [share_recalled(units, load, rng) for load in LOADS]

    maze = gym.make("kancil/Maze-v0", maze=MAZE)
    env, states = NoisyCamera(maze, noise), np.flatnonzero(MAZE.symbols != "#")
    # The pictures differ in one cell only, which is too alike for Hebb's rule.
    memory = Hopfield("projection", [clean_picture(state).ravel() for state in states])
    best = kancil.score(kancil.agents.make("value-iteration", maze), maze).episode_return
    returns = {
        name: kancil.score(
            QLearning(env, features=features, seed=0).learn(steps), env, episodes=30
        ).episode_return
        for name, features in {"Cleaned pictures": memory, "Raw pictures": None}.items()
    }
    print_beside("exact best", {name: (found, best) for name, found in returns.items()})

    figure, (capacity, before, after) = new_figure(3)
    capacity.plot(LOADS, recalled, marker=".", label=f"{units:,} units")
    capacity.axvline(
        0.138, color="black", linestyle=":", label="published: 0.138, for a large network"
    )
    capacity.set(xlabel="Patterns for each unit", ylabel="Share recalled")
    seen = env.reset(seed=0)[0]
    cleaned = memory.fit([seen.ravel()]).transform([seen.ravel()]).reshape(seen.shape)
    for axes, image, title in (
        (before, seen, "What the agent sees"),
        (after, cleaned, "What is recalled"),
    ):
        axes.imshow(image, cmap="Greys")
        axes.set(title=title, xticks=[], yticks=[])
    save_figure(figure, picture, overwrite)
    return returns


if __name__ == "__main__":
    run_script(main)
