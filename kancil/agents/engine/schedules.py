"""Step sizes and exploration rates that stay constant or decay."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from kancil.checks import number, one_of

CLOCKS = ("visit", "step", "episode")
PER_VISIT, PER_STEP, PER_EPISODE = range(3)


@dataclass(frozen=True)
class Decay:
    """A value that falls from `start` towards `end`, and is half way there after `half_life`.

        value = end + (start - end) × half_life / (half_life + n)

    `per` says what n counts: "visit" (to this state for epsilon, to this state and action for
    alpha), "step" or "episode". With `end=0` the values meet the Robbins-Monro conditions.
    """

    start: float = 1.0
    end: float = 0.0
    half_life: float = 100.0
    per: str = "visit"

    def __post_init__(self) -> None:
        one_of("unit of decay", self.per, CLOCKS)
        object.__setattr__(self, "start", number("start", self.start))
        object.__setattr__(self, "end", number("end", self.end))
        object.__setattr__(self, "half_life", number("half_life", self.half_life, 1e-9))


class Schedule(NamedTuple):
    """A constant or a Decay, in the form that compiled code reads."""

    start: float
    end: float
    half_life: float
    clock: int


def as_schedule(name: str, setting: object, high: float = 1.0) -> Schedule:
    """Check a number, a Decay, or a Decay's fields as a file or the command line gives them."""
    if isinstance(setting, dict):
        for key in setting:
            one_of(f"part of {name}", key, vars(Decay()))
        setting = Decay(**setting)
    if not isinstance(setting, Decay):
        constant = number(name, setting, 0, high)
        return Schedule(constant, constant, 1.0, PER_STEP)
    start, end = (number(name, value, 0, high) for value in (setting.start, setting.end))
    return Schedule(start, end, setting.half_life, CLOCKS.index(setting.per))


def scheduled(schedule: Schedule, visits: Any, steps: int, episodes: int) -> float:
    """The value now. With an array of visits, an array of values."""
    start, end, half_life, clock = schedule
    if start == end:
        return end
    n = visits if clock == PER_VISIT else steps if clock == PER_STEP else episodes
    return end + (start - end) * (half_life / (half_life + n))
