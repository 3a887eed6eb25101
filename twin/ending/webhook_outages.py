"""Doubts a run in which a dead webhook would refuse writes that the twin never makes."""

from collections.abc import Mapping
from typing import Final, TypeAlias

from twin.apiserver.admission.webhooks import Attributes
from twin.model.pod import Pod
from twin.model.workloads import DaemonSet, StatefulSet
from twin.run import Doubt
from twin.world import World

_Revised: TypeAlias = StatefulSet | DaemonSet
_LEASES: Final = "coordination.k8s.io"
# These writes go on all the time.
_CONSTANT: Final = {
    "the nodes' heartbeats": Attributes("UPDATE", "leases", "kube-node-lease", {}, _LEASES),
    "the controllers' leader leases": Attributes("UPDATE", "leases", "kube-system", {}, _LEASES),
    "the nodes' status": Attributes("UPDATE", "nodes/status", "", {}),
}


class WebhookOutages:
    def __init__(self, world: World) -> None:
        self._world, self._webhooks = world, world.api.admission.webhooks
        requests = (*_CONSTANT.values(), *_on_readiness("any", {}).values())
        self._backends = {h.service_key for each in requests for h in self._webhooks.covering(each)}
        if self._backends:
            world.store.pods.watch(self._pod_changed)
        world.store.table(StatefulSet).watch(self._revised)
        world.store.table(DaemonSet).watch(self._revised)

    def _revised(self, old: _Revised | None, new: _Revised | None) -> None:
        if new and (old is None or old.spec.template != new.spec.template):
            labels = new.spec.template.metadata.labels
            request = Attributes("CREATE", "controllerrevisions", new.namespace, labels, "apps")
            self._doubt({"its revisions": request}, new.ref)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old is None:
            return
        if new and old.ready != new.ready:
            self._doubt(_on_readiness(new.namespace, new.labels), new.workload)
        if any(each.key in self._backends for each in self._world.store.services_of(old.template)):
            self._doubt(_CONSTANT, None)

    def _doubt(self, writes: Mapping[str, Attributes], workload: str | None) -> None:
        for what, request in writes.items():
            if hook := self._webhooks.unreachable(request, workload):
                summary = f"webhook {hook.name} is down, and would refuse updates of {what} too"
                summary = f"is in doubt: {summary}" if workload else summary
                remedy = f"leave {request.resource} out of its rules, or set failurePolicy: Ignore"
                self._world.history.doubt(Doubt("blind-spot", workload, summary, remedy))


def _on_readiness(namespace: str, labels: dict[str, str]) -> dict[str, Attributes]:
    """Return the writes that follow when a pod turns Ready or unready."""
    return {
        "its pods' status": Attributes("UPDATE", "pods/status", namespace, labels),
        "its endpoints": Attributes("UPDATE", "endpointslices", namespace, {}, "discovery.k8s.io"),
    }
