import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA

import kancil
from experiments import hopfield, joint_table, machines
from kancil.agents import make
from kancil.components import Autoencoder, Bayes, ConvolutionalNetwork, Hopfield
from kancil.envs import make_env


@given(st.integers(0, 10**6), st.sampled_from(["hebb", "projection"]))
def test_energy_never_rises(seed, rule):
    *stored, probe = np.random.default_rng(seed).choice([-1, 1], size=(6, 30))
    network = Hopfield(rule).fit(stored)
    states = network.recall(probe)
    assert (np.diff(network.energy(states)) < 0).all() and (states[0] == probe).all()
    assert np.array_equal(network.transform([probe, states[-1]]), states[[-1, -1]])


def test_fausetts_hopfield_net():
    network = Hopfield().fit([[1, 1, 1, -1]])
    assert network.weights_[0].tolist() == [0, 1, 1, -1]
    assert network.transform([[-1, 1, 1, -1]]).tolist() == [[1, 1, 1, -1]]


def test_recall_breaks_down_near_the_published_load():
    rng = np.random.default_rng(0)
    below, above, beyond = (hopfield.share_recalled(1000, each, rng) for each in (0.12, 0.18, 0.22))
    assert below > 0.95 and above < 0.5 and beyond < 0.05


def test_it_cleans_pictures_for_a_table(tmp_path):
    returns = hopfield.main(units=50, steps=2000, out=tmp_path)
    assert returns["Cleaned pictures"] > -6.5 and returns["Raw pictures"] < -40


def test_full_bayes_counts_and_sums_over_missing_cells(tmp_path):
    model = Bayes().fit([["a", 0], ["a", 0], ["a", 0], ["a", 1], ["b", 1]], list("xxyyy"))
    chances = model.predict_proba([["a", 0], ["a", None], ["b", 0]])[:, 0]
    assert chances == pytest.approx([2 / 3, 2 / 4, 2 / 5])
    found = joint_table.main(out=tmp_path)
    assert found["Bayes, exclusive or"][0] == 1 and found["NaiveBayes, exclusive or"][0] < 0.6
    assert found["NaiveBayes, independent"][0] == pytest.approx(
        binom.sf(4, 9, 0.7)
    )  # a majority vote


def test_the_machines_experiment(tmp_path):
    table = machines.main(runs=1, evaluations=3000, out=tmp_path)
    assert (table >= 0).all(axis=None) and table.knapsack.boltzmann < table.knapsack.genetic


def test_an_autoencoder_comes_near_the_principal_components():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 2)) @ rng.normal(size=(2, 8)) + rng.normal(0, 0.3, (500, 8))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    ours, best = (
        np.mean((m.inverse_transform(m.fit_transform(X)) - X) ** 2)
        for m in (Autoencoder(2, random_state=0), PCA(2))
    )
    assert best <= ours < best + 0.05


def test_a_convolutional_network_reads_digits_and_clones_from_pixels(tmp_path):
    pytest.importorskip("torch")
    digits = load_digits()
    network = ConvolutionalNetwork(updates=80, random_state=0).fit(
        digits.images[::2], digits.target[::2]
    )
    assert network.score(digits.images[1::2], digits.target[1::2]) > 0.93
    env = make_env("classic", observation="image")
    make("clone:cnn", env, rounds=1, round_steps=20, seed=0).learn(20).save(tmp_path / "clone")
    agent = kancil.load(tmp_path / "clone", env)
    assert agent.classifier.shape_ == (8, 9, 3) and kancil.score(agent, env).gap == 0
