"""A policy's episodes in a model: where they spend their time, and what they return."""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from kancil.evaluation.describing.joint import JointChances
from kancil.evaluation.describing.returns import ReturnDistribution
from kancil.planning import MDP, graph
from kancil.planning.linear import solve_chain
from kancil.planning.sparse_model import SparseModel, policy_chain, spans, taken_pairs

# Work is counted in array entries visited, so that answers do not depend on the machine.
MOST_FOLLOWING_WORK, WORK_PER_STEP = 500_000_000, 2_000
MOST_SPREADING_WORK, WORK_PER_OUTCOME = 3_000_000_000, 20
MOST_SHIFT = 2**40  # bins for one reward
NEGLIGIBLE = 1e-15  # a chance
LARGEST_DENOMINATOR = 10_000
FEWEST_BINS, MOST_BINS = 2**6, 2**14  # in one standard deviation
WIDEST_ERROR = 0.1  # standard deviations; beyond that, a sample tells more


class TooLongError(Exception):
    """Following the episodes step by step would take minutes."""


class _PeriodOutcomes(NamedTuple):
    """Every outcome of one period. The state after the model's last one is "ended"."""

    origins: np.ndarray
    targets: np.ndarray
    chances: np.ndarray
    rewards: np.ndarray


class _Binned(NamedTuple):
    values: np.ndarray
    chances: np.ndarray
    steps: int  # that were followed
    work: int


class EpisodeChain:
    """`plan` has a checked policy for each period; after the last, the first one goes on.

    Attributes:
        is_endless: there is no limit on the steps, and an episode may never end.
        visits: the expected steps that an episode takes in each state. If it is endless, each
            state's share of the steps in the long run.
        total: the expected sum of the rewards of those steps.
    """

    def __init__(self, mdp: MDP, plan: list[np.ndarray], steps: int | None) -> None:
        self._mdp, self._plan, self._steps = mdp, plan[:steps], steps
        self._latest: tuple[np.ndarray, _PeriodOutcomes] | None = None
        self.visits, self.total, self.is_endless = np.zeros(mdp.n_states), 0.0, False
        here, work, self._followed = mdp.start * ~mdp.terminal, 0, 0
        # Without a limit, only the periods that differ are followed. The rest is a linear system.
        last = steps or (len(plan) if len(plan) > 1 else 0)
        while self._followed < last and here.sum() * (last - self._followed) > NEGLIGIBLE:
            moves = self._moves(self._followed)
            if (
                work := work + len(moves.origins) + len(here) + WORK_PER_STEP
            ) > MOST_FOLLOWING_WORK:
                raise TooLongError(f"Episodes of {last:,} steps are too long to follow exactly.")
            flows = np.append(here, 0)[moves.origins] * moves.chances
            self.visits += here
            self.total += float(flows @ moves.rewards)
            here = np.bincount(moves.targets, flows, mdp.n_states + 1)[:-1]
            self._followed += 1
        self._goes_on = steps is None and bool(here.any())
        if self._goes_on:
            self._add_the_rest(here)

    @property
    def length(self) -> float:
        return float(self.visits.sum())

    def _add_the_rest(self, here: np.ndarray) -> None:
        chain = policy_chain(self._mdp, self._plan[0], 1.0)
        is_reached = graph.reached(chain, here > 0)
        self._rest = chain.ending_at(~is_reached)
        labels = graph.components(self._rest)
        recurrent = graph.recurrent(self._rest, labels) & is_reached
        visits = _transient_visits(chain, here, is_reached & ~recurrent)
        if recurrent.any():
            arrivals = here + visits @ chain.transitions
            self.is_endless, self.total = True, 0.0
            self.visits[:] = 0
            visits = _long_run_shares(chain, arrivals, labels, recurrent)
        self.visits += visits
        self.total += float(visits @ chain.rewards)

    def _moves(self, period: int) -> _PeriodOutcomes:
        policy = self._plan[period if period < len(self._plan) else 0]
        if self._latest is None or self._latest[0] is not policy:
            self._latest = policy, _moves_of(self._mdp, policy)
        return self._latest[1]

    @cached_property
    def std(self) -> float:
        """Of the return, by the law of total variance, from the last step back to the first."""
        size, start = self._mdp.n_states + 1, self._mdp.start
        means: np.ndarray = np.zeros(size)
        variances: np.ndarray = np.zeros(size)
        if self._goes_on:
            moves = self._moves(0)
            means[:-1] = solve_chain(self._rest)
            surprises = moves.rewards + means[moves.targets] - means[moves.origins]
            each = np.bincount(moves.origins, moves.chances * surprises**2, size)[:-1]
            variances[:-1] = solve_chain(self._rest.with_rewards(each))
        for period in reversed(range(self._followed)):
            origins, targets, chances, rewards = self._moves(period)
            returns = rewards + means[targets]
            means = np.bincount(origins, chances * returns, size)
            squares = (returns - means[origins]) ** 2 + variances[targets]
            variances = np.bincount(origins, chances * squares, size)
        variance = start @ (variances[:-1] + (means[:-1] - start @ means[:-1]) ** 2)
        std = math.sqrt(max(variance, 0))
        return std if std > 1e-13 * abs(self.total) else 0.0  # the rest is rounding

    def distribution(self) -> ReturnDistribution | None:
        """Exact if the rewards are multiples of one unit. Else they are rounded to bins.

        None if bins that are fine enough would be too many.
        """
        if self.std == 0:
            return ReturnDistribution(np.array([self.total]), np.ones(1))
        rewards = np.unique(np.concatenate([np.unique(each) for each in self._rewards_paid()]))
        if (unit := _common_unit(rewards)) and (found := self._in_bins(unit)):
            return ReturnDistribution(found.values, found.chances)
        # Wide bins show how much work there is, and so how much finer they can be.
        width = Fraction(self.std / FEWEST_BINS)
        if width <= (unit or 0) or (found := self._in_bins(width)) is None:
            return None
        factor = min(MOST_BINS // FEWEST_BINS, MOST_SPREADING_WORK // (2 * found.work))
        if factor > 1 and (finer := self._in_bins(width / factor)):
            found, width = finer, width / factor
        rounded = np.rint(rewards / float(width)) * float(width)
        error = found.steps * float(np.abs(rounded - rewards).max())
        if error > WIDEST_ERROR * self.std:
            return None
        return ReturnDistribution(found.values, found.chances, error)

    @cached_property
    def _is_visited(self) -> np.ndarray:
        return np.append(self.visits > 0, True)

    def _rewards_paid(self) -> Iterator[np.ndarray]:
        for period in range(len(self._plan)):
            moves = self._moves(period)
            yield moves.rewards[self._is_visited[moves.origins]]

    def _in_bins(self, width: Fraction) -> _Binned | None:
        """None if it is too much work."""
        start, terminal = self._mdp.start, self._mdp.terminal
        joint = JointChances.at_the_start(np.append(start * ~terminal, start @ terminal))
        period, work, last_moves = 0, 0, None
        while (self._goes_on or period < self._followed) and joint.running > NEGLIGIBLE:
            if (moves := self._moves(period)) is not last_moves:
                last_moves, shifts = moves, np.rint(moves.rewards / float(width))
                shifts[~self._is_visited[moves.origins]] = 0
                if np.abs(shifts).max() > MOST_SHIFT:
                    return None
                shifts = shifts.astype(np.int64)
            work += int(joint.sizes[moves.origins].sum())
            work += WORK_PER_OUTCOME * (len(shifts) + len(start) + WORK_PER_STEP)
            if work > MOST_SPREADING_WORK:
                return None
            if (after := joint.after(moves.origins, moves.targets, moves.chances, shifts)) is None:
                return None
            joint, period = after, period + 1
        bins, chances = joint.returns()
        values = bins * float(width.numerator) / float(width.denominator)
        return _Binned(values, chances, period, work)


def _moves_of(mdp: MDP, policy: np.ndarray) -> _PeriodOutcomes:
    offsets, next_states, chances, rewards, terminated = mdp.outcomes
    pairs, ended = taken_pairs(mdp, policy), mdp.n_states
    counts = offsets[pairs + 1] - offsets[pairs]
    taken = spans(offsets[pairs], counts)
    ends = terminated[taken] | mdp.terminal[next_states[taken]]
    weights = policy.ravel()[pairs].repeat(counts) if policy.ndim == 2 else 1.0
    # An episode that has ended stays so, and earns no more.
    return _PeriodOutcomes(
        np.append((pairs // mdp.n_actions).repeat(counts), ended),
        np.append(np.where(ends, ended, next_states[taken]), ended).astype(np.int64),
        np.append(weights * chances[taken], 1.0),
        np.append(rewards[taken], 0.0),
    )


def _transient_visits(chain: SparseModel, start: np.ndarray, transient: np.ndarray) -> np.ndarray:
    """The solution of visits = start + visits P, among these states."""
    visits, states = np.zeros(chain.n_states), np.flatnonzero(transient)
    if len(states):
        visits[states] = spsolve(_balance(chain, states), start[states])
    return np.maximum(visits, 0)


def _long_run_shares(
    chain: SparseModel, arrivals: np.ndarray, labels: np.ndarray, recurrent: np.ndarray
) -> np.ndarray:
    """The stationary distribution of each recurrent class, times the chance of coming to it."""
    states = np.flatnonzero(recurrent)
    _, firsts, classes = np.unique(labels[states], return_index=True, return_inverse=True)
    # One balance equation of each class is redundant, so the class's total is added to it.
    size, rows = len(states), firsts[classes]
    totals = sparse.csc_array((np.ones(size), (rows, np.arange(size))), (size, size))
    shares = np.zeros(chain.n_states)
    weights = np.bincount(rows, arrivals[states], size)
    shares[states] = np.maximum(spsolve(_balance(chain, states) + totals, weights), 0)
    return shares / shares.sum()


def _balance(chain: SparseModel, states: np.ndarray) -> sparse.csc_array:
    """The transpose of I - P, among these states."""
    return (sparse.eye_array(len(states)) - chain.transitions[states][:, states]).T.tocsc()


def _common_unit(rewards: np.ndarray) -> Fraction | None:
    """The largest fraction of which every reward is a multiple, but for rounding."""
    numerator, denominator = 0, 1
    for reward in rewards.tolist():
        near = Fraction(reward).limit_denominator(LARGEST_DENOMINATOR)
        numerator = math.gcd(numerator, near.numerator)
        denominator = math.lcm(denominator, near.denominator)
        if denominator > LARGEST_DENOMINATOR or not math.isclose(near, reward, rel_tol=1e-13):
            return None
    return Fraction(numerator, denominator)
