"""Counters that follow the time, and the time limit that they set."""

import math
from collections import defaultdict

from kancil.models.builder.stops import Restart
from kancil.models.builder.symbolic.values import (
    COUNTING,
    Condition,
    Symbolic,
    SymbolicState,
    VariableId,
)

# Whether an outcome is truncated; or, if that depends on symbolic values, the conditions, the
# answers and the result of each run.
Truncation = bool | tuple[tuple[tuple[Condition, ...], tuple[bool, ...], bool], ...]


class Clocks:
    def __init__(self, symbols: SymbolicState) -> None:
        self._symbols = symbols
        self.forget()

    def forget(self) -> None:
        self._outlive: tuple[set[VariableId], set[VariableId]] = set(), set()  # a step; a reset
        self._symbols.clocks = {}
        for traits in self._symbols.traits.values():
            traits.starts, traits.strides = set(), set()

    def note(
        self,
        written: list[tuple[VariableId, object]],
        given: dict[VariableId, int],
        is_reset: bool,
        terminated: bool,
    ) -> None:
        """What a call has left in the symbolic variables. Clocks may have been `given`."""
        symbols = self._symbols
        for name, value in written:
            traits, stride = symbols.traits[name], None
            whole = int(value) if type(value) in COUNTING else None  # type: ignore[call-overload]
            if type(value) is Symbolic and name in value.sources:
                stride = value.offset
                self._outlive[is_reset].add(name)
            elif name in given and whole is not None:
                stride = whole - given[name]
            if is_reset:
                traits.starts.add(whole)
            elif not terminated:
                traits.strides.add(stride)
            if name in symbols.clocks and not symbols.course_of(name):
                symbols.not_clocks.add(name)
                raise Restart()

    def note_left_alone(self, names: set[VariableId], is_reset: bool) -> None:
        self._outlive[is_reset].update(names)

    @property
    def keeps_a_log(self) -> bool:
        """Whether some variable carries what happened from step to step, and past a reset."""
        return bool(set.intersection(*self._outlive))

    def time_limit(self, truncations: set[Truncation], outer_limit: int | None) -> int | None:
        """The one step at which all these are truncated. If none, the counters are concretised."""
        steps = {self._first_step(runs) for runs in truncations if runs is not True}
        limits = {each and min(each, outer_limit or math.inf) for each in steps}
        if None in limits or len(limits) > 1:
            counters = {name for runs in truncations for name in _what_decides(runs)}
            irregular = {name for name in counters if not self._symbols.course_of(name)}
            raise self._symbols.concretise(irregular or counters)
        limit = limits.pop() if limits else outer_limit
        return None if limit is None or limit == math.inf else int(limit)

    def _first_step(self, runs: Truncation) -> float | None:
        """The step, counted from 1, at which this is truncated. None if that is unsure."""
        if isinstance(runs, bool):
            return math.inf
        times = {0}
        for conditions, _, _ in runs:
            for test in filter(None, (each.test for each in conditions)):
                if course := self._symbols.course_of(test.counter):
                    times |= {max(0, each) for each in test.turning_points(course)}
        for time in sorted(times):
            possible = {
                truncated
                for conditions, answers, truncated in runs
                if all(
                    self._could_be(*each, time) for each in zip(conditions, answers, strict=True)
                )
            }
            if possible != {False}:
                return time + 1 if possible == {True} else None
        return math.inf

    def _could_be(self, condition: Condition, answer: bool, time: int) -> bool:
        test = condition.test
        course = test and self._symbols.course_of(test.counter)
        return not (test and course) or test.holds(course, time) == answer


def _what_decides(runs: Truncation) -> set[VariableId]:
    """The variables whose conditions alone change the truncation; failing that, those of all."""
    if isinstance(runs, bool):
        return set()
    groups = {condition.sources for conditions, _, _ in runs for condition in conditions}
    deciding = []
    for sources in groups:
        results = defaultdict(set)
        for conditions, answers, truncated in runs:
            pairs = zip(conditions, answers, strict=True)
            results[tuple(each for each in pairs if each[0].sources != sources)].add(truncated)
        if any(len(each) > 1 for each in results.values()):
            deciding.append(sources)
    return set[VariableId]().union(*(deciding or groups))
