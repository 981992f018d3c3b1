"""Checking a deep learner: a function that trains, or a whole script or notebook."""

import inspect
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import gymnasium as gym

from kancil.checking.algorithms.lenient import LenientEnv
from kancil.checking.deep.environment import OldVectorEnv, ProbeEnv, showing_ignored_actions
from kancil.checking.deep.own_rewards import changes_rewards
from kancil.checking.deep.probes import LEAST_GAMMA, RESET, DeepProbe
from kancil.checking.deep.tally import ChoiceTally
from kancil.checking.deep.verdicts import ProbeRun, judge
from kancil.checking.findings import Check, Finding
from kancil.checking.running import (
    Make,
    StopProgram,
    as_main,
    cells_of,
    make_as_meant,
    making_with,
    noting,
    run_cells,
    unattended,
)
from kancil.checks import number
from kancil.inspection.randomness import Randomness

Play = Callable[[Make, ChoiceTally], list[BaseException]]  # runs the program; gives what it raised
FOR_OLD_VECTORS = Finding(
    "learns-across-reset",
    "It is written for the vector environments of Gymnasium before 1.0, which reset in the step of "
    "an ending, and it was judged with those. Today's reset one step later. With them, it learns "
    "from that step or fails. Install gymnasium 0.29, or pass `autoreset_mode=AutoresetMode."
    'SAME_STEP` and read `info["final_obs"]`.',
    is_warning=True,
)
_OLD_VECTOR_INFO = re.compile(r"""["']final_(observation|info)["']""")


def check_deep_function(train: Callable[..., Any], name: str, settings: Mapping[str, Any]) -> Check:
    """`train(env)` gets the settings, but `gamma` only if it has such a parameter."""
    if not callable(train):
        raise ValueError(f"train must be a function that takes an environment, not {train!r}.")
    gamma = settings.get("gamma")
    if gamma is None and (own := inspect.signature(train).parameters.get("gamma")):
        gamma = own.default if isinstance(own.default, float) else None

    def play(make: Make, _: ChoiceTally) -> list[BaseException]:
        with unattended():
            return _call(train, make, settings)

    source = ""
    with suppress(OSError, TypeError):
        source = inspect.getsource(train)
    check = _checked(play, name, gamma, [source])
    return replace(check, subject=f"{getattr(train, '__name__', 'The program')} as {name}")


def check_deep_file(path: Path, name: str, member: str, settings: Mapping[str, Any]) -> Check:
    """If the file itself takes no step, its `member` or else its `train` is called."""
    cells = cells_of(path)

    def play(make: Make, tally: ChoiceTally) -> list[BaseException]:
        with unattended(cells), as_main(path) as variables:
            if member:
                variables["__name__"] = path.stem
            errors = run_cells(cells, variables)
            if tally.steps or errors:
                return errors
            if callable(train := variables.get(member or "train")):
                return _call(train, make, settings)
            if member:
                raise ValueError(f"{path.name} has no function {member}.")
            return []

    return _checked(play, name, settings.get("gamma"), [cell.source for cell in cells])


def _call(
    train: Callable[..., Any], make: Make, settings: Mapping[str, Any]
) -> list[BaseException]:
    parameters = inspect.signature(train).parameters
    given = {key: x for key, x in settings.items() if key != "gamma" or key in parameters}
    errors: list[BaseException] = []
    with suppress(StopProgram), noting(errors):
        train(*[make()] if parameters else [], **given)
    return errors


def _checked(play: Play, name: str, gamma: float | None, sources: list[str]) -> Check:
    gamma = None if gamma is None else number("gamma", gamma, LEAST_GAMMA, 1)
    runner = _ProbeRunner(play, name, sources)
    check = judge(runner, gamma)
    if runner.has_old_vectors:
        check = replace(check, findings=[*check.findings, FOR_OLD_VECTORS])
    if check.ok or check.is_unsure or not any(map(changes_rewards, sources)):
        return check
    doubt = "The program seems to make rewards of its own, so the probe's values may not hold. "
    findings = [
        Finding("unexplained", f"{doubt}Otherwise this is {each.kind}. {each.message}")
        if each.is_error
        else each
        for each in check.findings
    ]
    return replace(check, findings=findings)


class _ProbeRunner:
    """It trains the program in a probe, with the API that the program was written for."""

    def __init__(self, play: Play, name: str, sources: list[str]) -> None:
        self._play, self._name = play, name
        self._reads_old_info = any(map(_OLD_VECTOR_INFO.search, sources))
        self.has_old_vectors = False

    def __call__(self, probe: DeepProbe, is_mirrored: bool) -> ProbeRun:
        run = partial(self._run, probe, is_mirrored)
        new = run(has_old_vectors=self.has_old_vectors)
        if new.error and new.tally.steps <= 2 * new.tally.copies:
            old = run(is_old=True)
            if old.tally.steps > new.tally.steps:
                return old
        fails = new.error or (probe is RESET and new.tally.result == "wrong")
        if fails and self._reads_old_info and not self.has_old_vectors:
            old = run(has_old_vectors=True)
            if not old.error and old.tally.result != new.tally.result:
                self.has_old_vectors = True
                return old
        return new

    def _run(
        self,
        probe: DeepProbe,
        is_mirrored: bool,
        is_old: bool = False,
        has_old_vectors: bool = False,
    ) -> ProbeRun:
        tally = ChoiceTally(probe, self._name)

        def make(*id: Any, **settings: Any) -> gym.Env:
            env = ProbeEnv(tally, is_mirrored, _asked_for(*id, **settings))
            return LenientEnv(env, is_old, new_step_api=settings.get("new_step_api", False))

        vector = OldVectorEnv if has_old_vectors else gym.vector.SyncVectorEnv
        with (
            Randomness(0),
            making_with(make),
            showing_ignored_actions(),
            patch.object(gym.vector, "SyncVectorEnv", vector),
            patch("multiprocessing.process.BaseProcess.start", _refuse_a_process),
        ):
            errors = self._play(make, tally)
        error = errors[0] if errors and not tally.is_over else None
        tally.look()
        return ProbeRun(tally, error)


def _refuse_a_process(process: object) -> None:
    raise RuntimeError("a probe cannot count the choices of another process, so use only one")


def _asked_for(*id: Any, **settings: Any) -> gym.Env | None:
    """Only its spaces are needed. None if it cannot be made here."""
    with suppress(gym.error.Error, ImportError, TypeError), make_as_meant(*id, **settings) as env:
        return env
    return None
