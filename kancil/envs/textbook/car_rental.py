"""Jack's car rental."""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammainc, gammaln, xlogy

from kancil.checks import number, whole_number
from kancil.envs.tabular import TabularEnv
from kancil.models.mdp import MDP
from kancil.models.outcomes import Outcomes

# Any state can follow any other, so the table grows with the fourth power of the cars.
MAX_CARS = 30
MAX_MOVE = 10


class CarRentalEnv(TabularEnv):
    """`kancil/CarRental-v0`: share cars between two locations (Sutton and Barto, example 4.2).

    Each step is a night, when cars are moved, and the next day, when they are first rented and
    then returned. Requests and returns are Poisson, not truncated. Cars beyond `max_cars` at a
    location leave the problem. The textbook discounts by 0.9.

    Observation: first × (max_cars + 1) + second, from the cars at each location in the evening.
    The start is drawn evenly from all states.

    Action: `max_move` plus the cars moved from the first location to the second, so that by
    default 5 moves none and 0 brings five back. Moving cars that are not there is illegal (see
    `info["action_mask"]`), and moves only those that are.

    Reward: the day's rent less the cost of moving. The rent is its mean given the cars in the
    morning and in the evening, which keeps the table small and every value exact.

    Ending: none; episodes are truncated after `time_limit` days.

    Args:
        max_cars: the most cars that a location holds, up to 30.
        max_move: the most cars moved in a night, up to 10.
        requests: the mean requests a day at each location.
        returns: the mean returns a day at each location.
        rent: earned for each car rented.
        move_cost: paid for each car moved.
        time_limit: days in an episode; None or "none" for no limit.
    """

    def __init__(
        self,
        max_cars: int = 20,
        max_move: int = 5,
        requests: Sequence[float] = (3, 4),
        returns: Sequence[float] = (3, 2),
        rent: float = 10,
        move_cost: float = 2,
        time_limit: int | str | None = 100,
        render_mode: str | None = None,
    ) -> None:
        self.max_cars = whole_number("max_cars", max_cars, 1, MAX_CARS)
        self.max_move = whole_number("max_move", max_move, 0, MAX_MOVE)
        self.requests = _two_means("requests", requests)
        self.returns = _two_means("returns", returns)
        self.rent = number("rent", rent, 0)
        self.move_cost = number("move_cost", move_cost, 0)
        days = None if time_limit in (None, "none") else whole_number("time_limit", time_limit, 1)
        self.state_parts = dict.fromkeys(("first", "second"), self.max_cars + 1)
        super().__init__(self._build_model(days), render_mode)

    def _build_model(self, time_limit: int | None) -> MDP:
        n_states = (self.max_cars + 1) ** 2
        first, second = np.divmod(np.arange(n_states)[:, None], self.max_cars + 1)
        asked = np.arange(-self.max_move, self.max_move + 1)
        moved = np.clip(asked, -second, first)
        morning_first = np.minimum(first - moved, self.max_cars).ravel()
        morning_second = np.minimum(second + moved, self.max_cars).ravel()

        chance_first, rented_first = _one_day(self.max_cars, self.requests[0], self.returns[0])
        chance_second, rented_second = _one_day(self.max_cars, self.requests[1], self.returns[1])
        # Axes: the state and action, then the evening's cars at the first and second location.
        chances = chance_first[morning_first, :, None] * chance_second[morning_second, None, :]
        rented = rented_first[morning_first, :, None] + rented_second[morning_second, None, :]
        rewards = self.rent * rented - self.move_cost * np.abs(moved).reshape(-1, 1, 1)

        possible = chances > 0
        outcomes = Outcomes(
            offsets=np.append(0, np.cumsum(possible.sum(axis=(1, 2)))),
            next_states=np.flatnonzero(possible) % n_states,
            probabilities=chances[possible],
            rewards=rewards[possible],
            terminated=np.zeros(possible.sum(), dtype=bool),
        )
        start = np.full(n_states, 1 / n_states)
        return MDP(outcomes, len(asked), legal=moved == asked, start=start, time_limit=time_limit)


def _one_day(max_cars: int, requests: float, returns: float) -> tuple[np.ndarray, np.ndarray]:
    """By the cars in the morning and in the evening: the chance, and the mean cars rented."""
    chances = np.zeros((max_cars + 1, max_cars + 1))
    weighted_rentals = np.zeros_like(chances)
    for morning in range(max_cars + 1):
        for rented, chance_rented in enumerate(_capped_poisson(requests, morning)):
            left = morning - rented
            chance = chance_rented * _capped_poisson(returns, max_cars - left)
            chances[morning, left:] += chance
            weighted_rentals[morning, left:] += chance * rented
    return chances, weighted_rentals / np.where(chances > 0, chances, 1)


def _capped_poisson(mean: float, cap: int) -> np.ndarray:
    """The distribution of min(X, cap) for a Poisson X: the last entry holds the whole tail."""
    # scipy.stats.poisson gives the same, but is slow to import and to call.
    below = np.arange(cap)
    tail = gammainc(cap, mean) if cap else 1.0
    return np.append(np.exp(xlogy(below, mean) - mean - gammaln(below + 1)), tail)


def _two_means(name: str, means: object) -> tuple[float, float]:
    if not (isinstance(means, list | tuple | np.ndarray) and len(means) == 2):
        raise ValueError(f"{name} needs a mean for each location, such as [3, 4], not {means!r}.")
    return number(name, means[0], 0), number(name, means[1], 0)
