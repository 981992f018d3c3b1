"""The two kinds of features: a partition, which fills a table, and overlapping ones."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kancil.inspection.contract import Batch, Observation

MOST_ROWS = 50_000_000
Fitted = dict[str, Any]  # a `features=` argument that builds the features again without a warm-up


class CompiledEncoder(NamedTuple):
    """For compiled worlds: `code(data, numbers)` is the code of an observation, or -1 for none."""

    code: Callable[[Any, np.ndarray], int]
    data: tuple[Any, ...]


class CompiledFeatures(NamedTuple):
    """`fill(layout, numbers, indices, amounts, row)` does `encode_into`. False means bad input."""

    fill: Callable[..., bool]
    layout: tuple[np.ndarray, ...]


class Partition:
    """Puts each observation in one of `n_states` cells, so that any tabular agent can learn."""

    n_states: int

    def states(self, observation: Batch) -> np.ndarray:
        """The cell of each observation in a batch."""
        raise NotImplementedError

    def states_to_learn(self, observation: Batch) -> np.ndarray:
        """`states`, for observations that will be learned from."""
        return self.states(observation)

    def state(self, observation: Observation) -> int:
        """The cell of one observation that will be learned from."""
        return int(self.states(observation)[0])

    def compiled_encoder(self) -> CompiledEncoder | None:
        """`state`, if it can be compiled."""
        return None

    def fitted(self) -> Fitted | None:
        return None


class Overlapping:
    """A vector of `n_features` numbers, of which `n_active` are not zero, for linear agents."""

    n_features: int
    n_active: int
    are_binary = False  # whether every amount is 1
    scales_alpha = True  # by 1 / (x · x), so that alpha means the same as in a table

    def total_amount(self) -> float:
        """What the amounts of one observation add up to, over which `initial_q` is spread."""
        raise NotImplementedError

    def encode(self, observation: Batch) -> tuple[np.ndarray, np.ndarray]:
        """For each observation in a batch: which features are active, and their amounts."""
        raise NotImplementedError

    def encode_into(
        self, observation: Batch, indices: np.ndarray, amounts: np.ndarray, row: int
    ) -> None:
        """`encode` for one observation, written into a row of these two arrays."""
        indices[row : row + 1], amounts[row : row + 1] = self.encode(observation)

    def compiled_features(self) -> CompiledFeatures | None:
        """`encode_into`, if it can be compiled."""
        return None

    def fitted(self) -> Fitted | None:
        return None


def check_size(rows: float) -> int:
    if rows > MOST_ROWS:
        raise ValueError(
            f"These features need a table of {rows:.3g} rows, and the limit is {MOST_ROWS:,}. "
            "Use fewer bins or tiles, a clusterer, or the agent dqn."
        )
    return int(rows)
