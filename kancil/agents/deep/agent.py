"""What the deep agents share: we step the environment, and Stable-Baselines3 does the updates.

Its own `learn` cannot stop inside a rollout, and stretches its schedules over each call.
"""

from dataclasses import field
from types import ModuleType
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from kancil import interrupts
from kancil.agents.actions import Actions
from kancil.agents.spaces import as_rows, bounds, leaves
from kancil.agents.stepping import SteppingAgent, Transition
from kancil.checks import number, one_of, whole_number

ROWS_AT_ONCE = 256


def backend() -> ModuleType:
    try:
        from kancil.agents.deep import backend as module
    except ModuleNotFoundError as error:
        raise ValueError(
            f"The agents dqn, ppo and a2c need the deep extra ({error}). "
            "Install stable-baselines3, or in a clone of Kancil "
            'run: python -m pip install --constraint constraints.txt --editable ".[deep]"'
        ) from error
    return module


class DeepAgent(SteppingAgent, abstract=True):
    """Updates `sb3`, the Stable-Baselines3 model, after every `rollout` steps."""

    learning_rate: float = 2e-3
    layers: Any = (64, 64)
    rollout: int = 32
    reward_scale: float = 0.1
    options: dict[str, Any] = field(default_factory=dict)

    algorithm: ClassVar[str]
    # The arguments of the algorithm that `options` may set, with our defaults.
    default_options: ClassVar[dict[str, Any]]

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_settings()
        arguments = self._arguments()
        with backend().one_thread(), backend().drawing_from(self._rng):
            try:
                self.sb3 = backend().build_model(
                    self.algorithm, self.env.observation_space, self._actions.flat, arguments
                )
            except (AssertionError, TypeError) as error:
                raise ValueError(f"{self.name} cannot use these options: {error}") from error
        self._recent: list[Transition] = []
        self._updates = 0
        self._remembered: dict[bytes, np.ndarray] = {}  # preferences, until the next update

    def action_probabilities(self, observation: Any, deterministic: bool = False) -> np.ndarray:
        if not isinstance(self.env.action_space, gym.spaces.Discrete):
            raise ValueError(f"Only Discrete actions have probabilities: {self.env.action_space}.")
        rows = self._checked_rows(observation)
        parts = np.split(rows, range(ROWS_AT_ONCE, len(rows), ROWS_AT_ONCE))
        with backend().one_thread():
            preferences = np.vstack([self._preferences(part) for part in parts])
        if deterministic:
            return 1.0 * (preferences.argmax(axis=1)[:, None] == np.arange(self.n_actions))
        return self._exploring(preferences)

    def state_dict(self) -> dict[str, Any]:
        arrays = backend().read_arrays(self.sb3.policy)
        return super().state_dict() | {"updates": self._updates} | arrays

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        super().load_state_dict(saved)
        self._updates = whole_number("updates", saved["updates"])
        self._recent, self._remembered, self._world = [], {}, None
        backend().write_arrays(self.sb3.policy, saved)

    def _preferences(self, rows: np.ndarray) -> np.ndarray:
        """The network's output for each Discrete action: the higher, the better."""
        raise NotImplementedError

    def _exploring(self, preferences: np.ndarray) -> np.ndarray:
        """The chance of each action while learning."""
        raise NotImplementedError

    def _update(self, rollout: Transition) -> None:
        raise NotImplementedError

    def _choose(self, row: np.ndarray) -> Any:
        key = row.tobytes()
        if key not in self._remembered:
            self._remembered[key] = self._preferences(row[None])
        cumulative = self._exploring(self._remembered[key])[0].cumsum()
        return int((cumulative > self._rng.random() * cumulative[-1]).argmax())

    def _learn(self, steps: int) -> None:
        with backend().one_thread():
            super()._learn(steps)

    def _env_to_step(self) -> gym.Env:
        if self._recent:
            self._recent[-1] = self._recent[-1]._replace(truncated=True)
        return gym.wrappers.TransformAction(self.env, self._actions.decode, self._actions.flat)

    def _perceive(self, observation: Any, mask: Any) -> Any:
        return as_rows(self.env.observation_space, observation)[0].astype(np.float32)

    def _observe(self, transition: Transition) -> None:
        self._recent.append(transition)
        if len(self._recent) >= self.rollout:
            self._finish_rollout()

    def _finish_rollout(self) -> None:
        with interrupts.postponed(), backend().drawing_from(self._rng):
            rollout = Transition(*map(np.array, zip(*self._recent, strict=True)))
            self._recent, self._remembered = [], {}
            rollout.reward[:] *= self.reward_scale
            rollout.truncated[-1] = True  # returns look no further than the rollout
            if self._updates == 0:
                backend().set_background(self.sb3.policy, rollout.row)
            self._update(rollout)
            self._updates += 1

    def _checked_rows(self, observation: Any) -> np.ndarray:
        space = self.env.observation_space
        rows = as_rows(space, observation)
        for leaf, part in leaves(space, observation):
            if not isinstance(leaf, gym.spaces.Box):
                low, high, _ = bounds(leaf)
                values = np.reshape(part, (len(rows), -1))
                if (values != values.round().clip(low, high)).any():
                    raise ValueError(f"{observation!r} is not an observation from {space}.")
        return rows.astype(np.float32)

    def _check_actions(self) -> None:
        self._actions = Actions(self.env.action_space)
        if isinstance(self.env.action_space, gym.spaces.Discrete):
            super()._check_actions()

    def _check_settings(self) -> None:
        self.learning_rate = number("learning_rate", self.learning_rate, 0, 1)
        self.reward_scale = number("reward_scale", self.reward_scale, 1e-12)
        self.rollout = whole_number("rollout", self.rollout, 2)
        layers = self.layers if isinstance(self.layers, list | tuple) else [self.layers]
        self.layers = tuple(whole_number("each of layers", width, 1) for width in layers)
        if not isinstance(self.options, dict):
            raise ValueError(f"options must be a dictionary, not {self.options!r}.")
        for key, value in self.options.items():
            one_of(f"{self.name} option", key, self.default_options)
            default = self.default_options[key]
            if type(default) is int:
                whole_number(key, value, 1)
            elif isinstance(default, dict | bool):
                if not isinstance(value, type(default)):
                    raise ValueError(f"{key} must be a {type(default).__name__}, not {value!r}.")
            elif value is not default:
                number(key, value, 0)

    def _arguments(self) -> dict[str, Any]:
        """For the constructor of the Stable-Baselines3 algorithm."""
        arguments = self.default_options | self.options
        counts = [key for key, default in self.default_options.items() if type(default) is int]
        return arguments | {
            **{key: int(arguments[key]) for key in counts},
            "gamma": self.gamma,
            "learning_rate": self.learning_rate,
            "policy_kwargs": {"net_arch": list(self.layers)} | arguments["policy_kwargs"],
        }
