"""Counting a learner's choices in one run of a probe, and saying when they are clear."""

import math
from typing import Literal, NamedTuple

import numpy as np

from kancil.checking.deep.probes import BOOTSTRAP, N_STATES, DeepProbe
from kancil.checking.deep.target_network import TargetNetworkWatch

Result = Literal["right", "wrong", "unclear"]

FIRST_LOOK, LOOK_EVERY = 200, 1.1  # the steps grow by this factor from one look to the next
RECENT_LOOKS = 4  # they span about the last third of the run
STANDARD_ERRORS = 3.5
CLEAR_SHARE = 0.7
LEAST_TRIES = 10  # a learner that no longer tries the right action cannot find out
LEAST_STEPS, MOST_STEPS = 4_000, 100_000
LEAST_STEPS_TO_PASS = 2_000  # an untrained network may be right by chance
SLOW_STEPS = 10_000
TARGET_NETWORK_STEPS = 40_000  # Stable-Baselines3 updates its target network every 10,000
STEPS_FOR_EACH_COPY = 5_000  # a rollout often has 2,048 steps of each environment in a vector
DISCOUNT_STEPS = 20_000


class _Look(NamedTuple):
    steps: int
    counts: np.ndarray


class ChoiceTally:
    """What all the copies of a probe have seen in one run.

    Attributes:
        counts: for each state, how often the learner took the right action, and the other.
        waits_for_target: its target network has not changed since it began to choose wrongly.
    """

    def __init__(self, probe: DeepProbe, algorithm: str) -> None:
        self.probe, self.algorithm = probe, algorithm
        self.steps = self.copies = 0
        self.counts = np.zeros((N_STATES, 2), int)
        self.result: Result = "unclear"
        self.is_over = False
        self._looks = [_Look(0, self.counts.copy())]
        self._next_look = FIRST_LOOK
        self._right_since: _Look | None = None
        self._wrong_since: _Look | None = None
        self.waits_for_target = False
        self._may_wait_for_target = algorithm == "dqn" and probe is BOOTSTRAP
        self._target_network, self._steps_of_waiting = TargetNetworkWatch(), 0

    def __deepcopy__(self, memo: object) -> "ChoiceTally":
        return self

    def add_step(self) -> None:
        self.steps += 1
        if self.steps >= self._next_look:
            self._next_look = min(math.ceil(self.steps * LOOK_EVERY), MOST_STEPS)
            self._look_at_target_network()
            self.look()

    @property
    def recent(self) -> np.ndarray:
        """`counts`, for the last part of the run."""
        return self.counts - self._looks[-1 - RECENT_LOOKS :][0].counts

    @property
    def leanings(self) -> np.ndarray:
        """For each state: 1 if it prefers the right action, -1 the other, 0 if it may be chance."""
        return leaning(*self.recent.T)

    @property
    def needed_steps(self) -> int:
        """No learner is accused before these."""
        if not self.probe.slow_looks_wrong:
            return LEAST_STEPS
        least = TARGET_NETWORK_STEPS if self._may_wait_for_target else SLOW_STEPS
        return max(least, STEPS_FOR_EACH_COPY * self.copies, 2 * self._steps_of_waiting)

    def look(self) -> None:
        """Bring `result` and `is_over` up to date."""
        if self.is_over or self.steps == self._looks[-1].steps:
            return
        now = _Look(self.steps, self.counts.copy())
        self._looks.append(now)
        leanings = self.leanings
        tests, controls = leanings[list(self.probe.tests)], leanings[list(self.probe.controls)]
        has_learned = (controls > 0).all()
        is_right, is_wrong = has_learned and (tests > 0).all(), has_learned and (tests < 0).all()
        self._right_since = (self._right_since or now) if is_right else None
        self._wrong_since = (self._wrong_since or now) if is_wrong else None
        if self._stays_wrong():
            self.result = "wrong"
        elif self.probe.kind == "no-discount":
            # A slow learner looks like one that discounts, so nothing here shows that it is right.
            self.is_over = self.steps >= DISCOUNT_STEPS and bool((tests >= 0).all())
            self.is_over |= self.steps >= 2 * DISCOUNT_STEPS and not is_wrong
        elif self._stays_right():
            self.result = "right"
        self.is_over |= self.result != "unclear" or self.steps >= MOST_STEPS

    def _look_at_target_network(self) -> None:
        if self._may_wait_for_target and self._wrong_since:
            self.waits_for_target = self._target_network.is_waiting()
        if self.waits_for_target:
            self._steps_of_waiting = self.steps

    def _stays_right(self) -> bool:
        """Where a bug shows only once values have spread, wait longer for it."""
        if self._right_since is None:
            return False
        factor = 1.2 if self.probe.slow_looks_wrong else 1.75
        return self.steps >= max(factor * self._right_since.steps, LEAST_STEPS_TO_PASS)

    def _stays_wrong(self) -> bool:
        """The wait is a multiple of the learner's own time, so a slow one gets more."""
        since, tests = self._wrong_since, list(self.probe.tests)
        if since is None:
            return False
        factor = 3 if self.probe.slow_looks_wrong else 1.5
        if self.steps < max(factor * since.steps, self.needed_steps):
            return False
        recent, ever_since = self.recent[tests], (self.counts - since.counts)[tests]
        share = wrong_share(recent)
        is_recovering = (share < wrong_share(ever_since) - 0.03).any()
        has_tried = (self.counts[tests, 0] >= LEAST_TRIES).all()
        return bool((share >= CLEAR_SHARE).all() and has_tried and not is_recovering)


def leaning(right: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    """A sign test against a fair coin: 1, -1, or 0 if the difference may be chance."""
    return np.sign(right - wrong) * (abs(right - wrong) > STANDARD_ERRORS * np.sqrt(right + wrong))


def wrong_share(counts: np.ndarray) -> np.ndarray:
    return counts[..., 1] / np.maximum(counts.sum(axis=-1), 1)
