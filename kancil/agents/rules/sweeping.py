"""Prioritized sweeping: planning works back from what has changed (Sutton and Barto, 8.4)."""

from typing import ClassVar, NamedTuple

import numpy as np

from kancil.agents.engine.choices import best_value
from kancil.agents.engine.schedules import Decay
from kancil.agents.engine.step import NONE, Memory, Step
from kancil.agents.rules.counts import CountingLearner, TransitionCounts, count, expected_target
from kancil.agents.rules.dyna import MOST_PLANNING_STEPS
from kancil.agents.saving.file import State
from kancil.checks import number, whole_number


class Queue(NamedTuple):
    """A priority queue, as a binary heap in arrays, since a rule cannot allocate."""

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


class Sweeping(NamedTuple):
    gamma: float
    planning_steps: int
    theta: float
    counts: TransitionCounts
    queue: Queue  # of states and actions, each numbered state × actions + action
    updates: np.ndarray  # how many were made, as an array of one


def consider(q: np.ndarray, memory: Sweeping, state: int, action: int) -> None:
    """Queue this state and action, if an update would change its value by more than theta."""
    change = abs(expected_target(q, memory.counts, state, action, memory.gamma) - q[state, action])
    if memory.theta < change < np.inf:
        push(memory.queue, state * q.shape[1] + action, change)


class PrioritizedSweeping(CountingLearner):
    """Plans on a model that it learns, and makes the updates that change most first.

    Settings:
        planning_steps: the most updates after each real step.
        theta: θ, the least change that is worth an update.
    """

    planning_steps: int = 10
    theta: float = 1e-4

    # The model already averages over outcomes, so an update can go all the way.
    defaults: ClassVar = {"alpha": 1.0, "epsilon": Decay(1.0, 0.0, 1000)}

    @property
    def updates(self) -> int:
        return int(self.memory.updates[0])

    def new_memory(self) -> Memory:
        steps = whole_number("planning_steps", self.planning_steps, 1, MOST_PLANNING_STEPS)
        theta, queue = number("theta", self.theta, 0), new_queue(self.visits.size)
        return Sweeping(self.gamma, steps, theta, self.no_counts(), queue, np.zeros(1))

    def load_state_dict(self, saved: State) -> None:
        super().load_state_dict(saved)
        check_queue(self.memory.queue)

    @staticmethod
    def rule(q: np.ndarray, step: Step) -> float:
        """Update the first S, A in the queue, and then consider all that are known to lead to S."""
        gamma, planning_steps, _, counts, queue, updates = step.memory
        count(counts, step)
        consider(q, step.memory, step.state, step.action)
        for _ in range(planning_steps):
            if queue.size[0] == 0:
                break
            state, action = divmod(pop(queue), q.shape[1])
            best = best_value(q[state])
            if counts.tries[state, action] and q[state, action] > -np.inf:  # 0 after a restart
                expected = expected_target(q, counts, state, action, gamma)
                q[state, action] += step.alpha * (expected - q[state, action])
                updates[0] += 1
            # With full updates and no masks, only a new max Q(S,a) can give others a new priority.
            if best_value(q[state]) == best and step.alpha == 1 and len(step.legal) == 0:
                continue
            index = counts.into[state]
            while index != NONE:
                before = counts.outcomes[index]
                consider(q, step.memory, before["state"], before["action"])
                index = counts.also_into[index]
        return np.nan
