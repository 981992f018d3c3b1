"""Agents made of scikit-learn estimators: a classifier as policy, a regressor as value function."""

from kancil.agents.fitted.clone import Clone
from kancil.agents.fitted.fitted_q import FittedQ

__all__ = ["Clone", "FittedQ"]
