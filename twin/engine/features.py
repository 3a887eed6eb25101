"""The Kubernetes release in which each behaviour changed, outside the scheduler and the kubelet.

Compare a release as `base.version >= NAME`, and ask for a gate with `base.enabled(NAME)`.
"""

from typing import Final, NamedTuple


class Gate(NamedTuple):
    """A feature gate, and the releases at which its default flips. It starts off."""

    name: str
    flips: tuple[tuple[int, ...], ...]


# The default of --node-monitor-grace-period rose from 40 s to 50 s.
LONGER_NODE_GRACE_PERIOD: Final = (1, 32)
# A silent node gets its NoExecute taint on the monitor tick that marks it Unknown, not the next.
# Measured: node-crash-v1-33, node-crash. The taint follows after 5.1 s, and after 0.1 s.
TAINT_ON_SAME_TICK: Final = (1, 34)
# The rolling update of a Parallel StatefulSet waits for `minReadySeconds`.
PARALLEL_WAITS_MIN_READY: Final = (1, 34)
# Under `maxUnavailable`, a Parallel StatefulSet replaces its broken old pods whatever the limit.
PARALLEL_REPLACES_BROKEN_PODS: Final = (1, 37)

# An autoscaler measures use against the pod's own requests, where it has them.
POD_LEVEL_RESOURCES: Final = Gate("PodLevelResources", ((1, 34),))
# An autoscaler may set its own tolerance for each direction.
HPA_CONFIGURABLE_TOLERANCE: Final = Gate("HPAConfigurableTolerance", ((1, 35),))
# A rolling update may replace several pods at once. A bug turned it off again for a while.
MAX_UNAVAILABLE_STATEFUL_SET: Final = Gate(
    "MaxUnavailableStatefulSet", ((1, 35), (1, 35, 4), (1, 37))
)
# Suspending a Job clears its start time.
MUTABLE_SUSPENDED_JOBS: Final = Gate("MutableSchedulingDirectivesForSuspendedJobs", ((1, 36),))

# A snapshot keeps the values of these gates, and of no others.
GATES: Final = (
    POD_LEVEL_RESOURCES,
    HPA_CONFIGURABLE_TOLERANCE,
    MAX_UNAVAILABLE_STATEFUL_SET,
    MUTABLE_SUSPENDED_JOBS,
)
