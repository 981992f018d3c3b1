"""Following a learner that has no `step` to watch, as its world is written into its own loop.

Each statement such as `Q[s][a] += ...` counts as a step. Its reward is what the program adds to a
product, as in `r + gamma * ...`. Its next state is that of the next update, unless a new episode
may have begun. So the last update of an episode is not judged.
"""

import ast
import linecache
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from numbers import Real
from types import CodeType, FrameType
from typing import Any, NamedTuple

from kancil.checking.algorithms.diagnosis import as_unexplained, judged
from kancil.checking.algorithms.variables import WatchedTable, key_of, may_be_a_table, users_frames
from kancil.checking.algorithms.watching import SECONDS_OF_HURRY, Recording, SeenStep
from kancil.checking.findings import Check
from kancil.checking.running import CodeCell, StopProgram
from kancil.code import is_users_file

UNKNOWN_STATE, ENOUGH_UPDATES, MOST_REWARDS = ("unknown",), 1_500, 3
MOST_IDLE_LINES = 1_000_000  # following makes a program several times slower


class _Assignment(NamedTuple):
    lines: range
    table: str
    parts: CodeType  # it gives the table and the indices
    rewards: list[CodeType]  # the likeliest first


class _Outline(NamedTuple):
    assignments: dict[int, _Assignment]  # by their first line
    loops: list[range]  # the inner ones first


class _Updates(Recording):
    """Those of one table. `candidates` has, for each step, the numbers that may be its reward."""

    def __init__(self, name: str, table: Any) -> None:
        super().__init__()
        self.table = self.watched[id(table)] = WatchedTable(name, table, 0)
        self.candidates, self.tells_truncation = list[list[float]](), False


class OwnLoops:
    def __init__(self, cells: list[CodeCell], name: str, wanted: Mapping[str, float]) -> None:
        self._name, self._wanted = name, wanted
        self._may_step = any(".step(" in cell.source for cell in cells)  # after it has planned
        self._outline = cache(lambda file: _outline(file, dict(cells)))
        self._updates: dict[object, _Updates | None] = {}  # None once they have been judged
        self._checks: list[Check] = []
        self._loop: tuple[FrameType | None, range] = None, range(0)  # that of the last update
        self._episode, self._idle_lines, self._deadline = 0, 0, float("inf")

    def verdict(self) -> Check | None:
        """A number may have been taken for the wrong thing, so this never accuses."""
        for key in self._updates:
            self._judge(key)
        if not self._checks:
            return None
        best = min(self._checks, key=lambda check: (not check.ok, check.is_unsure))
        return best if best.ok else as_unexplained(best)

    @contextmanager
    def followed(self, has_steps: Callable[[], object]) -> Iterator[None]:
        """It gives up as soon as `has_steps` says that an environment is being watched."""
        earlier = sys.gettrace()

        def on_call(frame: FrameType, *_: Any) -> Any:
            if has_steps() or self._idle_lines > MOST_IDLE_LINES:
                sys.settrace(earlier)
                return None
            outline = self._outline(frame.f_code.co_filename)
            return self._tracer(outline) if any(outline) else None

        sys.settrace(on_call)
        try:
            yield
        finally:
            sys.settrace(earlier)

    def _tracer(self, outline: _Outline) -> Any:
        last = 0

        def on_line(frame: FrameType, event: str, _: Any) -> Any:
            nonlocal last
            line = frame.f_lineno
            if frame is self._loop[0] and (line not in self._loop[1] or event == "return"):
                self._episode, self._loop = self._episode + 1, (None, range(0))
            assignment = outline.assignments.get(line)
            if event == "line" and assignment and last not in assignment.lines:
                with suppress(Exception):  # then it is no update
                    self._add_step(frame, assignment)
            last, self._idle_lines = line, self._idle_lines + 1
            frame.f_trace_lines = self._idle_lines <= MOST_IDLE_LINES
            return on_line

        return on_line

    def _add_step(self, frame: FrameType, assignment: _Assignment) -> None:
        if time.process_time() > self._deadline and not self._may_step:
            raise StopProgram
        key, scopes = (frame.f_code, assignment.table), (frame.f_globals, frame.f_locals)
        if self._updates.get(key, True) is None:
            return
        table, *indices = eval(assignment.parts, *scopes)
        entry, rewards = key_of(indices), _numbers(assignment.rewards, scopes)
        state, action = (entry, 0) if self._name == "td" else (entry[:-1], entry[-1])
        if not (state and rewards and may_be_a_table(table)):
            return
        if (updates := self._updates.get(key)) is None or updates.table.table is not table:
            self._judge(key)
            updates = self._updates[key] = _Updates(assignment.table, table)
        updates.look()
        steps = updates.steps
        if not steps or steps[-1].episode != self._episode:
            updates.read_settings()
        elif state != steps[0].state:  # one loop may play all episodes
            steps[-1] = steps[-1]._replace(next_state=state, truncated=False)
        self._loop = self._loop if self._loop[0] else self._innermost_loop()
        ending = UNKNOWN_STATE, False, True
        updates.add(SeenStep(state, action, 0.0, *ending, self._episode, updates.epsilon))
        updates.candidates.append(rewards)
        self._idle_lines = 0
        if updates.table.learned >= ENOUGH_UPDATES or len(steps) >= 4 * ENOUGH_UPDATES:
            self._judge(key)
            # The file may hold another learner further on.
            self._deadline = min(self._deadline, time.process_time() + SECONDS_OF_HURRY)
            if self._checks[-1].ok:
                raise StopProgram

    def _judge(self, key: object) -> None:
        if (updates := self._updates.get(key)) is None:
            return
        self._updates[key], steps = None, updates.steps
        for rewards in zip(*updates.candidates, strict=False):
            updates.steps = [s._replace(reward=r) for s, r in zip(steps, rewards, strict=True)]
            self._checks.append(judged(updates, self._name, self._wanted))
            if self._checks[-1].ok:
                return

    def _innermost_loop(self) -> tuple[FrameType | None, range]:
        for frame in users_frames():
            for loop in self._outline(frame.f_code.co_filename).loops:
                if frame.f_lineno in loop and loop.start >= frame.f_code.co_firstlineno:
                    return frame, loop
        return None, range(0)


def _numbers(expressions: list[CodeType], scopes: tuple[Any, Any]) -> list[float]:
    values = []
    for each in expressions:
        with suppress(Exception):
            values.append(eval(each, *scopes))
    return [float(each) for each in values if isinstance(each, Real)]


def _outline(file: str, sources: Mapping[str, str]) -> _Outline:
    outline = _Outline({}, [])
    if file not in sources and not is_users_file(file):
        return outline
    with suppress(SyntaxError, ValueError, RecursionError):
        nodes = list(ast.walk(ast.parse(sources.get(file) or "".join(linecache.getlines(file)))))
        added = [each for node in nodes for each in _added_to_a_product(node)]
        for node in nodes:
            match node:
                case ast.For() | ast.While():
                    outline.loops.insert(0, _lines(node))
                case ast.Assign(value=ast.Constant()):
                    pass
                case ast.Assign(targets=[to]) | ast.AugAssign(target=to) if _is_an_entry(to):
                    with suppress(SyntaxError):  # as for `Q[:][a]`
                        outline.assignments[node.lineno] = _assignment(to, _lines(node), added)
    return outline


def _added_to_a_product(node: ast.AST) -> Iterator[ast.expr]:
    """Only what can be read without running anything."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        for one, other in ((node.left, node.right), (node.right, node.left)):
            if _holds(other, ast.Mult) and not _holds(one, ast.Call | ast.BinOp):
                yield one


def _is_an_entry(target: ast.expr) -> bool:
    if not isinstance(target, ast.Subscript):
        return False
    indices = target.slice.elts if isinstance(target.slice, ast.Tuple) else [target.slice]
    return not any(isinstance(each, ast.Slice) for each in indices)


def _assignment(target: ast.expr, lines: range, added: list[ast.expr]) -> _Assignment:
    earlier = [each for each in added if each.lineno < lines.stop]
    earlier.sort(key=lambda each: (-each.lineno, -each.col_offset))
    texts = [text for each in earlier if (text := ast.unparse(each)) != ast.unparse(target)]
    indices: list[ast.expr] = []
    while isinstance(target, ast.Subscript):
        indices.insert(0, target.slice)
        target = target.value
    if isinstance(target, ast.Attribute) and target.attr in ("loc", "iloc", "at"):
        target = target.value
    parts = ", ".join(f"({ast.unparse(each)})" for each in (target, *indices))
    rewards = dict.fromkeys([*texts[: MOST_REWARDS - 1], "reward"])
    code = [compile(each, "<update>", "eval") for each in (parts, *rewards)]
    return _Assignment(lines, ast.unparse(target), code[0], code[1:])


def _holds(node: ast.AST, kinds: Any) -> bool:
    return any(isinstance(each, kinds) for each in ast.walk(node))


def _lines(node: ast.stmt) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)
