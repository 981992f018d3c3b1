"""Checking a file as it is: a script, a notebook, or a module with a function that trains."""

import __future__

import ast
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from types import FrameType
from typing import Any

import gymnasium as gym

from kancil.checking.algorithms.check import check_algorithm
from kancil.checking.algorithms.diagnosis import as_unexplained, unexplained
from kancil.checking.algorithms.lenient import LenientEnv
from kancil.checking.algorithms.own_loop import OwnLoops
from kancil.checking.algorithms.own_model import judged_on_its_own, models_among
from kancil.checking.algorithms.planning import PLANNERS
from kancil.checking.algorithms.program import Mistake, Program, wanted_in
from kancil.checking.algorithms.runs import DEPEND_ON_THE_CALL, Played, watched
from kancil.checking.algorithms.variables import variables_in
from kancil.checking.algorithms.watching import Watcher
from kancil.checking.findings import Check, Finding
from kancil.checking.running import (
    CodeCell,
    StopProgram,
    as_main,
    cells_of,
    making_with,
    noting,
    run_cells,
    unattended,
)
from kancil.code import is_users_file
from kancil.inspection.faults import crash
from kancil.inspection.projects import project_of
from kancil.inspection.randomness import Randomness
from kancil.inspection.users_code import load_module

FUNCTION_NAMES = {
    "q-learning": r"(?<!double_)q_?learn",
    "sarsa": r"(?<!expected_)sarsa(?!_?(max|lambda))",
    "expected-sarsa": r"exp.*sarsa",
    "td": r"(^|_)td_?(0|zero|_|$)|temporal",
    "monte-carlo": r"(^|_)mc(_|$)|monte",
    "value-iteration": r"value_?iter",
    "policy-iteration": r"policy_?(iter|improvement$)",
    "policy-evaluation": r"policy_?eval",
}
SAY_LITTLE = {"crash", "wrong-result", "does-not-play", "unexplained", "cannot-check"}
PLANNERS_STEPS = 20_000
# What our stand-ins, a newer library, or a file that only the author has, may have caused.
MAY_BE_OURS = (
    *(ImportError, OSError, EOFError, AttributeError, TypeError, SystemExit),
    gym.error.Error,
)
_MAY_RUN_ELSEWHERE = re.compile(r"\binput\(|\.render\(|argv|tkinter|pygame|(import|from) gym\b")


def check_file(path: Path, name: str, member: str, settings: Mapping[str, Any]) -> Check:
    """`member` is the function to call. Without it, the file itself shows what to run."""
    cells = cells_of(path)
    defined = [
        node.name
        for tree in _parsed(cells)
        for node in tree.body
        if isinstance(node, ast.FunctionDef)
    ]
    if path.suffix.lower() == ".py":
        try:
            compile(cells[0].source, path.name, "exec", dont_inherit=True)
        except (SyntaxError, ValueError) as error:
            return Check("", [Finding("does-not-load", f"It is not valid Python: {error}")])
    by_name = [each for each in defined if re.search(FUNCTION_NAMES[name], each.lower())]
    by_name.sort(key=lambda each: ("improve" in each.lower(), len(each)))
    usual = ["train"] * ("train" in defined)
    asked = member or next(iter(usual + by_name * (name in PLANNERS)), "")
    called = _check_function(path, cells, asked, name, settings) if asked else None
    if called and (called.ok or (member and not called.kinds & SAY_LITTLE)):
        return called
    if called and called.kinds & {"does-not-load", "too-much-memory"}:
        return called
    if name in PLANNERS:
        whole = None if member else _check_planning_script(path, cells, name, settings)
        return _of_a_planner(called, whole, is_asked_for=bool(member or usual))
    whole, plays = _check_script(path, cells, name, member or asked, bool(member), settings)
    if called:
        may_yield = called.kinds <= SAY_LITTLE or (whole.ok and called.kinds <= DEPEND_ON_THE_CALL)
        return whole if plays and may_yield else called
    if plays or not (others := by_name or _that_play(cells, defined)):
        return whole
    checks = [_check_function(path, cells, each, name, settings) for each in others[:3]]
    best = min(checks, key=lambda check: (not check.ok, bool(check.kinds & SAY_LITTLE)))
    # Nothing said that this is the function, or that it is to be called in this way.
    is_sure = best.ok or (by_name and not best.kinds & SAY_LITTLE)
    if is_sure:
        return best
    return whole if best.kinds & SAY_LITTLE or not whole.is_unsure else as_unexplained(best)


def _of_a_planner(called: Check | None, whole: Check | None, is_asked_for: bool) -> Check:
    if called is None or whole is None:
        return called or whole or unexplained("Nothing in it plans.")
    if called.kinds & SAY_LITTLE:
        is_told = whole.ok or not whole.kinds & SAY_LITTLE
        return called if is_asked_for and not is_told else whole
    if whole.ok and not is_asked_for:
        # It may count on what holds there, such as one outcome for each action.
        note = "Its result is right in its own environment. The warnings are for others."
        warnings = [replace(each, is_warning=True) for each in called.findings]
        return replace(whole, findings=warnings, notes=[*whole.notes, note])
    return called


def _parsed(cells: list[CodeCell]) -> Iterator[ast.Module]:
    for cell in cells:
        try:
            yield ast.parse(cell.source, cell.name)
        except (SyntaxError, ValueError):
            yield ast.Module([], [])


def _that_play(cells: list[CodeCell], defined: list[str]) -> list[str]:
    """The functions that may train: the last is most often the one that calls the others."""
    plays = any(".step(" in cell.source for cell in cells)
    return defined[::-1] if plays else []


def _check_function(
    path: Path, cells: list[CodeCell], member: str, name: str, settings: Mapping[str, Any]
) -> Check:
    with Randomness(0), unattended(cells), as_main(path) as variables:
        errors = _define(path, cells, variables)
        if not callable(function := variables.get(member)):
            cause = f" The file {crash(errors[0]).what}." if errors else ""
            return Check("", [Finding("does-not-load", f"It has no function {member}.{cause}")])
        try:
            check = check_algorithm(function, name, **settings)
        except ValueError as error:
            return Check("", [Finding("cannot-check", str(error))])
    if errors and "crash" in check.kinds:
        return _crashed(errors[0], cells)
    return check


def _define(path: Path, cells: list[CodeCell], variables: dict[str, Any]) -> list[BaseException]:
    """Import the file, and leave out each statement that fails or begins to train."""
    errors: list[BaseException] = []
    variables["__name__"] = path.stem
    sys.modules.setdefault(path.stem, sys.modules["__main__"])  # dataclasses look for it
    watcher = Watcher(lambda _: True, most_steps=0)
    with making_with(LenientEnv.maker(False, watcher)):
        if path.suffix.lower() == ".py" and project_of(path.absolute()).packages:
            with suppress(StopProgram, ValueError):
                variables.update(vars(load_module(str(path))))
                return []
        for cell, tree in zip(cells, _parsed(cells), strict=True):
            flags = __future__.annotations.compiler_flag * ("import annotations" in cell.source)
            for statement in tree.body:
                with suppress(StopProgram), noting(errors):
                    code = compile(ast.Module([statement], []), cell.name, "exec", flags, True)
                    exec(code, variables)
    return errors


def _check_script(
    path: Path,
    cells: list[CodeCell],
    name: str,
    function: str,
    only_function: bool,
    settings: Mapping[str, Any],
) -> tuple[Check, bool]:
    """With whether it took any step. If the file takes none, `function` is called."""
    loops = OwnLoops(cells, name, wanted_in(settings))

    def play(watcher: Watcher, is_old: bool) -> list[BaseException]:
        with unattended(cells), as_main(path) as variables, loops.followed(lambda: watcher.count):
            if only_function:
                variables["__name__"] = path.stem
            errors = run_cells(cells, variables)
            if callable(variables.get(function)) and not (watcher.count or errors):
                with suppress(StopProgram, ValueError, Mistake):
                    program = Program(variables[function], settings)
                    if not program.takes_env:
                        program.call(None)
            return errors

    played: Played = watched(play, name, wanted_in(settings))
    own = None if played.steps else loops.verdict()
    if own and (own.ok or not played.errors):
        return own, True
    if played.errors and played.check.is_unsure and played.steps < 100:
        return _crashed(played.errors[0], cells), played.steps > 0
    if not played.steps:
        return unexplained("It takes no step in an environment that Kancil can follow."), False
    return played.check, True


def _crashed(error: BaseException, cells: list[CodeCell]) -> Check:
    message = f"The program {crash(error).what}."
    # A notebook's cells may have been run in another order.
    is_unsure = len(cells) != 1 or bool(_MAY_RUN_ELSEWHERE.search(cells[0].source))
    is_unsure |= "values to unpack" in str(error)  # another year's `step` or `reset`
    if is_unsure or any(isinstance(each, MAY_BE_OURS) for each in (error, error.__cause__)):
        return unexplained(f"{message} It may run on its author's computer.")
    return Check("", [Finding("crash", message)])


def _check_planning_script(
    path: Path, cells: list[CodeCell], name: str, settings: Mapping[str, Any]
) -> Check:
    def run(is_old: bool) -> Check:
        tables, watcher = [], Watcher(lambda _: True, PLANNERS_STEPS)

        def make(*id: Any, **more: Any) -> gym.Env:
            env = LenientEnv.maker(is_old, watcher)(*id, **more)
            tables.append(getattr(env, "P", None))
            return env

        with Randomness(0), unattended(cells), making_with(make), as_main(path) as variables:
            with _last_locals() as scopes:
                errors = run_cells(cells, variables)
            left = [x for each in (variables, *scopes.values()) for _, x in variables_in(each)]
        check = judged_on_its_own(models_among([*tables, *left]), left, name, wanted_in(settings))
        return _crashed(errors[0], cells) if errors and check.is_unsure else check

    check = run(is_old=False)
    plays = any(".step(" in cell.source for cell in cells)
    if check.kinds & SAY_LITTLE and plays and not (old := run(is_old=True)).kinds & SAY_LITTLE:
        return old
    return check


@contextmanager
def _last_locals() -> Iterator[dict[object, dict[str, Any]]]:
    """For each of the program's functions, its variables and its result when it last returned."""
    scopes: dict[object, dict[str, Any]] = {}

    def on_event(frame: FrameType, event: str, result: Any) -> Any:
        if event == "return":
            scopes[frame.f_code] = {**frame.f_locals, "its result": result}
        return on_event

    def on_call(frame: FrameType, *_: Any) -> Any:
        if frame.f_code.co_name.startswith("<") or not is_users_file(frame.f_code.co_filename):
            return None
        frame.f_trace_lines = False
        return on_event

    earlier = sys.gettrace()
    sys.settrace(on_call)
    try:
        yield scopes
    finally:
        sys.settrace(earlier)
