"""A policy's worth in a small model, by compiled code alone.

A study scores thousands of policies, and here SciPy's matrices take far longer to build than to
solve. Any other case, such as an infinite value, is left to the general methods.
"""

import numpy as np
from numpy.typing import ArrayLike

from kancil.jit import kernel
from kancil.models.mdp import MDP
from kancil.planning import episodes
from kancil.planning.elimination import eliminate
from kancil.planning.evaluation import checked_policy, evaluate_policy

MOST_STATES, MOST_WORK = 600, 3_000_000


class PolicyEvaluation:
    """A policy's values, its return and whether it ends. Large models take the general way."""

    def __init__(self, mdp: MDP, policy: ArrayLike, gamma: float) -> None:
        n = mdp.n_states
        self._mdp = mdp
        self.policy = np.asarray(policy)
        self._is_small = n <= MOST_STATES
        if self._is_small:
            chances = self.policy
            if chances.shape != mdp.legal.shape or chances.dtype != float:
                chances = checked_policy(mdp, policy)
            chances = chances if chances.ndim == 2 else np.eye(mdp.n_actions)[chances]
            chances = np.ascontiguousarray(chances)
            room = min(n * n, len(mdp.outcomes.rewards))
            offsets, targets, moves = (
                np.zeros(n + 1, np.int32),
                np.empty(room, np.int32),
                np.zeros(room),
            )
            self._rewards, ends = np.zeros(n), 1.0 * mdp.terminal
            chain = offsets, targets, moves, self._rewards, ends
            self._is_small = _fill_chain(*mdp.outcomes, chances, chain)
        if self._is_small:
            self._origins = np.arange(n, dtype=np.int32).repeat(offsets[1:] - offsets[:-1])
            self._targets, self._chances = targets[: offsets[-1]], moves[: offsets[-1]]
            self._visited, can_end = mdp.start > 0, ends > 0
            self._is_trapped = _search(self._origins, self._targets, self._visited, can_end)
            stops = (1 - gamma) + gamma * ends  # discounting is one more chance to stop
            self.values = self._rewards.copy()
            is_sure = eliminate(offsets, targets, gamma * self._chances, stops, self.values)
            if is_sure and np.isfinite(self.values).all():
                return
        self.values = evaluate_policy(mdp, policy, gamma, allow_infinite=True)

    def may_never_end(self) -> bool:
        if not self._is_small:
            return episodes.ending_probability(self._mdp, self.policy) < 1
        return self._is_trapped

    def episode_return(self) -> float | None:
        mdp, limit = self._mdp, self._mdp.time_limit
        if self._is_small and limit:
            visited, is_made = self._visited.nonzero()[0], self._visited.take(self._origins)
            chances = self._chances[is_made]
            if limit * (len(chances) + len(visited)) <= MOST_WORK:
                numbers = self._visited.cumsum(dtype=np.uint32) - 1
                places = numbers.take(self._origins[is_made]), numbers.take(self._targets[is_made])
                rewards, here = self._rewards.take(visited), mdp.start.take(visited)
                return _total(*places, chances, rewards, here, np.zeros((2, len(here))), limit)
        return episodes.episode_return(mdp, self.policy)


@kernel
def _fill_chain(
    offsets: np.ndarray,
    next_states: np.ndarray,
    probabilities: np.ndarray,
    paid: np.ndarray,
    terminated: np.ndarray,
    policy: np.ndarray,
    chain: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray],
) -> bool:
    """False unless the policy's chances add up to 1, and are all for legal actions."""
    starts, targets, moves, rewards, ends = chain
    places = np.full(len(policy), -1)  # of the latest move to each state
    for state in range(len(policy)):
        starts[state + 1] = starts[state]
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
                elif chance > 0:
                    target = next_states[i]
                    if places[target] < starts[state]:
                        places[target], targets[starts[state + 1]] = starts[state + 1], target
                        starts[state + 1] += 1
                    moves[places[target]] += chance
        if not abs(total - 1) < 1e-14:
            return False
    return True


@kernel
def _search(
    origins: np.ndarray, targets: np.ndarray, reached: np.ndarray, can_end: np.ndarray
) -> bool:
    """Complete the two masks. Is a state reached from which no episode ends?"""
    _spread(origins, targets, reached)
    _spread(targets, origins, can_end)
    return bool((reached & ~can_end).any())


def _spread(origins: np.ndarray, targets: np.ndarray, marks: np.ndarray) -> None:
    """Mark every state that these moves lead to from a marked one."""
    has_grown = True
    while has_grown:
        has_grown = False
        for i in range(len(origins)):
            for move in (i, len(origins) - 1 - i):  # from both ends, since a path may go either way
                if marks[origins[move]] and not marks[targets[move]]:
                    marks[targets[move]] = has_grown = True


@kernel
def _total(
    origins: np.ndarray,
    targets: np.ndarray,
    chances: np.ndarray,
    rewards: np.ndarray,
    here: np.ndarray,
    room: np.ndarray,
    steps: int,
) -> float:
    """Push the distribution of states, `here`, forward, and add up the expected rewards."""
    there, earlier = room[0], room[1]
    total = earlier_total = 0.0
    while steps > 0:
        if steps % 2 == 0:  # a poor policy often stays where it is, or goes to and fro
            repeats = True
            for state in range(len(here)):
                repeats &= here[state] == earlier[state]
                earlier[state] = here[state]
            if repeats:
                return total + steps // 2 * (total - earlier_total)
            earlier_total = total
        for i in range(len(chances)):
            there[targets[i]] += here[origins[i]] * chances[i]
        left, steps = 0.0, steps - 1
        for state in range(len(here)):
            total += here[state] * rewards[state]
            here[state], there[state] = there[state] if there[state] > 1e-200 else 0.0, 0.0
            left += here[state]
        if left * steps < 1e-15:
            break
    return total
