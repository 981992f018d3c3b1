"""One watched run of a learner, in whichever API it expects, and the verdict on all of it."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from kancil.checking.algorithms.diagnosis import judged, unexplained
from kancil.checking.algorithms.lenient import LenientEnv
from kancil.checking.algorithms.watching import Recording, Watcher
from kancil.checking.findings import Check
from kancil.checking.running import making_with
from kancil.inspection.randomness import Randomness

# A file that compares algorithms or settings shows these, until it comes to the one asked for.
DEPEND_ON_THE_CALL = {"other-algorithm", "wrong-step-size", "wrong-discount", "no-discount"}
Play = Callable[[Watcher, bool], list[BaseException]]  # it is told whether the API is the old one


class Played(NamedTuple):
    check: Check
    errors: list[BaseException]
    steps: int


def watched(play: Play, name: str, wanted: Mapping[str, float], **limits: Any) -> Played:
    """A program for the old API fails at once in the new one, and then gets the old."""
    new = _watched(play, False, name, wanted, limits)
    if not (new.errors and new.check.is_unsure):
        return new
    old = _watched(play, True, name, wanted, limits)
    return old if (old.steps, -len(old.errors)) > (new.steps, -len(new.errors)) else new


def _watched(
    play: Play, is_old: bool, name: str, wanted: Mapping[str, float], limits: Mapping[str, Any]
) -> Played:
    checks: list[Check] = []

    def is_settled(recording: Recording) -> bool:
        checks.append(judged(recording, name, wanted))
        return checks[-1].ok

    watcher = Watcher(is_settled, **limits)
    with Randomness(0), making_with(LenientEnv.maker(is_old, watcher)), watcher.own_classes():
        errors = play(watcher, is_old)
    watcher.finish()
    checks += [judged(each, name, wanted) for each in watcher.recordings[len(checks) :]]
    best = min(checks, key=lambda c: (not c.ok, c.is_unsure, "other-algorithm" in c.kinds))
    others = [c for c in watcher.recordings if any(len(t.changes) > 100 for t in c.tables)]
    has_doubt = any(
        c.is_unsure and r in others for c, r in zip(checks, watcher.recordings, strict=True)
    )
    may_hold_more = errors or has_doubt or (watcher.is_cut_short and not limits)
    if best.kinds & {"other-algorithm"} and may_hold_more:
        found = next(each.message for each in best.findings if each.is_error)
        best = unexplained(f"{found}\nAnother part of the program may be {name}.")
    return Played(best, errors, watcher.count)
