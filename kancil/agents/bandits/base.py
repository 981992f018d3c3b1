"""What all bandit agents share: the warm start, and pacing under a quota."""

import os
from typing import Any, NamedTuple

import numpy as np

from kancil.agents.bandits.contexts import Contexts
from kancil.agents.engine.choices import greedy_probabilities, masked
from kancil.agents.saving import State
from kancil.agents.stepping import SteppingAgent, Transition
from kancil.inspection.contract import Batch, Observation, OffersPastDecisions
from kancil.inspection.exploring.explore import Budget

AWARD = 1
# Pacing while learning looks at this many of the pool, and again after this many steps.
PACING_SAMPLE, PACING_PERIOD = 400, 25


class Case(NamedTuple):
    numbers: np.ndarray
    context: np.ndarray
    legal: np.ndarray | None


class BanditAgent(SteppingAgent[Case], abstract=True):
    """Takes the action with the highest score. A subclass scores contexts and learns from rewards.

    Settings:
        history: past decisions to learn from first, as (contexts, actions, rewards), or as a table
            that the environment can read.
    """

    history: Any = None

    file_settings = ("history",)
    _budget = Budget(0)  # it has no use for a model that would have to be explored
    fixed_settings = (*SteppingAgent.fixed_settings, "history")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.contexts = Contexts(self.env, self._rng.spawn(1)[0])
        self._learned_actions = [
            action for action in range(self.n_actions) if action not in self.contexts.fixed_rewards
        ]
        self._rewards = RewardTally(self.contexts.reward_range)
        self._gains, self._counts = np.zeros(1), [0] * self.n_actions
        self._begin()
        if self.history is not None:
            for context, action, reward in zip(*self._past_decisions(), strict=True):
                self._hear(context, int(action), float(reward))

    def _probabilities(
        self, observation: Batch, deterministic: bool, legal: np.ndarray | None
    ) -> np.ndarray:
        rows, rng = self.contexts.rows(observation), None if deterministic else self._predict_rng
        scores = self._all_scores(self.contexts.of(rows), rng)
        if self.contexts.has_quota:
            gains = self._sorted_gains(self.contexts.pool, rng)
            scores[:, AWARD] -= _price(gains, rows[:, -2], rows[:, -1])
        return greedy_probabilities(masked(scores, legal))

    def saved_settings(self) -> dict[str, Any]:
        return self.settings | {"history": None}  # it has been learned, and may be private

    @classmethod
    def restored(cls, env: Any, settings: dict[str, Any], saved: State) -> Any:
        return super().restored(env, settings | {"history": None}, saved)

    def state_dict(self) -> dict[str, Any]:
        tallies = {"rewards": dict(vars(self._rewards)), "counts": list(self._counts)}
        return super().state_dict() | tallies | {"gains": self._gains}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        super().load_state_dict(saved)
        vars(self._rewards).update({key: saved["rewards"][key] for key in vars(self._rewards)})
        self._gains, self._counts = np.array(saved["gains"], dtype=float), list(saved["counts"])

    def _begin(self) -> None:
        """Set up the beliefs."""

    def _scores(self, contexts: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        """Contexts × actions: the expected rewards, or with `rng` the hopeful ones."""
        raise NotImplementedError

    def _update(self, context: np.ndarray, action: int, reward: float) -> None:
        raise NotImplementedError

    def _all_scores(self, contexts: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        scores = self._scores(contexts, rng)
        for action, reward in self.contexts.fixed_rewards.items():
            scores[:, action] = reward
        return scores

    def _perceive(self, observation: Observation, mask: np.ndarray | None) -> Case:
        row = self.contexts.read(observation).copy()
        return Case(row, self.contexts.of(row), self._legal_now(mask))

    def _choose(self, seen: Case) -> int:
        numbers, context, legal = seen
        scores = self._all_scores(context[None], self._rng)[0]
        if self.contexts.has_quota:
            if self.steps % PACING_PERIOD == 0:
                pool = self.contexts.pool
                sample = pool[self._rng.integers(len(pool), size=PACING_SAMPLE)]
                self._gains = self._sorted_gains(sample, self._rng)
            scores[AWARD] -= _price(self._gains, numbers[-2], numbers[-1])
        # A rejection hides the outcome, so beliefs alone could keep an unlucky start for ever.
        for action in self._learned_actions:
            if self._counts[action] ** 2 < self.steps:
                scores[action] = np.inf
        return int(masked(scores, legal).argmax())

    def _observe(self, transition: Transition[Case]) -> None:
        self._hear(transition.seen.context, transition.action, transition.reward)

    def _hear(self, context: np.ndarray, action: int, reward: float) -> None:
        if action not in self.contexts.fixed_rewards:
            self._rewards.add(reward)
            self._counts[action] += 1
            self._update(context, action, reward)

    def _sorted_gains(self, pool: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        scores = self._all_scores(pool, rng)
        return np.sort(scores[:, AWARD] - scores[:, 0])

    def _numbers_of(self, actions: np.ndarray) -> np.ndarray:
        try:
            return self._actions.numbers_of(actions)
        except ValueError:
            return np.full(len(actions), -1)

    def _past_decisions(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        past = self.history
        if not isinstance(past, tuple | list):
            inner = self.env.unwrapped
            if not isinstance(inner, OffersPastDecisions):
                raise ValueError("Here history must be three arrays: (contexts, actions, rewards).")
            past = inner.past_decisions(os.fspath(past) if isinstance(past, os.PathLike) else past)
        contexts, actions, rewards = (np.asarray(part, float) for part in past)
        actions = self._numbers_of(actions)
        fits = contexts.shape == (len(actions), self.contexts.width) and len(rewards) == len(
            actions
        )
        if not (fits and np.isin(actions, range(self.n_actions)).all()):
            raise ValueError(
                f"history needs, for each decision, {self.contexts.width} numbers of context, an "
                f"action from {self.env.action_space}, and a reward."
            )
        if not (np.isfinite(contexts).all() and np.isfinite(rewards).all()):
            raise ValueError("history holds a number that is NaN or infinite.")
        return np.ascontiguousarray(contexts), actions, rewards


class RewardTally:
    """The range and spread of the rewards so far, so that no setting depends on their scale."""

    def __init__(self, known_range: tuple[float, float] | None) -> None:
        self.low, self.high = map(float, known_range or (0.0, 0.0))
        self.is_blank = known_range is None
        self.count, self.mean, self.squares = 0, 0.0, 0.0

    def add(self, reward: float) -> None:
        if self.is_blank:
            self.low, self.high, self.is_blank = reward, reward, False
        self.low, self.high = min(self.low, reward), max(self.high, reward)
        self.count += 1
        surprise = reward - self.mean
        self.mean += surprise / self.count
        self.squares += surprise * (reward - self.mean)

    @property
    def width(self) -> float:
        return self.high - self.low or 1.0

    @property
    def spread(self) -> float:
        return (self.squares / self.count) ** 0.5 if self.squares else self.width / 2

    def share(self, reward: Any) -> Any:
        """How far a reward lies from the worst (0) towards the best (1)."""
        return (reward - self.low) / self.width


def _price(gains: np.ndarray, awards_left: Any, applicants_left: Any) -> Any:
    """The gain that an award must beat, so that the awards left go to the best of those to come."""
    passed_over = 1 - np.minimum(awards_left / np.maximum(applicants_left, 1), 1)
    rank = np.minimum((passed_over * len(gains)).astype(int), len(gains) - 1)
    return np.where(passed_over > 0, np.maximum(gains[rank] - 1e-12, 0), 0)
