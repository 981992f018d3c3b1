"""Learning a policy directly, with a critic (Sutton and Barto, chapter 13)."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from kancil.agents.engine.exploration import softmax_chance, softmax_scale
from kancil.agents.engine.linear import add, dot, refresh, step_size
from kancil.agents.engine.loop import Step
from kancil.agents.engine.schedules import Decay
from kancil.agents.learner import Learner
from kancil.checks import number, one_of


class PolicyLearner(Learner, abstract=True):
    """`q` holds action preferences, whose softmax is the policy; `memory.values` is the critic.

    Settings:
        alpha: the critic's step size.
        actor_rate: the actor's step size, as a multiple of alpha.
    """

    exploration: str = "softmax"
    actor_rate: float = 0.3

    on_policy = learns_q = False

    def __post_init__(self, fitted_features: Any = None) -> None:
        one_of(f"exploration for {self.name}", self.exploration, ["softmax"])
        self.actor_rate = number("actor_rate", self.actor_rate, 0)
        super().__post_init__(fitted_features)

    @property
    def state_values(self) -> np.ndarray:
        x, values = self.estimates.linear, self.memory.values[:, 0]
        return (values[x.indices] * x.amounts).sum(axis=1) if self.is_linear else values


def follow_gradient(q: np.ndarray, state: int, taken: int, size: float, temperature: float) -> None:
    """Preferences += size × ∇ ln π(taken | state), which is 1[a = taken] - π(a), up to scale."""
    best, total = softmax_scale(q, state, temperature)
    for action in range(q.shape[1]):
        chance = softmax_chance(q[state, action], best, total, temperature)
        q[state, action] += size * ((action == taken) - chance)


class Critic(NamedTuple):
    actor_rate: float
    values: np.ndarray  # one column: a value for each state, or a weight for each feature


class ActorCritic(PolicyLearner):
    """One-step actor-critic: a softmax policy, moved by the TD error of learned state values."""

    defaults: ClassVar = {"alpha": Decay(0.2, 0.01, 10_000)}
    linear_defaults: ClassVar = {"alpha": 0.3}

    def new_memory(self) -> Any:
        rows = len(self.estimates.linear.weights if self.is_linear else self.q)
        return Critic(self.actor_rate, np.zeros((rows, 1)))

    @staticmethod
    def rule(q: np.ndarray, step: Step) -> float:
        """δ = R + gamma V(S') - V(S); V(S) += alpha δ; θ += alpha' δ ∇ ln π(A|S). Section 13.5.

        As is usual in practice, late steps are not weighted down by gamma^t.
        """
        actor_rate, values = step.memory
        target = step.reward + step.discount * values[step.next_state, 0]
        change = step.alpha * (target - values[step.state, 0])
        values[step.state, 0] += change
        follow_gradient(q, step.state, step.action, actor_rate * change, step.exploration)
        return target

    @staticmethod
    def linear_rule(q: np.ndarray, step: Step) -> float:
        """The same, with V and the preferences linear in the features."""
        (actor_rate, values), x, state = step.memory, step.linear, step.state
        target = step.reward + step.discount * dot(values, x, step.next_state, 0)
        change = step_size(step.alpha, x, state) * (target - dot(values, x, state, 0))
        add(values, x, state, 0, change)
        best, total = softmax_scale(q, state, step.exploration)
        for action in range(q.shape[1]):
            chance = softmax_chance(q[state, action], best, total, step.exploration)
            add(
                x.weights,
                x,
                state,
                action,
                actor_rate * change * ((action == step.action) - chance),
            )
        refresh(q, x, state)
        refresh(q, x, step.next_state)
        return target
