"""The scholarship bandit."""

from kancil.envs.beasiswa.env import BeasiswaEnv

__all__ = ["BeasiswaEnv"]
