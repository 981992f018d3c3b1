"""Shortening tours by small changes, until none helps: 2-opt, and swapping two segments.

A change can only help if one of its new edges is shorter than the edge that it replaces. So each
city tries just its nearest cities, and is looked at again only when one of its edges has changed.
"""

import numpy as np

from kancil.evolution.assignment import Assignment
from kancil.jit import kernel

NEIGHBOURS = 8  # for each way that a road may be taken
ROUNDING = 1 - 1e-12  # a smaller saving may be an error of rounding, and so lead in a circle


class LocalSearch:
    """Call it with a population of tours, to get a shorter or equal tour for each."""

    def __init__(self, distances: np.ndarray, assignment: Assignment) -> None:
        self._is_symmetric = np.array_equal(distances, distances.T)
        # By plain distance, a city that is cheap to enter would be the nearest to all others.
        costs = assignment.reduced_costs()
        costs = costs + costs.T if self._is_symmetric else costs
        self._distances = np.ascontiguousarray(costs)
        self._patched = None if self._is_symmetric else assignment.patched()
        count = min(NEIGHBOURS * (2 if self._is_symmetric else 1), len(distances) - 1)
        self._nearest = costs.argsort(axis=1, kind="stable")[:, :count].copy()

    def __call__(self, population: np.ndarray) -> np.ndarray:
        tours = np.array(population, dtype=np.int64, order="C")
        cities = np.arange(len(self._distances))
        if tours.shape[1:] != cities.shape or (np.sort(tours, axis=1) != cities).any():
            raise ValueError(f"Each row must be a permutation of 0 to {cities[-1]}.")
        if self._patched is not None and len(tours) > 1:
            # On one-way roads, small changes seldom come as far as patching does.
            lengths = self._lengths(tours)
            if self._lengths(self._patched[None])[0] < lengths.min():
                tours[lengths.argmax()] = self._patched
        for tour in tours:
            places, is_waiting = np.empty_like(tour), np.ones(len(tour), dtype=bool)
            places[tour] = cities
            _shorten(tour, places, is_waiting, self._distances, self._nearest, self._is_symmetric)
        return tours

    def _lengths(self, tours: np.ndarray) -> np.ndarray:
        return self._distances[tours, np.roll(tours, -1, axis=1)].sum(axis=1)


@kernel
def _shorten(
    tour: np.ndarray,
    places: np.ndarray,
    is_waiting: np.ndarray,
    d: np.ndarray,
    nearest: np.ndarray,
    is_symmetric: bool,
) -> None:
    """`places` says where each city is in `tour`, and `is_waiting` which are to be looked at."""
    has_changed = True
    while has_changed:
        has_changed = False
        for a in range(len(tour)):
            while is_waiting[a]:
                is_waiting[a] = False
                # 2-opt turns a segment round, which changes its length on one-way roads.
                if is_symmetric and _two_opt(a, tour, places, is_waiting, d, nearest):
                    has_changed = True
                else:
                    has_changed |= _swap_segments(a, tour, places, is_waiting, d, nearest)


def _two_opt(
    a: int,
    tour: np.ndarray,
    places: np.ndarray,
    is_waiting: np.ndarray,
    d: np.ndarray,
    nearest: np.ndarray,
) -> bool:
    """a a2 … b b2 becomes a b … a2 b2, in either direction, if that is shorter.

    If it is not, a second 2-opt may make it so, by replacing the new edge a2 b2 in its turn.
    """
    n = len(tour)
    for step in (1, n - 1):
        a2 = tour[_wrapped(places[a] + step, n)]
        for k in range(nearest.shape[1]):
            b = nearest[a, k]
            if d[a, b] >= d[a, a2]:
                break
            b2 = tour[_wrapped(places[b] + step, n)]
            added, removed = d[a, b], d[a, a2] + d[b, b2]
            if added + d[a2, b2] < ROUNDING * removed:
                _exchange(a, a2, b, b2, tour, places, is_waiting)
                return True
            if b2 == a:
                continue
            for j in range(nearest.shape[1]):
                c = nearest[b2, j]
                if added + d[b2, c] >= removed:
                    break
                is_turned = (
                    _is_on_the_way(a2, c, b, places)
                    if step == 1
                    else _is_on_the_way(b, c, a2, places)
                )
                c2 = tour[_wrapped(places[c] + (step if is_turned else n - step), n)]
                if (
                    c != a2
                    and c != b
                    and added + d[b2, c] + d[c2, a2] < ROUNDING * (removed + d[c, c2])
                ):
                    _exchange(a, a2, b, b2, tour, places, is_waiting)
                    _exchange(b2, a2, c, c2, tour, places, is_waiting)
                    return True
    return False


def _is_on_the_way(first: int, city: int, last: int, places: np.ndarray) -> bool:
    n, start = len(places), places[first]
    return _wrapped(places[city] - start + n, n) <= _wrapped(places[last] - start + n, n)


def _exchange(
    a: int, a2: int, b: int, b2: int, tour: np.ndarray, places: np.ndarray, is_waiting: np.ndarray
) -> None:
    """Replace the edges a a2 and b b2, which point the same way, by a b and a2 b2."""
    n = len(tour)
    first, last = (a2, b) if tour[places[a2] - 1] == a else (b, a2)
    count = _wrapped(places[last] - places[first] + n, n) + 1
    if 2 * count <= n:
        _reverse(tour, places, places[first], count)
    else:  # turning the rest round gives the same ring, sooner
        _reverse(tour, places, places[last] + 1, n - count)
    is_waiting[a] = is_waiting[a2] = is_waiting[b] = is_waiting[b2] = True


def _swap_segments(
    a: int,
    tour: np.ndarray,
    places: np.ndarray,
    is_waiting: np.ndarray,
    d: np.ndarray,
    nearest: np.ndarray,
) -> bool:
    """a [a2 … b] [b2 … c] c2 becomes a [b2 … c] [a2 … b] c2, if that is shorter."""
    n = len(tour)
    start = _wrapped(places[a] + 1, n)
    a2 = tour[start]
    for k in range(nearest.shape[1]):
        b2 = nearest[a, k]
        if d[a, b2] >= d[a, a2]:
            break
        b = tour[places[b2] - 1]
        first = _wrapped(places[b2] - start + n, n)  # how many cities the first segment has
        for j in range(nearest.shape[1]):
            c2 = nearest[b, j]
            added, removed = d[a, b2] + d[b, c2], d[a, a2] + d[b, b2]
            if added >= removed:
                break
            c, both = tour[places[c2] - 1], _wrapped(places[c2] - start + n, n)
            if both > first and added + d[c, a2] < ROUNDING * (removed + d[c, c2]):
                _reverse(tour, places, start, first)
                _reverse(tour, places, start + first, both - first)
                _reverse(tour, places, start, both)
                for city in (a, a2, b, b2, c, c2):
                    is_waiting[city] = True
                return True
    return False


def _reverse(tour: np.ndarray, places: np.ndarray, start: int, count: int) -> None:
    for k in range(count // 2):
        i, j = _wrapped(start + k, len(tour)), _wrapped(start + count - 1 - k, len(tour))
        tour[i], tour[j] = tour[j], tour[i]
        places[tour[i]], places[tour[j]] = i, j


def _wrapped(place: int, n: int) -> int:
    """place % n for a place below 2n, without a slow division."""
    return place - n if place >= n else place
