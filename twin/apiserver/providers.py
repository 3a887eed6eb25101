"""What needs an add-on waits while no pod of that add-on acts.

No upstream file: add-ons are not part of Kubernetes.
"""

from collections.abc import Callable, Collection, Iterable
from typing import TypeAlias

from twin.engine.history import History
from twin.engine.store import Pods
from twin.model.node import Node
from twin.model.pod import Pod
from twin.refs import short_name
from twin.words import listed

# A workload is given by its ref.
Waiter: TypeAlias = Pod | Node | str


class Provider:
    """The pods of an add-on, any one of which can do a job. A subclass says when one does."""

    def __init__(
        self, name: str, workloads: Collection[str], pods: Pods, history: History, *, acts: bool
    ) -> None:
        self.name, self.workloads, self.acts = name, workloads, acts
        self._pods, self._history = pods, history
        # These are called each time that it begins to act again.
        self.on_elected: list[Callable[[], None]] = []
        self._deferred: list[Callable[[], object]] = []
        self._waiters: dict[str, Waiter] = {}

    def when_acting(self, call: Callable[[], object]) -> None:
        """Call now, or else once it acts again."""
        if self.acts:
            call()
        else:
            self._deferred.append(call)

    def note_wait(self, waiter: Waiter, job: str) -> None:
        """Record that something waits for the job, which completes "no pod can ..."."""
        if (key := _key(waiter)) not in self._waiters:
            self._waiters[key] = waiter
            cause = f"no pod of {listed(map(short_name, self.workloads))} can {job}"
            self._record(waiter, cause)

    def end_wait(self, waiter: Waiter) -> None:
        """Record that it no longer needs the job done, if it was waiting."""
        if self._waiters.pop(_key(waiter), None):
            self._record(waiter)

    def _resume(self) -> None:
        self.acts = True
        waiters, self._waiters = self._waiters, {}
        deferred, self._deferred = self._deferred, []
        for waiter in waiters.values():
            self._record(waiter)
        for call in (*deferred, *self.on_elected):
            call()

    def _record(self, waiter: Waiter, cause: str = "") -> None:
        """A wait begins with a cause, and ends without one."""
        history, name = self._history, self.name
        if isinstance(waiter, Pod):
            if (pod := self._pods.get(waiter.key)) and pod.uid == waiter.uid:
                history.inside_pod(pod, "addonWaiting" if cause else "addonBack", name, cause)
        elif isinstance(waiter, str):
            history.workload(waiter, "addonWaiting" if cause else "addonBack", name, cause)
        elif cause:
            # A node's wait ends with `ready`.
            history.node(waiter.name, "addonWaiting", name, cause, "inferred")


def first_down(providers: Iterable[Provider]) -> Provider | None:
    for each in providers:
        if not each.acts:
            return each
    return None


def _key(waiter: Waiter) -> str:
    if isinstance(waiter, str):
        return waiter
    return waiter.key + (waiter.uid if isinstance(waiter, Pod) else "")
