"""Reinforcement learning that you can check. Importing this registers the environments."""

from typing import TYPE_CHECKING

import gymnasium

from kancil.lazy import importer

if TYPE_CHECKING:
    from kancil.agents import load
    from kancil.evaluation import compare, score, sweep

__all__ = ["compare", "load", "score", "sweep"]

gymnasium.register(
    "kancil/Maze-v0",
    "kancil.envs.maze:MazeEnv",
    vector_entry_point="kancil.envs.maze.vector:MazeVectorEnv",
)
gymnasium.register("kancil/Gambler-v0", "kancil.envs.gambler:GamblerEnv")
gymnasium.register("kancil/CarRental-v0", "kancil.envs.car_rental:CarRentalEnv")
gymnasium.register("kancil/Beasiswa-v0", "kancil.envs.beasiswa:BeasiswaEnv")
gymnasium.register("kancil/Genetic-v0", "kancil.envs.genetic:GeneticEnv")
gymnasium.register("kancil/LeadingOnes-v0", "kancil.envs.leading_ones:LeadingOnesEnv")

_HOMES = {"compare": "evaluation", "load": "agents", "score": "evaluation", "sweep": "evaluation"}

__getattr__ = importer(__name__, _HOMES)
