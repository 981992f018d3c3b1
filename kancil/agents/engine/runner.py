"""Running the loop: compiled or in Python, in chunks, and able to pause anywhere."""

import math
import random
import time
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from types import SimpleNamespace
from typing import NamedTuple, TypedDict, cast

import gymnasium as gym
import numpy as np

from kancil import interrupts
from kancil.agents.engine import env_world, linear, model_world, table
from kancil.agents.engine.env_world import EnvWorld
from kancil.agents.engine.loop import (
    ChooseAction,
    Cursor,
    Loop,
    Rates,
    Rule,
    Update,
    Values,
    joined,
)
from kancil.agents.engine.model_world import ModelWorld
from kancil.agents.engine.step import NONE, Memory
from kancil.agents.engine.values import AnyValues, Codes, LinearValues
from kancil.agents.episodes import EpisodeLog
from kancil.inspection.contract import Action
from kancil.inspection.layers import is_watched
from kancil.inspection.playing import Session
from kancil.inspection.randomness import Randomness
from kancil.jit import CompileError, compiled, for_fixed_types, kernel, portable
from kancil.planning import MDP

# Ctrl-C waits for the end of a chunk, so a chunk takes about this long.
CHUNK_SECONDS = 0.05
FIRST_COMPILED_CHUNK, LONGEST_CHUNK = 200, 500_000


class Algorithm(NamedTuple):
    name: str
    rule: Rule
    choose_action: ChooseAction
    on_policy: bool = False
    learns_q: bool = True
    is_ours: bool = True  # a user's code gets bounds checks, and may be edited at any time


class SavedRun(TypedDict):
    cursor: dict[str, float]
    world_rng: dict[str, object] | None


class Runner:
    """Feeds `values` with experience: from the model if it has one, or else from `env`."""

    def __init__(
        self,
        env: gym.Env,
        values: AnyValues,
        log: EpisodeLog,
        rng: np.random.Generator,
        draw_action: Callable[[np.ndarray | None], Action] | None = None,
    ) -> None:
        self._env, self._values, self._log, self._rng = env, values, log, rng
        self._draw_action = draw_action
        self.cursor = Cursor()
        self.last_episode = math.inf  # learning stops when so many have ended
        self.last_update: Update | None = None
        self._model: tuple[MDP, Codes] | None = None
        self._world: ModelWorld | EnvWorld | None = None
        self._loop: tuple[Algorithm, Loop] | None = None
        self._chunk = 1

    @property
    def is_compiled(self) -> bool:
        return self._model is not None

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_loop": None}

    def use_model(self, mdp: MDP | None, must_be_stepped: bool = False) -> None:
        """The one place that decides whether learning is compiled. A new episode begins."""
        self._model = None if mdp is None else (mdp, self._values.adopt(mdp))
        if self._model is None or must_be_stepped or is_watched(self._env):
            self._model = None
            self._values.expect_real_steps()
        self._loop = None
        self.end_episode()

    def end_episode(self) -> None:
        self._world = None

    def run(self, algorithm: Algorithm, memory: Memory, rates: Rates, steps: int) -> None:
        rates = rates._replace(last_episode=float(self.last_episode))
        loop = self._prepared_loop(algorithm, portable(memory), rates)
        memory = portable(memory) if self.is_compiled else memory
        world = self._entered_world()
        last_step = self.cursor.steps + steps
        with ExitStack() as stack:
            ctrl_c = stack.enter_context(interrupts.postponed())
            if isinstance(world, EnvWorld):
                stack.enter_context(world.session)
            elif not algorithm.is_ours:
                # Compiled, `np.random.*` is a generator of numba's own.
                seed = self._rng.bit_generator.state["state"]["state"] % 2**32
                stack.enter_context(Randomness(seed))
                _seed_compiled_code(seed)
            while (
                self.cursor.steps < last_step and len(self._log) < self.last_episode and not ctrl_c
            ):
                began, chunk = time.perf_counter(), min(self._chunk, last_step - self.cursor.steps)
                self._run_chunk(loop, world, memory, rates, chunk)
                self._check_values(algorithm)
                fitting = chunk * CHUNK_SECONDS / (time.perf_counter() - began + 1e-9)
                self._chunk = int(min(max(fitting, 1), LONGEST_CHUNK))

    def render(self) -> object:
        world = self._world
        return world.session.render() if isinstance(world, EnvWorld) else self._env.render()

    def state_dict(self) -> SavedRun:
        world = self._world
        world_rng = dict(world.rng.bit_generator.state) if isinstance(world, ModelWorld) else None
        return {"cursor": self.cursor._asdict(), "world_rng": world_rng}

    def load_state_dict(self, saved: SavedRun) -> None:
        *counts, episode_return = (saved["cursor"][name] for name in Cursor._fields)
        self.cursor = Cursor._make([*map(int, counts), float(episode_return)])
        if self._model and saved["world_rng"] and _fits(self.cursor, self._model[0]):
            self._world = self._model_world(seed=0)
            self._world.rng.bit_generator.state = saved["world_rng"]

    def _entered_world(self) -> ModelWorld | EnvWorld:
        world = self._world
        if world is None or (isinstance(world, EnvWorld) and world.session.was_disturbed()):
            seed = int(self._rng.integers(2**32))
            if self._model:
                world, self._chunk = self._model_world(seed), FIRST_COMPILED_CHUNK
            else:
                session = Session(self._env, seed)
                world, self._chunk = EnvWorld(session, self._values.perceive, self._draw_action), 1
            self._world, self.cursor = world, Cursor(self.cursor.steps, len(self._log))
        return world

    def _model_world(self, seed: int) -> ModelWorld:
        assert self._model is not None
        mdp, (codes, masks) = self._model
        return model_world.model_world(mdp, codes, masks, seed)

    def _run_chunk(
        self, loop: Loop, world: object, memory: Memory, rates: Rates, steps: int
    ) -> None:
        finished, stored = np.empty((steps, 3)), self._values.stored
        try:
            cursor, update = loop(world, stored, memory, rates, self.cursor, finished, self._rng)
        except BaseException:
            self.end_episode()
            self._values.end_step()
            raise
        self._log.extend(finished[: cursor.episodes - self.cursor.episodes])
        self.cursor, self.last_update = cursor, update

    def _check_values(self, algorithm: Algorithm) -> None:
        assert self.last_update is not None
        if not (math.isnan(self.last_update.new) or self.last_update.new == math.inf):
            return
        remedy = "Lower alpha."
        if not algorithm.is_ours and np.isnan(self._values.stored.q[-1]).all():
            remedy += " And if the rule keeps `step.next_state` for later, keep `step.next_row`."
        raise ValueError(
            f"The values of {algorithm.name} diverged within {self.cursor.steps:,} steps. {remedy}"
        )

    def _prepared_loop(self, algorithm: Algorithm, memory: Memory, rates: Rates) -> Loop:
        # A user may have edited their rule, or a constant that it reads, since the last call.
        if self._loop is None or self._loop[0] != algorithm or not algorithm.is_ours:
            loop = self._compiled_loop(algorithm, memory, rates) or self._python_loop(algorithm)
            self._loop = algorithm, loop
        return self._loop[1]

    def _compiled_loop(self, algorithm: Algorithm, memory: Memory, rates: Rates) -> Loop | None:
        if self._model is None:
            return None
        _, rule, choose, on_policy, learns_q, is_ours = algorithm
        if isinstance(self._values, LinearValues):
            loop = joined(model_world, linear, rule, choose, on_policy, learns_q)
        elif self._model[1].masks.size:
            loop = joined(model_world, table, rule, choose, on_policy, learns_q)
        else:
            loop = joined(model_world, table.without_masks, rule, choose, on_policy, learns_q)
        for allocates in (False, True):
            try:
                fast = compiled(loop, trusted=is_ours, allocates=allocates)
                # Compile now, with no step, because Ctrl-C waits for the calls that follow.
                world, stored = self._model_world(0), self._values.stored
                fast(world, stored, memory, rates, Cursor(), np.empty((0, 3)), self._rng)
                return fast
            except CompileError as error:
                reason = error
        warnings.warn(f"{algorithm.name} runs as Python, and slowly. {reason}", stacklevel=7)
        self.use_model(None)
        return None

    def _python_loop(self, algorithm: Algorithm) -> Loop:
        _, rule, choose, on_policy, learns_q, is_ours = algorithm
        if not isinstance(self._values, LinearValues):
            return joined(env_world, table, rule, choose, on_policy, learns_q)
        # Stepping needs Python, but the sums over features do not.
        read, write = for_fixed_types(linear.read), for_fixed_types(linear.write)
        quick = SimpleNamespace(encode=linear.encode, read=read, write=write)
        if is_ours:
            rule = for_fixed_types(rule)
        values = cast(Values[linear.Linear], quick)
        return joined(env_world, values, rule, choose, on_policy, learns_q)


@kernel
def _seed_compiled_code(seed: int) -> None:
    np.random.seed(seed)  # noqa: NPY002
    random.seed(seed + 1)


def _fits(cursor: Cursor, mdp: MDP) -> bool:
    """Whether a saved episode can go on in this model, which may not be its first."""
    if cursor.position == NONE:
        return cursor.action == NONE
    return (
        0 <= cursor.position < mdp.n_states
        and not mdp.terminal[cursor.position]
        and cursor.action in (NONE, *np.flatnonzero(mdp.legal[cursor.position]))
        and cursor.episode_length < (mdp.time_limit or np.inf)
    )
