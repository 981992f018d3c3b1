"""The sentences under a board, with their numbers filled in."""

import math

import gymnasium as gym
import numpy as np

from kancil.agents.explanations import Explanation
from kancil.evaluation import Score
from kancil.inspection.actions import Actions
from kancil.inspection.offers import action_names, state_parts
from kancil.planning import Sweep

DIRECTIONS = ("north", "east", "south", "west")


def figure(value: float) -> str:
    return f"{value + 0.0:.4g}".replace("-", "−").replace("inf", "∞")


def describe_update(explanation: Explanation, env: gym.Env) -> str:
    update, what = explanation.update, explanation.quantity
    old, alpha, target = (figure(each) for each in (update.old, update.alpha, update.target))
    step = f"action {_name_action(update.action, env)}, reward {figure(update.reward)}"
    lines = [step.capitalize()]
    if explanation.has_states:
        here, there = _place(update.state, env), _place(update.next_state, env)
        lines = [f"State {here}, {step}, next state {there}"]
    if math.isnan(update.target) or not explanation.has_target:
        return "\n".join([*lines, f"{what}: {old} → {figure(update.new)}"])
    sum_for_target = "the episode ended, so"
    if update.discount:
        ahead = (update.target - update.reward) / update.discount
        sum_for_target = f"{figure(update.reward)} + {figure(update.discount)} × {_term(ahead)} ="
    lines.append(f"Target: {sum_for_target} {target}")
    # A user's rule, or one with traces, may move Q in another way.
    is_plain = math.isclose(update.new, update.old + update.alpha * (update.target - update.old))
    working = f"{old} + {alpha} × ({target} − {_term(update.old)}) =" if is_plain else f"{old} →"
    return "\n".join([*lines, f"{what}: {working} {figure(update.new)}"])


def describe_sweep(sweep: Sweep | None, changed_actions: int) -> str:
    if sweep is None:
        return "No sweep yet."
    if math.isfinite(sweep.error_bound):
        return f"Converged: every value is within {sweep.error_bound:.1g} of the optimum."
    if sweep.phase == "evaluation":
        return (
            "Evaluation: the policy stays, and the values move towards what it earns.\n"
            f"Largest change of a value: {figure(sweep.change)}"
        )
    return (
        "Improvement: each state takes the action that looks best.\n"
        f"Arrows changed in {changed_actions:,} states. Largest change: {figure(sweep.change)}"
    )


def describe_score(score: Score | None, predicts: bool = False) -> str:
    if score is None:
        return "no model, so no exact gap"
    if predicts and score.value_error is not None:
        return f"exact error {figure(score.value_error)}"
    name, amount = ("value", score.value) if score.gap is None else ("gap", score.gap)
    return f"{'exact' if score.exact else 'estimated'} {name} {figure(amount)}"


def _name_action(number: int, env: gym.Env) -> str:
    names = action_names(env)
    return names[number].lower() if names else str(Actions(env.action_space).numbered(number))


def _place(state: int, env: gym.Env) -> str:
    sizes = tuple(state_parts(env).values())
    is_raw = env.observation_space == env.unwrapped.observation_space
    if len(sizes) < 2 or not is_raw or state >= math.prod(sizes):
        return str(state)
    return str(tuple(map(int, np.unravel_index(state, sizes))))


def _term(value: float) -> str:
    return f"({figure(value)})" if value < 0 else figure(value)
