"""The components' command-line names, and the roles that each can play in an agent."""

from importlib import import_module
from typing import Any, NamedTuple

from kancil.checks import one_of


class ComponentSpec(NamedTuple):
    """A component's module, and the class that plays each role: classifier, regressor, features."""

    module: str
    policy: str | None = None
    value: str | None = None
    features: str | None = None


COMPONENTS = {
    "id3": ComponentSpec("trees.estimators", policy="ID3"),
    "c45": ComponentSpec("trees.estimators", policy="C45"),
    "naive-bayes": ComponentSpec("naive_bayes", policy="NaiveBayes"),
    "bayes": ComponentSpec("bayes", policy="Bayes"),
    "knn": ComponentSpec("scaled", policy="KNN", value="KNNRegressor"),
    "svm": ComponentSpec("scaled", policy="SVM", value="SVMRegressor"),
    "linear": ComponentSpec("scaled", policy="LinearClassifier", value="LinearRegressor"),
    "logistic": ComponentSpec("logistic.classifier", policy="Logistic"),
    "hebb": ComponentSpec("neural.single_layer", policy="Hebb"),
    "perceptron": ComponentSpec("neural.single_layer", policy="Perceptron"),
    "backprop": ComponentSpec("neural.backprop", policy="Backprop", value="BackpropRegressor"),
    "quickprop": ComponentSpec("neural.quickprop", policy="Quickprop", value="QuickpropRegressor"),
    "dbn": ComponentSpec(
        "neural.deep_belief", policy="DeepBeliefNetwork", features="DeepBeliefFeatures"
    ),
    "cnn": ComponentSpec("neural.convolutional", policy="ConvolutionalNetwork"),
    "autoencoder": ComponentSpec("neural.autoencoder", features="Autoencoder"),
    "hopfield": ComponentSpec("neural.hopfield", features="Hopfield"),
    "kmeans": ComponentSpec("clusters.kmeans", features="KMeans"),
    "agglomerative": ComponentSpec("clusters.agglomerative", features="Agglomerative"),
    "divisive": ComponentSpec("clusters.divisive", features="Divisive"),
    "fuzzy-c-means": ComponentSpec("clusters.fuzzy", features="FuzzyCMeans"),
    "competitive": ComponentSpec("clusters.competitive", features="CompetitiveLearning"),
}


def names_for(role: str) -> list[str]:
    return [name for name, entry in COMPONENTS.items() if getattr(entry, role)]


FOR_TABLES = [name for name in names_for("policy") if name != "cnn"]  # which is for pictures


def make_component(kind: str, role: str, **parameters: object) -> Any:
    """The estimator that plays `role` under the name `kind`, unfitted."""
    entry = COMPONENTS[one_of("component", kind, COMPONENTS)]
    if not getattr(entry, role):
        able = ", ".join(names_for(role))
        raise ValueError(f"{kind} cannot play the role of {role}. These can: {able}.")
    cls = getattr(import_module(f"kancil.components.{entry.module}"), getattr(entry, role))
    for name in parameters:
        one_of(f"{kind} parameter", name, cls().get_params())
    return cls(**parameters)
