"""Dyna-Q: learning from real steps, and from a model of them (Sutton and Barto, section 8.2)."""

from typing import ClassVar, NamedTuple

import numpy as np

from kancil.agents.engine.choices import best_value
from kancil.agents.engine.schedules import Decay
from kancil.agents.engine.step import NONE, Memory, Step
from kancil.agents.rules.counts import ENDED, CountingLearner, Counts, best_after, count
from kancil.checks import whole_number

# Ctrl-C waits for a chunk of steps, and so for all of their planning.
MOST_PLANNING_STEPS = 100_000


class Rehearsal(NamedTuple):
    gamma: float
    planning_steps: int
    counts: Counts
    rng: np.random.Generator


def expected_target(q: np.ndarray, counts: Counts, state: int, action: int, gamma: float) -> float:
    """Σ p(s',r|s,a) [r + gamma max Q(s',a')], with p from the counts. Sutton and Barto (8.1)."""
    total, index = 0.0, counts.first[state, action]
    while index != NONE:
        outcome = counts.outcomes[index]
        total += outcome["reward_sum"]
        if outcome["next_state"] != ENDED:
            total += outcome["count"] * gamma * best_after(q, counts, index)
        index = outcome["link"]
    return total / counts.tries[state, action]


class DynaQ(CountingLearner):
    """Q-learning that also rehearses, after each step, on a model that it learns.

    The book's model keeps only the last outcome, which is wrong where outcomes are random. This
    one averages over all that it saw, and is the same as the book's where they are not.

    Settings:
        planning_steps: the updates from the model after each real step; 0 is Q-learning.
    """

    planning_steps: int = 10

    name = "dyna-q"
    defaults: ClassVar = {"alpha": Decay(1.0, 0.0, 100), "epsilon": Decay(1.0, 0.0, 1000)}

    def new_memory(self) -> Memory:
        steps = whole_number("planning_steps", self.planning_steps, 0, MOST_PLANNING_STEPS)
        return Rehearsal(self.gamma, steps, self.no_counts(), self._rng.spawn(1)[0])

    @staticmethod
    def rule(q: np.ndarray, step: Step) -> float:
        """Q(S,A) += alpha [R + gamma max Q(S',a) - Q(S,A)]; then likewise for random past S, A."""
        gamma, planning_steps, counts, rng = step.memory
        target = step.reward + step.discount * best_value(q[step.next_state])
        q[step.state, step.action] += step.alpha * (target - q[step.state, step.action])
        count(counts, step)
        for _ in range(planning_steps):
            past = counts.outcomes[counts.tried[int(rng.random() * counts.n_tried[0])]]
            state, action = past["state"], past["action"]
            if q[state, action] > -np.inf:  # a mask may have changed since
                expected = expected_target(q, counts, state, action, gamma)
                q[state, action] += step.alpha * (expected - q[state, action])
        return target
