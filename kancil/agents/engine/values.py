"""Making, reading and saving the two kinds of values. The loop's own part is in their modules."""

from typing import NamedTuple

import numpy as np

from kancil.agents.engine.linear import LENT_ROWS, Features, Layer, Linear
from kancil.agents.engine.table import Table
from kancil.agents.features import Overlapping, Partition
from kancil.agents.features.numbering import legal_by_row, rows_of_states
from kancil.inspection.contract import Batch, Observation
from kancil.planning import MDP

MOST_VALUES = 500_000_000


class Codes(NamedTuple):
    """What a `ModelWorld` hands out in each state."""

    codes: np.ndarray
    masks: np.ndarray


class TableValues:
    def __init__(self, features: Partition, n_actions: int, initial_q: float) -> None:
        rows = _checked_rows(features.n_states, n_actions)
        self.features = features
        self.stored = Table(
            np.full((rows + 1, n_actions), initial_q),
            np.zeros((rows, n_actions), dtype=np.int64),
            np.zeros(rows, dtype=np.int64),
            initial_q,
        )

    @property
    def q(self) -> np.ndarray:
        return self.stored.q[:-1]

    def new_table(self, columns: int) -> np.ndarray:
        return np.zeros((len(self.q), columns))

    def expect_real_steps(self) -> None:
        """Get ready for `perceive`."""

    def perceive(self, observation: Observation) -> int:
        return self.features.state(observation)

    def adopt(self, mdp: MDP) -> Codes:
        """Get ready for this model, which says in advance what is legal."""
        rows, q = rows_of_states(self.features, mdp), self.q
        masks = np.zeros((mdp.n_states, 0), dtype=bool)
        sometimes, always = legal_by_row(rows, mdp, len(q))
        q[sometimes & (q == -np.inf)], q[~sometimes] = self.stored.initial_q, -np.inf
        return Codes(
            rows.astype(np.uint32), masks if np.array_equal(sometimes, always) else mdp.allowed
        )

    def of(self, observation: Batch, table: np.ndarray | None = None) -> np.ndarray:
        """The rows of q, or of a table from `new_table`, for each observation."""
        return (self.q if table is None else table)[self.features.states(observation)]

    def visits_to(self, observation: Batch) -> np.ndarray:
        return self.stored.state_visits[self.features.states(observation)]

    def arrays(self) -> dict[str, np.ndarray]:
        return {"q": self.q, "visits": self.stored.visits, "state_visits": self.stored.state_visits}

    def learned_part(self, array: np.ndarray) -> np.ndarray:
        """What to save of an array in a rule's memory."""
        return array

    def end_step(self) -> None:
        """Tidy up after a step that an error cut short."""


class LinearValues:
    def __init__(self, features: Overlapping, n_actions: int, initial_q: float) -> None:
        self.features = features
        first = self._new_layer(LENT_ROWS + 1, n_actions)
        first.weights[:] = initial_q and initial_q / features.total_amount()
        self._two_observations = Features(
            np.zeros(LENT_ROWS, dtype=np.int64),
            np.zeros((2, features.n_active), dtype=np.int64),
            np.ones((2, features.n_active)),
        )
        self.stored = Linear(
            first.rows,
            np.zeros((LENT_ROWS, n_actions), dtype=np.int64),
            np.zeros(LENT_ROWS, dtype=np.int64),
            (first,),
            self._two_observations,
            np.zeros(1, dtype=np.int64),
        )
        self._code = 0

    @property
    def weights(self) -> np.ndarray:
        return self.stored.layers[0].weights

    def new_table(self, columns: int) -> np.ndarray:
        layer = self._new_layer(LENT_ROWS, columns)
        self.stored = self.stored._replace(layers=(*self.stored.layers, layer))
        return layer.rows

    def expect_real_steps(self) -> None:
        self.stored = self.stored._replace(features=self._two_observations)

    def perceive(self, observation: Observation) -> int:
        """Two codes take turns, as this observation and the next."""
        x = self._two_observations
        self._code = 1 - self._code
        self.features.encode_into(observation, x.indices, x.amounts, self._code)
        return self._code

    def adopt(self, mdp: MDP) -> Codes:
        """Get ready for this model, by working out the features of all its observations."""
        assert mdp.observations is not None
        encoded = [self.features.encode(seen) for _, seen in mdp.observations.in_batches()]
        indices, amounts = (np.concatenate(part) for part in zip(*encoded, strict=True))
        x = self._two_observations._replace(indices=indices, amounts=amounts)
        self.stored = self.stored._replace(features=x)
        masks = mdp.allowed if mdp.has_illegal_actions else np.zeros((mdp.n_states, 0), dtype=bool)
        return Codes(np.arange(mdp.n_states, dtype=np.uint32), masks)

    def of(self, observation: Batch, table: np.ndarray | None = None) -> np.ndarray:
        indices, amounts = self.features.encode(observation)
        weights = self.weights if table is None else self.learned_part(table)
        return np.einsum("nk,nka->na", amounts, weights[indices])

    def visits_to(self, observation: Batch) -> np.ndarray:
        return np.zeros(1)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"weights": self.weights}

    def learned_part(self, array: np.ndarray) -> np.ndarray:
        return next((each.weights for each in self.stored.layers if each.rows is array), array)

    def end_step(self) -> None:
        for layer in self.stored.layers:
            layer.rows[:] = 0

    def _new_layer(self, rows: int, columns: int) -> Layer:
        weights = np.zeros((_checked_rows(self.features.n_features, columns), columns))
        return Layer(np.zeros((rows, columns)), np.zeros((rows, columns)), weights)


AnyValues = TableValues | LinearValues


def _checked_rows(rows: int, columns: int) -> int:
    if rows * columns > MOST_VALUES:
        raise ValueError(
            f"{rows:,} rows for {columns:,} actions make more than {MOST_VALUES:,} values. Use "
            "coarser features, or the agent ppo."
        )
    return rows
