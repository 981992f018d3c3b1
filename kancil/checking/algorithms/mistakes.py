"""The mistakes that people make in a learning rule, and the right ways to write it."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any, NamedTuple

from kancil.checking.algorithms.replay import STEP_OVER_N, EntryUpdate, UpdateRule
from kancil.checking.findings import Finding

AHEAD_OF = {
    "q-learning": "max",
    "sarsa": "next action",
    "expected-sarsa": "expected",
    "td": "max",  # of its one column
    "monte-carlo": "return",
}
ROUND_GAMMAS = [1.0, 0.999, 0.995, *(n / 100 for n in range(99, 0, -1))]
_IS_REALLY = {
    "max": "Q-learning: the target takes the best value of the next state",
    "next action": "SARSA: the target takes the value of the action that is played next",
    "expected": "Expected SARSA: the target takes the mean under the ε-greedy policy",
}

AS_THE_BOOK = Finding("bootstraps-at-terminal", "The target adds the next state's value after the episode has terminated. That is the textbook's own form, and it is right while the values of terminal states stay 0, as in FrozenLake, CliffWalking and Taxi. It fails where an episode can end in a state that has a value. Leaving the value out if `terminated` is right everywhere.", is_warning=True)  # fmt: skip
PLANS_AS_THE_BOOK = Finding("bootstraps-at-terminal", "The value of the next state is added although the outcome terminates. That is the textbook's own form. It is right on FrozenLake, whose terminal states lead to themselves with no reward. It is wrong on CliffWalking and Taxi, whose tables go on after the ending. Leave the value out if the fourth item of the outcome is true.", is_warning=True)  # fmt: skip
IGNORES_TRUNCATION = Finding("ignores-truncation", "The program goes on with an episode that has been truncated. Leave the loop if `terminated or truncated`.")  # fmt: skip
ONE_STEP_EPISODES = Finding("one-step-episodes", "Every episode is left after its first step. Go on until `terminated or truncated`.")  # fmt: skip


class Change(NamedTuple):
    kind: str
    parts: Mapping[str, Any]
    message: str


def up_to_two(mistakes: list[Change]) -> Iterator[tuple[Change, ...]]:
    """Each mistake alone, and then each two that change different parts."""
    yield from ((each,) for each in mistakes)
    for one, other in combinations(mistakes, 2):
        if not one.parts.keys() & other.parts.keys():
            yield one, other


def parts_of(changes: tuple[Change, ...]) -> dict[str, Any]:
    return {name: value for change in changes for name, value in change.parts.items()}


def shown(number: float) -> str:
    return f"{number + 0.0:.5g}"


def told(step: Any) -> str:
    ending = "".join(f", {how}" for how in ("terminated", "truncated") if getattr(step, how))
    return (
        f"state {step.state}, action {step.action}, reward {step.reward:g}, "
        f"next state {step.next_state}{ending}"
    )


def entry_name(state: object, action: object, name: str) -> str:
    return f"V({state})" if name == "td" else f"Q({state}, {action})"


def story(update: EntryUpdate, name: str) -> str:
    """One update as it should be, with its working."""
    step, old, alpha, target, new = update
    working = ""
    if abs(old + alpha * (target - old) - new) < 1e-9:
        before = shown(old) if old >= 0 else f"({shown(old)})"
        working = f"{shown(old)} + {shown(alpha)} × ({shown(target)} - {before}) = "
    when = "After that episode, " if name == "monte-carlo" else ""
    entry = entry_name(step.state, step.action, name)
    return f"For example: {told(step)}. {when}{entry} should be {working}{shown(new)}."


def right_forms(rule: UpdateRule, takes_alpha: bool) -> list[dict[str, Any]]:
    """Changes that leave the rule right. The first is none."""
    if rule.ahead == "return":
        orders = [{}, {"visits": "every"}, {"visits": "every", "backwards": True}]
        sizes: list[dict[str, Any]] = [{}, {"alpha": STEP_OVER_N}] if takes_alpha else [{}]
        return [size | order for size in sizes for order in orders]  # type: ignore[operator]
    others = [{"ahead": "expected, others"}] if rule.ahead == "expected" else []
    return [{}, *others, {"at_terminal": "clears"}, {"at_truncation": "skips"}]


def mistakes(name: str, rule: UpdateRule, alphas: list[float], gammas: list[float]) -> list[Change]:
    """`alphas` and `gammas` are others that the program seems to use."""
    own = _of_monte_carlo() if rule.ahead == "return" else _of_one_step(name, rule)
    return [*own, *_of_any_rule(rule, alphas, gammas)]


def _of_any_rule(rule: UpdateRule, alphas: list[float], gammas: list[float]) -> list[Change]:
    wanted = "1/n, the mean" if rule.alpha == STEP_OVER_N else shown(rule.alpha)
    full_update = "The update is value += alpha * (target - value)."
    swapped = {"alpha": rule.gamma, "gamma": abs(rule.alpha)}
    return [
        Change("stale-state", {"state": "first"}, "Every update goes to the first state of the episode. End each step with `state = next_state`."),
        Change("state-moved-too-early", {"state": "next"}, "The update goes to the next state. Set `state = next_state` after the update, not before."),
        Change("no-discount", {"gamma": 1.0}, "What follows is not multiplied by gamma."),
        Change("wrong-step-size", swapped, "alpha and gamma have changed places."),
        *(
            Change("wrong-step-size", {"alpha": alpha}, f"The step size is {'1/n' if alpha == STEP_OVER_N else shown(alpha)}, and should be {wanted}.")
            for alpha in dict.fromkeys([1.0, *alphas, STEP_OVER_N])
            if alpha != rule.alpha
        ),
        *(
            Change("wrong-discount", {"gamma": gamma}, f"The discount is {shown(gamma)}, and should be {shown(rule.gamma)}.")
            for gamma in gammas
        ),
        Change("missing-old-value", {"update": "adds the target"}, f"The old value is not subtracted from the target. {full_update}"),
        Change("missing-old-value", {"update": "adds the target", "alpha": 1.0}, f"The targets are added up. {full_update}"),
        Change("missing-old-value", {"update": "only the error"}, f"The old value is replaced: `=` stands for `+=`. {full_update}"),
        Change("missing-old-value", {"update": "only the target"}, f"The new value keeps nothing of the old. {full_update}"),
        Change("old-value-twice", {"update": "counts twice"}, f"The old value is both scaled by 1 - alpha and subtracted. {full_update}"),
        Change("wrong-sign", {"update": "backwards"}, f"The value moves away from its target. {full_update}"),
        Change("integer-table", {"is_whole": True}, "The table holds whole numbers, so each update is cut short. Make it of floats."),
    ]  # fmt: skip


def _of_one_step(name: str, rule: UpdateRule) -> list[Change]:
    use_flags = "Leave the next state's value out if `terminated`, and only then."
    changes = [
        Change("bootstraps-at-terminal", {"at_terminal": "bootstraps"}, f"The target adds the next state's value after the episode has terminated. {use_flags}"),
        Change("no-bootstrap-at-truncation", {"at_truncation": "zero"}, f"A truncated episode is treated as if it had terminated. {use_flags}"),
        Change("no-bootstrap", {"ahead": "nothing"}, "The target is the reward alone. Add gamma times the value of the next state."),
        Change("inverted-ending", {"at_terminal": "inverted"}, f"The next state's value counts only when the episode terminates. {use_flags}"),
        Change("skips-last-step", {"at_terminal": "skips"}, "The last step of an episode is not learned from. Update first, and then leave the loop."),
        Change("skips-last-step", {"at_terminal": "skips", "at_truncation": "skips"}, "The last step of an episode is not learned from. Update first, and then leave the loop."),
        Change("wrong-next-state", {"target": "own row"}, "The target reads the state that was left. It must read the next state."),
        Change("misplaced-bracket", {"target": "discounted reward"}, "gamma multiplies the reward too. The target is reward + gamma * next value."),
        Change("misplaced-bracket", {"target": "discounted error"}, "gamma multiplies the old value too. Close its bracket before subtracting that."),
        Change("misplaced-bracket", {"update": "no brackets"}, "alpha multiplies only the reward. Put brackets around reward + gamma * next value - old value."),
        Change("no-reward", {"target": "no reward"}, "The target leaves the reward out."),
        Change("total-reward", {"reward": "total"}, "The target uses the episode's total so far. Use the reward of this step."),
    ]  # fmt: skip
    if name == "td":
        return changes
    others = [ahead for ahead in _IS_REALLY if ahead != AHEAD_OF[name]]
    chances = "Each action has the chance epsilon / n, and one best action has 1 - epsilon more."
    changes += [
        *(Change("other-algorithm", {"ahead": each}, f"This is {_IS_REALLY[each]}. It should be {_IS_REALLY[AHEAD_OF[name]]}.") for each in others),
        Change("argmax-for-max", {"ahead": "argmax"}, "The target adds the number of the best action. Use its value: `max`, not `argmax`."),
        Change("min-for-max", {"ahead": "min"}, "The target takes the worst value of the next state."),
        Change("same-action", {"ahead": "same action"}, "The target reads the next state's value of the action that was just played."),
        Change("wrong-probabilities" if name == "expected-sarsa" else "mean-for-max", {"ahead": "mean"}, "The target takes the plain mean of the next state's values."),
    ]  # fmt: skip
    if name == "expected-sarsa":
        changes += [Change("wrong-probabilities", {"ahead": f"expected, {each}"}, f"The chances in the expectation are wrong. {chances}") for each in ("short", "ties", "swapped")]  # fmt: skip
    if name == "sarsa":
        changes.append(Change("next-action-not-played", {"ahead": "any action"}, "The action in the target is not the one that is played next. Choose it once, and end the step with `action = next_action`."))  # fmt: skip
    return changes


def _of_monte_carlo() -> list[Change]:
    remedy = "Go backwards through the episode, with G = reward + gamma * G."
    wrong_returns = {
        "whole episode": "Every step gets the return of the whole episode.",
        "so far": "A step gets the rewards before it.",
        "sum so far": "A step gets the rewards before it.",
        "from the start": "Rewards are discounted from the start of the episode, not from the step.",
        "from the end": "The later rewards are discounted least.",
        "one late": "A step's own reward is left out of its return.",
        "discounted once more": "gamma multiplies the step's own reward too.",
        "reward alone": "A step gets only its own reward.",
    }
    return [
        *(Change("wrong-return", {"returns": name}, f"{words} {remedy}") for name, words in wrong_returns.items()),
        Change("last-visit", {"visits": "last"}, "Only the last visit in an episode counts, as it is the first that a backward pass meets. Check that the pair does not occur earlier."),
        Change("wrong-first-visit", {"visits": "state"}, "Only the first visit to a state counts. It must be the first to that state and action."),
        Change("wrong-step-size", {"counts_by_state": True, "alpha": STEP_OVER_N}, "Returns are counted by state. Count them by state and action."),
        Change("skips-last-step", {"at_terminal": "skips"}, "The last step is left out of the episode. Record it, and then leave the loop."),
    ]  # fmt: skip


_BACKUP = "Add up probability * (reward + gamma * V[next_state]) over all outcomes."
OF_PLANNERS = [
    Change("bootstraps-at-terminal", {"bootstraps": True}, "The value of the next state is added although the outcome terminates. Leave it out if the fourth item of the outcome is true."),
    Change("no-discount", {"gamma": 1.0}, f"The next value is not multiplied by gamma. {_BACKUP}"),
    Change("ignores-probabilities", {"over_outcomes": "mean"}, f"All outcomes count alike. {_BACKUP}"),
    Change("ignores-probabilities", {"over_outcomes": "first"}, f"Only the first outcome counts. {_BACKUP}"),
    Change("ignores-probabilities", {"over_outcomes": "first, weighted"}, f"Only the first outcome counts. {_BACKUP}"),
    Change("ignores-probabilities", {"over_outcomes": "first, reward unweighted"}, f"Only the first outcome counts. {_BACKUP}"),
    Change("no-discount", {"chooses_undiscounted": True}, "The best action is chosen without gamma, although the values have it. Pass gamma to the function that compares the actions."),
    *(
        Change("stops-early", {"signed_change": True, "in_place": in_place}, "It stops as soon as no value rises, although values still fall. Take the absolute value of the change.")
        for in_place in (False, True)
    ),
    Change("last-outcome-only", {"over_outcomes": "last"}, f"Each outcome replaces the one before: `=` stands for `+=`. {_BACKUP}"),
    Change("misplaced-bracket", {"over_outcomes": "unweighted reward"}, f"The reward is not multiplied by its probability. {_BACKUP}"),
    Change("misplaced-bracket", {"over_outcomes": "discounted reward"}, f"gamma multiplies the reward too. {_BACKUP}"),
    Change("wrong-next-state", {"reads_own_state": True}, f"The backup reads the state's own value. {_BACKUP}"),
    Change("other-algorithm", {"over_actions": "max"}, "This takes the best action in each state, as value iteration does. Weight the actions by the policy."),
    Change("other-algorithm", {"over_actions": "mean"}, "This gives the values of the uniform policy."),
    Change("min-for-max", {"over_actions": "min"}, "Each state takes its worst action."),
    Change("max-starts-at-zero", {"over_actions": "max from 0"}, "The search for the best action starts from 0, so no value is negative. Start from -inf."),
    Change("argmax-for-max", {"over_actions": "argmax"}, "A state gets the number of its best action. Use its value: `max`, not `argmax`."),
    Change("last-action-only", {"over_actions": "last"}, "Each action replaces the one before."),
    *(
        Change("stops-early", {"sweeps": n, "in_place": in_place}, f"It stops after {n} sweep{'s' if n > 1 else ''}. Go on until the largest absolute change is small, and compare with a copy of the old values.")
        for n in (1, 2, 3)
        for in_place in (False, True)
    ),
]  # fmt: skip
