"""The travelling salesman: visit every city once, and return, by the shortest way."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from kancil.checks import whole_number
from kancil.evolution.assignment import Assignment
from kancil.evolution.local_search import LocalSearch
from kancil.evolution.problems import Problem
from kancil.jit import kernel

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

    @cached_property
    def local_search(self) -> LocalSearch:
        return LocalSearch(self.distances, self._assignment)

    @cached_property
    def _assignment(self) -> Assignment:
        return Assignment(self.distances)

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
        """Minus a length that no tour can beat."""
        d = self.distances
        least = _held_karp_bound(np.minimum(d, d.T))
        if not np.array_equal(d, d.T):
            least = max(least, self._assignment.length)
        return -float(least if (d % 1).any() else np.ceil(least * (1 - 1e-12) - 1e-6))


def _held_karp_bound(d: np.ndarray) -> float:
    """A tour is a 1-tree with two edges at each city. Tolls push the shortest 1-tree that way."""
    tolls, direction, best = np.zeros(len(d)), np.zeros(len(d)), 0.0
    rounds = int(np.clip(5e8 // d.size, 30, 2_000))
    momentum = max(0.5, 1 - 40 / rounds)  # it moves the tolls of a whole cluster of cities together
    for share in np.geomspace(
        rounds / 200, 0.002, rounds
    ):  # of the length, that a step aims to gain
        degrees = np.zeros(len(d))
        best = max(best, _one_tree(d, tolls, degrees) - 2 * tolls.sum())
        if (degrees == 2).all():
            break
        direction = momentum * direction + (1 - momentum) * (degrees - 2)
        tolls += direction * share * best / ((degrees - 2) ** 2).sum()
    return best


@kernel
def _one_tree(d: np.ndarray, tolls: np.ndarray, degrees: np.ndarray) -> float:
    """The length of Prim's tree over all cities but the first, and that one's two shortest edges.

    An edge also costs the tolls at its ends. `degrees` gets each city's number of edges.
    """
    n = len(d)
    outside, gaps, links = np.empty(n, np.intp), np.empty(n), np.empty(n, np.intp)
    for city in range(n):
        outside[city], gaps[city] = n - 1 - city, np.inf
    length, newest = 0.0, 1
    for left in range(n - 2, 0, -1):
        nearest, least = 0, np.inf
        for at in range(left):
            city = outside[at]
            gap = d[newest, city] + tolls[newest] + tolls[city]
            if gap < gaps[city]:
                gaps[city], links[city] = gap, newest
            if gaps[city] < least:
                nearest, least = at, gaps[city]
        newest, outside[nearest] = outside[nearest], outside[left - 1]
        length += least
        degrees[newest] += 1
        degrees[links[newest]] += 1
    taken = 0
    for _ in range(2):
        nearest, least = 0, np.inf
        for city in range(1, n):
            if city != taken and d[0, city] + tolls[city] < least:
                nearest, least = city, d[0, city] + tolls[city]
        length, taken = length + least + tolls[0], nearest
        degrees[0] += 1
        degrees[taken] += 1
    return length


def straight_distances(places: np.ndarray) -> np.ndarray:
    x, y = places.T
    return np.hypot(x - x[:, None], y - y[:, None])


def random_tour(size: int = 15, seed: int = 0) -> Tour:
    """Cities in a square of side 1,000, with distances rounded as in TSPLIB."""
    (rng,) = np.random.default_rng(whole_number("seed", seed)).spawn(1)
    places = rng.integers(1000, size=(whole_number("size", size, 3, MOST_CITIES), 2))
    return Tour(straight_distances(places).round(), places)
