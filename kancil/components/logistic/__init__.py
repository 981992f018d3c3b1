"""Logistic regression: a classifier that predicts, and a report that tests."""

from kancil.components.logistic.classifier import Logistic

__all__ = ["Logistic"]
