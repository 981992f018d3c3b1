"""The maze as a tiny picture for convolutional agents: one pixel a cell."""

import numpy as np

from kancil.envs.maze.cells import GOAL, WALL
from kancil.envs.maze.description import Maze

AGENT, TARGETS, OBSTACLES = range(3)


def maze_image(maze: Maze) -> np.ndarray:
    """Green is 255 on goals and 128 on your own cells; blue is 255 on walls, 128 on H and C."""
    symbols = maze.symbols
    image = np.zeros((*maze.shape, 3), dtype=np.uint8)
    for symbol in maze.rules:
        image[symbols == symbol, OBSTACLES if symbol in "HC" else TARGETS] = 128
    image[symbols == GOAL, TARGETS] = 255
    image[symbols == WALL, OBSTACLES] = 255
    return image


def with_agent(image: np.ndarray, state: int) -> np.ndarray:
    """A copy in which red marks the agent."""
    image = image.copy()
    image.reshape(-1, 3)[state, AGENT] = 255
    return image


def with_agents(image: np.ndarray, states: np.ndarray) -> np.ndarray:
    """A picture for each of the states."""
    images = np.repeat(image[None], len(states), axis=0)
    images.reshape(len(states), -1, 3)[np.arange(len(states)), states, AGENT] = 255
    return images
