"""The knapsack and the tour as quadratic energies, for a network of units that are 0 or 1."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kancil.evolution.knapsack import Knapsack
from kancil.evolution.problems import Problem
from kancil.evolution.tours import Tour

MOST_UNITS = 3_600
# In units of a usual gain or distance. They were chosen on random problems.
PENALTY, HEAT, TOUR_PENALTY, TOUR_HEAT, TOUR_WARMTH = 0.3, 1.0, 1.5, 0.6, 4.0


class Network(NamedTuple):
    """E = -1/2 x W x - b x."""

    weights: np.ndarray  # symmetric, with 0 on the diagonal
    biases: np.ndarray
    temperature: float = 1.0  # at which cooling begins
    read: Callable[[np.ndarray], np.ndarray] = np.asarray  # from states to the problem's genomes
    warmth: float = 1.0  # it freezes at this multiple of a machine's usual last temperature


def network_for(problem: Problem) -> Network:
    if not isinstance(problem, Knapsack | Tour):
        raise ValueError("The machines need a quadratic energy, so they take a knapsack or a tour.")
    units = problem.n_bits if isinstance(problem, Knapsack) else problem.n_items**2
    if units > MOST_UNITS:
        raise ValueError(
            f"{problem.name} needs {units:,} units, and a machine has at most {MOST_UNITS:,}."
        )
    return _packing(problem) if isinstance(problem, Knapsack) else _touring(problem)


def _packing(knapsack: Knapsack) -> Network:
    """E = -profit + price × load + penalty × (load - capacity)², with a unit for each item.

    The price is the profit / weight of the first item that greedy packing leaves out.
    """
    profits, weights = knapsack.profits, knapsack.weights
    order = np.argsort(np.arctan2(weights, profits))
    capacity = min(knapsack.capacity, weights.sum())
    left_out = order[weights[order].cumsum() > knapsack.capacity]
    price = profits[left_out[0]] / weights[left_out[0]] if len(left_out) else 0.0
    gains = np.where(weights > capacity, -profits.sum(), profits - price * weights)
    usual_gain = (
        float(np.abs(profits - price * weights).mean() + profits.mean() / len(profits)) or 1.0
    )
    penalty = PENALTY * usual_gain / (np.mean(weights**2) or 1.0)
    links = -2 * penalty * np.outer(weights, weights)
    np.fill_diagonal(links, 0)  # x² is x, so that part is in the biases
    return Network(links, gains + penalty * weights * (2 * capacity - weights), HEAT * usual_gain)


def _touring(tour: Tour) -> Network:
    """Hopfield and Tank's (1985): a unit for each city and place in the tour.

    E = length + penalty × the squared excess of each city's units, and of each place's, over one.
    """
    n, one = tour.n_items, np.eye(tour.n_items)
    nearest = np.sort(tour.distances, axis=1)[:, 1 : 2 + n // 3]
    penalty = TOUR_PENALTY * float(nearest.mean()) or 1.0
    steps = np.kron(tour.distances, np.roll(one, 1, axis=1))
    clashes = np.kron(one, 1 - one) + np.kron(1 - one, one)

    def read(states: np.ndarray) -> np.ndarray:
        """Cities in the order of their first places. One without a place comes first."""
        return states.reshape(-1, n, n).argmax(axis=2).argsort(axis=1, kind="stable")

    return Network(
        -steps - steps.T - 2 * penalty * clashes,
        np.full(n * n, 2 * penalty),
        TOUR_HEAT * penalty,
        read,
        TOUR_WARMTH,
    )
