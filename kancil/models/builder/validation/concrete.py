"""Every run that met a stand-in is made again with real numbers, and must end in the same way.

So a habit that no stand-in was made for cannot get into a model, however deep or rare its state.
"""

import math
from functools import partial
from itertools import cycle

from kancil.models.builder.discovery import Discovery
from kancil.models.builder.sandbox.sandbox import Outcome, Sandbox
from kancil.models.builder.state.variables import State
from kancil.models.builder.stops import Crash, GiveUp, Nondeterminism, Restart
from kancil.models.builder.symbolic.values import NUMBER, VariableId

THOROUGH_RUNS = 30  # so many are checked with every value; after them, the values take turns
# How far into its interval a continuous draw is put: near either end, or (None) well inside.
SHARES = (None, 1e-4, 1 - 1e-4)
NARROW, TOO_NARROW = 1e-2, 1e-12  # in an interval, rounding would carry a number over the end
DIFFERS = "with real numbers it does something else than with Kancil's stand-ins for them"


class ConcreteCheck:
    def __init__(self, sandbox: Sandbox, discovery: Discovery) -> None:
        self._sandbox, self._runs = sandbox, 0
        self._samples = discovery.samples
        self._next_sample, self._next_share = cycle(self._samples), cycle(SHARES)

    def outcome(self, state: State, action: int) -> Outcome:
        sandbox, symbols = self._sandbox, self._sandbox.symbols
        found = sandbox.outcome(state, action)
        intervals = sandbox.choices.intervals
        if not (intervals or symbols.traits or symbols.has_read_the_clock or sandbox.ahead.made):
            return found
        if symbols.time and sandbox.ahead.clock_reads.is_past_the_end(sandbox.clock_values()):
            return found
        if symbols.may_raise and not sandbox.needs_a_long_run:
            sandbox.needs_a_long_run = True
            raise Restart()
        width = min([each.high - each.low for each in intervals], default=0.0)
        if intervals and width < TOO_NARROW:
            return found
        self._runs += 1
        is_thorough = self._runs <= THOROUGH_RUNS
        samples = self._samples if is_thorough or symbols.may_raise else [next(self._next_sample)]
        shares = [None] if width < NARROW else SHARES if is_thorough else [next(self._next_share)]
        suspects, noisy = symbols.may_raise | symbols.made_text, sandbox.noisy_reward
        expected = (
            found._replace(state=sandbox.state_without_draws or b"")
            if sandbox.ahead.sites
            else found
        )
        for turn in range(max(len(samples), len(shares))):
            run = partial(sandbox.concrete_outcome, state, action, samples[turn % len(samples)])
            try:
                real = sandbox.choices.again_with_numbers(run, shares[turn % len(shares)])
            except (Crash, Nondeterminism):
                real = None
            if real and noisy is not None and are_close(real.reward, noisy.real_value()):
                real = real._replace(reward=found.reward, noise=found.noise)
            if real != expected and not (real and self._agree(real, expected)):
                raise self._doubt(suspects)
        return found

    def _agree(self, real: Outcome, found: Outcome) -> bool:
        if type(found.truncation) is bool and real.truncation != found.truncation:
            return False
        return self._sandbox.look_alike(real, found) and (
            real.state == found.state or real.truncation is True
        )

    def _doubt(self, suspects: set[VariableId]) -> BaseException:
        """Counters are concretised before logs, which make far more states."""
        symbols = self._sandbox.symbols
        if self._sandbox.ahead.sites:
            return self._sandbox.ahead.give_up()
        names = (suspects & symbols.traits.keys()) or set(symbols.traits)
        if not names:
            return GiveUp(DIFFERS)
        counters = {name for name in names if symbols.traits[name].kind is NUMBER}
        return symbols.concretise(counters or names)


def are_close(one: float, other: float) -> bool:
    """A sum of draws is added up in another order, and perhaps in float32."""
    return math.isclose(one, other, rel_tol=1e-6, abs_tol=1e-9)
