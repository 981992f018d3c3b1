"""Testing a stranger's transition table by playing the environment."""

import math
from collections import Counter, defaultdict
from itertools import islice
from typing import Any

import gymnasium as gym
import numpy as np

from kancil.inspection.contract import Model
from kancil.inspection.playing import Move, random_play

STEPS = 20_000
RESETS = 1_000
LONGEST_EPISODE = 2_000
# A faithful table fails one comparison of frequencies with at most this chance.
FALSE_ALARM = 1e-12


def find_fixed_start(env: Any) -> np.ndarray | None:
    """The start distribution of an environment that always starts in one state."""
    starts = _count_starts(env)
    if len(starts) > 1:
        return None
    return (np.arange(env.observation_space.n) == next(iter(starts))).astype(float)


def find_mismatch(env: Any, mdp: Model) -> str | None:
    """How random play contradicts the model, or None if it does not."""
    starts = _count_starts(env)
    if mdp.start_known and (found := _contradiction(starts, dict(enumerate(mdp.start)))):
        return f"`reset` gave state {found}"

    seen: defaultdict[int, Counter] = defaultdict(Counter)
    state = 0
    with random_play(env, 0, 1, LONGEST_EPISODE) as endless:
        moves = list(islice(endless, STEPS))
    for move in moves:
        if move.sight.mask is not None:
            return "it has an action mask"
        if move.truncated:
            return "`step` truncates episodes itself (leave that to the TimeLimit wrapper)"
        if move.action is not None:
            row = state * mdp.n_actions + int(move.action - env.action_space.start)
            seen[row][_outcome(_state(env, move), move.reward, move.terminated)] += 1
        state = _state(env, move)
        if not move.terminated and (not (0 <= state < mdp.n_states) or mdp.terminal[state]):
            return f"an episode went on in state {move.sight.observation}, which has no outcomes"

    offsets, next_states, probabilities, rewards, terminated = mdp.outcomes
    for row, counts in seen.items():
        expected: defaultdict[Any, float] = defaultdict(float)
        for i in range(offsets[row], offsets[row + 1]):
            expected[_outcome(next_states[i], rewards[i], terminated[i])] += probabilities[i]
        if found := _contradiction(counts, expected):
            state, action = divmod(row, mdp.n_actions)
            return f"action {action} in state {state} gave (state, reward, terminated) = {found}"
    return None


def _outcome(state: Any, reward: Any, terminated: Any) -> tuple[int, float, bool]:
    return int(state), float(np.float32(reward)), bool(terminated)


def _state(env: Any, move: Move) -> int:
    return int(move.sight.observation - env.observation_space.start)


def _count_starts(env: gym.Env) -> Counter:
    with random_play(env, 0, 0, longest_episode=1) as moves:
        return Counter(_state(env, move) for move in islice(moves, 0, 2 * RESETS, 2))


def _contradiction(counts: Counter, expected: dict[Any, float]) -> str | None:
    """An outcome that is impossible, or too frequent by the Chernoff bound."""
    total = counts.total()
    for outcome, count in counts.items():
        chance, share = expected.get(outcome, 0.0), count / total
        if share <= chance + 1e-9:
            continue
        surprise = count * math.log(share / chance) if chance else math.inf
        if count < total:
            surprise += (total - count) * math.log((1 - share) / (1 - chance))
        if surprise > -math.log(FALSE_ALARM):
            return f"{outcome} {count} times in {total}, where the table's chance is {chance:.3g}"
    return None
