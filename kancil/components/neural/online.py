"""Backpropagation one pattern at a time, compiled: NumPy is slow on single rows."""

import numpy as np

from kancil.components.neural.propagation import Units, output_delta, sigmoid, slope
from kancil.jit import kernel


def online_epoch(
    layers: list[np.ndarray],
    inputs: np.ndarray,
    targets: np.ndarray,
    rate: float,
    units: Units,
) -> np.ndarray:
    """Change `layers` after each pattern. Gives the outputs that each had before its change."""
    sizes = np.array([inputs.shape[1], *(layer.shape[1] for layer in layers)])
    # One padded block holds all the layers, so one compiled loop serves any depth.
    block = np.zeros((len(layers), sizes[:-1].max() + 1, sizes[1:].max()))
    views = [block[k, : len(layer), : layer.shape[1]] for k, layer in enumerate(layers)]
    for view, layer in zip(views, layers, strict=True):
        view[:] = layer
    activations, deltas = np.ones((2, len(sizes), sizes.max() + 1))
    outputs = np.empty_like(targets)
    _present(block, sizes, inputs, targets, rate, units, activations, deltas, outputs)
    for view, layer in zip(views, layers, strict=True):
        layer[:] = view
    return outputs


@kernel
def _present(
    weights: np.ndarray,
    sizes: np.ndarray,
    inputs: np.ndarray,
    targets: np.ndarray,
    rate: float,
    units: Units,
    activations: np.ndarray,
    deltas: np.ndarray,
    outputs: np.ndarray,
) -> None:
    """Each layer's activations are followed by a 1, the input of the next layer's biases."""
    last = len(weights)
    for row in range(len(inputs)):
        for i in range(sizes[0]):
            activations[0, i] = inputs[row, i]
        for k in range(last):
            for j in range(sizes[k + 1]):
                activations[k + 1, j] = 0.0
            for i in range(sizes[k] + 1):
                signal = activations[k, i]
                for j in range(sizes[k + 1]):
                    activations[k + 1, j] += signal * weights[k, i, j]
            if k + 1 < last or not units.linear_output:
                for j in range(sizes[k + 1]):
                    activations[k + 1, j] = sigmoid(activations[k + 1, j], units.off)

        for j in range(sizes[last]):
            outputs[row, j] = activations[last, j]
            deltas[last, j] = output_delta(outputs[row, j], targets[row, j], units)
        for k in range(last - 1, 0, -1):
            for i in range(sizes[k]):
                blame = 0.0
                for j in range(sizes[k + 1]):
                    blame += deltas[k + 1, j] * weights[k, i, j]
                deltas[k, i] = blame * slope(activations[k, i], units)

        for k in range(last):
            for i in range(sizes[k] + 1):
                step = rate * activations[k, i]
                for j in range(sizes[k + 1]):
                    weights[k, i, j] += step * deltas[k + 1, j]
