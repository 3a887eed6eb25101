"""A run: the evidence of what happened, whether a twin or a live cluster made it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Final, Literal, NamedTuple, TypeVar

V = TypeVar("V")

# The `detail` of a `rolloutStarted` that changes nothing but the mark of `kubectl rollout restart`.
RESTART: Final = "restart"
# The `cause` of a `desired` that is not someone scaling.
CREATED: Final = "created"
DELETED: Final = "deleted"


class Event(NamedTuple):
    """A row of the timeline. docs/run-folder.md lists the kinds and their events."""

    time_ms: int
    kind: str
    namespace: str
    name: str
    # The workload as `Kind/name`, on Pod and Workload rows.
    owner: str
    node: str
    event: str
    detail: str = ""
    uid: str = ""
    # Why it happened, in plain words.
    cause: str = ""
    # `observed` by a watch on the API, or `inferred`.
    basis: str = "observed"

    @property
    def workload(self) -> str:
        return f"{self.namespace}/{self.owner}"


class InitialPod(NamedTuple):
    """A pod at time zero. Those that have ended are left out."""

    name: str
    uid: str
    node: str
    ready: bool
    serving: bool
    terminating: bool = False
    gated: bool = False
    # Names, in the pod's namespace.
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
class Initial:
    """The cluster at time zero. Runs on one base share it, so never walk it once per run."""

    # By `NAMESPACE/Kind/name`; `labels` holds the distinct label sets of its pods or template.
    workloads: dict[str, InitialWorkload] = field(default_factory=dict)
    nodes: dict[str, InitialNode] = field(default_factory=dict)
    _derived: dict[object, Any] = field(default_factory=dict, init=False, compare=False, repr=False)

    def derived(self, build: Callable[["Initial"], V]) -> V:
        """Return `build(self)`, computed once for all runs."""
        if build not in self._derived:
            self._derived[build] = build(self)
        value: V = self._derived[build]
        return value

    @cached_property
    def short(self) -> list[str]:
        """The workloads with fewer Ready pods than they want."""
        return [
            ref
            for ref, workload in self.workloads.items()
            if sum(pod.ready and not pod.terminating for pod in workload.pods) < workload.desired
        ]


class TrafficRow(NamedTuple):
    """One second of one Service's requests. The twin's counts are expected values."""

    time_s: int
    namespace: str
    service: str
    requests: float
    failures: float
    p50_ms: float | None = None
    p95_ms: float | None = None
    p99_ms: float | None = None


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

    # A stable word or two for the finding's id, free of pod and node names.
    code: str
    # `NAMESPACE/Kind/name`, or None for the whole run.
    workload: str | None
    summary: str
    # The flag or profile line that supplies what is missing.
    remedy: str
    # Whether the workload's failure to recover may be an artefact of this doubt.
    excuses: bool = False


@dataclass(frozen=True)
class Run:
    source: Literal["twin", "live"]
    seed: int | None
    initial: Initial
    # In order of time.
    timeline: list[Event]
    ended_ms: int
    # `settled`, `duration`, `horizon`, `eventLimit`, `aborted`, `interrupted` or `lostSight`.
    ended_because: str
    # What was still under way at the end, in plain words; empty if the cluster had settled.
    unsettled: tuple[str, ...] = ()
    # The workloads that those things could still change.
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
