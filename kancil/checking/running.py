"""Running a script or a notebook unchanged, with nobody there to close a window or to type.

This is no sandbox. The program's files go to the current folder.
"""

import ast
import builtins
import importlib
import itertools
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple
from unittest.mock import MagicMock, patch

import gymnasium as gym
from gymnasium.envs import registration

from kancil.code import is_users_file
from kancil.inspection.old_gym import old_gym
from kancil.inspection.projects import project_of
from kancil.models.builder.sandbox.silence import silence

Make = Callable[..., gym.Env]  # it is called as `gym.make` is

NO_WINDOWS = {"MPLBACKEND": "Agg", "SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy"}
# These only show, record or upload. They are replaced by modules that do nothing.
ONLY_FOR_SHOW = (
    *("IPython", "ipywidgets", "google.colab", "pyvirtualdisplay", "imageio", "seaborn", "plotly"),
    *("wandb", "huggingface_hub", "tensorboardX", "torch.utils.tensorboard", "webbrowser"),
    *("turtle", "cv2"),
)
MOST_INPUTS = 1_000
_gymnasiums_make = gym.make
_TIMED_LINE = re.compile(r"^([ \t]*)%time[ \t]+", re.MULTILINE)
_MAGIC_LINE = re.compile(
    r"^([ \t]*)(?:(?:\w+ *= *)?(?:%{1,2}[a-z]|!(?!=))(?:.*\\\n)*.*|pip3? install .*|[\w.]+\?+ *)$",
    re.MULTILINE,
)
_CELL_OF_ANOTHER_LANGUAGE = re.compile(r"\s*%%(?!time|capture|prun)")


class StopProgram(BaseException):
    """An environment raises this to end the program. `except Exception` does not catch it."""


class CodeCell(NamedTuple):
    """A script has one."""

    name: str  # as a traceback shows it
    source: str


def cells_of(path: Path) -> list[CodeCell]:
    """Its code, with `pass` in the place of each magic and shell command."""
    # Bytes that are not UTF-8 spoil only comments and texts.
    text = path.read_text("utf-8-sig", errors="replace")
    if path.suffix.lower() != ".ipynb":
        return [CodeCell(str(path), _without_magics(text))]
    try:
        sources = [
            "".join(c["source"]) for c in json.loads(text)["cells"] if c["cell_type"] == "code"
        ]
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise ValueError(f"{path.name} is not a notebook in Jupyter's present format.") from error
    return [
        CodeCell(f"{path}, code cell {number}", _without_magics(source))
        for number, source in enumerate(sources, 1)
        if not _CELL_OF_ANOTHER_LANGUAGE.match(source)
    ]


def run_cells(cells: Iterable[CodeCell], variables: dict[str, Any]) -> list[BaseException]:
    """Until their end or `StopProgram`. It gives what they raised, as a notebook goes on."""
    errors: list[BaseException] = []
    with suppress(StopProgram):
        for cell in cells:
            with noting(errors):
                exec(compile(cell.source, cell.name, "exec", dont_inherit=True), variables)
    return errors


@contextmanager
def noting(errors: list[BaseException]) -> Iterator[None]:
    """What the program raises goes into the list, unless it exits in order or lacks memory."""
    try:
        yield
    except MemoryError:
        raise
    except (Exception, SystemExit) as error:
        if not isinstance(error, SystemExit) or error.code:
            errors.append(error)


def make_as_meant(id: Any, *arguments: Any, **settings: Any) -> gym.Env:
    """What `gym.make` would give, with no window, and with today's version of a retired id."""
    if isinstance(id, str) and id not in gym.registry:
        namespace, name, _ = registration.parse_env_id(id)
        if (version := registration.find_highest_version(namespace, name)) is not None:
            id = registration.get_env_id(namespace, name, version)
    for name in ("render_mode", "new_step_api"):
        settings.pop(name, None)
    return _gymnasiums_make(id, *arguments, **settings)


@contextmanager
def making_with(make: Make) -> Iterator[None]:
    """`gym.make` calls `make`, in Gymnasium and in the old `gym`, and so does `gym.make_vec`."""

    def make_vec(
        id: Any,
        num_envs: int = 1,
        vectorization_mode: Any = None,
        vector_kwargs: dict[str, Any] | None = None,
        wrappers: Sequence[Callable[[gym.Env], gym.Env]] | None = None,
        **settings: Any,
    ) -> gym.vector.VectorEnv:
        def wrapped() -> gym.Env:
            env = make(id, **settings)
            for wrapper in wrappers or ():
                env = wrapper(env)
            return env

        return in_this_process([wrapped] * num_envs, **(vector_kwargs or {}))

    def in_this_process(makers: Any, **settings: Any) -> gym.vector.VectorEnv:
        shared = settings.keys() & {"copy", "observation_mode", "autoreset_mode"}
        return gym.vector.SyncVectorEnv(makers, **{name: settings[name] for name in shared})

    with ExitStack() as stack:
        stack.enter_context(old_gym())
        for module in (gym, gym.envs, registration, importlib.import_module("gym")):
            stack.enter_context(patch.object(module, "make", make))
        stack.enter_context(patch.object(gym, "make_vec", make_vec))
        stack.enter_context(patch.object(gym.vector, "AsyncVectorEnv", in_this_process))
        yield


@contextmanager
def unattended(cells: Iterable[CodeCell] = ()) -> Iterator[None]:
    """Nothing in these waits, prints, opens a window, records a video or installs a package."""
    inputs = itertools.count()

    def answer(prompt: object = "") -> str:
        if next(inputs) > MOST_INPUTS:
            raise EOFError("nobody is there to answer `input`")
        return "1"  # it also serves as a number, and as a choice from a menu

    def unrecorded(env: gym.Env, *_: object, **__: object) -> gym.Env:
        return env

    replacements: list[tuple[object, str, object]] = [
        (time, "sleep", _nothing),
        (os, "system", lambda command: 0),
        (builtins, "input", answer),
        (builtins, "display", _nothing),
        (builtins, "get_ipython", MagicMock()),
        (subprocess, "Popen", _NoInstalling),
        *(
            (gym.wrappers, name, unrecorded)
            for name in ("RecordVideo", "HumanRendering", "Monitor")
        ),
    ]
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, NO_WINDOWS))
        stack.enter_context(silence())
        may_plot = any("matplotlib" in cell.source for cell in cells)
        if may_plot or "matplotlib.pyplot" in sys.modules:  # it is slow to import
            for name in ("use", "style.use", "pyplot.show", "pyplot.pause", "pyplot.savefig"):
                stack.enter_context(patch(f"matplotlib.{name}", _nothing))
        if any("pygame" in cell.source for cell in cells):
            with suppress(ImportError):
                for name, instant in (("Clock", _Clock), ("delay", _nothing), ("wait", _nothing)):
                    stack.enter_context(patch(f"pygame.time.{name}", instant))
        for owner, name, replacement in replacements:
            stack.enter_context(patch.object(owner, name, replacement, create=True))
        stack.enter_context(_Imports().in_force())
        yield


@contextmanager
def as_main(path: Path) -> Iterator[dict[str, Any]]:
    """The variables of a fresh `__main__`, which can import the files around it."""
    module, before = ModuleType("__main__"), dict(sys.modules)
    module.__file__ = str(path := path.absolute())
    project = project_of(path)
    folders, above = ([*map(str, each)] for each in (project.import_folders, project.data_folders))
    sys.modules["__main__"] = module
    try:
        with (
            patch.object(sys, "argv", [str(path)]),
            patch.object(sys, "path", [*folders, *sys.path, *above]),
        ):
            yield vars(module)
    finally:
        sys.modules["__main__"] = before["__main__"]
        for name in sys.modules.keys() - before.keys():  # the next run must import them afresh
            file = vars(sys.modules[name]).get("__file__") or ""
            if file.startswith((*folders, *above)) and is_users_file(file):
                del sys.modules[name]


def _without_magics(source: str) -> str:
    """Line numbers stay. Valid Python is left alone, as a line may begin with the operator %."""
    try:
        ast.parse(source)
    except (SyntaxError, ValueError):
        source = _TIMED_LINE.sub(r"\1", source)
        return _MAGIC_LINE.sub(lambda line: f"{line[1]}pass" + "\n" * line[0].count("\n"), source)
    return source


def _nothing(*_: object, **__: object) -> None:
    pass


class _Clock:
    def tick(self, *_: object) -> int:
        return 16  # milliseconds since the last frame

    get_time = get_fps = tick_busy_loop = tick


class _NoInstalling(subprocess.Popen):
    def __init__(self, args: Any, *others: Any, **settings: Any) -> None:
        if re.search(r"\binstall\b", str(args)):
            args, settings = [sys.executable, "-c", ""], settings | {"shell": False}
        super().__init__(args, *others, **settings)


class _Imports(Loader):
    """Gives empty modules in the place of those that are only for show."""

    def __init__(self) -> None:
        self._given = list[str]()

    @contextmanager
    def in_force(self) -> Iterator[None]:
        with patch.object(sys, "meta_path", [self, *sys.meta_path]):
            try:
                yield
            finally:
                for name in self._given:
                    sys.modules.pop(name, None)

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        is_for_show = any(f"{name}.".startswith(f"{each}.") for each in ONLY_FOR_SHOW)
        is_for_show |= name == "google" and PathFinder.find_spec(name) is None
        return ModuleSpec(name, self, is_package=True) if is_for_show else None

    def exec_module(self, module: ModuleType) -> None:
        self._given.append(module.__name__)
        anything = MagicMock()
        anything.get_ipython.return_value = None  # libraries ask whether they are in a notebook
        vars(module)["__getattr__"] = partial(getattr, anything)
