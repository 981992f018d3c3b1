"""The genetic algorithm on three published knapsacks, beside DEAP, PyGAD and pymoo.

All get 20,000 evaluations of one batched penalty fitness, and are scored by the best load that
fits among those. Kancil and pymoo run their defaults for bit strings. DEAP and PyGAD have none,
and get their manuals' operators with one mutated gene a child. Needs knapsack/*.kp in the folder
KANCIL_DATA.
"""

from timing import print_table  # isort: skip

import os
import random
import sys
import time
from pathlib import Path

import numpy as np
import pygad
from deap import algorithms, base, creator, tools
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.core.problem import Problem
from pymoo.operators.crossover.pntx import TwoPointCrossover
from pymoo.operators.mutation.bitflip import BitflipMutation
from pymoo.operators.sampling.rnd import BinaryRandomSampling
from pymoo.optimize import minimize

from kancil.evolution import evolve, make_problem

EVALUATIONS, SEEDS, PEER_POPULATION = 20_000, 8, 100
FILES = ("uncorrelated-100.kp", "weak-100.kp", "strong-100.kp")

creator.create("Fitness", base.Fitness, weights=(1.0,))
creator.create("Genome", list, fitness=creator.Fitness)


class Referee:
    """The fitness that all share. It counts evaluations, and keeps the best within the budget."""

    def __init__(self, knapsack):
        self.knapsack, self.genes = knapsack, knapsack.n_bits
        self.evaluations, self.best = 0, 0.0

    def __call__(self, population):
        fitness = self.knapsack(np.asarray(population))
        self.best = fitness[: max(EVALUATIONS - self.evaluations, 0)].max(initial=self.best)
        self.evaluations += len(fitness)
        return fitness

    @property
    def spent(self):
        return self.evaluations >= EVALUATIONS


def run_kancil(referee, seed):
    evolve(referee, n_bits=referee.genes, evaluations=EVALUATIONS, seed=seed)


def run_kancil_with_repair(referee, seed):
    repair = referee.knapsack.repair
    evolve(referee, n_bits=referee.genes, evaluations=EVALUATIONS, seed=seed, repair=repair)


def run_deap(referee, seed):
    """The loop of eaSimple, with a batched fitness and one elite."""
    random.seed(seed)
    toolbox = base.Toolbox()
    toolbox.register("mate", tools.cxTwoPoint)
    toolbox.register("mutate", tools.mutFlipBit, indpb=1 / referee.genes)
    toolbox.register("clone", creator.Genome)  # its default, deepcopy, is several times slower
    population = [
        creator.Genome(random.choices((0, 1), k=referee.genes)) for _ in range(PEER_POPULATION)
    ]
    while not referee.spent:
        new = [genome for genome in population if not genome.fitness.valid]
        for genome, fitness in zip(new, referee(new).tolist(), strict=True):
            genome.fitness.values = (fitness,)
        pool = tools.selTournament(population, PEER_POPULATION - 1, tournsize=3)
        population = tools.selBest(population, 1) + algorithms.varAnd(pool, toolbox, 0.9, 1.0)


def run_pygad(referee, seed):
    pygad.GA(
        num_generations=EVALUATIONS,
        on_generation=lambda _: "stop" if referee.spent else None,
        fitness_func=lambda _, genomes, indices: referee(genomes),
        fitness_batch_size=PEER_POPULATION,
        sol_per_pop=PEER_POPULATION,
        num_parents_mating=PEER_POPULATION // 2,
        num_genes=referee.genes,
        gene_type=int,
        gene_space=[0, 1],
        parent_selection_type="tournament",
        crossover_type="uniform",
        mutation_num_genes=1,
        random_seed=seed,
        suppress_warnings=True,
    ).run()


def run_pymoo(referee, seed):
    class Packing(Problem):
        def _evaluate(self, population, out, *args, **kwargs):
            out["F"] = -referee(population)

    algorithm = GA(
        pop_size=PEER_POPULATION,
        sampling=BinaryRandomSampling(),
        crossover=TwoPointCrossover(),
        mutation=BitflipMutation(),
        eliminate_duplicates=True,
    )
    problem = Packing(n_var=referee.genes, n_obj=1, xl=0, xu=1, vtype=bool)
    minimize(problem, algorithm, ("n_eval", EVALUATIONS), seed=seed)


def measure(run, knapsack):
    """The mean gap, and evaluations a second in the run least disturbed by other programs."""
    gaps, rates = [], []
    for seed in range(SEEDS):
        referee, began = Referee(knapsack), time.process_time()
        run(referee, seed)
        rates.append(referee.evaluations / (time.process_time() - began))
        gaps.append(1 - referee.best / knapsack.optimum)
    return np.mean(gaps), max(rates)


def main(folder):
    knapsacks = [make_problem(folder / name) for name in FILES]
    peers = {"pymoo": run_pymoo, "PyGAD": run_pygad, "DEAP": run_deap}
    runs = {"Kancil": run_kancil, "Kancil, with repair": run_kancil_with_repair} | peers
    gaps, rates = {}, {}
    for name, run in runs.items():
        gaps[name], each_rate = zip(*(measure(run, k) for k in knapsacks), strict=True)
        rates[name] = np.median(each_rate)
    fastest = max(rates[name] for name in peers)
    rows = [
        (name, *(f"{gap:.3%}" for gap in gaps[name]), f"{rate:,.0f}", f"{rate / fastest:.2f}×")
        for name, rate in rates.items()
    ]
    header = ["Library", *FILES, "Evaluations/s", "Against the fastest peer"]
    title = f"Knapsack: mean gap over {SEEDS} seeds, after {EVALUATIONS:,} evaluations"
    print_table(title, header, rows)


if __name__ == "__main__":
    if "KANCIL_DATA" not in os.environ:
        print("Skipped: set KANCIL_DATA to a folder with knapsack/*.kp.", file=sys.stderr)
    else:
        main(Path(os.environ["KANCIL_DATA"], "knapsack"))
