"""Whole `kancil compare` commands, start-up and files included, beside the release.

They use two workers unless they say otherwise. Memory is the peak of the main process, which holds
the results. The value is the mean over all the agents and seeds. Each time is a mean: of two turns
of the release, and of six of Kancil before, between and after them.
"""

from timing import print_table  # isort: skip

import tempfile
import time

import numpy as np
import pandas as pd
from release import ROOT, released, run_in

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


def measure(line, version=ROOT):
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        peak = run_in(
            version, COMMAND.format(arguments=["compare", *line.split(), "--out", folder])
        )
        seconds = time.perf_counter() - began
        return seconds, peak, pd.read_csv(f"{folder}/summary.csv").value.mean()


def beside(release, line):
    for version in (release, ROOT):
        measure(f"{line} --seeds 1 --steps 100", version)  # warms the compile cache
    turns = [ROOT, ROOT, release] * 2 + [ROOT, ROOT]
    figures = np.array([measure(line, each) for each in turns])
    is_old = np.array([each == release for each in turns])
    (then, _, old_value), (now, peak, value) = figures[is_old].mean(0), figures[~is_old].mean(0)
    times = f"{then:.1f}", f"{now:.1f}", f"{then / now:.1f}×"
    return f"`{line}`", *times, f"{peak:.0f}", f"{old_value:.5g}", f"{value:.5g}"


if __name__ == "__main__":
    with released() as release:
        rows = [beside(release, line) for line in LINES]
    header = ["Study", "Release s", "Kancil s", "Ratio", "Peak MB", "Release's value", "Value"]
    print_table("Studies", header, rows)
    one, two = (measure(f"Taxi-v4 --seeds 30 --steps 10000000 --workers {n}")[0] for n in (1, 2))
    print_table(
        "Two agents × 30 seeds × 10M steps on Taxi",
        ["Workers", "Seconds", "Speed-up"],
        [(1, f"{one:.1f}", ""), (2, f"{two:.1f}", f"{one / two:.2f}×")],
    )
