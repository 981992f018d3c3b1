"""The shapes of policy that a genome of real numbers can stand for."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from kancil.agents.features import Partition
from kancil.agents.features.numbering import Catalogue, Numbering
from kancil.inspection.spaces import finite_rows, row_reader

MOST_GENES = 1_000_000


class TablePolicy:
    """The genome holds the outputs for each state."""

    mutation_rate, sigma, limit = 0.03, 1.0, 1.0

    def __init__(self, features: Any, n_outputs: int) -> None:
        self.features: Partition = features
        self.n_outputs, self.n_genes = n_outputs, _checked(features.n_states * n_outputs)

        self.has_a_row_for_each_observation = isinstance(features, Numbering | Catalogue)

    def read(self, observation: Any) -> Any:
        return self.features.state(observation)

    def read_batch(self, observation: Any) -> np.ndarray:
        return self.features.states(observation)

    def outputs(self, genome: np.ndarray, inputs: Any) -> np.ndarray:
        return genome.reshape(-1, self.n_outputs)[inputs]

    def fitted(self) -> Any:
        return self.features.fitted()


class NetworkPolicy:
    """The genome holds the weights of a network with tanh layers; with none, it is linear."""

    mutation_rate, sigma, limit = 0.3, 0.3, 5.0
    has_a_row_for_each_observation = False

    def __init__(self, space: Any, scaling: Any, hidden: list[int], n_outputs: int) -> None:
        self.space, self._read = space, row_reader(space)
        self.mean, self.spread = np.array(scaling, dtype=float)
        widths = [len(self.mean), *hidden, n_outputs]
        self.shapes = [(fan_in + 1, fan_out) for fan_in, fan_out in pairwise(widths)]
        self.n_genes = _checked(sum(rows * columns for rows, columns in self.shapes))

    def read(self, observation: Any) -> np.ndarray:
        row = self._read(observation)
        if not math.isfinite(row.sum()):
            finite_rows(self.space, observation)
        return (row - self.mean) / self.spread

    def read_batch(self, observation: Any) -> np.ndarray:
        return (finite_rows(self.space, observation) - self.mean) / self.spread

    def outputs(self, genome: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        used = 0
        for layer, (rows, columns) in enumerate(self.shapes):
            weights = genome[used : used + rows * columns].reshape(rows, columns)
            inputs = (np.tanh(inputs) if layer else inputs) @ weights[:-1] + weights[-1]
            used += rows * columns
        return inputs

    def fitted(self) -> Any:
        return [self.mean.tolist(), self.spread.tolist()]


def _checked(n_genes: int) -> int:
    if n_genes > MOST_GENES:
        raise ValueError(
            f"This policy has {n_genes:,} genes, and the limit is {MOST_GENES:,}. Use dqn or ppo."
        )
    return n_genes
