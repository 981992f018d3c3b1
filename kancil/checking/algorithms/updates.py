"""From a recording to the updates of one table: for each step, the numbers that went in and out."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from kancil.checking.algorithms.variables import Key, WatchedTable
from kancil.checking.algorithms.watching import SeenStep

MOST_STRAYS, MOST_KEPT, MOST_ENDINGS = 0.03, 400, 50
Entry = tuple[Key, Hashable]  # a row and a column. A table of state values has the column None


class SeenUpdate(NamedTuple):
    step: SeenStep
    entry: Entry
    old: float
    new: float
    column: int
    own_row: list[float]
    next_row: list[float]
    next_column: int | None  # of the action that was played next, if any was
    rewards: list[float]  # all of its episode
    time: int  # its place among those


class TableHistory:
    """
    Attributes:
        updates: those whose numbers are all known. Episodes that change nothing are tests.
        state: whose entry a step changes: the state "left", the "next", or the episode's "first".
        is_about_steps: whether the entries that change have to do with the steps at all.
        has_strays: whether a step often changes other entries too, as traces and planning do.
    """

    def __init__(self, table: WatchedTable, steps: list[SeenStep], has_actions: bool) -> None:
        self.name, self._has_actions = table.name, has_actions
        self.holds_integers = getattr(table.table, "dtype", np.dtype(float)) in (np.int64, np.int32)
        numbers = range(table.first_step, min(max(table.changes) + 1, len(steps)))
        self._numbers = numbers
        self._episodes = [list(each) for _, each in groupby(numbers, lambda t: steps[t].episode)]
        self._steps, self._values = steps, dict[Entry, float]()
        first = table.first
        self._is_transposed = False
        self._first = first
        if isinstance(first, np.ndarray):
            actions = {each.action for each in steps}
            is_flat = has_actions and first.ndim == 2
            self._is_transposed = is_flat and len(first) == len(actions) < first.shape[1]
            self._first = first.T if self._is_transposed else first
        self._changes = {
            t: {self._entry(key): x for key, x in changed.items()}
            for t, changed in table.changes.items()
        }
        if isinstance(first, dict):
            self._values = {self._entry(key): x for key, x in first.items()}
            every = [*self._values, *(entry for each in self._changes.values() for entry in each)]
            columns = dict.fromkeys(column for _, column in every)
            # None stands for "no action", which some tables give to their terminal states.
            self._columns = [each for each in columns if each is not None or not has_actions]
        else:
            self._columns = list(range(self._first.shape[-1])) if has_actions else [None]
        self.updates: list[SeenUpdate] = []
        self.state, self.is_about_steps, self.has_strays = "left", False, False

    def read_each_step(self) -> None:
        self._undo_delay()
        rows, next_rows = self._rows()
        own = strays = counts = 0
        for episode in self._episodes:
            updates, is_a_test = [], True
            rewards = [self._steps[t].reward for t in episode]
            for time, t in enumerate(episode):
                step, changed = self._steps[t], self._changes.get(t, {})
                entry = rows.get(t), self._column(step)
                others = self._others_changed(changed, entry)
                if step.terminated and not any(others.values()):
                    others = {}  # it has put a terminal state's row to 0
                own, strays = own + (entry in changed), strays + bool(others)
                is_a_test &= entry not in changed
                counts += entry in changed and changed[entry] - 1 in (0, self._value(entry))
                is_known = t in rows and t in next_rows and entry[1] in self._columns
                if is_known and not others:
                    then = self._steps[t + 1] if t != episode[-1] else None
                    updates.append(self._update(t, entry, next_rows[t], then, rewards, time))
                self._values |= changed
            self.updates += [] if is_a_test else filter(_tells_something, updates)
        self.is_about_steps = own > max(counts / 0.9, len(self._changes) / 2)
        self.has_strays = strays > MOST_STRAYS * own
        self._keep_some()

    def read_each_episode(self) -> None:
        """For Monte Carlo. Only what an episode visits once counts, as all variants agree on it."""
        own = counts = 0
        for episode in self._episodes:
            steps, changed = [self._steps[t] for t in episode], self._changes.get(episode[-1], {})
            for t in episode[:-1]:
                self._values |= self._changes.get(t, {})
            visits = Counter(each.state for each in steps)
            rewards = [each.reward for each in steps]
            for time, step in enumerate(steps):
                entry = step.state or (), self._column(step)
                if entry in changed and visits[step.state] == 1:
                    old, new = float(np.nan_to_num(self._value(entry))), changed[entry]
                    own, counts = own + 1, counts + (new == old + 1)
                    if np.isfinite(self._value(entry)):
                        update = SeenUpdate(step, entry, old, new, 0, [], [], None, rewards, time)
                        self.updates.append(update)
            self._values |= changed
        self.is_about_steps = own > counts / 0.9
        self._keep_some()

    def hide_masked_actions(self) -> bool:
        """Give them the worst value of their row. It returns whether there were masks."""
        masked = [u for u in self.updates if np.shape(u.step.allowed) == (len(u.next_row),)]
        for each in masked:
            each.next_row[:] = np.where(each.step.allowed, each.next_row, min(each.next_row))
        return bool(masked)

    def _undo_delay(self) -> None:
        """Some SARSAs update an entry only after the next step. Count that as its own step's."""
        own = {t: (self._steps[t].state or (), self._column(self._steps[t])) for t in self._numbers}
        inside = [t for episode in self._episodes for t in episode[1:] if t in self._changes]
        late = [t for t in inside if own[t - 1] in self._changes[t]]
        on_time = [t for t in inside if own[t] in self._changes[t]]
        if len(late) > 0.8 * len(inside) > len(on_time):
            for t in late:
                self._changes.setdefault(t - 1, {})[own[t - 1]] = self._changes[t].pop(own[t - 1])
            self._changes = {t: each for t, each in sorted(self._changes.items()) if each}

    def _keep_some(self) -> None:
        """The first and the last, and endings from between them."""
        between = self.updates[MOST_KEPT:-MOST_KEPT]
        terminated = [i for i, each in enumerate(between) if each.step.terminated]
        truncated = [i for i, each in enumerate(between) if each.step.truncated]
        if between:
            kept = sorted(terminated[:MOST_ENDINGS] + truncated[:MOST_ENDINGS])
            self.updates[MOST_KEPT:-MOST_KEPT] = [between[i] for i in kept]

    def _entry(self, key: Key) -> Entry:
        key = key[::-1] if self._is_transposed else key
        return (key[:-1], key[-1]) if self._has_actions else (key, None)

    def _column(self, step: SeenStep) -> Hashable:
        return step.action if self._has_actions else None

    def _value(self, entry: Any) -> float:
        if entry in self._values or isinstance(self._first, dict):
            return self._values.get(entry, np.nan)
        try:
            key = (*entry[0], entry[1]) if self._has_actions else entry[0]
            return float(self._first[tuple(map(int, key))])
        except (TypeError, ValueError, IndexError):
            return np.nan

    def _others_changed(self, changed: dict[Entry, float], own: Any) -> dict[Entry, float]:
        """An entry that a dictionary has only just made counts as if it had always been there."""
        others = {entry: x for entry, x in changed.items() if entry != own}
        made = {entry: x for entry, x in others.items() if np.isnan(self._value(entry))}
        self._values |= made
        return {entry: x for entry, x in others.items() if entry not in made}

    def _rows(self) -> tuple[dict[int, Any], dict[int, Any]]:
        """For each step, the row that it updates and the row of its next state."""
        steps = self._steps
        numbers = [(t, episode[0]) for episode in self._episodes for t in episode]
        known = set(self._values)
        updated: dict[int, list[Key]] = {}
        for t, changed in self._changes.items():
            played = [entry for entry in changed if entry[1] == self._column(steps[t])]
            there = [each for each in played if each in known or not isinstance(self._first, dict)]
            if there or len(changed) == 1:
                updated[t] = [row for row, _ in there or played]
            known.update(changed)
        choices: dict[str, dict[int, Any]] = {
            "left": {t: steps[t].state for t, _ in numbers},
            "first": {t: steps[first].state for t, first in numbers},
            "next": {t: steps[t].next_state for t, _ in numbers},
        }
        for state, rows in choices.items():
            if sum(rows.get(t) in each for t, each in updated.items()) > 0.95 * len(updated):
                self.state = state
                return rows, choices["next"]
        # The program numbers or rounds the states in its own way. Its updates show how.
        rows = {t: each[0] for t, each in updated.items() if len(each) == 1}
        of_state = defaultdict(set)
        for t, row in rows.items():
            of_state[steps[t].state].add(row)
        sure = {state: min(each) for state, each in of_state.items() if len(each) == 1 and state}
        next_rows = {
            t: sure[steps[t].next_state] for t, _ in numbers if steps[t].next_state in sure
        }
        next_rows |= {t - 1: rows[t] for t, first in numbers if t != first and t in rows}
        return rows, next_rows

    def _update(
        self,
        t: int,
        entry: Any,
        next_state: Key,
        then: SeenStep | None,
        rewards: list[float],
        time: int,
    ) -> SeenUpdate:
        step, old, columns = self._steps[t], self._value(entry), self._columns
        own_row, next_row = (
            [self._value((row, each)) for each in columns] for row in (entry[0], next_state)
        )
        if step.terminated:
            next_row = np.nan_to_num(next_row).tolist()
        is_played = then and not step.truncated and self._column(then) in columns
        next_column = columns.index(self._column(then)) if then and is_played else None
        new = self._changes.get(t, {}).get(entry, old)
        column = columns.index(entry[1])
        return SeenUpdate(
            step, entry, old, new, column, own_row, next_row, next_column, rewards, time
        )


def _tells_something(update: SeenUpdate) -> bool:
    numbers = [update.old, update.new, update.step.reward, *update.next_row]
    return any(numbers) and all(abs(each) < 1e100 for each in numbers)
