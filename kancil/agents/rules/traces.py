"""SARSA(λ): eligibility traces pass each error back along the path (Sutton and Barto, 12.7)."""

from typing import ClassVar, NamedTuple

import numpy as np

from kancil.agents.engine.linear import Features, dot, squared_length
from kancil.agents.engine.schedules import Decay
from kancil.agents.engine.step import Memory, Step
from kancil.agents.engine.values import LinearValues
from kancil.agents.learner import Learner
from kancil.agents.saving import State
from kancil.checks import number

# A trace below this is dropped, so a step costs the same however large the table is.
FADED = 1e-3


class Traces(NamedTuple):
    lam: float
    z: np.ndarray  # a trace for each Q-value or weight
    active: np.ndarray  # the (row, action) of each trace that is not zero
    n_active: np.ndarray  # how many those are, as an array of one so that it can change
    old_value: np.ndarray  # Q_old of true online SARSA(λ), likewise


class Weights(NamedTuple):
    """For the linear rule, which moves the weights itself."""

    traces: Traces
    weights: np.ndarray
    features: Features


def set_trace(traces: Traces, row: int, action: int, value: float) -> None:
    if value == 0:
        value = 1e-300  # zero means "not listed"
    if traces.z[row, action] == 0:
        traces.active[traces.n_active[0], 0], traces.active[traces.n_active[0], 1] = row, action
        traces.n_active[0] += 1
    traces.z[row, action] = value


def credit_and_fade(
    values: np.ndarray, traces: Traces, change: float, fade: float, least: float
) -> None:
    """values += change × z, and then z ×= fade. Traces below `least` are dropped."""
    z, active, kept = traces.z, traces.active, 0
    for i in range(traces.n_active[0]):
        row, action = active[i, 0], active[i, 1]
        values[row, action] += change * z[row, action]
        z[row, action] *= fade
        if abs(z[row, action]) <= least:
            z[row, action] = 0.0
        else:
            active[kept, 0], active[kept, 1] = row, action
            kept += 1
    traces.n_active[0] = kept


class SarsaLambda(Learner):
    """SARSA with eligibility traces; the first choice for continuous observations.

    Settings:
        lam: λ, how far back credit reaches: 0 is SARSA, and 1 is Monte Carlo.
    """

    lam: float = 0.9

    defaults: ClassVar = {"alpha": Decay(0.1, 0, 1000), "epsilon": Decay(1.0, 0, 100)}
    is_one_step, prefers_tiles = False, True

    def new_memory(self) -> Memory:
        values = self._values
        shape = (values.weights if isinstance(values, LinearValues) else values.q).shape
        z, active = np.zeros(shape), np.zeros((shape[0] * shape[1], 2), dtype=np.int32)
        return Traces(number("lam", self.lam, 0, 1), z, active, np.zeros(1, np.int64), np.zeros(1))

    def load_state_dict(self, saved: State) -> None:
        super().load_state_dict(saved)
        _, z, active, count, _ = self.memory
        count[0], listed = np.count_nonzero(z), np.argwhere(z)
        if sorted(active[: count[0]].tolist()) != listed.tolist():  # compiled code trusts these
            active[: count[0]] = listed

    def _rules_memory(self) -> Memory:
        values = self._values
        if not isinstance(values, LinearValues):
            return self.memory
        return Weights(self.memory, values.weights, values.stored.features)

    @staticmethod
    def rule(q: np.ndarray, step: Step) -> float:
        """z(S,A) = alpha; Q += δ z; z ×= gamma λ, with δ = R + gamma Q(S',A') - Q(S,A).

        Replacing traces. Each carries its own alpha: otherwise the large step size of one rare
        action would shake the settled values of all that led to it.
        """
        traces = step.memory
        if step.time == 0:
            credit_and_fade(q, traces, 0.0, 0.0, FADED)
        target = step.reward + step.discount * q[step.next_state, step.next_action]
        error = target - q[step.state, step.action]
        set_trace(traces, step.state, step.action, step.alpha)
        credit_and_fade(q, traces, error, step.discount * traces.lam, FADED * step.alpha)
        return target

    @staticmethod
    def linear_rule(q: np.ndarray, step: Step) -> float:
        """True online SARSA(λ), with dutch traces. Sutton and Barto, section 12.7."""
        (traces, weights, x), state, action = step.memory, step.state, step.action
        if step.time == 0:
            credit_and_fade(weights, traces, 0.0, 0.0, FADED)
            traces.old_value[0] = q[state, action]
        alpha = step.alpha / squared_length(x, state)
        value, next_value = q[state, action], q[step.next_state, step.next_action]
        target = step.reward + step.discount * next_value
        drift = value - traces.old_value[0]

        share, code = 1 - alpha * dot(traces.z, x, state, action), x.codes[state]
        for i in range(x.indices.shape[1]):
            feature, amount = x.indices[code, i], x.amounts[code, i]
            set_trace(traces, feature, action, traces.z[feature, action] + share * amount)
            weights[feature, action] -= alpha * drift * amount
        change = alpha * (target - value + drift)
        credit_and_fade(weights, traces, change, step.discount * traces.lam, FADED)
        traces.old_value[0] = next_value
        return target
