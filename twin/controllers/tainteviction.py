"""The taint eviction controller: deletes a pod once its NoExecute tolerations run out.

Upstream: pkg/controller/tainteviction/taint_eviction.go.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Final, NamedTuple

from twin.apiserver.admission.webhooks import WebhookError
from twin.application.observed_timings import since_ms
from twin.controllers.workqueue import WorkQueue
from twin.engine.clock import RateLimiter, Timer, cancel_all
from twin.engine.config import TAINT_EVICTION_REQUEST_MS
from twin.engine.spans import NEVER_MS, SECOND_MS, Span
from twin.engine.store import Writes
from twin.model.node import NO_EXECUTE, Node, Taint
from twin.model.pod import BY_TAINT_MANAGER, Pod
from twin.model.template import Template
from twin.start.base import Base
from twin.world import World

_UNDATED: Final = (
    "A taint without `timeAdded` has any age that the pods on its node allow; each seed draws one"
)
# The controller reads the pod, adds the DisruptionTarget condition, and deletes the pod.
_REQUESTS_PER_POD: Final = 3


def no_execute_taints(node: Node | None) -> list[Taint]:
    return [taint for taint in node.spec.taints if taint.effect == NO_EXECUTE] if node else []


def tolerated(template: Template, taints: Sequence[Taint]) -> tuple[int, Taint | None]:
    """Return how long the pod may stay, in ms (-1: not at all), and the taint that decides."""
    # Upstream: getMinTolerationTime.
    shortest: tuple[int, Taint | None] = NEVER_MS, None
    for taint in taints:
        # Each taint uses the first toleration that matches it.
        for toleration in template.spec.tolerations:
            if toleration.tolerates(taint):
                break
        else:
            return -1, taint
        seconds = toleration.toleration_seconds
        if seconds is not None and max(0, seconds) * 1000 < shortest[0]:
            shortest = max(0, seconds) * 1000, taint
    return shortest


class _Deadline(NamedTuple):
    """The pods of a node whose tolerations run out together share a timer."""

    timer: Timer
    # By key, each pod and why it is evicted.
    pods: dict[str, tuple[Pod, str]]


class TaintEvictionController:
    def __init__(self, world: World) -> None:
        self._world = world
        self._clock, self._store, settings = world.clock, world.store, world.settings
        self._queue = WorkQueue(world, "taint-eviction", self.reconcile)
        self._limiter = RateLimiter(world.clock, settings.kube_api_qps, settings.kube_api_burst)
        self._deadlines: dict[str, _Deadline] = {}
        self._deleting: dict[str, Timer] = {}
        # The UIDs of the pods whose deletion was refused.
        self._given_up: set[str] = set()
        # When each taint of the snapshot was added, by node and taint.
        self._added_ms: dict[str, int] = {}
        self._tainted = dict.fromkeys(world.base.derived(_tainted_nodes))
        world.store.nodes.watch(self._node_changed)
        world.store.pods.watch(self._pod_changed, writes=Writes.ALL_BUT_STATUS)
        world.on_resume.append(self._restart)
        for name in self._tainted:
            self.reconcile(name, at_time_zero=True)

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        taints = no_execute_taints(new)
        if (node := new or old) and taints != no_execute_taints(old):
            if taints:
                self._tainted[node.name] = None
            else:
                del self._tainted[node.name]
            if self._given_up:
                self._given_up -= {pod.uid for pod in self._store.pods.on(node.name)}
            self._queue.add(node.name)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if new is None or new.deleted_ms is not None:
            if old and old.key in self._deadlines:
                self._spare(old.key)
        elif new.node in self._tainted and (
            old is None or old.node != new.node or old.template is not new.template
        ):
            if old and old.template.spec.tolerations != new.template.spec.tolerations:
                self._given_up.discard(new.uid)
            self._queue.add(new.node)

    def reconcile(self, name: str, *, at_time_zero: bool = False) -> None:
        """Upstream: processPodOnNode."""
        taints = no_execute_taints(self._store.nodes.get(name))
        # Nearly all pods have the same tolerations, so the last answer often fits.
        tolerations = None
        by_wait: dict[int, _Deadline] = {}
        for pod in self._store.pods.on(name):
            if pod.terminating or pod.uid in self._deleting or pod.uid in self._given_up:
                continue
            if pod.template.spec.tolerations != tolerations:
                tolerations, answer = pod.template.spec.tolerations, tolerated(pod.template, taints)
            wait_ms, taint = answer
            if (taint is None or wait_ms < 0) and pod.key in self._deadlines:
                self._spare(pod.key)
            # A running timer keeps its deadline, whatever taints come or go.
            if taint is None or pod.key in self._deadlines:
                continue
            cause = _cause(name, taint, wait_ms)
            if at_time_zero and wait_ms > 0:
                wait_ms += self._timer_start_ms(pod, taint)
            if (wait_ms := max(0, wait_ms)) not in by_wait:
                pods: dict[str, tuple[Pod, str]] = {}
                by_wait[wait_ms] = _Deadline(self._clock.after(wait_ms, self._delete, pods), pods)
            deadline = self._deadlines[pod.key] = by_wait[wait_ms]
            deadline.pods[pod.key] = pod, cause

    def _spare(self, key: str) -> None:
        timer, pods = self._deadlines.pop(key)
        del pods[key]
        if not pods:
            timer.cancel()

    def _timer_start_ms(self, pod: Pod, taint: Taint) -> int:
        """A timer that runs at time zero began with the taint, or with the pod's binding."""
        world = self._world
        if (key := f"{pod.node} {taint}") not in self._added_ms:
            span = _added_between(world.base, pod.node, taint)
            self._added_ms[key] = world.draws("taint-age").span_ms(span, key)
        if not taint.time_added:
            world.history.assume(_UNDATED, pod.workload)
        return max(self._added_ms[key], _bound_ms(world.base, pod))

    def _delete(self, pods: dict[str, tuple[Pod, str]]) -> None:
        """Upstream: addConditionAndDeletePod."""
        if not self._world.control_plane_up:
            return
        for pod, cause in pods.values():
            del self._deadlines[pod.key]
            wait_ms = self._limiter.reserve_ms(_REQUESTS_PER_POD)
            wait_ms += _REQUESTS_PER_POD * TAINT_EVICTION_REQUEST_MS
            # From here on, lifting the taint no longer saves the pod.
            self._deleting[pod.uid] = self._clock.after(wait_ms, self._send_deletion, pod, cause)

    def _send_deletion(self, pod: Pod, cause: str) -> None:
        """After five quick tries it gives up, until the taints or the pod's tolerations change."""
        # Upstream: deletePodHandler, NodeUpdated, PodUpdated.
        del self._deleting[pod.uid]
        try:
            if self._world.control_plane_up:
                self._world.api.delete_pod(pod, BY_TAINT_MANAGER, cause)
        except WebhookError as error:
            self._given_up.add(pod.uid)
            self._world.history.workload(pod.workload, "createRefused", str(error))

    def _restart(self) -> None:
        """Timers live in the controller's memory, so a restart begins them afresh."""
        cancel_all([*(each.timer for each in self._deadlines.values()), *self._deleting.values()])
        self._deadlines.clear()
        self._deleting.clear()
        self._given_up.clear()
        self._queue.add_all(self._tainted)


@lru_cache(maxsize=16)
def _cause(node: str, taint: Taint, wait_ms: int) -> str:
    """The pods of one node share the text."""
    if wait_ms < 0:
        return f"it does not tolerate the taint {taint} on {node}"
    return f"its toleration of {taint} on {node} ran out after {wait_ms // 1000} s"


def _bound_ms(base: Base, pod: Pod) -> int:
    bound_ms = since_ms(pod, "PodScheduled", base.offsets)
    return pod.created_ms if bound_ms is None else bound_ms


def _added_between(base: Base, node: str, taint: Taint) -> Span:
    """Return when the taint may have been added. `kubectl taint` does not date it, but pods do."""
    if taint.time_added:
        return Span(base.offsets[taint.time_added], base.offsets[taint.time_added])
    pods, taints = base.store.pods.on(node), no_execute_taints(base.store.nodes[node])
    # An earlier time than the first binding would change no timer.
    earliest_ms, latest_ms = min(_bound_ms(base, pod) for pod in pods), 0
    for pod in pods:
        wait_ms = max(0, tolerated(pod.template, [taint])[0])
        # The latest start of a timer that had run out by the pod's deletion, or by time zero.
        start_ms = (pod.deleted_ms or 0) - wait_ms
        if pod.disruption == BY_TAINT_MANAGER and tolerated(pod.template, taints)[1] == taint:
            latest_ms = min(latest_ms, start_ms)
        if _bound_ms(base, pod) < start_ms - SECOND_MS:
            # The pod was there by then, and an older taint would have evicted it sooner.
            earliest_ms = max(earliest_ms, start_ms)
    return Span(min(earliest_ms, latest_ms), latest_ms)


def _tainted_nodes(base: Base) -> list[str]:
    return [node.name for node in base.store.nodes if no_execute_taints(node)]
