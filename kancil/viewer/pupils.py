"""An agent under observation: it advances, is scored, and says what to draw."""

import copy
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from kancil.agents import Agent, Learner, make
from kancil.agents.planners import Planner
from kancil.envs import MazeEnv
from kancil.evaluation import Score, Scorer
from kancil.evaluation.policies import batch_policy, greedy_action, tabulate
from kancil.planning import MDP, Sweep
from kancil.planning.env_model import observations
from kancil.rendering.maze import Overlays, best_actions
from kancil.viewer import captions
from kancil.viewer.snapshot import Board
from kancil.viewer.walker import Walker

MOST_POINTS = 300
LONGEST_ROUTE = 5_000
JUDGED_EPISODES = 5


class Pupil:
    """Any agent that learns from steps."""

    unit = "steps"
    finished = False
    has_tall_board = False

    def __init__(self, agent: Any, scorer: Scorer) -> None:
        self.agent, self.scorer = agent, scorer
        self.walker = Walker(scorer.env)
        self.score: Score | None = None
        self.history: list[tuple[int, float]] = []
        self.policy: np.ndarray | None = None  # as last scored, S×A

    @property
    def count(self) -> int:
        return self.agent.steps

    def advance(self, steps: int) -> None:
        self.agent.learn(steps)

    def walk(self) -> None:
        if self.walker.ended:
            self.walker.restart()
        else:
            self.walker.move(self._greedy_action(self.walker.observation))

    def rescore(self) -> None:
        if self.scorer.model:
            self.policy = self._greedy_policy(self.scorer.model)
            self.score = self.scorer(self.policy)
        elif self.scorer.judge:
            self.score = self.scorer(self.agent, episodes=JUDGED_EPISODES)
        else:
            return
        self.history.append((self.count, self.score.value))
        if len(self.history) > 2 * MOST_POINTS:
            self.history = self.history[::2]

    def moved_to(self, scorer: Scorer) -> "Pupil":
        """The same pupil after the maze or gamma has changed."""
        agent = self.agent.moved_to(copy.deepcopy(scorer.env), gamma=scorer.gamma)
        if isinstance(agent, Learner):
            agent.restart_schedules()
        pupil = Pupil(agent, scorer)
        pupil.history = list(self.history)
        return pupil

    def online_returns(self) -> tuple[np.ndarray, np.ndarray]:
        """Episode returns against steps, averaged in at most MOST_POINTS groups."""
        rows = self.agent.episodes.rows
        rows = rows[:: len(rows) // (100 * MOST_POINTS) + 1]
        size = len(rows) // MOST_POINTS + 1
        groups = rows[len(rows) % size :].reshape(-1, size, 3)
        return groups[:, -1, 2].copy(), groups[:, :, 0].mean(axis=1)

    def board(self, walking: bool) -> Board:
        title = f"{self.agent.label}: {self.count:,} {self.unit}"
        verdict, overlays = captions.describe_score(self.score), self._overlays()
        if walking:
            walker = self.walker
            frame = self._frame(walker.env, walker.env.render)
            caption, state, heading = walker.describe(), walker.state, walker.heading
        else:
            caption, state, heading, frame = self._scene()
        return Board(title, verdict, caption, state, heading, overlays, frame)

    def _scene(self) -> tuple[str, int | None, int, np.ndarray | None]:
        """The caption, and where the agent stands, while it learns."""
        agent, inner = self.agent, self.agent.env.unwrapped
        update = getattr(agent, "last_update", None)
        if self.count == 0 or (update is None and isinstance(agent, Learner)):
            frame = self._frame(self.walker.env, self.walker.env.render)
            return "No step yet.", self.walker.state, 1, frame
        if update is None:
            caption = f"Episodes finished: {len(agent.episodes):,}"
            return caption, getattr(inner, "state", None), 1, self._frame(agent.env, agent.render)
        caption = captions.describe_update(update, agent)
        if not agent.compiled:
            return (
                caption,
                getattr(inner, "state", None),
                update.action,
                self._frame(agent.env, agent.render),
            )
        # The compiled loop never moves the environment, so pose it as Gymnasium's grids allow.
        inner.s, inner.lastaction = update.next_state, update.action
        return caption, update.next_state, update.action, self._frame(inner, inner.render)

    def _frame(self, env: Any, render: Any) -> np.ndarray | None:
        inner = env.unwrapped
        if self.scorer.judge and hasattr(inner, "picture"):
            return inner.picture(batch_policy(self.agent, env.action_space), self.has_tall_board)
        is_drawn_by_us = isinstance(inner, MazeEnv)
        return render() if env.render_mode == "rgb_array" and not is_drawn_by_us else None

    def _greedy_action(self, observation: Any) -> Any:
        return greedy_action(self.agent, observation, self.agent.env.action_space)

    def _greedy_policy(self, mdp: MDP) -> np.ndarray | None:
        return tabulate(self.agent, self.scorer.env, mdp)

    def _q(self) -> np.ndarray | None:
        if isinstance(self.agent, Learner) and not self.agent.estimates.by_state:
            return None
        mdp, agent = self.scorer.model, self.agent
        if hasattr(agent, "q"):
            return agent.q.copy()
        if mdp and hasattr(agent, "action_values"):
            return agent.action_values(np.array(list(observations(agent.env, range(mdp.n_states)))))
        return None

    def _values_and_arrows(self, q: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.array(getattr(self.agent, "state_values", q.max(axis=1))), best_actions(q)

    def _overlays(self) -> Overlays:
        mdp, q = self.scorer.model, self._q()
        values, arrows = (None, None) if q is None else self._values_and_arrows(q)
        if mdp is None or self.score is None or self.policy is None:
            # Without a model, the agent's states need not be a maze's cells.
            return Overlays(values=None if self.walker.state is not None else values)
        wrong = np.zeros(mdp.n_states, dtype=bool)
        wrong[self.score.wrong_states] = True
        visits = getattr(self.agent, "visits", None)
        return Overlays(
            values=None if values is None else np.where(mdp.terminal, np.nan, values),
            q=q,
            arrows=self.policy > 0 if arrows is None else arrows,
            visits=None if visits is None or q is None else visits.sum(axis=1),
            wrong=wrong,
            route=list(islice(_likeliest_route(mdp, self.policy), LONGEST_ROUTE)),
        )


class PlanningPupil(Pupil):
    """A planner, which advances one sweep at a time."""

    unit = "sweeps"

    def __init__(self, agent: Planner, scorer: Scorer) -> None:
        super().__init__(agent, scorer)
        self._sweeps = agent.sweeps()
        self._count = self._changed_actions = 0
        self.sweep: Sweep | None = None
        self._arrows = agent.model.legal

    @property
    def count(self) -> int:
        return self._count

    def advance(self, steps: int) -> None:
        for sweep in islice(self._sweeps, steps):
            self.sweep, self._count = sweep, self._count + 1
            # Arrows change only at an improvement: keeping the two phases apart is the lesson.
            if sweep.phase == "improvement":
                before, self._arrows = self._arrows, best_actions(sweep.q) & self.agent.model.legal
                self._changed_actions = int((before != self._arrows).any(axis=1).sum())
            self.finished = bool(np.isfinite(sweep.error_bound))

    def moved_to(self, scorer: Scorer) -> Pupil:
        settings = self.agent.settings | {"gamma": scorer.gamma}
        return enrol(make(type(self.agent), scorer.env, **settings), scorer)

    def _scene(self) -> tuple[str, int | None, int, np.ndarray | None]:
        walker = self.walker
        caption = captions.describe_sweep(self.sweep, self._changed_actions)
        return caption, walker.state, walker.heading, self._frame(walker.env, walker.env.render)

    def _greedy_action(self, observation: Any) -> Any:
        state = self.agent.numbering.state(observation)
        return int(self._greedy_policy(self.agent.model)[state].argmax()) + self.agent.first_action

    def _greedy_policy(self, mdp: MDP) -> np.ndarray:
        if self.sweep is None:
            allowed = mdp.legal | mdp.terminal[:, None]
            return allowed / allowed.sum(axis=1, keepdims=True)
        policy = self.sweep.policy
        return policy if policy.ndim == 2 else 1.0 * (policy[:, None] == np.arange(mdp.n_actions))

    def _q(self) -> np.ndarray:
        return np.zeros(self.agent.model.legal.shape) if self.sweep is None else self.sweep.q

    def _values_and_arrows(self, q: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return q[:, 0] if self.sweep is None else self.sweep.values, self._arrows


def enrol(agent: Agent, scorer: Scorer) -> Pupil:
    return PlanningPupil(agent, scorer) if isinstance(agent, Planner) else Pupil(agent, scorer)


def _likeliest_route(mdp: MDP, policy: np.ndarray) -> Iterator[int]:
    """Where the policy leads from the first start if nothing slips, until it ends or repeats."""
    outcomes, state, seen = mdp.outcomes, int(mdp.starts.states[0]), set()
    while state not in seen and policy[state].max() == 1 and not mdp.terminal[state]:
        yield state
        seen.add(state)
        row = state * mdp.n_actions + int(policy[state].argmax())
        first, last = outcomes.offsets[row : row + 2]
        state = int(outcomes.next_states[first + outcomes.probabilities[first:last].argmax()])
    if state not in seen:
        yield state
