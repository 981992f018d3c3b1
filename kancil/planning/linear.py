"""Solving v = r + gamma P v for a chain that is discounted or sure to end."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from kancil.planning import sweeps
from kancil.planning.elimination import eliminate
from kancil.planning.errors import SolverFailedError
from kancil.planning.krylov import solve_roughly
from kancil.planning.sparse_model import EPSILON, SparseModel
from kancil.planning.wavefront import Wavefront

Solver = Callable[[np.ndarray], np.ndarray]
Method = Callable[[SparseModel], np.ndarray]

# Up to this many states, LU factors are cheap even if they fill in completely.
FEW_STATES = 1_000
# The condition number is about the expected number of moves. Past this, LU cannot be trusted.
MOST_MOVES = 1e11
REFINEMENTS = 6
# The iterations that BiCGStab may take for each digit, before other solvers have their turn.
PATIENCE = 40


def solve_chain(chain: SparseModel) -> np.ndarray:
    """The value of each state, accurate to about its last digit."""
    return ChainSolver(chain).values(chain.rewards)


class ChainSolver:
    """Solves one chain for any rewards, and keeps the method that worked, with its factors."""

    def __init__(self, chain: SparseModel) -> None:
        self._chain, self._order = chain, sweeps.successors_first(chain)
        self._untried = _methods(chain)
        self._method: Method | None = None

    def values(self, rewards: np.ndarray) -> np.ndarray:
        if not rewards.any():
            return np.zeros(len(rewards))
        chain = self._chain if rewards is self._chain.rewards else self._chain.with_rewards(rewards)
        if self._order is not None:
            return sweeps.acyclic_values(chain, self._order)
        # A value past 1e308 comes out as infinite, which callers check for.
        with np.errstate(all="ignore"):
            while True:
                self._method = self._method or next(self._untried)
                try:
                    return self._method(chain)
                except SolverFailedError:
                    self._method = None


def _methods(chain: SparseModel) -> Iterator[Method]:
    """From the quickest to the surest. Each is prepared only when its turn comes."""
    for solver in _sweeping_solvers(chain):
        yield partial(_checked, solver=solver)
    system = _system(chain)
    for solver in _solvers(system):
        yield partial(_refined, solver=solver)
    yield partial(_eliminated, order=_sparse_order(system))


def _sweeping_solvers(chain: SparseModel) -> Iterator[Solver]:
    """Those for large chains. Each soon gives up where it is slow, and none delays Ctrl-C."""
    if not sweeps.is_large(chain):
        return
    if chain.ends.any():
        yield Wavefront(chain).solve
    system = sweeps.Triangles(chain, chain.states)
    yield lambda right: solve_roughly(system, right, 1e-7, PATIENCE)


def _checked(chain: SparseModel, solver: Solver) -> np.ndarray:
    """Each equation must hold up to its own rounding, or a small value may be all error."""
    values = _refined(chain, solver)
    sizes = np.abs(chain.rewards) + np.abs(values) + chain.transitions @ np.abs(values)
    if not (np.abs(chain.advantages(values)[0]) <= 100 * EPSILON * sizes + 1e-280).all():
        raise SolverFailedError
    return values


def _system(chain: SparseModel) -> sparse.csc_array:
    """I - gamma P, with each row divided by its diagonal."""
    origins, targets = chain.origins, chain.transitions.indices
    moves = -chain.gamma * chain.transitions.data * (origins != targets) / chain.leaves[origins]
    diagonal = np.arange(chain.n_states, dtype=np.int32)
    places = np.concatenate((origins, diagonal)), np.concatenate((targets, diagonal))
    entries = np.concatenate((moves, np.ones(chain.n_states)))
    return sparse.csc_array((entries, places), shape=chain.transitions.shape)


def _solvers(system: sparse.csc_array) -> Iterator[Solver]:
    """Krylov iteration suits tangled chains, which mix fast; LU suits the rest."""

    def iterate(right: np.ndarray) -> np.ndarray:
        answer, failed = linalg.lgmres(system, right, rtol=1e-6, maxiter=30)
        if failed:
            raise SolverFailedError
        return answer

    if _fills_in(system):
        yield iterate
    try:
        factors = linalg.splu(system, diag_pivot_thresh=0, relax=1, panel_size=1)
    except RuntimeError:  # singular, to float64
        return
    yield factors.solve


def _fills_in(system: sparse.csc_array) -> bool:
    """Whether the chain is more tangled than a map, judged by its bandwidth."""
    n = system.shape[0]
    if n <= FEW_STATES or np.bincount(system.indices).max() <= 2:
        return False
    # A few hubs, such as the start that a cliff leads back to, cost LU little.
    degrees = np.diff(system.indptr)
    ordinary = degrees <= max(np.sqrt(n), np.partition(degrees, -20)[-20])
    graph = system[ordinary][:, ordinary]
    position = np.argsort(csgraph.reverse_cuthill_mckee(graph))
    rows, columns = graph.tocoo().coords
    return bool(np.abs(position[rows] - position[columns]).max() > FEW_STATES + 4 * np.sqrt(n))


def _refined(chain: SparseModel, solver: Solver) -> np.ndarray:
    """Solve, then solve again for the error that is left (iterative refinement)."""
    if (1 - chain.gamma) * MOST_MOVES < 1:
        moves = solver(np.ones(chain.n_states))
        if not (moves.min() > 0.5 and moves.max() < MOST_MOVES):
            raise SolverFailedError
    values = solver(chain.rewards / chain.leaves)
    for _ in range(REFINEMENTS):
        correction = solver(chain.advantages(values)[0] / chain.leaves)
        values += correction
        if np.abs(correction).max() <= 1000 * EPSILON * np.abs(values).max():
            break
    return values


def _eliminated(chain: SparseModel, order: np.ndarray) -> np.ndarray:
    chain, values = chain.renumbered(order), np.empty(len(order))
    moves, totals = chain.transitions, chain.rewards.astype(float)
    eliminate(moves.indptr, moves.indices, chain.gamma * moves.data, chain.stops, totals)
    values[order] = totals
    return values


def _sparse_order(system: sparse.csc_array) -> np.ndarray:
    """An order of elimination that adds few entries. SciPy gives it only along with factors."""
    regular = system + 2 * sparse.eye_array(system.shape[0], format="csc")
    return np.argsort(linalg.spilu(regular, drop_tol=1, relax=1, panel_size=1).perm_c)
