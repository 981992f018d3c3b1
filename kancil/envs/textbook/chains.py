"""Problems whose states lie in a row."""

from collections.abc import Iterator

import gymnasium as gym

from kancil.checks import number, whole_number
from kancil.envs.tabular import TabularEnv, listed_model

LEFT, RIGHT = 0, 1
MOST_OUTCOMES = 2_000_000
Outcome = tuple[float, int, float, bool]


class RandomWalkEnv(TabularEnv):
    """`kancil/RandomWalk-v0`: a walk to predict (Sutton and Barto, examples 6.2, 7.1 and 9.1).

    Observation: the state, from 1 to `states`, starting in the middle. 0 and `states` + 1 are the
    two ends.

    Action: there is only one. It moves left or right, equally likely, by 1 to `jump` states.

    Reward: +1 at the right end, and `left_reward` at the left. Gamma is 1 by default.

    Args:
        states: how many. The book has 5, 19 and 1,000.
        left_reward: by default 0 for five states, and otherwise -1, as in the book.
        jump: by default 100 for 1,000 states, and otherwise 1.
    """

    default_gamma = 1.0
    action_names = ("Walk",)

    def __init__(
        self,
        states: int = 5,
        left_reward: float | None = None,
        jump: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        n = whole_number("states", states, 1, MOST_OUTCOMES // 2)
        far = (100 if n == 1000 else 1) if jump is None else jump
        far = whole_number("jump", far, 1, MOST_OUTCOMES // (2 * n))
        left = (0 if n == 5 else -1) if left_reward is None else number("left_reward", left_reward)

        def outcomes_of(state: int, _: int) -> Iterator[Outcome]:
            for move in [*range(-far, 0), *range(1, far + 1)] if 1 <= state <= n else []:
                after = min(max(state + move, 0), n + 1)
                yield 0.5 / far, after, left if after == 0 else after > n, after in (0, n + 1)

        super().__init__(listed_model(n + 2, 1, outcomes_of, {(n + 1) // 2: 1}), render_mode)


class RiverSwimEnv(TabularEnv):
    """`kancil/RiverSwim-v0`: a large reward lies upstream (Strehl and Littman, 2008).

    Observation: the place in the river, from 0, where the swimmer starts.

    Action: 0 swims left, and always works. 1 swims right, against the current: it gets on with
    chance 0.35, stays with 0.6 and slips back with 0.05. From the first state it gets on with 0.6.
    In the last it stays with 0.6, and otherwise slips back.

    Reward: 0.005 for swimming left in the first state, and 1 for swimming right in the last.

    Ending: never.

    Args:
        states: the length of the river.
    """

    action_names = ("Left", "Right")

    def __init__(self, states: int = 6, render_mode: str | None = None) -> None:
        last = whole_number("states", states, 2, MOST_OUTCOMES // 4) - 1

        def outcomes_of(state: int, action: int) -> list[Outcome]:
            if action == LEFT:
                return [(1, max(state - 1, 0), 0.005 * (state == 0), False)]
            if state == last:
                return [(0.6, state, 1, False), (0.4, state - 1, 1, False)]
            chances = {1: 0.6, 0: 0.4} if state == 0 else {1: 0.35, 0: 0.6, -1: 0.05}
            return [(chance, state + move, 0, False) for move, chance in chances.items()]

        super().__init__(listed_model(last + 1, 2, outcomes_of, {0: 1}), render_mode)


class ShortCorridorEnv(TabularEnv):
    """`kancil/ShortCorridor-v0`: the best policy is random (Sutton and Barto, example 13.1).

    Observation: always 0, as the three cells look alike.

    Action: 0 left, 1 right. In the second cell they are switched.

    Reward: -1 a step. Gamma is 1 by default.

    Ending: beyond the third cell. An episode is truncated after 1,000 steps.
    """

    default_gamma = 1.0
    action_names = ("Left", "Right")

    def __init__(self, render_mode: str | None = None) -> None:
        def outcomes_of(cell: int, action: int) -> list[Outcome]:
            after = max(cell + (1 if (action == RIGHT) != (cell == 1) else -1), 0)
            return [(1, after, -1, after == 3)] if cell < 3 else []

        super().__init__(listed_model(4, 2, outcomes_of, {0: 1}, time_limit=1000), render_mode)
        self.observation_space = gym.spaces.Discrete(1)

    def observe(self, state: int) -> int:
        return 0
