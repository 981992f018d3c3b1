"""Calling a student's function, and reading what it returns."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from numbers import Real
from typing import Any, cast

import gymnasium as gym
import numpy as np

from kancil.checks import number
from kancil.inspection.faults import crash
from kancil.inspection.randomness import Randomness

# The first of each is ours. A function may call it by any of them.
NAMES = [
    ("alpha", "lr", "learning_rate", "step_size", "stepsize"),
    ("gamma", "discount", "discount_factor", "discount_rate"),
    ("epsilon", "eps", "exploration_rate"),
    (
        "episodes",
        "num_episodes",
        "n_episodes",
        "max_episodes",
        "total_episodes",
        "nb_episodes",
        "n_training_episodes",
    ),
    ("policy", "pi"),
    ("env", "environment", "gym_env", "mdp"),
    ("P", "transitions", "model"),
    ("nS", "n_states", "num_states", "state_size", "ns", "n_s"),
    ("nA", "n_actions", "num_actions", "action_size", "na", "n_a"),
    ("Q", "q", "q_table", "Q_table", "qtable", "Qtable", "q_values", "table"),
    ("V", "v", "values", "value_table", "value_function"),
    ("theta", "tol", "tolerance", "threshold"),
    ("max_steps", "max_iterations", "max_iter", "iterations", "n_iterations", "num_iterations"),
]
FROM_THE_ENV = ("env", "P", "nS", "nA", "Q", "V", "policy")
# For what has no default.
USUAL = {"alpha": 0.5, "gamma": 0.9, "epsilon": 0.2, "episodes": 300}
USUAL |= {"theta": 1e-6, "max_steps": 500}
ENOUGH_EPISODES = 2_000
_STARRED = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


def wanted_in(settings: Mapping[str, Any]) -> dict[str, float]:
    """The alpha and the gamma among these, by whichever of their names."""
    given = ((names[0], settings.get(each)) for names in NAMES[:2] for each in names)
    return {name: number(name, value, 0, 1) for name, value in given if value is not None}


class Mistake(Exception):
    """The program gave nothing that can be compared."""

    def __init__(self, kind: str, message: str) -> None:
        self.kind, self.message = kind, message


class Program:
    def __init__(self, function: Callable[..., Any], settings: Mapping[str, Any]) -> None:
        if not callable(function):
            raise ValueError(f"Give the function that trains, not {function!r}.")
        self._function, self._parameters = function, inspect.signature(function).parameters
        self.wanted = wanted_in(settings)
        self._takes_any = any(each.kind is each.VAR_KEYWORD for each in self._parameters.values())
        # A usual setting that it has no parameter for still says what it should use.
        self._settings = {self._own_name(name) or name: x for name, x in settings.items()}
        self.arguments = {
            name: value
            for name, value in self._settings.items()
            if self._takes_any or name in self._parameters or not any(name in n for n in NAMES)
        }
        for name, usual in USUAL.items():
            own = self._own_name(name)
            if own and self._parameters[own].default is inspect.Parameter.empty:
                self.arguments.setdefault(own, usual)
        if episodes := self._own_name("episodes"):
            default = self._parameters[episodes].default
            if isinstance(default, int) and default > ENOUGH_EPISODES:
                self.arguments.setdefault(episodes, ENOUGH_EPISODES)
        self._env_name = self._own_name("env") or self._first_unknown()
        given = {*self.arguments, self._env_name, *map(self._own_name, FROM_THE_ENV)}
        for name, each in self._parameters.items():
            is_needed = each.default is each.empty and each.kind not in _STARRED
            if is_needed and name not in given:
                raise ValueError(f"Say which {name} to call it with, as in --set {name}=1")
        if not self._takes_any and (extra := self.arguments.keys() - self._parameters.keys()):
            raise ValueError(f"The function has no parameter {min(extra)}.")

    def setting(self, name: str) -> float | None:
        """As it was given, or else the function's own default."""
        names = next(each for each in NAMES if name in each)
        known = self._settings | self.arguments
        value = next((known[each] for each in names if each in known), None)
        if value is None and (own := self._own_name(name)):
            value = self._parameters[own].default
        return float(value) if isinstance(value, Real) else None

    @property
    def takes_env(self) -> bool:
        return self._env_name is not None

    @property
    def wants_a_policy(self) -> bool:
        own = self._own_name("policy")
        return own is not None and own not in self.arguments

    def uniform_policy(self, env: Any) -> "GivenPolicy | None":
        if not (self.wants_a_policy and isinstance(env.observation_space, gym.spaces.Discrete)):
            return None
        return np.full((env.nS, env.nA), 1 / env.nA).view(GivenPolicy)

    def plans(self) -> None:
        """To a planner, epsilon is a tolerance. A low limit on its sweeps is only a setting."""
        if (limit := self.setting("max_steps")) is not None and limit < USUAL["max_steps"]:
            self.arguments.setdefault(str(self._own_name("max_steps")), USUAL["max_steps"])
        if (own := self._own_name("epsilon")) in self.arguments.keys() - self._settings.keys():
            self.arguments[str(own)] = USUAL["theta"]

    def run(self, env: gym.Env, policy: Any = None) -> Any:
        """All of its generators are seeded, so that the same check gives the same result."""
        with Randomness(0, env):
            return self.call(env, policy)

    def call(self, env: Any, policy: Any = None) -> Any:
        """A table that it was given counts as returned, after what it does return."""
        arguments, first = dict(self.arguments), []
        if policy is not None:
            arguments[str(self._own_name("policy"))] = policy
        try:
            parts = self._parts_of(env)
            if self._env_name == next(iter(self._parameters), "") and self.takes_env:
                first = [env]
            elif self._env_name:
                arguments[self._env_name] = env
            returned = self._function(*first, **arguments | parts)
        except Mistake:
            raise
        except (Exception, SystemExit) as error:
            if isinstance(error, KeyError) and self._takes_any and str(error)[1:-1] in USUAL:
                name = error.args[0]
                message = f"Say which {name} to check with, as in --set {name}={USUAL[name]}"
                raise ValueError(message) from error
            kind = "too-much-memory" if isinstance(error, MemoryError) else "crash"
            raise Mistake(kind, f"The program {crash(error).what}.") from error
        tables = [each for each in parts.values() if isinstance(each, np.ndarray)]
        return tables[0] if tables and returned is None else returned

    def _parts_of(self, env: Any) -> dict[str, Any]:
        makers = {
            "P": lambda: env.P,
            "nS": lambda: env.nS,
            "nA": lambda: env.nA,
            "Q": lambda: np.zeros((env.nS, env.nA)),
            "V": lambda: np.zeros(env.nS),
        }
        parts = {}
        for name, make in makers.items():
            own = self._own_name(name)
            if own and own not in self.arguments and env is not None:
                default = self._parameters[own].default
                if default is inspect.Parameter.empty or (name in ("nS", "nA") and default):
                    parts[own] = make()
        return parts

    def _first_unknown(self) -> str | None:
        """The environment may have any name, if it comes first."""
        name, first = next(iter(self._parameters.items()), ("", None))
        if first is None or first.kind is first.VAR_KEYWORD or name in self.arguments:
            return None
        is_open = first.default is first.empty or first.default is None
        return name if is_open and not any(name in each for each in NAMES) else None

    def _own_name(self, name: str) -> str | None:
        names = next((each for each in NAMES if name in each), ())
        return next((each for each in (name, *names) if each in self._parameters), None)


class GivenPolicy(np.ndarray):
    """A row of chances for each state. Called with a state, it draws an action."""

    def __call__(self, state: int) -> int:
        return int(np.random.choice(self.shape[1], p=np.asarray(self[state])))  # noqa: NPY002


def tables_in(returned: Any, n_states: int, n_actions: int) -> Iterator[np.ndarray]:
    """The parts of a result with a number or a row for each state. NaN is for what one lacks."""
    if (table := _as_table(returned, n_states, n_actions)) is not None:
        yield table
    elif isinstance(returned, tuple | list | Mapping) and len(returned) < n_states:
        for part in returned.values() if isinstance(returned, Mapping) else returned:
            yield from tables_in(part, n_states, n_actions) if not np.isscalar(part) else ()


def _as_table(given: Any, n_states: int, n_actions: int) -> np.ndarray | None:
    try:
        if isinstance(given, Mapping):
            return _from_dictionary(given, n_states, n_actions)
        array = np.array(
            given.detach() if hasattr(given, "detach") else given, dtype=float
        ).squeeze()
    except (TypeError, ValueError, LookupError):
        return None
    array = array.T if array.shape == (n_actions, n_states) else array
    if array.shape not in ((n_states,), (n_states, n_actions)):
        return None
    return np.nan_to_num(array, nan=np.inf, posinf=np.inf, neginf=-np.inf)


def _from_dictionary(given: Mapping, n_states: int, n_actions: int) -> np.ndarray:
    has_default = isinstance(given, defaultdict) and given.default_factory is not None
    key, value = next(iter(given.items()), (0, given[0] if has_default and not given else 0.0))
    by_pair = isinstance(key, tuple)
    table = np.full(
        (n_states, n_actions) if by_pair or not np.isscalar(value) else n_states, np.nan
    )
    keys = (np.ndindex(table.shape) if by_pair else range(n_states)) if has_default else list(given)
    for each in cast(Any, keys):
        place, value = tuple(map(int, each)) if by_pair else int(each), given[each]
        if isinstance(value, Mapping):
            for action in range(n_actions) if isinstance(value, defaultdict) else list(value):
                table[place, int(action)] = value[action]
        else:
            table[place] = value
    return table
