"""The verdict on a recording: the textbook's rule, a known mistake, or `unexplained`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kancil.checking.algorithms.fitting import BY_VISITS, CONSTANT, FALLING, Fit, UpdateColumns
from kancil.checking.algorithms.mistakes import (
    AHEAD_OF,
    AS_THE_BOOK,
    IGNORES_TRUNCATION,
    ONE_STEP_EPISODES,
    ROUND_GAMMAS,
    Change,
    mistakes,
    parts_of,
    shown,
    story,
    up_to_two,
)
from kancil.checking.algorithms.replay import EntryUpdate, UpdateRule
from kancil.checking.algorithms.updates import TableHistory
from kancil.checking.algorithms.watching import Recording
from kancil.checking.findings import Check, Finding

FEWEST_UPDATES, MOST_JUDGED, MOST_CHANGED_REWARDS = 15, 6, 4
LEAST_ALPHA = 1e-5


def unexplained(message: str) -> Check:
    return Check("", [Finding("unexplained", message)])


def as_unexplained(check: Check) -> Check:
    return unexplained(" ".join(each.message for each in check.findings if each.is_error))


def judged(recording: Recording, name: str, wanted: Mapping[str, float]) -> Check:
    """`wanted` has the alpha and the gamma that the program should use, if they were set."""
    tables = sorted(recording.tables, key=lambda each: -len(each.changes))[:MOST_JUDGED]
    checks = []
    for table in (each for each in tables if each.changes):
        for has_actions in {"td": [False], "monte-carlo": [True, False]}.get(name, [True]):
            history = TableHistory(table, recording.steps, has_actions)
            (history.read_each_episode if name == "monte-carlo" else history.read_each_step)()
            if history.is_about_steps and len(history.updates) >= FEWEST_UPDATES:
                check = _Diagnosis(history, recording, name, wanted).check()
                if not check.ok and name == "q-learning" and history.hide_masked_actions():
                    masked = _Diagnosis(history, recording, name, wanted).check()
                    check = masked if masked.ok else check
                if check.ok:
                    return replace(check, findings=check.findings + _of_the_loop(recording))
                checks.append(check)
    if not checks:
        return unexplained(
            f"In {len(recording.steps):,} steps, no table was seen to learn from enough of them. "
            "The program may keep its values in another form, or learn in another way."
        )
    # Where two tables disagree, the one that looks wrong may only be a helper.
    if len({tuple(each.kind for each in check.findings) for check in checks}) > 1:
        if name == "monte-carlo":  # sums and counts are usual there
            return min(checks, key=lambda check: check.is_unsure)
        return unexplained("Several tables change with the steps, and none by the textbook's rule.")
    return checks[0]


def _of_the_loop(recording: Recording) -> list[Finding]:
    steps = recording.steps
    lengths = Counter(step.episode for step in steps)
    left_early = sum(not (step.terminated or step.truncated) for step in steps)
    if max(lengths.values()) == 1 and left_early > FEWEST_UPDATES:
        return [ONE_STEP_EPISODES]
    ignores = recording.tells_truncation and recording.steps_past_truncation
    # In an environment of its own making, a program may mean to do without the time limit.
    return [replace(IGNORES_TRUNCATION, is_warning=not recording.is_on_a_probe)] if ignores else []


class _Diagnosis:
    def __init__(
        self, history: TableHistory, recording: Recording, name: str, wanted: Mapping[str, float]
    ) -> None:
        self._history, self._recording, self._name, self._wanted = history, recording, name, wanted
        self._evidence, self._right = (
            UpdateColumns(history.updates),
            UpdateRule(AHEAD_OF[name], 1, 1),
        )
        named = [wanted["gamma"]] if "gamma" in wanted else []
        self._gammas = [*named, *sorted(recording.gammas)[-3:], 1.0, 0.99, 0.95, 0.9]
        every = mistakes(name, self._right, [], [])
        # Alpha and gamma are read, and the history has told whose entry changes.
        read = {"alpha", "gamma", "state", "visits"} | (
            set() if history.holds_integers else {"is_whole"}
        )
        self._mistakes = [each for each in every if not each.parts.keys() & read]
        if name == "monte-carlo":
            self._mistakes = [each for each in self._mistakes if "returns" in each.parts]
        self._misplaced = [each for each in every if each.parts == {"state": history.state}]
        self._forms = [self._right, self._right._replace(at_truncation="skips")]
        self._forms += [self._right._replace(ahead="expected, others")] * (name == "expected-sarsa")
        self._forms = self._forms[:1] if name == "monte-carlo" else self._forms

    def check(self) -> Check:
        table, evidence = f"`{self._history.name}`", self._evidence
        if self._history.has_strays:
            return unexplained(f"One step changes several entries of {table}, or not its own.")
        if self._name != "monte-carlo" and np.count_nonzero(evidence.next_sizes) < 5:
            return unexplained(f"Too few updates of {table} met a next state that had a value.")
        if fit := self._fit_of_a_right_form([CONSTANT, FALLING]):
            return self._verdict(fit, ())
        singles = [(each,) for each in self._mistakes]
        if found := self._by_mistakes(singles):
            is_skip = any(each.kind == "skips-last-step" for each in found[1])
            if is_skip and self._with_own_rewards():
                return unexplained(
                    "An episode's last step leaves its entry at 0. Either it is not learned from, "
                    "or the program changes its reward to 0."
                )
            return self._verdict(*found)
        if fit := self._fit_of_a_right_form([BY_VISITS]):
            return self._verdict(fit, ())
        if check := self._with_own_rewards():
            return check
        endings = {"at_terminal", "at_truncation", "returns"}
        if found := self._by_mistakes(
            [c for c in singles if c[0].parts.keys() <= endings], [BY_VISITS]
        ):
            return self._verdict(*found)
        if found := self._by_mistakes([c for c in up_to_two(self._mistakes) if len(c) == 2]):
            return self._verdict(*found)
        return self._first_difference()

    def _fit_of_a_right_form(self, schedules: list[str]) -> Fit | None:
        gammas = self._gammas + ([] if self._name == "monte-carlo" else ROUND_GAMMAS)
        fits = (self._evidence.fit(form, gammas, schedules) for form in self._forms)
        return next(filter(None, fits), None)

    def _by_mistakes(
        self, sets: list[Any], schedules: Sequence[str] = (CONSTANT, FALLING)
    ) -> tuple[Fit, tuple[Change, ...]] | None:
        for changes in sets:
            rule = self._right._replace(**parts_of(changes))
            is_loose = rule.is_whole or rule.ahead == "any action"
            gammas = self._gammas if len(changes) == 1 else self._gammas[:1]
            if fit := self._evidence.fit(rule, gammas, [CONSTANT] if is_loose else schedules):
                needed = tuple(each for each in changes if self._is_needed(each, fit))
                undone = parts_of(tuple(each for each in changes if each not in needed))
                return fit._replace(rule=self._without(undone, fit.rule)), needed
        return None

    def _is_needed(self, change: Change, fit: Fit) -> bool:
        """A mistake that makes no difference to any update has not been seen."""
        return bool(self._evidence.misses(self._without(change.parts, fit.rule), fit.alphas).any())

    def _without(self, parts: Mapping[str, Any], rule: UpdateRule) -> UpdateRule:
        return rule._replace(**{part: getattr(self._right, part) for part in parts})

    def _with_own_rewards(self) -> Check | None:
        """A penalty for a hole, or for each step, is the program's own choice."""
        if self._name == "monte-carlo":
            return None
        told = self._evidence
        kinds = ("bootstraps-at-terminal", "no-bootstrap-at-truncation")
        endings = [each for each in self._mistakes if each.kind in kinds]
        for changes in [(), *up_to_two(endings)]:
            rule = self._right._replace(**parts_of(changes))
            own = UpdateColumns(told.updates, told.own_rewards(rule))
            rows = np.hstack([told.rewards, own.rewards, told.terminated])
            changed = np.unique(rows[abs(rows[:, 0] - rows[:, 1]) > 1e-4], axis=0)
            fit = own.fit(rule, self._gammas, [CONSTANT])
            # Any sum looks like huge rewards that are learned with a tiny alpha.
            if fit and fit.rule.alpha > LEAST_ALPHA and 0 < len(changed) <= MOST_CHANGED_REWARDS:
                self._evidence = own
                check, self._evidence = self._verdict(fit, changes), told
                words = (
                    f"{shown(given)}{' at an ending' * int(ends)} becomes {shown(used)}"
                    for given, used, ends in changed
                )
                check.notes.append(f"The program changes the reward: {', '.join(words)}.")
                return check
        return None

    def _verdict(self, fit: Fit, changes: tuple[Change, ...]) -> Check:
        rule = fit.rule
        findings = [Finding(each.kind, each.message) for each in self._misplaced]
        findings += [self._explained(each, fit) for each in changes]
        if rule.update == "plain" and rule.ahead != "nothing" and not rule.is_whole:
            findings += self._of_the_settings(fit)
        alpha = shown(rule.alpha) if fit.schedule == CONSTANT else fit.schedule
        notes = [
            f"Read from {len(fit.alphas):,} updates of `{self._history.name}`: alpha is {alpha}, "
            f"and gamma is {shown(rule.gamma)}."
        ]
        hidden = self._hidden(fit)
        if hidden and not any(each.is_error for each in findings):
            notes.append(
                "The check was not exhaustive: in the environment that was played, these mistakes "
                f"would give the same updates: {', '.join(hidden)}."
            )
        return Check("", findings, not hidden, notes, rule.gamma)

    def _hidden(self, fit: Fit) -> list[str]:
        hidden = {"last-visit", "wrong-first-visit"} if self._name == "monte-carlo" else set()
        for each in self._mistakes:
            wrong = fit.rule._replace(**each.parts)
            is_other = wrong != fit.rule and wrong.ahead != "any action"
            if is_other and not self._evidence.misses(wrong, fit.alphas).any():
                hidden.add(each.kind)
        return sorted(hidden)

    def _explained(self, change: Change, fit: Fit) -> Finding:
        right = self._without(change.parts, fit.rule)
        finding = self._with_example(change.kind, change.message, right, fit.alphas)
        if change.kind == "bootstraps-at-terminal" and not self._recording.trusts_endings:
            return AS_THE_BOOK
        if change.kind == "no-bootstrap-at-truncation" and not self._recording.tells_truncation:
            message = "A time limit is treated as an ending, as the old API's `done` invites."
            return replace(finding, message=message, is_warning=True)
        return finding

    def _of_the_settings(self, fit: Fit) -> list[Finding]:
        rule, declared, findings = fit.rule, self._recording.gammas, []
        gamma, alpha = self._wanted.get("gamma"), self._wanted.get("alpha")
        if gamma is None and rule.gamma == 1 and len(declared) == 1:
            (gamma,) = declared  # it has a gamma, which may have been left out
        if gamma is not None and abs(gamma - rule.gamma) > 1e-4:
            kind = "no-discount" if rule.gamma == 1 else "wrong-discount"
            message = f"The discount is {shown(rule.gamma)}, and should be {shown(gamma)}."
            findings.append(
                self._with_example(kind, message, rule._replace(gamma=gamma), fit.alphas)
            )
        if alpha is not None and fit.schedule != CONSTANT and self._name != "monte-carlo":
            message = f"The step size is {fit.schedule}, and was set to {shown(alpha)}."
            findings.append(Finding("wrong-step-size", message, is_warning=True))
        elif alpha is not None and fit.schedule == CONSTANT and abs(alpha - rule.alpha) > 1e-4:
            message = f"The step size is {shown(rule.alpha)}, and should be {shown(alpha)}."
            alphas = np.full(len(fit.alphas), alpha)
            findings.append(self._with_example("wrong-step-size", message, rule, alphas))
        return findings

    def _with_example(
        self, kind: str, message: str, right: UpdateRule, alphas: np.ndarray
    ) -> Finding:
        """The first update that this rule would have made differently."""
        misses = self._evidence.misses(right, alphas)
        if not misses.any():
            return Finding(kind, message)
        i = int(misses.argmax())
        seen, (start, slope) = self._evidence.updates[i], self._evidence.line(right)
        expected = float(start[i, 0] + alphas[i] * slope[i, 0])
        target = float(self._evidence.targets(right)[i, 0])
        states = {"state": _plain(seen.entry[0]), "next_state": _plain(seen.step.next_state)}
        step: Any = seen.step._replace(**states)
        example = story(EntryUpdate(step, seen.old, float(alphas[i]), target, expected), self._name)
        message = f"{message}\n{example} The program makes it {shown(seen.new)}."
        return Finding(kind, message, expected=expected, got=seen.new)

    def _first_difference(self) -> Check:
        likely = [*self._evidence.likely_gammas(self._right), *self._gammas]
        rule = self._right._replace(gamma=self._wanted.get("gamma", likely[0]))
        alpha = self._wanted.get("alpha") or self._evidence.likely_alpha(rule)
        message = (
            f"The updates of `{self._history.name}` are not the textbook's, and no known mistake "
            f"reproduces them. Take alpha {shown(alpha)} and gamma {shown(rule.gamma)}."
        )
        alphas = np.full(len(self._evidence.updates), alpha)
        return Check("", [self._with_example("unexplained", message, rule, alphas)])


def _plain(key: tuple) -> Any:
    return key[0] if len(key) == 1 else key
