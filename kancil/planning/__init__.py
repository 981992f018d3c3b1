"""Exact answers: the sparse MDP model and dynamic programming."""

from kancil.planning.env_model import NoModelError
from kancil.planning.mdp import MDP

__all__ = ["MDP", "NoModelError"]
