"""Gymnasium's Blackjack without its lists of cards, which make too many states to explore."""

import functools
from collections import Counter
from typing import Any

import gymnasium as gym
from gymnasium.envs.toy_text import BlackjackEnv, blackjack

from kancil.code import is_users

BUST = 0
Deck = tuple[tuple[int, float], ...]  # each card with its chance: the deck is endless


def has_gymnasiums_rules(env: gym.Env) -> bool:
    """The deck may have been edited, but no code."""
    if type(env) is not BlackjackEnv or any(map(callable, vars(env).values())):
        return False
    code = [
        each for each in (*vars(blackjack).values(), *vars(BlackjackEnv).values()) if callable(each)
    ]
    return not any(map(is_users, code)) and set(blackjack.deck) <= set(range(1, 11))


class CountedBlackjack(gym.Env):
    """Keeps only the player's total and the dealer's open card. The hidden card is drawn last."""

    stands_for = "player"  # the attribute of Gymnasium's that its own are worked out from

    def __init__(self, real: BlackjackEnv) -> None:
        self.observation_space, self.action_space = real.observation_space, real.action_space
        self.natural, self.sab = real.natural, real.sab
        counts = sorted(Counter(blackjack.deck).items())
        self._deck = tuple((card, count / len(blackjack.deck)) for card, count in counts)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        self._shown, first, second = self._card(), self._card(), self._card()
        self._hand = (first + second, 1 in (first, second))
        self._is_natural = _best(*self._hand) == 21
        return self._observe(), {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict]:
        if action:
            card, (total, has_ace) = self._card(), self._hand
            self._hand, self._is_natural = (total + card, has_ace or card == 1), False
            is_bust = total + card > 21
            return self._observe(), -float(is_bust), is_bust, False, {}
        shown = int(self._shown)  # a cache must not keep a stand-in
        endings = _dealers_endings(self._deck, shown, shown == 1, n_cards=1)
        pick = self.np_random.choice(len(endings), p=list(endings.values()))
        (dealer, has_natural), player = list(endings)[pick], _best(*self._hand)
        reward = float(player > dealer) - float(player < dealer)
        if self._is_natural and self.sab and not has_natural:
            reward = 1.0
        elif self._is_natural and self.natural and not self.sab and reward == 1:
            reward = 1.5
        return self._observe(), reward, True, False, {}

    def _card(self) -> int:
        cards, chances = zip(*self._deck, strict=True)
        return cards[self.np_random.choice(len(cards), p=chances)]

    def _observe(self) -> tuple[int, int, int]:
        total = _best(*self._hand)
        return total, self._shown, int(total > self._hand[0])


def _best(total: int, has_ace: bool) -> int:
    """One ace counts 11 if that does not bust the hand."""
    return total + 10 if has_ace and total <= 11 else total


@functools.cache
def _dealers_endings(
    deck: Deck, total: int, has_ace: bool, n_cards: int
) -> dict[tuple[int, bool], float]:
    """The chance of each final score, and of its being a natural. The dealer sticks from 17."""
    best = _best(total, has_ace)
    if best >= 17:
        return {(BUST if best > 21 else best, best == 21 and n_cards == 2): 1.0}
    endings: Counter = Counter()
    for card, chance in deck:
        for ending, then in _dealers_endings(
            deck, total + card, has_ace or card == 1, n_cards + 1
        ).items():
            endings[ending] += chance * then  # type: ignore[assignment]
    return dict(endings)
