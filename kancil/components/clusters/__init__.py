"""Clusterers that can place a new observation, and so turn observations into features."""

from kancil.components.clusters.agglomerative import Agglomerative
from kancil.components.clusters.competitive import CompetitiveLearning
from kancil.components.clusters.divisive import Divisive
from kancil.components.clusters.fuzzy import FuzzyCMeans
from kancil.components.clusters.kmeans import KMeans

__all__ = ["Agglomerative", "CompetitiveLearning", "Divisive", "FuzzyCMeans", "KMeans"]
