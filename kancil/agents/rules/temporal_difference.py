"""One-step temporal-difference control (Sutton and Barto, chapter 6)."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from kancil.agents.engine.exploration import best_value, epsilon_greedy_value, softmax_value
from kancil.agents.engine.linear import add, refresh, step_size
from kancil.agents.engine.loop import Step
from kancil.agents.engine.schedules import Decay
from kancil.agents.learner import Learner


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


class Policy(NamedTuple):
    is_softmax: bool


class ExpectedSarsa(Learner):
    """SARSA that averages over the next action, in place of sampling it."""

    defaults: ClassVar = Learner.defaults | {"epsilon": Decay(1.0, 0.0, half_life=300)}

    def new_memory(self) -> Any:
        return Policy(self.exploration == "softmax")

    def _learn(self, steps: int) -> None:
        self.memory = self.new_memory()  # `exploration` may have been changed
        super()._learn(steps)

    @staticmethod
    def rule(q: np.ndarray, step: Step) -> float:
        """Q(S,A) += alpha [R + gamma Σ π(a|S') Q(S',a) - Q(S,A)]. Sutton and Barto (6.9)."""
        if step.memory.is_softmax:
            expected = softmax_value(q, step.next_state, step.exploration)
        else:
            expected = epsilon_greedy_value(q, step.next_state, step.exploration)
        target = step.reward + step.discount * expected
        q[step.state, step.action] += step.alpha * (target - q[step.state, step.action])
        return target


class TwoTables(NamedTuple):
    """Q1 is q + offset and Q2 is q - offset, so both follow when q is set or masked."""

    offset: np.ndarray
    coin: np.random.Generator


class DoubleQLearning(Learner):
    """Q-learning without maximization bias: one table picks the best action, another values it.

    `q` is the mean of the two tables.
    """

    name = "double-q-learning"
    # Each table gets only half of the visits.
    defaults: ClassVar = {"alpha": Decay(1.0, 0.0, 100), "epsilon": Decay(1.0, 0.0, 3000)}
    on_policy = False

    def new_memory(self) -> Any:
        return TwoTables(np.zeros(self.q.shape), self._rng.spawn(1)[0])

    @staticmethod
    def rule(q: np.ndarray, step: Step) -> float:
        """Q1(S,A) += alpha [R + gamma Q2(S', argmax Q1(S',a)) - Q1(S,A)]. Sutton and Barto (6.10).

        A coin decides which table plays Q1.
        """
        (offset, coin), state, action, after = step.memory, step.state, step.action, step.next_state
        side = 1.0 if coin.random() < 0.5 else -1.0
        best = 0
        for a in range(1, q.shape[1]):
            if q[after, a] + side * offset[after, a] > q[after, best] + side * offset[after, best]:
                best = a
        target = step.reward + step.discount * (q[after, best] - side * offset[after, best])
        change = step.alpha * (target - (q[state, action] + side * offset[state, action]))
        q[state, action] += change / 2
        offset[state, action] += side * change / 2
        return target


def _semi_gradient(q: np.ndarray, step: Step, target: float) -> float:
    x, state, action = step.linear, step.state, step.action
    add(x.weights, x, state, action, step_size(step.alpha, x, state) * (target - q[state, action]))
    refresh(q, x, state)
    refresh(q, x, step.next_state)
    return target
