"""The genetic algorithm on random tours, beside pymoo.

Each run gets 20,000 evaluations of one batched fitness, order crossover and inversion. Kancil's
default also shortens every child by local search, whose work is in the seconds but not in the
evaluations. pymoo has no local search, so its like is `--no-repair`. It runs as its manual's
example does, with a population of 20 and no duplicates. The gap is from the exact optimum for 15
cities, and otherwise from Held and Karp's lower bound. Seconds are CPU time, after compiling.

The second table has one synthetic problem of each of five other kinds. Its gap is from a lower
bound too, which is weakest for cities on lines and for one-way roads.
"""

from timing import print_table  # isort: skip

import time
from functools import partial

import numpy as np
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.core.problem import Problem
from pymoo.operators.crossover.ox import OrderCrossover
from pymoo.operators.mutation.inversion import InversionMutation
from pymoo.operators.sampling.rnd import PermutationRandomSampling
from pymoo.optimize import minimize

from kancil.evolution import evolve, make_problem
from kancil.evolution.tours import Tour, straight_distances

EVALUATIONS, SEEDS, SIZES = 20_000, 3, (15, 100, 500)


class Length(Problem):
    def __init__(self, tour):
        super().__init__(n_var=tour.n_items, n_obj=1, xl=0, xu=tour.n_items - 1, vtype=int)
        self.tour = tour

    def _evaluate(self, x, out, *_, **__):
        out["F"] = -self.tour(x.astype(int))


def by_pymoo(tour, seed):
    operators = PermutationRandomSampling(), OrderCrossover(), InversionMutation()
    method = GA(20, **dict(zip(("sampling", "crossover", "mutation"), operators, strict=True)))
    return -minimize(Length(tour), method, ("n_eval", EVALUATIONS), seed=seed).F[0]


def by_kancil(tour, seed, repair=None):
    return evolve(tour, evaluations=EVALUATIONS, seed=seed, repair=repair).best_fitness


def measure(run, tours):
    """The mean gap, and the mean CPU seconds of a run."""
    bounds = np.array([tour.optimum or tour.upper_bound for tour in tours])
    began = time.process_time()
    found = [run(tour, seed) for seed, tour in enumerate(tours)]
    return (found / bounds - 1).mean(), (time.process_time() - began) / len(tours)


def other_kinds(n):
    rng = np.random.default_rng(200)
    centres, chance = rng.random((n // 25, 2)).repeat(25, axis=0), rng.random((n, n))
    on_lines = centres + np.outer(np.arange(n) % 25, [0.001, 0])
    return {
        "Clusters": straight_distances(centres + rng.normal(0, 0.005, (n, 2))),
        "Holes to drill, on short lines": straight_distances(on_lines),
        "Random distances": np.triu(chance) + np.triu(chance).T,
        "Random distances that differ by direction": chance,
        "One-way roads, up to 40% longer": straight_distances(rng.random((n, 2)))
        * (1 + 0.4 * chance),
    }


if __name__ == "__main__":
    evolve(make_problem("tour"), generations=1)  # compiles the local search
    problems = [[make_problem("tour", size, 200 + seed) for seed in range(SEEDS)] for size in SIZES]
    methods = {
        "Kancil": by_kancil,
        "Kancil, `--no-repair`": partial(by_kancil, repair=False),
        "pymoo": by_pymoo,
    }
    results = {name: [measure(run, tours) for tours in problems] for name, run in methods.items()}
    seconds = {name: sum(each for _, each in row) for name, row in results.items()}
    print_table(
        f"Tours: the mean gap and the seconds of a run, over {SEEDS} problems of each size",
        ["Library", *(f"{size} cities" for size in SIZES), "Speed against pymoo"],
        [
            (
                name,
                *(f"{gap:.1%} in {each:.2f} s" for gap, each in row),
                f"{seconds['pymoo'] / seconds[name]:.1f}×",
            )
            for name, row in results.items()
        ],
    )
    kinds = {name: measure(by_kancil, [Tour(each)]) for name, each in other_kinds(500).items()}
    print_table(
        "Other kinds of 500 cities, with Kancil's defaults",
        ["Kind", "Gap", "Seconds"],
        [(name, f"{gap:.1%}", f"{each:.1f}") for name, (gap, each) in kinds.items()],
    )
