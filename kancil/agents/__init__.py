"""Agents for any Gymnasium environment, behind one interface: learn, predict, save."""

from kancil.agents.base import AGENTS, Agent
from kancil.agents.learner import Learner
from kancil.agents.loop import Step
from kancil.agents.planners import GPI, PolicyIteration, ValueIteration
from kancil.agents.registry import load, make
from kancil.agents.schedules import Decay
from kancil.agents.temporal_difference import QLearning, Sarsa

__all__ = [
    "AGENTS",
    "GPI",
    "Agent",
    "Decay",
    "Learner",
    "PolicyIteration",
    "QLearning",
    "Sarsa",
    "Step",
    "ValueIteration",
    "load",
    "make",
]
