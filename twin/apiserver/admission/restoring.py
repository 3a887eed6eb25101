"""Rebuilds from the model as much of an object as a policy can rely on.

Upstream: pkg/apis/core/v1/defaults.go, pkg/registry/apps/deployment/storage/storage.go.
"""

from typing import Any, Final, TypeAlias

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from twin.apiserver.admission.questions import Request
from twin.model.meta import Object
from twin.model.podspec import Container, PodObject, PodSpec, PodTemplateSpec
from twin.model.template import Template
from twin.model.workloads import template_of

Json: TypeAlias = dict[str, Any]

# The fields that come back just as the API server has them. An expression that reads another
# cannot be evaluated from the model.
_KEPT: Final = frozenset({
    "apiVersion", "kind", "metadata", "name", "namespace", "labels", "spec", "template",
    "jobTemplate", "replicas", "unschedulable", "containers", "initContainers",
    "ephemeralContainers", "image", "imagePullPolicy", "resources", "requests", "limits", "ports",
    "containerPort", "hostPort", "startupProbe", "livenessProbe", "readinessProbe", "hostNetwork",
    "nodeSelector", "tolerations", "key", "effect", "priority", "priorityClassName",
    "runtimeClassName", "schedulerName", "restartPolicy", "terminationGracePeriodSeconds",
    "operation", "resource", "subResource", "group", "version", "dryRun", "oldObject",
    "namespaceObject", "authorizer", "userInfo", "username", "groups",
})  # fmt: skip
# These need the excerpts and the fingerprints of a controller's template too.
_EXCERPTED: Final = frozenset({
    "serviceAccountName", "hostPID", "hostIPC", "securityContext", "privileged", "runAsNonRoot",
    "runAsUser", "allowPrivilegeEscalation", "capabilities", "add", "drop", "volumes", "hostPath",
})  # fmt: skip


def fields_at_hand(request: Request, *, rebuilt: bool) -> frozenset[str]:
    """`rebuilt` says that the workload's template was taken from a pod."""
    item = request.new or request.old
    if isinstance(item, PodTemplateSpec):
        source = item if request.controller else None
    else:
        source = template_of(item)
    return _KEPT | _EXCERPTED if source and source.spec.excerpt and not rebuilt else _KEPT


def restored_pod(request: Request, template: Template) -> Json:
    assert isinstance(request.new, PodTemplateSpec)
    name = f"{request.ref.rpartition('/')[2]}-0"
    metadata = _plain({"name": name, "namespace": template.namespace, "labels": template.labels})
    spec: Json = {"serviceAccountName": "default", "priority": 0}
    spec |= _pod_spec(template.spec, request.new.spec)
    # The ServiceAccount plugin adds the token's volume, which the model leaves out.
    spec["volumes"] = [*spec.get("volumes", ()), {"name": "kube-api-access", "projected": {}}]
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def restored_write(request: Request) -> tuple[Json | None, Json | None]:
    """Return the object and the one that it replaces."""
    assert not isinstance(request.new, PodTemplateSpec)
    subresource = request.resource.partition("/")[2]
    if not subresource:
        return _restored(request.new), _restored(request.old)
    metadata = {"name": request.name, "namespace": request.namespace}

    def part(item: Object | None) -> Json:
        replicas = getattr(getattr(item, "spec", None), "replicas", None)
        spec = {"replicas": replicas} if replicas else {}
        return {"kind": subresource.capitalize(), "metadata": metadata, "spec": spec}

    return part(request.new), part(request.old) if request.old else None


def _restored(item: Object | None) -> Json | None:
    if item is None:
        return None
    raw: Json = _plain(item) | {"apiVersion": item.served_at}
    if (replicas := getattr(getattr(item, "spec", None), "replicas", None)) is not None:
        raw["spec"]["replicas"] = replicas
    if isinstance(item, PodObject):
        raw["spec"] = _pod_spec(item.spec, item.spec)
    elif source := template_of(item):
        holder = raw["spec"]["jobTemplate"]["spec"] if "jobTemplate" in raw["spec"] else raw["spec"]
        holder["template"]["spec"] = _pod_spec(source.spec, source.spec)
    return raw


def _pod_spec(spec: PodSpec, source: PodSpec) -> Json:
    raw: Json = {
        "restartPolicy": spec.restart_policy,
        "schedulerName": spec.scheduler_name,
        "terminationGracePeriodSeconds": spec.termination_grace_period_seconds,
        "securityContext": {},
    }
    raw |= _plain(replace(spec, excerpt=None)) | _plain(spec.excerpt or {})
    if spec.excerpt and spec.excerpt.volumes:
        raw["volumes"] = [{"name": v.name, v.source: {}} for v in spec.excerpt.volumes]
    lost = {each.name: each.lost for each in source.all_containers}
    for key, each in (("initContainers", spec.init_containers), ("containers", spec.containers)):
        if each:
            raw[key] = [_container(c, lost.get(c.name, {})) for c in each]
    return raw


def _container(container: Container, lost: dict[str, str]) -> Json:
    raw: Json = _plain(container)
    amounts = raw.get("resources", {}).items()
    raw["resources"] = {side: {k: str(v) for k, v in each.items()} for side, each in amounts}
    context = _plain(container.excerpt.security_context)
    # An excerpt does not tell `false` from unset, but a field that was set has a fingerprint.
    if "securityContext.privileged" in lost:
        context.setdefault("privileged", False)
    if context or any(path.startswith("securityContext.") for path in lost):
        raw["securityContext"] = context
    return raw


def _plain(value: Struct | Json) -> Any:
    """Return it as JSON has it, without the empty fields that Go leaves out."""
    raw = msgspec.json.decode(msgspec.json.encode(value))
    return {key: inner for key, inner in raw.items() if inner not in ("", [], {})}
