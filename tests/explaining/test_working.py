"""Each working against published numbers, and against the code that Kancil really runs."""

import io
import json
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook
from scipy.stats import norm
from sklearn import cluster
from sklearn.datasets import load_iris

from kancil import components, explain, planning
from kancil.agents import QLearning
from kancil.envs import make_env
from kancil.evolution import operators
from kancil.explaining import ALGORITHMS, examples

approx = pytest.approx
seeds = given(st.integers(0, 10**6))
few = settings(max_examples=12)


def table(text):
    return pd.read_csv(io.StringIO(text), dtype=str)


def points(seed, rows=12):
    return pd.DataFrame(
        np.random.default_rng(seed).normal(size=(rows, 2)) * [1, 4], columns=["u", "v"]
    )


def column(working, title, name):
    step = next(step for step in working.steps if step.title.startswith(title))
    return [row[step.header.index(name)] for row in step.rows]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_example_in_both_languages_and_all_forms(algorithm, kancil_command):
    status, english = kancil_command(f"explain {algorithm}")
    steps = json.loads(kancil_command(f"explain {algorithm} --lang id --json --out a.html")[1])[
        "steps"
    ]
    assert status == 0 and len(steps) > 2 and "nan" not in english.split()
    assert not any(
        f"{step['title']}\n=" in english
        for step in steps
        if "Epoch" not in step["title"] and "Support" not in step["title"]
    )
    assert Path("a.html").read_text("utf-8").count("<table") == sum(
        bool(step["rows"]) for step in steps
    )


def test_play_tennis():
    tree = explain("c45")
    assert column(tree, "Gains at the root", "Gain") == approx(
        [0.246750, 0.029223, 0.151836, 0.048127], abs=1e-6
    )
    assert column(tree, "Gains at the root", "Gain ratio") == approx(
        [0.156428, 0.018773, 0.151836, 0.048849], abs=1e-6
    )
    assert column(explain("id3"), "Gains at outlook = sunny", "Gain") == approx(
        [0.571, 0.971, 0.020], abs=1e-3
    )
    assert "jika outlook = rain dan wind = weak maka yes" in repr(explain("id3", lang="id"))
    assert explain("naive-bayes").result["posteriors"][0][0] == approx(0.795417, abs=1e-6)
    assert explain("bayes", case="Sunny,?,high,?").result["posteriors"][1] == [1, 0]


def test_numbers_and_missing_cells_in_a_tree():
    data = table("t,play\n40,no\n48,no\n60,yes\n72,yes\n80,yes\n90,no\n,yes")
    assert column(explain("c45", data[:6]), "Cuts of t at the root", "Gain")[1] == approx(
        0.459, abs=1e-3
    )
    assert column(explain("c45", data), "Gains at the root", "Gain") == approx(
        [0.459 * 6 / 7], abs=1e-3
    )


@pytest.mark.parametrize(("variance", "ddof"), [("n", 0), ("n-1", 1)])
def test_a_gaussian_likelihood(variance, ddof):
    working = explain(
        "naive-bayes", table("h,c\n1,a\n2,a\n6,a\n5,b\n9,b"), case=4, variance=variance
    )
    wanted = [norm.pdf(4, np.mean(each), np.std(each, ddof=ddof)) for each in ([1, 2, 6], [5, 9])]
    assert working.steps[-1].rows[1][1:] == approx(wanted)


@few
@seeds
def test_neighbours_and_lines_are_the_estimators(seed):
    X, case = points(seed), [0.3, -1.0]
    classes, amounts = X.assign(c=[0, 1] * 6), X.assign(y=X.u**2 + X.v)
    for weights in ("uniform", "distance"):
        model = components.KNN(5, weights, scale=False).fit(X.to_numpy(), classes.c)
        votes = explain("knn", classes, case=case, k=5, weights=weights).steps[-1].rows
        assert max(v for _, v in votes) / sum(v for _, v in votes) == approx(
            model.predict_proba([case]).max()
        )
    line, found = components.LinearRegressor(0).fit(X, amounts.y), explain("linear", amounts).result
    assert [found["intercept"], *found["slopes"]] == approx([line.intercept_, *line.coef_])
    split = X.assign(c=1 * (X.u + X.v / 3 + [0.4, -0.4] * 6 > (X.u + X.v / 3).median()))
    found, model = (
        explain("svm", split, C=2).result,
        components.SVM("linear", 2, scale=False).fit(X, split.c),
    )
    assert X.to_numpy() @ found["weights"] + found["bias"] == approx(
        model.decision_function(X), abs=0.02
    )


def test_a_hard_margin_by_hand():
    # The classes' nearest points are (1, 0) and (3, 0), also when v is in millions.
    found = explain("svm", table("u,v,c\n3,1,1\n3,-1,1\n6,1,1\n1,0,-1\n0,1,-1\n-1,0,-1")).result
    assert (found["weights"], found["bias"], found["margin"]) == (
        approx([1, 0]),
        approx(-2),
        approx(2),
    )
    assert found["alphas"] == approx([0.25, 0.25, 0, 0.5, 0, 0])
    scaled = explain("svm", table("u,v,c\n3,1e6,1\n3,-1e6,1\n1,0,-1"), scale=True).result
    assert [*scaled["weights"], scaled["bias"]] == approx([1, 0, -2], abs=1e-9)


@few
@seeds
def test_clusters_are_the_estimators(seed):
    X = points(seed)
    start, first = X.to_numpy()[:3], np.random.default_rng(seed).dirichlet([1, 1], 12)
    ours, theirs = components.KMeans(init=start).fit(X), cluster.KMeans(3, init=start, tol=0).fit(X)
    assert explain("kmeans", X, rows="1,2,3").result["centres"] == ours.cluster_centers_.tolist()
    assert ours.inertia_ == approx(theirs.inertia_) or len(set(ours.labels_)) < 3
    fuzzy = components.FuzzyCMeans(first_memberships=first, max_iter=2, tol=0).fit(X)
    found = explain("fuzzy-c-means", X, memberships=first, iterations=3, tolerance=0).result
    assert np.array(found["centres"]) == approx(fuzzy.cluster_centers_)
    for linkage in ("single", "complete", "average", "ward"):
        heights = components.Agglomerative(12, linkage).fit(X).heights_
        assert explain("agglomerative", X, linkage=linkage).result["heights"] == approx(heights)


def test_fuzzy_iris_is_cut_and_right():
    working = explain(
        "fuzzy-c-means",
        pd.DataFrame(load_iris().data, columns=list("abcd")),
        rows=[1, 51, 101],
        tolerance=1e-12,
    )
    assert working.result["objective"] == approx(60.505711) and len(working.steps) <= 44
    assert working.result["centres"][1] == approx(
        [5.888932, 2.761069, 4.363952, 1.397315], abs=1e-5
    )
    assert "left out" in repr(working) and "cut to 40 rows" in repr(working)


def test_starts_from_columns_and_a_distance_matrix():
    found = explain("kmeans", table("No,Nama,x,grup\n1,p,1,A\n2,q,2,B\n3,r,9,B"), groups="grup")
    assert found.steps[1].rows == [["C1", 1, "p"], ["C2", 5.5, "q, r"]]
    assert found.result["centres"] == [[1.5], [9]]
    matrix = table("city,A,B,C\nA,0,,\nB,2,0,\nC,6,5,0")
    assert explain("agglomerative", matrix, linkage="average").result["heights"] == [2, 5.5]


def test_fausetts_networks():
    def weights(algorithm, text, **settings):
        found = explain(algorithm, table(text), **settings).result
        return [*found["weights"], found["bias"], found.get("epochs")]

    binary = "a,b,t\n1,1,1\n1,0,-1\n0,1,-1\n0,0,-1"
    assert weights("hebb", examples.AND) == [2, 2, -2, None] and weights("hebb", binary)[:3] == [
        0,
        0,
        -2,
    ]
    assert weights("perceptron", examples.AND) == [1, 1, -1, 2]
    assert weights("perceptron", binary) == [2, 3, -4, 10]
    assert weights("perceptron", binary.replace("-1", "0"), epochs=1) == [0, 0, -1, 1]
    start = {
        "hidden_weights": "-1.263178; -1.083092; 1.718946",
        "output_weights": [0.543960, -0.541180],
    }
    working = explain("backprop", learning_rate=0.01, **start)
    assert np.ravel(working.result["hidden_weights"]) == approx(
        [-1.2631257, -1.0830494, 1.7190808], abs=1e-6
    )
    assert np.ravel(working.result["output_weights"]) == approx([0.5443159, -0.5406610], abs=1e-6)
    assert column(working, "Epoch 1", "y1")[0] == approx(0.4800342)


@few
@seeds
def test_networks_are_the_estimators(seed):
    X, rng = points(seed, 6), np.random.default_rng(seed)
    data, first = X.assign(t=np.where(X.u > X.u.median(), 1, -1)), rng.normal(size=3)
    for name, model in (
        ("hebb", components.Hebb()),
        ("perceptron", components.Perceptron(max_epochs=1)),
    ):
        found = explain(
            name, data, weights=first[:2], bias=first[2], **{"epochs": 1} if name != "hebb" else {}
        ).result
        model.set_params(first_weights=first).fit(X, data.t)
        assert [*found["weights"], found["bias"]] == approx(model.weights_[:, 0])
    layers = [rng.normal(size=(3, 2)), rng.normal(size=(3, 1))]
    model = components.Backprop(2, learning_rate=0.2, max_epochs=3, first_weights=layers).fit(
        X, data.t
    )
    found = explain(
        "backprop", data, hidden_weights=layers[0], output_weights=layers[1], epochs=3
    ).result
    assert np.array(found["hidden_weights"]) == approx(model.weights_[0]) and found[
        "errors"
    ] == approx(model.errors_)


def test_goldbergs_generation():
    population = table("string\n1101\n11000\n1000\n10011")  # as Excel leaves them
    found = explain(
        "genetic", population, fitness="x²", draws="0.1,0.3,0.6,0.9", cuts=[4, 2], mutations=0
    ).result
    assert found["chances"] == approx([0.14, 0.49, 0.06, 0.31], abs=0.006)
    assert found["fitness"] == [144, 625, 729, 256]
    draws = np.random.default_rng(5).random(4)
    found = explain(
        "genetic", population, fitness="2x^2", draws=draws, cuts=[0, 0], mutations=[1, 20]
    ).result
    parents = operators.roulette(np.array([169.0, 576, 64, 361]), 4, 1, np.random.default_rng(5))
    assert found["parents"] == (parents + 1).tolist()


def test_sweeps_are_the_planners():
    mdp = planning.MDP.from_env(make_env("4x3"))
    *_, third = islice(planning.value_iteration_sweeps(mdp, 1), 3)
    assert explain("value-iteration").result["values"] == approx(third.values)
    assert explain("policy-iteration", policy="north").result["values"][:3] == approx(
        [0.811558, 0.867808, 0.917808]
    )
    assert column(
        explain("policy-iteration", "4x4", policy="random"), "Iteration 1: evaluation", "V(s)"
    )[:3] == approx([-14, -20, -22])
    chain = table("s,a,next,p,r\nB,go,end,1,10\nA,go,B,0.5,0\nA,go,A,0.5,-1")
    assert explain("value-iteration", chain, sweeps=1, update="in-place").result[
        "values"
    ] == approx([10, 4, 0])
    assert explain("value-iteration", chain, sweeps=1, values="2,4").result["values"] == approx(
        [10, 2.2, 0]
    )


def test_updates_are_the_agents():
    actions = [0, 1, 1, 2, 0, 0, 2, 1, 3]
    agent = QLearning(make_env("cliff"), gamma=1, alpha=0.5, initial_q=-1)
    for action in actions:
        agent.learn_from(action)
    found = np.array(explain("q-learning", "cliff", actions=actions, q=-1).result["q"])
    assert np.array_equal(found[:37], agent.q[:37])
    episode = table("State,Action,Reward,Next State\nA,r,1,B\nB,l,2,A\nA,r,1,B\nB,r,8,goal")
    first = table("s,l,r\nA,,4\nB,2,6")
    assert explain("sarsa", episode, q=first, gamma=0.5).result["q"][:2] == [
        [-np.inf, 3.5],
        [2.75, 7],
    ]
    assert explain("q-learning", episode, q=first, gamma=0.5).result["q"][:2] == [
        [-np.inf, 4],
        [3, 7],
    ]


def test_a_students_file_stays_safe(kancil_command):
    Path("a.csv").write_text(
        "Tugas 3\n\nNo;IP;Kota;Lulus\n1;3,5;=1+1;Ya\n2;2,5;<b>;tidak\n3;3,1;=1+1;ya\n"
    )
    assert kancil_command("explain c45 a.csv --out a.xlsx")[0] == 0
    cells = [
        cell
        for row in CalamineWorkbook.from_path("a.xlsx")
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()
        for cell in row
    ]
    assert {"=1+1", 3.5, "Columns used: IP, Kota."} <= set(cells)
    assert "<b>" not in explain("c45", "a.csv")._repr_html_()
    assert kancil_command("explain c45 a.csv --out a.xlsx")[0] == 1


@pytest.mark.parametrize(
    ("algorithm", "text", "settings", "cause"),
    [
        ("knn", "x,c\n1,a\nl,b", {"k": 1}, "line 3, column x: 'l' is not a number"),
        ("knn", "x,c\n1,a\n2,b", {"k": 1}, "--case"),
        ("kmeans", examples.POINTS, {"centres": "1,2,3"}, "centres needs some rows of 2 numbers"),
        ("kmeans", examples.POINTS, {"centers": 1}, "centres"),
        ("linear", "u,v,y\n1,2,1\n2,4,5\n3,6,2", {}, "follows from the others"),
        ("genetic", examples.GENOMES, {"fitness": "__import__('os')"}, "arithmetic in x"),
        ("value-iteration", "s,a,next,p,r\nA,go,B,0.5,0", {}, "line 2.*sum to 0.5"),
        ("sarsa", "s,a,r,next\nA,go,0,B\nB,go,0,A", {}, "line 3.*next_action"),
    ],
)
def test_a_slip_is_named(algorithm, text, settings, cause):
    with pytest.raises(ValueError, match=cause):
        explain(algorithm, table(text), **settings)
