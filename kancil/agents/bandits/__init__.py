"""Agents for contextual bandits, where an action earns a reward and changes nothing else."""

from kancil.agents.bandits.bayesian import (
    Bandit,
    LinearThompson,
    LinUCB,
    LogisticThompson,
    LogisticUCB,
)
from kancil.agents.bandits.classifier import Explore

__all__ = ["Bandit", "Explore", "LinUCB", "LinearThompson", "LogisticThompson", "LogisticUCB"]
