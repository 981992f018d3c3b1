"""A draw with endless values is cut where they are too rare to list. That must not matter."""

import numpy as np

from kancil.models.builder.stops import GiveUp

RARE, ORDINARY = 1e-13, 1e-9  # chances: near the cut, and well before it
STEEP, SMALL_SHARE = 1_000, 1e-8


def refuse_a_heavy_tail(chances: np.ndarray, rewards: np.ndarray) -> None:
    """As in the St. Petersburg game, the rewards may grow as fast as their chances fall."""
    is_ordinary = chances >= ORDINARY
    usual = max(
        rewards.max(where=is_ordinary, initial=0), -rewards.min(where=is_ordinary, initial=0)
    )
    if max(rewards.max(initial=0), -rewards.min(initial=0)) <= STEEP * usual:
        return
    shares = chances * np.abs(rewards)
    is_doubtful = (chances < RARE) & (np.abs(rewards) > STEEP * usual)
    if shares.max(where=is_doubtful, initial=0) > SMALL_SHARE * shares.max():
        raise GiveUp("its rarest outcomes pay too much for the still rarer ones to be left out")
