"""Runs a study's trials on an executor, counts progress, and reuses saved results."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from types import SimpleNamespace
from typing import Final, Protocol

from twin.drivers.simulated.prepared import PreparedCluster
from twin.drivers.studies.executors import Executor, InProcess
from twin.drivers.studies.results import ResultsFile
from twin.drivers.studies.trials import Trial, first_refusal
from twin.errors import ClusterUnreachableError, InputError
from twin.reports.studies.outcome import Outcome

_LARGEST_BATCH: Final = 8


class Meter(Protocol):
    """The counters that a progress display reads."""

    label: str
    total: int | None
    done: int


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with the outcomes so far; None stands for a run that had not finished."""

    def __init__(self, outcomes: list[Outcome | None]) -> None:
        super().__init__()
        self.outcomes = outcomes


class Runner:
    def __init__(
        self,
        prepared: PreparedCluster,
        executor: Executor | None = None,
        results: ResultsFile | None = None,
        meter: Meter | None = None,
    ) -> None:
        self.prepared = prepared
        self.meter: Meter = meter or SimpleNamespace(label="", total=None, done=0)
        # How many trials were asked for, and how many of those came from the results file.
        self.runs = self.resumed = 0
        self._executor = executor or InProcess(prepared)
        self._results = results

    def begin(self, label: str, total: int | None = None) -> None:
        self.meter.label, self.meter.total, self.meter.done = label, total, 0

    def run(self, trials: Sequence[Trial]) -> list[Outcome]:
        """Return the outcomes in the order of the trials."""
        known = self._results.outcomes if self._results else {}
        outcomes = [known.get(trial.key) if known else None for trial in trials]
        waiting = deque(index for index, outcome in enumerate(outcomes) if outcome is None)
        self.runs += len(trials)
        self.resumed += len(trials) - len(waiting)
        self.meter.done += len(trials) - len(waiting)
        try:
            self._make(trials, waiting, outcomes)
        except KeyboardInterrupt:
            raise Interrupted(outcomes) from None
        except BrokenExecutor:
            problem = "a worker process died, perhaps for lack of memory; rerun with fewer --jobs"
            raise ClusterUnreachableError(problem) from None
        except CancelledError:
            raise ClusterUnreachableError("--dask: the scheduler went away") from None
        return [outcome for outcome in outcomes if outcome]

    def must_run(self, trials: Sequence[Trial]) -> list[Outcome]:
        """Like `run`, but raise InputError if a trial is refused."""
        outcomes = self.run(trials)
        if refusal := first_refusal(outcomes):
            raise InputError(refusal)
        return outcomes

    def _make(
        self, trials: Sequence[Trial], waiting: deque[int], outcomes: list[Outcome | None]
    ) -> None:
        workers = self._executor.workers
        alone = isinstance(self._executor, InProcess)
        running: dict[Future[list[Outcome]], list[int]] = {}
        while waiting or running:
            while waiting and len(running) < (1 if alone else 3 * workers):
                # Batches shrink towards the end, so that the workers finish together.
                size = 1 if alone else min(len(waiting) // (8 * workers) + 1, _LARGEST_BATCH)
                batch = [waiting.popleft() for _ in range(size)]
                running[self._executor.submit([trials[index] for index in batch])] = batch
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                made = dict(zip(running.pop(future), future.result(), strict=True))
                if self._results:
                    self._results.add({trials[index].key: each for index, each in made.items()})
                for index, outcome in made.items():
                    outcomes[index] = outcome
                self.meter.done += len(made)
