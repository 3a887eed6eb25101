"""A run is the record of what happened, whether on the twin or on a live cluster."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from twin.derived import DerivedCache
from twin.events import Event
from twin.graph import Graph, LossRow, RootCause

# What the twin did not see or does not model. docs/verdict.md explains each.
DoubtCode = Literal[
    "autoscaler", "blind-spot", "budget-scale", "capacity-unseen", "claim-in-use",
    "daemonset-emptied", "finalizer", "job", "never-placed", "no-selector", "pdb-unseen",
    "pods-unseen", "preview-pods", "resource-claims", "run-time", "service-emptied",
    "surge-zone", "unknown-scheduler", "unmodelled-change", "unmodelled-owner", "unmodelled-plugin",
    "volumes-not-collected", "was-failing", "webhook-conditions", "webhook-unseen",
]  # fmt: skip
Ending = Literal[
    "settled", "duration", "horizon", "eventLimit", "aborted", "interrupted", "lostSight"
]


class InitialPod(NamedTuple):
    """A pod at time zero. Those that have ended are left out."""

    name: str
    uid: str
    node: str
    ready: bool
    serving: bool
    terminating: bool = False
    gated: bool = False
    # The names of the Services that select it.
    services: tuple[str, ...] = ()


class InitialWorkload(NamedTuple):
    desired: int
    pods: list[InitialPod]
    labels: list[dict[str, str]]
    # A static pod belongs to its node, as a DaemonSet's pods do.
    static: bool = False


class InitialNode(NamedTuple):
    zone: str
    ready: bool
    cordoned: bool
    # Each as `key:effect`.
    taints: tuple[str, ...] = ()


@dataclass(frozen=True)
class Initial(DerivedCache):
    """The cluster at time zero. Runs on one base share it, so never walk it once per run."""

    # By `NAMESPACE/Kind/name`; `labels` holds the distinct label sets of its pods or template.
    workloads: dict[str, InitialWorkload] = field(default_factory=dict)
    nodes: dict[str, InitialNode] = field(default_factory=dict)
    _derived: dict[object, Any] = field(default_factory=dict, init=False, compare=False, repr=False)

    @cached_property
    def short(self) -> list[str]:
        """The workloads with fewer Ready pods than they want."""
        return [
            ref
            for ref, workload in self.workloads.items()
            if sum(pod.ready and not pod.terminating for pod in workload.pods) < workload.desired
        ]


class TrafficRow(NamedTuple):
    """One second of one target's requests. The twin's counts are expected values."""

    time_s: int
    namespace: str
    # A Service's name, or an entry point's `Kind/name`.
    service: str
    requests: float
    failures: float
    p50_ms: float | None = None
    p95_ms: float | None = None
    p99_ms: float | None = None

    @property
    def target(self) -> str:
        """`NAMESPACE/NAME` of a Service, or `NAMESPACE/Kind/name` of an entry point."""
        return f"{self.namespace}/{self.service}"

    @property
    def unanswered(self) -> bool:
        """Whether there were requests, and every one failed."""
        return self.failures >= self.requests > 0


def traffic_by_target(rows: Iterable[TrafficRow]) -> dict[str, list[TrafficRow]]:
    found: dict[str, list[TrafficRow]] = {}
    for row in rows:
        found.setdefault(row.target, []).append(row)
    return found


class QueueRow(NamedTuple):
    """Pending pods by scheduler queue, from this time until the next row."""

    time_ms: int
    active: int
    backoff: int
    unschedulable: int
    gated: int


class Headroom(NamedTuple):
    """What pods request of a node, at time zero and at the end, and what it has."""

    node: str
    cpu_millicores: int
    cpu_before_millicores: int
    cpu_after_millicores: int
    memory_bytes: int
    memory_before_bytes: int
    memory_after_bytes: int


class Doubt(NamedTuple):
    """Something that the outcome hangs on, and that was not seen or is not modelled."""

    code: DoubtCode
    # `NAMESPACE/Kind/name`, or None for the whole run. A budget's doubt excuses what it blocks.
    workload: str | None
    summary: str
    # The flag or profile line that supplies what is missing.
    remedy: str
    # Whether the unknown thing, such as an autoscaler, might have brought the workload back.
    excuses: bool = False


def merge_assumptions(of_runs: Iterable[Iterable[str]]) -> tuple[str, ...]:
    """Give each assumption as the first run that makes it does: its subjects follow a colon."""
    merged: dict[str, str] = {}
    for assumptions in of_runs:
        known = set(merged.values())
        texts = ((each, each.partition(": ")[0]) for each in assumptions)
        merged |= {each: text for each, text in texts if text not in known}
    return tuple(merged)


@dataclass(frozen=True)
class Run:
    source: Literal["twin", "live"]
    seed: int | None
    initial: Initial
    # In order of time.
    timeline: list[Event]
    ended_ms: int
    ended_because: Ending
    # What was still under way at the end, in plain words; empty if the cluster had settled.
    unsettled: tuple[str, ...] = ()
    # The workloads that could still have changed.
    unsettled_workloads: frozenset[str] = frozenset()
    traffic: list[TrafficRow] = field(default_factory=list)
    queues: list[QueueRow] = field(default_factory=list)
    # Only the nodes whose pods changed.
    headroom: list[Headroom] = field(default_factory=list)
    # The pod labels of workloads that did not exist at time zero.
    new_workloads: dict[str, list[dict[str, str]]] = field(default_factory=dict)
    assumptions: tuple[str, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    simulated_events: int = 0
    graph: Graph = field(default_factory=Graph)
    # In order of time. Each entry point's last row shows what it goes on losing.
    losses: list[LossRow] = field(default_factory=list)
    # By entry point, or by `NAMESPACE/traffic/name` for a Service's declared traffic; worst first.
    root_causes: dict[str, tuple[RootCause, ...]] = field(default_factory=dict)

    def counts_previews(self, workload: str) -> bool:
        """Whether the workload's counts include pods that its Service does not select."""
        return any((d.code, d.workload) == ("preview-pods", workload) for d in self.doubts)
