"""Doubts a run whose snapshot evidently lacks pods, or its nodes' allocatable resources."""

from twin.model.podspec import PodObject
from twin.model.quantity import PODS
from twin.refs import BATCH_KINDS, kind_of, namespace_of
from twin.run import Doubt
from twin.start.base import Base
from twin.words import listed
from twin.world import World


def doubt_missing_inputs(world: World) -> None:
    history = world.history
    if podless := world.base.derived(_without_pods):
        # If the twin could create their pods at once, the real cluster has them too.
        outcomes = ("created", "createRefused", "desired")
        first_events = {
            event.workload: event.event
            for event in reversed(history.timeline)
            if event.event in outcomes
        }
        unseen = [ref for ref in podless if first_events.get(ref) == "created"]
        if unseen and not world.config.installing:
            summary = f"the snapshot has {listed(unseen)}, but no pod of the same namespace"
            remedy = "collect the pods of every namespace, with `kubectl get pods -A`"
            history.doubt(Doubt("pods-unseen", None, summary, remedy))
    pending = any(pod.unschedulable for pod in world.store.pods.on(""))
    if pending and (blank := world.base.derived(_without_capacity)):
        summary = f"pods stay Pending, and the snapshot gives no room for any on {listed(blank)}"
        remedy = "give each node `status.allocatable` with cpu, memory and pods"
        history.doubt(Doubt("capacity-unseen", None, summary, remedy))


def _without_pods(base: Base) -> list[str]:
    """Return the workloads that want pods, in namespaces where the snapshot has none at all."""
    if PodObject.kind() in base.snapshot.collected:
        return []
    templates = base.store.templates
    return [
        ref
        for ref in base.initial.short
        if not templates.in_namespace(namespace_of(ref)) and kind_of(ref) not in BATCH_KINDS
    ]


def _without_capacity(base: Base) -> list[str]:
    return [node.name for node in base.store.nodes if node.ready and PODS not in node.allocatable]
