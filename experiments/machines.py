"""The Boltzmann, Gaussian and Cauchy machines beside the genetic algorithm, at equal cost.

Each gets the same number of evaluations, on random problems whose exact optimum is known. The
genetic algorithm does not repair its knapsacks here, as the machines have no such step.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from kancil.evaluation.scripts import new_figure, run_script, save_figure
from kancil.evolution import MACHINES, anneal, evolve, make_problem
from kancil.files import check_writable

SIZES = {"knapsack": 100, "tour": 15}


def gap(method, problem, evaluations, seed):
    if method == "genetic":
        result = evolve(problem, evaluations=evaluations, seed=seed, repair=False)
    else:
        result = anneal(problem, method, evaluations=evaluations, seed=seed)
    return 100 * (problem.optimum - result.best_fitness) / abs(problem.optimum)


def main(runs=10, evaluations=20_000, out=Path("runs/machines"), overwrite=False):
    picture, table = check_writable(out / "machines.png", overwrite), pd.DataFrame()
    figure, panels = new_figure(2)
    for axes, (name, size) in zip(panels, SIZES.items(), strict=True):
        problems = [make_problem(name, size, seed=100 + run) for run in range(runs)]
        for method in ("genetic", *MACHINES):
            gaps = [gap(method, each, evaluations, seed) for seed, each in enumerate(problems)]
            table.loc[method, name] = np.mean(gaps)
            axes.plot([method] * runs, gaps, "o", alpha=0.5)
        axes.set(title=f"A {name} of {size}", ylabel="Gap to the exact optimum, %")
    print("Mean gap to the exact optimum, %", table.round(3), sep="\n")
    save_figure(figure, picture, overwrite)
    return table


if __name__ == "__main__":
    run_script(main)
