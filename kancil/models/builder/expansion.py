"""Stage 2, Expand: every outcome of every legal action in some states."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from kancil.models.builder.draws.branching import Branch
from kancil.models.builder.sandbox.sandbox import Outcome, Sandbox
from kancil.models.builder.search import CUT_OFF, GOES_ON, OUTCOME, TERMINATED, Expansion
from kancil.models.builder.state.variables import State
from kancil.models.builder.stops import Crash, GiveUp, ReadsTheClock
from kancil.models.builder.symbolic.clocks import Truncation
from kancil.models.noise import Noise

OUTCOMES_AT_ONCE, MOST_KINDS = 256, 2**16
Periods = tuple[int, float]  # the first, and the one after the last
ALL_PERIODS: Periods = 0, math.inf


class BranchExpander:
    """Calls `step` once for each state, action and branch of the draws.

    Attributes:
        lost: the most probability that one step has left out, as too small to list.
        truncations: the conditions under which the outcomes that hold always are truncated.
        periods, noises: those that the outcomes' columns of these names refer to.
    """

    def __init__(self, sandbox: Sandbox, run: Callable[[State, int], Outcome]) -> None:
        self._sandbox, self._run = sandbox, run
        self.lost = 0.0
        self._n_rows = self._n_compared = 0  # the second only compare the clock
        self.truncations: set[Truncation] = set()
        self.periods: dict[Periods, int] = {ALL_PERIODS: 0}
        self.noises: dict[Noise, int] = {(): 0}

    def expand(self, states: Iterable[State], depth: int) -> Iterator[Expansion]:
        sandbox, table = self._sandbox, OutcomeTable(self.noises)
        for state in states:
            counts = [0] * sandbox.actions.n
            mask = sandbox.state.mask_of(state) if sandbox.has_masks else None
            for action in sandbox.legal(mask):
                counts[action] = self.add_row(table, state, action, depth)
            table.counts += counts
            if len(table.outcomes) >= OUTCOMES_AT_ONCE:
                yield table.as_arrays()
                table = OutcomeTable(self.noises)
        if table.counts:
            yield table.as_arrays()

    def add_row(self, table: "OutcomeTable", state: State, action: int, depth: int) -> int:
        """Give how many outcomes it has."""
        self._n_rows += 1
        try:
            branches = self._branches(state, action)
        except ReadsTheClock:
            self._n_compared += 1
            rows = self._by_period(state, action, depth)
            return sum(table.add(row, self.number_of_periods(*periods)) for periods, row in rows)
        for branch in branches:
            if not branch.result.terminated:
                self.truncations.add(branch.result.truncation)
        return table.add(branches)

    @property
    def is_mostly_timed(self) -> bool:
        return 2 * self._n_compared > self._n_rows

    def next_change(self, time: float) -> float:
        """The first later period in which a comparison of the latest runs has another answer."""
        symbols = self._sandbox.symbols
        points = (test.turning_points(symbols.clocks[test.counter]) for test in symbols.tests)
        return min((each for some in points for each in some if each > time), default=math.inf)

    def number_of_periods(self, first: float, end: float) -> int:
        """Even if they never end, they do not count as ALL_PERIODS."""
        return number_in(self.periods, (int(first), min(end, 2**31)))

    def limit_so_far(self) -> int | None:
        """The time limit, by the truncations seen. What sets an unsteady one becomes state now."""
        return self._sandbox.clocks.time_limit(self.truncations, self._sandbox.outer_limit)

    def _by_period(
        self, state: State, action: int, time: float
    ) -> Iterator[tuple[Periods, list[Branch[Outcome]]]]:
        """While the clock is only compared, one run serves until an answer changes."""
        sandbox, symbols = self._sandbox, self._sandbox.symbols
        needs_the_time, horizon = False, sandbox.outer_limit or math.inf
        while time < horizon:
            try:
                with sandbox.at_time(int(time), needs_the_time):
                    branches = self._branches(state, action)
            except ReadsTheClock:
                self._n_compared -= not needs_the_time
                needs_the_time, horizon = True, min(horizon, self._last_turning_point())
                continue
            except Crash:  # but the state may never come up at this time
                raise symbols.concretise(symbols.clocks) from None
            if any(type(branch.result.truncation) is not bool for branch in branches):
                raise symbols.concretise(symbols.clocks)
            is_over = all(branch.result.truncation for branch in branches)
            end = time + 1 if needs_the_time or is_over else self.next_change(time)
            yield (int(time), end), branches
            time = math.inf if is_over else end

    def _last_turning_point(self) -> float:
        """After this the clock ends no episode. Without it, there would be endless periods."""
        symbols = self._sandbox.symbols
        tests = (test for test in symbols.all_tests if test.counter in symbols.clocks)
        times = [
            each for test in tests for each in test.turning_points(symbols.clocks[test.counter])
        ]
        if not (times or self._sandbox.outer_limit):
            raise symbols.concretise(symbols.clocks)
        return max(times, default=0) + 1 if not self._sandbox.outer_limit else math.inf

    def _branches(self, state: State, action: int) -> list[Branch[Outcome]]:
        branches, lost = self._sandbox.branches(partial(self._run, state, action))
        self.lost = max(self.lost, lost)
        return branches


class OutcomeTable:
    """Collects outcomes one row at a time."""

    def __init__(self, noises: dict[Noise, int]) -> None:
        self.counts: list[int] = []
        self.outcomes: list[tuple] = []
        self._noises = noises
        self._states: dict[State, int] = {}
        self._observations: dict[bytes, int] = {}

    def add(self, row: Iterable[Branch[Outcome]], periods: int = 0) -> int:
        """Add up the chances of equal outcomes, and give how many different ones there are."""
        states, observations = self._states, self._observations
        chances: dict[tuple, float] = {}
        for _, _, chance, (observation, reward, terminated, truncation, state, noise) in row:
            key = (
                states.setdefault(state, len(states)),
                observations.setdefault(observation, len(observations)),
                TERMINATED if terminated else CUT_OFF if truncation is True else GOES_ON,
                periods,
                number_in(self._noises, noise) if noise else 0,
                reward,
            )
            chances[key] = chances.get(key, 0.0) + chance
        for key, chance in chances.items():
            self.outcomes.append((*key, chance))
        return len(chances)

    def as_arrays(self) -> Expansion:
        counts, outcomes = np.array(self.counts, np.int32), np.array(self.outcomes, OUTCOME)
        return Expansion(counts, outcomes, list(self._states), list(self._observations))


def number_in(numbers: dict, kind: object) -> int:
    if len(numbers) == MOST_KINDS:
        raise GiveUp(f"it has more than {MOST_KINDS:,} periods, or kinds of noise in its reward")
    return numbers.setdefault(kind, len(numbers))
