"""From a `features=` argument to features, for an agent or as an observation wrapper."""

import math
from dataclasses import fields
from typing import Any

import gymnasium as gym
import numpy as np

from kancil.agents.features.base import MOST_ROWS, Overlapping, Partition
from kancil.agents.features.fourier import Fourier, FourierBasis
from kancil.agents.features.grids import MOST_COLUMNS, Binning, Bins, TileCoding, Tiles, with_ranges
from kancil.agents.features.matrix import Matrix, is_matrix
from kancil.agents.features.numbering import (
    ROOM_TO_GROW,
    Catalogue,
    can_be_numbered,
    number_observations,
)
from kancil.agents.features.warm_up import warm_up
from kancil.agents.learning.estimators import estimator_for
from kancil.checks import one_of
from kancil.components import COMPONENTS, names_for
from kancil.inspection.contract import Observation
from kancil.inspection.spaces import bounds, count_columns, is_image, is_numeric
from kancil.planning import MDP

GRIDS: dict[str, Any] = {"bins": Bins, "tiles": Tiles, "fourier": Fourier}
_MAKERS: dict[str, Any] = {"bins": Binning, "tiles": TileCoding, "fourier": FourierBasis}


def make_features(
    features: Any, env: gym.Env, mdp: MDP | None, rng: np.random.Generator, tiles: bool = True
) -> Partition | Overlapping:
    """`features` is None, a name, Bins, Tiles, Fourier or their fields, a matrix, or an estimator.

    With None, continuous observations get `tiles`, or else bins.
    """
    space = env.observation_space
    if features is None:
        if mdp or can_be_numbered(space):
            return number_observations(space, mdp)
        if _is_finite(space) and not (is_numeric(space) and _suits_a_grid(space, tiles)):
            return Catalogue(space, [], ROOM_TO_GROW)
        features = "tiles" if tiles else "bins"
    if is_matrix(features):
        return Matrix(features, space, mdp)
    if isinstance(features, str):
        features = {"kind": features}
    kind = features.get("kind") if isinstance(features, dict) else None
    if kind == "listed":  # from a saved agent
        return Catalogue.from_fitted(space, features)
    if isinstance(features, dict) and kind not in ("estimator", *COMPONENTS):
        one_of("kind of features", kind, [*GRIDS, *names_for("features")])
        features = _from_fields(**features)
    if isinstance(features, Bins | Tiles | Fourier):
        ranged = with_ranges(features, space, lambda: warm_up(env, rng))
        return _MAKERS[ranged.kind](ranged, space)

    from kancil.agents.features.estimators import Clusters, Transformed, fit_estimator

    if kind != "estimator":  # otherwise it comes fitted, from a saved agent
        features = fit_estimator(estimator_for(features, "features", rng), warm_up(env, rng))
    return (Clusters if features["method"] == "predict" else Transformed)(features, space)


def _is_finite(space: gym.Space) -> bool:
    """Whether observations can be expected to recur. Pictures cannot."""
    if isinstance(space, gym.spaces.Tuple | gym.spaces.OneOf):
        return all(map(_is_finite, space.spaces))
    if isinstance(space, gym.spaces.Dict):
        return all(map(_is_finite, space.values()))
    if is_numeric(space):
        is_picture = is_image(space) and count_columns(space) > MOST_COLUMNS
        return bool(bounds(space)[2].all()) and not is_picture
    return not isinstance(space, gym.spaces.Graph | gym.spaces.Sequence)


def _suits_a_grid(space: gym.Space, tiles: bool) -> bool:
    columns = count_columns(space)
    return columns <= MOST_COLUMNS if tiles else columns <= math.log2(MOST_ROWS)


def _from_fields(kind: str, **settings: object) -> Any:
    grid = GRIDS[kind]
    for name in settings:
        one_of(f"setting of {kind}", name, [each.name for each in fields(grid) if each.init])
    return grid(**settings)


class FeatureObservation(gym.ObservationWrapper, gym.utils.RecordConstructorArgs):
    """Observations become Discrete (bins, clusters) or a dense vector (tiles, transformers).

    `features` is what the agents' argument of that name takes; `seed` seeds the warm-up.
    """

    def __init__(self, env: gym.Env, features: object = None, seed: int | None = 0) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, features=features, seed=seed)
        gym.ObservationWrapper.__init__(self, env)
        self.features = made = make_features(features, env, None, np.random.default_rng(seed))
        if isinstance(made, Partition):
            self.observation_space = gym.spaces.Discrete(made.n_states)
        else:
            low, high = (0, 1) if isinstance(made, TileCoding) else (-np.inf, np.inf)
            self.observation_space = gym.spaces.Box(low, high, (made.n_features,), np.float32)

    def observation(self, observation: Observation) -> Observation:
        if isinstance(self.features, Partition):
            return self.features.state(observation)
        indices, amounts = self.features.encode(observation)
        vector = np.zeros(self.features.n_features, dtype=np.float32)
        vector[indices[0]] = amounts[0]
        return vector
