"""Models of a thesis's size, found from plain code and solved, with default settings.

The environments are synthetic, and are in `tests/large.py`. "Against `step`" compares building with
calling the plain `step` once for each outcome of the model, at the speed of random play in the same
process. "Start to end" also counts starting Python and solving at gamma 0.99. Times are CPU time.

The largest models depend on how quickly a machine gives out fresh memory. On one virtual machine,
the same code took between 29 and 70 seconds for the second row.
"""

from timing import ROOT, print_table, run_in  # isort: skip

MEASURE = """
import json, resource, sys, time
sys.path.append({tests!r})
import kancil, large, numpy as np
from kancil.planning import MDP
clock, env = time.process_time, large.{env}
MDP.from_env(large.Grid(2))
began = clock(); mdp = MDP.from_env(env); building = clock() - began
optimum = kancil.solve(env, gamma=0.99).value
whole, peak = clock(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
env.reset(seed=0); env.action_space.seed(0)
actions = [env.action_space.sample() for _ in range(10_000)]
began = clock()
for action in actions:
    if env.step(action)[2]: env.reset()
step = (clock() - began) / len(actions)
print(json.dumps([mdp.n_states, len(mdp.outcomes.rewards), building, step, whole, peak]))
"""
ENVIRONMENTS = {
    "Perishable goods, 3 days of life": "Perishable(3, 2)",
    "Perishable goods, 4 days of life": "Perishable(4, 2)",
    "Three queues": "Queues(3, 30)",
    "A grid of a million cells": "Grid(1000)",
    "Jack's car rental, with `poisson`": "Rental()",
    "Lost sales, in a deque": "Pipeline()",
    "Five machines, in a dict": "Workshop()",
    "Two reservoirs, in `int16`": "Reservoirs()",
    "Savings, with `round` and `log`": "Savings()",
    "Cat and mouse, in tuples": "Chase()",
}


def row(name, env):
    code = MEASURE.format(tests=str(ROOT / "tests"), env=env)
    states, outcomes, building, step, whole, peak = run_in(ROOT, code)
    figures = f"{building:.1f}", f"{step * outcomes / building:.1f}×", f"{whole:.1f}", f"{peak:.1f}"
    return name, f"{states:,}", f"{outcomes:,}", *figures


if __name__ == "__main__":
    header = ["Environment", "States", "Outcomes", "Building, s", "Against `step`"]
    rows = [row(*each) for each in ENVIRONMENTS.items()]
    print_table("Large models", [*header, "Start to end, s", "Peak GB"], rows)
