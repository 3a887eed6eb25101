"""Checks the values of a newly decoded object, and puts them in canonical form.

The frozen objects are changed in place, which is safe because nothing else refers to them yet.
"""

from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import Final

from msgspec.structs import force_setattr

from twin.drivers.inputs.snapshot.fields import NULL_TEXT, FieldError
from twin.drivers.inputs.snapshot.karpenter import normalize_claim_spec, normalize_pool
from twin.drivers.inputs.snapshot.redacting import TEMPLATE_PATHS
from twin.engine.limits import MAX_REPLICAS
from twin.errors import InputError
from twin.model import policy, storage, workloads
from twin.model.admission_policy import (
    MatchResources,
    ResourceRule,
    ValidatingAdmissionPolicy,
    ValidatingAdmissionPolicyBinding,
)
from twin.model.argo import Rollout
from twin.model.autoscaling import HorizontalPodAutoscaler
from twin.model.karpenter import NodeClaim, NodePool
from twin.model.meta import KEPT_ANNOTATIONS, Object, ObjectMeta
from twin.model.node import Node
from twin.model.podspec import Container, PodObject, PodSpec, Probe
from twin.model.quantity import IntOrPercent, Quantity, amount, format_amount, scaled
from twin.model.workloads import template_of
from twin.scenarios.addons import catalog
from twin.scenarios.places import Place

_PROBE_DEFAULTS: Final = {
    name: getattr(Probe(), name)
    for name in ("period_seconds", "timeout_seconds", "success_threshold", "failure_threshold")
}


def normalize(obj: Object, *, verbatim: bool = False) -> None:
    """Check and normalize an object. With `verbatim`, its template is left as it was written."""
    normalize_metadata(obj.metadata)
    if isinstance(obj, PodObject):
        normalize_pod_spec(obj.spec, ("spec",))
        if not verbatim:
            fill_pull_policies(obj.spec)
    elif template := template_of(obj):
        normalize_metadata(template.metadata)
        path = (*TEMPLATE_PATHS[obj.kind()], "spec")
        normalize_pod_spec(template.spec, path, respell=not verbatim)
    normalize_own_fields(obj, verbatim=verbatim)


def normalize_metadata(metadata: ObjectMeta) -> None:
    if annotations := metadata.annotations:
        wanted = kept_annotations()
        kept = {key: value for key, value in annotations.items() if key in wanted}
        force_setattr(metadata, "annotations", kept)


@cache
def kept_annotations() -> frozenset[str]:
    balancers = (addon.load_balancer for addon in catalog() if addon.load_balancer)
    return KEPT_ANNOTATIONS | {key for each in balancers for key in each.annotations.values()}


def normalize_pod_spec(spec: PodSpec, path: Place, *, respell: bool = False) -> None:
    """With `respell`, write quantities and defaults one way, so that `0.5` equals `500m`."""
    for index, container in enumerate(spec.init_containers):
        _normalize_container(container, (*path, "initContainers", index), respell)
    for index, container in enumerate(spec.containers):
        _normalize_container(container, (*path, "containers", index), respell)
    if respell:
        fill_pull_policies(spec)
    if spec.resources:
        _normalize_resources(spec.resources, path, respell)
    if spec.overhead:
        _normalize_amounts(spec.overhead, (*path, "overhead"), respell)
    for index, volume in enumerate(spec.volumes):
        if volume.ephemeral:
            place = (*path, "volumes", index, "ephemeral", "volumeClaimTemplate")
            _normalize_claim(volume.ephemeral.volume_claim_template, place, respell)


def normalize_own_fields(obj: Object, *, verbatim: bool = False) -> None:
    """Check and normalize everything except the metadata and the pod template."""
    match obj:
        case workloads.ReplicaSet():
            _check_count(obj.spec.replicas, ("spec", "replicas"))
        case Rollout():
            _check_rollout(obj)
        case workloads.Deployment():
            _check_count(obj.spec.replicas, ("spec", "replicas"))
            _check_strategy(obj.spec.strategy, "strategy")
        case policy.Service():
            pass
        case policy.PodDisruptionBudget():
            _check_share(obj.spec.min_available, ("spec", "minAvailable"))
            _check_share(obj.spec.max_unavailable, ("spec", "maxUnavailable"))
        case workloads.StatefulSet():
            _check_count(obj.spec.replicas, ("spec", "replicas"))
            _check_strategy(obj.spec.update_strategy, "updateStrategy")
            for index, claim in enumerate(obj.spec.volume_claim_templates):
                _normalize_claim(claim, ("spec", "volumeClaimTemplates", index), not verbatim)
        case workloads.DaemonSet():
            _check_strategy(obj.spec.update_strategy, "updateStrategy")
        case workloads.Job():
            _check_job(obj.spec, ("spec",))
        case workloads.CronJob():
            _check_job(obj.spec.job_template.spec, ("spec", "jobTemplate", "spec"))
        case NodePool():
            normalize_metadata(obj.spec.template.metadata)
            _normalize_amounts(obj.spec.limits, ("spec", "limits"), False)
            normalize_pool(obj)
        case NodeClaim():
            normalize_claim_spec(obj.spec, ("spec",))
        case _:
            _normalize_other(obj)
            for path, quantities in _quantities(obj):
                _normalize_amounts(quantities, path, False)


def _normalize_other(obj: Object) -> None:
    match obj:
        case Node() if obj.spec.provider_id:
            force_setattr(obj.spec, "provider_id", obj.spec.provider_id.partition(":")[0])
        case storage.PersistentVolumeClaim():
            _normalize_class(obj.spec)
        case HorizontalPodAutoscaler():
            _check_count(obj.spec.min_replicas, ("spec", "minReplicas"))
        case policy.ValidatingWebhookConfiguration():
            _normalize_groups(rule for webhook in obj.webhooks for rule in webhook.rules)
        case ValidatingAdmissionPolicy():
            _normalize_groups(_rules_of(obj.spec.match_constraints))
        case ValidatingAdmissionPolicyBinding():
            _normalize_groups(_rules_of(obj.spec.match_resources))


def _normalize_class(claim: storage.ClaimSpec) -> None:
    """The empty name asks for no class, and Rancher's bundles spell it as `null`."""
    if claim.storage_class_name == NULL_TEXT:
        force_setattr(claim, "storage_class_name", "")


def _normalize_groups(rules: Iterable[ResourceRule]) -> None:
    """The group of pods has the empty name, and Rancher's bundles spell it as `null`."""
    for rule in rules:
        groups = tuple("" if group == NULL_TEXT else group for group in rule.api_groups)
        force_setattr(rule, "api_groups", groups)


def _rules_of(match: MatchResources) -> tuple[ResourceRule, ...]:
    return match.resource_rules + match.exclude_resource_rules


def _quantities(obj: Object) -> Iterator[tuple[Place, dict[str, Quantity]]]:
    match obj:
        case Node():
            yield ("status", "capacity"), obj.status.capacity
            yield ("status", "allocatable"), obj.status.allocatable
        case storage.PersistentVolumeClaim():
            yield ("spec", "resources", "requests"), obj.spec.resources.requests
            yield ("spec", "resources", "limits"), obj.spec.resources.limits
        case storage.PersistentVolume():
            yield ("spec", "capacity"), obj.spec.capacity
        case storage.CSIStorageCapacity():
            yield (), _given(capacity=obj.capacity, maximumVolumeSize=obj.maximum_volume_size)
        case policy.RuntimeClass():
            yield ("overhead", "podFixed"), obj.overhead.pod_fixed
        case policy.ResourceQuota():
            yield ("spec", "hard"), obj.spec.hard
        case policy.LimitRange():
            for index, item in enumerate(obj.spec.limits):
                names = zip(item.__struct_fields__, item.__struct_encode_fields__, strict=True)
                for name, key in list(names)[1:]:  # All fields but `type` hold quantities.
                    yield ("spec", "limits", index, key), getattr(item, name)
        case HorizontalPodAutoscaler():
            yield from _autoscaler_quantities(obj)


def _autoscaler_quantities(
    obj: HorizontalPodAutoscaler,
) -> Iterator[tuple[Place, dict[str, Quantity]]]:
    for path, side, metrics in (
        (("spec", "metrics"), "target", obj.spec.metrics),
        (("status", "currentMetrics"), "current", obj.status.current_metrics),
    ):
        for index, metric in enumerate(metrics):
            if source := metric.resource or metric.container_resource:
                key = "resource" if metric.resource else "containerResource"
                value = getattr(source, side).average_value
                yield (*path, index, key, side), _given(averageValue=value)
    if behavior := obj.spec.behavior:
        for key, rules in (("scaleUp", behavior.scale_up), ("scaleDown", behavior.scale_down)):
            yield ("spec", "behavior", key), _given(tolerance=rules.tolerance)


def _given(**quantities: Quantity | None) -> dict[str, Quantity]:
    return {name: value for name, value in quantities.items() if value is not None}


def _normalize_container(container: Container, path: Place, respell: bool) -> None:
    _normalize_resources(container.resources, path, respell)
    for probe in (container.startup_probe, container.liveness_probe, container.readiness_probe):
        if probe:
            for name, default in _PROBE_DEFAULTS.items():
                if getattr(probe, name) <= 0:
                    force_setattr(probe, name, default)


def fill_pull_policies(spec: PodSpec) -> None:
    for container in spec.all_containers:
        if not container.image_pull_policy:
            force_setattr(container, "image_pull_policy", default_pull_policy(container.image))


def default_pull_policy(image: str) -> str:
    name, _, digest = image.partition("@")
    tag = name.rpartition("/")[2].partition(":")[2]
    return "Always" if tag == "latest" or (name and not (tag or digest)) else "IfNotPresent"


def _normalize_claim(claim: storage.ClaimTemplate, path: Place, respell: bool) -> None:
    normalize_metadata(claim.metadata)
    _normalize_class(claim.spec)
    _normalize_resources(claim.spec.resources, (*path, "spec"), respell)


def _normalize_resources(resources: storage.Resources, path: Place, respell: bool) -> None:
    if resources.requests:
        _normalize_amounts(resources.requests, (*path, "resources", "requests"), respell)
    if resources.limits:
        _normalize_amounts(resources.limits, (*path, "resources", "limits"), respell)


def _normalize_amounts(quantities: dict[str, Quantity], path: Place, respell: bool) -> None:
    for resource, quantity in quantities.items():
        try:
            canonical = _canonical(resource, quantity)
        except InputError as error:
            raise FieldError((*path, resource), str(error)) from None
        if respell:
            quantities[resource] = canonical


@lru_cache(maxsize=4096)
def _canonical(resource: str, quantity: Quantity) -> str:
    value = amount(resource, quantity)
    if value < 0:
        raise InputError(f'"{quantity}" is negative; write 0 or more')
    spellings = [format_amount(resource, value)]
    if spellings[0] != f"{value}m" and value == amount(resource, value):
        units = (("k", 10**3), ("M", 10**6), ("G", 10**9), ("T", 10**12))
        spellings += [f"{value // size}{unit}" for unit, size in units if not value % size]
    return min(spellings, key=len)


def _check_job(spec: workloads.JobSpec, path: Place) -> None:
    at_once = min(spec.parallelism, spec.completions or spec.parallelism)
    _check_count(at_once, (*path, "parallelism"))


def _check_count(count: int, path: Place) -> None:
    if count < 0:
        raise FieldError(path, f"{count} is negative; write 0 or more")
    if count > MAX_REPLICAS:
        raise FieldError(path, f"{count:,} is over the limit of {MAX_REPLICAS:,}; write fewer")


def _check_rollout(rollout: Rollout) -> None:
    _check_count(rollout.spec.replicas, ("spec", "replicas"))
    if canary := rollout.spec.strategy.canary:
        path: Place = ("spec", "strategy", "canary")
        _check_share(canary.max_surge, (*path, "maxSurge"))
        _check_share(canary.max_unavailable, (*path, "maxUnavailable"))
        _check_count(canary.min_pods_per_replica_set, (*path, "minPodsPerReplicaSet"))
        for index, step in enumerate(canary.steps):
            if scale := step.set_canary_scale:
                for key, count in (("replicas", scale.replicas), ("weight", scale.weight)):
                    _check_count(count or 0, (*path, "steps", index, "setCanaryScale", key))
    if blue_green := rollout.spec.strategy.blue_green:
        path = ("spec", "strategy", "blueGreen")
        _check_share(blue_green.max_unavailable, (*path, "maxUnavailable"))
        _check_count(blue_green.preview_replica_count or 0, (*path, "previewReplicaCount"))


def _check_strategy(strategy: workloads.Strategy, key: str) -> None:
    limits = strategy.rolling_update
    _check_share(limits.max_surge, ("spec", key, "rollingUpdate", "maxSurge"))
    _check_share(limits.max_unavailable, ("spec", key, "rollingUpdate", "maxUnavailable"))


def _check_share(value: IntOrPercent | None, path: Place) -> None:
    if value is None:
        return
    try:
        negative = scaled(value, 100, round_up=True) < 0
    except InputError as error:
        raise FieldError(path, str(error)) from None
    if negative:
        raise FieldError(path, f"{value} is negative; write 0 or more")
