"""Running a learner's loop: compiled or in Python, in chunks, and able to pause anywhere."""

import math
import time
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from kancil import interrupts
from kancil.agents.engine import linear, loop, model_world
from kancil.agents.engine.env_world import EnvWorld
from kancil.agents.engine.exploration import EXPLORATIONS
from kancil.agents.engine.loop import NONE, Cursor, Update
from kancil.jit import CompileError, bind, compiled, for_fixed_types
from kancil.planning import MDP
from kancil.planning.env_model import is_watched

if TYPE_CHECKING:
    from kancil.agents.learner import Learner

# Compiled code cannot be interrupted, so it runs in chunks of about this length.
CHUNK_SECONDS = 0.05
SHORTEST_CHUNK, LONGEST_CHUNK = 200, 500_000


class Driver:
    def __init__(self, agent: "Learner", rng: np.random.Generator) -> None:
        self.agent, self.rng = agent, rng
        can_compile = agent.estimates.by_state and not is_watched(agent.env)
        self.model = agent.model if can_compile else None
        self.cursor = Cursor()
        self.last_update: Update | None = None
        self._world: Any = None
        self._loop: Callable[..., Any] | None = None
        self._loop_is_for: Any = None
        self._chunk = SHORTEST_CHUNK

    @property
    def is_compiled(self) -> bool:
        return self.model is not None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_loop": None, "_loop_is_for": None}

    def run(self, steps: int) -> None:
        agent, run = self.agent, self._prepared_loop()
        if self._world is None or (not self.is_compiled and self._world.was_disturbed()):
            self._enter_world()
        last_step = agent.steps + steps
        while agent.steps < last_step:
            began, chunk = time.perf_counter(), min(self._chunk, last_step - agent.steps)
            if self.is_compiled:
                with interrupts.postponed():
                    self._run_chunk(run, chunk)
            else:
                self._run_chunk(run, chunk)
            rate = chunk / (time.perf_counter() - began + 1e-9)
            self._chunk = int(min(max(rate * CHUNK_SECONDS, SHORTEST_CHUNK), LONGEST_CHUNK))
        self.leave()

    def leave(self) -> None:
        if self._world is not None and not self.is_compiled:
            self._world.leave()

    def state_dict(self) -> dict[str, Any]:
        world_rng = self._world.rng.bit_generator.state if self.model and self._world else None
        return {"cursor": self.cursor._asdict(), "world_rng": world_rng}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.cursor = Cursor(**saved["cursor"])
        if self.model and saved["world_rng"] and _fits(self.cursor, self.model):
            self._world = model_world.model_world(self.model, seed=0)
            self._world.rng.bit_generator.state = saved["world_rng"]

    def _enter_world(self) -> None:
        agent, seed = self.agent, int(self.rng.integers(2**32))
        if self.model:
            self._world = model_world.model_world(self.model, seed)
        else:
            self._world = EnvWorld(agent.env, agent.estimates.perceive, seed)
        self.cursor = Cursor(agent.steps, len(agent.episodes))

    def _run_chunk(self, run: Callable[..., Any], steps: int) -> None:
        agent, finished = self.agent, np.empty((steps, 3))
        try:
            self.cursor, update = self._call(run, self._world, finished)
        except BaseException:
            self._world = None  # the episode cannot be resumed
            raise
        agent.episodes.extend(finished[: self.cursor.episodes - len(agent.episodes)])
        agent.steps, self.last_update = self.cursor.steps, update
        if math.isnan(update.new) or update.new == math.inf:
            raise ValueError(
                f"The values of {agent.name} diverged within {agent.steps:,} steps. Lower alpha."
            )

    def _call(self, run: Callable[..., Any], world: Any, finished: np.ndarray) -> Any:
        agent, estimates = self.agent, self.agent.estimates
        learned = estimates.table, estimates.linear, agent.memory
        return run(world, *learned, agent.rates(), self.cursor, finished, self.rng)

    def _prepared_loop(self) -> Callable[..., Any]:
        agent, cls = self.agent, type(self.agent)
        rule: Any = cls.linear_rule if agent.is_linear else cls.rule
        is_ours = str(rule.__module__).startswith("kancil.")
        # A user may have edited their rule, or a constant that it reads, since the last call.
        if self._loop is None or not is_ours or self._loop_is_for != (rule, agent.exploration):
            self._loop_is_for = rule, agent.exploration
            self._loop = self._new_loop(rule, is_ours)
        return self._loop

    def _new_loop(self, rule: Callable[..., Any], is_ours: bool) -> Callable[..., Any]:
        agent = self.agent
        parts: dict[str, Any] = {
            "choose_action": EXPLORATIONS[agent.exploration].choose,
            "refresh": linear.refresh if agent.is_linear else linear.leave_alone,
            "rule": rule,
        }
        if self.model:
            run = self._bind(model_world, parts)
            for allocates in (False, True):
                try:
                    fast = compiled(run, trusted=is_ours, allocates=allocates)
                    # Compile now, with no step, because Ctrl-C waits for the calls that follow.
                    self._call(fast, model_world.model_world(self.model, 0), np.empty((0, 3)))
                    return fast
                except CompileError as error:
                    reason = error
            warnings.warn(f"{agent.name} runs as Python, and slowly. {reason}", stacklevel=6)
            self.model = self._world = None
        elif agent.is_linear and is_ours:
            # Stepping needs Python, but the sums over features do not.
            parts = {name: for_fixed_types(part) for name, part in parts.items()}
        return self._bind(EnvWorld, parts)

    def _bind(self, world: Any, parts: dict[str, Any]) -> Callable[..., Any]:
        return bind(
            loop.run,
            begin_episode=world.begin_episode,
            take_action=world.take_action,
            ON_POLICY=self.agent.on_policy,
            LEARNS_Q=self.agent.learns_q,
            **parts,
        )


def _fits(cursor: Cursor, mdp: MDP) -> bool:
    """Whether a saved episode can go on in this model, which may not be its first."""
    if cursor.state == NONE:
        return cursor.action == NONE
    return (
        0 <= cursor.state < mdp.n_states
        and not mdp.terminal[cursor.state]
        and cursor.action in (NONE, *np.flatnonzero(mdp.legal[cursor.state]))
        and cursor.episode_length < (mdp.time_limit or np.inf)
    )
