"""A learned model: how often each action led where, and for what reward, in sparse storage."""

from typing import Any, NamedTuple

import numpy as np

from kancil.agents.engine.loop import NONE, Step
from kancil.agents.learner import Learner

ENDED = -1  # the next state of an outcome that terminated the episode
LEAST_ROOM = 20_000
OUTCOME = np.dtype(
    [(name, np.int64) for name in ("state", "action", "next_state", "count", "link")]
    + [(name, np.float64) for name in ("reward_sum", "reward_squares")]
)


class Counts(NamedTuple):
    """The outcomes of a state and action form a list, from `first` along each one's "link"."""

    outcomes: np.ndarray  # in the order first seen, with room to spare
    first: np.ndarray  # S×A, NONE if never tried
    tries: np.ndarray  # S×A
    tried: np.ndarray  # the first outcome of each state and action that has one
    n_outcomes: np.ndarray  # an array of one, so that it can change
    n_tried: np.ndarray  # likewise


def count(counts: Counts, step: Step) -> None:
    """Add one real step to the model."""
    outcomes, state, action = counts.outcomes, step.state, step.action
    next_state = ENDED if step.ended and step.discount == 0 else step.next_state
    previous, index = NONE, counts.first[state, action]
    while index != NONE and outcomes[index]["next_state"] != next_state:
        previous, index = index, outcomes[index]["link"]
    if index == NONE:
        index = counts.n_outcomes[0]
        counts.n_outcomes[0] += 1
        new = outcomes[index]
        new["state"], new["action"], new["next_state"] = state, action, next_state
        new["link"] = NONE
        if previous == NONE:
            counts.first[state, action] = counts.tried[counts.n_tried[0]] = index
            counts.n_tried[0] += 1
        else:
            outcomes[previous]["link"] = index
    outcome = outcomes[index]
    outcome["count"] += 1
    outcome["reward_sum"] += step.reward
    outcome["reward_squares"] += step.reward * step.reward
    counts.tries[state, action] += 1


def counts_from(seen: Any, n_states: int, n_actions: int) -> Counts:
    """The model that holds these outcomes. Compiled code trusts it, so links are made afresh."""
    if getattr(seen, "dtype", None) != OUTCOME or seen.ndim != 1:
        raise ValueError("its model is not a table of outcomes")
    limits = {"state": (0, n_states), "action": (0, n_actions), "next_state": (ENDED, n_states)}
    for name, (low, high) in (limits | {"count": (1, 2**53)}).items():
        if not ((seen[name] >= low) & (seen[name] < high)).all():
            raise ValueError(f"its model has the {name} outside {low} to {high - 1}")

    outcomes = np.concatenate([seen, np.zeros(len(seen) + 2 * LEAST_ROOM, dtype=OUTCOME)])
    pairs = seen["state"] * n_actions + seen["action"]
    order = np.argsort(pairs, kind="stable")
    goes_on = np.diff(pairs[order], append=-1) == 0
    outcomes["link"][order] = np.where(goes_on, np.roll(order, -1), NONE)

    heads = np.sort(np.unique(pairs, return_index=True)[1])
    first, tries = np.full((n_states, n_actions), NONE), np.zeros((n_states, n_actions), np.int64)
    first.flat[pairs[heads]] = heads
    np.add.at(tries, (seen["state"], seen["action"]), seen["count"])
    tried = np.concatenate([heads, np.zeros(len(outcomes) - len(heads), dtype=np.int64)])
    return Counts(outcomes, first, tries, tried, np.array([len(seen)]), np.array([len(heads)]))


class CountingLearner(Learner, abstract=True):
    """Keeps `memory.counts` saved and large enough, and `memory.gamma` up to date."""

    on_policy = False

    @property
    def outcomes(self) -> np.ndarray:
        """A record for each state, action and next state (-1 for an ending) that was seen."""
        counts = self.memory.counts
        return counts.outcomes[: counts.n_outcomes[0]]

    def no_counts(self) -> Counts:
        return counts_from(np.zeros(0, dtype=OUTCOME), *self.visits.shape)

    def restart_schedules(self) -> None:
        """Forget the model too: old counts would outvote a changed environment."""
        super().restart_schedules()
        self.memory = self.memory._replace(counts=self.no_counts())

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"outcomes": self.outcomes.copy()}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        super().load_state_dict(saved)
        self._store(saved["outcomes"])

    def _learn(self, steps: int) -> None:
        self.memory = self.memory._replace(gamma=self.rates().gamma)
        last_step = self.steps + steps
        while self.steps < last_step:
            # A rule cannot allocate, and any step may bring a new outcome.
            if self._room() < LEAST_ROOM:
                self._store(self.outcomes)
            super()._learn(min(self._room(), last_step - self.steps))

    def _room(self) -> int:
        return len(self.memory.counts.outcomes) - len(self.outcomes)

    def _store(self, outcomes: np.ndarray) -> None:
        self.memory = self.memory._replace(counts=counts_from(outcomes, *self.visits.shape))
