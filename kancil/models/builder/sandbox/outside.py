"""Files, sockets, programs and settings: what the code reads is recorded, and the rest is shut.

Python's audit hook sees each such operation before it acts. An event that is not known to be
harmless ends the building.
"""

import functools
import os
import stat
import sys
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from hashlib import file_digest
from importlib import import_module
from typing import NoReturn

from kancil.models.builder.stops import GiveUp, Prepare, Stopper

_HARMLESS = frozenset(
    {"builtins.id", "object.__getattr__", "object.__setattr__", "object.__delattr__"}
    | {"sys._getframe", "sys._getframemodulename", "sys.settrace", "sys.setprofile"}
    | {"compile", "exec", "import", "code.__new__", "function.__new__", "array.__new__"}
    | {"marshal.dumps", "marshal.loads", "marshal.load", "pickle.find_class", "gc.get_referents"}
    | {"time.sleep", "glob.glob", "glob.glob/2", "pathlib.Path.glob", "os.walk"}
    | {"cpython._PySys_ClearAuditHooks", "sys.unraisablehook"}
)
_EFFECTS = {
    "builtins.breakpoint": "stops in the debugger",
    "builtins.input": "waits for the keyboard",
    "_thread": "starts a thread",
    "socket": "uses the network",
    "sqlite3": "uses a database",
    "subprocess": "runs a program",
}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
LARGEST_HASHED = 2**24  # bytes; a larger file is known by its size and its time
_stat = os.stat
_guards: dict[int, "Outside"] = {}  # by thread


class Inputs:
    """All that was read from outside. A model holds only while each would read the same."""

    def __init__(self) -> None:
        self._values: dict[tuple, object] = {}

    def note(self, read: Callable[..., object], *arguments: Hashable) -> object:
        if (key := (read, *arguments)) not in self._values:
            self._values[key] = read(*arguments)
        return self._values[key]

    def are_current(self) -> bool:
        return all(read(*arguments) == was for (read, *arguments), was in self._values.items())


class Outside:
    """Guards this thread while it `is_running` the environment's code."""

    def __init__(self, stopper: Stopper, prepared: set[Hashable]) -> None:
        self.inputs, self.is_running = Inputs(), False
        self._stopper, self._prepared, self._thread = stopper, prepared, threading.get_ident()

    @contextmanager
    def guarding(self) -> Iterator[None]:
        _install_hook()
        outer, _guards[self._thread] = _guards.get(self._thread), self
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            _guards.update({self._thread: outer}) if outer else _guards.pop(self._thread)

    def is_inside(self) -> bool:
        return self.is_running and threading.get_ident() == self._thread

    @contextmanager
    def running(self, is_running: bool = True) -> Iterator[None]:
        was_running, self.is_running = self.is_running, is_running
        try:
            yield
        finally:
            self.is_running = was_running
        if is_running:
            self._stopper.raise_pending()

    def paused(self) -> AbstractContextManager[None]:
        """For the builder's own work in the middle of a call."""
        return self.running(False)

    def refuse(self, what: str) -> NoReturn:
        raise self._stopper.stop(GiveUp(f"it {what}"))

    def read(self, read: Callable[..., object], *arguments: Hashable) -> object:
        with self.paused():
            return self.inputs.note(read, *arguments)

    def prepare(self, key: Hashable, work: Callable[[], object]) -> None:
        """Have `work` done outside the sandbox, and build again. It is done only once."""
        if key not in self._prepared:
            self._prepared.add(key)
            raise self._stopper.stop(Prepare(work))

    def find_spec(self, name: str, *_: object) -> None:
        """A module that was imported in here would keep hold of stand-ins."""
        if self.is_inside():
            self.prepare(name, functools.partial(import_module, name))
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

    def hear(self, event: str, arguments: tuple) -> None:
        if event == "open":
            path, _, flags = arguments
            if flags & _WRITING:
                self.refuse(f"writes a file ({path})")
            if isinstance(path, int) or self.read(content_of, os.fsdecode(path)) is NotImplemented:
                self.refuse(f"reads {path}, which is not an ordinary file")
        elif event in ("os.listdir", "os.scandir"):
            self.read(_names_in, os.fsdecode(arguments[0] or "."))
        else:
            effect = _EFFECTS.get(event) or _EFFECTS.get(event.partition(".")[0])
            self.refuse(effect or f"reaches outside itself, through {event}")


@functools.cache
def _install_hook() -> None:
    """Python cannot remove a hook, so there is one, and it does little when nothing is guarded."""

    def hook(event: str, arguments: tuple) -> None:
        if _guards and event not in _HARMLESS:
            guard = _guards.get(threading.get_ident())
            if guard and guard.is_running:
                guard.hear(event, arguments)

    sys.addaudithook(hook)


def status_of(path: str) -> tuple[int, int, int] | None:
    try:
        status = _stat(path)
    except (OSError, ValueError):
        return None
    if stat.S_ISDIR(status.st_mode):
        return status.st_mode, 0, 0
    return status.st_mode, status.st_size, status.st_mtime_ns


def content_of(path: str) -> object:
    """A digest; None if there is no such file, and NotImplemented for a device or a pipe."""
    if (status := status_of(path)) is None:
        return None
    if not stat.S_ISREG(status[0]):
        return NotImplemented
    if status[1] > LARGEST_HASHED or not os.access(path, os.R_OK):
        return status
    with open(path, "rb") as file:  # noqa: PTH123
        return file_digest(file, "blake2b").digest()


def _names_in(folder: str) -> list[str] | None:
    return os.listdir(folder) if os.path.isdir(folder) else None  # noqa: PTH112, PTH208
