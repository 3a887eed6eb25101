"""Describes the workloads and nodes at time zero, for the reports.

Upstream: pkg/controller/job/job_controller.go.
"""

from collections.abc import Iterator
from typing import TypeAlias

from twin.engine.store import Store
from twin.model import workloads as w
from twin.model.ownership import GUARD, Ownership, sets_replicas
from twin.model.pod import TERMINAL
from twin.model.template import Template
from twin.run import Initial, InitialNode, InitialPod, InitialWorkload
from twin.start.daemonset_nodes import wanted_nodes

Controller: TypeAlias = w.Deployment | w.ReplicaSet | w.StatefulSet | w.DaemonSet | w.Job


def describe(store: Store, ownership: Ownership) -> Initial:
    workloads: dict[str, InitialWorkload] = {}
    for ref, controller, desired in _wanted(store, ownership):
        known = workloads.get(ref)
        total = desired + (known.desired if known else 0)
        workloads[ref] = InitialWorkload(total, [], [controller.spec.template.metadata.labels])

    # Bare pods and operators' pods have no desired count, so their active pods are counted.
    # It is taken to be 1 until the end, and for most it is.
    counted: dict[str, int] = {}
    services: dict[Template, tuple[str, ...]] = {}
    ref, template = "", None
    for pod in store.pods:
        if pod.phase in TERMINAL:
            continue
        # Siblings are listed together.
        if pod.template is not template or pod.workload != ref:
            ref, template = pod.workload, pod.template
            if ref not in workloads:
                workloads[ref] = InitialWorkload(1, [], [], pod.owner_kind in ("Node", GUARD))
                counted[ref] = 0
            _, rows, labels, _ = workloads[ref]
            if template.labels not in labels[-2:]:
                labels.append(template.labels)
            if template not in services:
                services[template] = tuple([s.name for s in store.services_of(template)])
            names = services[template]
        leaving, gated = pod.deleted_ms is not None, bool(pod.gates)
        row = pod.name, pod.uid, pod.node, pod.ready, pod.serving, leaving, gated, names
        rows.append(tuple.__new__(InitialPod, row))
        if ref in counted:
            counted[ref] += not leaving
    for ref, count in counted.items():
        if count != 1:
            workloads[ref] = workloads[ref]._replace(desired=count)

    nodes = {
        node.name: InitialNode(
            node.zone, node.ready, node.spec.unschedulable, tuple(map(str, node.spec.taints))
        )
        for node in store.nodes
    }
    return Initial(workloads, nodes)


def job_wants(job: w.Job, succeeded: int, active: int) -> int:
    """Return how many pods a Job should be running."""
    spec = job.spec
    idle = job.finished or spec.suspend
    return 0 if idle else pods_wanted(spec.parallelism, spec.completions, succeeded, active)


def pods_wanted(parallelism: int, completions: int | None, succeeded: int, active: int) -> int:
    """Upstream: manageJob."""
    if completions is None:
        # Without `completions`, no new pod starts after the first success; the others run on.
        return active if succeeded else parallelism
    return max(0, min(parallelism, completions - succeeded))


def _wanted(store: Store, ownership: Ownership) -> Iterator[tuple[str, Controller, int]]:
    for deployment in (*store.deployments, *store.rollouts):
        yield deployment.ref, deployment, deployment.spec.replicas
    for stateful_set in store.stateful_sets:
        yield stateful_set.ref, stateful_set, stateful_set.spec.replicas
    for replica_set in store.replica_sets:
        if not sets_replicas(replica_set.metadata.controller):
            ref = ownership.workload_of_controller(replica_set.ref, replica_set.metadata)
            yield ref, replica_set, replica_set.spec.replicas
    for daemon_set in store.daemon_sets:
        yield daemon_set.ref, daemon_set, len(wanted_nodes(daemon_set, store))
    for job in store.jobs:
        if not job.finished:
            active = sum(pod.active for pod in store.pods.owned_by(job.ref))
            ref = ownership.workload_of_controller(job.ref, job.metadata)
            yield ref, job, job_wants(job, job.status.succeeded, active)
