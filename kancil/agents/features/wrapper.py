"""The agents' features as a Gymnasium observation wrapper."""

from typing import Any

import gymnasium as gym
import numpy as np

from kancil.agents.features.base import Partition
from kancil.agents.features.choice import make_features
from kancil.agents.features.grids import TileCoding


class FeatureObservation(gym.ObservationWrapper, gym.utils.RecordConstructorArgs):
    """Observations become Discrete (bins, clusters) or a dense vector (tiles, transformers).

    `features` is what the agents' argument of that name takes; `seed` seeds the warm-up.
    """

    def __init__(self, env: gym.Env, features: Any = None, seed: int | None = 0) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, features=features, seed=seed)
        gym.ObservationWrapper.__init__(self, env)
        self.features = made = make_features(features, env, None, np.random.default_rng(seed))
        if isinstance(made, Partition):
            self.observation_space = gym.spaces.Discrete(made.n_states)
        else:
            low, high = (0, 1) if isinstance(made, TileCoding) else (-np.inf, np.inf)
            self.observation_space = gym.spaces.Box(low, high, (made.n_features,), np.float32)

    def observation(self, observation: Any) -> Any:
        if isinstance(self.features, Partition):
            return self.features.state(observation)
        indices, amounts = self.features.encode(observation)
        vector = np.zeros(self.features.n_features, dtype=np.float32)
        vector[indices[0]] = amounts[0]
        return vector
