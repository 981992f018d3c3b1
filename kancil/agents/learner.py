"""The agent that feeds a learning rule, through the compiled loop wherever it can."""

import time
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from kancil import interrupts
from kancil.agents import loop, model_world
from kancil.agents.base import Agent
from kancil.agents.env_world import EnvWorld
from kancil.agents.exploration import (
    epsilon_greedy,
    epsilon_greedy_probabilities,
    greedy_probabilities,
)
from kancil.agents.loop import NONE, Cursor, Rates, Table, Update
from kancil.agents.numbering import Numbering
from kancil.agents.saving import restore
from kancil.agents.schedules import Decay, as_schedule, scheduled
from kancil.checks import number
from kancil.jit import bind, compiled
from kancil.planning.env_model import exact_model, is_watched
from kancil.planning.mdp import MDP

# Compiled code cannot be interrupted, so it runs in chunks of about this length.
CHUNK_SECONDS = 0.05
LONGEST_CHUNK = 500_000


class Learner(Agent, abstract=True):
    """Learns a table `q` with a `rule`. A subclass supplies the rule, and nothing else need change.

    Settings:
        alpha: the step size, a number or a Decay.
        epsilon: the chance of a random action, a number or a Decay.
        initial_q: the first estimate of every Q-value. A high one encourages exploring.
    """

    alpha: float | Decay = Decay(1.0, 0.0, half_life=30)
    epsilon: float | Decay = Decay(1.0, 0.0, half_life=100)
    initial_q: float = 0.0

    rule: ClassVar[Callable[..., Any]]
    on_policy: ClassVar[bool] = True  # whether the rule reads `step.next_action`

    def __post_init__(self) -> None:
        super().__post_init__()
        self._rates()
        self.numbering = Numbering(self.env.observation_space)
        shape = (self.numbering.n_states, self.n_actions)
        self.q = np.full(shape, number("initial_q", self.initial_q))
        self.visits = np.zeros(shape, dtype=np.int64)
        self._state_visits = np.zeros(shape[0], dtype=np.int64)
        self.model = exact_model(self.env)
        self._mark_illegal_actions()
        self._cursor = Cursor()
        self._world: Any = None
        self._loop: Callable[..., Any] | None = None
        self._chunk = 1000
        self.last_update: Update | None = None

    @property
    def compiled(self) -> bool:
        """Whether learning runs compiled over the model, and so never calls `env.step`."""
        return self.model is not None and not is_watched(self.env)

    def action_probabilities(self, observation: Any, deterministic: bool = False) -> np.ndarray:
        states = self.numbering.states(observation)
        if deterministic:
            return greedy_probabilities(self.q[states])
        visits: Any = self._state_visits[states]
        epsilon = scheduled(self._rates().epsilon, visits, self.steps, len(self.episodes))
        return epsilon_greedy_probabilities(self.q[states], np.broadcast_to(epsilon, len(states)))

    def restart_schedules(self) -> None:
        """Forget the visit counts, so that a decayed agent explores and adapts again."""
        self.visits[:] = self._state_visits[:] = 0

    def render(self) -> Any:
        if self.compiled or self._world is None:
            return super().render()
        frame = super().render()
        self._world.leave()  # drawing may change the environment, but that disturbs no episode
        return frame

    def state_dict(self) -> dict[str, Any]:
        world_rng = self._world.rng.bit_generator.state if self.compiled and self._world else None
        return super().state_dict() | {
            **self._table()._asdict(),
            "cursor": self._cursor._asdict(),
            "world_rng": world_rng,
        }

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        super().load_state_dict(saved)
        for name, array in self._table()._asdict().items():
            restore(array, saved[name])
        self._mark_illegal_actions()
        self._cursor = Cursor(**saved["cursor"])
        if self.model and self.compiled and saved["world_rng"] and _fits(self._cursor, self.model):
            self._world = model_world.model_world(self.model, seed=0)
            self._world.rng.bit_generator.state = saved["world_rng"]

    def _learn(self, steps: int) -> None:
        if self._world is None or (not self.compiled and self._world.was_disturbed()):
            self._enter_world()
        last_step = self.steps + steps
        while self.steps < last_step:
            began, chunk = time.perf_counter(), min(self._chunk, last_step - self.steps)
            if self.compiled:
                self._run_compiled(chunk)
            else:
                self._run_in_python(chunk)
            rate = chunk / (time.perf_counter() - began + 1e-9)
            self._chunk = int(np.clip(rate * CHUNK_SECONDS, 1000, LONGEST_CHUNK))
        if not self.compiled:
            self._world.leave()

    def _enter_world(self) -> None:
        seed = int(self._rng.integers(2**32))
        if self.model and self.compiled:
            self._world = model_world.model_world(self.model, seed)
        else:
            self._world = EnvWorld(self.env, self._perceive, seed)
        self._cursor = Cursor(self.steps, len(self.episodes))

    def _run_compiled(self, steps: int) -> None:
        if self._loop is None:
            self._loop = compiled(self._bound_loop(model_world), allocates=False)
            self._run(self._loop, 0)  # compiling takes seconds, and Ctrl-C should not wait for it
        with interrupts.postponed():
            self._run(self._loop, steps)

    def _run_in_python(self, steps: int) -> None:
        try:
            self._run(self._bound_loop(EnvWorld), steps)
        except BaseException:
            self._world = None  # the episode cannot be resumed
            raise

    def _bound_loop(self, world: Any) -> Callable[..., Any]:
        return bind(
            loop.run,
            begin_episode=world.begin_episode,
            take_action=world.take_action,
            choose_action=epsilon_greedy,
            rule=type(self).rule,
            ON_POLICY=self.on_policy,
        )

    def _run(self, run: Callable[..., Any], steps: int) -> None:
        finished = np.empty((steps, 3))
        table, rates = self._table(), self._rates()
        self._cursor, self.last_update = run(
            self._world, table, (), rates, self._cursor, finished, self._rng, steps
        )
        self.episodes.extend(finished[: self._cursor.episodes - len(self.episodes)])
        self.steps = self._cursor.steps

    def _table(self) -> Table:
        if self.q.shape != self.visits.shape:
            raise ValueError(f"q must have the shape {self.visits.shape}, not {self.q.shape}.")
        return Table(self.q, self.visits, self._state_visits)

    def _rates(self) -> Rates:
        gamma = number("gamma", self.gamma, 0, 1)
        return Rates(gamma, as_schedule("alpha", self.alpha), as_schedule("epsilon", self.epsilon))

    def _perceive(self, observation: Any, mask: Any) -> int:
        state = self.numbering.state(observation)
        if mask is not None and np.any(mask):
            self._mark(self.q[state], legal=np.asarray(mask) != 0)
        return state

    def _mark_illegal_actions(self) -> None:
        """Our environments say in advance what is legal, even in states that are never visited."""
        mdp = getattr(self.env.unwrapped, "mdp", None)
        if isinstance(mdp, MDP) and mdp.legal.shape == self.q.shape:
            self._mark(self.q, legal=mdp.legal | mdp.terminal[:, None])

    def _mark(self, q: np.ndarray, legal: np.ndarray) -> None:
        q[legal & (q == -np.inf)] = self.initial_q
        q[~legal] = -np.inf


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
