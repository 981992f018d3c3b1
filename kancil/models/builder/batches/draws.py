"""Draws in a batch. A lane knows a range of a draw's values, and is repeated only to narrow it.

So all the demands above the stock stay in one lane, as long as the code treats them alike.
"""

import functools
import math
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from kancil.models.builder.batches.arrays import LaneArray, objects
from kancil.models.builder.batches.batch import Batch, LaneColumn
from kancil.models.builder.batches.functions import Library, as_real
from kancil.models.builder.batches.lanes import (
    COMPARED,
    FLOAT,
    INT,
    Lanes,
    Value,
    cast,
    choose,
    dtype_of,
    is_lanes,
    is_number,
)
from kancil.models.builder.draws.branching import MANY_DRAWS, Branching
from kancil.models.builder.draws.choices import ChoiceSequence, Draw
from kancil.models.builder.draws.continuous import SLIVER, Continuous
from kancil.models.builder.draws.deferred import Recipe
from kancil.models.builder.draws.generators import Generators
from kancil.models.builder.stops import Stop
from kancil.models.laws import UNIFORM, Law

MOST_VALUES, MOST_CELLS = 20_000, 200
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}


class DrawTable(NamedTuple):
    """The values of a discrete draw, in rising order."""

    values: np.ndarray
    chances: np.ndarray
    choices: list[tuple[int, ...]]  # what the slow way chooses to get each
    is_numpys: bool = False

    def mass(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Of each range. It is summed from the nearer end, so that a tail keeps its digits."""
        is_single = high - low == 1
        if is_single.all():
            return self.chances[low]
        before = np.append(0, self.chances.cumsum())
        after = np.append(self.chances[::-1].cumsum()[::-1], 0)
        is_early = before[high] < after[low]
        summed = np.where(is_early, before[high] - before[low], after[low] - after[high])
        return np.where(is_single, self.chances[low], summed)


class Ranges:
    """One draw: for each lane, a range of places in its table; or, with none, of quantiles."""

    def __init__(self, batch: Batch, place: int, table: DrawTable | None) -> None:
        self.batch, self._place, self.table = batch, place, table
        if place == len(batch.ranges):  # otherwise an earlier run has narrowed it
            ends = (0.0, 1.0) if table is None else (0, len(table.values))
            batch.ranges.append([LaneColumn(batch, np.full(batch.n, each)) for each in ends])
        self.is_spread = False

    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        low, high = self.batch.ranges[self._place]
        return low.get(), high.get()

    def cut(self, at: np.ndarray) -> np.ndarray:
        """Divide each range there, and give for each lane whether it lies below."""
        (low, high), batch = self.ends(), self.batch
        sliver = SLIVER if self.table is None else 0
        is_below = at >= high - sliver
        is_inside = ~is_below & (at > low + sliver * (low > 0))
        if not is_inside.any():
            return is_below
        cuts = np.broadcast_to(at, batch.n)[is_inside]
        firsts = np.flatnonzero(is_inside) + np.arange(len(cuts))
        batch.repeat(1 + is_inside)
        low, high = self.ends()
        is_below = is_below[batch.moves[-1]]
        high[firsts], low[firsts + 1], is_below[firsts] = cuts, cuts, True
        return is_below

    def spread(self, is_needed: np.ndarray | bool = True) -> None:
        """Give each value a lane of its own."""
        if self.is_spread:
            return
        self.is_spread, (low, high) = is_needed is True, self.ends()
        counts = np.where(is_needed, high - low, 1)
        if counts.max() > 1:
            self.batch.repeat(counts)
            lanes = self.batch.moves[-1]
            low = (low - (counts.cumsum() - counts))[lanes] + np.arange(self.batch.n)
            high = low + 1 if self.is_spread else np.where(counts[lanes] > 1, low + 1, high[lanes])
            self.batch.ranges[self._place] = [
                LaneColumn(self.batch, low),
                LaneColumn(self.batch, high),
            ]

    def mass(self) -> np.ndarray:
        low, high = self.ends()
        return high - low if self.table is None else self.table.mass(low, high)


class Count(Lanes):
    """`sign` × a draw of whole numbers + `shift`."""

    def __init__(self, draw: Ranges, sign: int, shift: Value) -> None:
        self.batch, self.dtype, self._bound = draw.batch, INT, math.inf
        self._draw, self._sign, self._shift = draw, sign, shift
        self._is_numpys = shift._is_numpys if is_lanes(shift) else type(shift) is not int

    def prepare(self) -> None:
        self._draw.spread()

    def prepare_where(self, condition: Lanes, is_taken: bool) -> None:
        self._draw.spread(condition.values.astype(bool, copy=False) == is_taken)

    def known_values(self) -> np.ndarray:
        """They are right in the lanes that have a single value."""
        assert self._draw.table is not None
        shift = self._shift.values if is_lanes(self._shift) else self._shift
        return (self._sign * self._draw.table.values)[self._draw.ends()[0]] + shift

    @property
    def values(self) -> np.ndarray:
        self.prepare()
        if "_values" not in vars(self):
            self._values = LaneColumn(self.batch, self.known_values())
        return self._values.get()

    def cast(self, dtype: np.dtype) -> "Count | None":
        return self + np.int64(0) if dtype == INT and not self._draw.is_spread else None

    def as_pythons(self) -> "Count":
        shift = self._shift
        return Count(
            self._draw,
            self._sign,
            Lanes(self.batch, shift.values, False) if is_lanes(shift) else int(shift),
        )

    def __add__(self, other: Value) -> Value:
        if not self._takes(other):
            return super().__add__(other)  # type: ignore[misc]
        return Count(self._draw, self._sign, self._shift + other)

    def __sub__(self, other: Value) -> Value:
        return self + -other if self._takes(other) else super().__sub__(other)  # type: ignore[misc]

    def __rsub__(self, other: Value) -> Value:
        return -self + other if self._takes(other) else super().__rsub__(other)  # type: ignore[misc]

    def __radd__(self, other: Value) -> Value:
        return self + other if self._takes(other) else super().__radd__(other)  # type: ignore[misc]

    def __neg__(self) -> Value:
        return Count(self._draw, -self._sign, -self._shift)

    def compare(self, name: str, other: Value) -> Value:
        if name in ("eq", "ne") or not self._takes(other):
            return getattr(Lanes, f"__{name}__")(self, other)
        assert self._draw.table is not None
        name = name if self._sign > 0 else _MIRRORED[name]
        edge = (other - self._shift) * self._sign
        side: Any = "left" if name in ("lt", "ge") else "right"
        places = np.searchsorted(
            self._draw.table.values, edge.values if is_lanes(edge) else edge, side
        )
        is_below = self._draw.cut(places)
        is_numpys = edge.is_numpys if is_lanes(edge) else type(edge) is not int
        return Lanes(self.batch, is_below == (name in ("lt", "le")), is_numpys)

    @staticmethod
    def by_ufunc(ufunc: np.ufunc, one: Value, other: Value) -> Value:
        if dtype_of(one) != INT or dtype_of(other) != INT:
            return None
        if (found := _with_draw_first(ufunc, one, other)) is not None:
            return found
        if ufunc in (np.minimum, np.maximum):
            return cast(
                choose(other < one if ufunc is np.minimum else other > one, other, one), INT
            )
        return None

    def _takes(self, other: Value) -> bool:
        """Whether the draw can stay a range in a sum or a comparison with this."""
        is_fixed = is_number(other) and dtype_of(other) == INT and type(other) is not Count
        return is_fixed and not self._draw.is_spread


class Quantity(Lanes):
    """`scale` × a continuous draw + `shift`. It can be compared, or made a whole number."""

    def __init__(
        self, library: Library, draw: Ranges, law: Law, scale: float, shift: Value
    ) -> None:
        self.batch, self.dtype, self._bound, self._is_numpys = draw.batch, FLOAT, math.inf, False
        self._library, self._draw, self._law, self._scale, self._shift = (
            library,
            draw,
            law,
            scale,
            shift,
        )

    def prepare(self) -> None:
        self.batch.give_up()

    def cast(self, dtype: np.dtype) -> Value:
        if dtype.kind in "iu":
            whole = self.floor()
            return cast(whole + (whole < 0), dtype)
        return self if dtype == FLOAT else None

    def as_pythons(self) -> "Quantity":
        return self

    def floor(self) -> Value:
        if is_lanes(self._shift):
            self.batch.give_up()
        ends = (
            self._scale * self._law.inv_cdf(q) + self._shift for q in (2 * SLIVER, 1 - 2 * SLIVER)
        )
        first, last = sorted(map(math.floor, ends))
        if last - first > MOST_CELLS:
            self.batch.give_up()
        return first + sum(self.compare("ge", whole) for whole in range(first + 1, last + 1))

    def __add__(self, other: Value) -> Value:
        if not is_number(other) or type(other) is Quantity:
            return super().__add__(other)  # type: ignore[misc]
        return Quantity(self._library, self._draw, self._law, self._scale, self._shift + other)

    def __mul__(self, other: Value) -> Value:
        factor = float(as_real(other))
        scale, shift = self._scale * factor, self._shift * factor
        return Quantity(self._library, self._draw, self._law, scale, shift) if factor else 0.0

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Value) -> Value:
        return self + -other

    def __rsub__(self, other: Value) -> Value:
        return -self + other

    def __neg__(self) -> Value:
        return self * -1

    def compare(self, name: str, other: Value) -> Value:
        if name in ("eq", "ne") or not is_number(other):
            return getattr(Lanes, f"__{name}__")(self, other)
        edge = (cast(other, FLOAT) - self._shift) / self._scale
        cuts = (
            edge
            if self._law is UNIFORM
            else self._library.by_value(lambda x: float(self._law.cdf(float(x))), edge)
        )
        is_below = self._draw.cut(np.asarray(cuts.values if is_lanes(cuts) else cuts))
        is_less = (name in ("lt", "le")) == (self._scale > 0)
        return Lanes(self.batch, is_below == is_less, False)

    @staticmethod
    def by_ufunc(ufunc: np.ufunc, one: Value, other: Value) -> Value:
        if ufunc is np.multiply:
            return one * other if type(one) is Quantity else other * one
        return _with_draw_first(ufunc, one, other)


def _with_draw_first(ufunc: np.ufunc, one: Value, other: Value) -> Value:
    """A sum, a difference or a comparison, by the draw's own method. None for anything else."""
    is_first = type(one) in (Count, Quantity)
    draw, number = (one, other) if is_first else (other, one)
    if ufunc is np.add:
        return cast(draw + number, draw.dtype)
    if ufunc is np.subtract:
        return cast(draw - number if is_first else draw.__rsub__(number), draw.dtype)
    name = next((name for name, each in COMPARED.items() if each is ufunc), None)
    return name and cast(
        draw.compare(name if is_first else _MIRRORED[name], number), np.dtype(bool)
    )


for _class in (Count, Quantity):
    for _name in COMPARED:
        setattr(_class, f"__{_name}__", lambda self, other, name=_name: self.compare(name, other))
    _class.__hash__ = Lanes.__hash__  # type: ignore[method-assign]


class BatchDraws:
    """Takes the place of `DrawsAhead` in the generators, and so is asked for each draw.

    A draw that it is not asked for still makes its choices through `choose`.
    """

    is_probing, sites = True, ()

    def __init__(self, library: Library, spare: Generators, sequence: ChoiceSequence) -> None:
        self._sequence_of_the_run = sequence
        self._library, self._generators, self._sequence = library, spare, spare.new.sequence
        self._described: Callable[..., DrawTable | Continuous | None] = functools.lru_cache(4096)(
            self._describe
        )
        self.made: list[Ranges] = []

    def site(self) -> Hashable:
        return True

    def real_arguments(self, given: Any) -> Any:
        """The lanes are divided by the parameters of a draw."""
        return as_real(given)

    def new(self, recipe: Recipe) -> Value:
        found = self._described(
            type(recipe.generator),
            recipe.method,
            recipe.arguments,
            tuple(map(type, recipe.arguments)),
        )
        if found is None:
            self._library.batch.give_up()
        if isinstance(found, Continuous):
            (term,), shift = found.mean_and_noise()[1], found.what_is_known()[-1]  # type: ignore[index]
            return Quantity(self._library, self._ranges(None), term.law, term.scale, shift)
        draw = self._ranges(found)
        if found.values.dtype == INT:
            return Count(draw, 1, np.int64(0) if found.is_numpys else 0)
        draw.spread()
        return Lanes(draw.batch, found.values[draw.ends()[0]], found.is_numpys)

    def array(self, items: list[Value], shape: tuple[int, ...], dtype: np.dtype) -> LaneArray:
        elements = objects([cast(each, dtype) for each in items]).reshape(shape)
        return LaneArray(self._library.batch, elements, dtype)

    def choose(self, draw: Draw) -> int:
        """The lanes are divided by their choice."""
        if draw.is_of_a_stand_in or draw.count > MOST_VALUES:
            self._library.batch.give_up()
        places = range(draw.count)
        chances = np.array(list(map(draw.chance, places)))
        ranges = self._ranges(DrawTable(np.array(places), chances, [(each,) for each in places]))
        return Count(ranges, 1, 0).real()

    def _ranges(self, table: DrawTable | None) -> Ranges:
        if len(self.made) == MANY_DRAWS:  # it may be a loop, which only the slow way can close
            self._library.batch.give_up()
        self._sequence_of_the_run.n_numbers += 1
        self.made.append(Ranges(self._library.batch, len(self.made), table))
        return self.made[-1]

    def _describe(
        self, cls: type, method: str, arguments: tuple, _: tuple
    ) -> DrawTable | Continuous | None:
        """By the slow way, once."""
        generator = next(each for each in self._generators.all if type(each) is cls)
        try:
            run = functools.partial(getattr(generator, method), *arguments)
            branches, _lost = Branching(self._sequence, MOST_VALUES).branches(run)
        except (Stop, Exception):
            self._sequence.stopper.pending = None
            return None
        results = [each.result for each in branches]
        if type(results[0]) is Continuous:
            return results[0] if len(results) == 1 else None
        if len(set(map(type, results))) > 1 or not all(map(is_number, results)):
            return None
        order = np.argsort(values := np.array(results), kind="stable")
        chances = np.array([each.probability for each in branches])[order]
        choices = [branches[each].path for each in order]
        return DrawTable(values[order], chances, choices, isinstance(results[0], np.generic))
