"""What the clusterers share: reading rows, merging repeated ones, and finding the nearest."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_array, validate_data

from kancil.checks import whole_number
from kancil.components.base import new_rows

DISTANCES_AT_ONCE = 2**20
TINY = 1e-140  # smaller numbers count as 0: their differences vanish when squared


class Sample(NamedTuple):
    """The training rows, and the distinct points among them."""

    rows: np.ndarray
    points: np.ndarray
    counts: np.ndarray  # how many rows each point stands for
    point_of_row: np.ndarray


class Clusterer(ClusterMixin, BaseEstimator):
    """`n_clusters_` is `n_clusters`, or the number of distinct rows if that is smaller."""

    n_clusters: int
    cluster_centers_: np.ndarray

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The cluster whose centre is nearest."""
        return nearest(new_rows(self, X), self.cluster_centers_)

    def _sample(self, X: ArrayLike) -> Sample:
        wanted = whole_number("n_clusters", self.n_clusters, 1)
        rows = validate_data(self, X, dtype=np.float64)
        points, point_of_row, counts = np.unique(
            np.where(np.abs(rows) < TINY, 0, rows), axis=0, return_inverse=True, return_counts=True
        )
        self.n_clusters_ = min(wanted, len(points))
        return Sample(rows, points, counts.astype(np.float64), point_of_row.ravel())

    def _first_centres(self, given: ArrayLike) -> np.ndarray:
        """The given starting centres, whose count is the number of clusters."""
        centres = check_array(given, dtype=np.float64, copy=True, input_name="init")
        if centres.shape[1] != self.n_features_in_:
            raise ValueError(f"Each centre in init needs {self.n_features_in_} numbers.")
        self.n_clusters_ = len(centres)
        return centres


def nearest(rows: np.ndarray, points: np.ndarray) -> np.ndarray:
    """For each row, the index of the nearest point."""
    step = max(1, DISTANCES_AT_ONCE // len(points))
    batches = (rows[start : start + step] for start in range(0, len(rows), step))
    return np.concatenate([cdist(batch, points, "sqeuclidean").argmin(axis=1) for batch in batches])
