"""Reading an environment's model, and refusing one that does not describe its behaviour."""

import copy
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Protocol

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Discrete

from kancil.checks import number
from kancil.planning.mdp import MDP
from kancil.planning.outcomes import Outcomes
from kancil.planning.probe import find_fixed_start, find_mismatch

# Wrappers go by name, so that Stable-Baselines3 need not be imported.
_BOOKKEEPERS = {
    "gymnasium.wrappers.common.OrderEnforcing",
    "gymnasium.wrappers.common.PassiveEnvChecker",
    "gymnasium.wrappers.common.TimeLimit",
}
_RECORDERS = {
    "gymnasium.wrappers.common.RecordEpisodeStatistics",
    "gymnasium.wrappers.rendering.HumanRendering",
    "gymnasium.wrappers.rendering.RecordVideo",
    "gymnasium.wrappers.rendering.RenderCollection",
    "stable_baselines3.common.monitor.Monitor",
}
DRAWING_TOOLS = ("Clock", "Font", "Surface", "Window")


class NoModelError(ValueError):
    """The environment has no model that can be trusted."""


# From a batch of observations to the chance of each action, with a row for each observation.
BatchPolicy = Callable[[np.ndarray], np.ndarray]


class Verdict(NamedTuple):
    """A policy's worth. `samples` holds each episode's estimate of a value that is not exact."""

    value: float
    episode_return: float
    samples: np.ndarray | None = None


class Judge(Protocol):
    """Scores policies for an environment that has no table, but a method `make_judge(gamma)`."""

    optimum: float | None
    best_return: float | None
    references: dict[str, float]
    notes: tuple[str, ...]

    def __call__(self, policy: BatchPolicy, episodes: int, rng: np.random.Generator) -> Verdict: ...


def own_judge(env: gym.Env, gamma: float) -> Judge | None:
    """The environment's own judge, unless a wrapper, a subclass or a time limit changes play."""
    make_judge = getattr(env.unwrapped, "make_judge", None)
    if make_judge is None or _change_to_behaviour(env) or time_limit(env):
        return None
    return make_judge(gamma)


def read_model(env: gym.Env) -> MDP:
    inner = env.unwrapped
    if not (isinstance(getattr(inner, "mdp", None), MDP) or hasattr(inner, "P")):
        raise NoModelError(f"{env_name(env)} has no transition table to plan with.")
    if change := _change_to_behaviour(env):
        raise NoModelError(f"The table of {env_name(env)} does not describe it: {change}.")
    mdp = copy.copy(inner.mdp) if hasattr(inner, "mdp") else _read_table(inner)
    mdp.time_limit = time_limit(env)
    return mdp


def exact_model(env: gym.Env) -> MDP | None:
    """The model, if it is faithful and says where episodes start; otherwise None."""
    try:
        mdp = read_model(env)
    except NoModelError:
        return None
    return mdp if mdp.start_known else None


def observations(env: Any, states: Iterable[int]) -> Iterator[Any]:
    """What an agent sees in each of these states of the model."""
    inner = env.unwrapped
    if hasattr(inner, "mdp"):
        return map(inner.observe, states)
    first = int(inner.observation_space.start)
    return (first + state for state in states)


def copy_if_possible(env: gym.Env) -> gym.Env:
    """A copy to play on without disturbing a learner; `env` itself if it cannot be copied."""
    # What an environment keeps for drawing cannot be copied, and is made again when it is needed.
    drawing = {
        id(value): None
        for layer in layers(env)
        for value in vars(layer).values()
        if _is_pygames(value)
    }
    try:
        return copy.deepcopy(env, drawing)
    except TypeError:
        return env


def _is_pygames(value: Any) -> bool:
    if isinstance(value, list | tuple | dict) and value:
        return _is_pygames(next(iter(value.values() if isinstance(value, dict) else value)))
    return type(value).__module__.startswith("pygame") and type(value).__name__ in DRAWING_TOOLS


def is_watched(env: gym.Env) -> bool:
    """Whether a window or a recording wrapper expects to see every step."""
    recorded = any(_full_name(type(layer)) in _RECORDERS for layer in layers(env))
    return recorded or env.render_mode == "human"


def time_limit(env: gym.Env) -> int | None:
    """The number of steps after which the environment truncates an episode, if it is known."""
    limits = [vars(layer).get("_max_episode_steps") for layer in layers(env)]
    limits.append(getattr(getattr(env.unwrapped, "mdp", None), "time_limit", None))
    return min((limit for limit in limits if limit), default=None)


def gamma_for(env: gym.Env, gamma: float | None) -> float:
    """`gamma`, checked. If None: 0.99, or the `default_gamma` of a task that has its own."""
    if gamma is None:
        gamma = getattr(env.unwrapped, "default_gamma", 0.99)
    return number("gamma", gamma, 0, 1)


def env_name(env: gym.Env) -> str:
    spec = env.unwrapped.spec
    return spec.id if spec else type(env.unwrapped).__name__


def layers(env: gym.Env) -> Iterator[gym.Env]:
    """The wrappers from the outside in, and then the environment itself."""
    yield env
    if isinstance(env, gym.Wrapper):
        yield from layers(env.env)


def _full_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__name__}"


def _change_to_behaviour(env: gym.Env) -> str | None:
    if getattr(env.unwrapped, "fickle_passenger", False):
        return "a fickle passenger changes destination, which the table leaves out"
    for layer in layers(env):
        for method in ("step", "reset"):
            if method in vars(layer):
                return f"`{method}` has been replaced"
            authors = [
                cls
                for cls in type(layer).__mro__
                if method in vars(cls)
                and cls not in (gym.Env, gym.Wrapper)
                and not getattr(vars(cls)[method], "__isabstractmethod__", False)
            ]
            if isinstance(layer, gym.Wrapper):
                if authors and _full_name(authors[0]) not in _BOOKKEEPERS | _RECORDERS:
                    return f"the wrapper {type(layer).__name__} changes `{method}`"
            elif len(authors) > 1:
                return f"the subclass {authors[0].__name__} changes `{method}`"
    return None


def _read_table(env: Any) -> MDP:
    """The model in `P[state][action] = [(probability, next state, reward, terminated), ...]`."""
    states, actions = env.observation_space, env.action_space
    if not (isinstance(states, Discrete) and isinstance(actions, Discrete)):
        raise NoModelError(f"A table needs Discrete spaces, which {env_name(env)} does not have.")
    try:
        rows = [
            [outcome for outcome in env.P[state][action] if outcome[0] != 0]
            for state in range(states.start, states.start + states.n)
            for action in range(actions.start, actions.start + actions.n)
        ]
        flat = np.array([outcome for row in rows for outcome in row], dtype=np.float64)
        probabilities, next_states, rewards, terminated = flat.T
    except (LookupError, TypeError, ValueError) as error:
        raise NoModelError(
            f"P of {env_name(env)} must list (probability, next state, reward, terminated) "
            f"for every state and action ({type(error).__name__}: {error})."
        ) from error
    offsets = np.cumsum([0, *map(len, rows)])
    outcomes = Outcomes(offsets, next_states - states.start, probabilities, rewards, terminated)
    start = getattr(env, "initial_state_distrib", None)
    if type(env).__module__.startswith("gymnasium.envs.toy_text"):
        return MDP(outcomes, int(actions.n), start=start)

    try:
        trial = copy.deepcopy(env)
    except Exception as error:
        raise NoModelError(f"{env_name(env)} cannot be copied to test P: {error}") from error
    trial.render_mode = None
    mdp = MDP(outcomes, int(actions.n), start=find_fixed_start(trial) if start is None else start)
    if mismatch := find_mismatch(trial, mdp):
        raise NoModelError(f"The table of {env_name(env)} does not describe it: {mismatch}.")
    return mdp
