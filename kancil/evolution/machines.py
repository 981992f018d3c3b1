"""The Boltzmann, Gaussian and Cauchy machines: one stochastic network, with three kinds of noise.

Units are 0 or 1, and the energy is E = -1/2 x W x - b x. A unit that is picked turns on if its
net input plus noise is above 0. The noise shrinks with the temperature, and the energy falls.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from kancil.checks import number, one_of, whole_number
from kancil.evolution.algorithm import EVALUATIONS, Generation, Result
from kancil.evolution.energies import Network, network_for
from kancil.evolution.genomes import Bits
from kancil.evolution.problems import Problem
from kancil.jit import kernel

STATES_AT_ONCE = 200

# The temperature as a share of the first, after a share `done` of a run that ends at `last`.
COOLINGS: dict[str, Callable[[np.ndarray, float], np.ndarray]] = {
    "geometric": lambda done, last: last**done,
    "logarithmic": lambda done, last: (
        1 / (1 + (1 / last - 1) * np.log1p(99 * done) / math.log(100))
    ),
    "hyperbolic": lambda done, last: 1 / (1 + (1 / last - 1) * done),
}


class Machine(NamedTuple):
    noise: Callable[[Generator, tuple[int, int]], np.ndarray]  # at temperature 1
    cooling: str
    coldest: float  # the last temperature, as a share of the first


MACHINES = {
    # P(on) = 1 / (1 + exp(-net / T)). Ackley, Hinton and Sejnowski (1985)
    "boltzmann": Machine(lambda rng, size: rng.logistic(size=size), "logarithmic", 0.1),
    # With this deviation, P(on) has the same slope at 0. Akiyama and others (1989)
    "gaussian": Machine(
        lambda rng, size: rng.normal(0, math.sqrt(8 / math.pi), size), "hyperbolic", 0.1
    ),
    # P(on) = 1/2 + arctan(net / T) / pi. Szu and Hartley (1987)
    "cauchy": Machine(lambda rng, size: rng.standard_cauchy(size), "hyperbolic", 0.002),
}


def sample(
    network: Network,
    state: np.ndarray,
    method: str,
    temperatures: np.ndarray,
    updates: int,
    rng: Generator,
) -> np.ndarray:
    """At each temperature, update so many random units of `state`, and note it."""
    shape = len(temperatures), updates
    noise, units = (
        temperatures[:, None] * MACHINES[method].noise(rng, shape),
        rng.integers(len(state), size=shape),
    )
    states = np.empty((len(temperatures), len(state)), dtype=bool)
    _update(network.weights, network.weights @ state + network.biases, state, units, noise, states)
    return states


@kernel
def _update(
    weights: np.ndarray,
    net: np.ndarray,
    state: np.ndarray,
    units: np.ndarray,
    noise: np.ndarray,
    states: np.ndarray,
) -> None:
    for row in range(len(units)):
        for turn in range(units.shape[1]):
            unit = units[row, turn]
            is_on = net[unit] + noise[row, turn] > 0
            if is_on != state[unit]:
                state[unit], change = is_on, 1.0 if is_on else -1.0
                for other in range(len(net)):
                    net[other] += change * weights[unit, other]
        for unit in range(len(state)):
            states[row, unit] = state[unit]


def anneal(
    problem: Problem,
    method: str = "boltzmann",
    *,
    evaluations: int = EVALUATIONS,
    target: float | None = None,
    cooling: str | None = None,
    temperature: float = 1.0,
    seed: int | None = None,
) -> Result:
    """Cool a machine on a knapsack or a tour, and keep the best solution that it passes.

    One evaluation is an update of as many units as a genome has genes, and then one look at the
    fitness. `temperature` is the first one, as a multiple of the usual.
    """
    machine = MACHINES[one_of("method", method, MACHINES)]
    cool = COOLINGS[one_of("cooling", cooling or machine.cooling, COOLINGS)]
    network, budget = network_for(problem), whole_number("evaluations", evaluations, 1)
    first = network.temperature * number("temperature", temperature, 1e-9)
    target = math.inf if target is None else number("target", target)
    rng = np.random.default_rng(None if seed is None else whole_number("seed", seed))
    state, history = np.zeros(len(network.biases), dtype=bool), list[Generation]()
    best = network.read(state[None])[0]
    best_fitness, spent = float(problem(best[None])[0]), 0
    while spent < budget and (best_fitness < target or not history):
        done = np.arange(spent, spent := min(spent + STATES_AT_ONCE, budget)) / budget
        states = sample(
            network,
            state,
            method,
            first * cool(done, machine.coldest * network.warmth),
            len(best),
            rng,
        )
        fitness = problem(genomes := network.read(states))
        if fitness.max() > best_fitness:
            best, best_fitness = genomes[fitness.argmax()].copy(), float(fitness.max())
        spread = Bits(len(state)).diversity(states)
        history.append(
            Generation(len(history), spent, float(fitness.max()), float(fitness.mean()), spread)
        )
    return Result(
        best, best_fitness, spent, "target" if best_fitness >= target else "evaluations", history
    )
