"""What the deep agents share: we step the environment, and Stable-Baselines3 does the updates.

Its own `learn` cannot stop inside a rollout, and stretches its schedules over each call.
"""

import copy
from dataclasses import field
from types import ModuleType
from typing import Any, ClassVar, NamedTuple

import gymnasium as gym
import numpy as np

from kancil import interrupts
from kancil.agents.base import Settings
from kancil.agents.engine.choices import greedy_probabilities, masked
from kancil.agents.learning.python_agent import PythonAgent, Transition
from kancil.agents.policies.flat_actions import FlatActions
from kancil.agents.saving.file import State
from kancil.checks import number, one_of, whole_number
from kancil.inspection.contract import Action, Batch, Observation
from kancil.inspection.spaces import bounds, count_columns, finite_rows, leaves
from kancil.models.budget import Budget

ROWS_AT_ONCE = 256


def backend() -> ModuleType:
    try:
        from kancil.agents.deep import backend as module
    except ModuleNotFoundError as error:
        raise ValueError(
            f"The agents dqn, ppo and a2c need the deep extra ({error}). Install "
            "stable-baselines3, or in a clone of Kancil "
            'run: python -m pip install --editable ".[deep]"'
        ) from error
    return module


class Rollout(NamedTuple):
    """Some steps, with an array in each field. `policies.py` says what a row holds."""

    rows: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    next_rows: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray


class DeepAgent(PythonAgent[np.ndarray], abstract=True):
    """Updates `sb3`, the Stable-Baselines3 model, after every `rollout` steps."""

    learning_rate: float = 2e-3
    layers: Any = (64, 64)
    rollout: int = 32
    reward_scale: float = 0.1
    options: Settings = field(default_factory=dict)

    algorithm: ClassVar[str]
    # The arguments of the algorithm that `options` may set, with our defaults.
    default_options: ClassVar[Settings]
    takes_actions_as_one: ClassVar[bool] = False
    _budget = Budget(0)  # it has no use for a model that would have to be explored
    fixed_settings = (*PythonAgent.fixed_settings, "layers")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.sb3 = self._new_model(self._rng)
        self._recent: list[Transition[np.ndarray]] = []
        self._updates = 0
        self._remembered: dict[bytes, np.ndarray] = {}  # preferences, until the next update

    @property
    def has_action_probabilities(self) -> bool:
        return bool(self.n_actions)

    def state_dict(self) -> State:
        arrays = backend().read_arrays(self.sb3.policy)
        return super().state_dict() | {"updates": self._updates} | arrays

    def load_state_dict(self, saved: State) -> None:
        super().load_state_dict(saved)
        self._updates = whole_number("updates", saved["updates"])
        self._recent, self._remembered, self._session = [], {}, None
        backend().write_arrays(self.sb3.policy, saved)

    def _preferences(self, rows: np.ndarray) -> np.ndarray:
        """The network's output for each action: the higher, the better."""
        raise NotImplementedError

    def _exploring(self, preferences: np.ndarray) -> np.ndarray:
        """The chance of each action while learning."""
        raise NotImplementedError

    def _update(self, rollout: Rollout) -> None:
        raise NotImplementedError

    def _probabilities(
        self, observation: Batch, deterministic: bool, legal: np.ndarray | None
    ) -> np.ndarray:
        rows = self._checked_rows(observation)
        parts = np.split(rows, range(ROWS_AT_ONCE, len(rows), ROWS_AT_ONCE))
        with backend().one_thread():
            preferences = masked(np.vstack([self._preferences(part) for part in parts]), legal)
        return greedy_probabilities(preferences) if deterministic else self._exploring(preferences)

    def _choose(self, seen: np.ndarray) -> Any:
        key = seen.tobytes()
        if key not in self._remembered:
            row, forbidden = np.split(seen, [count_columns(self.env.observation_space)])
            legal = forbidden == 0 if len(forbidden) else None
            self._remembered[key] = masked(self._preferences(row[None]), legal)
        cumulative = self._exploring(self._remembered[key])[0].cumsum()
        return int((cumulative > self._rng.random() * cumulative[-1]).argmax())

    def _real_action(self, chosen: Action) -> Action:
        return self._flat.decode(chosen)

    def _learn(self, steps: int) -> None:
        with backend().one_thread():
            super()._learn(steps)

    def _start_afresh(self) -> None:
        if self._recent:
            self._recent[-1] = self._recent[-1]._replace(truncated=True)

    def _encode(self, observation: Observation, mask: np.ndarray | None) -> np.ndarray:
        row = finite_rows(self.env.observation_space, observation)[0]
        if mask is not None:
            row = np.append(row, ~self._flat.legal_outputs(mask))
        return row.astype(np.float32)

    def _observe(self, transition: Transition[np.ndarray]) -> None:
        self._recent.append(transition)
        if len(self._recent) >= self.rollout:
            self._finish_rollout()

    def _finish_rollout(self) -> None:
        with interrupts.postponed(), backend().drawing_from(self._rng):
            rows, actions, rewards, next_rows, *endings = zip(*self._recent, strict=True)
            buffer = getattr(self.sb3, "replay_buffer", None) or self.sb3.rollout_buffer
            backend().make_room(buffer, max(map(len, rows + next_rows)))
            rows, next_rows = (
                tuple(backend().widened(row, buffer.obs_shape[0]) for row in each)
                for each in (rows, next_rows)
            )
            rollout = Rollout(*map(np.array, (rows, actions, rewards, next_rows, *endings)))
            self._recent, self._remembered = [], {}
            rollout.rewards[:] *= self.reward_scale
            rollout.truncated[-1] = True  # returns look no further than the rollout
            if self._updates == 0:
                backend().set_background(self.sb3.policy, rollout.rows)
            self._update(rollout)
            self._updates += 1

    def _checked_rows(self, observation: Observation) -> np.ndarray:
        space = self.env.observation_space
        rows = finite_rows(space, observation)
        for leaf, part in leaves(space, observation):
            if not isinstance(leaf, gym.spaces.Box):
                low, high, _ = bounds(leaf)
                values = np.reshape(part, (len(rows), -1))
                if (values != values.round().clip(low, high)).any():
                    raise ValueError(f"{observation!r} is not an observation from {space}.")
        return rows.astype(np.float32)

    def _check_actions(self) -> None:
        if self.takes_actions_as_one:
            super()._check_actions()
        self._flat = FlatActions(self._actions, self.takes_actions_as_one)

    def _new_model(self, rng: np.random.Generator) -> Any:
        space, arguments = self.env.observation_space, self._arguments()
        with backend().one_thread(), backend().drawing_from(rng):
            try:
                model = backend().build_model(self.algorithm, space, self._flat, arguments)
            except (AssertionError, TypeError) as error:
                raise ValueError(f"{self.name} cannot use these options: {error}") from error
        self._built_with = copy.deepcopy(arguments)
        return model

    def _obey_settings(self) -> None:
        """`options` may have been edited in place, so it is always looked at."""
        self._check_settings()
        self._changed.clear()
        arguments = self._arguments()
        if arguments == self._built_with:
            return
        if arguments["policy_kwargs"] != self._built_with["policy_kwargs"]:
            self._build_again("options", copy.deepcopy(self.options))
            return
        old, self.sb3 = self.sb3, self._new_model(np.random.default_rng(0))
        backend().write_arrays(self.sb3.policy, backend().read_arrays(old.policy))
        if hasattr(old, "replay_buffer"):
            backend().carry_over_replay(old.replay_buffer, self.sb3.replay_buffer)
        del self._recent[: max(0, len(self._recent) - self.rollout + 1)]

    def _check_settings(self) -> None:
        super()._check_settings()
        self.learning_rate = number("learning_rate", self.learning_rate, 0, 1)
        self.reward_scale = number("reward_scale", self.reward_scale, 1e-12)
        self.rollout = whole_number("rollout", self.rollout, 2)
        layers = self.layers if isinstance(self.layers, list | tuple) else [self.layers]
        vars(self)["layers"] = tuple(whole_number("each of layers", width, 1) for width in layers)
        if not isinstance(self.options, dict):
            raise ValueError(f"options must be a dictionary, not {self.options!r}.")
        for key, value in self.options.items():
            one_of(f"{self.name} option", key, self.default_options)
            default = self.default_options[key]
            if type(default) is int:
                whole_number(key, value, 0 if key == "learning_starts" else 1)
            elif isinstance(default, dict | bool):
                if not isinstance(value, type(default)):
                    raise ValueError(f"{key} must be a {type(default).__name__}, not {value!r}.")
            elif value is not default:
                number(key, value, 0)

    def _arguments(self) -> Settings:
        """For the constructor of the Stable-Baselines3 algorithm."""
        arguments = self.default_options | self.options
        counts = [key for key, default in self.default_options.items() if type(default) is int]
        return arguments | {
            **{key: int(arguments[key]) for key in counts},
            "gamma": self.gamma,
            "learning_rate": self.learning_rate,
            "policy_kwargs": {"net_arch": list(self.layers)} | arguments["policy_kwargs"],
        }
