"""Setting up the processes that are Kancil's own: a command, and the workers of a study."""

import gc
import os
import threading
import time


def collect_garbage_seldom() -> None:
    """Imports make many objects, which all stay. Going over them slows start-up."""
    gc.set_threshold(max(20_000, gc.get_threshold()[0]))


def begin_worker(parent: int) -> None:
    """It ends with the study's process: once that has been killed, nobody wants its results."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    collect_garbage_seldom()
