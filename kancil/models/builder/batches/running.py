"""One run of `step` for a batch of cases, and the check of its lanes against the untouched code."""

import random
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from kancil.models.builder.batches import rewriting
from kancil.models.builder.batches.arrays import LaneArray
from kancil.models.builder.batches.batch import Batch, Unsupported
from kancil.models.builder.batches.drawn import Quantity
from kancil.models.builder.batches.draws import BatchDraws
from kancil.models.builder.batches.functions import Library, is_itself
from kancil.models.builder.batches.lanes import (
    BOOL,
    FLOAT,
    Lanes,
    Value,
    cast,
    is_lanes,
    is_number,
    values_of,
)
from kancil.models.builder.batches.masks import MASKS, Sites
from kancil.models.builder.batches.packing import LaneDecoder, Packed
from kancil.models.builder.batches.ranges import ContinuousRanges, DiscreteRanges, Ranges
from kancil.models.builder.discovery import Values
from kancil.models.builder.sandbox.sandbox import Outcome, Sandbox
from kancil.models.builder.state.variables import State
from kancil.models.builder.stops import Crash, Nondeterminism
from kancil.models.builder.symbolic.clocks import Truncation
from kancil.models.builder.symbolic.texts import is_only_shown
from kancil.models.builder.validation.concrete import TOO_NARROW, are_close


class FinishedRun(NamedTuple):
    """How the lanes ended that took one path through the code."""

    batch: Batch
    draws: list[Ranges]
    state: Packed
    observation: Packed
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    noisy_reward: Quantity | None  # then `rewards` has its means
    truncation: Truncation | None = None  # if it depends on a symbolic value

    def probabilities(self) -> np.ndarray:
        chances = np.ones(self.batch.n)
        for draw in self.draws:
            chances = chances * draw.mass()
        return chances


class BatchRunner:
    """`states` all have one layout. A row is a state's place there × the actions + an action."""

    def __init__(self, sandbox: Sandbox, samples: list[Values]) -> None:
        self._sandbox, self._samples, self._library = sandbox, samples, Library()
        self._draws = BatchDraws(self._library, sandbox.spare_generators, sandbox.choices)
        self._rng = random.Random(0)
        self._code = rewriting.Rewritten([function for function, _ in sandbox.state.graph.code])
        self._helpers = {
            name: getattr(self._library, name)
            for name in ("callee", "item", "is_in", "is_not_in", "caught")
        }
        self.is_safe, self._sites = self._code.is_safe, Sites(can_merge=self._code.is_whole)

    def use(self, states: list[State]) -> None:
        self.states = states
        self._matrix = np.frombuffer(b"".join(states), np.uint8).reshape(len(states), -1)

    def run(self, batch: Batch) -> FinishedRun | None:
        """None if these cases must take the slow way. All answers to conditions must agree."""
        symbols = self._sandbox.symbols
        symbols.answers = []
        if (found := self._run_once(batch)) is None or not symbols.conditions:
            return found
        runs, answers, cases = [self._truncation_of(found)], symbols.answers, batch.cases()
        may_raise = symbols.may_raise
        while False in answers:
            symbols.answers = [*answers[: len(answers) - 1 - answers[::-1].index(False)], True]
            other = self._run_once(Batch(cases, self._sandbox.choices.stopper))
            if other is None or other.batch.moves or not _agree(found, other):
                return None
            answers = symbols.answers = symbols.answers[: len(symbols.conditions)]
            runs.append(self._truncation_of(other))
            symbols.may_raise = may_raise = may_raise | symbols.may_raise
        if None in runs or (found.truncated & ~found.terminated).any():
            return None
        is_steady = not any(each and each[2] for each in runs)
        return found if is_steady else found._replace(truncation=tuple(filter(None, runs)))

    def is_confirmed(self, ran: FinishedRun, count: int) -> bool:
        """Whether the untouched code, on real numbers, does the same in so many of its lanes."""
        sandbox, rng = self._sandbox, self._rng
        tries_all = bool(sandbox.symbols.may_raise)
        is_wide = np.ones(ran.batch.n, dtype=bool)  # rounding would carry a number out of the rest
        for draw in ran.draws:
            if isinstance(draw, ContinuousRanges):
                is_wide &= draw.mass() >= TOO_NARROW
        if not len(wide := np.flatnonzero(is_wide)):
            return True
        lanes = wide[[rng.randrange(len(wide)) for _ in range(min(count, len(wide)))]]
        lanes[0] = lanes[0] if count < 3 else wide[ran.probabilities()[wide].argmin()]
        for mask in ran.batch.masks_to_check:
            if len(taken := np.flatnonzero(mask.values & is_wide)):
                lanes = np.append(lanes, taken[rng.randrange(len(taken))])
        packed = zip(lanes, ran.state.at(lanes), ran.observation.at(lanes), strict=True)
        for lane, state, observation in packed:
            quantiles = {
                x: x.number(lane, rng) for x in ran.draws if isinstance(x, ContinuousRanges)
            }
            choices = [x.choices(lane, rng) for x in ran.draws if isinstance(x, DiscreteRanges)]
            place, action = divmod(int(ran.batch.rows.get()[lane]), sandbox.actions.n)
            endings = bool(ran.terminated[lane]), bool(ran.truncated[lane])
            expected = Outcome(observation, float(ran.rewards[lane]), *endings, state)
            noisy, numbers = ran.noisy_reward, list(quantiles.values())
            paid = None if noisy is None else noisy.at_quantile(lane, quantiles[noisy.draw])
            for sample in self._samples if tries_all else [rng.choice(self._samples)]:
                real = self._real_outcome(self.states[place], action, sample, choices, numbers)
                if real and real.truncation and ran.truncation:
                    real = real._replace(truncation=False, state=state)
                if real and paid is not None:
                    real = (
                        real._replace(reward=expected.reward)
                        if are_close(real.reward, paid)
                        else None
                    )
                if real != expected:
                    return False
        return True

    def _real_outcome(
        self, state: State, action: int, sample: Values, choices: list[tuple], numbers: list[float]
    ) -> Outcome | None:
        sequence, left = self._sandbox.choices, chain.from_iterable(choices)
        sequence.path, sequence.draws, sequence.numbers = [], [], iter(numbers)
        try:
            run = partial(self._sandbox.concrete_outcome, state, action, sample)
            return sequence.follow(run, lambda draw: next(left, 0) % draw.count)
        except (Crash, Nondeterminism):
            return None
        finally:
            sequence.numbers = None

    def _truncation_of(self, ran: FinishedRun) -> tuple[tuple, tuple, bool] | None:
        """None if it differs between the lanes that go on."""
        symbols, truncated = self._sandbox.symbols, ran.truncated[~ran.terminated]
        if truncated.any() != truncated.all() and truncated.size:
            return None
        return tuple(symbols.conditions), tuple(symbols.answers), bool(truncated.any())

    def _run_once(self, batch: Batch) -> FinishedRun | None:
        sandbox, sequence = self._sandbox, self._sandbox.choices
        self._library.batch, batch.numpy = batch, self._library.numpy
        batch.is_only_shown = partial(is_only_shown, sequence)
        self._draws.made, sequence.path, sequence.draws = [], [], []
        found: list[FinishedRun] = []
        with (
            sandbox.trial(),
            suppress(Exception),
            self._in_lanes(),
            MASKS.running(batch, self._sites),
        ):
            found.append(sequence.follow(partial(self._step, batch), self._draws.choose))
        batch.is_over = True
        if batch.must_run_again or not found:
            sandbox.state.forget_the_run()
            return None
        return found[0]

    @contextmanager
    def _in_lanes(self) -> Iterator[None]:
        sandbox = self._sandbox
        builtins, sandbox.builtins = sandbox.builtins, {}
        sandbox.generators.draw_in(self._draws)
        try:
            with self._code.in_place(itself=is_itself, **self._helpers):
                yield
        finally:
            sandbox.builtins = builtins
            sandbox.generators.draw_in(None)

    def _step(self, batch: Batch) -> FinishedRun:
        sandbox, variables = self._sandbox, self._sandbox.state
        places = batch.rows.get() // sandbox.actions.n
        letters = variables.encoder.layout_of(self.states[0]).letters
        variables.put_with(
            self.states[0], lambda plain: LaneDecoder(plain, batch, self._matrix, letters, places)
        )
        returned: list[Value] = []

        def step() -> None:
            numbers = batch.rows.get().astype(np.int64) % sandbox.actions.n
            action = self._library.by_value(
                sandbox.actions.numbered, Lanes(batch, numbers, False, sandbox.actions.n)
            )
            observation, reward, terminated, truncated, info = sandbox.env.step(action)
            if batch.mask is not None:
                batch.give_up()
            if type(reward) is LaneArray and reward.size == 1:
                reward = reward.elements.item()
            results = [
                reward if type(reward) is Quantity else _column(batch, reward, FLOAT),
                *(_column(batch, each, BOOL) for each in (terminated, truncated)),
            ]
            mask = None if sandbox.has_masks and results[1] else sandbox.mask_of(observation, info)
            if mask is not None and not sandbox.has_masks:
                batch.give_up()
            sandbox.info_keys.update(info or ())
            returned.extend([observation, results, mask])

        with self._code.with_new_globals():
            sandbox.call_instead(step)
        if sandbox.choices.intervals or (
            sandbox.symbols.may_raise and not sandbox.needs_a_long_run
        ):
            raise Unsupported()
        observation, results, mask = returned
        variables.take(mask)
        moves = -1
        while moves < len(
            batch.moves
        ):  # packing may divide the lanes, and then the first is another
            moves = len(batch.moves)
            state = Packed(variables.encoder, variables.packed(mask, hides_draws=False))
            seen = Packed(sandbox.observations, sandbox.pack_observation(observation))
        noisy = results[0] if type(results[0]) is Quantity else None
        results[0] = results[0] if noisy is None else noisy.means()
        rewards, terminated, truncated = (np.broadcast_to(values_of(x), batch.n) for x in results)
        if not np.isfinite(rewards).all() or len(self._draws.made) < len(batch.ranges):
            raise Unsupported()
        sandbox.note_what_was_written({}, is_reset=False, terminated=bool(terminated.all()))
        return FinishedRun(
            batch, self._draws.made, state, seen, rewards, terminated, truncated, noisy
        )


def _column(batch: Batch, value: Value, dtype: np.dtype) -> Value:
    if dtype == BOOL and not is_lanes(value):
        return bool(value)
    if not is_number(value):
        batch.give_up()
    if is_lanes(column := cast(value, dtype)):
        column.prepare()
    return column


def _noises_of(ran: FinishedRun) -> object:
    if ran.noisy_reward is None:
        return None
    noises, kinds = ran.noisy_reward.noises()
    return noises, kinds.tobytes()


def _agree(one: FinishedRun, other: FinishedRun) -> bool:
    """After a truncation it no longer matters what the state is."""
    return (
        np.array_equal(one.rewards, other.rewards)
        and _noises_of(one) == _noises_of(other)
        and np.array_equal(one.terminated, other.terminated)
        and one.observation.is_like(other.observation, one.batch.n)
        and (bool(other.truncated.all()) or one.state.is_like(other.state, one.batch.n))
    )
