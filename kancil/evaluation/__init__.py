"""Scoring agents against the optimum, and comparing them over seeds."""

from kancil.evaluation.comparison import Comparison, compare
from kancil.evaluation.scoring import Score, Scorer, score

__all__ = ["Comparison", "Score", "Scorer", "compare", "score"]
