"""A Gaussian belief about the weights of a linear or logistic model, updated one case at a time."""

import math
from typing import NamedTuple

import numpy as np

from kancil.agents.bandits.deciding import reward_range, reward_spread

# No single odd value may count for more than this many standard deviations.
FARTHEST = 4.0


class Beliefs(NamedTuple):
    """For each action: weights ~ Normal(mean, covariance), on features x.

    x holds (context - centre) / scale, then a 1, then a tent function at each knot. The tents of
    one column add up to a linear spline, so that its effect need not be a straight line.
    """

    means: np.ndarray
    covariances: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    spline_columns: np.ndarray
    knots: np.ndarray  # for each of those, rising; repeats of the last one fill the row
    is_learned: np.ndarray  # for each action: its reward is not a rule of the game
    active: np.ndarray  # room for the places where x is not zero: most categories are
    x: np.ndarray  # and for its values there
    direction: np.ndarray  # room for covariance · x
    is_logistic: bool
    samples: bool  # Thompson sampling, or else an upper confidence bound
    c: float  # the UCB coefficient


def _standardise(beliefs: Beliefs, context: np.ndarray) -> int:
    """Fill `active` and `x`, and return how many places they hold."""
    count = 0
    for i in range(len(context)):
        if context[i] != beliefs.centre[i]:
            value = (context[i] - beliefs.centre[i]) / beliefs.scale[i]
            beliefs.active[count], beliefs.x[count] = i, min(max(value, -FARTHEST), FARTHEST)
            count += 1
    beliefs.active[count], beliefs.x[count] = len(context), 1.0
    count += 1
    for spline, column in enumerate(beliefs.spline_columns):
        knots = beliefs.knots[spline]
        value, below = min(max(context[column], knots[0]), knots[-1]), 0
        while knots[below + 1] < value:
            below += 1
        share = (value - knots[below]) / (knots[below + 1] - knots[below])
        place = len(context) + 1 + spline * len(knots) + below
        beliefs.active[count], beliefs.x[count] = place, 1 - share
        beliefs.active[count + 1], beliefs.x[count + 1] = place + 1, share
        count += 2
    return count


def _project(beliefs: Beliefs, action: int, count: int) -> tuple[float, float]:
    """The mean and variance of weights · x."""
    active, x, covariance = beliefs.active, beliefs.x, beliefs.covariances[action]
    mean = variance = 0.0
    for i in range(count):
        mean += beliefs.means[action, active[i]] * x[i]
        row, before = covariance[active[i]], 0.0
        for j in range(i):  # the matrix is symmetric
            before += row[active[j]] * x[j]
        variance += x[i] * (2 * before + row[active[i]] * x[i])
    return mean, max(variance, 0.0)


def score(
    beliefs: Beliefs,
    tally: np.ndarray,
    contexts: np.ndarray,
    steps: int,
    explores: bool,
    rng: np.random.Generator,
    scores: np.ndarray,
) -> None:
    """Scores = link(mean + deviations × standard deviation), for each context and action."""
    low, width = reward_range(tally)
    unit = explores * beliefs.c * (1.0 if beliefs.is_logistic else 2 * reward_spread(tally))
    deviations = 0.0 if beliefs.samples else unit * math.sqrt(math.log(steps + 3))
    for row in range(len(contexts)):
        count = _standardise(beliefs, contexts[row])
        for action in range(len(beliefs.is_learned)):
            if beliefs.samples and explores:
                deviations = 2 * unit * rng.standard_normal()
            if beliefs.is_learned[action]:
                mean, variance = _project(beliefs, action, count)
                z = mean + deviations * math.sqrt(variance)
                scores[row, action] = low + width * _sigmoid(z) if beliefs.is_logistic else z


def update(
    beliefs: Beliefs, tally: np.ndarray, context: np.ndarray, action: int, reward: float
) -> None:
    """Bayes' rule for one case: exact ridge regression, or Laplace's approximation if logistic."""
    count = _standardise(beliefs, context)
    mean, variance = _project(beliefs, action, count)
    if beliefs.is_logistic:
        low, width = reward_range(tally)
        y = (reward - low) / width
        chance = _sigmoid(_likeliest_logit(mean, variance, y))
        weight, pull = chance * (1 - chance), y - chance
    else:
        weight, pull = 1.0, (reward - mean) / (1 + variance)

    covariance, direction = beliefs.covariances[action], beliefs.direction
    size = len(direction)
    direction[:] = 0.0
    for i in range(count):
        row, amount = covariance[beliefs.active[i]], beliefs.x[i]
        for j in range(size):
            direction[j] += amount * row[j]
    shrinkage = weight / (1 + weight * variance)  # Sherman and Morrison's formula
    for i in range(size):
        beliefs.means[action, i] += pull * direction[i]
        row, amount = covariance[i], shrinkage * direction[i]
        for j in range(size):
            row[j] -= amount * direction[j]


def _likeliest_logit(mean: float, variance: float, y: float) -> float:
    """The z that solves z = mean + variance (y - sigmoid(z)), by Newton's method.

    The sigmoid is steepest at 0, so from there no step goes too far.
    """
    z, chance = 0.0, 0.5
    while True:
        step = (mean + variance * (y - chance) - z) / (1 + variance * chance * (1 - chance))
        z += step
        if not abs(step) > 1e-4:
            return z
        chance = _sigmoid(z)


def _sigmoid(z: float) -> float:
    return 1 / (1 + math.exp(-max(z, -700.0)))
