"""What every agent offers: learn, predict and save."""

import functools
import math
import re
import sys
from contextlib import suppress
from dataclasses import KW_ONLY, asdict, dataclass, field, fields, is_dataclass
from textwrap import shorten
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias, cast

import gymnasium as gym
import numpy as np

from kancil import display
from kancil.agents.engine.runner import Job, Runner
from kancil.agents.episodes import EpisodeLog
from kancil.agents.features.numbering import KnownStates
from kancil.agents.learning.estimators import estimator_name
from kancil.agents.learning.explanations import Estimates, Explanation
from kancil.agents.saving.compatibility import describe_env
from kancil.agents.saving.file import State, write_agent
from kancil.checks import whole_number
from kancil.code import is_kancils
from kancil.files import FilePath
from kancil.inspection.actions import MOST_COMBINATIONS, Actions
from kancil.inspection.api import as_env
from kancil.inspection.contract import Action, Batch, Observation, OffersPastDecisions
from kancil.inspection.dynamics import changing_task
from kancil.inspection.masks import KEY, by_action, checked_masks, is_in_observation
from kancil.inspection.metadata import gamma_for
from kancil.inspection.spaces import batch_size
from kancil.inspection.wrappers import env_name, is_watched
from kancil.models.budget import Budget
from kancil.models.cache import BUDGET_SCHEDULE, ModelCache
from kancil.planning import MDP
from kancil.planning.results import values_html

# Keyword arguments of an agent. Each class declares its own, so their types are not known here.
Settings: TypeAlias = dict[str, Any]

AGENTS: dict[str, type["Agent"]] = {}
# Attributes that agents set on themselves. Their methods and properties are taken too.
_TAKEN_NAMES = ("env", "episodes", "fitted_features", "memory", "n_actions", "steps")
LONGEST_EPISODE = 10_000_000


class EnoughEpisodes(Exception):
    """Leaves `learn`, however deep its loops are, once `learn_episodes` is done."""


@dataclass(eq=False, repr=False)
class Agent:
    """An agent for one environment. A subclass's annotated attributes are its settings.

    Defining a subclass registers it: `QLearning` as "q-learning", unless it sets `name` itself.
    """

    env: gym.Env
    _: KW_ONLY
    gamma: float = cast(float, None)  # by default 0.99, or the environment's own
    seed: int | None = None

    name: ClassVar[str]
    file_settings: ClassVar[tuple[str, ...]] = ()  # those that may name a file to read
    # Those that shape what is learned, and so cannot change once learning has begun.
    fixed_settings: ClassVar[tuple[str, ...]] = ("env", "seed")
    is_made_of_a_component: ClassVar[bool] = False  # which its setting `model` names
    saves_its_cases: ClassVar[bool] = False  # the observations that it learned from
    scored_policy: ClassVar[str] = "greedy"  # or "own", with all its exploring
    needs_a_model: ClassVar[bool] = False
    plays_the_task: ClassVar[bool] = True  # from its own starts, so that regret has a meaning
    evaluates_a_policy: ClassVar[bool] = False  # a given one, in place of looking for the best
    plans_in_sweeps: ClassVar[bool] = False  # which `sweeps` gives one at a time
    plans_at_once: ClassVar[bool] = False  # so that a viewer has only its play to show
    can_be_steered: ClassVar[bool] = False  # with `learn_from`
    _budget: ClassVar[Budget] = BUDGET_SCHEDULE[0]  # for exploring its environment

    if TYPE_CHECKING:
        _changed: Settings = field(init=False)  # the old values of changed settings

    def __init_subclass__(cls, abstract: bool = False) -> None:
        super().__init_subclass__()
        _declare_settings(cls)
        if "name" not in vars(cls):
            cls.name = re.sub(r"(?<=.)(?=[A-Z][a-z])", "-", cls.__name__).lower()
        if not abstract:
            taken_by = AGENTS.get(cls.name, cls).__module__
            if taken_by.startswith("kancil.") and taken_by != cls.__module__:
                cls.name = f"my-{cls.name}"  # saved files must keep meaning the built-in agent
            AGENTS[cls.name] = cls

    def __post_init__(self) -> None:
        self.env = as_env(self.env)
        if self.seed is not None:
            self.seed = whole_number("seed", self.seed)
        self._actions = Actions(self.env.action_space)
        self.n_actions = self._actions.n
        self._check_actions()
        # Spawned streams differ from each other and from that of `env.reset(seed=seed)`.
        self._rng = self._stream(0)
        self.steps = 0
        self.episodes = EpisodeLog()
        self._runner: Runner | None = None  # for agents that learn on the engine's loop
        self._is_blank = True
        self._last_episode: float = math.inf
        self._task, self._task_state = changing_task(self.env), cast(np.ndarray | None, None)
        self._check_settings()

    def __setattr__(self, name: str, value: object) -> None:
        """A changed setting is noted for the next `learn`. `_changed` exists once it is built."""
        if "_changed" in vars(self) and name in self.__dataclass_fields__:
            if name in self.fixed_settings:
                self._build_again(name, value)
                return
            self._changed.setdefault(name, getattr(self, name))
        object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        return f"<{self.label} on {env_name(self.env)}: gamma {self.gamma:g}, {self.steps:,} steps>"

    def _repr_html_(self) -> str:
        mdp = self._model.mdp if "_model" in vars(self) else None  # showing it must not explore
        told = mdp and self.estimates(mdp)
        settings = (
            f"{name}={shorten(repr(getattr(self, name)), 80)}" for name in self.setting_names()
        )
        return display.page(
            display.text(repr(self)[1:-1], strong=True),
            values_html(mdp, told.values, told.q) if mdp and told else "",
            display.text(", ".join(settings)),
        )

    @classmethod
    def setting_names(cls) -> list[str]:
        return [each.name for each in fields(cls) if each.name != "env"]

    @property
    def settings(self) -> Settings:
        """The keyword arguments that build this agent again."""
        values: Settings = {name: getattr(self, name) for name in self.setting_names()}
        return {
            name: asdict(value) if _is_record(value) else value for name, value in values.items()
        }

    def saved_settings(self) -> Settings:
        return self.settings

    @property
    def label(self) -> str:
        """The agent's name in tables and legends."""
        return self.label_for(vars(self))

    @classmethod
    def label_for(cls, settings: Settings) -> str:
        """The name, and after a colon the component that the agent is made of, if any."""
        if not cls.is_made_of_a_component:
            return cls.name
        return f"{cls.name}:{estimator_name(settings.get('model', getattr(cls, 'model', None)))}"

    def learn(self, steps: int) -> Self:
        """Learn from this many more steps. A second call carries on where the first stopped."""
        steps = whole_number("steps", steps)
        self._obey_settings()
        if "_model" in vars(self) and self._model.refresh():
            vars(self).pop("_known_states", None)
            self._model_changed()
        self._is_blank &= steps == 0
        try:
            self._learn(steps)
        finally:
            if self._task and self.steps:
                self._task_state = self._task.state.copy()
        return self

    def learn_episodes(self, episodes: int) -> Self:
        """Learn until this many more episodes have ended, and not a step longer."""
        self._last_episode = len(self.episodes) + whole_number("episodes", episodes)
        try:
            while len(self.episodes) < self._last_episode:
                before = len(self.episodes)
                with suppress(EnoughEpisodes):
                    self.learn(LONGEST_EPISODE)
                if len(self.episodes) == before:
                    raise ValueError(
                        f"{self.label} ended no episode in {LONGEST_EPISODE:,} steps, or has "
                        f"stopped playing, after {before:,} episodes."
                    )
        finally:
            self._last_episode = math.inf
        return self

    def trace(self, steps: int) -> np.ndarray:
        """Learn from so many steps, and give the "action" and the "reward" of each."""
        if self._runner is None:
            raise ValueError(f"{self.label} keeps no record of single steps.")
        return self._runner.record(lambda: self.learn(steps))

    @property
    def earned(self) -> float:
        """The sum of all the rewards while it learned, those of an unfinished episode included."""
        return self.episodes.total + (self._runner.cursor.episode_return if self._runner else 0)

    @property
    def steps_played(self) -> int:
        """Those of its `steps` that it really took in the environment."""
        return self.steps

    @property
    def task_state(self) -> np.ndarray | None:
        """Where a task differs with the seed or with time: its state, as the agent left it."""
        simulated = self._runner.simulated_state if self._runner else None
        return self._task_state if simulated is None else simulated

    @property
    def compiled(self) -> bool:
        """Whether learning runs compiled, and so never calls `env.step`."""
        return self._runner is not None and self._runner.source is not None

    @property
    def has_action_probabilities(self) -> bool:
        """Whether `action_probabilities` is exact for an agent that explores, and not one draw."""
        return False

    def predict(
        self,
        observation: Observation | Batch,
        state: object = None,
        episode_start: object = None,
        deterministic: bool = False,
        action_masks: object = None,
    ) -> tuple[Action, None]:
        """The action for an observation, or an array of them for a batch, and None.

        The signature is that of Stable-Baselines3, with sb3-contrib's `action_masks`. Unless
        `deterministic`, the agent explores as it does while learning.
        """
        masks = self._masks(observation, action_masks)
        return self._predict(observation, deterministic, masks), None

    def action_probabilities(
        self,
        observation: Observation | Batch,
        deterministic: bool = False,
        action_masks: object = None,
    ) -> np.ndarray:
        """The chance that `predict` picks each action, with a row for each observation."""
        if not self.n_actions:
            raise ValueError(f"Only a list of actions has probabilities: {self.env.action_space}.")
        masks = self._masks(observation, action_masks)
        return self._probabilities(observation, deterministic, self._by_action(masks))

    def save(self, path: FilePath, overwrite: bool = False) -> None:
        """Write the agent to one file, which `kancil.load` reads."""
        self._obey_settings()
        header = {"agent": type(self).name, "settings": self.saved_settings()}
        write_agent(path, header | describe_env(self.env), self.state_dict(), overwrite)
        if self.saves_its_cases and isinstance(self.env.unwrapped, OffersPastDecisions):
            # People share saved agents, and would not guess this.
            warning = (
                f"{path} holds the applicants that the agent learned from. Share it with care."
            )
            print(warning, file=sys.stderr)

    def moved_to(self, env: gym.Env, **changes: object) -> Self:
        """A copy of the agent, with all that it has learned, in another environment."""
        self._obey_settings()
        agent = self.restored(env, self.settings, self.state_dict())
        for name, value in changes.items():
            setattr(agent, name, value)
        agent._obey_settings()
        return agent

    @classmethod
    def restored(cls, env: gym.Env, settings: Settings, saved: State) -> Self:
        """An agent from its `settings` and its `state_dict`."""
        agent = cls(env, **settings)
        agent.load_state_dict(saved)
        return agent

    def render(self) -> object:
        """The environment's picture of where learning stands."""
        return (self._runner or self.env).render()

    def explain(self) -> Explanation | None:
        """The latest update, if the agent learns by updates that can be shown."""
        return None

    def estimates(self, mdp: MDP | None) -> Estimates | None:
        """Its values in the states of this model, or with None in the rows of its table."""
        return None

    def best_values(self, observation: Batch) -> np.ndarray | None:
        """The highest Q-value for each observation, if the agent keeps Q-values."""
        return None

    def latest_rates(self) -> dict[str, float]:
        """The step size and the amount of exploration that the latest step used, by name."""
        return {}

    def adjustable_rates(self) -> list[str]:
        """The settings, such as alpha and epsilon, that a viewer may change between steps."""
        return []

    def restart_schedules(self) -> None:
        """Make an agent that has settled down explore and adapt again, if it can."""

    def state_dict(self) -> State:
        """All that the agent has learned, as arrays and as values that JSON can hold."""
        state = {
            "steps": self.steps,
            "episodes": self.episodes.since(0),
            "log": {"count": len(self.episodes), "stride": self.episodes.stride},
            "rng": self._rng.bit_generator.state,
            "predict_rng": self._predict_rng.bit_generator.state,
        }
        if self._task and self.steps:
            state["task"] = self.task_state
        return state | (self._runner.state_dict() if self._runner else {})

    def load_state_dict(self, saved: State) -> None:
        self.steps, self._is_blank = whole_number("steps", saved["steps"]), False
        self.episodes.restore(saved["episodes"], **saved["log"])
        self._rng.bit_generator.state = saved["rng"]
        self._predict_rng.bit_generator.state = saved["predict_rng"]
        if self._task and np.shape(saved.get("task", ())) == self._task.state.shape:
            self._task_state = saved["task"].copy()
        if self._runner:
            self._model.try_again(self.steps - 1)
            self._model_changed()
            self._runner.load_state_dict(saved)

    def _learn(self, steps: int) -> None:
        """An agent either has a `_runner` and a `_job` for it, or overrides this."""
        if (runner := self._runner) is None:
            raise NotImplementedError
        self._stop_if_enough_episodes()
        runner.last_episode = self._last_episode
        try:
            runner.learn(steps, self._job, self._model, self._model_changed)
        finally:
            self.steps = runner.cursor.steps
        self._stop_if_enough_episodes()

    def _job(self) -> Job:
        raise NotImplementedError

    def _stop_if_enough_episodes(self) -> None:
        if len(self.episodes) >= self._last_episode:
            raise EnoughEpisodes

    def _probabilities(
        self, observation: Batch, deterministic: bool, legal: np.ndarray | None
    ) -> np.ndarray:
        """`legal` has a row for each observation, or is None if nothing is known to be illegal."""
        raise NotImplementedError

    def _predict(self, observation: Batch, deterministic: bool, masks: np.ndarray | None) -> Action:
        chances = self._probabilities(observation, deterministic, self._by_action(masks))
        return self._drawn(observation, chances)

    def _drawn(self, observation: Batch, chances: np.ndarray) -> Action:
        if (chances.max(axis=1) == 1).all():
            numbers = chances.argmax(axis=1)
        else:
            cumulative = chances.cumsum(axis=1)
            draws = self._predict_rng.random((len(chances), 1)) * cumulative[:, -1:]
            numbers = (cumulative > draws).argmax(axis=1)
        if batch_size(self.env.observation_space, observation) is None:
            return self._actions.numbered(numbers[0])
        return self._actions.numbered_batch(numbers)

    def _check_actions(self) -> None:
        if not self.n_actions:
            raise ValueError(
                f"{self.name} needs discrete actions, at most {MOST_COMBINATIONS:,} combinations "
                f"of them, and these are {self.env.action_space}. The agents ppo, a2c and genetic "
                "can handle them."
            )

    def _check_settings(self) -> None:
        """Called when the agent is built, and again before it learns with changed settings."""
        self.gamma = gamma_for(self.env, self.gamma)

    def _settings_changed(self, old: Settings) -> None:
        """Bring whatever was made from these settings up to date. They have been checked."""

    def _model_changed(self) -> None:
        """The environment has been edited, and `_model` is new."""

    def _must_be_stepped(self) -> bool:
        return self._model.must_be_stepped or is_watched(self.env)

    def _stream(self, number: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(number,)))

    @functools.cached_property
    def _predict_rng(self) -> np.random.Generator:
        return self._stream(1)

    @functools.cached_property
    def _model(self) -> ModelCache:
        return ModelCache.of(self.env, self._budget)

    @functools.cached_property
    def _known_states(self) -> KnownStates:
        assert self._model.mdp is not None
        return KnownStates(self._model.mdp)

    def _masks(self, observation: Batch, given: object) -> np.ndarray | None:
        """The masks that were given, or else are in the observations, or else in the model."""
        space = self.env.observation_space
        if given is None and self._actions.sizes and is_in_observation(space):
            given = observation[KEY]
        if given is not None:
            return checked_masks(self._actions, given, batch_size(space, observation) or 1)
        if self.n_actions and self._model.has_illegal_actions:
            return self._known_states.legal(observation).reshape(-1, *self._actions.sizes)
        return None

    def _by_action(self, masks: np.ndarray | None) -> np.ndarray | None:
        if masks is None or masks.shape[1:] == self._actions.sizes:
            return None if masks is None else masks.reshape(len(masks), -1)
        return np.array([by_action(self._actions, mask) for mask in masks])

    def _obey_settings(self) -> None:
        if self._changed:
            old = dict(self._changed)
            self._check_settings()
            self._settings_changed(old)
            self._changed.clear()
            if self._runner:
                self._runner.forget_job()

    def _build_again(self, name: str, value: object) -> None:
        old = getattr(self, name)
        if value is old or (isinstance(value, float | int | str | tuple) and value == old):
            return
        if not self._is_blank:
            remedy = "agent.moved_to(env)" if name == "env" else "a new agent"
            raise ValueError(f"{name} cannot change once an agent has learned. Use {remedy}.")
        arguments = {each.name: getattr(self, each.name) for each in fields(self)}
        arguments[name] = value
        before = dict(vars(self))
        vars(self).clear()
        try:
            type(self).__init__(self, **arguments)
        except BaseException:  # a refused value leaves the agent as it was
            vars(self).clear()
            vars(self).update(before)
            raise


def _declare_settings(cls: type[Agent]) -> None:
    inherited = {each.name: each.type for each in fields(cls)}
    is_ours = is_kancils(cls)
    for name, annotation in cls.__annotations__.items():
        if is_ours or "ClassVar" in str(annotation) or name in inherited.keys() - {"env"}:
            continue
        taken_by = getattr(cls.__mro__[1], name, None)
        if name in _TAKEN_NAMES or callable(taken_by) or isinstance(taken_by, property):
            raise ValueError(f"A setting cannot be called {name!r}, which agents use. Rename it.")
    # `alpha = 0.5` in a subclass changes that setting's default, as it appears to.
    for name in inherited.keys() & vars(cls):
        cls.__annotations__.setdefault(name, inherited[name])
    build = dataclass(cls, eq=False, repr=False, kw_only=True).__init__

    @functools.wraps(build)
    def build_and_watch(self: Agent, *arguments: Any, **settings: Any) -> None:
        build(self, *arguments, **settings)
        vars(self)["_changed"] = {}

    cls.__init__ = build_and_watch  # type: ignore[method-assign]


def _is_record(value: object) -> bool:
    return is_dataclass(type(value)) and not isinstance(value, Agent)
