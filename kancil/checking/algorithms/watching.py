"""Recording the steps that a program takes, and what each of them does to its tables."""

import builtins
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from numbers import Real
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

from kancil.checking.algorithms.variables import (
    Key,
    WatchedTable,
    key_of,
    may_be_a_table,
    users_frames,
    variables_in,
)
from kancil.checking.running import StopProgram
from kancil.code import is_users

ENOUGH_CHANGES, ENOUGH_ENDINGS, MOST_CHANGES = 600, 10, 4_000
MOST_STEPS, MOST_SECONDS, MOST_RECORDINGS, MOST_TABLES = 60_000, 6, 6, 30
SECONDS_OF_HURRY = 4
STEPS_BEFORE_HELP, FEW_REWARDS, MOST_IDLE_RESETS = 5_000, 10, 10_000
GAMMA = re.compile(r"_?(gamma|discount(_?(factor|rate)(_g)?)?)", re.IGNORECASE)
EPSILON = re.compile(r"_?(eps(ilon)?|exploration_?rate)", re.IGNORECASE)


class SeenStep(NamedTuple):
    state: Key | None  # None if nothing has told it
    action: Any
    reward: float
    next_state: Key
    terminated: bool
    truncated: bool
    episode: int
    epsilon: float  # the program's variable of that name, or NaN
    allowed: Any = None  # the next state's `action_mask`, as Taxi gives one


class Recording:
    """
    Attributes:
        gammas: the values of the program's variables with a name for gamma.
        tells_truncation: whether the program is told a truncation apart from a termination.
        trusts_endings: whether no episode is known to go on from where one has terminated.
    """

    def __init__(self) -> None:
        self.steps, self.tables = list[SeenStep](), list[WatchedTable]()
        self.gammas = set[float]()
        self.tells_truncation = self.trusts_endings = True
        self.is_on_a_probe = False
        self.steps_past_truncation = self.rewards = 0
        self.epsilon = np.nan
        self.watched: dict[int, WatchedTable] = {}
        self._not_tables: dict[int, object] = {}  # they are kept, so that no `id` comes again
        self._terminations = self._truncations = 0
        self._deadline = time.process_time() + MOST_SECONDS

    def add(self, step: SeenStep) -> None:
        self.steps.append(step)
        self.rewards += step.reward != 0
        self._terminations += step.terminated
        self._truncations += step.truncated

    def look(self) -> None:
        for place, each in list(self.watched.items()):
            try:
                each.look(len(self.steps) - 1)
            except (TypeError, ValueError, LookupError):
                self._not_tables[place] = self.watched.pop(place).table
                each.changes.clear()
            if len(each.changes) == 1 and each not in self.tables:
                self.tables.append(each)

    def find_tables(self) -> None:
        found: dict[int, WatchedTable] = {}
        for name, value in in_scope():
            if id(value) in self.watched:
                found[id(value)] = self.watched[id(value)]
            elif id(value) not in self._not_tables and may_be_a_table(value):
                try:
                    if id(value) not in found and len(found) < MOST_TABLES:
                        found[id(value)] = WatchedTable(name, value, len(self.steps))
                except (TypeError, ValueError, LookupError):
                    self._not_tables[id(value)] = value
        self.watched = found

    @property
    def is_enough(self) -> bool:
        changes = max((each.learned for each in self.watched.values()), default=0)
        has_endings = self._terminations >= ENOUGH_ENDINGS and self._truncations > 1
        has_endings |= self._terminations >= 50 * ENOUGH_ENDINGS  # it may have no time limit
        is_long = len(self.steps) >= MOST_STEPS or time.process_time() > self._deadline
        return is_long or changes >= (ENOUGH_CHANGES if has_endings else MOST_CHANGES)

    def read_settings(self) -> None:
        self.epsilon = np.nan
        for name, value in in_scope():
            if GAMMA.fullmatch(name) and isinstance(value, Real) and 0 <= float(value) <= 1:
                self.gammas.add(float(value))
            elif EPSILON.fullmatch(name) and isinstance(value, Real) and np.isnan(self.epsilon):
                self.epsilon = float(value)


def in_scope() -> Iterator[tuple[str, Any]]:
    frames = users_frames()
    scopes = [*(each.f_locals for each in frames), *(each.f_globals for each in frames)]
    for scope in {id(each): each for each in scopes}.values():
        yield from variables_in(scope)


class Watcher:
    """Environments tell it of each step. When it has seen enough, it asks `is_settled`.

    If so, it stops the program. If not, the file may hold another learner further on. So every
    episode then ends at its first step, until other code plays or another table turns up.

    Attributes:
        is_cut_short: whether the program was stopped before its end.
    """

    def __init__(self, is_settled: Callable[[Recording], bool], most_steps: float = np.inf) -> None:
        self.recordings, self.count, self.is_cut_short = [Recording()], 0, False
        self._is_settled, self._most_steps = is_settled, most_steps
        self._places: dict[int, tuple[Key | None, int, bool]] = {}  # of each environment
        self._episodes, self._is_hurrying, self._deadline = 0, False, np.inf
        self._known_callers: set[object] = set()

    def on_reset(self, env: object, observation: Any) -> None:
        self._episodes += 1
        if self._episodes > 4 * self.count + MOST_IDLE_RESETS:
            self.is_cut_short = True
            raise StopProgram
        state = None if observation is None else key_of(observation)
        self._places[id(env)] = state, self._episodes, False

    def on_step(
        self, env: object, action: Any, result: tuple, tells_truncation: bool, allowed: Any = None
    ) -> tuple:
        """`result` is (observation, reward, terminated, truncated). It returns what to pass on."""
        self.count += 1
        if self.is_cut_short:
            raise StopProgram
        observation, reward, terminated, truncated = result
        if self._is_hurrying:
            self._look_for_another_learner()
            return observation, reward, True, False
        if id(env) not in self._places:
            self.on_reset(env, None)
        state, episode, was_truncated = self._places[id(env)]
        recording = self.recordings[-1]
        recording.look()
        if self.count > self._most_steps or recording.is_enough:
            self._end_recording()
            return observation, reward, True, False
        if not recording.steps or recording.steps[-1].episode != episode:
            recording.find_tables()
            recording.read_settings()
            self._known_callers.add(_callers())
        is_starved = len(recording.steps) > STEPS_BEFORE_HELP and recording.rewards < FEW_REWARDS
        if terminated and is_starved and not reward:
            reward = 1.0  # with no reward, no update shows anything
        recording.tells_truncation &= tells_truncation
        recording.steps_past_truncation += was_truncated
        outcome = float(reward), key_of(observation), bool(terminated), truncated and not terminated
        action = key_of(action)[0]
        recording.add(SeenStep(state, action, *outcome, episode, recording.epsilon, allowed))
        self._episodes += bool(terminated)
        episode = self._episodes if terminated else episode
        self._places[id(env)] = outcome[1], episode, outcome[3]
        return observation, reward, terminated, truncated

    def finish(self) -> None:
        if not (self._is_hurrying or self.is_cut_short):
            self.recordings[-1].look()

    @contextmanager
    def own_classes(self) -> Iterator[None]:
        """Inside the block, a class that the program defines is watched if it has a `step`."""
        build_class = builtins.__build_class__

        def build_and_watch(*arguments: Any, **more: Any) -> Any:
            cls = build_class(*arguments, **more)
            if isinstance(cls, type) and callable(vars(cls).get("step")) and is_users(cls):
                with suppress(TypeError, AttributeError):
                    self._watch_class(cls)
            return cls

        with patch.object(builtins, "__build_class__", build_and_watch):
            yield

    def _watch_class(self, cls: Any) -> None:
        own_step, own_reset = cls.step, getattr(cls, "reset", None)

        @wraps(own_step)
        def step(env: object, *arguments: Any, **more: Any) -> Any:
            count, result = self.count, own_step(env, *arguments, **more)
            given = [*arguments, *more.values()]
            if count != self.count or not given or not _is_a_step(result):
                return result  # a wrapper around what is watched already, or an agent
            is_new = len(result) == 5
            self.recordings[-1].trusts_endings = False  # its own time limit may set the flag
            told = (*result[:3], is_new and bool(result[3]))
            passed = self.on_step(env, given[-1], told, tells_truncation=False)
            return (*passed[:3], *result[3:])

        def reset(env: object, *arguments: Any, **more: Any) -> Any:
            result = own_reset(env, *arguments, **more)  # type: ignore[misc]
            has_info = isinstance(result, tuple) and result and isinstance(result[-1], dict)
            self.on_reset(env, result[0] if has_info else result)
            return result

        if isinstance(vars(cls)["step"], type(step)):
            cls.step = step
            if own_reset:
                cls.reset = reset

    def _end_recording(self) -> None:
        is_last = len(self.recordings) >= MOST_RECORDINGS or self.count > self._most_steps
        is_last |= time.process_time() > self._deadline  # it must end within a file's time limit
        if is_last or self._is_settled(self.recordings[-1]):
            self.is_cut_short = True
            raise StopProgram
        self._is_hurrying = True
        self._deadline = min(self._deadline, time.process_time() + SECONDS_OF_HURRY)

    def _look_for_another_learner(self) -> None:
        if time.process_time() > self._deadline:
            self.is_cut_short = True
            raise StopProgram
        is_new = _callers() not in self._known_callers
        if not is_new and self.count % 100 == 0:
            last = self.recordings[-1]
            forms = {_form(each.table) for each in last.tables if len(each.changes) > 20}
            others = (value for _, value in in_scope() if id(value) not in last.watched)
            is_new = any(may_be_a_table(each) and _form(each) in forms for each in others)
        if is_new:
            self._is_hurrying = False
            self._places.clear()
            self.recordings.append(Recording())


def _callers() -> object:
    return tuple((each.f_code, each.f_lineno) for each in users_frames())


def _form(table: Any) -> object:
    if isinstance(table, dict):
        return type(table), type(next(iter(table), None)), type(next(iter(table.values()), None))
    return type(table), len(table)


def _is_a_step(result: Any) -> bool:
    if not isinstance(result, tuple | list) or not 3 <= len(result) <= 5:
        return False
    return isinstance(result[1], Real) and isinstance(result[2], bool | np.bool_)
