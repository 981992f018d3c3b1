"""The gambler and car rental, whose legal actions vary by state."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import poisson

from kancil.envs.textbook.car_rental import CarRentalEnv
from kancil.envs.textbook.gambler import GamblerEnv


def outcomes_of(env, state, action):
    offsets, *columns = env.mdp.outcomes
    row = state * env.mdp.n_actions + action
    return [column[offsets[row] : offsets[row + 1]].tolist() for column in columns]


def test_the_gamblers_mask_and_illegal_stakes():
    env = GamblerEnv(goal=10, capital=7)
    capital, info = env.reset(seed=0)
    assert (capital, info["action_mask"].tolist()) == (7, [0, 1, 1, 1, 0, 0])
    assert outcomes_of(env, 7, 3) == [[10, 4], [0.4, 0.6], [1, 0], [True, False]]
    assert outcomes_of(env, 7, 5) == outcomes_of(env, 7, 3)
    assert outcomes_of(env, 7, 0) == outcomes_of(env, 7, 1)


@pytest.mark.parametrize(("heads", "next_capital"), [(0, 0), (1, 2)])
def test_a_certain_coin(heads, next_capital):
    assert outcomes_of(GamblerEnv(heads, goal=2), 1, 1)[:2] == [[next_capital], [1]]


def test_cars_that_are_not_there_cannot_be_moved():
    env = CarRentalEnv(max_cars=4, max_move=3)
    two_and_one = 2 * 5 + 1
    assert env.mdp.legal[two_and_one].tolist() == [False, False, True, True, True, True, False]
    assert outcomes_of(env, two_and_one, 0) == outcomes_of(env, two_and_one, 2)
    assert outcomes_of(env, two_and_one, 6) == outcomes_of(env, two_and_one, 5)


@pytest.mark.parametrize("returns", [(0.5, 1), (0, 1)])
def test_a_day_of_car_rental_by_enumeration(returns):
    env = CarRentalEnv(2, 1, requests=(1, 0.7), returns=returns, rent=7, move_cost=3)
    chances, weighted_rewards = np.zeros(9), np.zeros(9)
    counts = [enumerate(poisson.pmf(range(13), mean)) for mean in (1, 0.7, *returns)]
    # From (2, 2), moving one car leaves (1, 2): the second location is full.
    for (asked_1, p), (asked_2, q), (back_1, r), (back_2, s) in product(*counts):
        rented_1, rented_2 = min(asked_1, 1), min(asked_2, 2)
        state = min(1 - rented_1 + back_1, 2) * 3 + min(2 - rented_2 + back_2, 2)
        chances[state] += p * q * r * s
        weighted_rewards[state] += p * q * r * s * (7 * (rented_1 + rented_2) - 3)
    states, probabilities, rewards, _ = outcomes_of(env, 8, 2)
    assert states == np.flatnonzero(chances).tolist()
    assert probabilities == pytest.approx(chances[states])
    assert rewards == pytest.approx(weighted_rewards[states] / chances[states])


def test_car_rental_has_a_time_limit():
    assert CarRentalEnv(max_cars=2).mdp.time_limit == 100
    assert CarRentalEnv(max_cars=2, time_limit="none").mdp.time_limit is None


@pytest.mark.parametrize(
    ("env", "name", "value"),
    [
        (GamblerEnv, "heads", 40),
        (GamblerEnv, "goal", 1),
        (GamblerEnv, "goal", 10**6),
        (GamblerEnv, "capital", 100),
        (CarRentalEnv, "max_cars", 1_000),
        (CarRentalEnv, "max_move", -1),
        (CarRentalEnv, "requests", 3),
        (CarRentalEnv, "returns", (3, -2)),
        (CarRentalEnv, "rent", "ten"),
        (CarRentalEnv, "time_limit", 0),
    ],
)
def test_bad_arguments(env, name, value):
    with pytest.raises(ValueError, match=f"^{name} "):
        env(**{name: value})
