"""The sequence of choices that one run of the code follows. Every random draw is a choice."""

import inspect
import math
import random
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from types import FrameType, FunctionType
from typing import NamedTuple, Protocol, TypeVar

from kancil.models.builder.stops import GiveUp, Nondeterminism, Stopper

Result = TypeVar("Result")
# A choice is a draw of its own, a later one among those of a single call, or a closer look at a
# continuous draw. Only the first kind can be the start of a loop.
OWN, ONE_OF_MANY, NARROWING = range(3)
MOST_DRAWS = 20_000  # in one call
GOLDEN = (math.sqrt(5) - 1) / 2


class Draw(NamedTuple):
    count: int  # type: ignore[assignment]
    chances: Sequence[float] | None  # None if all are equal
    site: Hashable  # where in the code it is made; or ONE_OF_MANY, or NARROWING
    is_of_a_stand_in: bool  # a run on real numbers does not make this choice

    def chance(self, choice: int) -> float:
        return 1 / self.count if self.chances is None else self.chances[choice]


class Quantiles(Protocol):
    low: float
    high: float
    quantile: float  # where the latest run on real numbers put it
    is_deferred: bool


class ChoiceSequence:
    """Follows `path`. Past its end, `extend` gives each further choice.

    Attributes:
        intervals: where each continuous draw of this run is known to lie.
        numbers: if it is set, continuous draws are real numbers, at these quantiles.
    """

    def __init__(self, stopper: Stopper) -> None:
        self.stopper = stopper
        self.top_frame: FrameType | None = None  # where the environment's code is called from
        self.path: list[int] = []
        self.draws: list[Draw] = []
        self.extend: Callable[[Draw], int] | None = None
        self.on_replay: Callable[[int], None] | None = None
        self.intervals: list[Quantiles] = []
        self.numbers: Iterator[float] | None = None
        self.harmless_texts: dict[tuple, bool] = {}  # by the place in the code that makes each
        self.functions: Callable[[], list[FunctionType]] = list  # all that the code can reach
        self.paused: Callable[[], AbstractContextManager] = nullcontext  # the sandbox's guard
        self._at = self.n_numbers = 0
        self.is_deferred = False  # the present draw was put off, and is being read
        self.has_tables = False  # of a law such as Poisson's, whose rarest values are left out
        self.refused: list[Draw] = []  # a draw that had too many outcomes
        self.wants_builtins: Callable[[], None] = lambda: None  # `float` or `str` was called

    @property
    def gives_numbers(self) -> bool:
        return self.numbers is not None

    def is_past_its_path(self) -> bool:
        return self._at >= len(self.path)

    def count_draws(self) -> int:
        return self._at + len(self.intervals) + self.n_numbers

    def choose(
        self,
        count: int,
        chances: Sequence[float] | None = None,
        kind: int = OWN,
        is_a_comparison: bool = False,
    ) -> int:
        """One of `count` outcomes, whose chances are all above 0."""
        if count == 1:
            return 0
        at = self._at
        self._at += 1
        if at < len(self.path):
            draw = self.draws[at]
            if draw.count != count or (draw.chances is not chances and draw.chances != chances):
                raise self.stopper.stop(Nondeterminism())
            if self.on_replay:
                self.on_replay(at)
            return self.path[at]
        if self.extend is None:
            raise self.stopper.stop(Nondeterminism())
        site = kind or tuple([(frame.f_code, frame.f_lasti) for frame in self.frames()])
        choice = self.extend(
            draw := Draw(count, chances, site, is_a_comparison or self.is_deferred)
        )
        self.path.append(choice)
        self.draws.append(draw)
        return choice

    def next_number(self) -> float:
        self.n_numbers += 1
        if (quantile := next(self.numbers or iter(()), None)) is None:
            raise self.stopper.stop(Nondeterminism())
        return quantile

    def follow(self, run: Callable[[], Result], extend: Callable[[Draw], int] | None) -> Result:
        """Run from the start of the path. Raises Nondeterminism if the draws are not the path's."""
        self._at, self.intervals = 0, []
        before, self.extend = self.extend, extend
        try:
            result = run()
        finally:
            self.extend = before
        if self._at < len(self.path):
            raise Nondeterminism()
        return result

    def again(self, run: Callable[[], Result]) -> Result:
        """Run once more, with the very draws of the run that has just ended."""
        return self.follow(run, None)

    def replay(
        self, run: Callable[[], Result], path: Sequence[int], draws: Sequence[Draw]
    ) -> Result:
        self.path, self.draws = list(path), list(draws)
        return self.follow(run, None)

    def again_with_numbers(self, run: Callable[[], Result], share: float | None) -> Result:
        """Like `again`, with a real number this far into each interval (None: well inside)."""
        path, draws, intervals, on_replay = self.path, self.draws, self.intervals, self.on_replay
        for index, each in enumerate(intervals, 1):
            inside = share or 0.1 + 0.8 * (GOLDEN * index % 1)
            each.quantile = each.low + (each.high - each.low) * inside
        self.numbers = (each.quantile for each in intervals if not each.is_deferred)
        if draws:
            kept = [at for at, draw in enumerate(draws) if not draw.is_of_a_stand_in]
            self.path, self.draws = [path[at] for at in kept], [draws[at] for at in kept]
        self.on_replay = None
        try:
            return self.follow(run, None)
        finally:
            self.path, self.draws, self.intervals = path, draws, intervals
            self.numbers, self.on_replay, self._at = None, on_replay, len(path)

    def sample(
        self, run: Callable[[], Result], rng: random.Random, gives_numbers: bool = False
    ) -> Result:
        """Run once, with choices made by chance."""

        def by_chance(draw: Draw) -> int:
            if len(self.path) > MOST_DRAWS:
                raise self.stopper.stop(GiveUp("one call makes too many random draws"))
            return rng.choices(range(draw.count), draw.chances)[0]

        self.path, self.draws = [], []
        self.numbers = iter(rng.random, None) if gives_numbers else None
        try:
            return self.follow(run, by_chance)
        finally:
            self.numbers = None

    def frames(self) -> Iterator[FrameType]:
        """The calls that are under way in the environment's code, the innermost first."""
        frame = inspect.currentframe()
        while (frame := frame and frame.f_back) and frame is not self.top_frame:
            yield frame
