"""Logistic regression: a classifier that predicts, and a report that tests."""

from kancil.components.logistic.classifier import Logistic
from kancil.components.logistic.inference import logistic_report
from kancil.components.logistic.report import ChiSquaredTest, LogisticReport

__all__ = ["ChiSquaredTest", "Logistic", "LogisticReport", "logistic_report"]
