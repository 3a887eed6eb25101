"""What changed in kube-scheduler, and in which release. Compare as `version >= features.NAME`.

Upstream: pkg/features/kube_features.go.
"""

from typing import Final

# Gate SchedulerQueueingHints: plugins choose which events retry a pod, and miss some that help.
QUEUEING_HINTS: Final = (1, 32)
# The failure message always counts the nodes that a PreFilter plugin ruled out.
PRE_FILTERED_NODES_IN_MESSAGE: Final = (1, 32)
# Gate SchedulerPopFromBackoffQ: an idle scheduler does not wait for a pod's back-off to end.
POP_FROM_BACKOFF_Q: Final = (1, 33)
# NodeResourcesBalancedAllocation does not score a pod that requests none of its resources.
BALANCE_SKIPS_BEST_EFFORT: Final = (1, 33)
# "had volume node affinity conflict" became "didn't match PersistentVolume's node affinity".
NEW_VOLUME_AFFINITY_MESSAGE: Final = (1, 33)
# Gate DynamicResourceAllocation: the DynamicResources plugin adds to every failure message.
DYNAMIC_RESOURCE_ALLOCATION: Final = (1, 34)
# Preemption skips a node whose whole allocatable is less than the pod requests.
OVERSIZED_IS_UNRESOLVABLE: Final = (1, 34)
# "untolerated taint {key: value}" became "untolerated taint(s)".
NEW_TAINT_MESSAGE: Final = (1, 34)
# The message about a ReadWriteOncePod claim that is in use was reworded.
NEW_READ_WRITE_ONCE_POD_MESSAGE: Final = (1, 34)
