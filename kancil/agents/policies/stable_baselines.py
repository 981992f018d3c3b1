"""Stable-Baselines3's models as policies, which see what their VecEnv's wrappers showed them."""

import copy
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from kancil import compat
from kancil.agents.engine.choices import one_hot
from kancil.agents.policies.networks import is_torch_module
from kancil.agents.policies.predicting import PredictPolicy
from kancil.inspection.contract import Action, Batch, Observation
from kancil.inspection.spaces import key_of, leaves, stack, unstack
from kancil.inspection.wrappers import env_name
from kancil.models.cache import FOR_A_SCORE, ModelCache
from kancil.planning import MDP

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm
    from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper

LEAVE_OBSERVATIONS = ("VecMonitor", "VecCheckNan", "VecVideoRecorder")
CHANGE_OBSERVATIONS = ("VecNormalize", "VecFrameStack", "VecTransposeImage", "VecExtractDictObs")
ROWS_AT_ONCE = 256
AS_A_FUNCTION = (
    "give a function that prepares each observation, such as "
    "`lambda obs: model.predict(prepare(obs), deterministic=True)`"
)


def is_from_stable_baselines(cls: type) -> bool:
    return any(base.__module__.startswith("stable_baselines3.") for base in cls.__mro__)


def is_vec_env(given: object) -> bool:
    return is_from_stable_baselines(type(given)) and hasattr(given, "step_wait")


def model_behind(given: object) -> "BaseAlgorithm | None":
    """The model that this is, or whose `predict` it is; or None."""
    owner = getattr(getattr(given, "predict", given), "__self__", None)
    return owner if is_from_stable_baselines(type(owner)) and hasattr(owner, "get_env") else None


def one_env_of(venv: "VecEnv") -> gym.Env:
    """The first environment of a VecEnv, without the VecEnv's wrappers."""
    envs = vars(venv.unwrapped).get("envs")
    if not envs:
        raise ValueError(
            f"The environments of a {type(venv.unwrapped).__name__} are in other processes, where "
            "Kancil cannot read them. Give one environment, as from gym.make."
        )
    if len({(type(env.unwrapped), env_name(env)) for env in envs}) > 1:
        raise ValueError("This VecEnv holds different environments. Give one, as from gym.make.")
    return envs[0]


def out_of_vec_env(
    given: object, venv: "VecEnv", table: str | None, greedy: bool
) -> tuple[object, gym.Env]:
    """A policy that sees what `venv` would show it, and one environment to score it in."""
    env = one_env_of(venv)
    if not (wrappers := _wrappers_of(venv, env)):
        return given, env
    if model := model_behind(given):
        return ModelPolicy(model, wrappers, env, greedy), env
    if not callable(predict := getattr(given, "predict", given)) or is_torch_module(predict):
        raise ValueError(
            f"{type(wrappers[-1]).__name__} changes the observations, and only a model or a "
            "function can be shown those. Give one environment, as from gym.make."
        )
    return VecWrappedPolicy(predict, wrappers, env, greedy, table), env


def policy_of_model(model: "BaseAlgorithm", env: gym.Env, greedy: bool) -> PredictPolicy:
    """Stable-Baselines3 is an extra, so its classes are not named in the types here."""
    if model.get_vec_normalize_env() is None and _had_a_normaliser(model, env):
        raise ValueError(
            "This model was trained under VecNormalize, whose statistics its file does not hold. "
            f"Load it with `env=VecNormalize.load(path, venv)`, or {AS_A_FUNCTION}."
        )
    return ModelPolicy(model, _wrappers_of(model.get_env(), env), env, greedy)


def _had_a_normaliser(model: "BaseAlgorithm", env: gym.Env) -> bool:
    """False where nothing in the model shows it."""
    space, (shown, original) = model.observation_space, compat.last_observations(model)
    if original is None or not any(isinstance(leaf, gym.spaces.Box) for leaf, _ in leaves(space)):
        return False  # VecNormalize changes only a Box
    if hasattr(model, "rollout_buffer"):
        return True
    if shown is None or model.get_env() is not None:
        return False
    # An off-policy model always keeps both. So ask whether it was shown something impossible.
    shown, original = unstack(space, shown), unstack(space, original)
    if all(map(space.contains, original)) and not all(map(space.contains, shown)):
        return True
    mdp = ModelCache.of(env, FOR_A_SCORE).mdp if space == env.observation_space else None
    if mdp is None or mdp.observations is None:
        return False
    possible = set(map(mdp.observations.key, range(mdp.n_states)))
    possible |= {key_of(space, real) for real, _ in mdp.observations.variants}
    shown, original = ({key_of(space, each) for each in batch} for batch in (shown, original))
    return original <= possible and not shown <= possible


def _wrappers_of(layer: "VecEnv", env: gym.Env) -> list["VecEnvWrapper"]:
    """Those that change observations, from the inside out."""
    wrappers: list[VecEnvWrapper] = []
    while hasattr(layer, "venv"):
        if _kind(layer) not in LEAVE_OBSERVATIONS:
            wrappers.insert(0, layer)
        layer = layer.venv
    # `env` may give what a wrapper made, such as a stack of frames, and then needs only the rest.
    while wrappers and _shape(wrappers[0].venv) != _shape(env):
        del wrappers[0]
    for wrapper in wrappers:
        if _kind(wrapper) not in CHANGE_OBSERVATIONS:
            raise ValueError(
                f"This model was trained under {type(wrapper).__name__}, and Kancil cannot tell "
                f"what that does to observations. To score it, {AS_A_FUNCTION}."
            )
    return wrappers


class VecWrappedPolicy(PredictPolicy):
    """The wrappers are only read: scoring changes neither their statistics nor their frames."""

    def __init__(
        self,
        predict: Callable[..., Action],
        wrappers: list["VecEnvWrapper"],
        env: gym.Env,
        greedy: bool,
        table: str | None = None,
    ) -> None:
        super().__init__(predict, env, greedy, table=table)
        self._wrappers = wrappers
        self._stacks: dict[int, Any] = {}
        self.is_of_one_step = all(_kind(each) != "VecFrameStack" for each in wrappers)

    def begin_episode(self) -> None:
        super().begin_episode()
        self._stacks = {}

    def action(self, observation: Observation, mask: np.ndarray | None) -> Action:
        if not self._wrappers:
            return super().action(observation, mask)
        batch = self._as_shown(stack(self._env.observation_space, [observation]))
        seen = {k: v[0] for k, v in batch.items()} if isinstance(batch, dict) else batch[0]
        return super().action(seen, mask)

    def _as_shown(self, batch: Batch) -> Batch:
        for place, wrapper in enumerate(self._wrappers):
            batch = self._through(place, wrapper, batch)
        return batch

    def _through(self, place: int, wrapper: "VecEnvWrapper", batch: Batch) -> Batch:
        match _kind(wrapper):
            case "VecNormalize":
                return wrapper.normalize_obs(batch)
            case "VecTransposeImage":
                return wrapper.transpose_observations(batch)
            case "VecExtractDictObs":
                return batch[wrapper.key]
        # A stack has a row for each of the wrapper's environments. All rows get the same frame.
        count = wrapper.num_envs
        if isinstance(batch, dict):
            batch = {key: part[:1].repeat(count, axis=0) for key, part in batch.items()}
        else:
            batch = batch[:1].repeat(count, axis=0)
        if place not in self._stacks:
            self._stacks[place] = copy.deepcopy(wrapper.stacked_obs)
            return self._stacks[place].reset(batch)
        return self._stacks[place].update(batch, np.zeros(count, bool), [{}] * count)[0]


class ModelPolicy(VecWrappedPolicy):
    """A model with the usual `predict` is asked about many states at once, and for its chances."""

    def __init__(
        self, model: "BaseAlgorithm", wrappers: list["VecEnvWrapper"], env: gym.Env, greedy: bool
    ) -> None:
        super().__init__(model.predict, wrappers, env, greedy)
        self._model = model

    def by_state(self, mdp: MDP) -> np.ndarray:
        if not self._can_be_read():
            return super().by_state(mdp)
        assert mdp.observations is not None
        table, acting = np.full(mdp.legal.shape, 1 / mdp.n_actions), np.flatnonzero(~mdp.terminal)
        for first in range(0, len(acting), ROWS_AT_ONCE):
            states = acting[first : first + ROWS_AT_ONCE]
            table[states] = self._chances(self._as_shown(mdp.observations.batch(states)))
        return table

    def _can_be_read(self) -> bool:
        """Not so if it has a memory, takes masks, or has a `predict` that someone else wrote."""
        model = self._model
        authors = (getattr(each.predict, "__module__", "") for each in (model, model.policy))
        return (
            self.is_of_one_step
            and all(author.startswith("stable_baselines3.") for author in authors)
            and type(model.policy).__module__.startswith("stable_baselines3.")
            and model.action_space == self._env.action_space
            and not isinstance(model.action_space, gym.spaces.Box)
            and not np.any(getattr(model.action_space, "start", 0))
        )

    def _chances(self, batch: Batch) -> np.ndarray:
        model, count = self._model, self._actions.n
        if not self.greedy and hasattr(model.policy, "get_distribution"):
            return self._actors_chances(batch)
        best = one_hot(self._actions.numbers_of(model.predict(batch, deterministic=True)[0]), count)
        epsilon = 0 if self.greedy else model.exploration_rate  # of a DQN
        return (1 - epsilon) * best + epsilon / count

    def _actors_chances(self, batch: Batch) -> np.ndarray:
        import torch

        network = self._model.policy
        network.set_training_mode(False)  # as `predict` does
        with torch.no_grad():
            drawn = network.get_distribution(network.obs_to_tensor(batch)[0]).distribution
        if isinstance(drawn, torch.distributions.Bernoulli):
            parts = [torch.stack([1 - each, each], dim=1) for each in drawn.probs.T]
        else:
            parts = [each.probs for each in (drawn if isinstance(drawn, list) else [drawn])]
        joint = np.ones((len(parts[0]), 1))
        for part in parts:  # the parts of an action are drawn independently
            joint = (joint[:, :, None] * part.cpu().numpy()[:, None, :]).reshape(len(part), -1)
        return joint / joint.sum(axis=1, keepdims=True)


def _kind(wrapper: object) -> str | None:
    """The name of the class of Stable-Baselines3 whose `reset` and `step_wait` it uses."""
    for cls in type(wrapper).__mro__:
        if {"reset", "step_wait"} & vars(cls).keys():
            return cls.__name__ if cls.__module__.startswith("stable_baselines3.") else None
    return None


def _shape(env: "gym.Env | VecEnv") -> object:
    space = env.observation_space
    if isinstance(space, gym.spaces.Dict):
        return {key: part.shape for key, part in space.items()}
    return space.shape
