"""Testing a stranger's transition table by playing the environment."""

import math
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from kancil.planning.mdp import MDP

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


def find_mismatch(env: Any, mdp: MDP) -> str | None:
    """How random play contradicts the model, or None if it does not."""
    starts = _count_starts(env)
    if mdp.start_known and (found := _contradiction(starts, dict(enumerate(mdp.start)))):
        return f"`reset` gave state {found}"

    rng = np.random.default_rng(1)
    first_state, first_action = int(env.observation_space.start), int(env.action_space.start)
    seen: defaultdict[int, Counter] = defaultdict(Counter)
    state, over = 0, True
    for step in range(STEPS):
        if over or step % LONGEST_EPISODE == 0:
            state = int(env.reset()[0]) - first_state
        if not (0 <= state < mdp.n_states) or mdp.terminal[state]:
            return f"an episode went on in state {state + first_state}, which has no outcomes"
        legal = np.flatnonzero(mdp.legal[state])
        action = int(legal[rng.integers(len(legal))])
        observation, reward, over, truncated, _ = env.step(action + first_action)
        if truncated:
            return "`step` truncates episodes itself (leave that to the TimeLimit wrapper)"
        row, state = state * mdp.n_actions + action, int(observation) - first_state
        seen[row][_outcome(state, reward, over)] += 1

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


def _count_starts(env: Any) -> Counter:
    env.reset(seed=0)
    return Counter(int(env.reset()[0] - env.observation_space.start) for _ in range(RESETS))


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
