"""Draws in a batch. The slow way lists a draw's values, once for each set of its arguments."""

import functools
import inspect
import random
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from kancil.models.builder.batches.arrays import LaneArray, objects
from kancil.models.builder.batches.by_value import ByValue, Picked, as_real
from kancil.models.builder.batches.drawn import Count, Quantity
from kancil.models.builder.batches.lanes import INT, Lanes, Value, dtype_of, is_number
from kancil.models.builder.batches.ranges import ContinuousRanges, DiscreteRanges, DrawTable, Ranges
from kancil.models.builder.draws.branching import MANY_DRAWS, Branching
from kancil.models.builder.draws.choices import ChoiceSequence, Draw
from kancil.models.builder.draws.continuous import Continuous
from kancil.models.builder.draws.generators import Generators, parameters_and_size
from kancil.models.builder.state.kinds import SCALARS, plain_class
from kancil.models.builder.stops import Stop
from kancil.models.laws import Law

MOST_VALUES = 20_000  # of one draw
MOST_REMEMBERED = 2_000_000  # values, of all draws


class Scaled(NamedTuple):
    law: Law
    scale: float
    shift: float


Listed = DrawTable | Scaled | None  # None if the draw raises, or gives no number


class BatchDraws:
    """The generators ask it for each draw. One that it does not make still comes to `choose`."""

    real = staticmethod(as_real)

    def __init__(self, library: ByValue, spare: Generators, sequence: ChoiceSequence) -> None:
        self._library, self._spare, self._sequence = library, spare, sequence
        self._listed: dict[tuple, Listed] = {}
        self._n_values = 0
        self.made: list[Ranges] = []

    def method(self, generator: Any, name: str, given: tuple, more: dict) -> Value:
        draw, is_pythons = getattr(type(generator), name), isinstance(generator, random.Random)
        if is_pythons and name in ("choice", "choices"):
            return self._items(generator, name, given, more)
        if is_pythons or not (call := parameters_and_size(name, given, more)):
            return self.number(generator, draw, given, more)
        parameters, size = call[0], as_real(call[1])
        if name == "choice":
            columns, is_alone = [], size is None
        else:
            columns = [objects(x.real() if type(x) is Picked else x) for x in parameters]
            is_alone = size is None and not any(each.ndim for each in columns)
        if is_alone:
            return self.number(generator, draw, given, more)
        shape = np.broadcast_shapes(*map(np.shape, columns)) if size is None else size
        numbers, columns = np.empty(shape, object), [np.broadcast_to(x, shape) for x in columns]
        for at in np.ndindex(numbers.shape):
            own = parameters if name == "choice" else tuple(each[at] for each in columns)
            numbers[at] = self._listed_number(generator, draw, own, {})
        if not numbers.size:
            return None
        return LaneArray.of(self._library.batch, numbers, dtype_of(numbers.flat[0]))

    def number(self, generator: Any, draw: Callable, given: tuple, more: dict) -> Value:
        """`draw(generator, *given, **more)`. None if that is not one number."""
        library = self._library
        calls, index = library.distinct_values([given, more])
        listed = [self._list(generator, draw, *call) for call in calls]
        listed = library.of_one_kind(listed, list(map(_kind, listed)), index)
        if (first := listed[0]) is None:
            return None
        if isinstance(first, Scaled):
            scale, shift = (
                library.gathered(x, index, False) for x in list(zip(*listed, strict=True))[1:]
            )
            return Quantity(self._add(ContinuousRanges, first.law), scale, shift)
        places = self._add(DiscreteRanges, listed, index.values)
        if first.values.dtype == INT:
            return Count(places, 1, np.int64(0) if first.is_numpys else 0)
        places.spread()
        return Lanes(library.batch, places.lowest_values(), first.is_numpys)

    def choose(self, draw: Draw) -> int:
        """The lanes are divided by their choice."""
        batch, choices = self._library.batch, range(draw.count)
        if draw.is_of_a_stand_in or draw.count > MOST_VALUES:
            batch.give_up()
        table = DrawTable.of(choices, list(map(draw.chance, choices)), [(x,) for x in choices])
        return Count(self._add(DiscreteRanges, [table], np.zeros(batch.n, int)), 1, 0).real()

    def _items(self, generator: Any, name: str, given: tuple, more: dict) -> Value:
        """Python's `choice` and `choices`. Their places are drawn, so the items may be anything."""
        if not (given and isinstance(given[0], list | tuple | str | range)):
            return None
        items, more = list(given[0]), dict(more)
        count = as_real(more.pop("k", 1)) if name == "choices" else 1
        drawn, arguments = [], (name, range(len(items)), *given[1:])
        for _ in range(count):
            place = self._listed_number(generator, _place, arguments, more)
            place.prepare()
            drawn.append(self._library.gathered(items, place, keeps_objects=True))
        return drawn if name == "choices" else drawn[0]

    def _listed_number(self, generator: Any, draw: Callable, given: tuple, more: dict) -> Value:
        number = self.number(generator, draw, given, more)
        return self._library.batch.give_up() if number is None else number

    def _add(self, cls: Callable[..., Any], *given: object) -> Any:
        may_be_a_loop = len(self.made) == MANY_DRAWS  # only the slow way can close one
        if may_be_a_loop or self._library.batch.mask is not None:
            self._library.batch.give_up()
        self._sequence.n_numbers += 1
        self.made.append(cls(self._library.batch, len(self.made), *given))
        return self.made[-1]

    def _list(self, generator: Any, draw: Callable, given: tuple, more: dict) -> Listed:
        try:
            key: tuple = draw, type(generator), _content(given), _content(list(more.items()))
        except TypeError:
            return None
        if key not in self._listed:
            if self._n_values > MOST_REMEMBERED:
                self._listed, self._n_values = {}, 0
            spare = next(each for each in self._spare.all if type(each) is type(generator))
            is_rising = getattr(draw, "__name__", "") != "choice" or any(map(is_number, given[:1]))
            try:
                listed = _by_the_slow_way(
                    functools.partial(draw, spare, *given, **more), spare.sequence, is_rising
                )
            except (Stop, Exception):
                listed = spare.sequence.stopper.pending = None
            spare.sequence.top_frame = None  # it would keep every array of this run
            self._listed[key] = listed
            self._n_values += 10 + (len(listed.values) if isinstance(listed, DrawTable) else 0)
        return self._listed[key]


def _by_the_slow_way(run: Callable[[], Value], sequence: ChoiceSequence, is_rising: bool) -> Listed:
    """A draw `is_rising` if a later choice gives a larger number."""
    sequence.path, sequence.draws, sequence.top_frame = [], [], inspect.currentframe()
    first, draws = sequence.follow(run, lambda _: 0), sequence.draws
    if type(first) is Continuous:
        (term,), shift = first.mean_and_noise()[1], first.what_is_known()[-1]  # type: ignore[index]
        return None if draws else Scaled(term.law, term.scale, shift)
    if not is_number(first) or sequence.intervals:  # `uniform(3, 3)` draws, and gives a number
        return None
    if is_rising and len(draws) == 1 and dtype_of(first) == INT and draws[0].count <= MOST_VALUES:
        choices = range(draws[0].count)
        if sequence.replay(run, [choices[-1]], draws) == first + choices[-1]:  # it has no gaps
            chances = draws[0].chances or [1 / len(choices)] * len(choices)
            return DrawTable.of([first + x for x in choices], chances, [(x,) for x in choices])
    paths, _, chances, values = zip(*Branching(sequence, MOST_VALUES).branches(run)[0], strict=True)
    if len(set(map(type, values))) > 1 or not all(map(is_number, values)):
        return None
    return DrawTable.of(values, chances, paths)


def _place(generator: random.Random, name: str, *given: Any, **more: Any) -> int:
    drawn = getattr(generator, name)(*given, **more)
    return drawn[0] if name == "choices" else drawn


def _kind(listed: Listed) -> Hashable:
    """Draws of one kind can share a stand-in."""
    if isinstance(listed, Scaled):
        return listed.law, listed.scale > 0
    return listed and (listed.values.dtype, listed.is_numpys)


def _content(value: Any) -> Hashable:
    """Raises TypeError for an object that could change unseen."""
    cls = plain_class(value)
    if cls in (list, tuple):
        return cls, *map(_content, value)
    if cls is np.ndarray and not value.dtype.hasobject:
        return value.dtype, value.shape, value.tobytes()
    if type(value) in SCALARS or cls is range or isinstance(value, type | np.dtype):
        return cls, value
    raise TypeError(cls)
