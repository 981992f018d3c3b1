"""Baird's counterexample."""

import numpy as np

from kancil.envs.tabular import TabularEnv, listed_model

DASHED, SOLID = 0, 1
LOWER = 6


class BairdEnv(TabularEnv):
    """`kancil/Baird-v0`: where off-policy TD on features diverges (Sutton and Barto, 11.2).

    Observation: one of the six upper states, 0 to 5, or the lower one, 6. Any may be the first.

    Action: 0, "dashed", leads to any upper state. 1, "solid", leads to the lower one.

    Reward: always 0, and so is every true value. It never ends.

    `example` has the book's features, first weights and two policies, as settings for a prediction
    agent: `make("td", env, **env.unwrapped.example)`.
    """

    action_names = ("Dashed", "Solid")

    def __init__(self, render_mode: str | None = None) -> None:
        def outcomes_of(_: int, action: int) -> list[tuple[float, int, float, bool]]:
            targets = [LOWER] if action == SOLID else range(LOWER)
            return [(1 / len(targets), state, 0, False) for state in targets]

        start = dict.fromkeys(range(LOWER + 1), 1)
        super().__init__(listed_model(LOWER + 1, 2, outcomes_of, start), render_mode)

    @property
    def example(self) -> dict[str, np.ndarray]:
        features = np.column_stack([2 * np.eye(7), np.ones(7)])
        features[LOWER, 6:] = 1, 2
        return {
            "features": features,
            "initial_weights": np.array([1.0, 1, 1, 1, 1, 1, 10, 1]),
            "policy": np.full(7, SOLID),
            "behaviour": np.tile([6 / 7, 1 / 7], (7, 1)),
        }
