"""Neural networks, from Hebb's single layer to the deep belief network."""

from kancil.components.neural.autoencoder import Autoencoder
from kancil.components.neural.backprop import Backprop, BackpropRegressor
from kancil.components.neural.convolutional import ConvolutionalNetwork
from kancil.components.neural.deep_belief import DeepBeliefFeatures, DeepBeliefNetwork
from kancil.components.neural.hopfield import Hopfield
from kancil.components.neural.quickprop import Quickprop, QuickpropRegressor
from kancil.components.neural.single_layer import Hebb, Perceptron

__all__ = [
    "Autoencoder",
    "Backprop",
    "BackpropRegressor",
    "ConvolutionalNetwork",
    "DeepBeliefFeatures",
    "DeepBeliefNetwork",
    "Hebb",
    "Hopfield",
    "Perceptron",
    "Quickprop",
    "QuickpropRegressor",
]
