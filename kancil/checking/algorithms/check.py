"""Checking an algorithm."""

from collections.abc import Callable
from typing import Any

from kancil.checking.algorithms.learning import LearningCheck
from kancil.checking.algorithms.mistakes import AHEAD_OF
from kancil.checking.algorithms.planning import PLANNERS, check_planner
from kancil.checking.algorithms.program import Mistake, Program
from kancil.checking.findings import Check, Finding
from kancil.checks import one_of

OTHER_NAMES = {
    "td0": "td",
    "td(0)": "td",
    "td-0": "td",
    "mc": "monte-carlo",
    "monte-carlo-control": "monte-carlo",
}


def algorithm_named(name: str) -> str:
    name = "-".join(str(name).lower().replace("_", " ").split())
    return one_of("algorithm", OTHER_NAMES.get(name, name), [*AHEAD_OF, *PLANNERS])


def check_algorithm(train: Callable[..., Any], expect: str, **settings: Any) -> Check:
    """Call `train(env, **settings)`, and compare what it returns with the textbook's algorithm.

    `expect` is q-learning, sarsa, expected-sarsa, monte-carlo, td, value-iteration,
    policy-iteration or policy-evaluation. This runs `train` in this process, with no time limit.
    """
    name, program, notes = algorithm_named(expect), Program(train, settings), list[str]()
    try:
        if name in PLANNERS:
            findings = check_planner(program, name)
        else:
            check = LearningCheck(program, name)
            findings, notes = check.findings(), check.notes
    except Mistake as mistake:
        findings = [Finding(mistake.kind, mistake.message)]
    return Check(
        f"{getattr(train, '__name__', 'The program')} as {name}", findings, not notes, notes
    )
