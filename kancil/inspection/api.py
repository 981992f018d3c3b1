"""Whether `reset` and `step` answer as Gymnasium asks, and an adapter for those that do not."""

import contextlib
import copy
import inspect
import io
import reprlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from kancil.inspection import undeclared
from kancil.inspection.contract import Observation
from kancil.inspection.copies import copy_env, is_shared
from kancil.inspection.faults import is_one_number
from kancil.inspection.randomness import Randomness
from kancil.inspection.short_answers import ShortAnswers
from kancil.inspection.spaces import is_numeric

TRIAL_EPISODES, TRIAL_STEPS, MOST_SHOWN = 8, 30, 20
_HOW_TO_GIVE_ACTIONS = (
    "You can give the actions with --env-arg actions=4, or --env-arg actions=left,right."
)


def reset_fault(returned: object) -> str | None:
    if isinstance(returned, tuple | list) and len(returned) == 2 and _is_info(returned[1]):
        return None
    return f"`reset` must return (observation, info), and it returned {reprlib.repr(returned)}"


def step_fault(returned: object) -> str | None:
    if not (isinstance(returned, tuple | list) and len(returned) == 5):
        return (
            "`step` must return (observation, reward, terminated, truncated, info), and it "
            f"returned {reprlib.repr(returned)}"
        )
    reward = returned[1]
    if is_one_number(reward):
        return None
    return f"`step` must return a number as its reward, and it returned {reprlib.repr(reward)}"


def looks_like_env(value: object) -> bool:
    return all(callable(getattr(value, _method_name(value, n), None)) for n in ("reset", "step"))


def has_present_api(env: object) -> bool:
    """Whether this class or object is a Gymnasium environment whose `reset` takes a seed."""
    cls = env if isinstance(env, type) else type(env)
    if getattr(cls, "has_old_draws", False):
        return False
    return issubclass(cls, gym.Env) and _method_name(env, "step") == "step" and _takes_a_seed(env)


def as_env(given: Any, actions: object = None) -> gym.Env:
    """`given`, as a Gymnasium environment. `actions` is their number, or a list of them."""
    if isinstance(given, gym.vector.VectorEnv):
        raise ValueError(
            f"This needs one environment, as from gym.make, and {type(given).__name__} is a "
            "vector of several."
        )
    if isinstance(given, type) or not looks_like_env(given):
        raise ValueError(f"This needs one environment, as from gym.make, not {given!r}.")
    if hasattr(given, "num_envs") and hasattr(given, "step_wait"):
        raise ValueError(
            f"{type(given).__name__} is a VecEnv, which steps several environments at once. Give "
            "one environment, as from gym.make. A model that was trained under VecNormalize or "
            "VecFrameStack still gets its observations through them."
        )
    is_declared = all(isinstance(each, gym.Space) for each in _spaces_of(given))
    if is_declared and actions is None and has_present_api(given):
        return given
    return Adapted(given, actions)


class Adapted(gym.Env):
    """Any object with `reset` and `step`, in the old API or the new, with spaces or without.

    Attributes:
        actions: what the inner `step` takes for each numbered action; None if it has a space.
        infers_observations: it declared no observation space, so this one is Kancil's guess.
    """

    def __init__(self, inner: Any, actions: object = None) -> None:
        self.inner, self.name = inner, type(inner).__name__.strip("_") or "Env"
        self.spec = gym.envs.registration.EnvSpec(self.name)
        self._takes_a_seed = _takes_a_seed(inner)
        self._has_underscores = _method_name(inner, "step") == "_step"
        self._reset_name = _method_name(inner, "reset")
        self._answers = ShortAnswers.of(_method(inner, "step"))
        self.action_masks = getattr(inner, "action_masks", None)
        if (budget := getattr(inner, "exploration_budget", None)) is not None:
            self.exploration_budget = budget
        observation_space, action_space = map(_converted, _spaces_of(inner))
        self.infers_observations = observation_space is None
        self.observation_space = (
            undeclared.AnyValue() if observation_space is None else observation_space
        )
        self.actions: Sequence[object] | None = None
        self._final_observation: Observation = None
        if actions is not None:
            self._take(_given_actions(actions))
        elif action_space is None:
            self._take(_found_actions(self))
        else:
            self.action_space = action_space
        if observation_space is None and (seen := _trial(self).observations):
            self.observation_space = undeclared.space_of(seen)
            if is_numeric(self.observation_space):
                self._final_observation = seen[0]

    def _take(self, actions: Sequence[object]) -> None:
        self.actions, self.action_space = actions, spaces.Discrete(len(actions))

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[object, dict]:
        reset = self.inner.reset if self._reset_name == "reset" else self.inner._reset
        if self._takes_a_seed:
            returned = reset(seed=seed)
        else:
            if seed is not None:
                self._seed(seed)
            returned = reset()
        is_pair = isinstance(returned, tuple) and len(returned) == 2
        observation, info = (
            returned if is_pair and isinstance(returned[1], dict) else (returned, {})
        )
        return self._observed(observation), info

    def _seed(self, seed: int) -> None:
        method = getattr(self.inner, _method_name(self.inner, "seed"), None)
        if callable(method):
            method(seed)
        elif isinstance(self.inner, gym.Env):
            gym.Env.reset(self.inner, seed=seed)

    def step(self, action: Any) -> tuple:
        step = self.inner._step if self._has_underscores else self.inner.step
        returned = step(action if self.actions is None else self.actions[action])
        if isinstance(returned, tuple | list) and len(returned) in (2, 3, 4):
            returned = self._answers.as_five(returned)
        if not (isinstance(returned, tuple | list) and len(returned) == 5):
            return returned  # `step_fault` judges it
        observation, reward, terminated, truncated, info = returned
        # Many end with None or "terminal", which no space of numbers holds. Nobody acts on it.
        if self._final_observation is not None and terminated and _is_a_placeholder(observation):
            observation = self._final_observation
        return self._observed(observation), reward, terminated, truncated, info

    def _observed(self, observation: Observation) -> Observation:
        if self._answers.has_no_observation and observation is None:
            return 0
        return undeclared.as_data(observation) if self.infers_observations else observation

    def close(self) -> None:
        if callable(getattr(self.inner, "close", None)):
            self.inner.close()


def numbering_note(env: gym.Env) -> str | None:
    """What the numbered actions stand for, if `step` takes something else."""
    inner = env.unwrapped
    actions = inner.actions if isinstance(inner, Adapted) else None
    if actions is None or list(map(repr, actions)) == list(map(repr, range(len(actions)))):
        return None
    shown = [f"{number} is {each}" for number, each in enumerate(actions[:MOST_SHOWN])]
    more = ", and so on" if len(actions) > MOST_SHOWN else ""
    return f"Kancil numbers the actions: {', '.join(shown)}{more}."


class _Trial(NamedTuple):
    observations: list[Observation]
    outcomes: set[str]  # of the episodes, which differ in their actions alone
    has_crashed: bool
    listings: set[str]  # what the attribute with the actions held along the way


def _trial(env: Adapted, actions_attribute: str = "") -> _Trial:
    """A few short episodes in a copy. One that must not be explored is only reset."""
    trial = cast(Adapted, copy_env(env))
    may_step = not is_shared(trial, env) and getattr(env, "exploration_budget", None) != 0
    observations, outcomes, listings, has_crashed = [], set(), set(), False
    space = copy.deepcopy(env.action_space)
    space.seed(0)
    for _ in range(TRIAL_EPISODES if may_step else 1):
        outcome = []
        with Randomness(0, trial), contextlib.redirect_stdout(io.StringIO()):
            try:
                observations.append(copy.deepcopy(trial.reset(seed=0)[0]))
                for _ in range(TRIAL_STEPS if may_step else 0):
                    listings.add(repr(undeclared.attribute(trial.inner, actions_attribute)))
                    observation, reward, terminated, truncated, _ = trial.step(space.sample())
                    if not (terminated and _is_a_placeholder(observation)):
                        observations.append(copy.deepcopy(observation))
                    outcome.append(repr((observation, reward)))
                    if terminated or truncated:
                        break
            except (Exception, SystemExit):  # real play will report it, with its place
                has_crashed = True
        outcomes.add("".join(outcome))
    return _Trial(observations, outcomes, has_crashed, listings)


def _found_actions(env: Adapted) -> Sequence[object]:
    """Of the lists that its attributes suggest, the first that `step` is seen to tell apart."""
    tried, fault = [], "has no `action_space`, `n_actions` or `actions` that tells its actions"
    if isinstance(array := _spaces_of(env.inner)[1], np.ndarray):
        fault = f"has an array of the shape {array.shape} as its `action_space`. Use a Gymnasium "
        fault += "space there, such as Discrete(4), or list each action once"
    for name, actions in undeclared.action_lists(env.inner):
        env._take(actions)
        trial = _trial(env, name)
        are_told_apart = len(trial.outcomes) > 1
        if len(trial.listings) > 1:
            fault = f"has `{name}` that change from state to state, and Kancil needs them all"
        elif are_told_apart and not trial.has_crashed:
            return actions
        else:
            tried.append(((are_told_apart, not trial.has_crashed), actions))
    if not tried:
        raise ValueError(f"{env.name} {fault}. {_HOW_TO_GIVE_ACTIONS}")
    return max(tried, key=lambda each: each[0])[1]


def _given_actions(given: object) -> Sequence[object]:
    if isinstance(given, str) and "," in given:
        given = [word.strip() for word in given.strip("[]()").split(",")]
    if actions := undeclared.listed_actions(given):
        return actions
    raise ValueError(f"actions must be a count or a list, not {given!r}. {_HOW_TO_GIVE_ACTIONS}")


def _is_a_placeholder(observation: Observation) -> bool:
    return observation is None or isinstance(observation, str)


def _is_info(value: object) -> bool:
    return value is None or isinstance(value, dict)


def _spaces_of(env: object) -> tuple[object, object]:
    return undeclared.attribute(env, "observation_space"), undeclared.attribute(env, "action_space")


def _method_name(env: object, name: str) -> str:
    """In the gym of 2017, an environment defined `_reset`, `_step` and `_seed`."""
    method = getattr(env, name, None)
    is_missing = getattr(method, "__func__", method) is getattr(gym.Env, name, None)
    return f"_{name}" if method is None or (is_missing and hasattr(env, f"_{name}")) else name


def _method(env: object, name: str) -> Callable[..., object]:
    return getattr(env, _method_name(env, name))


def _takes_a_seed(env: object) -> bool:
    code = getattr(_method(env, "reset"), "__code__", None)
    if code is None or code.co_flags & inspect.CO_VARKEYWORDS:
        return True
    return "seed" in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def _converted(space: Any) -> gym.Space | None:
    """The old `gym` has spaces of the same names. None for what is no space at all."""
    if isinstance(space, gym.Space):
        return space
    match type(space).__name__:
        case "Discrete":
            return spaces.Discrete(space.n, start=getattr(space, "start", 0))
        case "Box":
            return spaces.Box(space.low, space.high, space.shape, space.dtype)
        case "MultiDiscrete":
            return spaces.MultiDiscrete(space.nvec)
        case "MultiBinary":
            return spaces.MultiBinary(space.n)
        case "Tuple":
            return spaces.Tuple(map(_converted, space.spaces))  # type: ignore[arg-type]
        case "Dict":
            return spaces.Dict({key: _converted(each) for key, each in space.spaces.items()})  # type: ignore[misc]
    return None
