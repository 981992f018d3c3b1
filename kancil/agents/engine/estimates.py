"""Where a learner keeps its Q-values: in a table, or as weights on overlapping features."""

from typing import Any

import numpy as np

from kancil.agents.engine.linear import Linear
from kancil.agents.engine.loop import Table
from kancil.agents.features import Overlapping, Partition
from kancil.agents.features.numbering import Catalogue, Numbering, number_states
from kancil.planning import MDP
from kancil.planning.env_model import observations


class Estimates:
    """What both kinds share. `by_state` says that row s of `q` is state s of the environment."""

    features: Any
    linear: Any = ()

    def __init__(self, env: Any, rows: int, initial_q: float, by_state: bool) -> None:
        shape = (rows, int(env.action_space.n))
        visits = np.zeros(shape, dtype=np.int64)
        self.table = Table(np.full(shape, initial_q), visits, np.zeros(rows, dtype=np.int64))
        self.initial_q, self.by_state = initial_q, by_state
        # Our environments say in advance what is legal, even in states that are never visited.
        mdp = getattr(env.unwrapped, "mdp", None)
        has_model = isinstance(mdp, MDP) and mdp.legal.shape[1] == shape[1]
        self.legal = mdp.legal | mdp.terminal[:, None] if mdp and has_model else None
        self.mark_known_masks()

    def perceive(self, observation: Any, mask: Any) -> int:
        """The row of `q` for an observation from a real environment."""
        raise NotImplementedError

    def values(self, observation: Any) -> tuple[np.ndarray, Any]:
        """The Q-values of a batch of observations, and how often each was visited."""
        raise NotImplementedError

    def arrays(self) -> dict[str, np.ndarray]:
        return self.table._asdict()

    def mark_known_masks(self) -> None:
        if self.by_state and self.legal is not None and len(self.legal) == len(self.table.q):
            self._mark(self.table.q, self.legal)

    def _mark(self, q: np.ndarray, legal: np.ndarray) -> None:
        q[legal & (q == -np.inf)] = self.initial_q
        q[~legal] = -np.inf


class TabularEstimates(Estimates):
    def __init__(self, env: Any, features: Partition, initial_q: float) -> None:
        self.features = features
        by_state = isinstance(features, Numbering | Catalogue)
        super().__init__(env, features.n_states, initial_q, by_state)

    def perceive(self, observation: Any, mask: Any) -> int:
        state = self.features.state(observation)
        if mask is not None and np.any(mask):
            self._mark(self.table.q[state], legal=np.asarray(mask) != 0)
        return state

    def values(self, observation: Any) -> tuple[np.ndarray, Any]:
        states = self.features.states(observation)
        return self.table.q[states], self.table.state_visits[states]


class LinearEstimates(Estimates):
    def __init__(self, env: Any, features: Overlapping, initial_q: float, mdp: MDP | None) -> None:
        self.features = features
        self._numbering = number_states(env, mdp) if mdp else None
        if mdp:
            indices, amounts = features.encode(
                np.array(list(observations(env, range(mdp.n_states))))
            )
        else:
            indices = np.zeros((2, features.n_active), dtype=np.int64)
            amounts = np.ones(indices.shape)
        super().__init__(env, len(indices), initial_q, by_state=mdp is not None)
        share = initial_q and initial_q / features.total_amount()
        weights = np.full((features.n_features, self.table.q.shape[1]), float(share))
        self.linear = Linear(weights, indices, amounts)
        self._row, self._masked = 0, False

    def perceive(self, observation: Any, mask: Any) -> int:
        if self._numbering:
            return self._numbering.state(observation)
        self._row = row = 1 - self._row
        self.features.encode_into(observation, self.linear.indices, self.linear.amounts, row)
        if mask is not None or self._masked:
            self._masked = mask is not None and bool(np.any(mask))
            q = self.table.q[row]
            self._mark(q, legal=np.asarray(mask if self._masked else np.ones_like(q)) != 0)
        return row

    def values(self, observation: Any) -> tuple[np.ndarray, Any]:
        q = self._combine(*self.features.encode(observation))
        if self._numbering:
            q[self.table.q[self._numbering.states(observation)] == -np.inf] = -np.inf
        return q, 0

    def arrays(self) -> dict[str, np.ndarray]:
        return {"weights": self.linear.weights}

    def refresh_all(self) -> None:
        q = self.table.q
        np.copyto(q, self._combine(self.linear.indices, self.linear.amounts), where=q > -np.inf)

    def _combine(self, indices: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        return np.einsum("nk,nka->na", amounts, self.linear.weights[indices])
