"""k-means, by scikit-learn."""

from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn import cluster

from kancil.components.clusters.base import Clusterer, nearest


class KMeans(Clusterer):
    """Lloyd's algorithm from `n_init` k-means++ starts, keeping the one with least `inertia_`."""

    def __init__(self, n_clusters: int = 8, n_init: int = 4, random_state: Any = None) -> None:
        self.n_clusters = n_clusters
        self.n_init = n_init
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        sample = self._sample(X)
        model = cluster.KMeans(self.n_clusters_, n_init=self.n_init, random_state=self.random_state)
        model.fit(sample.points, sample_weight=sample.counts)
        self.cluster_centers_, self.inertia_ = model.cluster_centers_, model.inertia_
        self.labels_ = nearest(sample.rows, self.cluster_centers_)
        return self
