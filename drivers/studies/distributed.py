"""Makes runs on the workers of a Dask scheduler."""

import pickle
import secrets
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Final

from twin.drivers.simulated.prepared import PreparedCluster
from twin.drivers.studies.results import code_digest
from twin.drivers.studies.trials import Trial, Worker, files_digest
from twin.errors import ClusterUnreachableError, InputError
from twin.reports.studies.outcome import Outcome

try:
    from distributed import Client, WorkerPlugin, get_worker
except ImportError:
    raise InputError('--dask needs Dask: pip install "dask[distributed]"') from None

_CONNECT_SECONDS: Final = 10
_WORKER_SECONDS: Final = 60


class _ClusterPlugin(WorkerPlugin):
    """Carries the cluster to each Dask worker once, including workers that join later."""

    def __init__(self, prepared: PreparedCluster) -> None:
        self._pickled, self._code = pickle.dumps(prepared), code_digest()
        self._worker: Worker | None = None

    def setup(self, worker: object) -> None:
        # Runs share the prepared cluster's caches, so a worker's threads take turns.
        self._lock = threading.Lock()

    def perform(self, trials: Sequence[Trial]) -> list[Outcome]:
        if code_digest() != self._code:
            raise InputError("--dask: a worker has another build of k8s-twin; install this one")
        with self._lock:
            if self._worker is None:
                self._worker, self._pickled = Worker(pickle.loads(self._pickled)), b""
            return self._worker.perform(trials)


class Dask:
    def __init__(self, prepared: PreparedCluster, address: str) -> None:
        self._name = f"k8s-twin-{secrets.token_hex(8)}"
        # Most of Dask's client has no annotations.
        connect: Any = Client
        try:
            self._client = connect(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except ValueError as error:
            raise InputError(f"--dask {address}: {error}; write tcp://HOST:PORT") from None
        except OSError:
            raise ClusterUnreachableError(f"--dask {address}: no Dask scheduler answers") from None
        try:
            self._client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            self._client.close()
            problem = f"no worker has joined; start one with `dask worker {address}`"
            raise ClusterUnreachableError(f"--dask {address}: {problem}") from None
        self._client.register_plugin(_ClusterPlugin(prepared), name=self._name)
        self._executor = self._client.get_executor(pure=False)

    @property
    def workers(self) -> int:
        return max(len(self._client.nthreads()), 1)

    def submit(self, trials: Sequence[Trial]) -> Future[list[Outcome]]:
        files = [files_digest(trial.scenario) for trial in trials]
        # Trials are sent as bytes, so that Dask's scheduler does not need k8s-twin to read them.
        pickled = pickle.dumps((trials, files))
        future: Future[list[Outcome]] = self._executor.submit(_perform, self._name, pickled)
        return future

    def shutdown(self) -> None:
        # This can fail, because losing the scheduler may be the reason for shutting down.
        with suppress(Exception):
            if self._client.status == "running":
                self._client.unregister_worker_plugin(self._name)
        self._client.close()


def _perform(name: str, pickled: bytes) -> list[Outcome]:
    trials, files = pickle.loads(pickled)
    if [files_digest(trial.scenario) for trial in trials] != files:
        folder = trials[0].scenario.folder
        raise InputError(f"--dask: a worker lacks the files that steps apply; share {folder}")
    plugin = get_worker().plugins[name]
    assert isinstance(plugin, _ClusterPlugin)
    return plugin.perform(trials)
