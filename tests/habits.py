"""Small environments with the habits of those that people write. Optima are at gamma 0.99."""

import random

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from kancil.envs.tabular import TabularEnv
from kancil.planning import MDP

FOUR_STEPS = -(1 - 0.99**4) / 0.01


class Path(gym.Env):
    """Five cells in a row, and -1 a step until the last. Action 1 goes on, and 0 goes back."""

    def __init__(self):
        self.observation_space, self.action_space = Discrete(5), Discrete(2)

    def shown(self):
        return self.place, {}

    def goes_on(self, action):
        return action == 1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        return self.shown()

    def step(self, action):
        self.place = max(0, self.place + (1 if self.goes_on(action) else -1))
        observation, info = self.shown()
        return observation, -1.0, self.place == 4, False, info


# Each of these does the opposite with chance 0.3.


class NumpyPath(Path):
    def goes_on(self, action):
        return (action == 1) != (np.random.rand() < 0.3)  # noqa: NPY002


class StandardLibraryPath(Path):
    def goes_on(self, action):
        return random.choices([action, 1 - action], weights=[7, 3])[0] == 1


class OwnGeneratorPath(Path):
    def __init__(self):
        super().__init__()
        self.rng = np.random.default_rng()

    def goes_on(self, action):
        return self.rng.choice([action, 1 - action], p=[0.7, 0.3]) == 1


class SpacePath(Path):
    def goes_on(self, action):
        return (self.action_space.sample() if self.np_random.random() < 0.6 else action) == 1


class NewGeneratorPath(Path):
    def goes_on(self, action):
        return (action == 1) != (np.random.default_rng().random() < 0.3)


SLIPPERY = [NumpyPath, StandardLibraryPath, OwnGeneratorPath, SpacePath, NewGeneratorPath]


class MaskByMethod(Path):
    """Has a third action, which is legal only in odd cells, and forbids leaving by the start."""

    def __init__(self):
        super().__init__()
        self.action_space = Discrete(3)

    def legal(self):
        return np.array([self.place > 0, True, self.place % 2], np.int8)

    def action_masks(self):
        return self.legal()

    def goes_on(self, action):
        if not self.legal()[action]:
            raise RuntimeError("illegal move")
        return action == 1


class MaskInInfo(MaskByMethod):
    action_masks = None

    def shown(self):
        return self.place, {"action_mask": self.legal()}


class MaskInObservation(MaskInInfo):
    def __init__(self):
        super().__init__()
        self.observation_space = Dict(observation=Discrete(5), action_mask=MultiBinary(3))

    def shown(self):
        return {"observation": self.place, "action_mask": self.legal()}, {}


class MaskWithBox(MaskInInfo):
    def __init__(self):
        super().__init__()
        self.observation_space = Box(0, 4, (1,))

    def shown(self):
        return np.array([self.place], np.float32), {"action_mask": self.legal()}


class Machines(gym.Env):
    """Machine k pays k, and the one that was just used is busy. Only the mask shows which."""

    observation_space, action_space = Discrete(1), Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.busy = int(self.np_random.integers(3))
        return 0, {"action_mask": np.arange(3) != self.busy}

    def step(self, action):
        if action == self.busy:
            raise RuntimeError("illegal move")
        self.busy = int(action)
        return 0, float(action), False, False, {"action_mask": np.arange(3) != self.busy}


class Dials(Path):
    """Goes on only for one setting of two dials. The first dial's 0 is illegal at the start."""

    def __init__(self, space=None):
        super().__init__()
        self.action_space = space or MultiDiscrete([2, 3])

    def goes_on(self, action):
        assert action in self.action_space
        return tuple(int(part) for part in action) == (1, 1)


class MaskedDials(Dials):
    def action_masks(self):
        return np.array([self.place > 0, True, True, True, self.place > 1])

    def goes_on(self, action):
        if not self.action_masks()[[action[0], 2 + action[1]]].all():
            raise RuntimeError("illegal move")
        return super().goes_on(action)


COMPOUND_ACTIONS = [
    MultiDiscrete([2, 3]),
    MultiBinary(2),
    Tuple([Discrete(2), Discrete(2, start=1)]),
]


class Seen(TabularEnv):
    """Two moves that pay 1 each for the action `right[state]`, shown through `show`."""

    def __init__(self, show, space=None, right=(0, 1)):
        onward = [[0, 1, 0], [0, 0, 1], [0, 0, 1]]
        rewards = [*np.eye(2)[list(right)], [0, 0]]
        super().__init__(MDP.from_arrays([onward, onward], rewards, start=[1, 0, 0]))
        self.show, self.observation_space = show, space or Discrete(3)

    def observe(self, state):
        return self.show(state)


class Robot:
    def __init__(self, cell):
        self.cell = cell

    def go(self, direction):
        self.cell += [(-1, 0), (0, 1), (1, 0), (0, -1)][direction]
        np.clip(self.cell, 0, 4, out=self.cell)


class Fetch(gym.Env):
    """A nested object, an array changed in place, and a rejection loop. Optimum 0.976948."""

    action_space = Discrete(4)
    observation_space = Dict(robot=Box(0, 4, (2,), int), parcel=Box(0, 4, (2,), int))

    def shown(self):
        return {"robot": self.robot.cell, "parcel": self.parcel}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.robot = Robot(self.np_random.integers(0, 5, size=2))
        self.parcel = self.robot.cell
        while np.array_equal(self.parcel, self.robot.cell):
            self.parcel = self.np_random.integers(0, 5, size=2)
        return self.shown(), {}

    def step(self, action):
        self.robot.go(action)
        has_it = bool(np.array_equal(self.robot.cell, self.parcel))
        return self.shown(), float(has_it), has_it, False, {}


class Shop(gym.Env):
    """Order up to ten items a day, for Poisson demand. It never ends. Optimum 515.023961."""

    observation_space, action_space = Discrete(21), Discrete(11)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shelf = 0
        return 0, {}

    def step(self, order):
        offered = min(20, self.shelf + order)
        sales = min(offered, self.np_random.poisson(4))
        self.shelf = int(offered - sales)
        costs = order + 4 * (order > 0) + 0.2 * self.shelf
        return self.shelf, 3.0 * sales - costs, False, False, {}


class Endless(Path):
    """Each step pays a little more than the last, for ever."""

    def step(self, action):
        self.place += 1
        return 0, float(self.place), False, False, {}


class Television(Path):
    def __init__(self):
        super().__init__()
        self.observation_space = Box(0, 255, (210, 160, 3), np.uint8)

    def shown(self):
        return np.full((210, 160, 3), self.place, np.uint8), {}
