"""Handing runs to this process, to a pool of local ones, or to a Dask cluster."""

import logging
import os
import pickle
import signal
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from tempfile import TemporaryDirectory

import loky
from loky.process_executor import TerminatedWorkerError
from threadpoolctl import threadpool_limits

from kancil import interrupts
from kancil.checks import whole_number
from kancil.evaluation.studies.runs import (
    Key,
    RunResult,
    Setup,
    perform_remotely,
    perform_some,
)
from kancil.evaluation.studies.sending import Pickled
from kancil.inspection.copies import CannotCopyError
from kancil.processes import begin_worker

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
RUNS_AHEAD = 2  # for each worker, so that none waits for its next
CONNECT_SECONDS, WORKER_SECONDS = 10, 60


class LocalPool:
    deaths: tuple[type[BaseException], ...] = (TerminatedWorkerError,)

    def __init__(self, size: int) -> None:
        self.size = size
        self._executor: loky.ProcessPoolExecutor | None = None
        self._latest: Future = Future()

    def submit(self, *arguments: object) -> Future:
        if self._executor is not None:
            try:
                self._latest = self._executor.submit(perform_remotely, *arguments)
                return self._latest
            except self.deaths:
                self.close()
        # The workers inherit this, so Ctrl-C reaches only us, and we then stop them.
        with interrupts.handled_by(signal.SIG_IGN):
            self._executor = loky.ProcessPoolExecutor(
                self.size, initializer=begin_worker, initargs=(os.getpid(),), env=ONE_THREAD
            )
            self._latest = self._executor.submit(perform_remotely, *arguments)
            return self._latest

    def close(self) -> None:
        if self._executor is not None:
            # Killed while a job is on its way to the queue, loky prints a KeyError.
            deadline = time.monotonic() + 0.3
            while not (
                self._latest.running() or self._latest.done() or time.monotonic() > deadline
            ):
                time.sleep(0.002)
            self._executor.shutdown(kill_workers=True)
            self._executor = None


class DaskPool:
    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ModuleNotFoundError as error:
            raise ValueError(
                "A cluster needs the cluster extra. Install dask[distributed], or in a clone run: "
                'python -m pip install --editable ".[cluster]"'
            ) from error
        # It warns of each result that a lost worker held, though that run is simply done again.
        logging.getLogger("distributed.client").setLevel(logging.ERROR)
        self.deaths: tuple[type[BaseException], ...] = (distributed.KilledWorker,)
        try:
            self._client = distributed.Client(
                address, timeout=CONNECT_SECONDS, set_as_default=False
            )
        except OSError as error:
            raise ValueError(f"No Dask scheduler answers at {address}: {error}") from error
        try:
            self._client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError as error:
            self._client.close()
            raise ValueError(f"The scheduler has no worker. Run: dask worker {address}") from error
        self._executor = self._client.get_executor(pure=False)
        self.size, self._submitted = 1, 0

    def submit(self, *arguments: object) -> Future:
        if self._submitted % (RUNS_AHEAD * self.size) == 0:  # workers come and go
            self.size = max(1, len(self._client.nthreads()))
        self._submitted += 1
        return self._executor.submit(perform_remotely, *arguments)

    def close(self) -> None:
        self._client.close()


Pool = LocalPool | DaskPool


class Workers:
    """Performs runs and yields their outcomes as they come. Leaving the block stops them all."""

    def __init__(self, setups: list[Setup], workers: int | None, cluster: str | None) -> None:
        if cluster is not None and workers is not None:
            raise ValueError("Give a number of local workers or a cluster, not both.")
        self._count = (
            loky.cpu_count() if workers is None else whole_number("workers", workers, 1, 4096)
        )
        self._setups, self._name = setups, uuid.uuid4().hex
        self._pool: Pool | None = None if cluster is None else DaskPool(cluster)
        self._latest: tuple[int, Pickled] | None = None
        self._with_shared_arrays: dict[int, Pickled] = {}
        self._temporary: TemporaryDirectory | None = None
        self._batch_sizes: dict[tuple[int, int], int] = {}

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.close()
        if self._temporary:
            self._temporary.cleanup()

    def perform(
        self, keys: Sequence[Key], meanwhile: Callable[[], object]
    ) -> Iterator[list[RunResult]]:
        """`meanwhile` may be called while this process has nothing to do but wait."""
        if self._pool is None and self._count > 1 and keys and self._can_be_pickled():
            self._pool = LocalPool(min(self._count, len(keys)))
        waiting, suspects = deque(keys), deque[Key]()
        if self._pool is None:
            with threadpool_limits(1):  # as in a worker, so that sums round alike
                while waiting:
                    batch = self._next_batch(waiting, 1)
                    yield self._done(
                        batch, perform_some(self._setups[batch[0].task], batch), waiting
                    )
            return
        while waiting:
            yield from self._until_a_worker_dies(self._pool, waiting, suspects, meanwhile)
            # When a worker dies, all runs in flight fail. Repeat each alone, to find the cause.
            while suspects:
                key, again = suspects.popleft(), deque[Key]()
                yield from self._until_a_worker_dies(self._pool, deque([key]), again, meanwhile)
                if again:
                    yield [
                        RunResult(key, None, "Its process died: it crashed or ran out of memory.")
                    ]

    def _can_be_pickled(self) -> bool:
        """What cannot be copied is played here, one run after another."""
        try:
            for task in reversed(range(len(self._setups))):
                self._pickled(task)
        except CannotCopyError:
            return False
        return True

    def _pickled(self, task: int) -> Pickled:
        if task in self._with_shared_arrays:
            return self._with_shared_arrays[task]
        if self._latest is None or self._latest[0] != task:
            folder = None if isinstance(self._pool, DaskPool) else self._folder
            self._latest = task, Pickled.of(self._setups[task], folder)
            if self._latest[1].arrays:
                self._with_shared_arrays[task] = self._latest[1]
        return self._latest[1]

    def _folder(self) -> Path:
        """It is made only for large arrays, since a process that is killed cannot remove it."""
        if self._temporary is None:
            self._temporary = TemporaryDirectory(prefix="kancil-", ignore_cleanup_errors=True)
        return Path(self._temporary.name)

    def _next_batch(self, waiting: deque[Key], n_batches: int) -> list[Key]:
        """Runs of one agent on one task: more of them, the quicker its last batch was."""
        batch = [waiting.popleft()]
        size = min(self._batch_sizes.get(batch[0][:2], 1), len(waiting) // n_batches + 1)
        while waiting and len(batch) < size and waiting[0][:2] == batch[0][:2]:
            batch.append(waiting.popleft())
        return batch

    def _done(
        self, batch: list[Key], outcomes: list[RunResult], waiting: deque[Key]
    ) -> list[RunResult]:
        waiting.extendleft(reversed(batch[len(outcomes) :]))
        self._batch_sizes[batch[0][:2]] = 2 * len(outcomes)
        return outcomes

    def _until_a_worker_dies(
        self, pool: Pool, waiting: deque[Key], lost: deque[Key], meanwhile: Callable[[], object]
    ) -> Iterator[list[RunResult]]:
        running: dict[Future, list[Key]] = {}
        while running or (waiting and not lost):
            while waiting and not lost and len(running) < RUNS_AHEAD * pool.size:
                batch = self._next_batch(waiting, RUNS_AHEAD * pool.size)
                running[self._submit(pool, batch, with_setup=False)] = batch
            meanwhile()
            # With a timeout, because on Windows Ctrl-C cannot interrupt an endless wait.
            for future in wait(running, timeout=0.2, return_when=FIRST_COMPLETED).done:
                batch = running.pop(future)
                try:
                    outcomes = future.result()
                except pool.deaths:
                    lost.extend(batch)
                    continue
                except Exception as error:
                    raise ValueError(
                        f"The workers cannot go on ({error!r}). They need the same Kancil as this "
                        "process, and a cluster needs its scheduler. Finished runs are kept."
                    ) from error
                if outcomes is None:
                    running[self._submit(pool, batch, with_setup=True)] = batch
                else:
                    yield self._done(batch, pickle.loads(outcomes), waiting)

    def _submit(self, pool: Pool, batch: list[Key], with_setup: bool) -> Future:
        key = batch[0]
        try:
            setup = self._pickled(key.task) if with_setup else None
        except CannotCopyError as error:
            raise ValueError(
                f"The study cannot be sent to a cluster ({error}). Run it here, or give the "
                "environment by name."
            ) from error
        return pool.submit(f"{self._name}-{key.task}", setup, batch)
