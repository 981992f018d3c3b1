"""Keeping Ctrl-C out of the few places where it would do harm."""

import signal
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any


@contextmanager
def handled_by(handler: Any, number: int = signal.SIGINT) -> Iterator[None]:
    """Give Ctrl-C to `handler` during the block. Only the main thread ever receives it."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, previous)


def termination_as_ctrl_c() -> AbstractContextManager[None]:
    """A cluster ends a job with `kill`, which should lose no more than Ctrl-C does."""
    return handled_by(lambda *_: signal.raise_signal(signal.SIGINT), signal.SIGTERM)


@contextmanager
def postponed() -> Iterator[list[int]]:
    """Let the block finish before Ctrl-C takes effect. A second Ctrl-C does not wait.

    The list is empty until Ctrl-C comes, so a long block can look at it and stop early.
    """
    received: list[int] = []

    def note(number: int, _: object) -> None:
        if received:
            raise KeyboardInterrupt
        received.append(number)

    is_ignored = signal.getsignal(signal.SIGINT) == signal.SIG_IGN  # as in a worker
    with nullcontext() if is_ignored else handled_by(note):
        yield received
    if received:
        signal.raise_signal(signal.SIGINT)
