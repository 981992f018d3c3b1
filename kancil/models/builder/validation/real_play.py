"""The finished model must agree with real, seeded play of the untouched code."""

import functools
import math
import operator
import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

import gymnasium as gym
import numpy as np

from kancil.inspection.actions import Actions
from kancil.inspection.masks import by_action
from kancil.inspection.rollout import Move, Session, random_moves
from kancil.inspection.spaces import key_of
from kancil.models.builder.sandbox.sandbox import Sandbox
from kancil.models.builder.state.objects import ObjectGraph
from kancil.models.builder.stops import GiveUp
from kancil.models.observations import Observations
from kancil.models.outcomes import ModelArrays

LONGEST_EPISODE, FEWEST_MOVES, MOST_MOVES = 200, 200, 3_000
PATIENCE = 10  # moves of deep play that come no deeper
# A true model fails one comparison of frequencies with at most this chance.
FALSE_ALARM = 1e-12
# A generator of the user's with the same seed, such as 0 or 1, would draw in step with these.
SEED, ACTION_SEED = 738_205_461, 194_867_023

Belief = dict[int, float]  # the states that play may be in, with their chances


def validate(env: gym.Env, referee: "Referee", order: np.ndarray, sandbox: Sandbox) -> None:
    """Give up if it does not. `env` is a copy. A model that took more calls gets more play."""
    count = int(min(max(sandbox.calls / 20, FEWEST_MOVES), MOST_MOVES))
    with real_play(env):
        play = random_moves(env, SEED, ACTION_SEED, LONGEST_EPISODE)
        with play as moves, sandbox.outside.running():
            for move in islice(moves, count):
                referee.see(move)
        with Session(env, SEED + 1) as session, sandbox.outside.running():
            _play_deeply(session, referee, order, count // 4)
    referee.check_the_frequencies()


def _play_deeply(session: Session, referee: "Referee", order: np.ndarray, moves: int) -> None:
    """Random play stays near the start. These episodes head for states that were found later.

    The last one may take more than so many `moves`, as long as it comes deeper.
    """
    rng = random.Random(ACTION_SEED)
    progress = functools.cache(functools.partial(_progress, referee.arrays, order))
    while moves > 0:
        referee.see(Move(None, session.reset()))
        deepest = stalled = 0
        while stalled < PATIENCE and session.steps < MOST_MOVES:
            state = max(referee.belief, key=referee.belief.__getitem__)
            if order[state] > deepest:
                deepest, stalled = order[state], 0
            else:
                stalled += 1
            if not any(weights := progress(state)):
                break
            (number,) = rng.choices(range(len(weights)), weights)
            result = session.step(action := session.actions.numbered(number))
            referee.see(Move(action, *result))
            if result.terminated or result.truncated:
                break
        moves -= session.steps + 1


def _progress(arrays: ModelArrays, order: np.ndarray, state: int) -> list[float]:
    """For each action, its chance of leading to a later state. Any legal one has a little."""
    offsets, next_states, chances, _, ends = arrays.outcomes
    own = offsets[state * arrays.n_actions : (state + 1) * arrays.n_actions + 1]
    part = slice(own[0], own[-1])
    is_later = (order[next_states[part]] > order[state]) & ~ends[part]
    sums = np.append(0, np.cumsum(chances[part] * (is_later + 1e-6)))
    return np.diff(sums[own - own[0]]).tolist()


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


class Referee:
    """Follows play in the model, and gives up where the two contradict each other."""

    def __init__(
        self, env: gym.Env, arrays: ModelArrays, observations: Observations, limit: int | None
    ) -> None:
        self.arrays, self._model, self._limit = arrays, BeliefFilter(arrays, observations), limit
        self._after = functools.lru_cache(1024)(self._model.after)
        self._actions = Actions(env.action_space)
        self._key = key = functools.partial(key_of, env.observation_space)
        self._aliases = {key(each): key(listed) for each, listed in observations.variants}
        self._tries: Counter[int] = Counter()  # of each belief and action, by their hash
        self._events: dict[int, list] = {}  # of each signal there: its situation, chance and count
        self.belief: Belief = {}
        self._length = 0

    def see(self, move: Move) -> None:
        key, model = self._key(move.observed.observation), self._model
        key = self._aliases.get(key, key)
        if move.action is None:
            situation, self._length, reached = 0, 0, model.starts.get(key, {})
        else:
            action, self._length = self._actions.number_of(move.action), self._length + 1
            belief = tuple(self.belief.items())
            situation = hash((belief, action))
            reached = self._after(belief, action, key, move.reward, move.terminated)
        self._tries[situation] += 1
        event = hash((situation, key, repr(move.reward), move.terminated))
        self._events.setdefault(event, [situation, sum(reached.values()), 0])[2] += 1
        if not move.terminated:
            mask = move.observed.mask
            legal = None if mask is None else by_action(self._actions, mask)
            reached = model.agreeing(reached, legal, move.truncated, self._length == self._limit)
        if not reached:
            raise GiveUp(f"real play gave {_described(move)}, which exploring had not found")
        total = sum(reached.values())
        self.belief = {state: chance / total for state, chance in reached.items()}

    def check_the_frequencies(self) -> None:
        for situation, chance, count in self._events.values():
            if _is_too_frequent(count, self._tries[situation], chance):
                raise GiveUp("real play gave some outcomes more often than exploring had found")


class BeliefFilter:
    """Which states of a model play may be in, given what it has shown."""

    def __init__(self, arrays: ModelArrays, observations: Observations) -> None:
        self._arrays, self._key = arrays, functools.cache(observations.key)
        self.starts: dict[bytes, Belief] = defaultdict(dict)  # by the key of their observation
        assert arrays.start is not None
        for state in np.flatnonzero(arrays.start).tolist():
            self.starts[self._key(state)][state] = float(arrays.start[state])

    def after(
        self,
        belief: tuple[tuple[int, float], ...],
        action: int,
        key: bytes,
        reward: float,
        ends: bool,
    ) -> Belief:
        """The chance of coming to each state, and of showing this observation and reward."""
        reached: Belief = defaultdict(float)
        offsets, *columns = self._arrays.outcomes
        noise, error = self._arrays.noise, self._arrays.reward_error
        for state, weight in belief:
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
