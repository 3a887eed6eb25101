"""What follows when a pod fits nowhere: the search for victims, and the scheduler's message.

Upstream: pkg/scheduler/framework/types.go, pkg/scheduler/framework/runtime/framework.go.
"""

from collections import Counter
from typing import Final

from twin.derived import cached
from twin.scheduler import features
from twin.scheduler.cause import cause_of
from twin.scheduler.filtering import Filtering
from twin.scheduler.plugin import Filter
from twin.scheduler.plugins.node_affinity import REASON_PINNED
from twin.scheduler.preemption import Preemption, preempt

NO_NODES: Final = "no nodes available to schedule pods"


class FitError:
    """Why a pod is unschedulable. It is valid only until the cluster changes."""

    def __init__(self, filtering: Filtering) -> None:
        self.filtering = filtering
        limits = filtering.profile.preemption
        self.preemption = preempt(filtering, limits) if limits else Preemption()
        self.message = self._message()
        # The plugins that rejected the pod. Only their queueing hints can retry it.
        failed = [*(status.plugin for status in filtering.statuses), *self.preemption.plugins]
        self.plugins: list[Filter] = list({plugin.name: plugin for plugin in failed}.values())

    @cached
    def cause(self) -> str:
        return cause_of(self.filtering, self.preemption)

    def _message(self) -> str:
        """Upstream: FitError.Error, frameworkImpl.RunPostFilterPlugins."""
        filtering, preemption = self.filtering, self.preemption
        cluster, profile = filtering.cluster, filtering.profile
        total = cluster.nodes.count
        if not total:
            return NO_NODES
        counts = filtering.counts()
        if cluster.version < features.PRE_FILTERED_NODES_IN_MESSAGE and len(counts) > 1:
            del counts[REASON_PINNED]
        message = _unavailable(total, counts, filtering.pre_filter_message)
        if preemption.candidate:
            return message
        notes = []
        if profile.dynamic_resources and cluster.version >= features.DYNAMIC_RESOURCE_ALLOCATION:
            if filtering.pre_filter_message:
                # DynamicResources' PreFilter never ran, so its PostFilter finds no cycle state.
                return f"{message} not found"
            notes.append("no new claims to deallocate")
        if profile.preemption:
            outcome = preemption.ineligible or _unavailable(total, preemption.reasons)
            notes.append(f"preemption: {outcome}")
        return f"{message} {', '.join(notes)}".rstrip()


def _unavailable(total: int, counts: Counter[str], pre_filter_message: str = "") -> str:
    """Upstream sorts the finished strings, so 10 comes before 2."""
    reasons = sorted(f"{count} {reason}" for reason, count in counts.items() if count)
    return f"0/{total} nodes are available: {pre_filter_message or ', '.join(reasons)}."
