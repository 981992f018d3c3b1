import json
from itertools import permutations, product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import cauchy, logistic, norm

from kancil.evolution import MACHINES, Tour, anneal, breed, evolve, make_problem, operators
from kancil.evolution.assignment import Assignment
from kancil.evolution.machines import Network, network_for, sample
from kancil.evolution.tours import straight_distances

# burma14, from TSPLIB (Reinelt, 1991). Its shortest tour is 3323.
BURMA = """16.47 96.10,16.47 94.44,20.09 92.54,22.39 93.37,25.23 97.24,22.00 96.05,20.47 97.02,
17.20 96.29,16.30 97.38,14.05 98.12,16.53 97.38,21.52 95.59,19.41 97.13,20.09 94.55"""
FOUR = [[0, 1, 2, 3], [1, 0, 4, 5], [2, 4, 0, 6], [3, 5, 6, 0]]


def tsplib(kind, places):
    lines = [f" {n} {place.strip()}" for n, place in enumerate(places.split(","), 1)]
    head = f"NAME: a\nTYPE : TSP\nDIMENSION:{len(lines)}\nEDGE_WEIGHT_TYPE: {kind}\n"
    return head + "NODE_COORD_SECTION\n" + "\n".join(lines) + "\nEOF\n"


def read(text, folder, name="a.tsp"):
    (folder / name).write_text(text)
    return make_problem(folder / name)


def test_a_published_instance(kancil_command):
    Path("burma.tsp").write_text(tsplib("GEO", BURMA))
    found = json.loads(kancil_command("evolve burma.tsp --json --png tour.png")[1])
    assert found["optimum"] == -3323 and found["exact"] and found["length"] < 3400
    assert sorted(map(int, found["tour"])) == list(range(1, 15)) and Path("tour.png").exists()
    printed = kancil_command("evolve tour --size 16 --no-repair --generations 1")[1]
    assert "not exact: there are more than 15 cities" in printed


@pytest.mark.parametrize(
    ("kind", "row"), [("EUC_2D", [0, 3, 50]), ("CEIL_2D", [0, 3, 50]), ("ATT", [0, 1, 16])]
)
def test_rounding(kind, row, tmp_path):
    assert read(tsplib(kind, "0 0,1.5 2,3e1 40"), tmp_path).distances[0].tolist() == row


@pytest.mark.parametrize(
    ("form", "weights"),
    [
        ("FULL_MATRIX", "0 1 2 3 1 0 4 5\n2 4 0 6 3 5 6 0"),
        ("UPPER_ROW", "1 2 3\n4 5\n6"),
        ("LOWER_ROW", "1 2 4 3 5 6"),
        ("UPPER_COL", "1 2 4 3 5 6"),
        ("LOWER_DIAG_ROW", "0 1 0 2 4 0 3 5 6 0"),
        ("UPPER_DIAG_ROW", "0 1 2 3 0 4 5 0 6 0"),
    ],
)
def test_explicit_weights(form, weights, tmp_path):
    text = (
        "DIMENSION: 4\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: "
        f"{form}\nEDGE_WEIGHT_SECTION\n{weights}"
    )
    assert read(text, tmp_path).distances.tolist() == FOUR
    with pytest.raises(ValueError, match="weights, not"):
        read(text + " 7", tmp_path)


def test_tables_of_coordinates(tmp_path):
    square = read("Rute\nNo;Kota;Y;X\n1;a;0;0\n2;b;1,5;2\n3;c;1,5;0\n4;d;0;2", tmp_path, "a.csv")
    assert square.optimum == -7 and square.names == list("abcd")
    globe = read("lat,lon\n0,0\n0,90\n90,0", tmp_path, "a.csv")
    assert globe.optimum == pytest.approx(-1.5 * np.pi * 6371)


@pytest.mark.parametrize(
    "text",
    [
        "kota,A,B,C,D\nA,0,5,9,4\nB,5,0,3,8\nC,9,3,0,6\nD,4,8,6,0",
        "Jarak\n;1;2;3;4\n1;-;5;9;4\n2;;-;3;8\n3;;;-;6\n4;;;;-",
        "from,w,x,y,z\nw,inf,5,9,4\nx,5,inf,3,8\ny,9,3,inf,6\nz,4,8,6,inf",
        "0 5 9 4\n5 0 3 8\n9 3 0 6\n4 8 6 0",
    ],
)
def test_tables_of_distances(text, tmp_path):
    assert read(text, tmp_path, "a.csv").optimum == -18


@given(st.integers(3, 7), st.integers(0, 10**6))
def test_the_optimum_is_the_best_of_all_tours(n, seed):
    tour = Tour(np.random.default_rng(seed).integers(100, size=(n, n)))
    assert tour.optimum == tour(np.array([*permutations(range(n))])).max() <= tour.upper_bound


def test_cities_on_a_circle_are_visited_in_turn():
    angles = np.random.default_rng(0).permutation(100) * 2 * np.pi / 100
    ring = Tour(straight_distances(1000 * np.column_stack([np.cos(angles), np.sin(angles)])))
    assert evolve(ring, generations=2, seed=0).best_fitness == pytest.approx(-6282.15, abs=0.005)
    assert ring.upper_bound == pytest.approx(-6282.15, abs=0.005)
    assert evolve(ring, generations=2, seed=0, repair=False).best_fitness < -50_000


def test_the_defaults_come_near_the_bound_and_repeat():
    tour = make_problem("tour", 120, seed=1)
    one, other = (evolve(tour, seed=0) for _ in range(2))
    assert 1 <= one.best_fitness / tour.upper_bound < 1.04
    assert np.array_equal(one.best, other.best) and one.history == other.history


@given(st.integers(3, 40), st.integers(0, 10**6), st.booleans())
def test_local_search_gives_tours_that_are_no_longer(n, seed, is_symmetric):
    rng = np.random.default_rng(seed)
    distances = rng.integers(9, size=(n, n)) / 10
    tour = Tour(distances + distances.T * is_symmetric)
    before = rng.random((5, n)).argsort(axis=1)
    after = tour.local_search(before)
    assert (np.sort(after, axis=1) == np.arange(n)).all()
    assert (tour(after) >= tour(before) - 1e-9).all()


@pytest.mark.parametrize("is_symmetric", [False, True])
def test_a_short_tour_is_found_among_random_distances_and_tolls(is_symmetric):
    rng, n = np.random.default_rng(0), 150
    distances, hidden = rng.integers(2, 1000, (n, n)), rng.permutation(n)
    distances[hidden, np.roll(hidden, 1)] = 1
    distances = np.minimum(distances, distances.T) if is_symmetric else distances
    tolls = rng.integers(10_000, size=n)  # every tour pays each of them twice
    found = evolve(Tour(distances + tolls + tolls[:, None]), evaluations=2000, seed=0)
    assert -found.best_fitness == n + 2 * tolls.sum()


@given(st.integers(3, 30), st.integers(0, 10**6))
def test_an_assignments_tolls_prove_it_the_cheapest_and_change_all_tours_alike(n, seed):
    rng = np.random.default_rng(seed)
    distances = 1.0 * rng.integers(20, size=(n, n))
    found = Assignment(distances)
    costs = found.reduced_costs()
    assert not costs[range(n), found.following].any() and sorted(found.patched()) == list(range(n))
    edges = (order := rng.permutation(n)), np.roll(order, 1)
    assert distances[edges].sum() == found.length + costs[edges].sum()


def test_local_search_follows_one_way_roads():
    onwards = (np.arange(12) - np.arange(12)[:, None]) % 12  # a ring road of length 12
    tour = Tour(onwards)
    assert tour(tour.local_search(np.arange(12)[None, ::-1])) == -12 == tour.upper_bound
    with pytest.raises(ValueError, match="permutation"):
        tour.local_search(np.full((1, 12), 99))


def test_the_textbooks_order_crossover_and_inversion():
    # Eiben and Smith, Introduction to Evolutionary Computing, chapter 4
    one, other = np.arange(9)[None], np.array([[9, 3, 7, 8, 2, 6, 5, 1, 4]]) - 1
    child = operators.order_crossover(one, other, np.array([[3]]), np.array([[7]]))
    assert (child + 1).tolist() == [[3, 8, 2, 4, 5, 6, 7, 1, 9]]
    assert (operators.inversion(one, np.array([[1]]), np.array([[5]])) + 1).tolist() == [
        [1, 5, 4, 3, 2, 6, 7, 8, 9]
    ]


@given(st.integers(2, 12), st.integers(0, 10**6), st.floats(0, 1))
def test_children_are_permutations(genes, seed, rate):
    rng = np.random.default_rng(seed)
    parents = rng.random((6, genes)).argsort(axis=1)
    children = breed(parents, rng.random(6), 9, rng, crossover_rate=rate, mutation_rate=rate)
    assert (np.sort(children, axis=1) == np.arange(genes)).all()


def test_the_boltzmann_machine_has_boltzmanns_distribution():
    rng = np.random.default_rng(0)
    weights, biases = np.triu(rng.normal(size=(4, 4)), 1), rng.normal(size=4)
    states = np.array([*product([0, 1], repeat=4)])
    exact = np.exp(((states @ weights * states).sum(axis=1) + states @ biases) / 0.8)
    seen = sample(
        Network(weights + weights.T, biases),
        np.zeros(4, bool),
        "boltzmann",
        np.full(100_000, 0.8),
        8,
        rng,
    )
    assert np.bincount(seen @ [8, 4, 2, 1], minlength=16) / len(seen) == pytest.approx(
        exact / exact.sum(), abs=0.006
    )


@pytest.mark.parametrize(
    ("method", "noise"),
    [("boltzmann", logistic), ("gaussian", norm(0, 1.5958)), ("cauchy", cauchy)],
)
def test_one_unit_follows_its_noise(method, noise):
    network, rng = Network(np.zeros((1, 1)), np.array([4.0])), np.random.default_rng(0)
    seen = sample(network, np.zeros(1, bool), method, np.full(100_000, 2.0), 1, rng)
    assert seen.mean() == pytest.approx(noise.cdf(2), abs=0.004)


def test_a_tours_energy_is_its_length():
    tour, order = Tour(np.random.default_rng(0).random((5, 5))), np.array([[2, 0, 3, 4, 1]])
    network, state = network_for(tour), np.eye(5)[order[0]].T.ravel()
    assert -state @ network.weights @ state / 2 == pytest.approx(-tour(order)[0])
    assert np.array_equal(network.read(state[None] > 0), order)


@pytest.mark.parametrize("method", MACHINES)
def test_a_machine_solves_small_problems(method):
    for problem, share in (
        (make_problem("knapsack", 40, 7), 0.002),
        (make_problem("tour", 8, 7), 0.02),
    ):
        result = anneal(problem, method, seed=0)
        assert result.best_fitness == problem(result.best[None])[0] <= problem.optimum
        assert result.best_fitness == pytest.approx(problem.optimum, rel=share)
        assert result.evaluations == evolve(problem, seed=0).evaluations


def test_a_machine_refuses_what_is_not_for_it(kancil_command):
    assert "a knapsack or a tour" in kancil_command("evolve trap --method cauchy")[1]
    assert "--population is not" in kancil_command("evolve tour --method cauchy --population 9")[1]
