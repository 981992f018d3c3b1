"""Stand-ins for the results of draws. A sum or a comparison leaves the draw a range."""

import math

import numpy as np

from kancil.models.builder.batches.batch import LaneColumn
from kancil.models.builder.batches.lanes import (
    COMPARED,
    FLOAT,
    INT,
    Lanes,
    Value,
    as_pythons,
    cast,
    choose,
    dtype_of,
    is_continuous,
    is_lanes,
    is_number,
    values_of,
)
from kancil.models.builder.batches.ranges import ContinuousRanges, DiscreteRanges
from kancil.models.builder.grouping import distinct
from kancil.models.noise import Noise, NoiseTerm, mean_of

_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}


class Count(Lanes):
    """`sign` × a draw of whole numbers + `shift`."""

    def __init__(self, draw: DiscreteRanges, sign: int, shift: Value) -> None:
        self.batch, self.dtype, self._bound = draw.batch, INT, math.inf
        self._draw, self._sign, self._shift = draw, sign, shift
        self._is_numpys = shift._is_numpys if is_lanes(shift) else type(shift) is not int

    def prepare(self) -> None:
        self._draw.spread(self.batch.mask is None or self.batch.mask.values)

    def prepare_where(self, condition: Lanes, is_taken: bool) -> None:
        self._draw.spread(condition.values.astype(bool, copy=False) == is_taken)

    def known_values(self) -> np.ndarray:
        """They are right in the lanes that have a single value."""
        drawn, shift = self._draw.lowest_values(), values_of(self._shift)
        return shift + drawn if self._sign > 0 else shift - drawn

    @property
    def values(self) -> np.ndarray:
        self.prepare()
        if not self._draw.is_spread:  # it is under a mask
            return self.known_values()
        if "_values" not in vars(self):
            self._values = LaneColumn(self.batch, self.known_values())
        return self._values.get()

    def bound(self, is_tight: bool = False) -> float:
        shift = self._shift
        return self._draw.bound + (shift.bound(is_tight) if is_lanes(shift) else abs(int(shift)))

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
        name = name if self._sign > 0 else _MIRRORED[name]
        edge = (other - self._shift) * self._sign
        is_below = self._draw.is_below(values_of(edge) + (name in ("le", "gt")))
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

    def __init__(self, draw: ContinuousRanges, scale: Value, shift: Value) -> None:
        """`scale` has one sign in all lanes."""
        self.batch, self.dtype, self._bound, self._is_numpys = draw.batch, FLOAT, math.inf, False
        self.draw, self._scale, self._shift = draw, scale, shift

    def prepare(self) -> None:
        self.batch.give_up()

    def cast(self, dtype: np.dtype) -> Value:
        if dtype.kind in "iu":
            whole = self.floor()
            return cast(whole + (whole < 0), dtype)
        return self if dtype == FLOAT else None

    def as_pythons(self) -> "Quantity":
        return self

    def noises(self) -> tuple[list[Noise], np.ndarray]:
        """As a reward: the kinds of noise about its mean, and the kind of each lane."""
        columns = [*self.draw.ends(), np.broadcast_to(values_of(self._scale), self.batch.n)]
        examples, kinds = distinct(columns, self.batch.n)
        rows = zip(*(each[examples].tolist() for each in columns), strict=True)
        return [(NoiseTerm(self.draw.law, *row),) for row in rows], kinds

    def means(self) -> np.ndarray:
        noises, kinds = self.noises()
        means = np.array([term.scale * mean_of(*term[:3]) for (term,) in noises])
        return values_of(self._shift) + means[kinds]

    def at_quantile(self, lane: int, quantile: float) -> float:
        scale, shift = (x.at(lane) if is_lanes(x) else x for x in (self._scale, self._shift))
        return shift + scale * self.draw.law.inv_cdf(quantile)

    def floor(self) -> Value:
        if self._scale < 0:
            return -(-self).floor() - 1
        return Lanes(
            self.batch, self.draw.floor(*map(values_of, (self._scale, self._shift))), False
        )

    def __add__(self, other: Value) -> Value:
        if not _has_a_value(other):
            return super().__add__(other)  # type: ignore[misc]
        return Quantity(self.draw, self._scale, self._shift + _as_float(other))

    def __mul__(self, other: Value) -> Value:
        if not _has_a_value(other):
            return super().__mul__(other)  # type: ignore[misc]
        if (factor := _as_float(other)) > 0 or factor < 0:
            return Quantity(self.draw, self._scale * factor, self._shift * factor)
        return 0.0

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Value) -> Value:
        return self + -_as_float(other)

    def __rsub__(self, other: Value) -> Value:
        return -self + other

    def __truediv__(self, other: Value) -> Value:
        return self * (1 / _as_float(other))

    def __neg__(self) -> Value:
        return self * -1

    def __abs__(self) -> Value:
        return -self if self.compare("lt", 0) else self

    def compare(self, name: str, other: Value) -> Value:
        if name in ("eq", "ne") or not _has_a_value(other):
            return getattr(Lanes, f"__{name}__")(self, other)
        is_less = (name in ("lt", "le")) == bool(self._scale > 0)
        edge = (_as_float(other) - self._shift) / self._scale
        return Lanes(self.batch, self.draw.is_below(values_of(edge)) == is_less, False)

    @staticmethod
    def by_ufunc(ufunc: np.ufunc, one: Value, other: Value) -> Value:
        if ufunc is np.multiply:
            return one * other if type(one) is Quantity else other * one
        if ufunc is np.true_divide and type(one) is Quantity:
            return one / other
        if ufunc in (np.minimum, np.maximum):
            return cast(one if bool(one < other) == (ufunc is np.minimum) else other, FLOAT)
        return _with_draw_first(ufunc, one, other)


def _has_a_value(value: Value) -> bool:
    return is_number(value) and not is_continuous(value)


def _as_float(number: Value) -> Value:
    return as_pythons(number, FLOAT) if is_lanes(number) else float(number)


def _with_draw_first(ufunc: np.ufunc, one: Value, other: Value) -> Value:
    """A sum, a difference or a comparison, by the draw's own method. None for anything else."""
    is_first = type(one) is Quantity or (type(one) is Count and type(other) is not Quantity)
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
