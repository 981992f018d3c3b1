"""The optimal policy of a model, with a row for each decision that an agent may have to make."""

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import gymnasium as gym
import numpy as np

from kancil import planning
from kancil.agents.policies.planned import MOST_PLANNED, PlannedPolicy
from kancil.evaluation.solving.parts import Parts, observed_parts
from kancil.evaluation.time_limits import is_quick_to_plan
from kancil.inspection.actions import Actions
from kancil.inspection.metadata import action_names
from kancil.inspection.wrappers import env_name
from kancil.planning import MDP, LongRun, Plan, Solution, graph
from kancil.planning.finite_horizon import plan_value
from kancil.planning.hidden import (
    hidden_state_error,
    hides_only_time,
    memoryless_policy,
    periods_of,
)
from kancil.planning.solver import solve_to_scale
from kancil.planning.sparse_model import EPSILON, action_table, policy_chain, q_table

TIE = 1e-9  # as a share of a value
MOST_STEPS_FOLLOWED, MOST_FOLLOWING_WORK = 2_000, 200_000_000

Answer = Solution | Plan | LongRun


def best_answer(
    mdp: MDP, gamma: float | None, horizon: int | None, tolerance: float | None, name: str
) -> Answer:
    """By the planner that suits the question. A gamma of None asks for the average reward."""
    answer: Answer
    if gamma is None:
        scale = float(np.abs(mdp.outcomes.rewards).max()) or 1.0
        answer = planning.average_reward(mdp, tolerance=tolerance or 1e-6 * scale)
    elif horizon:
        if horizon * mdp.n_states > MOST_PLANNED or not is_quick_to_plan(mdp, horizon):
            raise ValueError(
                f"A plan for {horizon:,} periods of {mdp.n_states:,} states is too large. Use "
                "fewer periods, or no horizon and a gamma below 1."
            )
        answer = planning.backward_induction(mdp, horizon, gamma)
    else:
        try:
            if tolerance is None:
                answer = solve_to_scale(mdp, gamma)
            else:
                answer = planning.solve(mdp, gamma, tolerance=tolerance)
        except planning.UnboundedError:
            if mdp.time_limit is None:
                raise
            return best_answer(mdp, gamma, mdp.time_limit, tolerance, name)
    if mdp.hides_state and not hides_only_time(mdp):
        raise hidden_state_error(name, _worth(mdp, answer))
    return answer


def _worth(mdp: MDP, answer: Answer) -> float:
    if isinstance(answer, LongRun):
        return answer.gain
    return mdp.start_value(answer.values[0] if isinstance(answer, Plan) else answer.values)


class Rows(NamedTuple):
    """In the order of the periods. Where the period does not matter, it is 0 throughout."""

    periods: np.ndarray
    states: np.ndarray
    actions: np.ndarray
    values: np.ndarray


class DecisionTable(PlannedPolicy):
    """A planner's answer, as a policy and as rows. Each array is worked out when asked for.

    Attributes:
        value: the optimal value of the start; or the best average reward of a step.
        error_bound: the true optimum lies no further from `value`.
        gamma: the discount; None for the average reward.
        horizon: the number of periods, if the plan stops after so many.
    """

    keeps_a_log = False  # then any play in the environment would leave a trace

    def __init__(self, env: gym.Env, mdp: MDP, answer: Answer, gamma: float | None) -> None:
        periods = periods_of(mdp) if mdp.hides_state else None
        if (
            periods
            and not periods.is_a_clock
            and isinstance(answer, Solution)
            and gamma is not None
        ):
            simpler = memoryless_policy(mdp, gamma, answer)
            answer = answer if simpler is None else replace(answer, policy=simpler)
        super().__init__(mdp, answer.policy, env.action_space)
        self.env, self.answer, self.gamma = env, answer, gamma
        self.name, self.value = env_name(env), _worth(mdp, answer)
        if isinstance(answer, Plan):
            size = float(np.abs(answer.values).max() + np.abs(mdp.outcomes.rewards).max())
            longest = int(np.diff(mdp.outcomes.offsets).max())
            self.error_bound = answer.horizon * size * (2 * mdp.lost + (longest + 2) * EPSILON)
        else:
            self.error_bound = answer.error_bound

    @cached_property
    def rows(self) -> Rows:
        layers = [self.states_in(period) for period in range(self.n_periods or 1)]
        periods = np.repeat(np.arange(len(layers)), [len(layer) for layer in layers])
        states, answer = np.concatenate(layers), self.answer
        place = (periods, states) if isinstance(answer, Plan) else (states,)
        values = answer.bias if isinstance(answer, LongRun) else answer.values
        return Rows(periods, states, answer.policy[place], values[place] + 0.0)

    @cached_property
    def parts(self) -> Parts:
        """What an agent sees in each row, and then the period if that matters."""
        parts = observed_parts(self.env, self.mdp, self.rows.states, not self.keeps_a_log)
        if self.n_periods is None:
            return parts
        renamed = {"observed period" if key == "period" else key: x for key, x in parts.items()}
        return renamed | {"period": self.rows.periods}

    @cached_property
    def action_labels(self) -> list[str]:
        return action_labels(self.env, self.actions)

    @cached_property
    def losses(self) -> np.ndarray:
        """Rows × actions: what taking an action once costs. 0 if it is optimal, inf if illegal."""
        answer, rows, mdp = self.answer, self.rows, self.mdp
        if isinstance(answer, Solution):
            q = answer.q[rows.states]
        else:
            table = action_table(mdp, 1.0 if self.gamma is None else self.gamma)
            later = [answer.bias] if isinstance(answer, LongRun) else answer.values[1:]
            q = np.concatenate(
                [
                    q_table(mdp, table.backup(later[period % len(later)]))[self.states_in(period)]
                    for period in range(self.n_periods or 1)
                ]
            )
        best = q.max(axis=1, keepdims=True)
        with np.errstate(invalid="ignore"):  # at gamma 1 a state may be worth -inf
            losses = np.where(q == best, 0, best - q)
        losses[losses <= 2 * self.error_bound + TIE * np.abs(np.nan_to_num(best, neginf=0))] = 0
        return np.where(mdp.legal[rows.states], losses, np.inf)

    @cached_property
    def visits(self) -> np.ndarray:
        """Each row's share of the policy's discounted time. It is 0 only if never visited."""
        mdp, discount = self.mdp, 1.0 if self.gamma is None else self.gamma
        here, is_here, tiny = mdp.start, mdp.start > 0, np.finfo(float).tiny
        if self.horizon:
            shares = []
            for period in range(self.n_periods or 1):
                shares.append(np.maximum(here, tiny * is_here)[self.states_in(period)])
                onward = policy_chain(mdp, self.actions_by_state[period], 1.0).transitions
                here, is_here = discount * (here @ onward), (1.0 * is_here) @ onward > 0
            visits = np.concatenate(shares)
        else:
            chain = policy_chain(mdp, self.actions_by_state, 1.0)
            visited = np.flatnonzero(graph.reached(chain, is_here))
            forward, here = chain.renumbered(visited).transitions.T.tocsr(), here[visited]
            total, work = np.zeros(len(visited)), forward.nnz + len(visited)
            for _ in range(min(MOST_STEPS_FOLLOWED, math.ceil(MOST_FOLLOWING_WORK / work))):
                total, here = total + here, discount * (forward @ here)
                if here.sum() < TIE:
                    break
            by_state = np.zeros(mdp.n_states)
            by_state[visited] = np.maximum(total, tiny)
            if self.periods is None:  # a row stands for all the states that look like its own
                by_state = np.bincount(mdp.observation_ids, by_state)[mdp.observation_ids]
            visits = by_state[self.rows.states]
        return visits / visits.sum()

    def with_actions(self, actions: np.ndarray) -> tuple[np.ndarray, float]:
        """These actions, one for each row, in the form of `actions_by_state`; and their value."""
        mdp, rows, policy = self.mdp, self.rows, self.actions_by_state.copy()
        if self.horizon:
            policy[rows.periods, rows.states] = actions
        elif self.periods:
            policy[rows.states] = actions
            if (policy[rows.states] != actions).any():  # a state comes up in several periods
                return self._with_actions_by_period(actions)
        else:
            by_observation = np.zeros(mdp.observation_ids.max() + 1, dtype=policy.dtype)
            by_observation[mdp.observation_ids[rows.states]] = actions
            policy[mdp.reachable] = by_observation[mdp.observation_ids[mdp.reachable]]
        if self.gamma is None:
            value = planning.policy_gain(mdp, policy)
        else:
            value = plan_value(mdp, list(np.atleast_2d(policy)), self.gamma, self.horizon)
        return policy, value

    def _with_actions_by_period(self, actions: np.ndarray) -> tuple[np.ndarray, float]:
        mdp, count = self.mdp, self.n_periods or 1
        ends = self.periods and self.periods.repeats_from is None
        if not ends or self.gamma is None or count * mdp.n_states > MOST_PLANNED:
            raise ValueError(f"Give a horizon: the periods of {self.name} are too many to follow.")
        plan = np.tile(self.actions_by_state, (count, 1))
        plan[self.rows.periods, self.rows.states] = actions
        value = plan_value(mdp, list(plan), self.gamma, count)
        return plan, value


def action_labels(env: gym.Env, actions: Actions) -> list[str]:
    return list(action_names(env)) or [_in_words(actions.numbered(x)) for x in range(actions.n)]


def criterion_of(gamma: float | None, horizon: int | None) -> str:
    if gamma is None:
        return "Best average reward of a step"
    periods = f" over {horizon:,} period{'s' if horizon > 1 else ''}" if horizon else ""
    return f"Optimal value of the start{periods} at gamma {gamma:g}"


def _in_words(action: object) -> str:
    if isinstance(action, dict):
        return ", ".join(f"{key}={_in_words(part)}" for key, part in action.items())
    if isinstance(action, np.ndarray):
        action = action.ravel().tolist()
    if isinstance(action, list | tuple):
        return f"({', '.join(map(_in_words, action))})"
    return str(action)
