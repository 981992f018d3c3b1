"""A copy of an environment that can be put in any state, and run for one call."""

import contextlib
import copy
import gc
import inspect
import math
import traceback
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from kancil.code import names_on_line
from kancil.inspection.actions import Actions
from kancil.inspection.api import reset_fault, step_fault
from kancil.inspection.contract import Observation
from kancil.inspection.faults import BAD_REWARD, Fault, crash, fault_in
from kancil.inspection.masks import MaskReader, by_action
from kancil.inspection.randomness import Randomness, state_of
from kancil.inspection.spaces import are_equal
from kancil.models.builder.draws.branching import Branching
from kancil.models.builder.draws.choices import ChoiceSequence
from kancil.models.builder.draws.continuous import USED_AS_A_NUMBER, Continuous
from kancil.models.builder.draws.deferred import Deferred, DrawsAhead
from kancil.models.builder.draws.generators import Generators
from kancil.models.builder.sandbox.built_ins import on_demand
from kancil.models.builder.sandbox.copying import bare_copy
from kancil.models.builder.sandbox.isolation import Isolation
from kancil.models.builder.sandbox.outside import Outside
from kancil.models.builder.sandbox.silence import silence
from kancil.models.builder.sandbox.trust import Untrusted
from kancil.models.builder.state.encoding import Encoder, decode
from kancil.models.builder.state.kinds import CONTAINERS, SCALARS
from kancil.models.builder.state.objects import ObjectGraph
from kancil.models.builder.state.variables import State, StateVariables
from kancil.models.builder.state.watch import Guards
from kancil.models.builder.stops import (
    Crash,
    GiveUp,
    Nondeterminism,
    OutOfBudget,
    Prepare,
    Restart,
    Stop,
    Stopper,
)
from kancil.models.builder.symbolic.clocks import Clocks, Truncation
from kancil.models.builder.symbolic.values import NUMBERS, Symbolic, SymbolicState, VariableId
from kancil.models.noise import Noise

RESET = -1  # in place of an action
DEFERRED_A_CALL = 20  # keeping so many deferred draws in a state costs as much as a call
Replaced = dict[VariableId, object]

MOST_STRAYS = 300  # observations outside their space, from which `check` goes on


class Outcome(NamedTuple):
    """One way in which a step or a reset can end."""

    observation: bytes
    reward: float
    terminated: bool
    truncation: Truncation
    state: State
    noise: Noise = ()  # about the reward, which is then its mean


class Sandbox:
    """If it `keeps_faults`, a crash or another fault is an outcome, noted in `faults`."""

    def __init__(
        self, env: gym.Env, budget: float, prepared: set[Hashable], keeps_faults: bool = False
    ) -> None:
        self.env, self.outer_limit = bare_copy(env)
        self.actions = Actions(env.action_space)
        self.budget, self.keeps_faults = budget, keeps_faults
        self.calls = 0.0  # of `step` and `reset`
        self.faults: dict[bytes, Fault] = {}  # by the observation that came with each
        self._strayed_to: set[bytes] = set()  # observations outside their space
        self.has_masks = self.needs_a_long_run = False
        self.allows_batches = True
        self.observations = Encoder()
        self._stopper = Stopper()
        self.choices = ChoiceSequence(self._stopper)
        self.branches = Branching(self.choices, budget).branches
        self.outside = Outside(self._stopper, prepared)
        self.choices.paused = self.outside.paused
        self.symbols = SymbolicState(self.choices)
        self.ahead = DrawsAhead(self.choices)
        self.choices.wants_builtins = self._use_more_builtins
        self.builtins: dict[str, object] = {}  # they stand in during each call
        self.gives_the_time = False  # the clocks have real values, those of `symbols.time`
        self.noisy_reward: Continuous | None = None  # of the latest call
        self.state_without_draws: State | None = None
        self.info_keys: set[object] = set()
        self.clocks = Clocks(self.symbols)
        self._read_mask = MaskReader(self.env, self.actions)
        self._guards, self.generators = Guards(), Generators(self.choices, self.ahead)
        # These list the values of one draw, apart from any run. Making them later would be seen.
        listing = ChoiceSequence(Stopper())
        self.spare_generators = Generators(listing, DrawsAhead(listing))
        self.isolation = Isolation(self.generators, self.symbols, self.outside)

    @contextlib.contextmanager
    def guarded(self) -> Iterator[None]:
        """Nothing reaches the outside, the terminal or the user's caches. Generators stay real."""
        with self.outside.guarding(), silence(self.isolation.note_logging), self.isolation.lasting:
            yield

    @contextlib.contextmanager
    def isolated(self) -> Iterator[None]:
        """Afterwards, all that the copy shares with the user's program is as it was."""
        generators, isolation = self.generators, self.isolation
        with (
            Randomness(0) as randomness,
            isolation.replacements,
            isolation.watching_numba(),
            contextlib.ExitStack() as stack,
        ):
            stack.callback(gc.set_threshold, *gc.get_threshold())
            gc.set_threshold(100_000)  # the states stay, so looking for garbage among them is waste
            stack.callback(self._guards.unlock)
            self.env.unwrapped.np_random = generators.new
            isolation.divert_libraries(self.env)
            graph = ObjectGraph(self.env, isolation)
            if self._guards.replace_containers(graph):
                graph = ObjectGraph(self.env, isolation)
            for space, _ in graph.gym_spaces:
                isolation.replace_generator_of(space)
            graph.known |= {id(each): each for each in generators.all}
            stack.callback(graph.restore, self._guards.ids)
            stack.callback(graph.restore_generators)
            self._guards.lock_large_arrays(graph)
            self.state = StateVariables(graph, self._guards, self.symbols)
            stack.callback(self.state.dead.remove_traps)
            self.choices.functions = lambda: [function for function, _ in graph.code]
            real = [each for each, _ in graph.generators]

            def position() -> str:
                return repr([randomness.position(), *map(state_of, real)])

            self._position, self._first_position = position, position()
            yield

    def begin(self) -> State:
        """The state that the environment was found in."""
        self.ahead.made = []
        self.ahead.clock_reads.forget()
        self._stopper.pending = None
        self.clocks.forget()
        state = self.state.begin()
        self.isolation.has_outside_state = self.state.has_any_outside_the_layers()
        scopes = {id(each.__globals__): each.__globals__ for each, _ in self.state.graph.code}
        self._scopes = list(scopes.values())
        self._charge = 1 + self.state.watch.cost // 500  # watching many objects counts as calls
        return state

    def legal(self, mask: bytes | None) -> list[int] | range:
        if mask is None:
            return range(self.actions.n)
        return [action for action, is_legal in enumerate(mask) if is_legal]

    def observation(self, packed: bytes) -> Observation:
        return decode(self.observations.layouts, packed)

    def check_that_nothing_was_missed(self) -> None:
        self.state.look_closely()
        for cache in self.isolation.caches:
            cache.check_that_no_result_changed()
        self.check_the_generators()

    def check_the_generators(self) -> None:
        if self._position() != self._first_position:
            raise GiveUp("it draws from a generator that Kancil could not replace")

    def outcome(self, state: State, action: int, replaced: Replaced | None = None) -> Outcome:
        """For one sequence of choices. All answers to the symbolic conditions must agree.

        The variables in `replaced` get those values instead of the state's.
        """
        symbols = self.symbols
        symbols.answers = []
        found = self._run(state, action, replaced)
        if not self.choices.is_past_its_path():
            raise Nondeterminism()
        if not symbols.conditions:
            return found
        runs = [(tuple(symbols.conditions), tuple(symbols.answers), found.truncation is True)]
        answers, may_raise, made_text = symbols.answers, symbols.may_raise, symbols.made_text
        while False in answers:
            flipped = len(answers) - 1 - answers[::-1].index(False)
            doubted = symbols.conditions[flipped]
            symbols.answers = [*answers[:flipped], True]
            try:
                other = self.choices.again(partial(self._run, state, action, replaced))
            except Nondeterminism:
                raise self._concretise(doubted.sources, action) from None
            # After a truncation it no longer matters what the state is.
            is_over = other.truncation or found.truncation
            is_alike = self.look_alike(other, found) and other.noise == found.noise
            if not is_alike or (other.state != found.state and not is_over):
                raise self._concretise(doubted.sources, action)
            answers = symbols.answers = symbols.answers[: len(symbols.conditions)]
            runs.append((tuple(symbols.conditions), tuple(answers), other.truncation is True))
            found = found if other.truncation else other
            symbols.may_raise = may_raise = may_raise | symbols.may_raise
            symbols.made_text = made_text = made_text | symbols.made_text
        is_steady = all(run[2] == runs[0][2] for run in runs)
        return found if is_steady else found._replace(truncation=tuple(runs))

    def _concretise(self, names: frozenset[VariableId], action: int) -> Stop:
        self.symbols.may_be_timed = action != RESET
        stop, self.symbols.may_be_timed = self.symbols.concretise(names), False
        self._stopper.pending = None
        return stop

    @contextlib.contextmanager
    def at_time(self, time: int, gives_the_time: bool) -> Iterator[None]:
        """The clocks are compared as in this period, or even have its values."""
        self.symbols.time, self.symbols.tests, self.gives_the_time = time, set(), gives_the_time
        try:
            yield
        finally:
            self.symbols.time, self.gives_the_time = None, False

    def clock_values(self) -> dict[VariableId, int]:
        time, clocks = self.symbols.time, self.symbols.clocks
        return {} if time is None else {name: each.at(time) for name, each in clocks.items()}

    def concrete_outcome(
        self, state: State, action: int, values: dict[VariableId, object], copies: bool = True
    ) -> Outcome:
        """With these values for the symbolic variables. It costs none of the budget."""

        def value_of(name: VariableId) -> object:
            kind = self.symbols.traits[name].kind
            value = values.get(name, kind() if kind in CONTAINERS else 0)
            return copy.copy(value) if copies and type(value) not in SCALARS else value

        made, values = self.ahead.made, values | self.clock_values() if copies else values
        self.symbols.is_concrete_run = True
        self.ahead.real_values = iter(made) if copies and self.ahead.sites else None
        try:
            self.state.put(state, value_of if self.symbols.traits or made else None)
            observation, reward, terminated, truncated, mask = self.call(action)
            after = self.state.take(mask, hides_draws=copies)
            return Outcome(observation, reward, terminated, truncated, after)
        finally:
            self.symbols.is_concrete_run, self.ahead.real_values = False, None

    def look_alike(self, one: Outcome, other: Outcome) -> bool:
        """Whether an agent gets the same from both, though a number may be of another class."""
        if one[:3] == other[:3] or one[1:3] != other[1:3]:
            return one[:3] == other[:3]
        if self.faults.get(one.observation) != self.faults.get(other.observation):
            return False
        first, second = (self.observation(each.observation) for each in (one, other))
        return are_equal(first, second)

    @contextlib.contextmanager
    def trial(self) -> Iterator[None]:
        """If a run inside is stopped, nothing is learned from that."""
        traits, concrete = dict(self.symbols.traits), set(self.symbols.concrete)
        dead, sites = dict(self.state.dead.classes), dict(self.ahead.sites)
        try:
            yield
        except (OutOfBudget, Prepare):
            raise
        except Stop:
            self._stopper.pending = None
            self.symbols.traits, self.symbols.concrete = traits, concrete
            self.state.dead.classes, self.ahead.sites = dead, sites

    def charge(self, calls: float) -> None:
        self.calls += calls
        if self.calls > self.budget:
            raise OutOfBudget()

    def note_what_was_written(
        self, given: dict[VariableId, int], is_reset: bool, terminated: bool
    ) -> None:
        if self.state.written:
            self.clocks.note(self.state.written, given, is_reset, terminated)
        if self.state.left_alone:
            self.clocks.note_left_alone(self.state.left_alone, is_reset)

    def call_instead(self, step: Callable[[], None]) -> None:
        """Run something that calls `step` in its own way, under the same guard."""
        self.symbols.begin_run()
        self.symbols.is_running, self.choices.top_frame = True, inspect.currentframe()
        try:
            with self.outside.running():
                step()
            self._stopper.raise_pending()
        finally:
            self.symbols.is_running, self.choices.top_frame = False, None
            self._stopper.pending = None

    def mask_of(self, observation: Observation, info: object) -> bytes | None:
        mask = self._read_mask(observation, info)
        return None if mask is None else by_action(self.actions, mask).tobytes()

    def _run(self, state: State, action: int, replaced: Replaced | None) -> Outcome:
        self.charge(self._charge)
        self.ahead.made, given = [], self.clock_values() if self.gives_the_time else {}
        self.state.put(state, partial(self._given_or_symbolic, given) if given else None)
        for variable in self.state.variables if replaced else ():
            if replaced and variable.label in replaced:
                variable.set(replaced[variable.label])
        observation, reward, terminated, truncated, mask = self.call(action)
        after = self.state.take(mask)
        if self.ahead.sites:
            if action == RESET:
                self.ahead.note_what_outlived_a_reset()
            self.calls += len(self.ahead.made) // DEFERRED_A_CALL
            self.state_without_draws = self.state.packed(mask, hides_draws=True)
        self.note_what_was_written(given, action == RESET, terminated)
        noise = () if self.noisy_reward is None else self.noisy_reward.mean_and_noise()[1]
        return Outcome(observation, reward, terminated, truncated, after, noise)

    def _given_or_symbolic(self, given: dict[VariableId, int], name: VariableId) -> object:
        return given[name] if name in given else Symbolic.standing_for(self.symbols, name)

    def _use_more_builtins(self) -> None:
        if not self.builtins and (more := on_demand([code for _, code in self.state.graph.code])):
            self.builtins = more
            raise self._stopper.stop(Restart())

    def call(self, action: int) -> tuple[bytes, float, bool, bool, bytes | None]:
        """From where the copy stands: observation, reward, terminated, truncated and mask."""
        symbols, stopper = self.symbols, self._stopper
        symbols.begin_run()
        symbols.is_running = self.outside.is_running = True
        self.choices.top_frame = inspect.currentframe()
        symbols.may_be_timed, self.noisy_reward = action != RESET, None
        added = (
            self.builtins and not symbols.is_concrete_run and _add_to(self._scopes, self.builtins)
        )
        try:
            if action == RESET:
                answer = self._read_reset(self.env.reset())
            else:
                answer = self._read_step(self.env.step(self.actions.numbered(action)))
        except Stop:
            stopper.raise_pending()
            raise
        except (Exception, SystemExit) as error:
            stopper.raise_pending()
            symbols.is_running = symbols.may_be_timed = self.outside.is_running = False
            self._blame_stand_ins(error)
            if not self.keeps_faults or action == RESET:
                call = "reset" if action == RESET else f"step({self.actions.numbered(action)!r})"
                raise Crash(f"`{call}` raised {error!r} while Kancil explored it") from None
            answer = self.pack_observation(None, crash(error)), 0.0, True, False, None
        finally:
            symbols.is_running = symbols.may_be_timed = self.outside.is_running = False
            self.choices.top_frame = None
            for scope, name in added or ():
                del scope[name]
        stopper.raise_pending()
        return answer

    def _read_reset(self, returned: Any) -> tuple[bytes, float, bool, bool, bytes | None]:
        if problem := reset_fault(returned):
            raise GiveUp(problem)
        return self._read_step((returned[0], 0.0, False, False, returned[1]))

    def _read_step(self, returned: Any) -> tuple[bytes, float, bool, bool, bytes | None]:
        if (type(returned) is not tuple or len(returned) != 5) and step_fault(returned):
            raise GiveUp(step_fault(returned))
        observation, reward, terminated, truncated, info = returned
        if type(reward) is Deferred:
            reward = reward.read()
        terminated, truncated = bool(terminated), bool(truncated)
        if type(reward) is Symbolic:
            reward.needs_value()
        self.symbols.may_be_timed = False  # a clock that is observed is part of the state
        packed = self.pack_observation(observation)
        if type(info) is dict:
            self.info_keys.update(info)
        mask = None if terminated else self.mask_of(observation, info)
        if type(reward) is Continuous:
            self.noisy_reward, reward = reward, reward.mean_and_noise()[0]
            if not math.isfinite(reward):
                raise GiveUp("the noise in its reward has no mean")
        if self.keeps_faults and (fault := self._fault_in(packed, reward)):
            packed = self.pack_observation(observation, fault)
            reward = 0.0 if fault.kind == BAD_REWARD else reward
            terminated |= fault.is_fatal
        if type(reward) is not float:
            reward = self._as_float(reward, returned)
        if not math.isfinite(reward):
            raise GiveUp(f"`step` gave the reward {reward}")
        if mask is None or terminated:
            return packed, reward, terminated, truncated, None
        self.has_masks = True
        return packed, reward, terminated, truncated, mask

    def pack_observation(self, observation: Observation, fault: Fault | None = None) -> bytes:
        encoder = self.observations
        encoder.start()
        shape = encoder.describe_observation(observation)
        if fault is None:
            return encoder.pack(shape)
        packed = encoder.pack(encoder.tagged(shape, fault))
        self.faults[packed] = fault
        return packed

    def _fault_in(self, packed: bytes, reward: object) -> Fault | None:
        """The search goes on outside the space, but not for ever: a position may have no bound."""
        fault = fault_in(self.env.observation_space, self.observation(packed), reward)
        if fault and fault.is_fatal and len(self._strayed_to) < MOST_STRAYS:
            self._strayed_to.add(packed)
        return fault and fault._replace(is_fatal=fault.is_fatal and packed not in self._strayed_to)

    def _as_float(self, reward: Any, returned: tuple) -> float:
        if not issubclass(type(reward), NUMBERS):
            self.pack_observation(reward)
            if fault := step_fault(returned):
                raise GiveUp(fault)
        return float(reward.item() if type(reward) is np.ndarray else reward)

    def _blame_stand_ins(self, error: BaseException) -> None:
        """Raise whatever follows, if the error may not be the environment's own."""
        if "read-only" in str(error) and self._guards.unlock():
            raise Restart() from None
        if self.symbols.is_concrete_run:
            return
        if self.ahead.made:
            raise self.ahead.give_up() from None
        if Untrusted.__name__ in str(error):
            raise GiveUp("it hands a library something whose state Kancil cannot see") from None
        if Continuous.__name__ in str(error):
            raise GiveUp(USED_AS_A_NUMBER) from None
        # To carry on past a crash, logs must stay symbolic. A checker replays the crash for real.
        is_suspect = not self.keeps_faults or Symbolic.__name__ in str(error)
        if is_suspect and (names := self.symbols.traits.keys()):
            *_, (frame, line) = traceback.walk_tb(error.__traceback__)
            named = names_on_line(frame.f_code, line)
            suspects = {each for each in names if each[1] in named} or self.symbols.last_used
            raise self.symbols.concretise(suspects & names or names) from None


def _add_to(scopes: list[dict[str, object]], names: dict[str, object]) -> list[tuple[dict, str]]:
    """Where the code has no such name of its own."""
    added = [(scope, name) for scope in scopes for name in names if name not in scope]
    for scope, name in added:
        scope[name] = names[name]
    return added
