"""The finished model must agree with real, seeded play of the untouched code."""

import functools
import math
import operator
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

import gymnasium as gym
import numpy as np

from kancil.inspection.actions import Actions
from kancil.inspection.masks import by_action
from kancil.inspection.rollout import Move, random_moves
from kancil.inspection.spaces import key_of
from kancil.models.builder.sandbox.sandbox import Sandbox
from kancil.models.builder.state.objects import ObjectGraph
from kancil.models.builder.stops import GiveUp
from kancil.models.observations import Observations
from kancil.models.outcomes import ModelArrays

LONGEST_EPISODE, FEWEST_MOVES, MOST_MOVES = 200, 200, 3_000
# A true model fails one comparison of frequencies with at most this chance.
FALSE_ALARM = 1e-12
# A generator of the user's with the same seed, such as 0 or 1, would draw in step with these.
SEED, ACTION_SEED = 738_205_461, 194_867_023

Belief = dict[int, float]  # the states that play may be in, with their chances


def validate(
    env: gym.Env,
    arrays: ModelArrays,
    observations: Observations,
    limit: int | None,
    sandbox: Sandbox,
) -> None:
    """Give up if it does not. `env` is a copy. A model that took more calls gets more play."""
    moves = int(min(max(sandbox.calls / 20, FEWEST_MOVES), MOST_MOVES))
    play = random_moves(env, SEED, ACTION_SEED, LONGEST_EPISODE)
    with real_play(env), play as endless, sandbox.outside.running():
        mismatch = _mismatch(env, arrays, observations, limit, islice(endless, moves))
    if mismatch:
        raise GiveUp(mismatch)


@contextmanager
def real_play(env: gym.Env) -> Iterator[None]:
    """A copy shares the user's globals and classes, which must be left as they were."""
    graph = ObjectGraph(env)
    try:
        yield
    except Exception as error:
        raise GiveUp(f"real play raised {error!r}") from None
    finally:
        graph.restore()
        graph.restore_generators()


def _mismatch(
    env: gym.Env,
    arrays: ModelArrays,
    observations: Observations,
    limit: int | None,
    moves: Iterator[Move],
) -> str | None:
    """How random play contradicts the model, or None if it does not."""
    model, actions = BeliefFilter(arrays, observations), Actions(env.action_space)
    space = env.observation_space
    aliases = {key_of(space, each): key_of(space, listed) for each, listed in observations.variants}
    tries: Counter[int] = Counter()  # of each belief and action, by their hash
    events: dict[int, list] = {}  # of each signal there: its situation, its chance and its count
    belief: Belief = {}
    length = 0
    for move in moves:
        key = key_of(space, move.observed.observation)
        key = aliases.get(key, key)
        if move.action is None:
            situation, length, reached = 0, 0, model.starts.get(key, {})
        else:
            action, length = actions.number_of(move.action), length + 1
            situation = hash((*belief.items(), action))
            reached = model.after(belief, action, key, move.reward, move.terminated)
        tries[situation] += 1
        event = hash((situation, key, repr(move.reward), move.terminated))
        events.setdefault(event, [situation, sum(reached.values()), 0])[2] += 1
        if not move.terminated:
            mask = move.observed.mask
            legal = None if mask is None else by_action(actions, mask)
            reached = model.agreeing(reached, legal, move.truncated, length == limit)
        if not reached:
            return f"real play gave {_described(move)}, which exploring had not found"
        total = sum(reached.values())
        belief = {state: chance / total for state, chance in reached.items()}
    if any(_is_too_frequent(count, tries[at], chance) for at, chance, count in events.values()):
        return "real play gave some outcomes more often than exploring had found"
    return None


class BeliefFilter:
    """Which states of a model play may be in, given what it has shown."""

    def __init__(self, arrays: ModelArrays, observations: Observations) -> None:
        self._arrays, self._key = arrays, functools.cache(observations.key)
        self.starts: dict[bytes, Belief] = defaultdict(dict)  # by the key of their observation
        assert arrays.start is not None
        for state in np.flatnonzero(arrays.start).tolist():
            self.starts[self._key(state)][state] = float(arrays.start[state])

    def after(self, belief: Belief, action: int, key: bytes, reward: float, ends: bool) -> Belief:
        """The chance of coming to each state, and of showing this observation and reward."""
        reached: Belief = defaultdict(float)
        offsets, *columns = self._arrays.outcomes
        noise, error = self._arrays.noise, self._arrays.reward_error
        for state, weight in belief.items():
            row = state * self._arrays.n_actions + action
            part = (column[offsets[row] : offsets[row + 1]].tolist() for column in columns)
            for index, (after, chance, paid, terminated) in enumerate(
                zip(*part, strict=True), offsets[row]
            ):
                is_paid = abs(paid - reward) <= error or (noise and noise.kinds[index])
                if is_paid and terminated == ends and self._key(after) == key:
                    reached[after] += weight * chance
        return reached

    def agreeing(
        self, states: Belief, legal: np.ndarray | None, truncated: bool, is_at_limit: bool
    ) -> Belief:
        """Those of the states whose legal actions and truncation are the ones that play showed."""
        offsets, n_actions = self._arrays.outcomes.offsets, self._arrays.n_actions
        shown = [True] * n_actions if legal is None else legal.tolist()

        def agrees(state: int) -> bool:
            own = offsets[state * n_actions : (state + 1) * n_actions + 1].tolist()
            if own[0] == own[-1]:  # the model cuts episodes off here
                return truncated
            return truncated == is_at_limit and list(map(operator.lt, own, own[1:])) == shown

        return {state: chance for state, chance in states.items() if agrees(state)}


def _is_too_frequent(count: int, total: int, chance: float) -> bool:
    """By the Chernoff bound."""
    if (share := count / total) <= chance + 1e-9:
        return False
    surprise = count * math.log(share / chance)
    if count < total:
        surprise += (total - count) * math.log((1 - share) / (1 - chance))
    return surprise > -math.log(FALSE_ALARM)


def _described(move: Move) -> str:
    cause = (
        "from `reset`"
        if move.action is None
        else f"and the reward {move.reward:g} for action {move.action}"
    )
    return " ".join(f"the observation {move.observed.observation!r} {cause}".split())[:200]
