"""Selection, crossover and mutation. A population is an array with one genome in each row."""

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from kancil.checks import number, one_of, whole_number

SELECTION, PRESSURE = "tournament", 5.0
CROSSOVER, CROSSOVER_RATE = "uniform", 1.0
MUTATIONS = 0.5  # genes that mutate in a child, on average
MOST_PRESSURE = 1000


def tournament(fitness: np.ndarray, count: int, pressure: float, rng: Generator) -> np.ndarray:
    """Each parent is the fittest of `pressure` random entrants; 2.5 means 2 or 3, evenly."""
    entrants = rng.integers(len(fitness), size=(count, int(np.ceil(pressure))))
    if fraction := pressure % 1:
        absent = rng.random(count) >= fraction
        entrants[absent, -1] = entrants[absent, 0]
    return entrants[np.arange(count), fitness.take(entrants).argmax(axis=1)]


def roulette(fitness: np.ndarray, count: int, pressure: float, rng: Generator) -> np.ndarray:
    """Chances in proportion to fitness, measured from the worst if any is negative."""
    slices = fitness / (np.abs(fitness).max() or 1.0)  # so that the sum cannot overflow
    slices -= min(slices.min(), 0.0)
    return _spin(slices if slices.any() else np.ones(len(fitness)), count, rng)


def rank(fitness: np.ndarray, count: int, pressure: float, rng: Generator) -> np.ndarray:
    """Chances in proportion to rank ** (pressure - 1): the worst has rank 1, and ties share."""
    ordered = np.sort(fitness)
    ranks = (ordered.searchsorted(fitness) + 1 + ordered.searchsorted(fitness, "right")) / 2
    return _spin((ranks / ranks.max()) ** (pressure - 1), count, rng)


def _spin(slices: np.ndarray, count: int, rng: Generator) -> np.ndarray:
    return rng.choice(len(slices), count, p=slices / slices.sum())


# A crossover is a mask: True where a child takes its gene from the second parent.


def one_point(count: int, genes: int, rng: Generator) -> np.ndarray:
    cut = rng.integers(1, max(genes, 2), size=(count, 1))
    return np.arange(genes) >= cut


def two_point(count: int, genes: int, rng: Generator) -> np.ndarray:
    if genes < 3:
        return one_point(count, genes, rng)
    cut = rng.integers(1, genes, size=(count, 1))
    other_cut = rng.integers(1, genes - 1, size=(count, 1))
    other_cut += other_cut >= cut  # the cuts differ
    return (np.arange(genes) >= cut) ^ (np.arange(genes) >= other_cut)


def uniform(count: int, genes: int, rng: Generator) -> np.ndarray:
    coins = rng.integers(256, size=count * genes // 8 + 1, dtype=np.uint8)  # eight in each byte
    return np.unpackbits(coins, count=count * genes).view(bool).reshape(count, genes)


def mutation_sites(genes: int, rate: float, rng: Generator) -> np.ndarray:
    """Which genes mutate. Drawing how many, then which, is quicker than a coin for each."""
    return rng.choice(genes, rng.binomial(genes, rate), replace=False, shuffle=False)


SELECTIONS = {"tournament": tournament, "roulette": roulette, "rank": rank}
CROSSOVERS = {"one-point": one_point, "two-point": two_point, "uniform": uniform}


def breed(
    population: np.ndarray,
    fitness: ArrayLike,
    count: int,
    rng: Generator,
    *,
    selection: str = SELECTION,
    pressure: float = PRESSURE,
    crossover: str = CROSSOVER,
    crossover_rate: float = CROSSOVER_RATE,
    mutation_rate: float | None = None,
    sigma: float | np.ndarray = 0.1,
    bounds: ArrayLike | None = None,
) -> np.ndarray:
    """`count` children of `population`, which is left as it was.

    Each gene mutates with chance `mutation_rate` (by default, 0.5 / genes): a bool flips,
    and a float gets Gaussian noise of deviation `sigma`. `bounds` is one (low, high) pair, or one
    for each gene.
    """
    if population.ndim != 2 or not population.size or population.dtype.kind not in "bf":
        raise ValueError(
            "population must hold one genome of bools or floats in each row, not "
            f"{population.dtype} of shape {population.shape}."
        )
    count, genes = whole_number("count", count), population.shape[1]
    mutation_rate = MUTATIONS / genes if mutation_rate is None else mutation_rate
    check_operators(selection, pressure, crossover, crossover_rate, mutation_rate)
    fitness = checked_fitness(fitness, len(population))

    mating_pool = SELECTIONS[selection](fitness, 2 * count, pressure, rng)
    parents: np.ndarray = population.take(mating_pool, axis=0)
    mothers, fathers = parents[:count], parents[count:]
    from_father = CROSSOVERS[crossover](count, genes, rng)
    from_father[rng.random(count) >= crossover_rate] = False
    mutated = mutation_sites(count * genes, mutation_rate, rng)

    if population.dtype == bool:
        children = (fathers & from_father) | (mothers & ~from_father)
        children.flat[mutated] ^= True
        return children
    children = np.where(from_father, fathers, mothers)
    children.flat[mutated] += rng.normal(0, np.broadcast_to(sigma, genes)[mutated % genes])
    if bounds is not None:
        low, high = np.transpose(bounds)
        children.clip(low, high, out=children)
    return children


def check_operators(
    selection: str, pressure: float, crossover: str, crossover_rate: float, mutation_rate: float
) -> None:
    one_of("selection", selection, SELECTIONS)
    number("pressure", pressure, 1, MOST_PRESSURE)
    one_of("crossover", crossover, CROSSOVERS)
    number("crossover_rate", crossover_rate, 0, 1)
    number("mutation_rate", mutation_rate, 0, 1)


def checked_fitness(values: ArrayLike, count: int) -> np.ndarray:
    """`values` as a new array of `count` finite floats."""
    fitness = np.asarray(values)
    if fitness.shape != (count,) or fitness.dtype.kind not in "biufO":
        raise ValueError(
            f"fitness must give one number for each of the {count} genomes (rows), not "
            f"{fitness.dtype} of shape {fitness.shape}. To sum each genome, use axis=1."
        )
    fitness = fitness.astype(float)
    if not np.isfinite(fitness).all():
        row = np.flatnonzero(~np.isfinite(fitness))[0]
        value = "NaN" if np.isnan(fitness[row]) else fitness[row]
        raise ValueError(f"The fitness of genome {row} is {value}; it must be a finite number.")
    return fitness
