"""The components' command-line names, and the roles that each can play in an agent."""

from importlib import import_module
from typing import Any, NamedTuple

from kancil.checks import one_of

ROLES = ("policy", "value", "features")


class Entry(NamedTuple):
    """A component's module, and the class that plays each role: classifier, regressor, features."""

    module: str
    policy: str | None = None
    value: str | None = None
    features: str | None = None


COMPONENTS = {
    "id3": Entry("trees", policy="ID3"),
    "c45": Entry("trees", policy="C45"),
    "naive-bayes": Entry("naive_bayes", policy="NaiveBayes"),
    "bayes": Entry("bayes", policy="Bayes"),
    "knn": Entry("scaled", policy="KNN", value="KNNRegressor"),
    "svm": Entry("scaled", policy="SVM", value="SVMRegressor"),
    "linear": Entry("scaled", policy="LinearClassifier", value="LinearRegressor"),
    "logistic": Entry("logistic", policy="Logistic"),
    "hebb": Entry("neural", policy="Hebb"),
    "perceptron": Entry("neural", policy="Perceptron"),
    "backprop": Entry("neural", policy="Backprop", value="BackpropRegressor"),
    "quickprop": Entry("neural", policy="Quickprop", value="QuickpropRegressor"),
    "dbn": Entry("neural", policy="DeepBeliefNetwork", features="DeepBeliefFeatures"),
    "cnn": Entry("neural", policy="ConvolutionalNetwork"),
    "autoencoder": Entry("neural", features="Autoencoder"),
    "hopfield": Entry("neural", features="Hopfield"),
    "kmeans": Entry("clusters", features="KMeans"),
    "agglomerative": Entry("clusters", features="Agglomerative"),
    "divisive": Entry("clusters", features="Divisive"),
    "fuzzy-c-means": Entry("clusters", features="FuzzyCMeans"),
    "competitive": Entry("clusters", features="CompetitiveLearning"),
}


def names_for(role: str) -> list[str]:
    return [name for name, entry in COMPONENTS.items() if getattr(entry, role)]


FOR_TABLES = [name for name in names_for("policy") if name != "cnn"]  # which is for pictures


def make_component(kind: str, role: str, **parameters: Any) -> Any:
    """The estimator that plays `role` under the name `kind`, unfitted."""
    entry = COMPONENTS[one_of("component", kind, COMPONENTS)]
    if not getattr(entry, role):
        able = ", ".join(names_for(role))
        raise ValueError(f"{kind} cannot play the role of {role}. These can: {able}.")
    cls = getattr(import_module(f"kancil.components.{entry.module}"), getattr(entry, role))
    for name in parameters:
        one_of(f"{kind} parameter", name, cls().get_params())
    return cls(**parameters)
