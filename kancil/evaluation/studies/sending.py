"""Sending a study's setup to its workers. Those on this machine share its large arrays."""

import mmap
import pickle
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from kancil.inspection.copies import for_another_process

SMALLEST_SHARED = 2**23  # bytes


class Pickled(NamedTuple):
    """It goes from a study to its own workers, and is never stored."""

    data: bytes
    arrays: list[Path]  # the raw numbers of each large one

    @staticmethod
    def of(value: object, folder: Callable[[], Path] | None) -> "Pickled":
        """With no folder, the arrays are in `data` too."""
        arrays: list[Path] = []

        def stays_inside(buffer: pickle.PickleBuffer) -> bool:
            if folder is None or buffer.raw().nbytes < SMALLEST_SHARED:
                return True
            arrays.append(folder() / uuid.uuid4().hex)
            arrays[-1].write_bytes(buffer.raw())
            return False

        return Pickled(for_another_process(value, stays_inside), arrays)

    def load(self) -> Any:
        return pickle.loads(self.data, buffers=map(_mapped, self.arrays))


def _mapped(path: Path) -> mmap.mmap:
    """All who map a file share its memory. A page is copied only if someone writes to it."""
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
