"""The average reward of a task that goes on for ever (Puterman, chapters 8 and 9)."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kancil.models.mdp import MDP
from kancil.planning import graph, sweeps
from kancil.planning.bounds import optimal_values
from kancil.planning.errors import NotConvergedError
from kancil.planning.evaluation import checked_policy
from kancil.planning.inexact import krylov_policy_iteration
from kancil.planning.linear import ChainSolver
from kancil.planning.prepared import checked_tolerance
from kancil.planning.sparse_model import EPSILON, NO_ROW, SparseModel, action_table, policy_chain

MOST_ITERATIONS = 1_000
ROUNDING = 1e-11  # a smaller share of the rewards' size is no improvement
DISCOUNT_RATES = 0.1 ** np.arange(2, 11)  # 1 - gamma
NEARLY = 1e-5  # once the gain is known to this share of the rewards' range, the discount is dropped
MOST_SETBACKS = 100
# A reference state is guessed again if its round trip has more steps than this for each state.
LONGEST_TRIP, MOST_GUESSES = 1_000, 50


class LongRun(NamedTuple):
    """The best play in the long run.

    Attributes:
        gain: the best average reward of a step.
        bias: for each state, how much more than the gain is earned in all by starting there.
        policy: an action for each state.
        error_bound: neither the best gain nor the policy's own lies further from `gain`.
    """

    gain: float
    bias: np.ndarray
    policy: np.ndarray
    error_bound: float


def is_continuing(mdp: MDP) -> bool:
    """Whether no episode can terminate. A time limit may still cut it off."""
    return not action_table(mdp, 1.0).ends[mdp.reachable[mdp.legal.nonzero()[0]]].any()


def average_reward(mdp: MDP, *, tolerance: float = 1e-6) -> LongRun:
    """The best gain, by a vanishing discount and then Howard's policy iteration.

    After an ending, every step counts as 0.

    Raises:
        ValueError: the best gain differs between states that can be reached.
        NotConvergedError: float64 cannot reach the tolerance.
    """
    tolerance, table = checked_tolerance(tolerance), action_table(mdp, 1.0)
    with np.errstate(all="ignore"):  # a bias may overflow, and its bounds are then nan
        row_policy, gains, bias = _policy_iteration(
            table, _vanishing_discount(mdp, table, tolerance)
        )
        least, most = _gain_bounds(mdp, table, row_policy, bias)

    all_gains = np.append(gains[mdp.reachable], _gain_after_ending(mdp, table))
    if np.ptp(all_gains) > tolerance:
        raise ValueError(
            f"This model is multichain: the best average reward is {all_gains.min():.6g} from some "
            f"states and {all_gains.max():.6g} from others, so it has no single gain."
        )
    gain = mdp.start_value(gains)
    bound = float(np.nan_to_num(np.maximum(gain - least, most - gain), nan=np.inf))
    if bound > tolerance:
        raise NotConvergedError(f"The gain could be proven only to within {bound:.2g}.")
    actions = np.flatnonzero(mdp.legal)[row_policy] % mdp.n_actions
    return LongRun(gain, bias, np.where(row_policy == NO_ROW, 0, actions), bound)


def policy_gain(mdp: MDP, policy: ArrayLike) -> float:
    """The policy's average reward of a step, in the long run, from `mdp.start`."""
    chain = policy_chain(mdp, checked_policy(mdp, policy), 1.0)
    return mdp.start_value(_RoundTrips(chain).averages(chain.rewards))


def _vanishing_discount(mdp: MDP, table: SparseModel, tolerance: float) -> np.ndarray:
    """Nearly the best row policy: the optimal one, as gamma comes ever closer to 1.

    Without a discount, a poor policy may take 1e50 steps to leave a part of the model. Its bias is
    then too large to show what would be better.
    """
    values, center, width = np.zeros(table.n_states), 0.0, np.ptp(table.rewards)
    for rate in DISCOUNT_RATES:
        discounted = replace(table, gamma=1 - rate, rewards=table.rewards - center)
        values = _discounted_values(discounted, values, max(width / 100, tolerance) / rate)
        row_policy = table.best_rows(discounted.backup(values))
        if not _gain_after_ending(mdp, table):  # small values have small rounding errors
            highest = values[mdp.reachable].max()
            values, center = values - highest * table.acting, center + rate * highest
        least, most = _gain_bounds(mdp, table, row_policy, values)
        if (width := most - least) <= max(tolerance, NEARLY * np.ptp(table.rewards)):
            break
    return row_policy


def _discounted_values(table: SparseModel, guess: np.ndarray, tolerance: float) -> np.ndarray:
    if sweeps.is_large(table):
        for estimate in krylov_policy_iteration(table, guess, tolerance, MOST_SETBACKS):
            if estimate.seems_converged:
                return estimate.values
    return optimal_values(table, table.best_rows(table.backup(guess)), 0.0)


def _policy_iteration(table: SparseModel, row_policy: np.ndarray) -> tuple[np.ndarray, ...]:
    """The best policy, with its gains and its bias. It stops early if rounding hides the way."""
    noise = ROUNDING * np.abs(table.rewards).max()
    for _ in range(MOST_ITERATIONS):
        gains, bias = _gains_and_bias(table.chain(row_policy))
        if not EPSILON * np.abs(bias).max() <= np.abs(table.rewards).max():
            break
        onward = table.transitions @ gains
        keeps_gain = onward >= table.best(onward)[table.states] - noise
        worth = np.where(keeps_gain, table.backup(bias), -np.inf)
        is_better = table.best(worth) > worth[row_policy] + noise + ROUNDING * np.abs(bias)
        if not keeps_gain[row_policy[table.acting]].all():  # the gain comes first
            is_better = ~keeps_gain[row_policy]
        if not (is_better & table.acting).any():
            break
        row_policy = np.where(is_better & table.acting, table.best_rows(worth), row_policy)
    return row_policy, gains, bias


def _gain_bounds(
    mdp: MDP, table: SparseModel, row_policy: np.ndarray, bias: np.ndarray
) -> tuple[float, float]:
    """For any bias, the policy's gain and the best lie within the advantages (Odoni, 1969)."""
    (advantages, rounding), ended = table.advantages(bias), _gain_after_ending(mdp, table)
    least = np.append((advantages - rounding)[row_policy[mdp.reachable]], ended).min()
    most = np.append(table.best(advantages + rounding)[mdp.reachable], ended).max()
    left_out = 2 * mdp.lost * np.ptp(bias)
    return least - left_out, most + left_out


def _gain_after_ending(mdp: MDP, table: SparseModel) -> list[float]:
    may_end = table.ends[mdp.reachable[table.states]].any() or mdp.start[mdp.terminal].any()
    return [0.0] if may_end else []


def _gains_and_bias(chain: SparseModel) -> tuple[np.ndarray, np.ndarray]:
    trips = _RoundTrips(chain)
    gains = trips.averages(chain.rewards)
    relative = trips.total_until_reference(chain.rewards - gains)
    return gains, relative - trips.averages(relative)


class _RoundTrips:
    """A chain's trips from a reference state in each recurrent class, back to that state."""

    def __init__(self, chain: SparseModel) -> None:
        """A reference must be visited often, or a trip's totals are too large for float64."""
        self._moves, labels = chain.transitions, graph.components(chain)
        recurrent, visits = graph.recurrent(chain, labels), _early_visits(chain)
        for _ in range(MOST_GUESSES):
            self._is_reference = _most_visited(visits, labels) & recurrent
            self._until_reference = ChainSolver(chain.ending_at(self._is_reference))
            steps = self.total_until_reference(np.ones(chain.n_states))
            self._lengths = 1 + self._moves @ steps
            trips = np.bincount(labels, np.where(self._is_reference, self._lengths, 0))[labels]
            if (trips <= LONGEST_TRIP * chain.n_states).all():
                break
            # The busiest of n states is at least 1/(4n) of a round trip away from the reference.
            visits[steps < np.fmin(trips, 1e200) / (4 * chain.n_states)] = -1
        self._is_unichain = np.count_nonzero(self._is_reference) == 1 and not chain.ends.any()

    def averages(self, amounts: np.ndarray) -> np.ndarray:
        """The long-run mean from each state: a round trip's amount over its length."""
        at_reference = np.where(self._is_reference, self._trip_totals(amounts) / self._lengths, 0)
        if self._is_unichain:
            return np.full(len(amounts), at_reference.sum())
        return at_reference + self.total_until_reference(self._moves @ at_reference)

    def total_until_reference(self, amounts: np.ndarray) -> np.ndarray:
        return self._until_reference.values(np.where(self._is_reference, 0, amounts))

    def _trip_totals(self, amounts: np.ndarray) -> np.ndarray:
        return amounts + self._moves @ self.total_until_reference(amounts)


def _early_visits(chain: SparseModel) -> np.ndarray:
    """A guess at how often each state is visited: where play is after a few steps from anywhere."""
    visits, forward = np.ones(chain.n_states), chain.transitions.T.tocsr()
    for _ in range(50):
        visits = (visits + forward @ visits) / 2
    return visits


def _most_visited(visits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The mask of one state for each label."""
    order, chosen = np.argsort(-visits, kind="stable"), np.zeros(len(visits), dtype=bool)
    chosen[order[np.unique(labels[order], return_index=True)[1]]] = True
    return chosen
