"""The trace vector z. Most of it is zero, so a step works only on a list of the other entries."""

from typing import Any, NamedTuple

import numpy as np

from kancil.agents.engine.weights import Features, amount, unsigned


class TraceVector(NamedTuple):
    """A place is an index into the flattened weights. Slot 0 stands for every trace that is 0."""

    slots: np.ndarray  # for each place, where its trace is listed
    places: np.ndarray  # for each slot
    traces: np.ndarray  # likewise
    last: np.ndarray  # the last slot in use, as an array of one so that it can change
    columns: int


def zero_vector(weights: np.ndarray) -> TraceVector:
    slots, places = (np.zeros(weights.size + 1, dtype=np.uint32) for _ in range(2))
    return TraceVector(slots, places, np.zeros(len(slots)), np.zeros(1, np.int64), weights.shape[1])


def as_matrix(z: TraceVector) -> np.ndarray:
    return z.traces[z.slots[:-1]].reshape(-1, z.columns)


def fill_from_matrix(z: TraceVector, matrix: np.ndarray) -> None:
    places = np.flatnonzero(matrix)
    slots = np.arange(1, len(places) + 1)
    z.slots[:], z.last[0] = 0, len(places)
    z.slots[places], z.places[slots], z.traces[slots] = slots, places, matrix.ravel()[places]


def slot_of(z: TraceVector, row: int, column: int) -> Any:
    """Where this trace is in `z.traces`. It is listed, if it was not yet."""
    place = unsigned(row * z.columns + column)
    if z.slots[place] == 0:
        slot = z.slots[place] = z.last[0] = z.last[0] + 1
        z.places[slot], z.traces[slot] = place, 0.0
    return z.slots[place]


def trace_dot(z: TraceVector, x: Features, seen: int, column: int) -> float:
    """z[:, column] · x(seen)."""
    total = 0.0
    for i in range(x.indices.shape[1]):
        slot = z.slots[unsigned(x.indices[seen, i] * z.columns + column)]
        total += z.traces[slot] * amount(x, seen, i)
    return total


def add_to_traces(z: TraceVector, x: Features, seen: int, column: int, times: float) -> None:
    """z[:, column] += times × x(seen)."""
    for i in range(x.indices.shape[1]):
        z.traces[slot_of(z, x.indices[seen, i], column)] += times * amount(x, seen, i)


def credit_and_fade(weights: np.ndarray, z: TraceVector, change: float, fade: float) -> None:
    """weights += change × z, and then z ×= fade."""
    flat = weights.flat
    for slot in range(1, z.last[0] + 1):
        flat[z.places[slot]] += change * z.traces[slot]
    for slot in range(1, z.last[0] + 1):
        z.traces[slot] *= fade


def drop_faded(z: TraceVector, least: float) -> None:
    """Make every trace zero that is not above `least`."""
    kept = 0
    for slot in range(1, z.last[0] + 1):
        place, trace = z.places[slot], z.traces[slot]
        stays = abs(trace) > least
        z.places[unsigned(kept + 1)], z.traces[unsigned(kept + 1)] = place, trace
        kept += stays
        z.slots[place] = kept * stays
    z.last[0] = kept


def clear(z: TraceVector) -> None:
    drop_faded(z, np.inf)
