"""Any classifier component as a model of numbers, words and blanks that gives probabilities."""

from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from kancil.applicants.monotone import Monotone
from kancil.components.catalogue import make_component
from kancil.components.mixed_columns import MixedColumnsClassifier
from kancil.components.naive_bayes import NaiveBayes
from kancil.components.trees.estimators import DecisionTree

DEFAULT = "monotone"
FOLDS = 5
MOST_CATEGORIES = 50
MOST_ROWS = {"svm": 5_000, "knn": 20_000}
"""The models whose time grows faster than the history learn from a sample of it."""


def fit_model(
    name: str, features: pd.DataFrame, outcomes: np.ndarray, stated: Monotone | None = None
) -> Any:
    """`stated` is an unfitted default model, with the office's directions and orders."""
    if name == DEFAULT:
        return copy(stated or Monotone()).fit(features, outcomes)
    model = make_component(name, "policy")
    words = [column for column, cells in features.items() if cells.dtype.kind != "f"]
    if isinstance(model, MixedColumnsClassifier):
        return model.set_params(categorical=words).fit(features, outcomes)
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    if not hasattr(model, "predict_proba"):
        every_row = np.arange(len(outcomes))
        splits = folds(outcomes) or [(every_row, every_row)]
        model = CalibratedClassifierCV(model, cv=splits, ensemble=False)
    return make_pipeline(_encoder(words), model).fit(features, outcomes)


def probabilities(model: BaseEstimator, features: pd.DataFrame) -> np.ndarray:
    """The chance of the good outcome, rounded so that arithmetic noise cannot break a tie."""
    return model.predict_proba(features)[:, 1].round(12)


def log_odds(model: BaseEstimator, features: pd.DataFrame) -> np.ndarray:
    """What applicants are ranked by. Probabilities near 0 or 1 would tie where this does not."""
    if isinstance(model, NaiveBayes):
        found = log_ratios(model, features).sum(axis=1) + np.diff(np.log(model.class_prior_))
    elif hasattr(model, "decision_function"):
        found = model.decision_function(features)
    else:
        with np.errstate(divide="ignore"):
            found = np.diff(np.log(model.predict_proba(features))).ravel()
    return found.round(10)


def log_ratios(model: NaiveBayes, features: pd.DataFrame) -> np.ndarray:
    """What each cell adds to the log-odds."""
    columns = zip(model.tallies_, codes_for(model, features).T, strict=True)
    return np.hstack([np.diff(tally.log_likelihood(codes)) for tally, codes in columns])


def codes_for(model: MixedColumnsClassifier, features: pd.DataFrame) -> np.ndarray:
    return np.column_stack([each.encode(features[each.name].to_numpy()) for each in model.columns_])


def untested_columns(model: BaseEstimator) -> list[int]:
    """The places of the columns that a tree never asks about."""
    if not isinstance(model, DecisionTree):
        return []
    tree = model.tree_
    tested = {tree.column[node] for node, _ in tree.walk() if tree.children(node)}
    return [place for place in range(len(model.columns_)) if place not in tested]


def folds(outcomes: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Training and test rows, with both outcomes in each. Empty if an outcome has one row."""
    count = min(FOLDS, np.bincount(outcomes, minlength=2).min())
    return list(StratifiedKFold(count).split(outcomes, outcomes)) if count > 1 else []


def distinct_rows(features: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """The different rows in sorted order, and the position of each given row among them."""
    codes = [_ranks(cells) for _, cells in features.items()]
    order = np.lexsort(codes)
    is_new = np.r_[True, np.any([np.diff(column[order]) != 0 for column in codes], axis=0)]
    positions = np.empty(len(order), dtype=int)
    positions[order] = is_new.cumsum() - 1
    return features.iloc[order[is_new]], positions


def training_rows(
    features: pd.DataFrame, outcomes: np.ndarray, most: int | None = None
) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows in a shuffled order that depends on their contents, never on the file's order.

    Beyond `most` rows, each outcome keeps its share, rounded up.
    """
    order = np.lexsort([distinct_rows(features)[1], outcomes])
    order = np.random.default_rng(0).permutation(order)
    if most is not None and len(order) > most:
        place = pd.Series(order).groupby(outcomes[order]).cumcount().to_numpy()
        allowed = np.bincount(outcomes) * most / len(order)
        order = order[place < allowed[outcomes[order].astype(int)]]
    return features.iloc[order], outcomes[order]


def _ranks(cells: pd.Series) -> np.ndarray:
    """Words sort alike whichever case the file spells them in. A blank is -1."""
    codes, values = pd.factorize(cells, sort=True)
    if cells.dtype.kind == "f":
        return codes
    order = np.argsort([value.casefold() for value in values], kind="stable")
    return np.r_[order.argsort(), -1][codes]


def _encoder(words: list[Any]) -> Any:
    """A blank becomes the median or the commonest word, and each word a 0/1 column."""
    one_hot = make_pipeline(
        SimpleImputer(strategy="most_frequent", keep_empty_features=True),
        OneHotEncoder(handle_unknown="ignore", max_categories=MOST_CATEGORIES, sparse_output=False),
    )
    numbers = SimpleImputer(strategy="median", keep_empty_features=True)
    return make_column_transformer((one_hot, words), remainder=numbers)
