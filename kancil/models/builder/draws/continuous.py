"""A continuous draw that has no value yet. It is an interval, which splits when it is compared."""

import functools
import math
from itertools import pairwise
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from kancil import compat
from kancil.models.builder.draws.choices import NARROWING, ONE_OF_MANY, OWN, ChoiceSequence
from kancil.models.builder.stops import GiveUp
from kancil.models.builder.symbolic.texts import UNKNOWN, is_only_shown, is_only_shown_by_percent
from kancil.models.builder.symbolic.values import Symbolic
from kancil.models.laws import Law
from kancil.models.noise import Noise, NoiseTerm, mean_of

# Thinner slices come from rounding, as when probabilities add up to 0.9999999999999999.
SLIVER = 5e-16
MOST_CELLS = 100_000


class _Interval:
    """The quantiles between which a draw is known to lie."""

    def __init__(self, sequence: ChoiceSequence, law: Law, alone: bool) -> None:
        self.sequence, self.law = sequence, law
        self.kind = OWN if alone else ONE_OF_MANY
        self.low, self.high, self.quantile = 0.0, 1.0, 0.5
        self.is_deferred = sequence.is_deferred
        sequence.intervals.append(self)

    def is_below(self, x: float) -> bool:
        cut, low, high = self.law.cdf(x), self.low, self.high
        if cut >= high - SLIVER:
            return True
        if cut <= low + (low and SLIVER):
            return False
        return self.pick([low, cut, high], _shares([low, cut, high])) == 0

    def are_above(self, xs: np.ndarray) -> np.ndarray:
        """`is_below` for many at once, as in a comparison with a cumulative sum."""
        cuts, edges, chances = slices(self.law, xs.tobytes(), self.low, self.high)
        if len(chances) > 1:
            self.pick(edges, chances)
        return cuts >= max(self.high - SLIVER, math.nextafter(self.low, 1))

    def pick(self, edges: list[float], chances: list[float]) -> int:
        """Which of the slices between these rising quantiles."""
        choice = self.sequence.choose(len(chances), chances, self.kind, True)
        self.low, self.high = edges[choice : choice + 2]
        self.kind = NARROWING
        return choice


@functools.lru_cache(256)
def slices(
    law: Law, xs: bytes, low: float, high: float
) -> tuple[np.ndarray, list[float], list[float]]:
    cuts = list(map(law.cdf, np.frombuffer(xs).tolist()))
    inside = {cut for cut in cuts if low + (low and SLIVER) < cut < high - SLIVER}
    edges = [low, *sorted(inside), high]
    return np.array(cuts), edges, _shares(edges)


def whole_numbers(law: Law, scale: Any, shift: Any, low: float, high: float) -> tuple[Any, Any]:
    """Bounds on floor(scale × X + shift) between these quantiles, but for the very tails of X."""
    least, most = max(low, 2 * SLIVER), min(high, 1 - 2 * SLIVER)
    first, last = (np.floor(scale * law.inv_cdf(each) + shift) for each in (least, most))
    return first - (least == low), last + (most == high)  # `inv_cdf` may round across a cut


@functools.lru_cache(256)
def _cells(
    law: Law, scale: float, shift: float, low: float, high: float
) -> tuple[list[int], list[float], list[float]] | None:
    """The values of floor(scale × X + shift), the quantiles that part them, and their chances."""
    first, last = whole_numbers(law, scale, shift, low, high)
    if not last - first <= MOST_CELLS:
        return None
    wholes = {low: int(first)}  # by the quantile at which each begins
    for whole in range(int(first) + 1, int(last) + 1):
        cut = law.cdf((whole - shift) / scale)
        if cut <= low + (low and SLIVER) and cut < high:
            wholes[low] = whole
        elif cut < high - SLIVER:
            wholes[cut] = whole
    return list(wholes.values()), [*wholes, high], _shares([*wholes, high])


def _shares(edges: list[float]) -> list[float]:
    return [(above - below) / (edges[-1] - edges[0]) for below, above in pairwise(edges)]


Terms = tuple[tuple[_Interval, float], ...]


class Continuous:
    """scale × X + shift. It may be compared with a number, or rounded to a whole one.

    With `more` such terms it is a sum of draws, which can only be a reward.
    """

    __slots__ = ("_more", "_scale", "_shift", "_x")
    stands_for_numbers = True
    __array_priority__ = 1_000  # so that `array > draw` is left to the draw

    def __init__(
        self, x: _Interval, scale: float = 1.0, shift: float = 0.0, more: Terms = ()
    ) -> None:
        self._x, self._scale, self._shift, self._more = x, scale, shift, more

    @staticmethod
    def drawn(
        sequence: ChoiceSequence, law: Law, alone: bool, loc: float, scale: float
    ) -> "Continuous | float":
        if scale == 0:
            return float(loc)
        if sequence.gives_numbers:
            return float(loc + scale * law.inv_cdf(sequence.next_number()))
        return Continuous(_Interval(sequence, law, alone), float(scale), float(loc))

    def real_value(self) -> float:
        """What it was in the latest run on real numbers."""
        return self._shift + sum(scale * x.law.inv_cdf(x.quantile) for x, scale in self._terms())

    def mean_and_noise(self) -> tuple[float, Noise]:
        noise = tuple(NoiseTerm(x.law, x.low, x.high, scale) for x, scale in self._terms() if scale)
        return self._shift + sum(each.scale * mean_of(*each[:3]) for each in noise), noise

    def _terms(self) -> Terms:
        scales = {self._x: self._scale}
        for x, scale in self._more:
            scales[x] = scales.get(x, 0.0) + scale
        return tuple(scales.items())

    def what_is_known(self) -> object:
        return self._x.low, self._x.high, self._scale, self._shift

    def __lt__(self, other: Any) -> Any:
        if self._more:
            self._as_a_number()
        if type(other) is np.ndarray and other.ndim:
            if other.dtype.hasobject:
                self._as_a_number()
            xs = other.astype(float, copy=False)
            if (self._scale, self._shift) != (1, 0):
                xs = (xs - self._shift) / self._scale
            below = self._x.are_above(xs).reshape(other.shape)
            return below if self._scale > 0 else ~below
        return self._x.is_below((self._number(other) - self._shift) / self._scale) == (
            self._scale > 0
        )

    def __gt__(self, other: Any) -> Any:
        below = self < other
        return ~below if isinstance(below, np.ndarray) else not below

    __le__, __ge__ = __lt__, __gt__  # equality has no chance

    def __eq__(self, other: object) -> bool:
        self._number(other)
        return False

    def __abs__(self) -> "Continuous":
        return -self if self < 0 else self

    def __add__(self, other: Any) -> Any:
        if type(other) is Continuous:
            more = *self._more, *other._terms()
            return Continuous(self._x, self._scale, self._shift + other._shift, more)
        if type(other) is Symbolic:
            return NotImplemented
        return Continuous(self._x, self._scale, self._shift + self._number(other), self._more)

    def __mul__(self, other: Any) -> Any:
        if type(other) is Symbolic:
            return NotImplemented
        factor = self._number(other)
        more = tuple((x, scale * factor) for x, scale in self._more)
        return (
            Continuous(self._x, self._scale * factor, self._shift * factor, more) if factor else 0.0
        )

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Any) -> "Continuous":
        return self + (-other if type(other) in (Continuous, Symbolic) else -self._number(other))

    def __rsub__(self, other: Any) -> "Continuous":
        return -self + other

    def __neg__(self) -> "Continuous":
        return self * -1

    def __truediv__(self, other: Any) -> "Continuous":
        return self * (1 / self._number(other))

    def __floordiv__(self, other: Any) -> float:
        return float(math.floor(self / other))

    def __floor__(self) -> int:
        if self._more:
            self._as_a_number()
        if self._scale < 0:
            return -math.floor(-self) - 1
        x = self._x
        if (found := _cells(x.law, self._scale, self._shift, x.low, x.high)) is None:
            self._as_a_number()
        wholes, edges, chances = found
        return wholes[x.pick(edges, chances)]

    def __ceil__(self) -> int:
        return math.floor(self) + 1

    def __int__(self) -> int:
        whole = math.floor(self)
        return whole + (whole < 0)

    def __round__(self, digits: int | None = None) -> float:
        if digits is None:
            return math.floor(self + 0.5)
        return round(math.floor(self * 10**digits + 0.5) / 10**digits, digits)

    __trunc__ = __int__

    def __array_function__(self, function: Any, _: object, inputs: Any, more: Any) -> Any:
        place = {np.searchsorted: 1, np.digitize: 0}.get(function)
        if place is not None and len(inputs) > 1 and inputs[place] is self:
            # Every number between two of the edges gives the same answer.
            edges = np.sort(np.asarray(inputs[1 - place], float), axis=None)
            below = np.count_nonzero(self > edges)
            number = np.nextafter(edges[below - 1], np.inf) if below else -np.inf
            inputs = (*inputs[:place], number, *inputs[place + 1 :])
        if (
            function is np.clip
            and inputs
            and inputs[0] is self
            and len(inputs) <= 3
            and "out" not in more
        ):
            ends = dict(zip(("a_min", "a_max"), inputs[1:], strict=False)) | more
            least, most = (ends.get(f"a_{end}", ends.get(end)) for end in ("min", "max"))
            if least is not None and self < least:
                return np.float64(least)
            return np.float64(most) if most is not None and self > most else self
        return compat.undispatched(function)(*inputs, **more)

    def round(self, decimals: int = 0, out: None = None) -> float:
        return float(round(self, decimals))

    def item(self) -> "Continuous":
        return self

    def __float__(self) -> float:
        if is_only_shown_by_percent(self._x.sequence):
            return 0.0
        self._x.sequence.wants_builtins()
        self._as_a_number()

    def rint(self) -> float:
        """What `np.round` calls."""
        return float(round(self))

    def __format__(self, _: str) -> str:
        return repr(self)

    def __repr__(self) -> str:
        sequence = self._x.sequence
        return UNKNOWN if not sequence.top_frame or is_only_shown(sequence) else self._as_a_number()

    def __getattr__(self, name: str) -> NoReturn:
        if not name.startswith("__") and hasattr(np.float64, name):
            self._as_a_number()
        raise AttributeError(name)

    def _number(self, other: Any) -> float:
        if type(other) in (float, int):
            return other
        if type(other) is Symbolic:
            other.needs_value()
        if type(other) is Continuous:
            self._as_a_number()
        if not (isinstance(other, Real | np.bool_) or getattr(other, "size", None) == 1):
            self._as_a_number()
        return float(other.item() if isinstance(other, np.ndarray) else other)

    def _as_a_number(self, *_: object) -> NoReturn:
        raise self._x.sequence.stopper.stop(GiveUp(USED_AS_A_NUMBER))

    __pow__ = __rpow__ = __rtruediv__ = __mod__ = __hash__ = _as_a_number
    __class__ = float  # type: ignore[assignment]  # `isinstance` looks at this


USED_AS_A_NUMBER = "it uses a continuous random draw as a number, so its outcomes cannot be listed"
