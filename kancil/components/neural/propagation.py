"""Activations forwards and deltas backwards, through layers of sigmoid units.

A layer is a matrix with a row for each input, a last row of biases, and a column for each unit.
"""

from typing import Any, NamedTuple

import numpy as np

SQUARED, CROSS_ENTROPY, ATANH = range(3)
ERRORS = {"squared": SQUARED, "cross-entropy": CROSS_ENTROPY, "atanh": ATANH}
NEARLY_ONE = 0.9999999


class Units(NamedTuple):
    """How the units behave. Sigmoids run from `off` to 1; `error` is a value of ERRORS."""

    off: float
    linear_output: bool
    error: int
    flat_spot: float


def sigmoid(net: Any, off: float) -> Any:
    """Binary, 1 / (1 + e^-net), when `off` is 0. Bipolar, 2 / (1 + e^-net) - 1, when it is -1."""
    return off + (1 - off) / (1 + np.exp(np.minimum(-net, 700.0)))


def slope(activation: Any, units: Units) -> Any:
    """The sigmoid's derivative, plus the constant that keeps a saturated unit learning."""
    return (activation - units.off) * (1 - activation) / (1 - units.off) + units.flat_spot


def output_delta(output: Any, target: Any, units: Units) -> Any:
    miss = target - output
    if units.linear_output or units.error == CROSS_ENTROPY:
        return miss
    if units.error == ATANH:
        share = np.minimum(np.maximum(miss / (1 - units.off), -NEARLY_ONE), NEARLY_ONE)
        miss = np.log((1 + share) / (1 - share))
    return miss * slope(output, units)


def forward(layers: list[np.ndarray], inputs: np.ndarray, units: Units) -> list[np.ndarray]:
    """The activations of every layer, from the inputs to the outputs, with a row a pattern."""
    activations = [inputs]
    for depth, weights in enumerate(layers, start=1):
        net = activations[-1] @ weights[:-1] + weights[-1]
        is_linear = units.linear_output and depth == len(layers)
        activations.append(net if is_linear else sigmoid(net, units.off))
    return activations


def backward(
    layers: list[np.ndarray], activations: list[np.ndarray], targets: np.ndarray, units: Units
) -> list[np.ndarray]:
    """The deltas of every layer of units, from the first hidden one to the outputs."""
    deltas = [output_delta(activations[-1], targets, units)]
    for weights, hidden in zip(layers[:0:-1], activations[-2:0:-1], strict=True):
        deltas.insert(0, deltas[0] @ weights[:-1].T * slope(hidden, units))
    return deltas


def downhill(activations: list[np.ndarray], deltas: list[np.ndarray]) -> list[np.ndarray]:
    """Minus the error's gradient: for each weight, its input times its unit's delta, summed."""
    return [
        np.vstack([inputs.T @ delta, delta.sum(axis=0)])
        for inputs, delta in zip(activations[:-1], deltas, strict=True)
    ]
