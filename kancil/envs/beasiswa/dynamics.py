"""An intake of applicants as plain functions, for the compiled loop.

The state holds the decisions made and the awards left; and then, for each place in the queue,
the applicant's row, a uniform draw that settles the outcome, and the decision. So it holds no
outcome and no feature, and may be saved with an agent.
"""

from typing import NamedTuple

import numpy as np

from kancil.jit import allocating

DONE, AWARDS_LEFT, QUEUE = range(3)


class Applicants(NamedTuple):
    pool: np.ndarray
    chances: np.ndarray
    quota: int  # 0 for none
    may_repeat: bool


@allocating
def line_up(state: np.ndarray, applicants: Applicants, rng: np.random.Generator) -> None:
    """Makes the same draws as `BeasiswaEnv.reset`, without `rng.shuffle`: that compiles slowly."""
    n = len(applicants.pool)
    state[DONE], state[AWARDS_LEFT] = 0, applicants.quota if applicants.quota else n
    for i in range(n):
        state[QUEUE + i] = rng.integers(0, n) if applicants.may_repeat else i
    queue, last, bits = state[QUEUE:], 0 if applicants.may_repeat else n - 1, 2**32 - 1
    while last > 0:  # Fisher and Yates's shuffle, which needs at least `last` more draws
        for draw in rng.integers(0, 2**32, last):
            while bits // 2 >= last:
                bits //= 2
            other = draw & bits
            if other <= last:
                queue[last], queue[other] = queue[other], queue[last]
                last -= 1
    for i in range(n):
        state[QUEUE + n + i] = rng.random()


def decide(
    state: np.ndarray, action: int, applicants: Applicants, rng: np.random.Generator
) -> tuple[float, bool]:
    n = len(applicants.pool)
    place, reward = _index(state[DONE], n), 0.0
    if action:
        chance = applicants.chances[_index(state[QUEUE + place], n)]
        reward = 1.0 if state[QUEUE + n + place] < chance else -1.0
        state[AWARDS_LEFT] -= 1
    state[QUEUE + 2 * n + place], state[DONE] = action, place + 1
    return reward, is_over(state, n)


def is_over(state: np.ndarray, n: int) -> bool:
    return float(state[DONE]) >= n or float(state[AWARDS_LEFT]) <= 0


def row_shown(state: np.ndarray, n: int, ended: bool) -> int:
    """The row of the applicant on show. After the last decision it is still the last one."""
    return _index(state[QUEUE + _index(int(state[DONE]) - ended, n)], n)


def show(state: np.ndarray, applicants: Applicants, seen: np.ndarray) -> None:
    n, width = applicants.pool.shape
    row = row_shown(state, n, is_over(state, n))
    for i in range(width):
        seen[i] = applicants.pool[row, i]
    if applicants.quota:
        seen[width], seen[width + 1] = state[AWARDS_LEFT], n - state[DONE]


def _index(number: float, n: int) -> int:
    """Compiled code does not check bounds, and a state may come from a damaged file."""
    index = int(number)
    return index if 0 <= index < n else 0 if index < 0 else n - 1
