"""Features from any scikit-learn clusterer or transformer."""

from functools import lru_cache

import numpy as np
from gymnasium import spaces
from scipy import sparse
from sklearn.base import BaseEstimator, is_clusterer
from sklearn.neighbors import KNeighborsClassifier

from kancil.agents.features.base import Fitted, Overlapping, Partition
from kancil.inspection.contract import Observation
from kancil.inspection.spaces import as_rows, row_reader

REMEMBERED = 2**14


def fit_estimator(estimator: BaseEstimator, samples: np.ndarray) -> Fitted:
    """Fit on standardised observations, and describe the features that result."""
    mean, spread = samples.mean(axis=0), np.where(samples.std(axis=0) > 0, samples.std(axis=0), 1)
    if getattr(estimator, "is_a_memory", False):
        raw_scale = {"mean": [0.0] * len(mean), "spread": [1.0] * len(mean), "kind": "estimator"}
        count = len(estimator.fit(samples).patterns_)
        return raw_scale | {"estimator": estimator, "method": "predict", "count": count}
    scaled = (samples - mean) / spread
    fitted = {"kind": "estimator", "mean": mean.tolist(), "spread": spread.tolist()}
    if is_clusterer(estimator) and not hasattr(estimator, "predict_proba"):
        _, labels = np.unique(raw := estimator.fit_predict(scaled), return_inverse=True)
        if not hasattr(estimator, "predict") or raw.min() < 0:
            # It cannot place a new observation, so the nearest old one lends its cluster.
            estimator, raw = KNeighborsClassifier(1).fit(scaled, labels), labels
        count = max(int(raw.max()) + 1, len(getattr(estimator, "cluster_centers_", ())))
        return fitted | {"estimator": estimator, "method": "predict", "count": count}
    method = "predict_proba" if hasattr(estimator, "predict_proba") else "transform"
    if not hasattr(estimator, method) or estimator.__sklearn_tags__().target_tags.required:
        raise ValueError(
            f"{type(estimator).__name__} cannot make features: that needs a clusterer or a "
            "transformer that learns without labels."
        )
    count = getattr(estimator.fit(scaled), method)(scaled[:1]).shape[1]
    return fitted | {"estimator": estimator, "method": method, "count": count}


class _Fitted:
    def __init__(self, description: Fitted, space: spaces.Space) -> None:
        self.description, self.space, self._read = description, space, row_reader(space)
        self._mean, self._spread = np.array(description["mean"]), np.array(description["spread"])
        # A call to scikit-learn costs many steps' time, and discrete observations recur.
        self._apply_to_bytes = lru_cache(REMEMBERED)(
            lambda row: self._apply(np.frombuffer(row)[None])[0]
        )

    def __reduce__(self) -> tuple:
        return type(self), (self.description, self.space)

    def fitted(self) -> Fitted:
        return self.description

    def _apply(self, rows: np.ndarray) -> np.ndarray:
        method = getattr(self.description["estimator"], self.description["method"])
        result = method((rows - self._mean) / self._spread)
        return result.toarray() if sparse.issparse(result) else np.asarray(result)


class Clusters(_Fitted, Partition):
    """Each cluster is a state."""

    def __init__(self, description: Fitted, space: spaces.Space) -> None:
        super().__init__(description, space)
        self.n_states = description["count"]

    def states(self, observation: Observation) -> np.ndarray:
        return self._apply(as_rows(self.space, observation))

    def state(self, observation: Observation) -> int:
        return int(self._apply_to_bytes(self._read(observation).tobytes()))


class Transformed(_Fitted, Overlapping):
    """Memberships, or a transformer's outputs and a constant 1, are the features."""

    def __init__(self, description: Fitted, space: spaces.Space) -> None:
        super().__init__(description, space)
        self._outputs = description["count"]
        self.n_features = self.n_active = self._outputs + (description["method"] == "transform")

    def total_amount(self) -> float:
        if self.description["method"] == "transform":
            raise ValueError("With a transformer as features, initial_q must be 0.")
        return 1.0

    def encode(self, observation: Observation) -> tuple[np.ndarray, np.ndarray]:
        rows = as_rows(self.space, observation)
        amounts = np.ones((len(rows), self.n_features))
        amounts[:, : self._outputs] = self._apply(rows)
        return np.tile(np.arange(self.n_features), (len(rows), 1)), amounts

    def encode_into(
        self, observation: Observation, indices: np.ndarray, amounts: np.ndarray, row: int
    ) -> None:
        indices[row] = np.arange(self.n_features)
        amounts[row, : self._outputs] = self._apply_to_bytes(self._read(observation).tobytes())
