"""One-step temporal-difference control (Sutton and Barto, chapter 6)."""

from typing import ClassVar

import numpy as np

from kancil.agents.exploration import best_value
from kancil.agents.learner import Learner
from kancil.agents.linear import add, refresh, step_size
from kancil.agents.loop import Step
from kancil.agents.schedules import Decay


class QLearning(Learner):
    """Off-policy TD control: learns the values of the best policy while it explores."""

    # Exploring does not bias this rule's values, so it can afford to explore for longer.
    defaults: ClassVar = Learner.defaults | {"epsilon": Decay(1.0, 0.0, half_life=1000)}
    on_policy = False

    @staticmethod
    def rule(q: np.ndarray, step: Step) -> float:
        """Q(S,A) += alpha [R + gamma max Q(S',a) - Q(S,A)]. Sutton and Barto (6.8)."""
        target = step.reward + step.discount * best_value(q, step.next_state)
        q[step.state, step.action] += step.alpha * (target - q[step.state, step.action])
        return target

    @staticmethod
    def linear_rule(q: np.ndarray, step: Step) -> float:
        """w += alpha [R + gamma max Q(S',a) - Q(S,A)] x(S,A). Sutton and Barto (16.3)."""
        return _semi_gradient(q, step, step.reward + step.discount * best_value(q, step.next_state))


class Sarsa(Learner):
    """On-policy TD control: learns the values of the policy that it follows, exploring included."""

    @staticmethod
    def rule(q: np.ndarray, step: Step) -> float:
        """Q(S,A) += alpha [R + gamma Q(S',A') - Q(S,A)]. Sutton and Barto (6.7)."""
        target = step.reward + step.discount * q[step.next_state, step.next_action]
        q[step.state, step.action] += step.alpha * (target - q[step.state, step.action])
        return target

    @staticmethod
    def linear_rule(q: np.ndarray, step: Step) -> float:
        """w += alpha [R + gamma Q(S',A') - Q(S,A)] x(S,A). Sutton and Barto (10.2)."""
        target = step.reward + step.discount * q[step.next_state, step.next_action]
        return _semi_gradient(q, step, target)


def _semi_gradient(q: np.ndarray, step: Step, target: float) -> float:
    x, state, action = step.linear, step.state, step.action
    add(x.weights, x, state, action, step_size(step.alpha, x, state) * (target - q[state, action]))
    refresh(q, x, state)
    refresh(q, x, step.next_state)
    return target
