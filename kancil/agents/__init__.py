"""Agents for any Gymnasium environment, behind one interface: learn, predict, save."""

from kancil.agents.actor_critic import ActorCritic
from kancil.agents.base import AGENTS, Agent
from kancil.agents.features import Bins, FeatureObservation, Tiles
from kancil.agents.learner import Learner
from kancil.agents.loop import Step
from kancil.agents.planners import GPI, PolicyIteration, ValueIteration
from kancil.agents.registry import load, make
from kancil.agents.schedules import Decay
from kancil.agents.temporal_difference import QLearning, Sarsa
from kancil.agents.traces import SarsaLambda

__all__ = [
    "AGENTS",
    "GPI",
    "ActorCritic",
    "Agent",
    "Bins",
    "Decay",
    "FeatureObservation",
    "Learner",
    "PolicyIteration",
    "QLearning",
    "Sarsa",
    "SarsaLambda",
    "Step",
    "Tiles",
    "ValueIteration",
    "load",
    "make",
]
