"""Records when a rollout starts, or is under way at time zero, and when it finishes.

No upstream file: these are events of the timeline.
"""

from twin.engine.history import History


class Rollouts:
    def __init__(self, history: History) -> None:
        self._history = history
        self._open: dict[str, str] = {}

    def started(self, workload: str, detail: str = "") -> None:
        if self._open.get(workload) != detail:
            self._open[workload] = detail
            self._history.workload(workload, "rolloutStarted", detail)

    def finished(self, workload: str) -> None:
        if workload in self._open:
            del self._open[workload]
            self._history.workload(workload, "rolloutFinished")
