"""Reinforcement learning that you can check. Importing this registers the environments."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium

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


def __getattr__(name: str) -> Any:
    """Import on first use, which keeps `import kancil` and `kancil --help` quick."""
    if name not in _HOMES:
        raise AttributeError(f"module 'kancil' has no attribute {name!r}")
    return getattr(import_module(f"kancil.{_HOMES[name]}"), name)
