"""The sentences under a board, with their numbers filled in."""

import math
from typing import Any

from kancil.agents import Learner, ModelBased
from kancil.agents.engine.loop import Update
from kancil.envs import MazeEnv
from kancil.evaluation import Score
from kancil.planning import Sweep

DIRECTIONS = ("north", "east", "south", "west")


def figure(value: float) -> str:
    return f"{value + 0.0:.4g}".replace("-", "−").replace("inf", "∞")


def describe_update(update: Update, agent: Learner) -> str:
    env, what = agent.env, "Q" if agent.learns_q else "Preference"
    old, alpha, target = (figure(each) for each in (update.old, update.alpha, update.target))
    step = f"action {name_action(update.action, env)}, reward {figure(update.reward)}"
    lines = [step.capitalize()]
    if agent.estimates.by_state:
        here, there = _place(update.state, env), _place(update.next_state, env)
        lines = [f"State {here}, {step}, next state {there}"]
    if isinstance(agent, ModelBased):
        return f"{lines[0]}\nCounted. Its optimistic Q: {old} → {figure(update.new)}"
    if math.isnan(update.target):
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


def describe_score(score: Score | None) -> str:
    if score is None:
        return "no model, so no exact gap"
    name, amount = ("value", score.value) if score.gap is None else ("gap", score.gap)
    return f"{'exact' if score.exact else 'estimated'} {name} {figure(amount)}"


def name_action(action: Any, env: Any) -> str:
    inner = env.unwrapped
    if isinstance(inner, MazeEnv):
        return DIRECTIONS[action]
    return inner.action_names[action].lower() if hasattr(inner, "picture") else str(action)


def _place(state: int, env: Any) -> str:
    inner = env.unwrapped
    return str(divmod(int(state), inner.maze.shape[1]) if isinstance(inner, MazeEnv) else state)


def _term(value: float) -> str:
    return f"({figure(value)})" if value < 0 else figure(value)
