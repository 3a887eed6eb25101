"""Keeps the last seen state of every object, and turns each change into timeline events.

A watch cannot see that a pod has stopped answering. So a pod counts as serving while it is Ready
and its node is up. A node is down once its heartbeats have stopped, which is known only later.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Final

import msgspec

from twin.drivers.live.observing import workloads
from twin.drivers.live.observing.faults import Fault, Heartbeat, silence_ms
from twin.drivers.live.observing.pods import INFERRED, pod_events
from twin.drivers.live.observing.watched import SeenController, SeenLease, SeenNode, SeenPod
from twin.drivers.live.observing.workloads import Workloads
from twin.engine.spans import SECOND_MS
from twin.events import (
    Basis,
    Event,
    Exit,
    NodeEvent,
    PodEvent,
    Reason,
    WorkloadEvent,
    cluster_event,
    unschedulable_reason,
    workload_event,
)
from twin.model.node_changes import node_changes
from twin.model.ownership import Ownership
from twin.refs import kind_of, short_name
from twin.scenarios.labels import format_taint

KINDS: Final = ("Node", *workloads.KINDS, "Pod")

_pod = msgspec.json.Decoder(SeenPod).decode
_node = msgspec.json.Decoder(SeenNode).decode
_lease = msgspec.json.Decoder(SeenLease).decode
_controller = msgspec.json.Decoder(SeenController).decode


@dataclass(slots=True)
class WatchedPod:
    seen: SeenPod
    workload: str
    serving: bool
    # When `serving` last changed.
    changed_ms: int = 0
    crash_looping: bool = False
    # The container that a step is killing.
    killing: str = ""


@dataclass(slots=True)
class Outage:
    # The UIDs of the pods that keep running behind a partition, and serve again when it heals.
    survivors: list[str]


class Observer:
    def __init__(self, ownership: Ownership, detection_ms: int) -> None:
        """If a node's heartbeats were not seen, it failed `detection_ms` before it was noticed."""
        self._detection_ms = detection_ms
        self.workloads = Workloads(ownership, self._workload_event)
        # By UID.
        self.pods: dict[str, WatchedPod] = {}
        self.pods_on: dict[str, dict[str, WatchedPod]] = defaultdict(dict)
        self.nodes: dict[str, SeenNode] = {}
        self.down: dict[str, Outage] = {}
        # The pods and nodes that have changed since time zero; for a node, when it last did.
        self.changed_pods: dict[str, WatchedPod] = {}
        self.changed_nodes: dict[str, int] = {}
        self._heartbeats: dict[str, Heartbeat] = {}
        # Every heartbeat since this time was seen.
        self._listening_ms = 0
        # The faults that the game day has asked for, and the latest one of each node.
        self.faults: list[Fault] = []
        self.fault_of: dict[str, Fault] = {}
        # The labels of the bare pods that were created since time zero.
        self._bare_labels: dict[str, dict[str, str]] = {}
        self._events: list[Event] = []
        self._now_ms = 0
        self._basis: Basis = "observed"

    def begin(self, items: dict[str, list[bytes]]) -> None:
        """Store the objects of time zero, which are given by kind."""
        self.nodes = {node.metadata.name: node for node in map(_node, items.get("Node", ()))}
        self.down = {name: Outage([]) for name, node in self.nodes.items() if node.silent}
        for lease in map(_lease, items.get("Lease", ())):
            self._heartbeats[lease.metadata.name] = Heartbeat(
                None, lease.spec.lease_duration_seconds
            )
        cron_jobs = (_controller(body).metadata for body in items.get("CronJob", ()))
        self.workloads.cron_jobs.update((meta.namespace, meta.name) for meta in cron_jobs)
        for kind in workloads.KINDS:
            for body in items.get(kind, ()):
                self.workloads.see(kind, _controller(body))
        # What exists at time zero is not an event.
        self._events.clear()
        for seen in map(_pod, items.get("Pod", ())):
            serving = seen.ready and not seen.terminal and seen.node not in self.down
            self._keep(WatchedPod(seen, self.workloads.of_pod(seen.metadata), serving))

    def take(self) -> list[Event]:
        """Return the events since the last call. Inferred ones may lie in the past."""
        events, self._events = self._events, []
        return events

    def labels_of(self, workload: str) -> dict[str, str]:
        return self.workloads.labels.get(workload) or self._bare_labels.get(workload, {})

    def see(self, time_ms: int, kind: str, body: bytes, *, deleted: bool = False) -> None:
        self._now_ms = time_ms
        if kind == "Pod":
            seen = _pod(body)
            self._see_pod(seen)
            if deleted:
                self._forget_pod(seen.metadata.uid)
        elif kind == "Node":
            node = _node(body)
            if deleted:
                self._forget_node(node.metadata.name)
            else:
                self._see_node(node)
        elif kind == "Lease":
            if not deleted:
                self._see_lease(_lease(body))
        else:
            controller = _controller(body)
            ref = f"{controller.metadata.namespace}/{kind}/{controller.metadata.name}"
            if deleted:
                self.workloads.forget(ref)
            else:
                self.workloads.see(kind, controller)

    def see_all(self, time_ms: int, kind: str, items: list[bytes]) -> None:
        """Catch up with a fresh list. The missed changes get this time, and are marked inferred."""
        if kind == "Lease":
            return
        self._now_ms, self._basis = time_ms, "inferred"
        # The decoder of Leases reads little but metadata, so it serves for any kind.
        present = {_lease(body).metadata.uid for body in items}
        if kind == "Pod":
            for uid in [uid for uid in self.pods if uid not in present]:
                self._forget_pod(uid)
        elif kind == "Node":
            for name in [n for n, node in self.nodes.items() if node.metadata.uid not in present]:
                self._forget_node(name)
        else:
            for ref, known in list(self.workloads.known.items()):
                if kind_of(ref) == kind and known.uid not in present:
                    self.workloads.forget(ref)
        for body in items:
            self.see(time_ms, kind, body)
        self._basis = "observed"

    def gap(self, since_ms: int, until_ms: int, reason: str) -> None:
        self._heartbeats = {k: v._replace(time_ms=None) for k, v in self._heartbeats.items()}
        self._listening_ms = until_ms
        seconds = f"{(until_ms - since_ms) / SECOND_MS:g}"
        self._events.append(cluster_event(since_ms, "gap", seconds, reason))

    def ask(self, fault: Fault) -> None:
        """Note that a command has returned which should have taken a node's host down."""
        if fault.node in self.down:
            fault.landed_ms = fault.asked_ms
        self.faults.append(fault)
        self.fault_of[fault.node] = fault

    def mend(self, time_ms: int, node: str) -> None:
        """Note that the recovery of a node's host is being asked for."""
        if (fault := self.fault_of.get(node)) and fault.ended_ms is None:
            fault.mended_ms = time_ms

    def alive_ms(self, now_ms: int, node: str) -> int:
        """Return the latest time at which the node's host is known to have run."""
        if beat := self._heartbeats.get(node):
            return self._listening_ms if beat.time_ms is None else beat.time_ms
        return now_ms - 2 * self._detection_ms

    def listen(self, now_ms: int) -> None:
        """Record each fault whose node has missed a heartbeat by now."""
        self._now_ms = now_ms
        for node, fault in self.fault_of.items():
            if fault.awaited and (beat := self._heartbeats.get(node)):
                if now_ms - self.alive_ms(now_ms, node) > silence_ms(beat.lease_duration_s):
                    self._lands(fault)

    def note(self, time_ms: int, uid: str, event: PodEvent, detail: str, cause: str = "") -> None:
        """Record a pod's event that only a step knows of, such as a refused eviction."""
        if pod := self.pods.get(uid):
            self._now_ms = time_ms
            self._pod_event(pod, event, detail, cause, inferred=True)

    def _see_pod(self, seen: SeenPod) -> None:
        pod = self.pods.get(seen.metadata.uid)
        old = pod.seen if pod else None
        if pod is None:
            pod = WatchedPod(seen, self.workloads.of_pod(seen.metadata), serving=False)
        pod.seen = seen
        self._keep(pod)
        started = False
        for event, detail in pod_events(old, seen):
            if event == "crashLooping" and pod.crash_looping:
                continue
            pod.crash_looping |= event == "crashLooping"
            if event == "exited" and (exit_ := Exit.parse(detail)).container == pod.killing:
                detail, pod.killing = str(exit_._replace(reason="Killed")), ""
            started |= event in ("ready", "restarted")
            if event in ("created", "succeeded") and kind_of(pod.workload) == "Pod":
                self._bare_pod_wanted(pod, event == "created")
            self._pod_event(pod, event, detail, inferred=event in INFERRED)
        if not seen.ready or seen.terminal:
            self._serve(pod, False)
        elif started:
            self._node_returns(seen.node)
            self._serve(pod, True)

    def _bare_pod_wanted(self, pod: WatchedPod, wanted: bool) -> None:
        if wanted or not pod.seen.terminating:
            self._bare_labels[pod.workload] = pod.seen.metadata.labels
            reason: Reason = "Created" if wanted else ""
            self._workload_event(pod.workload, "desired", str(int(wanted)), reason)

    def _keep(self, pod: WatchedPod) -> None:
        uid = pod.seen.metadata.uid
        self.pods[uid] = pod
        if pod.seen.node:
            self.pods_on[pod.seen.node][uid] = pod

    def _forget_pod(self, uid: str) -> None:
        pod = self.pods.pop(uid)
        self.pods_on[pod.seen.node].pop(uid, None)
        self._serve(pod, False)
        self._pod_event(pod, "deleted")
        del self.changed_pods[uid]

    def _serve(self, pod: WatchedPod, serving: bool, cause: str = "", at_ms: int = -1) -> None:
        if pod.serving != serving:
            self._pod_event(pod, "serving" if serving else "notServing", "", cause, inferred=True)
            if at_ms >= 0:
                dated_ms = max(at_ms, pod.changed_ms)
                self._events[-1] = self._events[-1]._replace(time_ms=dated_ms)
            pod.serving, pod.changed_ms = serving, self._events[-1].time_ms

    def _see_node(self, node: SeenNode) -> None:
        name = node.metadata.name
        old, self.nodes[name] = self.nodes.get(name), node
        if old and node.silent and not old.silent:
            self._found_silent(name)
        elif old and old.silent and not node.silent:
            self._node_returns(name)
        if old is None:
            self._node_event(name, "created")
        valued = {str(taint): format_taint(taint) for taint in node.spec.taints if taint.value}
        for event, detail in node_changes(old or SeenNode(node.metadata), node):
            if event == "tainted" and detail in valued:
                # The detail leaves the value out, and a replay needs it.
                self._node_event(name, event, detail, f"set as {valued[detail]}", "WithValue")
            else:
                self._node_event(name, event, detail)

    def _forget_node(self, name: str) -> None:
        if (fault := self.fault_of.get(name)) and fault.awaited:
            self._lands(fault)
        if self.nodes.pop(name, None):
            self._node_event(name, "deleted")
            del self.changed_nodes[name]

    def _see_lease(self, lease: SeenLease) -> None:
        name = lease.metadata.name
        self._heartbeats[name] = Heartbeat(self._now_ms, lease.spec.lease_duration_seconds)
        self._node_returns(name)

    def _found_silent(self, name: str) -> None:
        failed_ms = max(0, self._now_ms - self._detection_ms)
        if (beat := self._heartbeats.get(name)) and beat.time_ms is not None:
            self._node_event(name, "lastHeartbeat", at_ms=beat.time_ms)
            failed_ms = min(beat.time_ms + beat.period_ms // 2, self._now_ms)
        if (fault := self.fault_of.get(name)) and fault.awaited:
            self._lands(fault)
        elif name not in self.down:
            why = "its heartbeats stopped; a partition would look the same"
            self._node_fails(name, "crashed", failed_ms, why, "HeartbeatsStopped")

    def _lands(self, fault: Fault) -> None:
        fault.landed_ms = fault.asked_ms
        if (beat := self._heartbeats.get(fault.node)) and beat.time_ms is not None:
            fault.landed_ms = fault.dated_ms(beat.time_ms, beat.period_ms)
        self._node_fails(fault.node, fault.event, fault.landed_ms)

    def _node_fails(
        self, name: str, event: NodeEvent, at_ms: int, why: str = "", reason: Reason = ""
    ) -> None:
        serving = {uid: pod for uid, pod in self.pods_on[name].items() if pod.serving}
        self.down[name] = Outage(list(serving) if event == "partitioned" else [])
        self._node_event(name, event, cause=why, reason=reason, inferred=True, at_ms=at_ms)
        for pod in serving.values():
            self._serve(pod, False, f"node {name} {event}", at_ms)

    def _node_returns(self, name: str) -> None:
        at_ms, fault = self._now_ms, self.fault_of.get(name)
        if fault and fault.ended_ms is None and (name in self.down or fault.mended_ms is not None):
            # A kubelet that can reach the control plane again says so within a period.
            if fault.mended_ms is not None and (beat := self._heartbeats.get(name)):
                at_ms = max(fault.mended_ms, at_ms - beat.period_ms)
            fault.ended_ms = at_ms
        if outage := self.down.pop(name, None):
            self._node_event(name, "recovered", inferred=True, at_ms=at_ms)
            for uid in outage.survivors:
                if uid in self.pods:
                    self._serve(self.pods[uid], True, at_ms=at_ms)

    def _pod_event(
        self,
        pod: WatchedPod,
        event: PodEvent,
        detail: str = "",
        cause: str = "",
        inferred: bool = False,
    ) -> None:
        meta, basis = pod.seen.metadata, "inferred" if inferred else self._basis
        self.changed_pods[meta.uid] = pod
        where = meta.namespace, meta.name, short_name(pod.workload), pod.seen.node
        reason = unschedulable_reason(detail) if event == "unschedulable" else ""
        self._events.append(
            Event(self._now_ms, "Pod", *where, event, detail, meta.uid, cause, basis, reason)
        )

    def _node_event(
        self,
        name: str,
        event: NodeEvent,
        detail: str = "",
        cause: str = "",
        reason: Reason = "",
        inferred: bool = False,
        at_ms: int | None = None,
    ) -> None:
        self.changed_nodes[name] = self._now_ms
        at_ms = self._now_ms if at_ms is None else at_ms
        basis: Basis = "inferred" if inferred else self._basis
        self._events.append(
            Event(at_ms, "Node", "", name, "", name, event, detail, "", cause, basis, reason)
        )

    def _workload_event(self, ref: str, event: WorkloadEvent, detail: str, reason: Reason) -> None:
        self._events.append(
            workload_event(self._now_ms, ref, event, detail, reason.lower(), reason)
        )
