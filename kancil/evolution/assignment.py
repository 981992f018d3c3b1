"""The cheapest way to give each city a next one of its own, even if that makes many rings.

It is quick to find, and tells much about tours: a bound, the edges worth trying, and a first tour.
"""

import numpy as np


class Assignment:
    """`following` has each city's next one. No tour is shorter than `length`."""

    def __init__(self, distances: np.ndarray) -> None:
        from scipy.optimize import linear_sum_assignment  # slow to import

        self._costs = distances + np.diag(np.full(len(distances), np.inf))
        cities, self.following = linear_sum_assignment(self._costs)
        self._chosen = distances[cities, self.following]
        self.length = float(self._chosen.sum())

    def reduced_costs(self) -> np.ndarray:
        """The distances, less a toll for leaving each city and one for entering it.

        Every tour pays each toll once, so tours keep their differences. The tolls make the chosen
        edges 0 and none negative. Bellman and Ford's shortest paths find them.
        """
        extra, tolls = self._costs - self._chosen[:, None], np.zeros(len(self._chosen))
        has_fallen = np.ones(len(tolls), dtype=bool)
        for _ in range(len(tolls)):
            cities = np.flatnonzero(has_fallen[self.following])
            offers = (extra[cities] + tolls[self.following[cities], None]).min(axis=0)
            if not (has_fallen := offers < tolls - 1e-12 * self.length).any():
                break
            tolls[has_fallen] = offers[has_fallen]
        return np.maximum(extra + tolls[self.following, None] - tolls, 0)

    def patched(self) -> np.ndarray:
        """A tour: the smallest ring is joined to another, until one is left (Karp, 1979)."""
        d, following = self._costs, self.following.copy()
        rings = np.full(len(d), -1)
        for city in range(len(d)):
            if rings[city] < 0:
                rings[_ring(following, city)] = city
        while len((found := np.unique(rings, return_counts=True))[0]) > 1:
            is_inside = rings == found[0][found[1].argmin()]
            a, b = np.flatnonzero(is_inside)[:, None], np.flatnonzero(~is_inside)
            # Two cities of different rings join them, by exchanging their next cities.
            added = (
                d[a, following[b]] + d[b, following[a]] - d[a, following[a]] - d[b, following[b]]
            )
            i, j = np.unravel_index(added.argmin(), added.shape)
            pair = np.array([a[i, 0], b[j]])
            following[pair], rings[is_inside] = following[pair[::-1]], rings[b[j]]
        return np.array(_ring(following, 0))


def _ring(following: np.ndarray, first: int) -> list[int]:
    cities = [first]
    while (city := following[cities[-1]]) != first:
        cities.append(city)
    return cities
