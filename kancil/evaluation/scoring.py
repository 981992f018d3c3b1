"""How good an agent is, and how far from the best possible."""

import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, cast

import gymnasium as gym
import numpy as np

from kancil import display, planning
from kancil.agents import Agent
from kancil.agents.policies.controller import ControllerPolicy
from kancil.agents.policies.given import TablePolicy, as_policy
from kancil.agents.policies.planned import PlannedPolicy
from kancil.agents.policies.protocol import MustBePlayedError, Policy, batch_policy, tabulate
from kancil.agents.policies.stable_baselines import is_vec_env, out_of_vec_env
from kancil.agents.saving.compatibility import check_fit, describe_env
from kancil.checks import one_of, whole_number
from kancil.envs.lookup import opened
from kancil.evaluation.hidden_state import WithMemory
from kancil.evaluation.intervals import mean_interval
from kancil.evaluation.sampling import USUAL_EPISODES, play_episodes
from kancil.evaluation.time_limits import EpisodeOptimum, is_quick_to_plan, shortfall
from kancil.files import FilePath
from kancil.inspection.actions import Actions
from kancil.inspection.api import as_env
from kancil.inspection.contract import Changes, Judge
from kancil.inspection.copies import copy_env
from kancil.inspection.dynamics import changing_task
from kancil.inspection.metadata import gamma_for, own_judge
from kancil.inspection.wrappers import change_to_behaviour, env_name
from kancil.models.budget import Budget
from kancil.models.cache import FOR_A_SCORE, ModelCache
from kancil.models.finding import read_model
from kancil.planning import graph
from kancil.planning.evaluation import checked_policy
from kancil.planning.finite_horizon import plan_value, plan_values
from kancil.planning.hidden import hides_more_than_time
from kancil.planning.long_run import is_continuing
from kancil.planning.pomdp.solver import Bounds
from kancil.planning.small import PolicyEvaluation
from kancil.planning.solver import solve_to_scale
from kancil.planning.sparse_model import policy_chain

ROUNDING = 1e-12  # as a share of a value
POLICIES = ("greedy", "own")
SEEING_THE_STATE = "an agent that sees the state"


def _unknown() -> None:
    return None


@dataclass(frozen=True, repr=False)
class Score:
    """The worth of an agent's policy, averaged over start states.

    Attributes:
        value: the expected discounted return. An exact one ignores the time limit, and a sampled
            one stops there.
        optimum, gap: the best possible value, and `optimum - value`; None without a model.
            A sampled value that a time limit has cut short has no gap, but an `episode_gap`.
        optimum_bounds: the optimum lies between these. Where state is hidden they may differ, and
            `optimum` and `gap` are given only if they are within 0.1%, to the proven digits.
        exact: whether `value` was computed from the model, not estimated from episodes.
        never_ends: an episode may go on for ever unless a limit cuts it off.
        interval: the 95% interval of an estimated value.
        episodes: how many were played for the estimate.
        wrong_states: the reachable states in which the agent may take an action that is not
            optimal, or circles for ever; None for an estimate, or without a table of states.
        references: where no optimum can be known, a bound or returns to compare with.
        notes: what the environment has to say about its data.
        reason: why the value is not exact, or why there is no optimum.
        policy: "greedy", or "own" for the policy with all its exploring.
        value_error: the root mean square error of the agent's values, over reachable states.
            For a prediction agent, that is against the values of the policy that it evaluates.
    """

    value: float
    optimum: float | None
    gap: float | None
    exact: bool
    never_ends: bool
    interval: tuple[float, float] | None = None
    episodes: int = 0
    wrong_states: np.ndarray | None = field(default=None, repr=False, compare=False)
    references: dict[str, float] = field(default_factory=dict, hash=False)
    notes: tuple[str, ...] = field(default=(), repr=False)
    reason: str | None = None
    policy: str = "greedy"
    value_error: float | None = field(default=None, compare=False)
    _bounds: Bounds | None = field(default=None, kw_only=True, repr=False, compare=False)
    _average_reward: Callable[[], float | None] = field(
        default=_unknown, kw_only=True, repr=False, compare=False
    )
    _episode_return: Callable[[], float | None] = field(kw_only=True, repr=False, compare=False)
    _best: EpisodeOptimum | float | None = field(
        default=None, kw_only=True, repr=False, compare=False
    )

    def __repr__(self) -> str:
        named = {"value": self.value, "optimum": self.optimum, "gap": self.gap, "exact": self.exact}
        if self.interval:
            named["interval"] = "({:.6g}, {:.6g})".format(*self.interval)  # type: ignore[assignment]
        if self.limit_that_matters:
            named |= {"episode_return": self.episode_return, "episode_gap": self.episode_gap}
        parts = [f"{key}={display.as_words(x)}" for key, x in named.items() if x is not None]
        if self.optimum is None and self.optimum_bounds:
            parts.append("optimum_bounds=({:.6g}, {:.6g})".format(*self.optimum_bounds))
        if self.never_ends:
            parts.append("never_ends=True")
        return f"Score({', '.join(parts)})"

    def _repr_html_(self) -> str:
        limit = self.limit_that_matters
        has_interval = self.interval and not np.isnan(self.interval[0])
        named = {
            "Value (exact)" if self.exact else "Sampled value (not exact)": self.value,
            "95% interval": "{:.6g} to {:.6g}".format(*self.interval or ())
            if has_interval
            else None,
            "Optimum": self._bounds.in_words() if self._bounds else self.optimum,
            "Gap": gaps.as_range() if self.gap is None and (gaps := self.gap_bounds) else self.gap,
            "Episode return": self.episode_return,
            "Best episode return": self.best_episode_return if limit else None,
            "Episode gap": self.episode_gap if limit else None,
            "Average reward" if self.exact else "Sampled reward of a step": self.average_reward,
            "Error of its values": self.value_error,
            "States with a wrong action": None
            if self.wrong_states is None
            else len(self.wrong_states),
            "Policy": self.policy,
        }
        endless = "With this policy an episode may never end." if self.never_ends else ""
        notes = map(display.text, (self.limit_note, self.reason, *self.notes, endless))
        return display.page(display.facts(named | self.references), *notes)

    @property
    def optimum_bounds(self) -> Bounds | None:
        if self._bounds is None and self.optimum is not None:
            return Bounds(self.optimum, self.optimum)
        return self._bounds

    @property
    def gap_bounds(self) -> Bounds | None:
        """The gap of an exact value lies between these."""
        if not (self.exact and (bounds := self.optimum_bounds)):
            return None
        return Bounds(*(max(0.0, each - self.value) for each in bounds))

    @cached_property
    def episode_return(self) -> float | None:
        """The expected undiscounted return within the time limit; None if too long to compute."""
        return self._episode_return()

    @property
    def best_episode_return(self) -> float | None:
        """The most that `episode_return` can be, for a policy that may count the steps."""
        return self._best.best_return if isinstance(self._best, EpisodeOptimum) else self._best

    @property
    def episode_gap(self) -> float | None:
        """`best_episode_return - episode_return`. It is exact if the score is."""
        best = self.best_episode_return
        return None if best is None else shortfall(best, self.episode_return)

    @property
    def limit_that_matters(self) -> str | None:
        """The time limit in words, if the episode's figures tell more than the value does."""
        best = self._best
        matters = isinstance(best, EpisodeOptimum) and best.limit_matters(self.episode_gap)
        return cast(EpisodeOptimum, best).limit_name if matters else None

    @property
    def limit_note(self) -> str | None:
        """Which figures stop at the time limit, and which do not."""
        if not (isinstance(self._best, EpisodeOptimum) and self.limit_that_matters):
            return None
        return self._best.note(self.exact)

    @cached_property
    def average_reward(self) -> float | None:
        """The mean reward of a step in the long run; None unless the task is continuing."""
        return self._average_reward()


def score(
    agent: object,
    env: gym.Env | FilePath,
    gamma: float | None = None,
    *,
    episodes: int | None = None,
    max_steps: int | None = None,
    seed: int = 0,
    policy: str | None = None,
    table: str | None = None,
) -> Score:
    """Score an agent, a function, a dictionary or a table: exactly if `env` has an exact model.

    `policy` is "greedy" or "own"; by default it is "own" only for agents that learn a policy
    directly. `table` says whether a table, a function or a torch module gives "q" values or
    "probabilities". `env` may be a VecEnv of Stable-Baselines3.

    An environment with a `Judge` of its own is scored by that, exactly where it can be.
    Otherwise the score is estimated from `episodes` episodes of at most `max_steps` steps.
    `gamma` defaults to the agent's own, or else to the environment's. A plan for a number of
    periods is scored over those periods.
    """
    gamma = getattr(agent, "gamma", None) if gamma is None else gamma
    plans = PlannedPolicy, planning.Plan, ControllerPolicy
    horizon = agent.horizon if isinstance(agent, plans) else None
    if is_vec_env(env):
        agent, env = out_of_vec_env(agent, env, table, policy != "own")
    with opened(env) as scored:
        return Scorer(scored, gamma, horizon=horizon)(
            agent, episodes=episodes, max_steps=max_steps, seed=seed, policy=policy, table=table
        )


class Scorer:
    """Solves an environment once, and then scores any number of agents on it.

    With a `horizon`, values are of so many steps. At gamma 1 the time limit is the horizon, where
    values would have no bound without it.
    """

    def __init__(
        self,
        env: gym.Env,
        gamma: float | None = None,
        budget: Budget = FOR_A_SCORE,
        horizon: int | None = None,
    ) -> None:
        self.env = env = as_env(env)
        self.horizon = horizon
        self.gamma, self.actions = gamma_for(env, gamma), Actions(env.action_space)
        self.current = ModelCache(env, budget)
        self.model, self.reason = self.current.mdp, self.current.reason
        self._notes, self._leaves_its_space = self.current.notes, False
        if self.current.is_env_fault:
            self._take_a_model_that_leaves_its_space(budget)
        self.episode_optimum = EpisodeOptimum(self.model, horizon) if self.model else None
        self.judge = None if self.model else own_judge(env, self.gamma)
        self.optimum = self.judge.optimum if self.judge else None
        self.references = self.judge.references if self.judge else {}
        self.optimum_bounds: Bounds | None = None  # only where more than the time is hidden
        self._latest: tuple[np.ndarray, Callable[..., Score]] | None = None
        self.task, self._stages = changing_task(env), dict[object, Scorer]()
        self._evaluated: PolicyEvaluation | None = None
        if self.task and (change := change_to_behaviour(env)):
            raise ValueError(f"{self.reason} It cannot be scored where {change}.")
        if self.model:
            try:
                self._solve(self.model)
            except planning.UnboundedError as error:
                if (limit := self.model.time_limit) and is_quick_to_plan(self.model, limit):
                    self.horizon, self.episode_optimum = limit, EpisodeOptimum(self.model, limit)
                    self._solve(self.model)
                elif self.model.is_derived:
                    self.model, self.reason = None, str(error)  # episodes may still have a limit
                else:
                    raise

    def _take_a_model_that_leaves_its_space(self, budget: Budget) -> None:
        """No table has a row for such an observation, but a function or a plan may answer it."""
        with suppress(planning.NoModelError):
            result = read_model(self.env, budget)
            self.model, self.reason = planning.MDP.from_result(result), None
            self._notes, self._leaves_its_space = result.notes, True

    def new_env(self, must_be_stepped: bool = False) -> gym.Env:
        """A copy to learn in, whose agents need not look for the model again."""
        env = copy_env(self.env)
        self.current.share_with(env, must_be_stepped)
        return env

    def as_met_by(self, agent: object = None) -> "Scorer":
        """For a task that differs with the seed or with time: a scorer of it as the agent left it.

        For any other's policy, that is as the environment stands.
        """
        if self.task is None:
            return self
        own = agent.task_state if isinstance(agent, Agent) else None
        if np.isnan(state := self.task.state if own is None else own).any():
            (trial := copy_env(self.env)).reset(seed=0)
            state = cast(Changes, trial.unwrapped).state
        if (key := state.tobytes()) not in self._stages:
            env = self.task.frozen(state)
            known = (each for each in self._stages.values() if each.env is env)
            self._stages = {key: next(known, None) or Scorer(env, self.gamma, horizon=self.horizon)}
        return self._stages[key]

    def __call__(
        self,
        agent: object,
        *,
        episodes: int | None = None,
        max_steps: int | None = None,
        seed: int = 0,
        policy: str | None = None,
        table: str | None = None,
    ) -> Score:
        episodes = None if episodes is None else whole_number("episodes", episodes, 1)
        max_steps = None if max_steps is None else whole_number("max_steps", max_steps, 1)
        seed = whole_number("seed", seed)
        policy = one_of("policy", policy or getattr(agent, "scored_policy", "greedy"), POLICIES)
        if isinstance(agent, Agent) and agent.env is not self.env:
            check_fit(describe_env(agent.env), self.env)
        scorer = self.as_met_by(agent)
        asked = as_policy(agent, self.env, table, policy == "greedy", scorer.undiscounted_model)
        return scorer._score(agent, asked, episodes, max_steps, seed, policy)

    @property
    def undiscounted_model(self) -> planning.MDP | None:
        return self.model if self.gamma == 1 and not self._leaves_its_space else None

    def _score(
        self,
        agent: object,
        asked: Policy,
        episodes: int | None,
        max_steps: int | None,
        seed: int,
        policy: str,
    ) -> Score:
        reason, is_greedy = self.reason, policy == "greedy"
        try:
            if self.model and isinstance(asked, ControllerPolicy):
                return self._of_controller(self.model, asked)(policy=policy)
            if self._leaves_its_space and isinstance(asked, TablePolicy):
                raise MustBePlayedError(str(self.current.reason))
            if self.model and isinstance(asked, PlannedPolicy) and asked.needs_period(self.model):
                return self._by_period(self.model, asked.by_period(self.model))(policy=policy)
            if self.model:
                table = tabulate(asked, self.model)
                # Late in a run, the greedy policy seldom changes between two checkpoints.
                if self._latest is None or not np.array_equal(table, self._latest[0]):
                    self._latest = table, self._exact(self.model, table)
                error = self._value_error(agent, self.model, None if is_greedy else table)
                return self._latest[1](policy=policy, value_error=error)
            if self.judge and is_greedy and not isinstance(asked, TablePolicy):
                return self._judged(self.judge, asked, episodes or USUAL_EPISODES, seed)
        except MustBePlayedError as fault:
            reason = str(fault)
        dynamics = None if self.current.must_be_stepped else self.current.dynamics
        max_steps = max_steps or self.horizon
        played = play_episodes(asked, self.env, self.gamma, episodes, max_steps, seed, dynamics)
        discounted, totals, cut_off, terminated, lengths = np.array(played).T
        value, is_unfinished = float(discounted.mean()), cut_off.any() and max_steps is None
        goes_on = self.is_continuing if self.model else not terminated.any()
        # The optimum goes on past the time limit, so a value that stopped there cannot be set
        # against it.
        limit = self.episode_optimum and self.episode_optimum.ignored_limit
        is_cut_short = bool(limit and ((lengths >= limit) & (terminated == 0)).any())
        return Score(
            value,
            self.optimum,
            gap=None if self.optimum is None or is_cut_short else self.optimum - value,
            exact=False,
            never_ends=bool(cut_off.any() or not terminated.any()) and max_steps is None,
            interval=mean_interval(discounted),
            episodes=len(played),
            reason=reason,
            policy=policy,
            notes=self._notes,
            references=self.references,
            _bounds=self.optimum_bounds,
            _episode_return=_unknown if is_unfinished else partial(float, totals.mean()),
            _best=None if cut_off.any() else self.episode_optimum,
            _average_reward=partial(float, totals.sum() / lengths.sum()) if goes_on else _unknown,
        )

    def regret(self, agent: Agent | None = None) -> float | None:
        """How much more the best policy earns on average; None where that is not known exactly.

        An unfinished episode adds only the amount by which its return so far is below both 0 and
        the best return. An agent that has played no step has no regret.
        """
        if self.task:
            return None if self.task.changes_with_time else self.as_met_by(agent).regret(agent)
        mdp, finished, unfinished, episodes, steps = self.model, 0.0, 0.0, 0, 0
        if agent:
            finished, episodes, steps = (
                agent.episodes.total,
                len(agent.episodes),
                agent.steps_played,
            )
            unfinished = agent.earned - finished
            if not steps:
                return None
        if mdp and self.is_continuing and not mdp.time_limit:
            gain = self.best_gain
            return None if gain is None else steps * gain - finished - unfinished
        if (best := self.best_episode_return) is None:
            return None
        return episodes * best - finished + max(0, min(0, best) - unfinished)

    @cached_property
    def is_continuing(self) -> bool:
        return bool(self.model and is_continuing(self.model))

    @cached_property
    def best_gain(self) -> float | None:
        """The best average reward of a continuing task, where it has a single one."""
        if not (self.model and self.is_continuing) or self.model.hides_state:
            return None
        try:
            return planning.average_reward(self.model, tolerance=1e-6 * self._scale).gain
        except ValueError:
            return None

    @property
    def _scale(self) -> float:
        assert self.model is not None
        return float(np.abs(self.model.outcomes.rewards).max()) or 1.0

    def _value_error(
        self, agent: object, mdp: planning.MDP, own: np.ndarray | None
    ) -> float | None:
        """Against the optimal values; or, for its `own` policy, against that policy's."""
        if self._leaves_its_space:
            return None
        estimates = agent.estimates(mdp) if isinstance(agent, Agent) else None
        if not (estimates and estimates.is_of_the_return and len(estimates.values) == mdp.n_states):
            return None
        if self.horizon:  # a state then has a value for each period
            return None
        if estimates.is_of_its_policy and own is None:
            own = tabulate(as_policy(agent, self.env, greedy=False), mdp)
        if self._hides_state and not estimates.is_of_its_policy:
            return None
        true = self.true_values(own)
        if np.count_nonzero(np.isnan(estimates.values)):
            return np.inf
        with np.errstate(invalid="ignore", over="ignore"):
            errors = np.abs(estimates.values - true)[mdp.reachable]
            return float(np.hypot.reduce(errors)) / math.sqrt(len(errors))  # squares may overflow

    def true_values(self, policy: np.ndarray | None) -> np.ndarray:
        """Of each state of the model: under this policy, or with None under the best."""
        if policy is not None and self.model and self.horizon:
            return plan_values(self.model, [policy] * self.horizon, self.gamma)
        return self.solution.values if policy is None else self._evaluate(policy).values

    def _evaluate(self, policy: np.ndarray) -> PolicyEvaluation:
        if self._evaluated is None or not np.array_equal(policy, self._evaluated.policy):
            self._evaluated = PolicyEvaluation(cast(planning.MDP, self.model), policy, self.gamma)
        return self._evaluated

    @property
    def best_episode_return(self) -> float | None:
        if self.episode_optimum:
            return self.episode_optimum.best_return
        return self.judge.best_return if self.judge else None

    @property
    def best_return(self) -> float | None:
        """For a chart: `best_episode_return`, or in too large a model the best with no limit."""
        best, mdp = self.best_episode_return, self.model
        if best is None and self.episode_optimum and mdp and not mdp.hides_state:
            return self.episode_optimum.best_without_limit
        return best

    def _solve(self, mdp: planning.MDP) -> None:
        self._hides_state = mdp.hides_state
        if self.horizon:
            sweeps = planning.backward_induction_sweeps(mdp, self.horizon, self.gamma)
            (first,) = deque(sweeps, maxlen=1)  # the last sweep is of the first period
            best = planning.Solution(first.values, first.q, first.policy, 0.0, self.horizon, mdp)
            values = best.values
        else:
            best = solve_to_scale(mdp, self.gamma)
            values = planning.evaluate_policy(mdp, best.policy, self.gamma, allow_infinite=True)
        self.solution = best
        self.optimum = bound = mdp.start_value(values)
        self._with_memory = WithMemory(mdp, self.gamma, self.horizon)
        if hides_more_than_time(mdp):
            self.optimum_bounds = bounds = self._with_memory.bounds
            self.optimum = bounds.optimum if bounds else None
            self.references = {SEEING_THE_STATE: bound}
            if self.optimum is None:
                self.reason = (
                    f"{env_name(self.env)} hides part of its state, so its optimum is unknown. "
                    "`solve` works longer on its bounds."
                )
        # Gains and losses that cancel leave an error in proportion to their own size.
        self._noise = ROUNDING * -float(best.values[np.isfinite(best.values)].min(initial=0))
        floor = best.values - 2 * best.error_bound - ROUNDING * np.abs(best.values) - self._noise
        self._is_wrong = (best.q < floor[:, None]) & mdp.reachable[:, None]

    def _judged(self, judge: Judge, policy: Policy, episodes: int, seed: int) -> Score:
        rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(2**20,)))
        value, episode_return, samples = judge(batch_policy(policy), episodes, rng)
        gap = None if self.optimum is None else self.optimum - value
        return Score(
            value,
            self.optimum,
            gap=None if gap is None else round(gap, 9) + 0.0,  # the rest is rounding
            exact=samples is None,
            never_ends=False,
            interval=None if samples is None else mean_interval(samples),
            episodes=0 if samples is None else len(samples),
            references=self.references,
            notes=judge.notes,
            _episode_return=partial(float, episode_return),
            _best=judge.best_return,
        )

    def _exact_score(self, value: float, **fields: Any) -> Callable[..., Score]:
        """A Score that still lacks what depends on the agent, and not on its policy alone."""
        fields = {"optimum": self.optimum, "reason": self.reason, "notes": self._notes} | fields
        fields = {"references": self.references, "_bounds": self.optimum_bounds} | fields
        return partial(Score, value, exact=True, **fields)

    def _gain(self, mdp: planning.MDP, policy: np.ndarray) -> Callable[[], float | None]:
        return _Once(planning.policy_gain, mdp, policy) if self.is_continuing else _unknown

    def _exact(self, mdp: planning.MDP, policy: np.ndarray) -> Callable[..., Score]:
        """For a policy that is the same in every period."""
        if self.horizon:
            return self._by_period(mdp, [checked_policy(mdp, policy)])
        evaluated = self._evaluate(policy)
        value = mdp.start_value(evaluated.values)
        gap, wrong_states = self._gap(value), None
        if gap is not None and not self.optimum_bounds:  # or else no state has one best action
            taken = policy > 0 if policy.ndim == 2 else policy[:, None] == np.arange(mdp.n_actions)
            is_wrong = (taken & self._is_wrong).any(axis=1)
            if gap > 0 and (self.gamma == 1 or not is_wrong.any()):
                is_wrong |= self._hidden_faults(mdp, taken, evaluated.values, is_wrong.any())
            wrong_states = is_wrong.nonzero()[0]
        return self._exact_score(
            value,
            gap=gap,
            never_ends=evaluated.may_never_end(),
            wrong_states=wrong_states,
            _episode_return=_Once(evaluated.episode_return),
            _average_reward=self._gain(mdp, policy),
            _best=self.episode_optimum,
        )

    def _gap(self, value: float) -> float | None:
        if self.optimum is None:
            return None
        if self.optimum_bounds:
            return self.optimum_bounds.gap(value)
        gap, rounding = self.optimum - value, ROUNDING * abs(self.optimum) + self._noise
        is_rounding = -2 * self.solution.error_bound - rounding <= gap <= rounding
        return 0.0 if is_rounding else gap

    def _by_period(self, mdp: planning.MDP, plan: list[np.ndarray]) -> Callable[..., Score]:
        """For a policy in each period. After the last, the first one goes on."""
        value = plan_value(mdp, plan, self.gamma, self.horizon)
        steps = mdp.time_limit or self.horizon
        is_known = steps is None or is_quick_to_plan(mdp, steps)
        return self._exact_score(
            value,
            gap=self._gap(value),
            never_ends=not self.horizon and planning.ending_probability(mdp, plan[0]) < 1,
            _episode_return=_Once(plan_value, mdp, plan, 1.0, steps) if is_known else _unknown,
            _average_reward=self._gain(mdp, plan[0]) if len(plan) == 1 else _unknown,
            _best=self.episode_optimum if steps == mdp.time_limit else None,
        )

    def _of_controller(self, mdp: planning.MDP, policy: ControllerPolicy) -> Callable[..., Score]:
        """For a policy with a finite memory."""
        chain = self._with_memory.chain(policy)
        value, steps = chain.value(self.gamma, self.horizon), mdp.time_limit or self.horizon
        bounds = self._with_memory.bounds_beside(policy) if hides_more_than_time(mdp) else None
        optimum = bounds.optimum if bounds else self.optimum
        playing = chain.mdp, chain.policy
        chain.mdp.time_limit = steps
        return self._exact_score(
            value,
            optimum=optimum,
            gap=bounds.gap(value) if bounds else self._gap(value),
            never_ends=not self.horizon and planning.ending_probability(*playing) < 1,
            reason=self.reason if optimum is None else None,
            _bounds=bounds,
            _episode_return=_Once(planning.episode_return, *playing),
            _average_reward=self._gain(*playing),
            _best=self.episode_optimum if steps == mdp.time_limit else None,
        )

    def _hidden_faults(
        self, mdp: planning.MDP, taken: np.ndarray, values: np.ndarray, has_others: bool
    ) -> np.ndarray:
        """The states that cause a gap although their actions seem as good as the best.

        At gamma 1 such actions can circle for ever. At any gamma, losses that are each within the
        planner's error can add up.
        """
        best = self.solution
        chain = policy_chain(mdp, taken / np.maximum(1, taken.sum(axis=1, keepdims=True)), 1.0)
        falls_short = (values < best.values - 2 * best.error_bound - self._noise) & mdp.reachable
        circles = falls_short & graph.end_component_rows(chain, chain.rewards == 0)
        if self.gamma == 1 and (has_others or circles.any()):
            return circles
        loses = (taken & (best.q < best.q.max(axis=1, keepdims=True))).any(axis=1) & mdp.reachable
        return loses if loses.any() else mdp.start > 0


class _Once:
    """A figure that is worked out when it is first asked for, and shared by equal scores."""

    def __init__(self, function: Callable[..., float | None], *arguments: object) -> None:
        self._work = partial(function, *arguments)

    @cached_property
    def _figure(self) -> float | None:
        return self._work()

    def __call__(self) -> float | None:
        return self._figure


def sorted_references(references: dict[str, float], gamma: float) -> tuple[dict[str, float], ...]:
    """Those that go with returns, and those that go with values. Only a bound is discounted."""
    bound = {name: level for name, level in references.items() if name == SEEING_THE_STATE}
    returns = {name: level for name, level in references.items() if name not in bound}
    return returns, bound | (returns if gamma == 1 else {})
