"""`solve` beside QuantEcon's DiscreteDP, both within 1e-6 of the optimal values.

Times are the CPU's, and leave out building the model and compiling. QuantEcon is given its own form
of the model, with expected rewards and merged next states; Kancil's time includes making its own.
In the perishable goods, three outcomes in five repeat a next state, and Kancil does not merge them.
A ratio below 1 means that QuantEcon wins. Each timing has a process of its own, whose peak memory
includes the model. The models are in `benchmarks/planning_models.py`. Needs the `bench` extra, and
Linux or macOS.
"""

from timing import print_table  # isort: skip

import math
import multiprocessing
import resource
import signal
import sys
import time
from functools import partial
from statistics import geometric_mean

import gymnasium as gym
import numpy as np
import planning_models as models
from scipy import sparse

from kancil.envs import generate_maze
from kancil.planning import MDP, average_reward, evaluate_policy, solve

TOLERANCE = 1e-6
METHODS = ("modified_policy_iteration", "value_iteration", "policy_iteration")
SLOW_MIXING = {
    "Three queues in a line, 15,625 states": partial(models.tandem_queues, 25, 3),
    "Two queues in a line, 40,000 states": partial(models.tandem_queues, 200, 2),
    "A band, 20,000 states": partial(models.banded, 20_000),
    "Engine replacement, 20,000 states": partial(models.replacement, 20_000),
    "A forest, 1,000,000 states": partial(models.forest, 1_000_000),
}
OTHER_SHAPES = {
    "Routing to three queues, 29,791 states": partial(models.routing, 30, 3),
    "Savings, 1,500 states and 300 actions": partial(models.savings, 300),
    "Perishable goods, 14,641 states": partial(models.perishable, 3, 2),
    "Perishable goods, 161,051 states": partial(models.perishable, 4, 2),
    "2,000 periods, 100,000 states": partial(models.layered, 2000, 50),
}


def slippery_maze(side):
    maze = generate_maze(side, side, walls=0.25, seed=0)
    return MDP.from_env(gym.make("kancil/Maze-v0", maze=maze, slip=0.2))


def kancil_solver(mdp, gamma):
    return lambda: solve(mdp, gamma, tolerance=TOLERANCE).values[~mdp.terminal]


def quantecon_solver(mdp, gamma, method):
    """The model in QuantEcon's sparse form: walls left out, one absorbing state for the end."""
    from quantecon.markov import DiscreteDP

    offsets, next_states, chances, rewards, terminated = mdp.outcomes
    end = np.count_nonzero(~mdp.terminal)
    numbers = np.where(mdp.terminal, end, np.cumsum(~mdp.terminal) - 1)
    targets = np.where(terminated, end, numbers[next_states])
    pairs = np.flatnonzero(mdp.legal)
    shape = mdp.legal.size, end + 1
    moves = sparse.csr_matrix((chances, targets, offsets), shape=shape)[pairs]
    moves = sparse.vstack([moves, sparse.csr_matrix(([1.0], ([0], [end])))], format="csr")
    moves.sum_duplicates()
    expected = np.append(np.add.reduceat(chances * rewards, offsets[pairs]), 0)
    states, actions = np.append(numbers[pairs // mdp.n_actions], end), pairs % mdp.n_actions
    if not (targets == end).any():  # an unused state would spoil QuantEcon's stopping rule
        model = DiscreteDP(expected[:-1], moves[:-1, :-1], gamma, states[:-1], actions)
    else:
        model = DiscreteDP(expected, moves, gamma, states, np.append(actions, 0))
    # QuantEcon's values are within epsilon / 2.
    return lambda: model.solve(method, epsilon=2 * TOLERANCE, max_iter=10**6).v[:end]


def warm_up(method):
    """Load the compiled code."""
    if method:  # QuantEcon's policy iteration can flip between a maze's tied actions for ever
        quantecon_solver(models.random_mdp(60), 0.9, method)()
    else:
        for mdp in (slippery_maze(60), models.banded(3000), models.layered(60, 60)):
            kancil_solver(mdp, 0.99)()


def measure(pipe, build, gamma, repeats, method, to_beat):
    warm_up(method)
    work = quantecon_solver(build(), gamma, method) if method else kancil_solver(build(), gamma)
    timings = []
    for _ in range(repeats):
        if to_beat < math.inf:  # this much CPU time ends the process
            signal.setitimer(signal.ITIMER_PROF, 1.3 * to_beat + 0.02)
        began = time.process_time()
        values = work()
        timings.append(time.process_time() - began)
    signal.setitimer(signal.ITIMER_PROF, 0)
    unit = 1 if sys.platform == "darwin" else 1024
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
    pipe.send((min(timings), megabytes, values))


def run(context, build, gamma, repeats, method=None, to_beat=math.inf):
    """Seconds, peak megabytes and values; None if it is clearly slower than `to_beat` seconds."""
    ours, theirs = context.Pipe()
    job = theirs, build, gamma, repeats, method, to_beat
    process = context.Process(target=measure, args=job, daemon=True)
    process.start()
    theirs.close()
    try:
        return ours.recv()
    except EOFError:
        process.join()
        assert process.exitcode == -signal.SIGPROF, "the timing failed"
        return None


def compare(context, name, build, gamma, repeats, methods=METHODS):
    """A row of the table, QuantEcon's fastest method, and the ratio of the times."""
    seconds, megabytes, values = run(context, build, gamma, repeats)
    fastest, peer = None, (math.inf,)
    for method in methods:
        result = run(context, build, gamma, repeats, method, to_beat=peer[0])
        if result and result[0] < peer[0]:
            fastest, peer = method, result
    difference, ratio = np.abs(values - peer[2]).max(), peer[0] / seconds
    assert difference <= 2 * TOLERANCE, f"{name}: the answers differ by {difference}"
    row = [name, gamma, f"{seconds:.3g}", f"{peer[0]:.3g}", fastest.replace("_", " ")]
    return [*row, f"{ratio:.1f}×", f"{megabytes:.0f}", f"{peer[1]:.0f}"], fastest, ratio


def long_run(name, build):
    mdp, began = build(), time.process_time()
    best, found = average_reward(mdp), time.process_time()
    evaluate_policy(mdp, best.policy, 0.999)
    return (
        name,
        f"{found - began:.2f}",
        f"{best.error_bound:.0e}",
        f"{time.process_time() - found:.2f}",
    )


def main():
    header = ["Problem", "Gamma", "Kancil s", "QuantEcon s", "Its fastest method", "Ratio"]
    fresh = partial(compare, multiprocessing.get_context("spawn"))
    tangle, *_ = fresh("Random, 50,000 states", partial(models.random_mdp, 50_000), 0.99, 5)
    small, fastest, _ = fresh("Maze, 300 × 300", partial(slippery_maze, 300), 0.999, 3)
    # Racing every method here would take many minutes, so the smaller maze picks one.
    large, *_ = fresh("Maze, 1,000 × 1,000", partial(slippery_maze, 1000), 0.999, 1, [fastest])
    memory = ["Kancil peak MB", "QuantEcon peak MB"]
    print_table("Planning", header + memory, [small, large, tangle])

    # Forked processes start at once, but their memory includes both libraries.
    for method in (None, *METHODS):
        warm_up(method)
    forked = partial(compare, multiprocessing.get_context("fork"))
    results = [forked(*model, gamma, 2) for model in SLOW_MIXING.items() for gamma in (0.99, 0.999)]
    mean = ["Geometric mean", *[""] * 4, f"{geometric_mean(each[2] for each in results):.1f}×"]
    print_table("States that mix slowly", header, [*(row[:6] for row, *_ in results), mean])
    rows = [forked(*model, 0.99, 2)[0][:6] for model in OTHER_SHAPES.items()]
    print_table("Other shapes", header, rows)
    print_table(
        "The best average reward, which QuantEcon does not offer, and its policy's values at 0.999",
        ["Problem", "`average_reward` s", "Its error bound", "`evaluate_policy` s"],
        [long_run(*model) for model in SLOW_MIXING.items()],
    )


if __name__ == "__main__":
    main()
