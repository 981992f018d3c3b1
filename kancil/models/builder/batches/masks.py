"""Running both sides of a condition for all lanes. `if_conversion.py` writes the calls.

Under a mask, nothing may happen but computing and masked assignments. Anything else ends the run.
It is then made again, and from then on the lanes are divided at that condition.
"""

import inspect
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from kancil.models.builder.batches.batch import Batch
from kancil.models.builder.batches.lanes import (
    BOOL,
    Lanes,
    Value,
    as_pythons,
    choose,
    is_lanes,
    is_number,
)

CHECKS_OF_A_SIDE = 3
_UNSET = object()


@dataclass
class _Condition:
    site: str
    tested: Value
    truth: Value
    outer_mask: Lanes | None
    has_yes: bool = False
    has_no: bool = False


@dataclass
class Sites:
    """What the runs so far have shown about the conditions in the code."""

    can_merge: bool
    divided: set[str] = field(default_factory=set)  # at these, the lanes must be divided
    checks: Counter[tuple[str, bool]] = field(default_factory=Counter)  # of each side


class Masks(threading.local):
    """In a thread that runs no batch, no value has lanes, and so nothing is masked."""

    def __init__(self) -> None:
        self.open: list[_Condition] = []
        self._sites = Sites(can_merge=False)

    @contextmanager
    def running(self, batch: Batch, sites: Sites) -> Iterator[None]:
        self.batch, self._sites = batch, sites
        try:
            yield
        finally:
            # A condition is still open after an error.
            sites.divided.update(each.site for each in self.open)
            batch.must_run_again = bool(self.open)
            vars(self).clear()
            Masks.__init__(self)

    def merges(self, site: str, tested: Value) -> bool:
        """Whether the lanes disagree here, and may stay together."""
        self._answer = tested
        if not (is_lanes(tested) and self._sites.can_merge) or site in self._sites.divided:
            return False
        return 0 < int(np.count_nonzero(self.truth(tested).values)) < self.batch.n

    def answer(self) -> Value:
        """What `merges` has just been given."""
        return self._answer

    def enter(self, site: str, tested: Value) -> bool:
        truth = self.truth(tested) if is_lanes(tested) else bool(tested)
        self.open.append(condition := _Condition(site, tested, truth, self.batch.mask))
        condition.has_yes = self._take(True)
        return condition.has_yes

    def otherwise(self) -> bool:
        self.open[-1].has_no = self._take(False)
        return self.open[-1].has_no

    def leave(self) -> _Condition:
        self.batch.mask = self.open[-1].outer_mask
        return self.open.pop()

    def either(self, yes: Value, no: Value) -> Value:
        condition = self.leave()
        if condition.has_yes and condition.has_no:
            return _merged(condition.truth, yes, no)
        return yes if condition.has_yes else no

    def tested(self) -> Value:
        return self.open[-1].tested

    def assigned(self, new: Value, old: Value) -> Value:
        return _merged(self.batch.mask, new, old)

    def number(self, value: Value) -> Value:
        """`+=` changes anything else in place, and so for all lanes."""
        return value if is_number(value) else self.batch.give_up()

    def owner(self, value: Value, name: str) -> Value:
        """If only its class has this attribute, the other lanes would gain one of their own."""
        return value if name in getattr(value, "__dict__", [name]) else self.batch.give_up()

    def local(self, name: str) -> Value:
        # A variable that held this very frame would keep all the run's arrays in a cycle.
        caller = getattr(inspect.currentframe(), "f_back", None)
        assert caller is not None
        return caller.f_locals.get(name, _UNSET)

    def refuse(self) -> None:
        """A function of the user's begins. It may be a property or an operator, and do anything."""
        if self.open:
            self.batch.give_up()

    def keep(self, value: Value) -> Value:
        self._kept = value
        return value

    def kept(self) -> Value:
        return self._kept

    @staticmethod
    def truth(value: Value) -> Value:
        if not is_lanes(value):
            return value
        value.prepare()
        return value if value.dtype == BOOL else as_pythons(value, BOOL)

    def negated(self, value: Value) -> Value:
        if not is_lanes(value):
            return not value
        return Lanes(value.batch, ~self.truth(value).values, False)

    def _take(self, side: bool) -> bool:
        """Mask all but the lanes that take this side, and give whether there are any."""
        batch, condition = self.batch, self.open[-1]
        is_taken = (
            condition.truth.values if is_lanes(condition.truth) else condition.truth
        ) == side
        if condition.outer_mask is not None:
            is_taken = is_taken & condition.outer_mask.values
        batch.mask = Lanes(batch, is_taken, False)
        if not is_taken.any():
            return False
        if self._sites.checks[condition.site, side] < CHECKS_OF_A_SIDE:
            self._sites.checks[condition.site, side] += 1
            batch.masks_to_check.append(batch.mask)
        return True


MASKS = Masks()


def _merged(mask: Value, new: Value, old: Value) -> Value:
    if old is _UNSET or new is old:
        return new
    if type(new) is tuple and type(old) is tuple and len(new) == len(old):
        return tuple(_merged(mask, *pair) for pair in zip(new, old, strict=True))
    return choose(mask, new, old)
