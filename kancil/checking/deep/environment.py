"""A probe as a Gymnasium environment, with the spaces that the program expects."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AutoresetMode

from kancil.checking.deep.probes import BAD, END, GOOD, N_STATES, TEST
from kancil.checking.deep.tally import ChoiceTally
from kancil.checking.running import StopProgram

PROBE_ID = "KancilProbe-v0"
RIGHT = 0  # as a choice; the other is 1


class ProbeEnv(gym.Env):
    """It counts the choices in `tally`, and stops the program once that is enough.

    Observations are one-hot. Of more than two actions, the even ones act as 0 and the odd ones as
    1. A continuous action acts as 1 if its first number is in the upper half of its range.

    Args:
        is_mirrored: the two actions change places.
        like: the environment whose spaces it takes, where they can hold a probe.
    """

    def __init__(self, tally: ChoiceTally, is_mirrored: bool, like: gym.Env | None = None) -> None:
        self.tally, self.is_mirrored = tally, is_mirrored
        self.observation_space, self.action_space = _spaces_like(like)
        self.spec = EnvSpec(PROBE_ID, max_episode_steps=500, reward_threshold=np.inf)
        self._max_episode_steps = self.spec.max_episode_steps  # programs read it
        self._rng: np.random.Generator | None = None
        self._state = self._acted_in = END
        self._choice = self._length = 0
        self._has_ended = True

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        # The probe keeps its own generator: one seed at every reset would give only one start.
        super().reset(seed=seed)
        if self._rng is None:
            self._rng = np.random.default_rng(self.tally.copies)
            self.tally.copies += 1
        probe = self.tally.probe
        if probe.start_follows and self._acted_in == TEST:
            self._state = BAD if self._choice == RIGHT else GOOD
        else:
            self._state = probe.starts[int(self._rng.random() * len(probe.starts))]
        self._acted_in, self._length, self._has_ended = END, 0, False
        return self._observation(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self.tally.is_over:
            raise StopProgram
        if self._rng is None or self._state == END:
            raise gym.error.ResetNeeded("The episode is over, or has not begun: call `reset`.")
        probe, choice = self.tally.probe, self._choice_of(action, self._state)
        if choice is None:
            choice = int(self._rng.integers(2))
        else:
            self.tally.counts[self._state, choice] += 1
        self.tally.add_step()
        state, draw = probe.states[self._state], self._rng.random()
        for step in state.right if choice == RIGHT else state.wrong:
            if (draw := draw - step.chance) < 0:
                break
        self._acted_in, self._state, self._choice = self._state, step.state, choice
        self._length += 1
        terminated = step.ending == "terminated" or self._length == probe.length
        terminated |= self._has_ended  # many programs play on after a truncation
        truncated, observation = step.ending == "truncated", self._observation()
        self._has_ended = terminated or truncated
        if terminated:
            self._state = END
        return observation, float(step.reward), terminated, truncated, {}

    def note_given(self, action: Any) -> None:
        """An automatic reset is given an action too, although `step` never sees it."""
        if self.tally.probe.start_follows == "given" and self._has_ended:
            self._choice = self._choice_of(action, TEST) or RIGHT

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_rng": None}  # a copy must not repeat this one's draws

    def _choice_of(self, action: Any, state: int) -> int | None:
        """None for the last of an odd number of actions, which acts as either by chance."""
        space = self.action_space
        number = action.item() if getattr(action, "shape", None) == () else action
        if not isinstance(number, int | float):
            number = np.ravel(number.tolist() if hasattr(number, "tolist") else number)[0]
        if isinstance(space, Box):
            middle = (space.low.flat[0] + space.high.flat[0]) / 2 if space.is_bounded() else 0
            number = number > middle
        elif isinstance(space, Discrete):
            if not 0 <= number < space.n:
                raise ValueError(f"The action {number} is not in {space}.")
            if space.n % 2 and number == space.n - 1:
                return None
        return int(number) % 2 ^ self.is_mirrored ^ self.tally.probe.states[state].action

    def _observation(self) -> Any:
        space = self.observation_space
        if not isinstance(space, Box):
            return self._state
        observation = np.zeros(space.shape, space.dtype)
        observation[self._state % N_STATES] = self._state != END
        return observation


def _spaces_like(env: gym.Env | None) -> tuple[gym.Space, gym.Space]:
    seen, done = (env.observation_space, env.action_space) if env else (None, None)
    observations: gym.Space = Box(-1, 1, (N_STATES,))
    if isinstance(seen, Box) and len(seen.shape) == 1 and seen.shape[0] > N_STATES:
        observations = Box(-1, 1, seen.shape)
    elif isinstance(seen, Discrete) and seen.n > END:
        observations = Discrete(seen.n)
    if isinstance(done, Discrete) and done.n > 1:
        return observations, Discrete(done.n)
    return observations, done if isinstance(done, Box) else Discrete(2)


@contextmanager
def showing_ignored_actions() -> Iterator[None]:
    """Gymnasium's automatic resets tell each probe the action that they are given."""
    vector_step, wrapper_step = gym.vector.SyncVectorEnv.step, gym.wrappers.Autoreset.step

    def tell(env: gym.Env, action: Any) -> None:
        if note := getattr(env.unwrapped, "note_given", None):
            note(action)

    def step_vector(self: gym.vector.SyncVectorEnv, actions: Any) -> Any:
        if len({id(env.unwrapped) for env in self.envs}) < self.num_envs:
            raise ValueError("The vector holds one environment twice. Use `copy.deepcopy(env)`.")
        for env, action in zip(self.envs, actions, strict=False):
            tell(env, action)
        return vector_step(self, actions)

    def step_wrapper(self: gym.wrappers.Autoreset, action: Any) -> Any:
        tell(self, action)
        return wrapper_step(self, action)

    with ExitStack() as stack:
        stack.enter_context(patch.object(gym.vector.SyncVectorEnv, "step", step_vector))
        stack.enter_context(patch.object(gym.wrappers.Autoreset, "step", step_wrapper))
        yield


class OldVectorEnv(gym.vector.SyncVectorEnv):
    """As before Gymnasium 1.0: it resets in the step of an ending, and `info` has what was lost."""

    def __init__(self, env_fns: Any, **settings: Any) -> None:
        settings.setdefault("autoreset_mode", AutoresetMode.SAME_STEP)
        super().__init__(env_fns, **settings)

    def step(self, actions: Any) -> Any:
        *result, info = super().step(actions)
        if "final_obs" in info:
            info["final_observation"] = info["final_obs"]
            info.pop("final_info", None)  # its form has changed, and programs only log it
        return *result, info
