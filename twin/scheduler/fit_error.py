"""What follows when a pod fits nowhere: the search for victims, and the scheduler's message."""

from collections import Counter
from functools import cached_property
from typing import Final

from twin.scheduler import features
from twin.scheduler.cause import cause_of
from twin.scheduler.filtering import Filtering
from twin.scheduler.plugin import Filter
from twin.scheduler.plugins.node_affinity import REASON_PINNED
from twin.scheduler.preemption import Preemption, preempt

NO_NODES: Final = "no nodes available to schedule pods"


class FitError:
    """Valid until the cluster changes."""

    def __init__(self, filtering: Filtering) -> None:
        self.filtering = filtering
        limits = filtering.profile.preemption
        self.preemption = preempt(filtering, limits) if limits else Preemption()
        self.message = self._message()
        # Only a change that one of these cares about can help.
        blamed = [*(blame.plugin for blame in filtering.blames), *self.preemption.plugins]
        self.plugins: list[Filter] = list({plugin.name: plugin for plugin in blamed}.values())

    @cached_property
    def cause(self) -> str:
        return cause_of(self.filtering, self.preemption)

    def _message(self) -> str:
        filtering, preemption = self.filtering, self.preemption
        cluster, profile = filtering.cluster, filtering.profile
        total = cluster.nodes.count
        if not total:
            return NO_NODES
        counts = filtering.counts()
        if cluster.version < features.PRE_FILTERED_NODES_IN_MESSAGE and len(counts) > 1:
            del counts[REASON_PINNED]
        message = _tally(total, filtering.veto or _listed(counts))
        if preemption.candidate:
            return message
        notes = []
        if profile.dynamic_resources and cluster.version >= features.DYNAMIC_RESOURCE_ALLOCATION:
            if filtering.veto:
                # The veto came before DynamicResources had its turn, so it finds no state.
                return f"{message} not found"
            notes.append("no new claims to deallocate")
        if profile.preemption:
            outcome = preemption.ineligible or _tally(total, _listed(preemption.reasons))
            notes.append(f"preemption: {outcome}")
        return f"{message} {', '.join(notes)}".rstrip()


def _tally(total: int, reasons: str) -> str:
    return f"0/{total} nodes are available: {reasons}."


def _listed(counts: Counter[str]) -> str:
    """Upstream sorts the finished strings, so 10 comes before 2."""
    return ", ".join(sorted(f"{count} {reason}" for reason, count in counts.items() if count))
