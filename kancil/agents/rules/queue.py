"""A priority queue of numbers, as a binary heap in arrays, since a rule cannot allocate."""

from typing import NamedTuple

import numpy as np


class Queue(NamedTuple):
    heap: np.ndarray  # from place 1: no item has a higher priority than the one at half its place
    places: np.ndarray  # of each item in the heap, or 0
    priorities: np.ndarray  # of each item
    size: np.ndarray  # an array of one


def new_queue(items: int) -> Queue:
    heap, places, size = (np.zeros(n, dtype=np.int64) for n in (items + 1, items, 1))
    return Queue(heap, places, np.zeros(items), size)


def push(queue: Queue, item: int, priority: float) -> None:
    """An item that is in the queue already keeps the higher of its two priorities."""
    heap, places, priorities, size = queue
    if places[item] == 0:
        size[0] += 1
        places[item], priorities[item] = size[0], priority
    place, priorities[item] = places[item], max(priorities[item], priority)
    while place > 1 and priorities[heap[place // 2]] < priorities[item]:
        heap[place] = heap[place // 2]
        places[heap[place]] = place
        place //= 2
    heap[place], places[item] = item, place


def pop(queue: Queue) -> int:
    """Take out the item with the highest priority."""
    heap, places, priorities, size = queue
    first, item, place = heap[1], heap[size[0]], 1
    size[0] -= 1
    while 2 * place <= size[0]:
        child = 2 * place
        if child < size[0] and priorities[heap[child + 1]] > priorities[heap[child]]:
            child += 1
        if priorities[heap[child]] <= priorities[item]:
            break
        heap[place] = heap[child]
        places[heap[place]] = place
        place = child
    heap[place], places[item] = item, place
    places[first] = 0
    return first


def check_queue(queue: Queue) -> None:
    """Compiled code trusts the indices in a loaded queue."""
    size, listed = int(queue.size[0]), np.flatnonzero(queue.places)
    by_place = listed[np.argsort(queue.places[listed])]
    is_sound = np.array_equal(queue.places[by_place], np.arange(1, size + 1))
    if not (is_sound and size >= 0 and np.array_equal(queue.heap[1 : size + 1], by_place)):
        raise ValueError("its queue is out of order")
