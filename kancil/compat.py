"""Every private name of another library that Kancil uses, each with a probe and a fall-back.

A new version of a library may make Kancil slower. It must not make it wrong, or stop it.
Numba is probed on first use, since importing it takes time.
"""

import abc
import copy
import functools
import inspect
import random
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import CellType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

if TYPE_CHECKING:
    from numba.core.dispatcher import Dispatcher

_MARKER = 7919  # a number that a probe hands to a library, to see where it turns up


# Gymnasium


def _attribute_holding(owner: object, value: object, usual_name: str) -> str:
    """The name under which `owner` keeps `value`. If there is none, a name that it has not got."""
    for name, held in vars(owner).items():
        if type(held) is type(value) and held == value:
            return name
    return f"{usual_name} (not found)"


def _blank_env() -> gym.Env:
    env: gym.Env = gym.Env()
    env.spec = EnvSpec("Blank")
    env.reset(seed=_MARKER)
    return env


_env = _blank_env()
_wrapper = gym.wrappers.TimeLimit(_env, _MARKER)
_space: gym.Space = gym.spaces.Discrete(2, seed=0)
ENV_GENERATOR = _attribute_holding(_env, _env.np_random, "_np_random")
ENV_SEED = _attribute_holding(_env, _MARKER, "_np_random_seed")
SPACE_GENERATOR = _attribute_holding(_space, _space.np_random, "_np_random")
CACHED_SPEC = _attribute_holding(_wrapper, _wrapper.spec, "_cached_spec")
_STEP_LIMIT = _attribute_holding(_wrapper, _MARKER, "_max_episode_steps")
_ARGUMENTS = _attribute_holding(_wrapper, {"max_episode_steps": _MARKER}, "_saved_kwargs")


def step_limit(wrapper: gym.wrappers.TimeLimit) -> int:
    """The number of steps after which this wrapper truncates an episode."""
    if hasattr(wrapper, _STEP_LIMIT):
        return getattr(wrapper, _STEP_LIMIT)
    duplicate = copy.copy(wrapper)
    duplicate.env = _blank_env()  # the limit shows in the spec, if the inner environment has one
    assert duplicate.spec and duplicate.spec.max_episode_steps
    return duplicate.spec.max_episode_steps


def wrapper_arguments(wrapper: gym.Env) -> Mapping[str, object]:
    """The arguments that a wrapper recorded when it was made."""
    if hasattr(_wrapper, _ARGUMENTS):
        return getattr(wrapper, _ARGUMENTS, None) or {}
    spec = wrapper.spec
    return (spec and spec.additional_wrappers and spec.additional_wrappers[-1].kwargs) or {}


def arguments_of_make(env: gym.Env) -> dict[str, Any]:
    """Those of the `gym.make` that is building `env`, with its registered ones. Else empty.

    Gymnasium tells an environment nothing of `max_episode_steps`, so it is read from the call.
    """
    frame = inspect.currentframe()
    while frame and any(frame.f_locals.get(name) is env for name in ("env", "self")):
        frame = frame.f_back
    if not frame or frame.f_code is not inspect.unwrap(gym.make).__code__:
        return {}
    variables = frame.f_locals
    spec = next((each for each in variables.values() if isinstance(each, EnvSpec)), EnvSpec("None"))
    limit = variables.get("max_episode_steps") or spec.max_episode_steps
    return spec.kwargs | variables.get("kwargs", {}) | {"max_episode_steps": limit}


def _is_wrapper(cls: type, *names: str) -> bool:
    return any(cls is getattr(gym.wrappers, name, None) for name in names)


def _is_monitor(cls: type) -> bool:
    """Stable-Baselines3 is slow to import, and no Monitor exists until someone has done so."""
    return cls is getattr(sys.modules.get("stable_baselines3.common.monitor"), "Monitor", None)


def is_bookkeeper(cls: type) -> bool:
    """Whether `gym.make` adds this wrapper to check calls or count steps. Subclasses are not."""
    return _is_wrapper(cls, "OrderEnforcing", "PassiveEnvChecker", "TimeLimit")


def is_recorder(cls: type) -> bool:
    """Whether this wrapper only records or shows what happens. Subclasses may do more."""
    names = "RecordEpisodeStatistics", "RenderCollection", "HumanRendering", "RecordVideo"
    return _is_wrapper(cls, *names) or _is_monitor(cls)


def muting_attributes(cls: type) -> Mapping[str, object]:
    """The attributes that stop a recorder of this class from writing to its file or window."""
    if _is_monitor(cls):
        return {"results_writer": None, "allow_early_resets": True}
    if _is_wrapper(cls, "RecordVideo"):
        return dict.fromkeys(("episode_trigger", "step_trigger", "recording", "recorded_frames"))
    if _is_wrapper(cls, "HumanRendering"):  # its private methods do the drawing
        methods = [name for name, value in vars(cls).items() if isinstance(value, FunctionType)]
        private = [name for name in methods if name[0] == "_" and name[1] != "_"]
        return {"window": None, "clock": None} | dict.fromkeys(private, _do_nothing)
    return {}


def _do_nothing(*_: object) -> None:
    pass


def has_sutton_barto_reward(cart_pole: gym.Env) -> bool:
    """A guess if the name has gone. The caller checks it against real play."""
    return bool(getattr(cart_pole, "_sutton_barto_reward", False))


# NumPy and the standard library


def _source_of_entropy(
    module: ModuleType | None, name: str, draw: Callable[[], object]
) -> tuple[ModuleType, str] | None:
    """The module and the name, if `draw` really calls that function."""
    if module is None or not hasattr(module, name):
        return None
    real, calls = getattr(module, name), []

    def spy(size: int) -> object:
        calls.append(size)
        return real(size)

    setattr(module, name, spy)
    try:
        draw()
    finally:
        setattr(module, name, real)
    return (module, name) if calls else None


# Where a generator that is given no seed gets one: (module, name of the function), or None.
NUMPY_ENTROPY = _source_of_entropy(
    getattr(np.random, "bit_generator", None), "randbits", np.random.default_rng
)
PYTHON_ENTROPY = _source_of_entropy(random, "_urandom", random.SystemRandom().random)


def replace_numpy_entropy(getrandbits: Callable[[int], int]) -> Callable[[], None]:
    """Make NumPy's unseeded generators take their seeds from here. Returns the undo."""
    module, name = NUMPY_ENTROPY or (np.random, "default_rng")
    real = getattr(module, name)

    def default_rng(seed: object = None) -> np.random.Generator:
        return real(getrandbits(128) if seed is None else seed)

    setattr(module, name, getrandbits if NUMPY_ENTROPY else default_rng)
    return functools.partial(setattr, module, name, real)


def bit_generator_class(generator: np.random.RandomState) -> type[np.random.BitGenerator]:
    if hasattr(generator, "_bit_generator"):
        return type(generator._bit_generator)
    return getattr(np.random, generator.get_state(legacy=False)["bit_generator"])


RANDBELOW = "_randbelow"  # the method of `random.Random` that draws a whole number below n


def _uses_randbelow(method: str, *arguments: object) -> bool:
    """Whether this method of `random.Random` takes all its chance from `RANDBELOW`."""
    generator = type("Probe", (random.Random,), {RANDBELOW: lambda _, n: n - 1})(0)
    before = generator.getstate()
    getattr(generator, method)(*arguments)
    return generator.getstate() == before


_CALLS = ("choice", "abc"), ("randint", 1, 6), ("randrange", 6), ("sample", "abc", 2)
BUILT_ON_RANDBELOW = frozenset(call[0] for call in _CALLS if _uses_randbelow(*call))


def undispatched(function: Callable[..., object]) -> Callable[..., object]:
    """A NumPy function that does not hand the call to its arguments' `__array_function__`."""
    array = np.empty(0)  # an array's own `__array_function__` runs the plain implementation
    return lambda *args, **kwargs: array.__array_function__(function, (np.ndarray,), args, kwargs)


# What `abc` keeps in each abstract class.
ABC_ATTRIBUTES = frozenset(name for name in vars(abc.ABC) if not name.startswith("__"))


def is_heap_type(cls: type) -> bool:
    """Whether a class was made at run time, as by a `class` statement. False if in doubt."""
    heap_type = 1 << 9  # Py_TPFLAGS_HEAPTYPE
    of_class, of_abc, of_int = (getattr(each, "__flags__", 0) for each in (cls, abc.ABC, int))
    return bool(of_class & of_abc & ~of_int & heap_type)


# Matplotlib


def state_outside_pyplot(figure: object) -> object:
    """A figure's state, for a copy that pyplot does not list. At worst, it is listed."""
    state = figure.__getstate__()
    if isinstance(state, dict):
        state.pop("_restore_to_pylab", None)
    return state


# cloudpickle and skops


def place_of_cells(arguments: Sequence[object]) -> int | None:
    """Where a function's new closure is, among the arguments that cloudpickle rebuilds it from."""
    for place, each in enumerate(arguments):
        if isinstance(each, tuple) and each and all(isinstance(cell, CellType) for cell in each):
            return place
    return None


def sklearn_version_in(schema: str) -> str | None:
    """The version that saved an estimator, if skops's schema shows it. It serves a message only."""
    found = re.search(r'"_sklearn_version": \{[^{}]*"content": "\\"([\w.+]+)', schema)
    return found[1] if found else None


# Numba


def numba_options(*, allocates: bool, is_callee: bool) -> dict[str, bool]:
    """Options that only save time. Those that this numba does not know are left out."""
    wanted = {
        "_nrt": allocates,  # reference counts for arrays
        "forceinline": not allocates,
        # The wrappers that let Python or C call a function take longer to compile than it does.
        "no_cpython_wrapper": is_callee,
        "no_cfunc_wrapper": True,
    }
    known = getattr(sys.modules.get("numba.core.cpu"), "CPUTargetOptions", None)
    return {name: value for name, value in wanted.items() if hasattr(known, name)}


def numba_refusals() -> tuple[type[Exception], ...]:
    """The errors with which numba says that it cannot compile something."""
    import numba

    errors = sys.modules.get("numba.core.errors")
    return numba.NumbaError, getattr(errors, "UnsupportedBytecodeError", numba.NumbaError)


def options_of_numba_function(dispatcher: "Dispatcher") -> list[object] | None:
    """All that decides its machine code besides its source. None if that cannot be told."""
    try:
        has_fixed_signatures = not dispatcher._can_compile
        return None if has_fixed_signatures else [dispatcher.targetoptions, dispatcher.locals]
    except AttributeError:
        return None


def is_cached_on_disk(dispatcher: "Dispatcher", name: str) -> bool:
    """Whether numba has kept code for the function with this name. False if in doubt."""
    folder = getattr(getattr(dispatcher, "stats", None), "cache_path", None)
    return folder is not None and any(Path(folder).glob(f"*{name}-*.nbi"))


def machine_code(dispatcher: "Dispatcher", arguments: Sequence[object]) -> Callable[..., object]:
    """The code for these arguments' types, to be called with no check of types.

    If that is not safe in this numba, it is the dispatcher itself, which checks at every call.
    """
    import numba

    if not (_types_ignore_values() and hasattr(dispatcher, "compile")):
        return dispatcher
    code = dispatcher.compile(tuple(map(numba.typeof, arguments)))
    return code if callable(code) else dispatcher


@functools.cache
def _types_ignore_values() -> bool:
    """Whether numba's types still take no notice of a number's value or an array's size."""
    import numba

    small = 0, 0.0, "", np.zeros(0), np.zeros((2, 2))
    large = -(2**62), np.inf, "text", np.ones(999)[1:], np.ones((3, 64))
    return numba.typeof(small) == numba.typeof(large)


# Stable-Baselines3


def last_observations(model: object) -> tuple[object, object]:
    """The last batch that a model was shown, and a recent one from before any normalising.

    Its file holds both. Either is None where it does not show. An on-policy model has the second
    only if it learned under VecNormalize.
    """
    return getattr(model, "_last_obs", None), getattr(model, "_last_original_obs", None)
