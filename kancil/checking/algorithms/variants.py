"""A variant is the textbook's rule with some parts changed. A mistake is such a change."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any, NamedTuple


class Change(NamedTuple):
    kind: str
    parts: Mapping[str, Any]
    message: str


def up_to_two(mistakes: list[Change]) -> Iterator[tuple[Change, ...]]:
    """Each mistake alone, and then each two that change different parts."""
    yield from ((each,) for each in mistakes)
    for one, other in combinations(mistakes, 2):
        if not one.parts.keys() & other.parts.keys():
            yield one, other


def parts_of(changes: tuple[Change, ...]) -> dict[str, Any]:
    return {name: value for change in changes for name, value in change.parts.items()}


def shown(number: float) -> str:
    return f"{number + 0.0:.5g}"
