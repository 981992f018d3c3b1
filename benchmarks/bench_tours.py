"""The genetic algorithm on random tours, beside pymoo.

Both get 20,000 evaluations of one batched fitness, order crossover and inversion. pymoo runs as its
manual's example does, with a population of 20 and no duplicates, and with 100 too. The gap
is from the exact optimum for 15 cities, and otherwise from Held and Karp's lower bound.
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

EVALUATIONS, SEEDS, SIZES = 20_000, 6, (15, 50, 100)


class Length(Problem):
    def __init__(self, tour):
        super().__init__(n_var=tour.n_items, n_obj=1, xl=0, xu=tour.n_items - 1, vtype=int)
        self.tour = tour

    def _evaluate(self, x, out, *_, **__):
        out["F"] = -self.tour(x.astype(int))


def by_pymoo(population, tour, seed):
    operators = PermutationRandomSampling(), OrderCrossover(), InversionMutation()
    method = GA(
        population, **dict(zip(("sampling", "crossover", "mutation"), operators, strict=True))
    )
    return -minimize(Length(tour), method, ("n_eval", EVALUATIONS), seed=seed).F[0]


def by_kancil(tour, seed):
    return evolve(tour, evaluations=EVALUATIONS, seed=seed).best_fitness


if __name__ == "__main__":
    tours = [[make_problem("tour", size, 200 + seed) for seed in range(SEEDS)] for size in SIZES]
    bounds = np.array([[tour.optimum or tour.upper_bound for tour in row] for row in tours])
    methods = {"Kancil": by_kancil} | {f"pymoo, {n}": partial(by_pymoo, n) for n in (20, 100)}
    gaps, speeds = {}, {}
    for name, run in methods.items():
        began = time.perf_counter()
        found = np.array([[run(tour, seed) for seed, tour in enumerate(row)] for row in tours])
        speeds[name] = found.size * EVALUATIONS / (time.perf_counter() - began)
        gaps[name] = (found / bounds - 1).mean(axis=1)
    peer = max(speed for name, speed in speeds.items() if name != "Kancil")
    print_table(
        f"Tours: the mean gap over {SEEDS} problems of each size",
        [
            "Library",
            *(f"{size} cities" for size in SIZES),
            "Evaluations/s",
            "Against the faster pymoo",
        ],
        [
            (name, *(f"{gap:.1%}" for gap in gaps[name]), f"{speed:,.0f}", f"{speed / peer:.1f}×")
            for name, speed in speeds.items()
        ],
    )
