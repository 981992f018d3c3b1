"""The travelling salesman: visit every city once, and return, by the shortest way."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from kancil.checks import whole_number
from kancil.evolution.problems import Problem

MOST_CITIES, MOST_EXACT = 3_000, 15


class Tour(Problem):
    """A genome is an order of the cities, counted from 0. Fitness is minus the tour's length."""

    def __init__(
        self,
        distances: ArrayLike,
        places: ArrayLike | None = None,
        names: Sequence[str] | None = None,
        name: str = "tour",
    ) -> None:
        self.distances, self.name = np.array(distances, dtype=float), name
        self.n_items = whole_number("The number of cities", len(self.distances), 3, MOST_CITIES)
        is_square = self.distances.shape == (self.n_items,) * 2
        if is_square:
            np.fill_diagonal(self.distances, 0)
        if not (is_square and ((self.distances >= 0) & (self.distances < 1e15)).all()):
            raise ValueError(
                f"The distances of {name} must be a square table of numbers from 0 to 1e15."
            )
        self.places = None if places is None else np.array(places, dtype=float)  # to draw them at
        self.names = list(names or map(str, range(1, self.n_items + 1)))

    def __call__(self, population: np.ndarray) -> np.ndarray:
        tours = np.asarray(population)
        legs = self.distances.take(tours[:, :-1] * self.n_items + tours[:, 1:])
        return -legs.sum(axis=1) - self.distances[tours[:, -1], tours[:, 0]]

    @property
    def why_not_exact(self) -> str | None:
        return f"there are more than {MOST_EXACT} cities" if self.n_items > MOST_EXACT else None

    @cached_property
    def optimum(self) -> float | None:
        """By Held and Karp's dynamic programming over the sets of cities."""
        if self.why_not_exact:
            return None
        n, d = self.n_items - 1, self.distances
        sets, cities = np.arange(2**n), np.arange(n)
        # shortest[s, c]: from the last city, through the set s, ending at its member c
        shortest = np.full((2**n, n), np.inf)
        shortest[2**cities, cities] = d[n, :n]
        for size in range(2, n + 1):
            for city in range(n):
                chosen = sets[(np.bitwise_count(sets) == size) & (sets >> city & 1 == 1)]
                shortest[chosen, city] = (shortest[chosen - 2**city] + d[:n, city]).min(axis=1)
        return -float((shortest[-1] + d[:n, n]).min())

    @cached_property
    def upper_bound(self) -> float:
        """Minus a length that no tour can beat: Held and Karp's bound, from 1-trees."""
        d = np.minimum(self.distances, self.distances.T)
        tolls, best, rounds = np.zeros(len(d)), 0.0, int(np.clip(20_000 // len(d), 1, 200))
        for done in range(rounds):
            length, degrees = _one_tree(d + tolls + tolls[:, None])
            best = max(best, length - 2 * tolls.sum())
            tolls += (degrees - 2) * 0.1 * best / len(d) * (1 - done / rounds) ** 2
        return -float(np.ceil(best - 1e-6) if not (d % 1).any() else best)


def _one_tree(d: np.ndarray) -> tuple[float, np.ndarray]:
    """Prim's tree over all cities but the first, and that one's two shortest edges."""
    degrees, two = np.zeros(len(d)), 1 + d[0, 1:].argsort()[:2]
    degrees[0], degrees[two], length = 2, 1, d[0, two].sum()
    is_outside, gaps, links = np.arange(len(d)) > 1, d[1].copy(), np.ones(len(d), dtype=int)
    for _ in range(len(d) - 2):
        city = np.where(is_outside, gaps, np.inf).argmin()
        degrees[[city, links[city]]] += 1
        length, is_outside[city] = length + gaps[city], False
        links[d[city] < gaps] = city
        gaps = np.minimum(gaps, d[city])
    return float(length), degrees


def straight_distances(places: np.ndarray) -> np.ndarray:
    x, y = places.T
    return np.hypot(x - x[:, None], y - y[:, None])


def random_tour(size: int = 15, seed: int = 0) -> Tour:
    """Cities in a square of side 1,000, with distances rounded as in TSPLIB."""
    (rng,) = np.random.default_rng(whole_number("seed", seed)).spawn(1)
    places = rng.integers(1000, size=(whole_number("size", size, 3, MOST_CITIES), 2))
    return Tour(straight_distances(places).round(), places)
