"""Problems by name or by file."""

import inspect
from collections.abc import Callable
from typing import Any

from kancil.checks import one_of
from kancil.evolution.knapsack import random_knapsack
from kancil.evolution.problems import LeadingOnes, OneMax, Problem, Rastrigin, Trap
from kancil.files import FilePath

PROBLEMS: dict[str, Callable[..., Problem]] = {
    "onemax": OneMax,
    "leading-ones": LeadingOnes,
    "trap": Trap,
    "rastrigin": Rastrigin,
    "knapsack": random_knapsack,
}


def make_problem(
    name_or_file: FilePath, size: int | None = None, seed: int = 0, **settings: Any
) -> Problem:
    """A built-in problem with `size` genes, or the knapsack in a file.

    `seed` picks the random knapsack. The settings are `block` for the trap, `correlation` for the
    random knapsack, and `capacity` for a file.
    """
    build = PROBLEMS[one_of("problem", name_or_file, PROBLEMS)]
    if size is not None:
        settings["size"] = size
    accepted = inspect.signature(build).parameters
    for setting in settings:
        one_of(f"setting of {name_or_file}", setting, accepted)
    return build(**settings, seed=seed) if "seed" in accepted else build(**settings)
