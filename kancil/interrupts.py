"""Keeping Ctrl-C out of the few places where it would do harm."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def handled_by(handler: Any) -> Iterator[None]:
    """Give Ctrl-C to `handler` during the block. Only the main thread ever receives it."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


@contextmanager
def postponed() -> Iterator[None]:
    """Let a short block finish before Ctrl-C takes effect."""
    received: list[int] = []
    with handled_by(lambda number, _: received.append(number)):
        yield
    if received:
        signal.raise_signal(signal.SIGINT)
