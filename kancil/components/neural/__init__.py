"""Neural networks, from Hebb's single layer to the deep belief network."""

from kancil.components.neural.backprop import Backprop, BackpropRegressor
from kancil.components.neural.deep_belief import DeepBeliefFeatures, DeepBeliefNetwork
from kancil.components.neural.quickprop import Quickprop, QuickpropRegressor
from kancil.components.neural.single_layer import Hebb, Perceptron

__all__ = [
    "Backprop",
    "BackpropRegressor",
    "DeepBeliefFeatures",
    "DeepBeliefNetwork",
    "Hebb",
    "Perceptron",
    "Quickprop",
    "QuickpropRegressor",
]
