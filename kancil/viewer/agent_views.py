"""An agent under observation: it advances, is scored, and says what to draw."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import cast

import gymnasium as gym
import numpy as np

from kancil.agents import Agent
from kancil.agents.engine.choices import one_hot
from kancil.agents.features.numbering import KnownStates
from kancil.agents.learning.explanations import Estimates
from kancil.agents.planners import Planner
from kancil.agents.policies.external import PolicyHolder
from kancil.agents.policies.given import as_policy
from kancil.agents.policies.protocol import MustBePlayedError, Policy, batch_policy, tabulate
from kancil.agents.registry import build
from kancil.evaluation import Score, Scorer
from kancil.evaluation.time_limits import FEW_STATES
from kancil.inspection.contract import Action, OffersPicture
from kancil.inspection.masks import by_action
from kancil.inspection.metadata import show_state, shown_state
from kancil.inspection.rollout import Observed, drawing
from kancil.planning import MDP, Sweep
from kancil.rendering.maze import Overlays, best_actions
from kancil.viewer import captions
from kancil.viewer.frames import as_rgb
from kancil.viewer.policies import PolicyComparison, can_compare
from kancil.viewer.snapshot import Board, Curve, is_painted
from kancil.viewer.surface import plane_of
from kancil.viewer.walker import Walker

MOST_POINTS = 300
LONGEST_ROUTE = 5_000
JUDGED_EPISODES = 5


class AgentView:
    """Any agent that learns from steps."""

    unit = "steps"
    has_tall_board = False

    def __init__(self, agent: Agent, scorer: Scorer) -> None:
        self.agent, self._whole_task, self.scorer = agent, scorer, scorer.as_met_by(agent)
        self.walker = Walker(self.scorer.env, mdp=self.scorer.model)
        self._walking_policy = self._shown_policy()
        self.finished = agent.plans_at_once
        self.score: Score | None = None
        self._within_limit = ""
        self.history: list[tuple[int, float]] = []
        self.policy: np.ndarray | None = None  # as last scored, S×A
        self._comparison: PolicyComparison | None = None

    @property
    def count(self) -> int:
        return self.agent.steps

    def _shown_policy(self) -> Policy:
        """The greedy one. A prediction agent has none, and shows the one that it evaluates."""
        scorer, greedy = self.scorer, not self.agent.evaluates_a_policy
        return as_policy(self.agent, scorer.env, None, greedy, scorer.undiscounted_model)

    def advance(self, steps: int) -> None:
        self.agent.learn(steps)
        if (now := self._whole_task.as_met_by(self.agent)) is not self.scorer:
            self.scorer, self.walker = now, Walker(now.env, mdp=now.model)

    def walk(self) -> None:
        if self.walker.ended or self.walker.session.was_disturbed():
            self.walker.restart()
            self._walking_policy.begin_episode()
        else:
            self.walker.move(self._greedy_action(self.walker.observed))

    def rescore(self) -> None:
        if self.scorer.model and self.agent.evaluates_a_policy:
            self.score = self.scorer(self.agent)
            self.policy = self._greedy_policy(self.scorer.model)
        elif self.scorer.model:
            self.policy = self._greedy_policy(self.scorer.model)
            self.score = self.scorer(
                self.agent if self.policy is None else self.policy,
                policy="greedy",
                table="probabilities" if self.policy is not None else None,
            )
        elif self.scorer.judge:
            self.score = self.scorer(self.agent, episodes=JUDGED_EPISODES, policy="greedy")
        else:
            return
        if self._shows_the_limit(self.score):
            limit = self.scorer.model.time_limit if self.scorer.model else None
            self._within_limit = captions.describe_episode(self.score, limit)
        error = self.score.value_error if self.agent.evaluates_a_policy else None
        self.history.append((self.count, self.score.value if error is None else error))
        if len(self.history) > 2 * MOST_POINTS:
            self.history = self.history[::2]

    @property
    def ignores_limit(self) -> bool:
        """Whether a time limit is shown, which exact values do not stop at."""
        best = self.scorer.episode_optimum
        return bool(self._within_limit and best and best.ignored_limit)

    def _shows_the_limit(self, score: Score) -> bool:
        """If it changes the best return, or a gap of 0 would mislead. Then the line stays."""
        best, mdp = self.scorer.episode_optimum, self.scorer.model
        if not (best and mdp and best.has_limit) or self.agent.evaluates_a_policy:
            return False
        if mdp.n_states > FEW_STATES or (best.best_return is None and not mdp.hides_state):
            return False  # too slow to work out between two frames
        return bool(self._within_limit) or best.limit_matters(0 if score.gap else score.episode_gap)

    def moved_to(self, scorer: Scorer) -> "AgentView":
        """The same view after the maze or gamma has changed."""
        agent = self.agent.moved_to(env_for_a_view(scorer), gamma=scorer.gamma)
        agent.restart_schedules()
        view = AgentView(agent, scorer)
        view.history = list(self.history)
        return view

    def online_returns(self) -> tuple[np.ndarray, np.ndarray]:
        """Episode returns against steps, averaged in at most MOST_POINTS groups."""
        rows = self.agent.episodes.since(0)
        rows = rows[:: len(rows) // (100 * MOST_POINTS) + 1]
        size = len(rows) // MOST_POINTS + 1
        groups = rows[len(rows) % size :].reshape(-1, size, 3)
        return groups[:, -1, 2].copy(), groups[:, :, 0].mean(axis=1)

    def board(self, walking: bool) -> Board:
        title = f"{self.agent.label}: {self.count:,} {self.unit}"
        verdict = captions.describe_score(
            self.score, self.agent.evaluates_a_policy, self.ignores_limit
        )
        overlays = self._overlays()
        if walking or self.agent.plans_at_once:
            walker = self.walker
            frame = self._frame(walker.env, walker.session.render)
            caption, state, heading = walker.describe(), walker.state, walker.heading
            here = walker.observed.observation
        else:
            caption, state, heading, frame = self._scene()
            here = self.agent.task_state
            here = getattr(self.agent.env.unwrapped, "state", None) if here is None else here
            told = self.agent.explain()
            is_by_cell = isinstance(self.agent.env.observation_space, gym.spaces.Discrete)
            if told and told.has_states and is_by_cell and overlays.q is not None:
                overlays.changed = told.update.state, told.update.action
        plane = None
        if not (self.scorer.judge or self.scorer.model):
            plane = plane_of(self.agent, as_policy(self.agent, self.scorer.env), here)
        progress = captions.describe_progress(self.agent) if self.unit == "steps" else ""
        pictures = overlays, frame, self._chart(), plane
        texts = progress, self._within_limit
        policies = self._policies(has_frame=frame is not None)
        return Board(title, verdict, caption, state, heading, *pictures, *texts, policies)

    def _policies(self, has_frame: bool) -> np.ndarray | None:
        if self.agent.evaluates_a_policy or not can_compare(self.scorer):
            return None
        if self._comparison is None or self._comparison.scorer is not self.scorer:
            name = "This policy" if isinstance(self.agent, PolicyHolder) else "Learned"
            is_tall = self.has_tall_board
            self._comparison = PolicyComparison(self.scorer, name, is_tall, has_frame)
        return self._comparison.frame(self.policy, self._walking_policy, self._estimates())

    def _scene(self) -> tuple[str, int | None, int, np.ndarray | None]:
        """The caption, and where the agent stands, while it learns."""
        agent, walker, explanation = self.agent, self.walker, self.agent.explain()
        if self.count == 0:
            return "No step yet.", walker.state, 1, self._frame(walker.env, walker.session.render)
        if explanation is None:
            caption, heading = f"Episodes finished: {len(agent.episodes):,}", 1
        else:
            caption = captions.describe_update(explanation, agent.env)
            heading = explanation.update.action
            mdp, task = self.scorer.model, self._whole_task.task
            if task and agent.task_state is not None:
                return caption, shown_state(task.frozen(agent.task_state)), heading, None
            if explanation.position is not None and mdp and not mdp.is_derived:
                # The compiled loop never moves the environment.
                show_state(agent.env, explanation.position, heading)
                frame = self._frame(agent.env, agent.env.unwrapped.render)
                return caption, explanation.position, heading, frame
            if agent.compiled and mdp:  # so its environment has not even been reset
                return caption, None, heading, None
        return caption, shown_state(agent.env), heading, self._frame(agent.env, agent.render)

    def _frame(self, env: gym.Env, render: Callable[[], object]) -> np.ndarray | None:
        inner = env.unwrapped
        if self.scorer.judge and isinstance(inner, OffersPicture):
            policy = batch_policy(as_policy(self.agent, env))
            with drawing(env):
                return inner.picture(policy, self.has_tall_board)
        is_drawn = env.render_mode == "rgb_array" and not is_painted(inner)
        return as_rgb(render()) if is_drawn else None

    def _greedy_action(self, observed: Observed) -> Action:
        return self._walking_policy.action(*observed)

    def _greedy_policy(self, mdp: MDP) -> np.ndarray | None:
        try:
            table = tabulate(self._shown_policy(), mdp)
        except MustBePlayedError:
            return None
        return table if table.ndim == 2 else one_hot(table, mdp.n_actions)

    def _estimates(self) -> Estimates | None:
        return self.agent.estimates(self.scorer.model)

    def _arrows(self, q: np.ndarray) -> np.ndarray:
        return best_actions(q)

    def _chart(self) -> Curve | None:
        """For a task with no picture: what the agent believes, beside the truth if known."""
        mdp, told = self.scorer.model, self._estimates()
        if told is None or is_painted(self.scorer.env.unwrapped):
            return None
        exact = None
        if mdp and mdp.n_states == 1 and told.q is not None:
            unit, estimates, exact = "action", told.q[0], self.scorer.solution.q[0]
            exact = None if getattr(self.agent, "quantity", "Q") != "Q" else exact
        else:
            unit, estimates = "state", told.values
            if mdp and told.is_of_the_return:
                is_given = told.is_of_its_policy and self.policy is not None
                exact = self.scorer.true_values(self.policy if is_given else None)
            estimates = np.where(mdp.reachable, estimates, np.nan) if mdp else estimates
        series = {"estimated": (np.arange(len(estimates)), estimates)}
        if exact is not None:
            series["exact"] = np.arange(len(exact)), np.where(np.isnan(estimates), np.nan, exact)
        return Curve(f"The value of each {unit}", unit.capitalize(), series, None)

    def _overlays(self) -> Overlays:
        mdp = self.scorer.model
        q, values, visits = (self._estimates() or (None,) * 3)[:3]
        if mdp is None or mdp.is_derived or self.score is None or self.policy is None:
            # Without the environment's own model, the agent's states need not be a maze's cells.
            return Overlays()
        wrong = np.zeros(mdp.n_states, dtype=bool)
        if self.score.wrong_states is not None and not self.agent.evaluates_a_policy:
            wrong[self.score.wrong_states] = True
        return Overlays(
            values=None if values is None else np.where(mdp.terminal, np.nan, values),
            q=q,
            arrows=self.policy > 0 if q is None else self._arrows(q),
            visits=visits,
            wrong=wrong,
            route=list(islice(_likeliest_route(mdp, self.policy), LONGEST_ROUTE)),
        )


class PlannerView(AgentView):
    """A planner, which advances one sweep at a time."""

    agent: Planner
    unit = "sweeps"

    def __init__(self, agent: Planner, scorer: Scorer) -> None:
        super().__init__(agent, scorer)
        self._sweeps = agent.sweeps()
        self._count = self._changed_actions = 0
        self.sweep: Sweep | None = None
        self._best, self._known_states = agent.mdp.legal, KnownStates(agent.mdp)

    @property
    def count(self) -> int:
        return self._count

    def advance(self, steps: int) -> None:
        for sweep in islice(self._sweeps, steps):
            self.sweep, self._count = sweep, self._count + 1
            # Arrows change only at an improvement: keeping the two phases apart is the lesson.
            if sweep.phase == "improvement":
                before, self._best = self._best, best_actions(sweep.q) & self.agent.mdp.legal
                self._changed_actions = int((before != self._best).any(axis=1).sum())
            self.finished = bool(np.isfinite(sweep.error_bound))

    def moved_to(self, scorer: Scorer) -> AgentView:
        settings = self.agent.settings | {"gamma": scorer.gamma}
        return make_view(build(type(self.agent), env_for_a_view(scorer), settings), scorer)

    def _scene(self) -> tuple[str, int | None, int, np.ndarray | None]:
        walker = self.walker
        caption = captions.describe_sweep(self.sweep, self._changed_actions)
        return caption, walker.state, walker.heading, self._frame(walker.env, walker.session.render)

    def _greedy_action(self, observed: Observed) -> Action:
        actions = self.scorer.actions
        legal = None if observed.mask is None else by_action(actions, observed.mask)[None]
        (state,) = self._known_states.states(observed.observation, legal)
        return actions.numbered(self._greedy_policy(self.agent.mdp)[state].argmax())

    def _greedy_policy(self, mdp: MDP) -> np.ndarray:
        if self.sweep is None:
            return mdp.uniform_policy
        policy = self.sweep.policy
        return policy if policy.ndim == 2 else one_hot(policy, mdp.n_actions)

    def _estimates(self) -> Estimates:
        if self.sweep is None:
            return Estimates(np.zeros(self._best.shape), np.zeros(len(self._best)))
        return Estimates(self.sweep.q, self.sweep.values)

    def _arrows(self, q: np.ndarray) -> np.ndarray:
        return self._best


def env_for_a_view(scorer: Scorer) -> gym.Env:
    """An explored environment can be drawn only as it stands, so it is then stepped for real."""
    is_drawn = scorer.env.render_mode == "rgb_array"
    return scorer.new_env(
        must_be_stepped=is_drawn and bool(scorer.model and scorer.model.is_derived)
    )


def make_view(agent: Agent, scorer: Scorer) -> AgentView:
    return (
        PlannerView(cast(Planner, agent), scorer)
        if agent.plans_in_sweeps
        else AgentView(agent, scorer)
    )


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
