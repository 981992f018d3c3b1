"""Learning from the returns of whole episodes (Sutton and Barto, chapter 5 and section 13.4)."""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from kancil.agents.engine.schedules import Decay
from kancil.agents.engine.step import Memory, Step, is_legal
from kancil.agents.learner import Learner
from kancil.agents.rules.actor_critic import PolicyLearner, follow_gradient
from kancil.agents.saving import State
from kancil.checks import whole_number

LONGEST_HORIZON = 10_000_000
MOMENT = np.dtype(
    [(name, np.int64) for name in ("state", "action")]
    + [(name, np.float64) for name in ("reward", "discount", "alpha", "exploration", "return")]
)


def new_episode(horizon: int) -> np.ndarray:
    return np.zeros(whole_number("horizon", horizon, 1, LONGEST_HORIZON), dtype=MOMENT)


def remember(episode: np.ndarray, step: Step) -> int:
    """Note the step. Gives how many are ready to learn from: none until the end or the horizon."""
    t = step.time % len(episode)
    moment = episode[t]
    moment["state"], moment["action"], moment["reward"] = step.state, step.action, step.reward
    moment["discount"], moment["alpha"] = step.discount, step.alpha
    moment["exploration"] = step.exploration
    return t + 1 if step.ended or t + 1 == len(episode) else 0


def fill_returns(episode: np.ndarray, length: int, last_value: float) -> None:
    """G = R + gamma G', backwards. `last_value` stands in for the rest of an unfinished episode."""
    following = last_value
    for t in range(length - 1, -1, -1):
        following = episode[t]["reward"] + episode[t]["discount"] * following
        episode[t]["return"] = following


def check_episode(episode: np.ndarray, q: np.ndarray) -> None:
    """Compiled code trusts the indices in a loaded episode."""
    for name, size in zip(("state", "action"), q.shape, strict=True):
        if not ((episode[name] >= 0) & (episode[name] < size)).all():
            raise ValueError(f"its unfinished episode has the {name} outside 0 to {size - 1}")


class Episode(NamedTuple):
    episode: np.ndarray


class MonteCarlo(Learner):
    """Every-visit Monte Carlo control: moves each Q-value towards the return that followed it.

    Settings:
        horizon: the most steps to wait for an ending. There, as at a time limit, the rest of the
            return is estimated by Q(S',A').
    """

    horizon: int = 1000

    # Early returns come from a worse policy, so later ones weigh more than in a plain mean.
    defaults: ClassVar = {"alpha": Decay(1.0, 0.0, 10), "epsilon": Decay(0.3, 0.0, 10_000)}
    is_one_step = False

    def new_memory(self) -> Memory:
        return Episode(new_episode(self.horizon))

    def load_state_dict(self, saved: State) -> None:
        super().load_state_dict(saved)
        check_episode(self.memory.episode, self.q)

    @staticmethod
    def rule(q: np.ndarray, step: Step) -> float:
        """At the end, for each step: Q(S,A) += alpha [G - Q(S,A)]. Sutton and Barto, 5.4 and (6.1).

        Until then there is no target.
        """
        episode = step.memory.episode
        length = remember(episode, step)
        if length == 0:
            return np.nan
        fill_returns(episode, length, q[step.next_state, step.next_action])
        for t in range(length):
            state, action = episode[t]["state"], episode[t]["action"]
            if q[state, action] > -np.inf:  # a mask may have changed since
                q[state, action] += episode[t]["alpha"] * (episode[t]["return"] - q[state, action])
        return episode[length - 1]["return"]


class Baseline(NamedTuple):
    actor_rate: float
    values: np.ndarray  # one column
    variances: np.ndarray  # a running mean of δ² in each state
    episode: np.ndarray
    legal: np.ndarray  # the mask at each step of it


class Reinforce(PolicyLearner):
    """REINFORCE with a baseline: a softmax policy, moved by how far each return beat its forecast.

    Settings:
        horizon: the most steps to wait for an ending. There, as at a time limit, the rest of the
            return is estimated by V(S').
    """

    actor_rate: float = 1.0
    horizon: int = 1000

    defaults: ClassVar = {"alpha": 0.05}
    is_one_step = False

    def new_memory(self) -> Memory:
        rows = len(self.q)
        episode = new_episode(self.horizon)
        legal = np.ones((len(episode), self.n_actions), dtype=bool)
        return Baseline(self.actor_rate, np.zeros((rows, 1)), np.zeros(rows), episode, legal)

    def load_state_dict(self, saved: State) -> None:
        super().load_state_dict(saved)
        check_episode(self.memory.episode, self.q)

    @staticmethod
    def rule(q: np.ndarray, step: Step) -> float:
        """At the end, for each step: δ = G - V(S); V(S) += alpha δ; θ += alpha' δ ∇ ln π(A|S).

        Sutton and Barto, section 13.4. As is usual in practice, late steps are not weighted down
        by gamma^t, and alpha' is divided by the typical size of δ, to suit any scale of reward.
        """
        actor_rate, values, variances, episode, legal = step.memory
        for action in range(q.shape[1]):
            legal[step.time % len(episode), action] = is_legal(step.legal, action)
        length = remember(episode, step)
        if length == 0:
            return np.nan
        fill_returns(episode, length, values[step.next_row, 0])
        for t in range(length):
            moment = episode[t]
            state, alpha = moment["state"], moment["alpha"]
            error = moment["return"] - values[state, 0]
            values[state, 0] += alpha * error
            variances[state] += alpha * (error * error - variances[state])
            if variances[state] > 0:
                size = actor_rate * alpha * error / math.sqrt(variances[state])
                follow_gradient(q[state], legal[t], moment["action"], size, moment["exploration"])
        return episode[length - 1]["return"]
