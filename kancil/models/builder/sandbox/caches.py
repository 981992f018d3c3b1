"""A stand-in for `functools.cache` and `lru_cache`, which leaves the user's own as it was."""

import functools
import pickle
import sys
from collections.abc import Callable, Hashable
from contextlib import suppress
from types import FrameType, MethodType
from typing import Any, NamedTuple

import numpy as np

from kancil.models.builder.draws.deferred import as_read
from kancil.models.builder.draws.generators import Generators
from kancil.models.builder.sandbox.outside import Outside
from kancil.models.builder.state.kinds import SCALARS, is_plain_instance

CACHE = type(functools.cache(len))
SMALL_RESULT = 4096  # bytes; a larger result is compared only at the end


class _Entry(NamedTuple):
    result: object
    content: object
    is_fixed: bool  # the user's cache holds it, and will never drop it


class _Miss(BaseException):
    pass


class CacheStandIn:
    """A cache is harmless if its function gives one result for each argument, which nobody changes.

    Otherwise an episode depends on what the earlier ones left in it, and there is no model.
    `has_outside_state` tells whether globals, which the function might read, are part of the state.
    """

    # With slots, it is no plain object, so only the function that it wraps is followed.
    __slots__ = ("__dict__", "__wrapped__")

    def __init__(
        self,
        real: Any,
        outside: Outside,
        generators: Generators,
        has_outside_state: Callable[[], bool],
    ) -> None:
        self._real, self._outside, self._generators = real, outside, generators
        self._has_outside_state = has_outside_state
        self.__wrapped__, self.cache_info = real.__wrapped__, real.cache_info
        self._entries: dict[Hashable, _Entry] = {}
        self._is_computing = False

    def __get__(self, instance: object, owner: type) -> object:
        return self if instance is None else MethodType(self, instance)

    def __call__(self, *arguments: Hashable, **more: Hashable) -> object:
        if not self._outside.is_inside():
            return self._real(*arguments, **more)
        arguments, more = self._generators.without_lanes((arguments, more))
        arguments = tuple(map(as_read, arguments))
        more = {name: as_read(value) for name, value in more.items()}
        key, given = (arguments, tuple(more.items())), (*arguments, *more.values())
        entry = self._entries.get(key) or self._held_by_the_user(key)
        may_vary = self._has_outside_state() or any(is_plain_instance(type(a)) for a in given)
        if entry is None or (may_vary and not (entry.is_fixed or self._is_computing)):
            result = self._computed(arguments, more)
            entry = entry or _Entry(result, _content(result), False)
            if _content(result) != entry.content:
                self._refuse("results that depend on the state")
        self._entries[key] = entry
        if type(entry.content) is bytes and len(entry.content) <= SMALL_RESULT:
            self._check(entry)
        return entry.result

    def cache_clear(self) -> None:
        if self._outside.is_inside():
            self._outside.refuse(f"empties the cache of `{self.__wrapped__.__name__}`")
        self._real.cache_clear()

    def check_that_no_result_changed(self) -> None:
        for entry in self._entries.values():
            self._check(entry)

    def _held_by_the_user(self, key: Any) -> _Entry | None:
        if self._outside.read(_content_held, self._real, key) is _Miss:
            return None
        with self._outside.paused():
            result = _held(self._real, key)
            with suppress(Exception):  # so that a change to it does not reach the user's
                result = pickle.loads(pickle.dumps(result))
        if self._real.cache_info().maxsize is None:
            return _Entry(result, _content(result), True)
        if _content(self._computed(key[0], dict(key[1]))) != _content(result):
            self._refuse("results that are out of date")
        return _Entry(result, _content(result), False)

    def _computed(self, arguments: tuple, more: dict) -> object:
        draws = self._generators.sequence.count_draws()
        was_computing, self._is_computing = self._is_computing, True
        try:
            result = self.__wrapped__(*arguments, **more)
        finally:
            self._is_computing = was_computing
        if self._generators.sequence.count_draws() != draws:
            self._refuse("a random draw")
        return self._generators.without_lanes(result)

    def _check(self, entry: _Entry) -> None:
        if _content(entry.result) != entry.content:
            self._refuse("something that changes")

    def _refuse(self, what: str) -> None:
        name = self.__wrapped__.__name__
        self._outside.refuse(
            f"keeps {what} in the cache of `{name}`, so an episode depends on the ones before"
        )


def _content(result: object) -> object:
    if result is _Miss:
        return result
    if type(result) in SCALARS:  # a cache itself takes 1 and `np.int64(1)` for one key
        return repr(result.item() if isinstance(result, np.generic) else result)
    try:
        return pickle.dumps(result)
    except Exception:  # other people's objects refuse in many ways
        return id(result)


def _content_held(cache: Any, key: Any) -> object:
    return _content(_held(cache, key))


def _held(cache: Any, key: Any) -> object:
    """What the cache holds for these arguments, or _Miss. A miss is stopped before it is filled."""

    def stop(frame: FrameType, event: str, _: object) -> None:
        if event == "call" and frame.f_code is getattr(cache.__wrapped__, "__code__", None):
            raise _Miss

    if not cache.cache_info().currsize:
        return _Miss
    profiler = sys.getprofile()
    sys.setprofile(stop)
    try:
        return cache(*key[0], **dict(key[1]))
    except _Miss:
        return _Miss
    finally:
        sys.setprofile(profiler if callable(profiler) else None)
