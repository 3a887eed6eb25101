"""The defaults that the API server fills into a new pod.

Upstream: pkg/apis/core/v1/defaults.go, pkg/registry/core/pod/strategy.go,
plugin/pkg/admission/limitranger/admission.go,
plugin/pkg/admission/defaulttolerationseconds/admission.go,
plugin/pkg/admission/runtimeclass/admission.go.
"""

from collections.abc import Iterable
from functools import lru_cache
from operator import attrgetter
from typing import Final

from msgspec.structs import replace

from twin.engine.config import Settings
from twin.model.node import NO_EXECUTE, NOT_READY, UNREACHABLE, Toleration
from twin.model.pod import CRITICAL_PRIORITY
from twin.model.podspec import Container, PodAffinity, PodAffinityTerm, PodSpec
from twin.model.policy import LimitRangeItem, RuntimeClass
from twin.model.selector import LabelSelector, Requirement
from twin.model.storage import Resources

SYSTEM_PRIORITIES: Final = {
    "system-cluster-critical": CRITICAL_PRIORITY,
    "system-node-critical": CRITICAL_PRIORITY + 1000,
}


def with_resources(spec: PodSpec, ranges: Iterable[LimitRangeItem]) -> PodSpec:
    """A missing request defaults to the limit; then LimitRanges fill what is still missing."""
    # Upstream: SetDefaults_Pod, defaultPodRequests, mergePodResourceRequirements.
    items = [item for item in ranges if item.type == "Container"]

    def filled(container: Container) -> Container:
        limits = container.resources.limits
        requests = limits | container.resources.requests
        for item in items:
            default = item.max | item.default
            limits = default | limits
            requests = item.min | default | item.default_request | requests
        ports = container.ports
        if spec.host_network:
            ports = tuple(replace(p, host_port=p.host_port or p.container_port) for p in ports)
        return replace(container, resources=Resources(requests, limits), ports=ports, lost={})

    spec = replace(
        spec,
        containers=tuple(map(filled, spec.containers)),
        init_containers=tuple(map(filled, spec.init_containers)),
    )
    if spec.resources and spec.resources.limits:
        every = (*spec.containers, *spec.init_containers)
        asked = {name for container in every for name in container.resources.requests}
        implied = {name: q for name, q in spec.resources.limits.items() if name not in asked}
        requests = implied | spec.resources.requests
        spec = replace(spec, resources=replace(spec.resources, requests=requests))
    return spec


def with_tolerations(spec: PodSpec, settings: Settings) -> PodSpec:
    """The DefaultTolerationSeconds plugin. Upstream: Plugin.Admit."""
    added = _default_tolerations(
        spec.tolerations,
        settings.default_not_ready_toleration_seconds,
        settings.default_unreachable_toleration_seconds,
    )
    return replace(spec, tolerations=spec.tolerations + added) if added else spec


@lru_cache
def _default_tolerations(own: tuple[Toleration, ...], *seconds: int) -> tuple[Toleration, ...]:
    return tuple(
        Toleration(key, "Exists", effect=NO_EXECUTE, toleration_seconds=limit)
        for key, limit in zip((NOT_READY, UNREACHABLE), seconds, strict=True)
        if not any(t.key in (key, "") and t.effect in (NO_EXECUTE, "") for t in own)
    )


def with_runtime_class(spec: PodSpec, runtime: RuntimeClass) -> PodSpec:
    """Upstream: setOverhead, setScheduling."""
    scheduling = runtime.scheduling
    added = [t for t in scheduling.tolerations if t not in spec.tolerations]
    return replace(
        spec,
        overhead=runtime.overhead.pod_fixed,
        node_selector=spec.node_selector | scheduling.node_selector,
        tolerations=(*spec.tolerations, *added),
    )


def with_label_keys(spec: PodSpec, labels: dict[str, str]) -> PodSpec:
    """Merge each `matchLabelKeys` and `mismatchLabelKeys` into its selector."""
    # Upstream: mutatePodAffinity, mutateTopologySpreadConstraints.
    if not _has_label_keys(spec):
        return spec

    def narrowed(
        selector: LabelSelector | None, same: tuple[str, ...], other: tuple[str, ...] = ()
    ) -> LabelSelector | None:
        if selector is None or not (same or other):
            return selector
        added = [Requirement(key, "In", (labels[key],)) for key in same if key in labels]
        added += [Requirement(key, "NotIn", (labels[key],)) for key in other if key in labels]
        # A template rebuilt from a pod already holds that pod's values.
        kept = [r for r in selector.match_expressions if r.key not in (*same, *other)]
        return replace(selector, match_expressions=(*kept, *added))

    def term(old: PodAffinityTerm) -> PodAffinityTerm:
        selector = narrowed(old.label_selector, old.match_label_keys, old.mismatch_label_keys)
        return replace(old, label_selector=selector)

    def terms(old: PodAffinity) -> PodAffinity:
        if not (old.required or old.preferred):
            return old
        preferred = (replace(p, pod_affinity_term=term(p.pod_affinity_term)) for p in old.preferred)
        return PodAffinity(tuple(map(term, old.required)), tuple(preferred))

    affinity = replace(
        spec.affinity,
        pod_affinity=terms(spec.affinity.pod_affinity),
        pod_anti_affinity=terms(spec.affinity.pod_anti_affinity),
    )
    constraints = tuple(
        replace(c, label_selector=narrowed(c.label_selector, c.match_label_keys))
        for c in spec.topology_spread_constraints
    )
    return replace(spec, affinity=affinity, topology_spread_constraints=constraints)


def _has_label_keys(spec: PodSpec) -> bool:
    for rules in (spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity):
        for term in (*rules.required, *map(attrgetter("pod_affinity_term"), rules.preferred)):
            if term.match_label_keys or term.mismatch_label_keys:
                return True
    return any(each.match_label_keys for each in spec.topology_spread_constraints)
