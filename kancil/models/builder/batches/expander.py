"""Expanding states in batches where that helps, and one branch at a time where it does not."""

import math
from collections.abc import Iterator

import numpy as np

from kancil.inspection.faults import fault_in
from kancil.inspection.spaces import count_observations
from kancil.models.builder.batches.batch import Batch, Cases
from kancil.models.builder.batches.running import BatchRunner, FinishedRun
from kancil.models.builder.discovery import Values
from kancil.models.builder.expansion import (
    OUTCOMES_AT_ONCE,
    BranchExpander,
    OutcomeTable,
    number_in,
)
from kancil.models.builder.grouping import sorted_groups, summed
from kancil.models.builder.sandbox.sandbox import Sandbox
from kancil.models.builder.search import CUT_OFF, GOES_ON, OUTCOME, TERMINATED, Expansion
from kancil.models.builder.state.variables import State
from kancil.models.builder.stops import OutOfBudget, Restart

SLOW_CALLS = 1_000  # a model that takes no more never meets a batch
CALLS_A_RUN = 25  # a run of a batch costs as much as so many calls, however few its lanes
SPARE_RUNS = 10  # so many may fail in any batch
FEWEST_LANES = 80
FIRST_LANES_AT_ONCE, LANES_AT_ONCE, MOST_LANES_AT_ONCE = 2**13, 2**17, 2**20
LANES_A_CALL = 160  # with so many, the cost of the runs themselves no longer matters
CHECKED_LANES, CHECKED_LANES_OF_A_NEW_PATH = 2, 6


class BatchExpander:
    """Gives the arrays that `slow` would. `lanes` counts its work."""

    def __init__(self, sandbox: Sandbox, slow: BranchExpander, samples: list[Values]) -> None:
        self._sandbox, self._slow, self._samples = sandbox, slow, samples
        self._runner: BatchRunner | None = None
        rows = count_observations(sandbox.env.observation_space) * sandbox.actions.n
        may_end_soon = rows <= 5 * SLOW_CALLS  # so rewriting the code would not pay
        self._slow_until = max(SLOW_CALLS * (5 if may_end_soon else 1), sandbox.calls)
        self._failures = self._n_batches = self.lanes = 0
        self._has_repeats = False  # equal outcomes of one row, which are worth adding up at once
        self._lanes_a_state = float(sandbox.actions.n)
        self._lanes_at_once: float = LANES_AT_ONCE
        self._paths: set[tuple] = set()
        self._sound: set[bytes] = set()  # observations that have no fault

    @property
    def may_batch(self) -> bool:
        return self._sandbox.allows_batches and not self._sandbox.ahead.sites

    @property
    def is_helping(self) -> bool:
        return self.may_batch and self._failures < 2

    def expand(self, states: list[State], depth: int) -> Iterator[Expansion]:
        done = 0
        while done < len(states) and self.may_batch:
            left = len(states) - done
            is_early = self._sandbox.calls < self._slow_until
            if is_early or left * self._lanes_a_state < FEWEST_LANES:
                count = 1 + int(OUTCOMES_AT_ONCE / self._lanes_a_state)
                found = self._slowly(states[done : done + count], depth)
                if found is None:
                    count, found = 1, [self._in_batches(states[done : done + 1], depth)]
            else:
                # A lane takes far more memory than an outcome, so a small model gets small batches.
                most = min(
                    self._lanes_at_once,
                    FIRST_LANES_AT_ONCE + (self.lanes + self._sandbox.calls) / 3,
                )
                count = 1 + int(most / self._lanes_a_state)
                found = [self._in_batches(states[done : done + count], depth)]
            yield from found
            done += count
        yield from self._slow.expand(states[done:], depth)

    def _slowly(self, states: list[State], depth: int) -> list[Expansion] | None:
        """None if they have so many outcomes that a batch should be tried first."""
        sandbox, budget = self._sandbox, self._sandbox.budget
        before, patience = sandbox.calls, SLOW_CALLS * 4**self._failures
        sandbox.budget = min(budget, before + patience)
        try:
            found = list(self._slow.expand(states, depth))
        except OutOfBudget:
            if before + patience >= budget:
                raise
            return None
        finally:
            sandbox.budget = budget
        self._lanes_a_state = max((sandbox.calls - before) / len(states), 1)
        return found

    def _in_batches(self, states: list[State], depth: int) -> Expansion:
        sandbox, n_actions = self._sandbox, self._sandbox.actions.n
        self._runner = runner = self._runner or BatchRunner(sandbox, self._samples)
        sandbox.allows_batches &= runner.is_safe
        is_legal = np.ones((len(states), n_actions), dtype=bool)
        if sandbox.has_masks:
            for place, mask in enumerate(map(sandbox.state.mask_of, states)):
                is_legal[place] = True if mask is None else np.frombuffer(mask, bool)
        is_slow, parts = is_legal.copy(), OutcomeParts()
        calls, lanes = sandbox.calls, self.lanes
        layouts = np.frombuffer(b"".join([each[:4] for each in states]), np.uint32)
        for layout in np.unique(layouts) if runner.is_safe else ():
            places = np.flatnonzero(layouts == layout)
            runner.use([states[each] for each in places.tolist()])
            if not sandbox.state.encoder.layout_of(runner.states[0]).huge:
                rows = (places[:, None] * n_actions + np.arange(n_actions)).ravel()
                is_slow.ravel()[rows] = self._run_periods(
                    is_legal.ravel()[rows], rows, parts, depth
                )
        parts.drop(is_slow.ravel())
        self._judge(
            sandbox.calls - calls,
            self.lanes - lanes,
            1 - is_slow.sum() / is_legal.sum(),
            len(states),
        )
        if is_slow.any():
            table, rows = OutcomeTable(self._slow.noises), np.flatnonzero(is_slow)
            counts = [
                self._slow.add_row(table, states[row // n_actions], row % n_actions, depth)
                for row in rows.tolist()
            ]
            found = table.as_arrays()
            columns = {name: found.outcomes[name] for name in OUTCOME.names or ()}
            parts.add(np.repeat(rows, counts), columns, found.states, found.observations)
        self._n_batches += 1
        count = sum(len(each["row"]) for each in parts.columns)
        found = parts.as_expansion(is_legal.size, self._has_repeats or self._n_batches % 8 == 1)
        self._has_repeats = found.counts.sum() < 0.8 * count
        return found

    def _judge(self, calls: float, lanes: int, share: float, n_states: int) -> None:
        """After a batch that did not pay, the slow way is taken for longer and longer."""
        if lanes * share > calls:
            self._failures, self._lanes_a_state = 0, max(lanes / n_states, 1)
            # Code with many paths needs larger batches, to give each path enough lanes.
            self._lanes_at_once = min(max(LANES_A_CALL * calls, LANES_AT_ONCE), MOST_LANES_AT_ONCE)
        else:
            self._slow_until = self._sandbox.calls + max(calls, 50) * 8 * 2**self._failures
            self._failures += 1

    def _run_periods(
        self, is_legal: np.ndarray, rows: np.ndarray, parts: "OutcomeParts", time: float
    ) -> np.ndarray:
        """Which rows must take the slow way. Where nearly all compare the clock, it is answered."""
        sandbox, slow = self._sandbox, self._slow
        if not slow.is_mostly_timed:
            return self._run_paths(is_legal, rows, parts, 0)[0]
        is_slow = np.zeros_like(is_legal)
        while time < (sandbox.outer_limit or math.inf):
            first = len(parts.columns)
            with sandbox.at_time(int(time), gives_the_time=False):
                rejected, is_over = self._run_paths(is_legal & ~is_slow, rows, parts, 1)
            is_slow |= rejected
            end = time + 1 if is_over else slow.next_change(time)
            for columns in parts.columns[first:]:
                columns["periods"] = np.full(
                    len(columns["reward"]), slow.number_of_periods(time, end)
                )
            time = math.inf if is_over or not (is_legal & ~is_slow).any() else end
        return is_slow

    def _run_paths(
        self, is_legal: np.ndarray, rows: np.ndarray, parts: "OutcomeParts", is_timed: int
    ) -> tuple[np.ndarray, bool]:
        """The rows that must take the slow way, and whether all the others were truncated."""
        sandbox, runner = self._sandbox, self._runner
        assert runner is not None
        is_slow, is_over = np.zeros_like(is_legal), True
        waiting = [Cases(np.flatnonzero(is_legal).astype(np.int32), [])]
        by_the_slow_way = len(waiting[0].rows) * self._lanes_a_state / sandbox.actions.n
        worth = CALLS_A_RUN * SPARE_RUNS + by_the_slow_way / 4  # the most that failed runs may cost
        spent = 0.0
        while waiting:
            cases = waiting.pop()
            if is_slow[cases.rows].all():
                continue
            if spent + CALLS_A_RUN * len(waiting) > worth:
                is_slow[np.concatenate([each.rows for each in (cases, *waiting)])] = True
                break
            sandbox.charge(CALLS_A_RUN)
            ran = runner.run(batch := Batch(cases, sandbox.choices.stopper))
            spent += CALLS_A_RUN - (batch.n if ran else 0)
            if batch.is_too_large and len(cases.rows) > 1:
                halves = np.array_split(np.arange(len(cases.rows)), 2)
                waiting += map(Batch(cases, sandbox.choices.stopper).cases, halves)
                batch.release()
                continue
            if batch.must_run_again:
                waiting.append(cases)
                batch.release()
                continue
            waiting += batch.waiting
            for rejected in batch.rejected:
                is_slow[rejected] = True
            if (
                ran
                and (ran.truncation is None or not is_timed)
                and self._add(ran, rows, parts, is_timed)
            ):
                is_over &= bool(ran.truncated.all())
            else:
                is_slow[batch.rows.get()] = True
            batch.release()
        return is_slow, is_over

    def _add(
        self, ran: FinishedRun, rows: np.ndarray, parts: "OutcomeParts", is_timed: int
    ) -> bool:
        """False if the slow way must look at these cases."""
        sandbox, batch, chances = self._sandbox, ran.batch, ran.probabilities()
        assert self._runner is not None
        path = ran.state.layout, len(ran.draws), *batch.path
        checked = CHECKED_LANES if path in self._paths else CHECKED_LANES_OF_A_NEW_PATH
        self._paths.add(path)
        if not self._runner.is_confirmed(ran, checked):
            sandbox.allows_batches = False
            raise Restart()
        if (lost := sum(each.lost for each in ran.draws)) > 1e-15:
            self._slow.lost = max(self._slow.lost, lost)
        examples, next_states = ran.state.distinct(batch.n)
        states = ran.state.at(examples)
        columns = ran.observation.columns()
        if all(np.array_equal(each[examples][next_states], each) for each in columns):
            seen = next_states  # the state decides the observation, as it mostly does
        else:
            examples, seen = ran.observation.distinct(batch.n)
        observations = ran.observation.at(examples)
        if sandbox.keeps_faults and not all(map(self._is_sound, observations)):
            return False
        endings = np.where(ran.terminated, TERMINATED, np.where(ran.truncated, CUT_OFF, GOES_ON))
        if not (is_timed or ran.terminated.all()):
            self._slow.truncations |= (
                {ran.truncation or False} if (endings == GOES_ON).any() else set()
            )
        named = {"next_state": next_states, "observation": seen, "ending": endings.astype(np.int8)}
        if ran.noisy_reward is not None:
            noises, kinds = ran.noisy_reward.noises()
            named["noise"] = np.array([number_in(self._slow.noises, x) for x in noises])[kinds]
        parts.add(
            rows[batch.rows.get()],
            named | {"reward": ran.rewards, "probability": chances},
            states,
            observations,
        )
        self.lanes += batch.n
        return True

    def _is_sound(self, observation: bytes) -> bool:
        sandbox = self._sandbox
        if observation not in self._sound:
            if fault_in(sandbox.env.observation_space, sandbox.observation(observation), 0.0):
                return False
            self._sound.add(observation)
        return True


class OutcomeParts:
    """The outcomes of several runs, to be put in the order of their rows."""

    def __init__(self) -> None:
        self.columns: list[dict[str, np.ndarray]] = []
        self._has_dropped = False
        self._states: list[bytes] = []
        self._observations: list[bytes] = []

    def add(
        self,
        rows: np.ndarray,
        columns: dict[str, np.ndarray],
        states: list[bytes],
        observations: list[bytes],
    ) -> None:
        for name, keys, new in (
            ("next_state", self._states, states),
            ("observation", self._observations, observations),
        ):
            columns[name] = columns[name] + len(keys)
            keys += new
        self.columns.append(columns | {"row": rows})

    def drop(self, is_dropped: np.ndarray) -> None:
        if is_dropped.any():
            self._has_dropped = True
            kept = (~is_dropped[each["row"]] for each in self.columns)
            self.columns = [
                {name: x[keep] for name, x in each.items()}
                for each, keep in zip(self.columns, kept, strict=True)
            ]

    def as_expansion(self, n_rows: int, adds_up: bool) -> Expansion:
        names = dict.fromkeys(name for each in self.columns for name in each)
        columns = {
            name: np.concatenate(
                [each.get(name, np.zeros(len(each["row"]), int)) for each in self.columns]
            )
            if len(self.columns) > 1
            else self.columns[0][name]
            for name in names
        }
        rows = columns["row"]
        if adds_up:
            chances, same = (
                columns.pop("probability"),
                np.array_equal(columns["observation"], columns["next_state"]),
            )
            compared = (
                x
                for name, x in columns.items()
                if name != "row" and not (same and name == "observation")
            )
            first, chances = summed(chances, rows, *compared)
            columns = {name: each[first] for name, each in columns.items()} | {
                "probability": chances
            }
        elif (rows[1:] < rows[:-1]).any():
            order = sorted_groups(rows)[0]
            columns = {name: each[order] for name, each in columns.items()}
        lists = []
        for name, keys in (("next_state", self._states), ("observation", self._observations)):
            if self._has_dropped:  # a state that only a dropped row led to may not exist
                is_used = np.bincount(columns[name], minlength=len(keys)) > 0
                columns[name] = (is_used.cumsum() - 1)[columns[name]]
                keys = [key for key, used in zip(keys, is_used.tolist(), strict=True) if used]
            lists.append(keys)
        counts = np.bincount(columns.pop("row"), minlength=n_rows).astype(np.int32)
        return Expansion(counts, columns, *lists)
