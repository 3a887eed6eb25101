"""Says what is still under way in a watched cluster, and so whether it has settled."""

from collections.abc import Iterator
from typing import Final, NamedTuple

from twin.drivers.live.observing.observer import Observer
from twin.engine.spans import SECOND_MS
from twin.model.node import NO_EXECUTE, NOT_READY, OUT_OF_SERVICE, UNREACHABLE
from twin.refs import kind_of

# The node controller taints one node in this time. A node that has waited longer gets no taint.
_TAINT_TURN_MS: Final = 12 * SECOND_MS


class UnderWay(NamedTuple):
    what: str
    # The workloads that it could still change.
    workloads: frozenset[str]


def under_way(observer: Observer, now_ms: int) -> list[UnderWay]:
    """Crash loops, CronJobs and unschedulable pods do not count: waiting would not end them."""
    rollouts = (
        UnderWay(f"the rollout of {ref}", frozenset([ref]))
        for ref in sorted(observer.workloads.rolling)
    )
    faults = (
        UnderWay(
            f"{fault.node} has yet to be seen to fail",
            frozenset(pod.workload for pod in observer.pods_on[fault.node].values()),
        )
        for fault in observer.faults
        if fault.awaited
    )
    return [*faults, *_nodes(observer, now_ms), *_pods(observer), *rollouts]


def _nodes(observer: Observer, now_ms: int) -> Iterator[UnderWay]:
    for name, changed_ms in observer.changed_nodes.items():
        if (node := observer.nodes.get(name)) is None:
            continue
        pods = [pod for pod in observer.pods_on[name].values() if not pod.seen.terminal]
        taints = node.spec.taints
        marked = any(t.key in (NOT_READY, UNREACHABLE) and t.effect == NO_EXECUTE for t in taints)
        if name in observer.down and node.ready:
            what = f"the control plane has yet to miss {name}"
        elif name not in observer.down and (node.silent or (node.ready and marked)):
            what = f"{name} is coming back"
        elif not (node.ready or marked) and now_ms - changed_ms < _TAINT_TURN_MS * max(
            1, len(observer.down)
        ):
            what = f"{name} waits for its NoExecute taint"
        else:
            what = f"tolerations run out on {name}"
            pods = [
                pod
                for pod in pods
                if not pod.seen.terminating and any(map(pod.seen.will_be_evicted_by, taints))
            ]
            if not pods:
                continue
        yield UnderWay(what, frozenset(pod.workload for pod in pods))


def _pods(observer: Observer) -> Iterator[UnderWay]:
    for pod in observer.changed_pods.values():
        seen = pod.seen
        if seen.terminal or kind_of(pod.workload) == "CronJob":
            continue
        node = observer.nodes.get(seen.node)
        if not seen.node:
            busy = not (seen.unschedulable or seen.spec.scheduling_gates)
        elif node and seen.node in observer.down:
            busy = seen.terminating and any(t.key == OUT_OF_SERVICE for t in node.spec.taints)
        else:
            busy = seen.terminating or not (seen.ready or seen.stuck or pod.crash_looping)
        if busy:
            doing = "stopping" if seen.terminating else "starting"
            yield UnderWay(f"a pod of {pod.workload} is {doing}", frozenset([pod.workload]))
