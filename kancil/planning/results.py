"""What the planners return."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np


@dataclass(frozen=True, eq=False)
class Solution:
    """Optimal values, and a policy that earns them.

    Attributes:
        values: S, the value of each state.
        q: S×A, the value of each action: -inf if it is illegal, and all 0 in terminal states.
        policy: S action indices.
        error_bound: neither the optimal values nor the policy's own lie further from `values`.
        iterations: the improvement steps taken.
    """

    values: np.ndarray
    q: np.ndarray
    policy: np.ndarray
    error_bound: float
    iterations: int


@dataclass(frozen=True, eq=False)
class Sweep:
    """A planner's state after one pass over the states. Later sweeps leave its arrays alone.

    Attributes:
        policy: S action indices, or S×A probabilities while such a policy is being evaluated.
        change: the largest change to a value, or that acting greedily for a step would make.
        error_bound: infinite until the last sweep.
    """

    phase: Literal["evaluation", "improvement"]
    values: np.ndarray
    q: np.ndarray
    policy: np.ndarray
    change: float
    error_bound: float = math.inf


@dataclass(frozen=True, eq=False)
class Plan:
    """Optimal play over a fixed number of steps.

    Attributes:
        values: (horizon + 1)×S; `values[t]` is what can still be earned after t steps.
        policy: horizon×S; `policy[t]` is what to do after t steps.
    """

    values: np.ndarray
    policy: np.ndarray
