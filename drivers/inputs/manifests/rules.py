"""What the API server demands of each kind, when an object is created and when it is changed."""

import re
from datetime import datetime
from operator import attrgetter
from typing import Final

from cronsim import CronSim, CronSimError
from msgspec.structs import replace

from twin.drivers.inputs.manifests.manifest import pod_spec_path
from twin.drivers.inputs.manifests.names import (
    validate_key,
    validate_label_value,
    validate_labels,
    validate_name,
    validate_range,
    validate_selector,
)
from twin.drivers.inputs.manifests.pod_rules import validate_dropped_fields, validate_pod_spec
from twin.drivers.inputs.manifests.pool_rules import validate_pool
from twin.drivers.inputs.manifests.rollout_rules import validate_rollout
from twin.drivers.inputs.manifests.structure import MissingFieldError
from twin.drivers.inputs.snapshot.fields import FieldError, FieldErrors, Json, dig, mappings
from twin.drivers.inputs.snapshot.redacting import TEMPLATE_PATHS
from twin.model import workloads as w
from twin.model.argo import Rollout
from twin.model.autoscaling import HorizontalPodAutoscaler
from twin.model.karpenter import NodePool
from twin.model.meta import Object
from twin.model.node import Node
from twin.model.podspec import NodeAffinity, PodObject, PodSpec
from twin.model.policy import PodDisruptionBudget, PriorityClass, Service
from twin.model.quantity import IntOrPercent, scaled
from twin.model.storage import PersistentVolumeClaim
from twin.model.workloads import template_of
from twin.scenarios.places import Place, indexed

_HIGHEST_USER_PRIORITY: Final = 1_000_000_000
_LONGEST_NAMES: Final = {"CronJob": 52, "Job": 63}
_UNDOTTED: Final = ("Service", "Namespace", "StatefulSet")
_CRON_MACRO: Final = re.compile(
    r"@(?:yearly|annually|monthly|weekly|daily|midnight|hourly|every \S+)"
)
# Only cronsim takes `L` (last), `#` (nth weekday), and 7 for Sunday in the last field.
_CRONSIM_ONLY: Final = re.compile(r"#|(?<!JU)L|[ -]0*7(?!\d)\S*$", re.IGNORECASE)
_IMMUTABLE: Final = {
    **dict.fromkeys(("Deployment", "ReplicaSet", "DaemonSet"), ("spec.selector",)),
    "StatefulSet": (
        "spec.selector",
        "spec.service_name",
        "spec.pod_management_policy",
        "spec.volume_claim_templates",
    ),
    "Job": (
        "spec.completion_mode",
        "spec.backoff_limit_per_index",
        "spec.pod_failure_policy",
        "spec.managed_by",
    ),
    "PersistentVolumeClaim": ("spec.access_modes", "spec.selector", "spec.volume_mode"),
    "PriorityClass": ("value", "preemption_policy"),
    "StorageClass": ("provisioner", "volume_binding_mode"),
    "CSIDriver": ("spec.attach_required",),
}
_SET_ONCE: Final = {
    "PersistentVolumeClaim": ("spec.volume_name", "spec.storage_class_name"),
    "Service": ("spec.cluster_ip",),
}


def validate_object(obj: Object) -> FieldErrors:
    kind = obj.kind()
    most = _LONGEST_NAMES.get(kind, 0)
    yield from validate_name(obj.name, ("metadata", "name"), dots=kind not in _UNDOTTED, most=most)
    if obj.namespaced:
        yield from validate_name(obj.namespace, ("metadata", "namespace"))
    yield from validate_labels(obj.metadata.labels, ("metadata", "labels"))
    borrows = isinstance(obj, Rollout) and obj.spec.workload_ref
    if not borrows and (template := template_of(obj)):
        path = TEMPLATE_PATHS[kind]
        yield from validate_labels(template.metadata.labels, (*path, "metadata", "labels"))
        yield from validate_pod_spec(template.spec, (*path, "spec"))
    match obj:
        case PodObject():
            yield from validate_pod_spec(obj.spec, ("spec",))
            if obj.spec.node_name and obj.spec.scheduling_gates:
                problem = "cannot be set while there are schedulingGates; remove one of the two"
                yield FieldError(("spec", "nodeName"), problem)
        case Rollout():
            yield from () if borrows else _validate_controller(obj)
            yield from validate_rollout(obj)
        case w.Deployment() | w.ReplicaSet() | w.StatefulSet() | w.DaemonSet():
            yield from _validate_controller(obj)
            yield from _validate_strategy(obj)
        case w.Job():
            yield from _validate_job(obj.spec, ("spec",))
        case w.CronJob():
            yield from _validate_schedule(obj.spec.schedule)
            yield from _validate_job(obj.spec.job_template.spec, ("spec", "jobTemplate", "spec"))
        case PodDisruptionBudget():
            yield from _validate_budget(obj)
        case Service():
            yield from _validate_service(obj)
        case HorizontalPodAutoscaler():
            yield from validate_range(obj.spec.min_replicas, ("spec", "minReplicas"), 1)
            least = obj.spec.min_replicas
            yield from validate_range(obj.spec.max_replicas, ("spec", "maxReplicas"), least)
        case PriorityClass() if not obj.name.startswith("system-"):
            yield from validate_range(obj.value, ("value",), -(2**31), _HIGHEST_USER_PRIORITY)
        case PersistentVolumeClaim():
            if not obj.spec.access_modes:
                yield MissingFieldError(("spec", "accessModes"), "is required; add ReadWriteOnce")
            if "storage" not in obj.spec.resources.requests:
                place = ("spec", "resources", "requests", "storage")
                yield MissingFieldError(place, "is required; add it")
        case Node():
            yield from _validate_taints(obj)
        case NodePool():
            yield from validate_pool(obj)


def validate_unmodelled(body: Json, kind: str) -> FieldErrors:
    """Check the fields of a complete manifest that the twin's model drops."""
    if kind == Rollout.kind() and dig(body, "spec", "workloadRef"):
        if dig(body, "spec", "template", "spec", "containers"):
            yield FieldError(("spec", "template"), "cannot be set with workloadRef; remove one")
    elif path := pod_spec_path(kind):
        claims = mappings(dig(body, "spec", "volumeClaimTemplates"))
        names = [str(dig(claim, "metadata", "name")) for claim in claims]
        yield from validate_dropped_fields(dig(body, *path), path, names)
    elif kind == "Service" and len(ports := mappings(dig(body, "spec", "ports"))) > 1:
        for index, port in enumerate(ports):
            if not port.get("name"):
                problem = "is required when there are several ports; add it"
                yield MissingFieldError(("spec", "ports", index, "name"), problem)


def validate_update(old: Object, new: Object) -> FieldErrors:
    """Yield an error for each immutable field that changed. The twin's API server checks pods."""
    kind = old.kind()
    fields = [*_IMMUTABLE.get(kind, ()), "metadata.name", "metadata.namespace"]
    fields += [name for name in _SET_ONCE.get(kind, ()) if attrgetter(name)(old)]
    if isinstance(old, w.Job) and isinstance(new, w.Job):
        if old.spec.completion_mode != "Indexed":
            fields.append("spec.completions")
        not_started = old.spec.suspend and old.status.start_time is None
        if not (not_started and _immutable_part(old.spec) == _immutable_part(new.spec)):
            fields.append("spec.template")
    for name in fields:
        if attrgetter(name)(old) != attrgetter(name)(new):
            spelled = re.sub("_(.)", lambda m: m[1].upper(), name).replace("Ip", "IP")
            problem = f"field is immutable; leave it as it is, or delete the {kind} first"
            yield FieldError(tuple(spelled.split(".")), problem)


def _immutable_part(spec: w.JobSpec) -> PodSpec:
    """Return a Job's pod spec without the scheduling fields, which may change until it starts."""
    pod = spec.template.spec.without_excerpts()
    return replace(
        pod,
        affinity=replace(pod.affinity, node_affinity=NodeAffinity()),
        node_selector={},
        tolerations=(),
        scheduling_gates=(),
        lost={path: digest for path, digest in pod.lost.items() if "annotations" not in path},
    )


def _validate_controller(
    obj: w.Deployment | w.ReplicaSet | w.StatefulSet | w.DaemonSet,
) -> FieldErrors:
    spec, pod = obj.spec, ("spec", "template", "spec")
    yield from validate_selector(spec.selector, ("spec", "selector"))
    if spec.selector.empty:
        yield FieldError(("spec", "selector"), "is required; give it the template's labels")
    elif not spec.selector.matches(spec.template.metadata.labels):
        problem = f"do not match spec.selector ({spec.selector}); make the two agree"
        yield FieldError(("spec", "template", "metadata", "labels"), problem)
    if spec.template.spec.restart_policy != "Always":
        problem = f'must be "Always" in a {obj.kind()}; remove it, or use a Job'
        yield FieldError((*pod, "restartPolicy"), problem)
    if spec.template.spec.active_deadline_seconds is not None:
        problem = f"is not allowed in a {obj.kind()}; remove it"
        yield FieldError((*pod, "activeDeadlineSeconds"), problem)
    yield from validate_range(spec.min_ready_seconds, ("spec", "minReadySeconds"), 0)


def _validate_strategy(
    obj: w.Deployment | w.ReplicaSet | w.StatefulSet | w.DaemonSet,
) -> FieldErrors:
    if isinstance(obj, w.ReplicaSet):
        return
    if isinstance(obj, w.Deployment):
        strategy, path = obj.spec.strategy, ("spec", "strategy", "rollingUpdate")
        if obj.spec.progress_deadline_seconds <= obj.spec.min_ready_seconds:
            problem = "must be greater than minReadySeconds; raise it"
            yield FieldError(("spec", "progressDeadlineSeconds"), problem)
    else:
        strategy, path = obj.spec.update_strategy, ("spec", "updateStrategy", "rollingUpdate")
    limits = strategy.rolling_update
    if strategy.type != "RollingUpdate":
        if limits != w.RollingUpdate() and not isinstance(obj, w.DaemonSet):
            yield FieldError(path, f"is not allowed with {strategy.type}; set it to null")
        return
    yield from validate_range(limits.partition, (*path, "partition"), 0)
    yield from _validate_percent(limits.max_unavailable, (*path, "maxUnavailable"))
    surges = _is_positive(limits.max_surge, default=isinstance(obj, w.Deployment))
    dips = _is_positive(limits.max_unavailable, default=True)
    if not (surges or dips):
        yield FieldError((*path, "maxUnavailable"), "cannot be 0 when maxSurge is 0; raise one")
    elif surges and dips and isinstance(obj, w.DaemonSet):
        yield FieldError((*path, "maxSurge"), "needs maxUnavailable: 0; set one of them to 0")


def _is_positive(value: IntOrPercent | None, *, default: bool) -> bool:
    return default if value is None else scaled(value, 100, round_up=True) > 0


def _validate_percent(value: IntOrPercent | None, path: Place) -> FieldErrors:
    if isinstance(value, str) and scaled(value, 100, round_up=True) > 100:
        yield FieldError(path, f"{value} is over 100%; write 100% or less")


def _validate_job(spec: w.JobSpec, path: Place) -> FieldErrors:
    policy, here = spec.template.spec.restart_policy, (*path, "template", "spec", "restartPolicy")
    if policy == "Always":
        problem = '"Always", the default, is not allowed in a Job; use "OnFailure" or "Never"'
        yield FieldError(here, problem)
    elif spec.pod_failure_policy and policy != "Never":
        yield FieldError(here, 'must be "Never" with podFailurePolicy; change it')
    yield from validate_range(spec.completions, (*path, "completions"), 0)
    yield from validate_range(spec.backoff_limit, (*path, "backoffLimit"), 0)
    yield from validate_range(spec.active_deadline_seconds, (*path, "activeDeadlineSeconds"), 0)
    if spec.completion_mode == "Indexed" and spec.completions is None:
        yield FieldError((*path, "completions"), "is required in an Indexed Job; add it")
    if spec.completion_mode != "Indexed" and spec.backoff_limit_per_index is not None:
        yield FieldError((*path, "backoffLimitPerIndex"), "needs completionMode: Indexed; add that")


def _validate_schedule(schedule: str) -> FieldErrors:
    fields = schedule.split()
    terms = ((index, term) for index, text in enumerate(fields) for term in text.split(",") if term)
    is_cron = len(fields) == 5 and all(_is_cron_term(index, term) for index, term in terms)
    if not (is_cron or _CRON_MACRO.fullmatch(schedule)):
        fix = 'write minute, hour, day, month and weekday, as "30 2 * * 1-5"'
        yield FieldError(("spec", "schedule"), f'"{schedule}" is not a schedule; {fix}')


def _is_cron_term(index: int, term: str) -> bool:
    """Terms are checked singly, because the API server accepts 30 February and cronsim does not."""
    # The API server reads `?` as `*`, and ignores the end of a range that starts with either.
    term = re.sub(r"^[*?](-[^/]*)?", "*", term)
    alone = " ".join(term if position == index else "*" for position in range(5))
    try:
        CronSim(alone, datetime.min)
    except (CronSimError, ValueError):
        return False
    return not _CRONSIM_ONLY.search(alone)


def _validate_service(service: Service) -> FieldErrors:
    spec = service.spec
    yield from validate_labels(spec.selector, ("spec", "selector"))
    if spec.selector and not spec.ports and not service.headless:
        yield MissingFieldError(("spec", "ports"), "is required; add a port")
    for index, port in enumerate(spec.ports):
        yield from validate_range(port.port, ("spec", "ports", index, "port"), 1, 65535)
        if port in spec.ports[:index]:
            yield FieldError(("spec", "ports", index), f"{port.port} is listed twice; remove one")


def _validate_budget(budget: PodDisruptionBudget) -> FieldErrors:
    spec = budget.spec
    if spec.min_available is not None and spec.max_unavailable is not None:
        problem = "has both minAvailable and maxUnavailable; remove one, or set it to null"
        yield FieldError(("spec",), problem)
    yield from _validate_percent(spec.min_available, ("spec", "minAvailable"))
    yield from _validate_percent(spec.max_unavailable, ("spec", "maxUnavailable"))
    yield from validate_selector(spec.selector, ("spec", "selector"))


def _validate_taints(node: Node) -> FieldErrors:
    seen = set()
    for here, taint in indexed(node.spec.taints, "spec", "taints"):
        yield from validate_key(taint.key, (*here, "key"))
        yield from validate_label_value(taint.value, (*here, "value"))
        if str(taint) in seen:
            yield FieldError(here, f"{taint} is listed twice; remove one")
        seen.add(str(taint))
