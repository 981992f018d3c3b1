"""Choosing an action from a row of Q-values, in which an illegal action is worth -inf."""

import numpy as np


def best_value(q: np.ndarray, state: int) -> float:
    """max over a of Q(state, a). Compiled, this loop is much faster than `q[state].max()`."""
    best = q[state, 0]
    for action in range(1, q.shape[1]):
        best = max(best, q[state, action])
    return best


def epsilon_greedy(q: np.ndarray, state: int, epsilon: float, luck: float) -> int:
    """Any legal action with chance epsilon, otherwise a best one. `luck` is uniform on [0, 1).

    Ties are broken at random: always taking the first would walk into the same wall for ever.
    """
    if luck < epsilon:
        return _any_worth(q, state, -1e308, luck / epsilon)
    return _any_worth(q, state, best_value(q, state), (luck - epsilon) / (1 - epsilon))


def _any_worth(q: np.ndarray, state: int, least: float, luck: float) -> int:
    """One of the actions that are worth at least `least`, each as likely as the others."""
    candidates = chosen = 0
    for action in range(q.shape[1]):
        if q[state, action] >= least:
            candidates += 1
            chosen = action
    if candidates > 1:
        skip = int(luck * candidates)
        for action in range(q.shape[1]):
            if q[state, action] >= least:
                if skip == 0:
                    return action
                skip -= 1
    return chosen


def greedy_probabilities(q: np.ndarray) -> np.ndarray:
    """Each row's first best action, as probabilities."""
    return (np.arange(q.shape[1]) == q.argmax(axis=1)[:, None]).astype(float)


def epsilon_greedy_probabilities(q: np.ndarray, epsilon: np.ndarray) -> np.ndarray:
    """The chance that `epsilon_greedy` picks each action, with one epsilon for each row."""
    legal, best = q > -np.inf, q == q.max(axis=1, keepdims=True)
    explore = epsilon[:, None] * legal / legal.sum(axis=1, keepdims=True)
    return explore + (1 - epsilon[:, None]) * best / best.sum(axis=1, keepdims=True)
