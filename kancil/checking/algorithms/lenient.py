"""An environment as programs of any year expect it to be."""

from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from kancil import compat
from kancil.checking.running import Make, make_as_meant

if TYPE_CHECKING:
    from kancil.checking.algorithms.watching import Watcher


class LenientEnv(gym.Env):
    """It has `P`, `nS`, `nA` and `seed` on the outside, draws nothing, and tells a watcher.

    With `is_old`, `reset` gives the observation alone and `step` gives four things, or five with
    `new_step_api`, as in gym 0.25.
    """

    def __init__(
        self,
        inner: gym.Env,
        is_old: bool,
        watcher: "Watcher | None" = None,
        new_step_api: bool = False,
    ) -> None:
        spaces = {"observation_space": inner.observation_space, "action_space": inner.action_space}
        vars(self).update(spaces, spec=inner.spec, metadata=inner.metadata)
        self._inner, self._is_old, self._watcher = inner, is_old, watcher
        self._has_new_step = new_step_api or not is_old

    @classmethod
    def maker(cls, is_old: bool, watcher: "Watcher") -> Make:
        """It stands for `gym.make`."""

        def make(*id: Any, new_step_api: bool = False, **settings: Any) -> gym.Env:
            return cls(make_as_meant(*id, **settings), is_old, watcher, new_step_api)

        return make

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or "_inner" not in vars(self):
            raise AttributeError(name)
        if name in ("nS", "nA"):
            space: Any = self.observation_space if name == "nS" else self.action_space
            return int(space.n)
        return self._inner.get_wrapper_attr(name)

    def __setattr__(self, name: str, value: Any) -> None:
        is_own = name in ("_inner", "_is_old", "_watcher", "_has_new_step", "_bare")
        if not is_own:
            self._inner.set_wrapper_attr(name, value)
        if is_own or name in vars(self):
            vars(self)[name] = value

    @property
    def unwrapped(self) -> gym.Env:
        if "_bare" not in vars(self):
            bare = self._inner.unwrapped
            outer = LenientEnv(bare, self._is_old, self._watcher, self._has_new_step)
            self._bare = self if bare is self._inner else outer
        return self._bare

    env = unwrapped  # the old way to drop the time limit

    def seed(self, seed: int | None = None) -> list[int | None]:
        self._inner.reset(seed=seed)
        return [seed]

    def reset(self, *, seed: int | None = None, options: Any = None, **old: Any) -> Any:
        if seed is None and getattr(self._inner.unwrapped, compat.ENV_GENERATOR) is None:
            seed = 0  # so that a check gives the same result each time
        observation, info = self._inner.reset(seed=seed, options=options)
        if self._watcher:
            self._watcher.on_reset(self._inner.unwrapped, observation)
        return observation if self._is_old and not old.get("return_info") else (observation, info)

    def step(self, action: Any) -> Any:
        *result, info = self._inner.step(action)
        if self._watcher:
            step = action, tuple(result), self._has_new_step, info.get("action_mask")
            result = list(self._watcher.on_step(self._inner.unwrapped, *step))
        if self._has_new_step:
            return (*result, info)
        observation, reward, terminated, truncated = result
        info = info | {"TimeLimit.truncated": not terminated} if truncated else info
        return observation, reward, terminated or truncated, info

    def render(self, *arguments: Any, **settings: Any) -> Any:
        return np.zeros((8, 8, 3), np.uint8)

    def close(self) -> None:
        self._inner.close()
