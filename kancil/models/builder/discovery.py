"""Stage 1, Discover: a little random play finds most state variables, clocks and logs.

What it misses is found when states are expanded. That raises Restart, and this stage runs again.
"""

import copy
import random
import sys
from collections.abc import Callable, Hashable, Sized
from contextlib import suppress
from functools import partial
from types import FrameType
from typing import NamedTuple

import gymnasium as gym

from kancil.models.builder.draws.deferred import NOT_AT_ALL
from kancil.models.builder.sandbox.sandbox import RESET, Outcome, Sandbox
from kancil.models.builder.state.variables import State
from kancil.models.builder.stops import Crash, Nondeterminism, OutOfBudget, ReadsTheClock, Restart
from kancil.models.builder.symbolic.values import VariableId

EPISODES, STEPS, PROBED_CALLS = 2, 12, 4
SHORT_RUN, LONG_RUN, LONGEST_RUN = 8, 1_000, 20_000  # steps
MOST_ENDINGS_IN_A_ROW = 20
Values = dict[VariableId, object]
LINES_A_CALL, PROFILED_CALLS = 300, 10


class Discovery(NamedTuple):
    as_found: State  # the environment as the user left it
    after_reset: State
    samples: list[Values]  # real values of the counters and logs


def discover(sandbox: Sandbox) -> Discovery:
    rng, state = random.Random(0), (as_found := sandbox.begin())
    samples = _samples(sandbox, as_found)  # it finds most logs before a stand-in can get into one
    for _ in range(EPISODES):
        start = outcome = sandbox.choices.sample(partial(sandbox.outcome, state, RESET), rng)
        for time in range(0 if start.terminated else STEPS):
            action = rng.choice(sandbox.legal(sandbox.state.mask_of(outcome.state)))
            outcome = _step(sandbox, partial(sandbox.outcome, outcome.state, action), time, rng)
            if outcome.terminated or outcome.truncation is True:
                break
        state = outcome.state
    sandbox.check_the_generators()
    return Discovery(as_found, start.state, samples)


def _step(sandbox: Sandbox, run: Callable[[], Outcome], time: int, rng: random.Random) -> Outcome:
    """It is told no more of the time than it needs."""
    with suppress(ReadsTheClock):
        return sandbox.choices.sample(run, rng)
    with suppress(ReadsTheClock), sandbox.at_time(time, gives_the_time=False):
        return sandbox.choices.sample(run, rng)
    with sandbox.at_time(time, gives_the_time=True):
        return sandbox.choices.sample(run, rng)


def _samples(sandbox: Sandbox, as_found: State) -> list[Values]:
    """From the first steps and the last of a run on real numbers.

    A step that ends the episode is taken back.
    """
    rng, values = random.Random(0), Values()

    def play(state: State, action: int) -> Outcome | None:
        run = partial(sandbox.concrete_outcome, state, action, values, copies=False)
        try:
            outcome = sandbox.choices.sample(run, rng, gives_numbers=True)
        except Crash:
            return None
        values.update(sandbox.state.written)
        return outcome

    samples: list[Values] = []
    outcome, length, endings = play(as_found, RESET), SHORT_RUN, 0
    if outcome is None or outcome.terminated:
        return [values]
    if sandbox.needs_a_long_run:
        largest = max((len(each) for each in values.values() if isinstance(each, Sized)), default=0)
        length = min(LONG_RUN + 2 * largest, LONGEST_RUN)
    state, before = outcome.state, values
    for step in range(min(length, sandbox.outer_limit or length)):
        if step < 2:
            samples.append({name: copy.copy(value) for name, value in values.items()})
        before = dict(values)  # the logs are changed in place, and the counters are not
        outcome = play(state, rng.choice(sandbox.legal(sandbox.state.mask_of(state))))
        if outcome is None or outcome.truncation or outcome.observation in sandbox.faults:
            break
        state, endings = (state, endings + 1) if outcome.terminated else (outcome.state, 0)
        if endings == MOST_ENDINGS_IN_A_ROW:
            return samples
    return [*samples, before]


def find_draws_made_ahead(sandbox: Sandbox) -> None:
    """Put off every draw of a few calls, and see which are still unread when their call ends."""
    ahead, rng, action = sandbox.ahead, random.Random(0), RESET
    ahead.is_probing, sites, builtins = True, set[Hashable](), sandbox.builtins
    with sandbox.trial():
        for _ in range(PROBED_CALLS):
            _, _, *endings, mask = sandbox.choices.sample(partial(sandbox.call, action), rng)
            sites |= ahead.unread_sites()
            action = RESET if any(endings) else rng.choice(sandbox.legal(mask))
    ahead.is_probing, ahead.sites = False, dict.fromkeys(sites, NOT_AT_ALL)
    if sandbox.builtins is not builtins:  # asking for them cut the calls short
        sandbox.begin()
        find_draws_made_ahead(sandbox)


def weight_of_a_call(env: gym.Env, prepared: set[Hashable]) -> float:
    """How many ordinary calls one of its steps is worth, by the lines of Python that it runs."""
    lines, tracer = 0, sys.gettrace()

    def count(frame: FrameType, event: str, _: object) -> Callable | None:
        nonlocal lines
        lines += event == "line"
        return None if frame.f_globals.get("__name__", "").startswith("kancil.") else count

    sandbox, rng, action = Sandbox(env, PROFILED_CALLS, prepared), random.Random(0), RESET
    with sandbox.guarded(), sandbox.isolated(), suppress(Restart, OutOfBudget, Nondeterminism):
        sandbox.begin()
        sys.settrace(count)
        try:
            for _ in range(PROFILED_CALLS):
                run = partial(sandbox.call, action)
                _, _, *endings, mask = sandbox.choices.sample(run, rng, gives_numbers=True)
                action = RESET if any(endings) else rng.choice(sandbox.legal(mask))
        finally:
            sys.settrace(tracer)
    return max(1.0, lines / PROFILED_CALLS / LINES_A_CALL)
