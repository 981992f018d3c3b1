"""From a `features=` argument to features that are ready to use."""

from dataclasses import fields
from typing import Any

import numpy as np

from kancil.agents.estimators import estimator_for
from kancil.agents.features.base import Overlapping, Partition
from kancil.agents.features.grids import Binning, Bins, TileCoding, Tiles, with_ranges
from kancil.agents.features.numbering import number_states
from kancil.agents.features.warm_up import warm_up
from kancil.agents.spaces import count_observations
from kancil.checks import one_of
from kancil.components import COMPONENTS, names_for
from kancil.planning import MDP

GRIDS: dict[str, Any] = {"bins": Bins, "tiles": Tiles}
# Past this many observations, a row for each would take too long to fill.
LARGEST_USUAL_TABLE = 1_000_000


def make_features(
    features: Any, env: Any, mdp: MDP | None, rng: np.random.Generator, may_overlap: bool = True
) -> Partition | Overlapping:
    """`features` is None, a name, Bins, Tiles, their fields as a dictionary, or an estimator."""
    space = env.observation_space
    if features is None:
        is_discrete = hasattr(space, "n") and not space.shape
        if mdp or is_discrete or count_observations(space) <= LARGEST_USUAL_TABLE:
            return number_states(env, mdp)
        features = "tiles" if may_overlap else "bins"
    if isinstance(features, str):
        features = {"kind": features}
    kind = features.get("kind") if isinstance(features, dict) else None
    if isinstance(features, dict) and kind not in ("estimator", *COMPONENTS):
        one_of("kind of features", kind, [*GRIDS, *names_for("features")])
        features = _from_fields(**features)
    if isinstance(features, Bins | Tiles):
        ranged = with_ranges(features, space, lambda: warm_up(env, rng))
        return Binning(ranged, space) if isinstance(ranged, Bins) else TileCoding(ranged, space)

    from kancil.agents.features.estimators import Clusters, Transformed, fit_estimator

    if kind != "estimator":  # otherwise it comes fitted, from a saved agent
        features = fit_estimator(estimator_for(features, "features", rng), warm_up(env, rng))
    return (Clusters if features["method"] == "predict" else Transformed)(features, space)


def _from_fields(kind: str, **settings: Any) -> Any:
    grid = GRIDS[kind]
    for name in settings:
        one_of(f"setting of {kind}", name, [each.name for each in fields(grid) if each.init])
    return grid(**settings)
