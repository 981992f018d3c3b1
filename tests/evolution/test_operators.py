import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kancil.evolution import CROSSOVERS, SELECTIONS, breed

DRAWS = 100_000  # a share's standard error is at most 0.0016


@pytest.mark.parametrize(
    ("selection", "fitness", "pressure", "chances"),
    [
        ("roulette", [169, 576, 64, 361], 1, [0.144, 0.492, 0.055, 0.309]),  # Goldberg's x²
        ("roulette", [0, 0], 1, [0.5, 0.5]),
        ("roulette", [-7, -7], 1, [0.5, 0.5]),
        ("roulette", [-4, -3, -1], 1, [0, 0.25, 0.75]),
        ("roulette", [-1e308, 1e308, 1e308], 1, [0, 0.5, 0.5]),
        ("tournament", [5, -1, 9], 1, [1 / 3] * 3),
        ("tournament", [5, -1, 9], 2, [3 / 9, 1 / 9, 5 / 9]),
        ("tournament", [0, 1], 2.5, [3 / 16, 13 / 16]),  # between 1/4 and 1/8
        ("rank", [50, -1, 900], 2, [2 / 6, 1 / 6, 3 / 6]),
        ("rank", [1, 1, 2], 2, [0.25, 0.25, 0.5]),
        ("rank", [1, 2, 3], 3, [1 / 14, 4 / 14, 9 / 14]),
    ],
)
def test_chances_of_selection(selection, fitness, pressure, chances):
    rng = np.random.default_rng(0)
    chosen = SELECTIONS[selection](np.array(fitness, dtype=float), DRAWS, pressure, rng)
    assert np.bincount(chosen) / DRAWS == pytest.approx(chances, abs=0.007)


@pytest.mark.parametrize(
    ("crossover", "masks"),
    [
        ("one-point", {"0111", "0011", "0001"}),
        ("two-point", {"0100", "0110", "0010"}),
        ("uniform", {f"{mask:04b}" for mask in range(16)}),
    ],
)
def test_every_cut_and_no_other(crossover, masks):
    drawn = CROSSOVERS[crossover](1000, 4, np.random.default_rng(0))
    assert {"".join(map(str, mask)) for mask in drawn.astype(int)} == masks


def test_crossover_rate_is_the_chance_for_a_child():
    parents, rng = np.array([[False, False], [True, True]]), np.random.default_rng(0)
    children = breed(
        parents, [1, 1], DRAWS, rng, crossover="one-point", crossover_rate=0.6, mutation_rate=0
    )
    # The parents differ in half of the matings.
    assert (children[:, 0] != children[:, 1]).mean() == pytest.approx(0.3, abs=0.007)


def test_mutation_rate_is_the_chance_for_a_gene():
    rng = np.random.default_rng(0)
    bits = breed(np.ones((2, 100), dtype=bool), [0, 0], 1000, rng, mutation_rate=0.2)
    reals = breed(np.zeros((2, 100)), [0, 0], 1000, rng, mutation_rate=0.2, sigma=3)
    assert [bits.mean(), (reals == 0).mean()] == pytest.approx([0.8, 0.8], abs=0.007)
    assert reals[reals != 0].std() == pytest.approx(3, abs=0.07)


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=6),
    st.integers(1, 5),
    st.sampled_from(list(SELECTIONS)),
    st.sampled_from(list(CROSSOVERS)),
)
def test_genes_come_from_parents_who_stay_unchanged(fitness, genes, selection, crossover):
    rng = np.random.default_rng(0)
    parents = rng.random((len(fitness), genes))
    before = parents.copy()
    settings = {"selection": selection, "crossover": crossover}
    children = breed(parents, fitness, 7, rng, mutation_rate=0, **settings)
    assert (children[:, None] == parents).any(axis=1).all()
    mutants = breed(parents, fitness, 7, rng, sigma=9, bounds=(0, 1), **settings)
    assert mutants.shape == (7, genes) and 0 <= mutants.min() <= mutants.max() <= 1
    assert (parents == before).all()
