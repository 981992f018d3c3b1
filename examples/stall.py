"""An environment in plain code, which `make demo` solves exactly."""

import gymnasium as gym


class Stall(gym.Env):
    """Each morning, buy up to three crates of mangoes. There is room for five."""

    observation_space, action_space = gym.spaces.Discrete(6), gym.spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.crates = 0
        return self.crates, {}

    def step(self, bought):
        on_sale = min(self.crates + bought, 5)
        sold = min(on_sale, self.np_random.poisson(2))
        self.crates = on_sale - sold
        return self.crates, 5 * sold - 2 * bought - self.crates, False, False, {}
