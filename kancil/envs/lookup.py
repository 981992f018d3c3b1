"""From the name that a user types to an environment."""

import inspect
import os
import sys
import warnings
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from difflib import get_close_matches
from functools import partial
from pathlib import Path, PurePath
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from kancil.checks import one_of, unknown, whole_number
from kancil.envs.maze.env import MazeEnv
from kancil.envs.maze.errors import MazeError
from kancil.envs.maze.files import BUILT_IN_MAZES
from kancil.files import FilePath
from kancil.inspection.api import as_env, has_present_api
from kancil.inspection.copies import copy_env, is_shared
from kancil.inspection.old_gym import old_gym, provide_seed
from kancil.inspection.projects import where_its_files_are
from kancil.inspection.randomness import Randomness
from kancil.inspection.users_code import (
    data_folders,
    find_environment,
    find_member,
    load_module,
    split_name,
)
from kancil.inspection.wrappers import env_name

MAZE_ID, POMDP_ID = "kancil/Maze-v0", "kancil/Pomdp-v0"
# `gym.make` takes these itself, for any environment.
_MAKE_ARGUMENTS = ("max_episode_steps", "disable_env_checker")
BUDGET = "exploration_budget"  # and `make_env` takes this
ACTIONS = "actions"  # and this, for a class that does not tell its own

MAZE_SUFFIXES = (".txt", ".toml", ".map", ".lay", ".csv", ".png")


def make_env(name: FilePath, /, **env_args: object) -> gym.Env:
    """Make an environment from a Gymnasium id, a built-in maze's name, a file, or your code.

    A file is a maze or a `.pomdp`. Your code is `file.py`, `file.py:Name` or `module:Name`,
    where Name is a class or a function.

    Raises:
        ValueError: the name or an argument is unknown, or the environment refuses an argument.
    """
    return _recipe(name, env_args)()


@contextmanager
def opened(env: gym.Env | FilePath, /, **env_args: object) -> Iterator[gym.Env]:
    """For a `with` block. One that is made here from its name is closed at the end."""
    if not isinstance(env, str | os.PathLike):
        yield as_env(env)
        return
    made = make_env(env, **env_args)
    try:
        yield made
    finally:
        _close(made)


def make_copyable(name: FilePath, env_args: dict[str, Any]) -> gym.Env:
    """`make_env`, for work that needs many copies. If one cannot be had, another is made."""
    recipe = _recipe(name, env_args)
    env = recipe()
    if isinstance(env.unwrapped, MazeEnv) or not is_shared(copy_env(env), env):
        return env
    _close(env)
    return RebuiltEnv(recipe, env.render_mode)


class RebuiltEnv(gym.Wrapper):
    """An environment that cannot be copied, but that nobody has changed since it was made.

    It holds something, such as a file, so it is closed as soon as nobody uses it.
    """

    def __init__(self, recipe: Callable[[], gym.Env], render_mode: str | None = None) -> None:
        super().__init__(recipe())
        self.unwrapped.render_mode = render_mode
        self._recipe, self._close_once = recipe, weakref.finalize(self, _close, self.env)

    def close(self) -> None:
        self._close_once()

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return RebuiltEnv, (self._recipe, self.render_mode)


def _close(env: gym.Env) -> None:
    """A `close` that raises, exits or quits Pygame must not stop the work or the window."""
    with ExitStack() as stack:
        if "kancil.rendering" in sys.modules:
            from unittest.mock import patch

            for name in ("pygame.quit", "pygame.display.quit", "pygame.font.quit"):
                stack.enter_context(patch(name))
        try:
            env.close()
        except SystemExit:
            pass
        except Exception as error:
            warnings.warn(f"{env_name(env)} could not be closed: {error!r}", stacklevel=1)


def _recipe(name: FilePath, env_args: dict[str, Any]) -> Callable[[], gym.Env]:
    if str(name) not in gym.registry and (spec := _users_spec(str(name))):
        return partial(_make, str(name), spec, env_args, data_folders(split_name(str(name))[0]))
    if PurePath(name).suffix.lower() == ".pomdp":
        return partial(_make, str(name), gym.spec(POMDP_ID), env_args | {"path": os.fspath(name)})
    if isinstance(name, str) and not _is_maze(name):
        return partial(_make, name, _find_spec(name), env_args)
    if "maze" in env_args:
        raise ValueError(f"{name} is a maze already, so leave out the argument 'maze'.")
    return partial(_make, str(name), gym.spec(MAZE_ID), {"maze": name, **env_args})


def _users_spec(name: str) -> EnvSpec | None:
    """None unless the name is of a user's code. Importing that may register an id instead."""
    place, member = split_name(name)
    is_file = place.lower().endswith(".py")
    if not (is_file or (member and all(part.isidentifier() for part in place.split(".")))):
        return None
    if not is_file and member.startswith(("/", "\\")):  # a maze file on a drive of Windows
        return None
    with Randomness(0):
        module = load_module(place)
    if member and not (member.isidentifier() and (is_file or hasattr(module, member))):
        return _registered_spec(member, is_file)
    creator = find_member(module, member, place) if member else find_environment(module, place)
    registered = [] if member else _registrations(creator)
    # If the file registers its class with a time limit, that belongs to it. But where a package
    # registers several variants, none of them is the one that was meant.
    is_ambiguous = module.__package__ and len(registered) > 1
    return _own_spec(creator, registered[-1] if registered and not is_ambiguous else None)


def _registered_spec(env_id: str, is_file: bool) -> EnvSpec | None:
    """A class with the old API gets a spec of ours, since `gym.make` cannot make it."""
    spec = gym.registry.get(env_id)
    if spec and (entry_point := spec.entry_point):
        with old_gym():
            creator = load_env_creator(entry_point) if isinstance(entry_point, str) else entry_point
        if isinstance(creator, type) and not has_present_api(creator):
            return _own_spec(creator, spec)
    return spec if is_file else None


def _registrations(creator: Callable[..., object]) -> list[EnvSpec]:
    def named(entry_point: object) -> object:
        if not isinstance(entry_point, str):
            return entry_point
        module, _, name = entry_point.partition(":")
        is_near = module.partition(".")[0] == creator.__module__.partition(".")[0]
        return getattr(sys.modules.get(module), name, None) if is_near else None

    def identity(code: object) -> tuple[object, ...]:  # a file that ran twice made two classes
        return getattr(code, "__module__", None), getattr(code, "__qualname__", None)

    specs = gym.registry.values()
    return [spec for spec in specs if identity(named(spec.entry_point)) == identity(creator)]


def _own_spec(creator: Callable[..., Any], registered: EnvSpec | None) -> EnvSpec:
    if isinstance(creator, type):
        provide_seed(creator)
    limit, kwargs = (registered.max_episode_steps, registered.kwargs) if registered else (None, {})
    return EnvSpec(creator.__name__.strip("_"), creator, max_episode_steps=limit, kwargs=kwargs)


def _is_maze(name: str) -> bool:
    if name in gym.registry:
        return False
    has_maze_suffix = PurePath(name).suffix.lower() in MAZE_SUFFIXES
    # Unlike Path.exists, this does not raise on a name that no file could have.
    return name in BUILT_IN_MAZES or has_maze_suffix or os.path.exists(name)  # noqa: PTH110


def _find_spec(name: str) -> EnvSpec:
    module, _, env_id = name.rpartition(":")
    # This is Gymnasium's "module:id", where importing the module has registered the id.
    if module and not env_id[:1].isalnum():
        raise _unknown_environment(name)
    try:
        return gym.spec(env_id)
    except gym.error.DeprecatedEnv as error:
        raise ValueError(f"Cannot make {name}: {error}") from error
    except gym.error.Error:
        raise _unknown_environment(env_id) from None


def _unknown_environment(name: str) -> ValueError:
    # In sorted order, the newest version is the one that stays.
    specs = sorted(gym.registry.values(), key=lambda spec: (not spec.namespace, spec.version or 0))
    ids_by_bare_name = {spec.name.lower(): spec.id for spec in specs}
    bare_name = name.lower().rpartition("/")[2].partition("-v")[0]
    if bare_name in ids_by_bare_name:
        suggestion = ids_by_bare_name[bare_name]
        return ValueError(f"Unknown environment {name!r}. Did you mean {suggestion!r}?")
    choices = [*BUILT_IN_MAZES, *gym.registry]
    if get_close_matches(name.lower(), [choice.lower() for choice in choices]):
        return unknown("environment", name, choices)
    return ValueError(
        f"Unknown environment {name!r}. Give a Gymnasium id such as FrozenLake-v1, a maze file "
        f"that exists, a Python file, or a built-in maze: {', '.join(BUILT_IN_MAZES)}."
    )


def _make(
    name: str, spec: EnvSpec, env_args: dict[str, Any], folders: tuple[Path, ...] = ()
) -> gym.Env:
    arguments = {key: value for key, value in env_args.items() if key != BUDGET}
    try:
        _check_arguments(spec, arguments)
        env = where_its_files_are(partial(_built, spec, arguments), folders)
        if BUDGET in env_args:
            setattr(env.unwrapped, BUDGET, whole_number(BUDGET, env_args[BUDGET]))
        return env
    except MazeError:
        raise  # it names its file already
    except ValueError as error:
        raise ValueError(f"Cannot make {name}: {error}") from error
    except Exception as error:  # other people's environments refuse arguments in many ways
        given = ", ".join(f"{key}={value!r}" for key, value in env_args.items())
        attempt = f"{name} with {given}" if given else name
        raise ValueError(f"Cannot make {attempt}: {type(error).__name__}: {error}") from error


def _built(spec: EnvSpec, arguments: dict[str, Any]) -> gym.Env:
    with Randomness(0):  # a random map must be the same in `train`, `score` and every worker
        if _is_registered(spec):
            return gym.make(spec.id if spec.id in gym.registry else spec, **arguments)
        with old_gym():
            return _built_from_code(spec, arguments)


def _is_registered(spec: EnvSpec) -> bool:
    return spec.version is not None or spec.id in gym.registry


def _built_from_code(spec: EnvSpec, arguments: dict[str, Any]) -> gym.Env:
    # A user's class need not be Gymnasium's, and a function may give one that is wrapped already.
    creator: Any = spec.entry_point
    arguments = spec.kwargs | arguments
    limit = spec.max_episode_steps
    parameters = inspect.signature(creator).parameters
    if "max_episode_steps" not in parameters:
        limit = arguments.pop("max_episode_steps", limit)
    actions = None if ACTIONS in parameters else arguments.pop(ACTIONS, None)
    env = as_env(creator(**arguments), actions)
    env.unwrapped.spec = env.unwrapped.spec or EnvSpec(spec.id, kwargs=arguments)
    return env if limit in (None, -1) else gym.wrappers.TimeLimit(env, limit or 0)


def _check_arguments(spec: EnvSpec, env_args: dict[str, Any]) -> None:
    creator: Any = spec.entry_point
    if isinstance(creator, str):
        creator = load_env_creator(creator)
    parameters = inspect.signature(creator).parameters
    if not any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        ours = [BUDGET] if _is_registered(spec) else [BUDGET, ACTIONS]
        for key in env_args:
            one_of("argument", key, [*parameters, *_MAKE_ARGUMENTS, *ours])
    for key in env_args.keys() & parameters.keys():
        # Any word, "no" included, would count as true.
        if isinstance(parameters[key].default, bool) and isinstance(env_args[key], str):
            raise ValueError(f"{key} must be true or false, not {env_args[key]!r}.")
    if env_args.get("max_episode_steps") not in (None, -1):  # -1 is Gymnasium's "no limit"
        whole_number("max_episode_steps", env_args["max_episode_steps"], 1)
    if env_args.get("render_mode") is not None and hasattr(creator, "metadata"):
        one_of("render mode", env_args["render_mode"], creator.metadata.get("render_modes", ()))
