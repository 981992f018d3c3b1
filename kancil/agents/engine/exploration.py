"""Choosing an action from a row of Q-values, in which an illegal action is worth -inf."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

COLDEST = 1e-100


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


def softmax(q: np.ndarray, state: int, temperature: float, luck: float) -> int:
    """Each action with a chance in proportion to exp(Q / temperature)."""
    best, total = softmax_scale(q, state, temperature)
    chosen = 0
    for action in range(q.shape[1]):
        chance = softmax_chance(q[state, action], best, total, temperature)
        if chance > 0:
            chosen, luck = action, luck - chance
            if luck < 0:
                break
    return chosen


def softmax_scale(q: np.ndarray, state: int, temperature: float) -> tuple[float, float]:
    """The best value, which is subtracted so that nothing overflows, and the sum of the weights."""
    best, total = best_value(q, state), 0.0
    for action in range(q.shape[1]):
        total += softmax_chance(q[state, action], best, 1.0, temperature)
    return best, total


def softmax_chance(value: float, best: float, total: float, temperature: float) -> float:
    return math.exp((value - best) / max(temperature, COLDEST)) / total


def epsilon_greedy_value(q: np.ndarray, state: int, epsilon: float) -> float:
    """The mean of Q(state, A) when `epsilon_greedy` picks A."""
    total, legal = 0.0, 0
    for action in range(q.shape[1]):
        if q[state, action] > -np.inf:
            total, legal = total + q[state, action], legal + 1
    return epsilon * total / legal + (1 - epsilon) * best_value(q, state)


def softmax_value(q: np.ndarray, state: int, temperature: float) -> float:
    """The mean of Q(state, A) when `softmax` picks A."""
    best, total = softmax_scale(q, state, temperature)
    mean = 0.0
    for action in range(q.shape[1]):
        if q[state, action] > -np.inf:
            mean += softmax_chance(q[state, action], best, total, temperature) * q[state, action]
    return mean


def greedy_probabilities(q: np.ndarray) -> np.ndarray:
    """Each row's first best action, as probabilities."""
    return (np.arange(q.shape[1]) == q.argmax(axis=1)[:, None]).astype(float)


def epsilon_greedy_probabilities(q: np.ndarray, epsilon: np.ndarray) -> np.ndarray:
    """The chance that `epsilon_greedy` picks each action, with one epsilon for each row."""
    legal, best = q > -np.inf, q == q.max(axis=1, keepdims=True)
    explore = epsilon[:, None] * legal / legal.sum(axis=1, keepdims=True)
    return explore + (1 - epsilon[:, None]) * best / best.sum(axis=1, keepdims=True)


def softmax_probabilities(q: np.ndarray, temperature: np.ndarray) -> np.ndarray:
    weights = np.exp((q - q.max(axis=1, keepdims=True)) / np.maximum(temperature, COLDEST)[:, None])
    return weights / weights.sum(axis=1, keepdims=True)


class Exploration(NamedTuple):
    choose: Callable[[np.ndarray, int, float, float], int]
    probabilities: Callable[[np.ndarray, np.ndarray], np.ndarray]


EXPLORATIONS = {
    "epsilon-greedy": Exploration(epsilon_greedy, epsilon_greedy_probabilities),
    "softmax": Exploration(softmax, softmax_probabilities),
}
