"""The steps of the present episode, for rules that wait to see what follows."""

import numpy as np

from kancil.agents.engine.step import Step, is_legal
from kancil.checks import whole_number

LONGEST_HORIZON = 10_000_000
MOMENT = np.dtype(
    [(name, np.int64) for name in ("state", "action")]
    + [(n, np.float64) for n in ("reward", "discount", "alpha", "exploration", "return", "ratio")]
)


def new_episode(horizon: int, name: str = "horizon") -> np.ndarray:
    """Room for so many steps. A further one takes the place of the oldest."""
    return np.zeros(whole_number(name, horizon, 1, LONGEST_HORIZON), dtype=MOMENT)


def remember(episode: np.ndarray, step: Step) -> int:
    """Note the step. Gives how many are ready to learn from: none until the end or the horizon."""
    t = step.time % len(episode)
    moment = episode[t]
    moment["state"], moment["action"], moment["reward"] = step.seen, step.action, step.reward
    moment["discount"], moment["alpha"] = step.discount, step.alpha
    moment["exploration"], moment["ratio"] = step.exploration, step.ratio
    return t + 1 if step.ended or t + 1 == len(episode) else 0


def remember_mask(legal: np.ndarray, step: Step) -> None:
    for action in range(legal.shape[1]):
        legal[step.time % len(legal), action] = is_legal(step.legal, action)


def fill_returns(episode: np.ndarray, length: int, last_value: float) -> None:
    """G = R + gamma G', backwards. Each ratio becomes the product of all from there on.

    `last_value` stands in for the rest of an unfinished episode.
    """
    following, ratio = last_value, 1.0
    for t in range(length - 1, -1, -1):
        following = episode[t]["reward"] + episode[t]["discount"] * following
        ratio = ratio * episode[t]["ratio"] if episode[t]["ratio"] else 0.0
        episode[t]["return"], episode[t]["ratio"] = following, ratio


def check_episode(episode: np.ndarray, n_codes: int, n_actions: int) -> None:
    """Compiled code trusts the indices in a loaded episode."""
    for name, size in (("state", n_codes), ("action", n_actions)):
        if not ((episode[name] >= 0) & (episode[name] < size)).all():
            raise ValueError(f"its unfinished episode has the {name} outside 0 to {size - 1}")
