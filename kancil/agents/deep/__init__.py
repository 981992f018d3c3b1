"""Stable-Baselines3's algorithms as agents. PyTorch loads only when one of them is built."""

from kancil.agents.deep.dqn import DQN
from kancil.agents.deep.on_policy import A2C, PPO

__all__ = ["A2C", "DQN", "PPO"]
