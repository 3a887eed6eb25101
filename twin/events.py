"""The vocabulary of a timeline, which the twin and live runs write and the reports read.

docs/run-folder.md says what each event and reason means. Rules go by these codes, never by `cause`.
"""

from functools import lru_cache
from typing import Final, Literal, NamedTuple

from twin.refs import split_ref

Kind = Literal["Pod", "Node", "Step", "Workload", "Cluster"]
Basis = Literal["observed", "inferred"]

# fmt: off
PodEvent = Literal[
    "created", "ungated", "unschedulable", "scheduled", "ready", "unready", "restarted",
    "succeeded", "failed", "terminating", "deleted", "serving", "notServing", "evictionBlocked",
    "volumeWaiting", "volumeAttached", "pullFailed", "exited", "crashLooping", "emptyDirLost",
    "startBlocked", "pressureRefused", "notTriggerScaleUp", "addonWaiting", "addonBack",
]
NodeEvent = Literal[
    "created", "ready", "unready", "cordoned", "uncordoned", "deleted", "tainted", "untainted",
    "labelled", "crashed", "partitioned", "recovered", "lastHeartbeat", "launched", "reclaimNotice",
    "addonWaiting",
]
WorkloadEvent = Literal[
    "desired", "createRefused", "rolloutStarted", "rolloutFinished", "applied", "jobSucceeded",
    "jobFailed", "overloaded", "misplaced", "portClosed", "nextPodBlocked", "quorumLost",
    "quorumRestored", "primaryLost", "primaryChosen", "addonWaiting", "addonBack", "addonStopped",
    "addonResumed", "scalingHeld", "promotionHeld",
]
StepEvent = Literal["started", "finished", "failed"]
ClusterEvent = Literal["controlPlaneDown", "controlPlaneUp", "gap", "aborted"]
EventName = PodEvent | NodeEvent | WorkloadEvent | StepEvent | ClusterEvent

Reason = Literal[
    "",
    "Drained", "DrainForced",  # A pod is `terminating`.
    "CameBack",  # A pod is `evictionBlocked`: it replaced an evicted one, on the same node.
    # A pod is `unschedulable`.
    "VolumeZone", "AntiAffinity", "TopologySpread", "NoCapacity", "NodeAffinity",
    "NoController", "WebhookFailed", "StillTerminating",  # A step has `failed`.
    "Denied",  # A workload's pod is refused, and neither waiting nor lifting a fault would help.
    "Scratch",  # Each emptyDir that a pod has lost held nothing of value.
    "Created", "Deleted",  # A workload's `desired` count changed, and not by scaling.
    "HeartbeatsStopped",  # A node has `crashed`, as far as a watch can tell.
    "WithValue",  # A node is `tainted`, and the last word of `cause` is the taint with its value.
]
# fmt: on

# What happens to a pod that starts without trouble.
COMING_UP: Final = frozenset({"scheduled", "serving", "ready"})

# Why a container `exited`. A real kubelet has further reasons, such as `StartError`.
ExitReason = Literal["Completed", "Error", "OOMKilled", "Unhealthy", "Killed"]
# The `detail` of `terminating` for a pod that has no DisruptionTarget condition.
DELETED: Final = "Deleted"
# The `detail` of `crashed` and `deleted` for a node whose machine is gone for good.
TERMINATED: Final = "terminated"
# The `detail` of a `rolloutStarted` that was under way at time zero, and of a mere restart.
FOUND: Final = "found"
RESTART: Final = "restart"
# The `detail` of `startBlocked` where only the kubelet's word for a bad environment is known.
CONFIG_ERROR: Final = "CreateContainerConfigError"
# The `detail` of `notTriggerScaleUp` where a new node would help, but the autoscaler adds none.
AUTOSCALER_AT_FAULT: Final = "withheld"

# The API gives the scheduler's answer only as a message. Of the filters that it names, the first
# in this table is the likeliest to be the one to fix.
_FILTERS: Final[dict[str, Reason]] = {
    "PersistentVolume's node affinity": "VolumeZone",
    "volume node affinity conflict": "VolumeZone",
    "no available volume zone": "VolumeZone",
    "anti-affinity rules": "AntiAffinity",
    "topology spread constraints": "TopologySpread",
    "Insufficient": "NoCapacity",
    "Too many pods": "NoCapacity",
    "max volume count": "NoCapacity",
    "node affinity/selector": "NodeAffinity",
}

# These refusals of a new pod end when a webhook is back, or when another pod has gone.
_PASSING: Final = ("failed calling webhook", "exceeded quota", "already exists")


class Exit(NamedTuple):
    """The `detail` of an `exited` event, such as `main OOMKilled 137`."""

    container: str
    reason: ExitReason
    code: str

    def __str__(self) -> str:
        return " ".join(self)

    @classmethod
    def parse(cls, detail: str) -> "Exit":
        return cls._make([*detail.split(), "", "", ""][:3])


class Missing(NamedTuple):
    """The `detail` of a `startBlocked` event that names its cause, such as `Secret/db password`."""

    # `Kind/name`
    object: str
    key: str = ""

    def __str__(self) -> str:
        return " ".join(self).strip()

    @property
    def words(self) -> str:
        return f"the key {self.key} of {self.object}" if self.key else self.object

    @classmethod
    def parse(cls, detail: str) -> "Missing | None":
        return cls(*detail.split(" ", 1)) if "/" in detail else None


class Event(NamedTuple):
    """A row of the timeline."""

    time_ms: int
    kind: Kind
    namespace: str
    name: str
    # The workload as `Kind/name`, on Pod and Workload rows.
    owner: str
    node: str
    event: EventName
    detail: str = ""
    uid: str = ""
    # Why it happened, in plain words for people.
    cause: str = ""
    # Whether a watch on the API shows it.
    basis: Basis = "observed"
    # Why it happened, as a code for programs, where `event` and `detail` do not say.
    reason: Reason = ""

    @property
    def workload(self) -> str:
        return f"{self.namespace}/{self.owner}"

    @property
    def owner_kind(self) -> str:
        return self.owner.partition("/")[0]

    @property
    def places(self) -> bool:
        """Whether a pod got its node here. One that is born with `nodeName` is never scheduled."""
        return self.kind == "Pod" and self.event in ("created", "scheduled") and bool(self.node)

    @property
    def exit(self) -> Exit:
        return Exit.parse(self.detail)

    @property
    def action(self) -> str:
        """On a Step row, the first word of `detail` is the action, and its targets follow."""
        return self.detail.strip().partition(" ")[0]


def workload_event(
    time_ms: int, ref: str, event: WorkloadEvent, detail: str, cause: str, reason: Reason = ""
) -> Event:
    namespace, kind, name = split_ref(ref)
    where = namespace, name, f"{kind}/{name}", ""
    reason = refusal_reason(detail) if event == "createRefused" else reason
    return Event(time_ms, "Workload", *where, event, detail, "", cause, "inferred", reason)


def step_event(
    time_ms: int, number: int, event: StepEvent, detail: str, cause: str = "", reason: Reason = ""
) -> Event:
    return Event(
        time_ms, "Step", "", str(number), "", "", event, detail, cause=cause, reason=reason
    )


def cluster_event(time_ms: int, event: ClusterEvent, detail: str, cause: str) -> Event:
    return Event(time_ms, "Cluster", "", "", "", "", event, detail, "", cause, "inferred")


@lru_cache(maxsize=1024)
def unschedulable_reason(message: str) -> Reason:
    """Return the code for the scheduler's message, leaving out what it says of preemption."""
    filters = message.partition(" preemption:")[0]
    return next((reason for words, reason in _FILTERS.items() if words in filters), "")


def refusal_reason(message: str) -> Reason:
    """Return the code for the API server's refusal of a new pod."""
    return "" if any(words in message for words in _PASSING) else "Denied"
