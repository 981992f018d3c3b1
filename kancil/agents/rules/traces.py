"""Eligibility traces pass each error back along the path (Sutton and Barto, chapter 12)."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from kancil.agents.engine.choices import best_legal_value, best_value
from kancil.agents.engine.schedules import Decay
from kancil.agents.engine.step import Memory, Step
from kancil.agents.engine.weights import Features, add, dot, step_size, unsigned
from kancil.agents.learner import Learner
from kancil.agents.predictor import Predictor
from kancil.agents.rule_agent import RuleAgent
from kancil.agents.saving import State
from kancil.checks import number

# A trace below this share of a new one is dropped, so a step costs the same however large the
# table is. Prediction is compared with exact values, and so keeps fainter ones.
FADED, FAINT = 1e-3, 1e-12


class Traces(NamedTuple):
    lam: float
    z: np.ndarray  # a trace for each value or weight
    active: np.ndarray  # the (row, action) of each trace that is not zero
    n_active: np.ndarray  # how many those are, as an array of one so that it can change
    old_value: np.ndarray  # V_old or Q_old of the true online rules, likewise
    weights: Any = None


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
    z, active, count = traces.z, traces.active, traces.n_active[0]
    for i in range(count - 1, -1, -1):
        row, action = unsigned(active[unsigned(i), 0]), unsigned(active[unsigned(i), 1])
        trace = z[row, action]
        values[row, action] += change * trace
        z[row, action] = trace * fade
        if abs(trace * fade) <= least:
            z[row, action], count = 0.0, count - 1
            active[i, 0], active[i, 1] = active[count, 0], active[count, 1]
    traces.n_active[0] = count


def add_to_traces(traces: Traces, x: Features, seen: int, column: int, times: float) -> None:
    """z += times × x(seen)."""
    for i in range(x.indices.shape[1]):
        feature = x.indices[seen, i]
        set_trace(traces, feature, column, traces.z[feature, column] + times * x.amounts[seen, i])


def clear(traces: Traces) -> None:
    for i in range(traces.n_active[0]):
        traces.z[traces.active[i, 0], traces.active[i, 1]] = 0.0
    traces.n_active[0] = 0


def true_online(step: Step, column: int, value: float, next_value: float, least: float) -> float:
    """With dutch traces: z += (1 - alpha z · x) x, and w += alpha (δ + V - V_old) z - alpha
    (V - V_old) x. Sutton and Barto, sections 12.5 and 12.7."""
    traces, (w, x), seen = step.memory, step.memory.weights, step.seen
    if step.time == 0:
        clear(traces)
        traces.old_value[0] = value
    alpha, target = step_size(step.alpha, x, seen), step.reward + step.discount * next_value
    drift = value - traces.old_value[0]
    add_to_traces(traces, x, seen, column, 1 - alpha * dot(traces.z, x, seen, column))
    add(w, x, seen, column, -alpha * drift)
    credit_and_fade(w, traces, alpha * (target - value + drift), step.discount * traces.lam, least)
    traces.old_value[0] = next_value
    return target


class Tracing(RuleAgent, abstract=True):
    """Keeps `Traces` as its memory.

    Settings:
        lam: λ, how far back credit reaches: 0 is one step, and 1 is Monte Carlo.
    """

    lam: float = 0.9

    is_one_step = False

    def new_memory(self) -> Memory:
        shape = self._values.weights.shape
        z, active = np.zeros(shape), np.zeros((shape[0] * shape[1], 2), dtype=np.int32)
        return Traces(number("lam", self.lam, 0, 1), z, active, np.zeros(1, np.int64), np.zeros(1))

    def load_state_dict(self, saved: State) -> None:
        super().load_state_dict(saved)
        _, z, active, count, *_ = self.memory
        count[0], listed = np.count_nonzero(z), np.argwhere(z)
        if sorted(active[: count[0]].tolist()) != listed.tolist():  # compiled code trusts these
            active[: count[0]] = listed


class TDLambda(Tracing, Predictor):
    """Prediction by TD(λ), with accumulating traces."""

    name = "td-lambda"
    defaults: ClassVar = {"alpha": Decay(0.1, 0.0, half_life=50)}
    linear_defaults: ClassVar = {"alpha": Decay(0.03, 0.0, half_life=10_000, per="step")}
    moves_weights = prefers_tiles = True

    @staticmethod
    def rule(v: np.ndarray, step: Step) -> float:
        """z = ρ (gamma λ z + alpha x(S)); w += δ z. Sutton and Barto (12.5) to (12.7), (12.24)."""
        traces, (w, x) = step.memory, step.memory.weights
        if step.time == 0:
            clear(traces)
        target = step.reward + step.discount * v[step.next_state]
        error, alpha = target - v[step.state], step_size(step.alpha, x, step.seen)
        add_to_traces(traces, x, step.seen, 0, alpha)
        fade = step.ratio * step.discount * traces.lam
        credit_and_fade(w, traces, step.ratio * error, fade, FAINT * alpha)
        return target


class TrueOnlineTDLambda(Tracing, Predictor):
    """Prediction by true online TD(λ), which equals the online λ-return algorithm."""

    name = "true-online-td-lambda"
    defaults: ClassVar = {"alpha": Decay(0.1, 0.0, half_life=10_000, per="step")}
    linear_defaults: ClassVar = TDLambda.linear_defaults
    moves_weights, prefers_tiles, learns_off_policy = True, True, False

    @staticmethod
    def rule(v: np.ndarray, step: Step) -> float:
        return true_online(step, 0, v[step.state], v[step.next_state], FAINT)


class QLambda(Tracing, Learner):
    """Watkins's Q(λ): Q-learning with traces, which are cut at each exploring action."""

    name = "q-lambda"
    defaults: ClassVar = {"alpha": Decay(0.5, 0.0, 100), "epsilon": Learner.off_policy_epsilon}
    on_policy, moves_weights, prefers_tiles = False, True, True

    @staticmethod
    def rule(q: np.ndarray, step: Step) -> float:
        """δ = R + gamma max Q(S',a) - Q(S,A), passed back along greedy actions. Section 12.10."""
        traces, (w, x), value = step.memory, step.memory.weights, q[step.state, step.action]
        if step.time == 0 or value < best_legal_value(q[step.state], step.legal):
            clear(traces)
        target = step.reward + step.discount * best_value(q[step.next_state])
        alpha = step_size(step.alpha, x, step.seen)
        add_to_traces(traces, x, step.seen, step.action, alpha)
        credit_and_fade(w, traces, target - value, step.discount * traces.lam, FADED * alpha)
        return target


class SarsaLambda(Tracing, Learner):
    """SARSA with eligibility traces; the first choice for continuous observations."""

    defaults: ClassVar = {"alpha": Decay(0.1, 0, 1000), "epsilon": Decay(1.0, 0, 100)}
    moves_weights = prefers_tiles = True

    @staticmethod
    def rule(q: np.ndarray, step: Step) -> float:
        """z(S,A) = alpha; Q += δ z; z ×= gamma λ, with δ = R + gamma Q(S',A') - Q(S,A).

        Replacing traces. Each carries its own alpha: otherwise the large step size of one rare
        action would shake the settled values of all that led to it.
        """
        traces = step.memory
        if step.time == 0:
            clear(traces)
        target = step.reward + step.discount * q[step.next_state, step.next_action]
        error = target - q[step.state, step.action]
        set_trace(traces, step.state, step.action, step.alpha)
        credit_and_fade(q, traces, error, step.discount * traces.lam, FADED * step.alpha)
        return target

    @staticmethod
    def linear_rule(q: np.ndarray, step: Step) -> float:
        """On overlapping features it is true online SARSA(λ)."""
        value, next_value = q[step.state, step.action], q[step.next_state, step.next_action]
        return true_online(step, step.action, value, next_value, FADED)
