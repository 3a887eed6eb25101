"""The assumptions that a run makes about the whole cluster."""

from collections.abc import Iterator
from typing import Final

from twin.engine.versions import MODELLED, NEWEST, OLDEST, version_of
from twin.model import policy
from twin.model.autoscaling import HorizontalPodAutoscaler
from twin.model.meta import Object
from twin.start.base import Base
from twin.words import listed
from twin.world import World

_OPTIONAL_KINDS: dict[str, tuple[type[Object], ...]] = {
    "admission webhooks": (
        policy.ValidatingWebhookConfiguration,
        policy.MutatingWebhookConfiguration,
    ),
    "HorizontalPodAutoscalers": (HorizontalPodAutoscaler,),
    "ResourceQuotas": (policy.ResourceQuota,),
}
FORMAT_1: Final = (
    "The snapshot is in format 1, so what customers lose is not measured. A fresh one would add "
    "entry points, calls between services, traffic policies and what pods refer to"
)


def general_assumptions(world: World) -> Iterator[str]:
    base = world.base
    yield from base.snapshot.notes
    if base.snapshot.format_1:
        yield FORMAT_1
    yield from base.derived(_about_the_version)
    yield from base.derived(_about_other_namespaces)
    if rebuilt := base.provenance.rebuilt:
        touched = {event.workload for event in world.history.timeline if event.owner}
        names = sorted(rebuilt, key=lambda name: (name not in touched, name))
        yield f"Controllers missing from the snapshot were rebuilt from their pods: {listed(names)}"
    absent = [
        name
        for name, kinds in _OPTIONAL_KINDS.items()
        if not any(base.saw(k.kind()) or k.kind() in world.config.assume_none for k in kinds)
    ]
    if absent:
        yield f"The cluster has none of what the snapshot lacks: {', '.join(absent)}"


def _about_other_namespaces(base: Base) -> list[str]:
    """A snapshot of one namespace lacks the other pods, so the nodes look emptier than they are."""
    namespaces = {template.namespace for template in base.store.templates}
    if len(namespaces) != 1 or base.saw(policy.Namespace.kind()):
        return []
    return [f"The nodes run no pods but those of namespace {min(namespaces)}"]


def _about_the_version(base: Base) -> list[str]:
    def named(version: tuple[int, int]) -> str:
        return "v{}.{}".format(*version)

    version = version_of(base.snapshot)
    if version is None:
        return [f"The snapshot names no version, so the defaults are those of {named(MODELLED)}"]
    nearest = min(max(version, OLDEST), NEWEST)
    if version != nearest:
        return [f"Kubernetes {named(version)} behaves as {named(nearest)}, the nearest modelled"]
    return []
