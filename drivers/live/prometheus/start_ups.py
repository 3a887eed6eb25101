"""Reads pods' owners and start-up times from the series of kube-state-metrics."""

from collections import defaultdict
from typing import Final

from twin.drivers.live.prometheus.client import Prometheus
from twin.drivers.live.prometheus.names import Name
from twin.engine.spans import MINUTE_MS, SECOND_MS

# Assumed: a pod that took longer than this to turn Ready lost and regained readiness on the way.
_LONGEST_START_MS: Final = 10 * MINUTE_MS
# A pod's start is the first of these that it has.
_STARTS: Final = (
    "kube_pod_container_state_started",
    "kube_pod_status_initialized_time",
    "kube_pod_status_scheduled_time",
)


def read_owners(prometheus: Prometheus, window_ms: int) -> dict[Name, Name]:
    """Return the workload of each pod that has one."""

    def owners(kind: str, label: str) -> dict[Name, Name]:
        series = f'kube_{kind.lower()}_owner{{owner_kind=~"[A-Z][A-Za-z0-9]*",owner_kind!="Node"}}'
        by = f"namespace,{label},owner_kind,owner_name"
        samples = prometheus.query(f"max by ({by}) (max_over_time({series}[{window_ms}ms]))")
        rows = ([labels.get(key, "") for key in by.split(",")] for labels, _ in samples)
        return {Name(ns, name, kind): Name(ns, owner, its) for ns, name, its, owner in rows}

    above = owners("ReplicaSet", "replicaset")
    above |= {job: o for job, o in owners("Job", "job_name").items() if o.kind == "CronJob"}
    pods = owners("Pod", "pod")
    return {pod: above.get(owner) or _implied(owner) for pod, owner in pods.items()}


def _implied(owner: Name) -> Name:
    """A Deployment names its ReplicaSets after itself."""
    name = owner.name.rpartition("-")[0]
    return (
        Name(owner.namespace, name, "Deployment") if owner.kind == "ReplicaSet" and name else owner
    )


def read_start_ups(
    prometheus: Prometheus, window_ms: int, owners: dict[Name, Name]
) -> dict[Name, list[int]]:
    """Return, by workload, how long its pods took from their last container's start to Ready."""

    def first(series: str) -> str:
        # These times move when a container restarts, or when readiness flaps.
        return f"max by (namespace,pod,uid) (min_over_time({series}[{window_ms}ms]))"

    expression = f"{first('kube_pod_status_ready_time')} - ({' or '.join(map(first, _STARTS))})"
    found: defaultdict[Name, list[int]] = defaultdict(list)
    for labels, seconds in prometheus.query(expression):
        owner = owners.get(Name(labels.get("namespace", ""), labels.get("pod", ""), "Pod"))
        if owner and 0 <= seconds * SECOND_MS <= _LONGEST_START_MS:
            found[owner].append(round(seconds * SECOND_MS))
    return found
