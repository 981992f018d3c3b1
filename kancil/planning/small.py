"""A policy's worth in a small model, by compiled code on dense matrices.

A study scores thousands of policies, and here sparse matrices take far longer to build than to
solve. Whatever is not plain, such as an infinite value, is left to the general methods.
"""

import numpy as np
from numpy.typing import ArrayLike

from kancil.jit import kernel
from kancil.planning import episodes
from kancil.planning.evaluation import checked_policy, evaluate_policy
from kancil.planning.mdp import MDP

MOST_STATES, MOST_WORK = 160, 3_000_000


class Evaluated:
    """One policy in one model, of any size."""

    def __init__(self, mdp: MDP, policy: ArrayLike, gamma: float) -> None:
        self._mdp, self.policy, n = mdp, np.asarray(policy), mdp.n_states
        self.values, self._is_small = np.empty(n), n <= MOST_STATES
        if self._is_small:
            chances = self.policy
            if chances.shape != mdp.legal.shape or chances.dtype != float:
                chances = checked_policy(mdp, policy)
            chances = chances if chances.ndim == 2 else np.eye(mdp.n_actions)[chances]
            moves, rewards, ends = np.zeros((n, n)), np.zeros(n), mdp.terminal.astype(float)
            chances = np.ascontiguousarray(chances)
            self._is_small = _fill_chain(*mdp.outcomes, chances, moves, rewards, ends)
        if self._is_small:
            self._moves, self._rewards, self._reached = moves, rewards, mdp.start > 0
            self._is_trapped = _is_trapped(moves, self._reached, ends > 0)
            stops = (1 - gamma) + gamma * ends
            if _eliminate(gamma * moves, rewards.copy(), stops, self.values):
                return
        self.values = evaluate_policy(mdp, policy, gamma, allow_infinite=True)

    def may_never_end(self) -> bool:
        if not self._is_small:
            return episodes.ending_probability(self._mdp, self.policy) < 1
        return self._is_trapped

    def episode_return(self) -> float | None:
        mdp, limit = self._mdp, self._mdp.time_limit
        if self._is_small and limit:
            moves, visited = self._moves, np.flatnonzero(self._reached)
            entries = np.flatnonzero((moves > 0) & self._reached[:, None])
            if limit * (len(entries) + len(visited)) <= MOST_WORK:
                places = (self._reached.cumsum() - 1).astype(np.uint32)
                origins, targets = places[entries // len(moves)], places[entries % len(moves)]
                chances, rewards = moves.take(entries), self._rewards[visited]
                here, there = mdp.start[visited], np.zeros(len(visited))
                return _total(origins, targets, chances, rewards, here, there, limit)
        return episodes.episode_return(mdp, self.policy)


@kernel
def _fill_chain(
    offsets: np.ndarray,
    next_states: np.ndarray,
    probabilities: np.ndarray,
    paid: np.ndarray,
    terminated: np.ndarray,
    policy: np.ndarray,
    moves: np.ndarray,
    rewards: np.ndarray,
    ends: np.ndarray,
) -> bool:
    """False unless the policy is plain: its chances add up to 1, and are all for legal actions."""
    for state in range(len(policy)):
        if ends[state]:
            continue
        total = 0.0
        for action in range(policy.shape[1]):
            pair, total = state * policy.shape[1] + action, total + policy[state, action]
            if policy[state, action] == 0:
                continue
            if policy[state, action] < 0 or offsets[pair] == offsets[pair + 1]:
                return False
            for i in range(offsets[pair], offsets[pair + 1]):
                chance = policy[state, action] * probabilities[i]
                rewards[state] += chance * paid[i]
                if terminated[i]:
                    ends[state] += chance
                else:
                    moves[state, next_states[i]] += chance
        if not abs(total - 1) < 1e-14:
            return False
    return True


@kernel
def _eliminate(
    moves: np.ndarray, rewards: np.ndarray, stops: np.ndarray, values: np.ndarray
) -> bool:
    """Remove one state at a time, without subtracting (Grassmann, Taksar and Heyman, 1985)."""
    for gone in range(len(values) - 1, -1, -1):
        leaves = stops[gone]
        for other in range(gone):
            leaves += moves[gone, other]
        if leaves < 1e-200:
            return False
        moves[gone, gone] = leaves
        for state in range(gone):
            if moves[state, gone] > 0:
                share = moves[state, gone] / leaves
                rewards[state] += share * rewards[gone]
                stops[state] += share * stops[gone]
                for other in range(gone):
                    moves[state, other] += share * moves[gone, other]
    for state in range(len(values)):
        total = rewards[state]
        for other in range(state):
            total += moves[state, other] * values[other]
        values[state] = total / moves[state, state]
        if not abs(values[state]) < np.inf:
            return False
    return True


@kernel
def _is_trapped(moves: np.ndarray, reached: np.ndarray, can_end: np.ndarray) -> bool:
    """Whether some state is reached from which no episode ends. Both masks grow in place."""
    n, has_grown = len(moves), True
    while has_grown:
        has_grown = False
        for one in range(n):
            for other in range(n):
                if moves[one, other] > 0:
                    if reached[one] and not reached[other]:
                        reached[other] = has_grown = True
                    if can_end[other] and not can_end[one]:
                        can_end[one] = has_grown = True
    is_trapped = False
    for state in range(n):
        is_trapped |= reached[state] and not can_end[state]
    return is_trapped


@kernel
def _total(
    origins: np.ndarray,
    targets: np.ndarray,
    chances: np.ndarray,
    rewards: np.ndarray,
    here: np.ndarray,
    there: np.ndarray,
    steps: int,
) -> float:
    """Push the distribution of states, `here`, forward, and add up the expected rewards."""
    total = 0.0
    for _ in range(steps):
        for i in range(len(chances)):
            there[targets[i]] += here[origins[i]] * chances[i]
        left = 0.0
        for state in range(len(here)):
            total += here[state] * rewards[state]
            here[state], there[state] = there[state] if there[state] > 1e-200 else 0.0, 0.0
            left += here[state]
        if left * steps < 1e-15:
            break
    return total
