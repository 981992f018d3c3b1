"""Evolving policies instead of learning values."""

from kancil.agents.evolutionary.genetic import Genetic

__all__ = ["Genetic"]
