"""The parts of an outage: what a missing replica is waiting for."""

from typing import Final, Literal

Part = Literal[
    "detection",
    "toleration",
    "evictionBlocked",
    "termination",
    "pending",
    "volumeAttach",
    "startUp",
]
State = Part | Literal["serving"]

# In the order in which a lost replica passes through them.
LABELS: Final[dict[Part, str]] = {
    "detection": "Detection",
    "toleration": "Toleration",
    "evictionBlocked": "Eviction blocked",
    "termination": "Termination",
    "pending": "Pending",
    "volumeAttach": "Volume attach",
    "startUp": "Start-up",
}
PARTS: Final = tuple(LABELS)

MEANINGS: Final[dict[Part, str]] = {
    "detection": "The pod does not answer, and Kubernetes has not noticed",
    "toleration": "The node is known to be down, and the pod tolerates that",
    "evictionBlocked": "A PodDisruptionBudget or the node controller holds the eviction back",
    "termination": "The replacement waits for the old pod to go",
    "pending": "The replacement has no node, or is not yet created",
    "volumeAttach": "The replacement waits for its volume",
    "startUp": "Containers start, or restart, and do not yet answer",
}
