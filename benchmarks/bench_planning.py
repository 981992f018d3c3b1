"""`solve` beside QuantEcon's DiscreteDP, both within 1e-6 of the optimal values.

Each timing has a process of its own, whose peak memory includes the model. Building the model and
compiling are not timed. Needs the `bench` extra, and Linux or macOS for the memory figures.
"""

from timing import best_seconds, print_table  # isort: skip

import math
import multiprocessing
import resource
import sys

import gymnasium as gym
import numpy as np
from scipy import sparse

from kancil.envs import generate_maze
from kancil.planning import MDP, solve

TOLERANCE = 1e-6
METHODS = ("modified_policy_iteration", "value_iteration", "policy_iteration")


def slippery_maze(side):
    maze = generate_maze(side, side, walls=0.25, seed=0)
    return MDP.from_env(gym.make("kancil/Maze-v0", maze=maze, slip=0.2))


def random_mdp(n_states, n_actions=4, successors=10):
    rng = np.random.default_rng(0)
    rows = np.repeat(np.arange(n_states), successors)
    transitions = []
    for _ in range(n_actions):
        chances = rng.dirichlet(np.ones(successors), n_states).ravel()
        places = rows, rng.integers(n_states, size=len(rows))
        transitions.append(sparse.csr_array((chances, places), shape=(n_states, n_states)))
    return MDP.from_arrays(transitions, rng.random((n_states, n_actions)))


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


def measure(pipe, build, size, gamma, repeats, method):
    def prepare(mdp):
        return quantecon_solver(mdp, gamma, method) if method else kancil_solver(mdp, gamma)

    # Compile first. QuantEcon's policy iteration can flip between a maze's tied actions for ever.
    prepare(random_mdp(60) if method else build(60))()
    work, answer = prepare(build(size)), {}
    pipe.send("ready")
    seconds = best_seconds(lambda: answer.update(values=work()), repeats)
    unit = 1 if sys.platform == "darwin" else 1024
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
    pipe.send((seconds, megabytes, answer["values"]))


def run(build, size, gamma, repeats, method=None, to_beat=math.inf):
    """Seconds, peak megabytes and values; None if it is clearly slower than `to_beat` seconds."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    job = theirs, build, size, gamma, repeats, method
    process = context.Process(target=measure, args=job, daemon=True)
    process.start()
    theirs.close()
    ours.recv()
    finished = ours.poll(None if to_beat == math.inf else 1.5 * repeats * to_beat + 1)
    result = ours.recv() if finished else None
    process.terminate()
    process.join()
    return result


def compare(name, build, size, gamma, repeats, methods):
    """A row of the table, and QuantEcon's fastest method."""
    seconds, megabytes, values = run(build, size, gamma, repeats)
    fastest, peer = None, (math.inf,)
    for method in methods:
        result = run(build, size, gamma, repeats, method, to_beat=peer[0])
        if result and result[0] < peer[0]:
            fastest, peer = method, result
    difference = np.abs(values - peer[2]).max()
    assert difference <= 2 * TOLERANCE, f"{name}: the answers differ by {difference}"
    row = [name, gamma, f"{seconds:.3g}", f"{peer[0]:.3g}", fastest.replace("_", " ")]
    return [*row, f"{peer[0] / seconds:.1f}×", f"{megabytes:.0f}", f"{peer[1]:.0f}"], fastest


def main():
    tangle, _ = compare("Random, 50,000 states", random_mdp, 50_000, 0.99, 15, METHODS)
    small, fastest = compare("Maze, 300 × 300", slippery_maze, 300, 0.999, 15, METHODS)
    # Racing every method here would take many minutes, so the smaller maze picks one.
    large, _ = compare("Maze, 1,000 × 1,000", slippery_maze, 1000, 0.999, 1, [fastest])
    header = ["Problem", "Gamma", "Kancil s", "QuantEcon s", "Its fastest method", "Ratio"]
    header += ["Kancil peak MB", "QuantEcon peak MB"]
    print_table("Planning", header, [small, large, tangle])


if __name__ == "__main__":
    main()
