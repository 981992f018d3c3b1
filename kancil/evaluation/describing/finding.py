"""`kancil.describe`: each figure from a model if it can be, and else from episodes."""

import math
from functools import cached_property

import gymnasium as gym
import numpy as np
import pandas as pd

from kancil.agents import Agent
from kancil.agents.features.numbering import KnownStates
from kancil.agents.policies.controller import ControllerPolicy
from kancil.agents.policies.given import TablePolicy, as_policy
from kancil.agents.policies.planned import PlannedPolicy
from kancil.agents.policies.predicting import PredictPolicy
from kancil.agents.policies.protocol import MustBePlayedError, Policy, tabulate
from kancil.agents.policies.stable_baselines import is_vec_env, out_of_vec_env
from kancil.agents.saving.compatibility import check_fit, describe_env
from kancil.checks import one_of, whole_number
from kancil.envs.lookup import opened
from kancil.evaluation.describing.chain import EpisodeChain, TooLongError
from kancil.evaluation.describing.description import ENDLESS, Description
from kancil.evaluation.describing.playing import EpisodeSample, InfoAsReward, trial_of
from kancil.evaluation.describing.returns import Statistic
from kancil.evaluation.scoring import POLICIES
from kancil.evaluation.solving.parts import Parts, observed_parts, parts_of
from kancil.files import FilePath
from kancil.inspection.actions import Actions
from kancil.inspection.contract import Observation
from kancil.inspection.copies import copy_env
from kancil.inspection.dynamics import changing_task
from kancil.inspection.masks import by_action
from kancil.inspection.metadata import gamma_for
from kancil.inspection.spaces import stack
from kancil.inspection.wrappers import env_name
from kancil.models.cache import FOR_A_SCORE, ModelCache
from kancil.models.finding import read_model
from kancil.planning import MDP
from kancil.planning.evaluation import checked_policy


def describe(
    agent: object,
    env: gym.Env | FilePath,
    *,
    keys: list[str] | None = None,
    episodes: int | None = None,
    max_steps: int | None = None,
    seed: int = 0,
    policy: str | None = None,
    table: str | None = None,
) -> Description:
    """The return of an episode, the numbers in `info`, and the visits, under any policy.

    It takes what `score` takes. Figures are exact where there is a model, and else sampled.

    Args:
        keys: those of `info` to describe; by default all. Each needs a model of its own.
        episodes: how many to play for what is sampled; by default 1,000, or 100 long ones.
        max_steps: cut each episode off after so many steps.
    """
    episodes = None if episodes is None else whole_number("episodes", episodes, 1)
    max_steps = None if max_steps is None else whole_number("max_steps", max_steps, 1)
    seed, keys = whole_number("seed", seed), [keys] if isinstance(keys, str) else keys
    policy = one_of("policy", policy or getattr(agent, "scored_policy", "greedy"), POLICIES)
    if is_vec_env(env):
        agent, env = out_of_vec_env(agent, env, table, policy == "greedy")
    with opened(env) as given:
        if isinstance(agent, Agent) and agent.env is not given:
            check_fit(describe_env(agent.env), given)
        if changing_task(given):
            raise ValueError(
                f"{env_name(given)} differs with the seed or with time, so its episodes have no "
                "single description. `score` takes it as the agent left it."
            )
        model = ModelCache(given, FOR_A_SCORE)
        is_undiscounted = gamma_for(given, getattr(agent, "gamma", None)) == 1
        undiscounted = model.mdp if is_undiscounted else None
        asked = as_policy(agent, given, table, policy == "greedy", undiscounted)
        return _Describer(asked, given, model, episodes, max_steps, seed).describe(keys)


class _Describer:
    def __init__(
        self,
        policy: Policy,
        env: gym.Env,
        model: ModelCache,
        episodes: int | None,
        max_steps: int | None,
        seed: int,
    ) -> None:
        self._policy, self._env, self._mdp = policy, env, model.mdp
        self._episodes, self._seed, self._may_play = episodes, seed, not model.must_be_stepped
        self._found = Description(env_name(env), notes=model.notes)
        self._reason, self._plan = model.reason, list[np.ndarray]()
        limit = self._mdp.time_limit if self._mdp else None
        horizon = policy.horizon if isinstance(policy, PlannedPolicy | ControllerPolicy) else None
        self._steps = _least(max_steps, limit) or horizon

    def describe(self, keys: list[str] | None) -> Description:
        if self._mdp:
            try:
                self._plan = _plan_in(self._mdp, self._policy)
                chain = EpisodeChain(self._mdp, self._plan, self._steps)
            except (MustBePlayedError, TooLongError) as fault:
                self._reason = str(fault)
            else:
                self._from_the_model(self._mdp, chain)
                self._add_info(self._mdp, chain, keys)
                return self._found
        self._from_episodes(keys)
        return self._found

    def _note(self, words: str | None) -> None:
        self._found.notes += (words,) if words else ()

    @cached_property
    def _sample(self) -> EpisodeSample:
        policy = self._policy
        if isinstance(policy, TablePolicy) and self._mdp and self._plan:
            policy = _by_observation(self._mdp, self._plan[0], self._env, self._seed)
        sample = EpisodeSample(policy, self._env, self._episodes, self._steps, self._seed)
        self._found.episodes = len(sample.lengths)
        self._note(f"Sampled figures are from {len(sample.lengths):,} episodes.")
        if sample.n_cut_off:
            self._note(f"{sample.n_cut_off} were cut off after {sample.lengths.max():,.0f} steps.")
        return sample

    def _from_episodes(self, keys: list[str] | None) -> None:
        self._note(self._reason)
        found, sample = self._found, self._sample
        found.distribution, found.length = sample.returns, sample.length
        found.mean, found.std = sample.returns.mean, sample.returns.std
        for key in _chosen(keys, sample.tally.keys):
            found.per_episode[key] = sample.per_episode(key)
            found.per_step[key] = sample.per_step(key)
        if counts := sample.tally.counts:
            batch = stack(self._env.observation_space, list(sample.tally.seen.values()))
            parts = parts_of(self._env, self._env.observation_space, [batch], self._may_play)
            shares = [sample.share_of_steps(each) for each in counts.values()]
            found.visits = _shares(parts, np.array(shares))
            ends = pd.DataFrame([each.interval for each in shares], columns=["low", "high"])
            found.visits_interval = ends.clip(0, 1).groupby(_columns(parts)).first()

    def _from_the_model(self, mdp: MDP, chain: EpisodeChain) -> None:
        found, states = self._found, np.flatnonzero(mdp.reachable)
        parts = observed_parts(self._env, mdp, states, self._may_play)
        found.visits = _shares(parts, chain.visits[states])
        if chain.is_endless:
            self._note(f"{ENDLESS} Figures per step and visits are those of the long run.")
            return
        found.mean, found.length = Statistic(chain.total), Statistic(chain.length)
        if mdp.noise is not None:
            self._note("The rewards have continuous noise, so the return's spread is sampled.")
            found.distribution, found.std = self._sample.returns, self._sample.returns.std
            return
        found.std, found.distribution = Statistic(chain.std), chain.distribution()
        if found.distribution is None:
            self._note("The possible returns are too many to list, so quantiles are sampled.")
            found.distribution = self._sample.returns

    def _add_info(self, mdp: MDP, chain: EpisodeChain, keys: list[str] | None) -> None:
        listed = read_model(self._env, FOR_A_SCORE).info_keys if mdp.is_derived else ()
        if keys == [] or (mdp.is_derived and not listed and not keys):
            return
        # Random play would leave a trace in an environment that keeps a log.
        trial = trial_of(self._env) if self._may_play else None
        met, others = (trial.keys, trial.others) if trial else ([], set())
        known = [key for key in dict.fromkeys([*met, *listed]) if key not in others]
        found = self._found
        for key in _chosen(keys, known):
            try:
                paid, amounts = self._chain_of(key, mdp, chain)
            except (MustBePlayedError, TooLongError) as fault:
                if key in self._sample.tally.others:
                    continue
                self._note(f"info[{key!r}] is sampled. With it as the reward: {fault}")
                per_episode, per_step = self._sample.per_episode(key), self._sample.per_step(key)
            else:
                if not (key in met or paid.outcomes.rewards.any() or keys):
                    continue  # only `reset` gives it
                per_episode = Statistic(amounts.total)
                per_step = Statistic(amounts.total / amounts.length)
            found.per_step[key] = per_step
            if not chain.is_endless:
                found.per_episode[key] = per_episode

    def _chain_of(self, key: str, mdp: MDP, chain: EpisodeChain) -> tuple[MDP, EpisodeChain]:
        """In the model whose reward is `info[key]`. Its states may differ from those of `mdp`."""
        model = ModelCache(InfoAsReward(copy_env(self._env), key), FOR_A_SCORE)
        if (paid := model.mdp) is None:
            raise MustBePlayedError(str(model.reason))
        if isinstance(self._policy, PlannedPolicy):
            plan = _plan_in(paid, self._policy)
        else:
            plan = [_carried_over(self._plan[0], mdp, paid)]
        amounts = EpisodeChain(paid, plan, _least(self._steps, paid.time_limit))
        is_alike = math.isclose(amounts.length, chain.length, rel_tol=1e-6)
        if not is_alike or amounts.is_endless != chain.is_endless:
            raise MustBePlayedError("the two models disagree on the length of an episode.")
        return paid, amounts


def _least(*limits: int | None) -> int | None:
    return min((limit for limit in limits if limit), default=None)


def _chosen(keys: list[str] | None, known: list[str]) -> list[str]:
    for key in keys or ():
        if key not in known:
            raise ValueError(f"`info` has no number called {key!r}. It has {known or 'none'}.")
    return known if keys is None else keys


def _plan_in(mdp: MDP, policy: Policy) -> list[np.ndarray]:
    if isinstance(policy, PlannedPolicy) and policy.needs_period(mdp):
        return policy.by_period(mdp)
    return [checked_policy(mdp, tabulate(policy, mdp))]


def _check_that_it_goes_by_observation(table: np.ndarray, mdp: MDP) -> None:
    acting = table[mdp.reachable]
    ids = mdp.observation_ids[mdp.reachable]
    _, first, alike = np.unique(ids, return_index=True, return_inverse=True)
    if not np.array_equal(acting, acting[first[alike]]):
        raise ValueError(
            "This table acts on a hidden state, so it cannot be played, nor its `info` described. "
            "Give keys=[], or the result of `kancil.solve`."
        )


def _carried_over(table: np.ndarray, source: MDP, target: MDP) -> np.ndarray:
    """A policy for the states of one model, in another with the same observations."""
    assert target.observations is not None
    _check_that_it_goes_by_observation(table, source)
    known = KnownStates(source)
    carried = target.uniform_policy if table.ndim == 2 else target.allowed.argmax(axis=1)
    try:
        for states, seen in target.observations.in_batches(np.flatnonzero(target.reachable)):
            legal = target.legal[states] if source.has_illegal_actions else None
            carried[states] = table[known.states(seen, legal)]
        return checked_policy(target, carried)
    except ValueError as error:
        raise MustBePlayedError(str(error)) from error


def _by_observation(mdp: MDP, table: np.ndarray, env: gym.Env, seed: int) -> Policy:
    """A table may have a row for each state of the model, and a player sees only observations."""
    _check_that_it_goes_by_observation(table, mdp)
    known, actions, rng = KnownStates(mdp), Actions(env.action_space), np.random.default_rng(seed)

    def choose(observation: Observation, action_masks: np.ndarray | None = None) -> object:
        legal = None if action_masks is None else by_action(actions, action_masks)[None]
        entry = table[known.states(observation, legal)[0]]
        return actions.numbered(rng.choice(actions.n, p=entry) if table.ndim == 2 else entry)

    return PredictPolicy(choose, env)


def _shares(parts: Parts, visits: np.ndarray) -> pd.Series:
    """Indexed by the parts of the observation."""
    name = "share of steps" if "share" in parts else "share"
    return pd.Series(visits / visits.sum(), name=name).groupby(_columns(parts)).sum()


def _columns(parts: Parts) -> list[pd.Series]:
    return [pd.Series(column, name=name) for name, column in parts.items()]
