"""Synthetic environments that can be made as large as those of a thesis."""

import math
import random
from collections import deque

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete


class Perishable(gym.Env):
    """Up to ten units are ordered each day. They take `lead` days to come, and keep for `life`."""

    def __init__(self, life=3, lead=1):
        self.life, self.places = life, life + lead - 1
        self.observation_space, self.action_space = MultiDiscrete([11] * self.places), Discrete(11)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.units = np.zeros(self.places, dtype=np.int64)  # the oldest first
        return self.units.copy(), {}

    def step(self, order):
        wanted, shelf = self.np_random.poisson(4.0), self.units[: self.life].copy()
        for age in range(self.life):
            taken = min(shelf[age], wanted)
            shelf[age] -= taken
            wanted -= taken
        spoiled, kept = shelf[0], shelf[1:]
        self.units = np.concatenate([kept, self.units[self.life :], [order]]).astype(np.int64)
        cost = 3 * order + kept.sum() + 5.0 * wanted + 7 * spoiled
        info = {"stockout": wanted > 0, "waste": int(spoiled)}
        return self.units.copy(), -float(cost), False, False, info


class Queues(gym.Env):
    """A customer pays 5 to join the queue that the action names. The last action refuses them."""

    def __init__(self, queues=3, room=30):
        speeds = np.array([1.2, *(np.linspace(1.0, 1.8, queues) / queues)])  # arrivals first
        self.chances, self.room = speeds / speeds.sum(), room
        self.observation_space = MultiDiscrete([room + 1] * queues)
        self.action_space = Discrete(queues + 1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.lengths = np.zeros(self.observation_space.shape, dtype=np.int64)
        return self.lengths.copy(), {}

    def step(self, queue):
        cost, fee = 0.1 * self.lengths.sum(), 0
        served = self.np_random.choice(len(self.chances), p=self.chances) - 1
        if served >= 0:
            self.lengths[served] = max(self.lengths[served] - 1, 0)
        elif queue < len(self.lengths) and self.lengths[queue] < self.room:
            self.lengths[queue] += 1
            fee = 5
        return self.lengths.copy(), float(fee - cost), False, False, {}


class Inventory(gym.Env):
    """Twelve periods of Poisson demand. The clock is not observed."""

    observation_space = action_space = Discrete(21)

    def __init__(self, ends_by="truncated"):
        self.ends_by = ends_by

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.stock = self.period = 0
        return 0, {}

    def step(self, order):
        on_hand, demand = min(self.stock + order, 20), self.np_random.poisson(4)
        self.stock, lost = max(on_hand - demand, 0), max(demand - on_hand, 0)
        self.period += 1
        cost = 10 * (order > 0) + order + 0.5 * self.stock + 8 * lost
        over = self.period >= 12
        terminated = over and self.ends_by == "terminated"
        return self.stock, -float(cost), terminated, over and not terminated, {}


class Grid(gym.Env):
    """From one corner of an open square to the other, for -1 a step."""

    def __init__(self, side=1000):
        self.last = side - 1
        self.observation_space, self.action_space = MultiDiscrete([side, side]), Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.y = 0
        return np.array([0, 0]), {}

    def step(self, action):
        dx, dy = ((1, 0), (0, 1), (-1, 0), (0, -1))[action]
        self.x = min(self.last, max(0, self.x + dx))
        self.y = min(self.last, max(0, self.y + dy))
        return np.array([self.x, self.y]), -1.0, self.x == self.y == self.last, False, {}


class Rental(gym.Env):
    """Jack's car rental, example 4.2 of Sutton and Barto, with its four draws."""

    def __init__(self, room=20, most_moved=5):
        self.room, self.most_moved = room, most_moved
        self.observation_space = MultiDiscrete([room + 1, room + 1])
        self.action_space = Discrete(2 * most_moved + 1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cars = [0, 0]
        return np.array(self.cars), {}

    def step(self, action):
        moved = max(-self.cars[1], min(self.cars[0], action - self.most_moved))
        earned = -2 * abs(moved)
        for place, (change, asked, returned) in enumerate([(-moved, 3, 3), (moved, 4, 2)]):
            cars = min(self.cars[place] + change, self.room)
            rented = min(cars, self.np_random.poisson(asked))
            earned += 10 * rented
            self.cars[place] = min(cars - rented + self.np_random.poisson(returned), self.room)
        return np.array(self.cars), float(earned), False, False, {}


class Pipeline(gym.Env):
    """Lost sales with a lead time. The orders on their way wait in a deque."""

    def __init__(self, lead=3, most=8):
        self.lead, self.most = lead, most
        self.observation_space = MultiDiscrete([31] + [most + 1] * lead)
        self.action_space = Discrete(most + 1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.stock, self.coming = 0, deque([0] * self.lead)
        return np.array([self.stock, *self.coming]), {}

    def step(self, order):
        self.coming.append(int(order))
        self.stock = min(30, self.stock + self.coming.popleft())
        wanted = self.np_random.binomial(8, 0.5)
        lost, self.stock = max(0, wanted - self.stock), max(0, self.stock - wanted)
        return np.array([self.stock, *self.coming]), -4.0 * lost - self.stock, False, False, {}


class Workshop(gym.Env):
    """Machines wear out, and one a day can be mended. They are kept in a dict, by name."""

    def __init__(self, machines=5, worst=7):
        self.names, self.worst = "abcdefgh"[:machines], worst
        self.observation_space = MultiDiscrete([worst + 1] * machines)
        self.action_space = Discrete(machines + 1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.wear = dict.fromkeys(self.names, 0)
        return np.array(list(self.wear.values())), {}

    def wears(self, name):
        return self.wear[name] < self.worst and random.random() < 0.1 + 0.05 * self.wear[name]

    def step(self, action):
        cost = sum(level**2 for level in self.wear.values()) / 10
        for number, name in enumerate(self.names):
            if action == number:
                self.wear[name], cost = 0, cost + 3 + number
            elif self.wears(name):
                self.wear[name] += 1
        return np.array(list(self.wear.values())), -cost, False, False, {}


class Reservoirs(gym.Env):
    """Two dams, one above the other, in small NumPy types, with prices from a table."""

    PRICES = np.array([1.0, 1.5, 3.0, 2.0], dtype=np.float32)

    def __init__(self, size=100):
        self.size = size
        self.observation_space = MultiDiscrete([size + 1, size + 1, 4])
        self.action_space = MultiDiscrete([4, 4])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.water, self.season = np.zeros(2, dtype=np.int16), 0
        return np.append(self.water, self.season), {}

    def step(self, action):
        released = np.minimum(self.water, action)
        inflow = np.array([self.np_random.integers(0, 4), released[0]])
        self.water = np.clip(self.water - released + inflow, 0, self.size).astype(np.int16)
        earned = self.PRICES[self.season] * np.sqrt(released.sum())
        self.season = (self.season + 1) % 4
        return np.append(self.water, self.season), float(earned), False, False, {}


class Savings(gym.Env):
    """Spend a share of one's wealth. The rest earns interest, and is rounded."""

    def __init__(self, richest=5000):
        self.richest = richest
        self.observation_space, self.action_space = MultiDiscrete([richest + 1, 2]), Discrete(20)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.wealth, self.has_work = 10, True
        return np.array([self.wealth, self.has_work]), {}

    def step(self, action):
        spent = self.wealth * (action + 1) // 20
        if self.np_random.random() < (0.1 if self.has_work else 0.4):
            self.has_work = not self.has_work
        wage = self.np_random.choice([10, 25, 60]) if self.has_work else 2
        self.wealth = int(min(self.richest, round((self.wealth - spent) * 1.07) + wage))
        return np.array([self.wealth, self.has_work]), math.log(1 + spent), False, False, {}


class Chase(gym.Env):
    """Catch a mouse that moves at random. Places are tuples, and some are walls."""

    MOVES = {0: (0, 1), 1: (1, 0), 2: (0, -1), 3: (-1, 0)}  # noqa: RUF012

    def __init__(self, side=16):
        self.side, self.walls = side, {(side // 2, y) for y in range(1, side - 1)}
        self.observation_space, self.action_space = MultiDiscrete([side] * 4), Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cat, self.mouse = (0, 0), (self.side - 1, self.side - 1)
        return np.array(self.cat + self.mouse), {}

    def moved(self, place, direction):
        dx, dy = self.MOVES[direction]
        x, y = place[0] + dx, place[1] + dy
        is_free = 0 <= x < self.side and 0 <= y < self.side and (x, y) not in self.walls
        return (x, y) if is_free else place

    def step(self, action):
        self.cat = self.moved(self.cat, int(action))
        if self.cat != self.mouse:
            self.mouse = self.moved(self.mouse, int(self.np_random.integers(4)))
        return np.array(self.cat + self.mouse), -1.0, self.cat == self.mouse, False, {}
