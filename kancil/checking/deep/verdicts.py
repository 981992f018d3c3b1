"""Running the probes in turn, and putting what they show into words."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kancil.checking.deep import probes
from kancil.checking.deep.probes import DeepProbe
from kancil.checking.deep.tally import (
    CLEAR_SHARE,
    MOST_STEPS,
    TARGET_NETWORK_STEPS,
    ChoiceTally,
    leaning,
    wrong_share,
)
from kancil.checking.findings import Check, Finding
from kancil.inspection.faults import crash

USUAL_GAMMA = 0.99  # for the values that are shown; the right actions do not depend on it
NO_LEARNING_STEPS = 20_000
NO_LEARNING_TRIES = 50  # of each action in each state


class ProbeRun(NamedTuple):
    tally: ChoiceTally
    error: BaseException | None


Trainer = Callable[[DeepProbe, bool], ProbeRun]  # trains afresh on a probe, mirrored or not


def judge(train: Trainer, gamma: float | None) -> Check:
    """It stops at the first error, since each probe counts on what those before it have shown."""
    in_turn = [probes.REWARD, probes.BOOTSTRAP, probes.TERMINATION, probes.TRUNCATION, probes.RESET]
    if gamma is not None and gamma <= probes.MOST_GAMMA_PROBED:
        in_turn.append(probes.discount_probe(gamma))
    findings, passed, notes = [], [], []
    for probe in in_turn:
        run = train(probe, False)
        if run.tally.result == "right":
            passed.append(f"{probe.name} ({run.tally.steps:,} steps)")
            continue
        finding = _finding(run, train, gamma or USUAL_GAMMA)
        if probe.kind == "no-discount" and finding.kind != probe.kind:
            notes.append(
                f"The discount probe found no mistake in {run.tally.steps:,} steps. That is no "
                "proof, as a slow learner looks like one that discounts. A gamma of 0.9 or less, "
                "in the program and in the check, shows more."
            )
            break
        findings.append(finding)
        if finding.is_error:
            break
    else:
        if in_turn[-1] is probes.RESET:
            notes.append(
                "Discounting was not probed. That needs the program's gamma (`gamma=` or "
                f"`--gamma`), of at most {probes.MOST_GAMMA_PROBED}."
            )
    if passed:
        notes.insert(0, f"It chose rightly in these probes: {', '.join(passed)}.")
    return Check("", findings, notes=notes, gamma=gamma)


def _finding(run: ProbeRun, train: Trainer, gamma: float) -> Finding:
    """A mistake must show again with the actions swapped, or it may be a network's chance start."""
    first, probe = run.tally, run.tally.probe
    if first.result == "wrong" or _fails_on_rewards(run):
        again = train(probe, True)
        second, shown = again.tally, _shown(first, gamma)
        expected, got = map(float, probe.values(gamma)[_worst_state(first)])
        named = None
        if first.result == second.result == "wrong":
            named = probe.kind, probe.advice
        elif probe is probes.REWARD and second.result != "right" and _had_time(again):
            named = _failure_on_rewards(first, second)
        if named:
            message = f"{named[1]}\n{shown} A second run, with the actions swapped, agreed."
            is_warning = probe is probes.TRUNCATION
            return Finding(named[0], message, expected=expected, got=got, is_warning=is_warning)
        doubt = "With a second run, in which the actions were swapped, this shows no known bug."
        return Finding("unexplained", f"{shown} {doubt}")
    if run.error:
        return Finding(
            "cannot-check",
            f"After {first.steps:,} steps of the {probe.name} probe, the program "
            f"{crash(run.error).what}. It may be right in the environment that it was written for.",
        )
    if not first.steps:
        return Finding("cannot-check", "It takes no step in `env`, or in one from `gym.make`.")
    advice = "That is the most that a probe gives it."
    if first.steps < MOST_STEPS:
        advice = (
            f"Let it train for {MOST_STEPS:,} steps: a probe stops it as soon as it is clear. "
            "Episodes here have only a few steps."
        )
    if first.waits_for_target:
        advice += " Its target network has not changed yet: see that it is ever updated."
    message = f"It has not shown enough in {first.steps:,} steps. {advice}\n{_shown(first, gamma)}"
    return Finding("not-learned-yet", message)


def _fails_on_rewards(run: ProbeRun) -> bool:
    is_all_right = (run.tally.leanings > 0).all()
    return run.tally.probe is probes.REWARD and _had_time(run) and not is_all_right


def _had_time(run: ProbeRun) -> bool:
    tally = run.tally
    least = TARGET_NETWORK_STEPS if tally.algorithm == "dqn" else NO_LEARNING_STEPS
    is_long = tally.steps >= max(least, tally.needed_steps)
    return run.error is None and (is_long or tally.result == "wrong")


def _failure_on_rewards(first: ChoiceTally, second: ChoiceTally) -> tuple[str, str] | None:
    """One action is right in three states of four, so a learner without eyes settles on it."""
    if min(first.counts.min(), second.counts.min()) < NO_LEARNING_TRIES:
        return None  # large steps can fix a right learner's policy before it has seen enough
    if first.algorithm == "dqn" and not first.leanings.any():
        return None  # it only explores, as many do until their replay buffer is full
    shares = np.array([wrong_share(first.recent), wrong_share(second.recent)])
    is_alike = abs(shares[:, 0] - (1 - shares[:, 1:].mean(axis=1))) < 0.05
    if (shares[:, 0] >= CLEAR_SHARE).all() and is_alike.all():
        return "ignores-observation", (
            "It learns which action is best on average, and takes it whatever it sees. Look at "
            "whether the network gets the observation, and whether each action is stored with "
            "the observation in which it was chosen."
        )
    if leaning(*(first.recent + second.recent).sum(axis=0)) == 0:
        return "does-not-learn", (
            f"After {first.steps:,} steps, its choices do not follow the rewards. Look at whether "
            "the optimiser steps, holds the acting network's weights, and gets gradients."
        )
    return None


def _worst_state(tally: ChoiceTally) -> int:
    probe, shares = tally.probe, wrong_share(tally.recent)
    return max(probe.tests, key=lambda state: shares[state]) if probe is probes.REWARD else 0


def _shown(tally: ChoiceTally, gamma: float) -> str:
    probe, state = tally.probe, _worst_state(tally)
    right_value, wrong_value = probe.values(gamma)[state].round(6) + 0
    action, (right, wrong) = probe.states[state].action, tally.recent[state]
    text = (
        f"In state {state} of the {probe.name} probe, {probe.story}. At gamma {gamma:g}, action "
        f"{action} is right and worth {right_value:.4g}, and action {1 - action} is worth "
        f"{wrong_value:.4g}. By step {tally.steps:,}, it took action {1 - action} in {wrong:,} "
        f"of its last {right + wrong:,} choices there."
    )
    for control in probe.controls:
        right, wrong = tally.recent[control]
        text += f" In the control state, it was right in {right:,} of {right + wrong:,}."
    return text
