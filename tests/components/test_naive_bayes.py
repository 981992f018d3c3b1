import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.datasets import load_iris
from sklearn.naive_bayes import CategoricalNB, GaussianNB

from experiments.play_tennis import NEW_DAY, PLAY, WEATHER
from kancil.components import NaiveBayes


def test_the_four_applicants(data_folder):
    history = pd.read_csv(data_folder / "tables/history.csv")
    applicants = pd.read_csv(data_folder / "tables/applicants.csv")
    model = NaiveBayes().fit(history[["IP", "SKS"]], history["Beasiswa"])
    found = model.predict_proba(applicants[["IP", "SKS"]])[:, 1]
    assert found == pytest.approx([0.7073, 0.0097, 0.5844, 0.4551], abs=5e-5)


def test_the_working_for_play_tennis():
    working = NaiveBayes(smoothing=0).fit(WEATHER, PLAY).explain(NEW_DAY)
    assert working.index[[0, 1, -1]].tolist() == ["prior", "outlook = sunny", "posterior"]
    assert working["no"].tolist() == pytest.approx([5 / 14, 0.6, 0.2, 0.8, 0.6, 0.795417], abs=1e-6)


def test_numbers_agree_with_scikit_learn_whatever_their_units():
    X, y = load_iris(return_X_y=True)
    expected = GaussianNB(var_smoothing=0).fit(X, y).predict_proba(X)
    rescaled = X * [1, 1e9, 1e-6, 1] + [0, 0, 0, 1e4]
    assert NaiveBayes().fit(rescaled, y).predict_proba(rescaled) == pytest.approx(expected)


def test_categories_agree_with_scikit_learn():
    X = np.random.default_rng(0).integers(3, size=(40, 2))
    expected = CategoricalNB(alpha=0.5).fit(X, X.sum(axis=1)).predict_proba(X)
    model = NaiveBayes(smoothing=0.5, categorical=[0, 1]).fit(X, X.sum(axis=1))
    assert model.predict_proba(X) == pytest.approx(expected)


def test_numbers_words_and_missing_cells_by_hand():
    rows = [[1, "a"], [3, "a"], [None, "b"], [4, "b"], [8, None]]
    model = NaiveBayes().fit(rows, [0, 0, 0, 1, 1])
    joint = np.array([3 / 5 * norm.pdf(3, 2, 1) * 3 / 5, 2 / 5 * norm.pdf(3, 6, 2) * 1 / 3])
    assert model.predict_proba([[3, "a"]])[0] == pytest.approx(joint / joint.sum())
    assert model.explain([None, "new"]).to_numpy()[1:3].tolist() == [[1, 1], [1, 1]]


def test_constant_columns_and_one_member_classes():
    model = NaiveBayes().fit([[0.1, 1], [0.1, 1], [0.1, 1], [0.1, 9]], list("aaab"))
    assert model.predict([[0.1, 1], [50, 1], [0.1, 8]]).tolist() == list("aab")


def test_a_case_impossible_in_every_class_gets_the_prior():
    model = NaiveBayes(smoothing=0).fit([["a", "x"], ["a", "x"], ["b", "y"]], [0, 0, 1])
    assert model.predict_proba([["a", "y"]])[0] == pytest.approx([2 / 3, 1 / 3])


ROW = st.tuples(st.none() | st.integers(-9, 9), st.sampled_from("abcd"), st.integers(0, 2))


@given(st.lists(ROW, min_size=2, max_size=15), st.integers(1, 5))
def test_batches_give_what_one_fit_gives(rows, size):
    X, y = [row[:2] for row in rows], [row[2] for row in rows]
    model = NaiveBayes()
    for start in range(0, len(rows), size):
        model.partial_fit(X[start : start + size], y[start : start + size], classes=sorted(set(y)))
    assert model.predict_proba(X) == pytest.approx(NaiveBayes().fit(X, y).predict_proba(X))


def test_partial_fit_needs_its_classes():
    with pytest.raises(ValueError, match="needs classes="):
        NaiveBayes().partial_fit([[1]], [0])
    model = NaiveBayes().partial_fit([[1]], [0], classes=[0, 1])
    with pytest.raises(ValueError, match="y has 2"):
        model.partial_fit([[1]], [2])
    assert model.predict_proba([[5]]).tolist() == [[1, 0]]
