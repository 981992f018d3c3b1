"""What every agent offers: learn, predict and save."""

import re
from dataclasses import KW_ONLY, asdict, dataclass, fields, is_dataclass
from typing import Any, ClassVar, Self, cast

import gymnasium as gym
import numpy as np

from kancil.agents.episodes import EpisodeLog
from kancil.agents.estimators import estimator_name
from kancil.agents.saving import write_agent
from kancil.agents.spaces import is_batch
from kancil.checks import whole_number
from kancil.files import FilePath
from kancil.planning.env_model import gamma_for

AGENTS: dict[str, type["Agent"]] = {}


def _is_record(value: Any) -> bool:
    return is_dataclass(type(value)) and not isinstance(value, Agent)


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

    def __init_subclass__(cls, abstract: bool = False) -> None:
        # `alpha = 0.5` in a subclass changes that setting's default, as it appears to.
        for inherited in fields(cls):
            if inherited.name in vars(cls):
                cls.__annotations__.setdefault(inherited.name, inherited.type)
        dataclass(cls, eq=False, repr=False, kw_only=True)
        if "name" not in vars(cls):
            cls.name = re.sub(r"(?<=.)(?=[A-Z][a-z])", "-", cls.__name__).lower()
        if not abstract:
            taken_by = AGENTS.get(cls.name, cls).__module__
            if taken_by.startswith("kancil.") and taken_by != cls.__module__:
                cls.name = f"my-{cls.name}"  # saved files must keep meaning the built-in agent
            AGENTS[cls.name] = cls

    def __post_init__(self) -> None:
        if not isinstance(self.env, gym.Env):
            raise ValueError(f"An agent needs one environment, from gym.make, not {self.env!r}.")
        self.gamma = gamma_for(self.env, self.gamma)
        if self.seed is not None:
            self.seed = whole_number("seed", self.seed)
        self._check_actions()
        # Spawned streams differ from each other and from that of `env.reset(seed=seed)`.
        self._rng, self._predict_rng = np.random.default_rng(self.seed).spawn(2)
        self.steps = 0
        self.episodes = EpisodeLog()

    def __repr__(self) -> str:
        settings = ", ".join(f"{key}={value!r}" for key, value in self.settings.items())
        return f"{type(self).__name__}({settings})"

    @classmethod
    def setting_names(cls) -> list[str]:
        return [field.name for field in fields(cls) if field.name != "env"]

    @property
    def settings(self) -> dict[str, Any]:
        """The keyword arguments that build this agent again."""
        values: dict[str, Any] = {name: getattr(self, name) for name in self.setting_names()}
        return {
            name: asdict(value) if _is_record(value) else value for name, value in values.items()
        }

    def saved_settings(self) -> dict[str, Any]:
        return self.settings

    @property
    def label(self) -> str:
        """The agent's name in tables and legends."""
        return self.label_for(vars(self))

    @classmethod
    def label_for(cls, settings: dict[str, Any]) -> str:
        """The name, and after a colon the component that the agent is made of, if any."""
        if "model" not in cls.setting_names():
            return cls.name
        return f"{cls.name}:{estimator_name(settings.get('model', getattr(cls, 'model', None)))}"

    def learn(self, steps: int) -> Self:
        """Learn from this many more steps. A second call carries on where the first stopped."""
        self._learn(whole_number("steps", steps))
        return self

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
    ) -> tuple[Any, None]:
        """The action for an observation, or an array of them for a batch, and None.

        The signature is that of Stable-Baselines3. Unless `deterministic`, the agent explores as
        it does while learning.
        """
        return self._predict(observation, deterministic), None

    def _predict(self, observation: Any, deterministic: bool) -> Any:
        chances = self.action_probabilities(observation, deterministic)
        if (chances.max(axis=1) == 1).all():
            actions = chances.argmax(axis=1)
        else:
            cumulative = chances.cumsum(axis=1)
            luck = self._predict_rng.random((len(chances), 1)) * cumulative[:, -1:]
            actions = (cumulative > luck).argmax(axis=1)
        actions = actions + self.first_action
        return actions if is_batch(self.env.observation_space, observation) else int(actions[0])

    def action_probabilities(self, observation: Any, deterministic: bool = False) -> np.ndarray:
        """The chance that `predict` picks each action, with a row for each observation."""
        raise NotImplementedError

    def save(self, path: FilePath, overwrite: bool = False) -> None:
        """Write the agent to one file, which `kancil.load` reads."""
        write_agent(self, path, overwrite)

    def moved_to(self, env: gym.Env, **changes: Any) -> Self:
        """A copy of the agent, with all that it has learned, in another environment."""
        return self.restored(env, self.settings | changes, self.state_dict())

    @classmethod
    def restored(cls, env: gym.Env, settings: dict[str, Any], saved: dict[str, Any]) -> Self:
        """An agent from its `settings` and its `state_dict`."""
        agent = cls(env, **settings)
        agent.load_state_dict(saved)
        return agent

    def render(self) -> Any:
        """The environment's picture of where learning stands."""
        return self.env.render()

    def state_dict(self) -> dict[str, Any]:
        """All that the agent has learned, as arrays and as values that JSON can hold."""
        return {
            "steps": self.steps,
            "episodes": self.episodes.rows,
            "rng": self._rng.bit_generator.state,
            "predict_rng": self._predict_rng.bit_generator.state,
        }

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.steps = whole_number("steps", saved["steps"])
        self.episodes.extend(saved["episodes"])
        self._rng.bit_generator.state = saved["rng"]
        self._predict_rng.bit_generator.state = saved["predict_rng"]

    def _learn(self, steps: int) -> None:
        raise NotImplementedError

    def _check_actions(self) -> None:
        space = self.env.action_space
        if not isinstance(space, gym.spaces.Discrete):
            raise ValueError(
                f"{self.name} needs Discrete actions, and these are {space}. "
                "The agents ppo, a2c and genetic can handle them."
            )
        self.n_actions, self.first_action = int(space.n), int(space.start)
