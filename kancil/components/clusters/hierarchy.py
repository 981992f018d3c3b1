"""The tree above a hierarchical clusterer's clusters, and its picture."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.cluster import hierarchy
from sklearn.utils.validation import check_is_fitted

from kancil.components.clusters.base import Clusterer

if TYPE_CHECKING:
    from kancil.figures import Figure

NAMES_IN_A_LEAF = 3


class Hierarchy(Clusterer):
    """Nodes below `n_clusters_` are the clusters; the last node is the root.

    Node `n_clusters_ + i` joins the two nodes `children_[i]` at the height `heights_[i]`.
    """

    children_: np.ndarray
    heights_: np.ndarray
    labels_: np.ndarray

    def _height_name(self) -> str:
        raise NotImplementedError

    def dendrogram(self, names: Sequence[str] | None = None) -> "Figure":
        """The tree, with one leaf a cluster. `names`, one a training row, label the leaves."""
        from kancil.figures import Figure  # slow to import, and agents never draw

        check_is_fitted(self)
        if self.n_clusters_ < 2:
            raise ValueError("A dendrogram needs at least two clusters, and there is only one.")
        figure = Figure(figsize=(7, 1.5 + 0.2 * self.n_clusters_), layout="constrained")
        axes = figure.subplots()
        hierarchy.dendrogram(
            self._linkage_matrix(),
            labels=self._leaf_labels(names),
            orientation="right",
            leaf_font_size=9,
            leaf_rotation=0,
            color_threshold=0,
            ax=axes,
        )
        axes.set(title=f"{type(self).__name__} clustering", xlabel=self._height_name())
        axes.spines[["top", "right", "left"]].set_visible(False)
        return figure

    def _linkage_matrix(self) -> np.ndarray:
        """SciPy's form of the tree, whose last column counts the leaves under each join."""
        leaves = [1] * self.n_clusters_
        for left, right in self.children_:
            leaves.append(leaves[left] + leaves[right])
        return np.column_stack([self.children_, self.heights_, leaves[self.n_clusters_ :]])

    def _leaf_labels(self, names: Sequence[str] | None) -> list[str]:
        if names is None:
            sizes = np.bincount(self.labels_, minlength=self.n_clusters_)
            return [f"cluster {cluster} (n = {size:,})" for cluster, size in enumerate(sizes)]
        if len(names) != len(self.labels_):
            raise ValueError(f"There are {len(names)} names for {len(self.labels_)} training rows.")
        labels = []
        for cluster in range(self.n_clusters_):
            members = np.asarray(names, dtype=str)[self.labels_ == cluster]
            hidden = len(members) - NAMES_IN_A_LEAF
            rest = f" and {hidden:,} more" if hidden > 0 else ""
            labels.append(", ".join(members[:NAMES_IN_A_LEAF]) + rest)
        return labels
