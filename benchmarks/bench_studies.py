"""Whole `kancil compare` commands, start-up and files included.

They use two workers unless they say otherwise. Memory is the peak of the main process, which holds
the results. The value is the mean over all the agents and seeds. Each time is the mean of six runs.

The last table is of `kancil.compare` with one worker, in CPU time. It sets a default run, which has
20 exact scores, against `learn` alone.
"""

from timing import ROOT, print_table, run_in  # isort: skip

import tempfile
import time
import timeit

import gymnasium as gym
import numpy as np
import pandas as pd

import kancil
from kancil.agents import QLearning

COMMAND = """
import atexit, io, resource, runpy, sys
atexit.register(lambda: print(resource.getrusage(0).ru_maxrss / 1024, file=sys.__stdout__))
sys.argv[1:], sys.stdout = {arguments!r}, io.StringIO()
runpy.run_module("kancil", run_name="__main__")
"""
LINES = (
    "classic --seeds 5000 --steps 5000 --checkpoints 4",
    "kancil/Beasiswa-v0 --agents bandit,linucb,logistic-thompson --seeds 30",
    "MountainCar-v0 --agents sarsa-lambda,q-learning --seeds 30",
)


def measure(line):
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        peak = run_in(ROOT, COMMAND.format(arguments=["compare", *line.split(), "--out", folder]))
        seconds = time.perf_counter() - began
        return seconds, peak, pd.read_csv(f"{folder}/summary.csv").value.mean()


def row(line):
    measure(f"{line} --seeds 1 --steps 100")  # warms the compile cache
    seconds, peak, value = np.mean([measure(line) for _ in range(6)], axis=0)
    return f"`{line}`", f"{seconds:.1f}", f"{peak:.0f}", f"{value:.5g}"


def against_learning(seeds=100):
    env = gym.make("Taxi-v4")

    def learning():
        agent = QLearning(env, seed=0).learn(0)
        began = time.process_time()
        agent.learn(100_000)
        return time.process_time() - began

    def study():
        kancil.compare(env, ["q-learning"], seeds=seeds, workers=1)

    run = min(timeit.repeat(study, timer=time.process_time, number=1, repeat=3)) / seeds
    alone = np.median([learning() for _ in range(30)])
    print_table(
        "A default run of Q-learning on Taxi",
        ["In a study, ms", "Learning alone, ms", "Ratio"],
        [(f"{1000 * run:.1f}", f"{1000 * alone:.1f}", f"{run / alone:.1f}×")],
    )


if __name__ == "__main__":
    print_table("Studies", ["Study", "Seconds", "Peak MB", "Value"], [row(line) for line in LINES])
    one, two = (measure(f"Taxi-v4 --seeds 30 --steps 10000000 --workers {n}")[0] for n in (1, 2))
    print_table(
        "Two agents × 30 seeds × 10M steps on Taxi",
        ["Workers", "Seconds", "Speed-up"],
        [(1, f"{one:.1f}", ""), (2, f"{two:.1f}", f"{one / two:.2f}×")],
    )
    against_learning()
