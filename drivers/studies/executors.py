"""Executors, which run a study's trials in this process or in a pool of processes."""

import gc
import math
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Final, Protocol

from twin.drivers.simulated.prepared import PreparedCluster
from twin.drivers.simulated.rehearse import run_judged
from twin.drivers.studies.trials import Trial, Worker
from twin.reports.studies.outcome import Outcome
from twin.scenarios.format import Scenario

_OBJECTS_PER_COLLECTION: Final = 2_000_000
_CPU_QUOTA: Final = Path("/sys/fs/cgroup/cpu.max")


class Executor(Protocol):
    """Runs batches of trials on one prepared cluster."""

    @property
    def workers(self) -> int: ...

    def submit(self, trials: Sequence[Trial]) -> Future[list[Outcome]]: ...

    def shutdown(self) -> None: ...


class InProcess:
    workers = 1

    def __init__(self, prepared: PreparedCluster) -> None:
        self._worker = Worker(prepared)

    def submit(self, trials: Sequence[Trial]) -> Future[list[Outcome]]:
        future: Future[list[Outcome]] = Future()
        future.set_result(self._worker.perform(trials))
        return future

    def shutdown(self) -> None:
        pass


class Processes:
    """On Linux the workers are forked and share the cluster. Elsewhere each unpickles a copy."""

    def __init__(self, prepared: PreparedCluster, workers: int) -> None:
        self.workers = workers
        self._prepared = prepared
        self._pool: ProcessPoolExecutor | None = None

    def submit(self, trials: Sequence[Trial]) -> Future[list[Outcome]]:
        if self._pool is None:
            # A short run fills the caches before the fork, so that the workers share them too.
            run_judged(self._prepared, Scenario(duration_ms=1), seed=0)
            context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
            self._pool = ProcessPoolExecutor(self.workers, context, _begin, (self._prepared,))
        return self._pool.submit(_perform, trials)

    def shutdown(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)


def open_executor(
    prepared: PreparedCluster, jobs: int | None = None, dask: str | None = None
) -> Executor:
    if dask:
        from twin.drivers.studies.distributed import Dask

        return Dask(prepared, dask)
    jobs = jobs or usable_cores()
    return InProcess(prepared) if jobs == 1 else Processes(prepared, jobs)


def usable_cores() -> int:
    """In a container, its CPU limit counts, not the host's cores."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = map(int, _CPU_QUOTA.read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores


_worker: Worker


def _begin(prepared: PreparedCluster) -> None:
    global _worker
    _worker = Worker(prepared)
    # If the garbage collector scanned the parent's objects, their shared pages would be copied.
    gc.freeze()
    gc.enable()
    # A run's objects live until it ends, so scanning them meanwhile only costs time.
    gc.set_threshold(_OBJECTS_PER_COLLECTION, 2, 2)
    # Ctrl-C reaches the whole process group. Workers exit silently, and the parent reports it.
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _perform(trials: Sequence[Trial]) -> list[Outcome]:
    outcomes = []
    for trial in trials:
        outcomes += _worker.perform([trial])
        # The run's objects are all in the youngest generation, and the next run reuses their room.
        gc.collect(0)
    return outcomes
