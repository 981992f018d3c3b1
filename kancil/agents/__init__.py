"""Agents for any Gymnasium environment, behind one interface: learn, predict, save."""

from kancil.agents.bandits import (
    Bandit,
    Explore,
    LinearThompson,
    LinUCB,
    LogisticThompson,
    LogisticUCB,
)
from kancil.agents.base import AGENTS, Agent
from kancil.agents.deep import A2C, DQN, PPO
from kancil.agents.engine.schedules import Decay
from kancil.agents.engine.step import Choice, Step
from kancil.agents.evolutionary import Genetic
from kancil.agents.features import Bins, FeatureObservation, Tiles
from kancil.agents.fitted import Clone, FittedQ
from kancil.agents.learner import Learner
from kancil.agents.planners import GPI, PolicyIteration, ValueIteration
from kancil.agents.registry import load, make
from kancil.agents.rules.actor_critic import ActorCritic
from kancil.agents.rules.dyna import DynaQ
from kancil.agents.rules.model_based import ModelBased
from kancil.agents.rules.monte_carlo import MonteCarlo, Reinforce
from kancil.agents.rules.temporal_difference import DoubleQLearning, ExpectedSarsa, QLearning, Sarsa
from kancil.agents.rules.traces import SarsaLambda
from kancil.agents.uniform import Random

__all__ = [
    "A2C",
    "AGENTS",
    "DQN",
    "GPI",
    "PPO",
    "ActorCritic",
    "Agent",
    "Bandit",
    "Bins",
    "Choice",
    "Clone",
    "Decay",
    "DoubleQLearning",
    "DynaQ",
    "ExpectedSarsa",
    "Explore",
    "FeatureObservation",
    "FittedQ",
    "Genetic",
    "Learner",
    "LinUCB",
    "LinearThompson",
    "LogisticThompson",
    "LogisticUCB",
    "ModelBased",
    "MonteCarlo",
    "PolicyIteration",
    "QLearning",
    "Random",
    "Reinforce",
    "Sarsa",
    "SarsaLambda",
    "Step",
    "Tiles",
    "ValueIteration",
    "load",
    "make",
]
