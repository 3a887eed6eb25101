"""Refuses pods and claims that break a LimitRange or exceed a ResourceQuota.

Upstream: plugin/pkg/admission/limitranger/admission.go, pkg/quota/v1/evaluator/core/pods.go,
pkg/quota/v1/evaluator/core/persistent_volume_claims.go,
k8s.io/apiserver/pkg/admission/plugin/resourcequota/controller.go.
"""

from collections import Counter
from collections.abc import Iterable, Iterator

from twin.apiserver.volume_binding import class_of, requested_bytes
from twin.engine.spans import NEVER_MS
from twin.engine.store import Store
from twin.errors import RefusedError
from twin.model.pod import Pod
from twin.model.policy import LimitRangeItem, ResourceQuota, ScopeRequirement
from twin.model.quantity import CPU, MEMORY, amount, amounts, format_amount
from twin.model.storage import PersistentVolumeClaim
from twin.model.template import Template


def check_limit_ranges(template: Template, ranges: Iterable[LimitRangeItem]) -> None:
    """Upstream: PodValidateLimitFunc."""
    containers = [
        (amounts(c.resources.requests), amounts(c.resources.limits))
        for c in template.spec.all_containers
    ]
    for item in ranges:
        whole = [(template.requests, template.limits)]
        for requests, limits in {"Container": containers, "Pod": whole}.get(item.type, []):
            for problem in _out_of_range(item, requests, limits):
                raise RefusedError(problem)


def _out_of_range(
    item: LimitRangeItem, requests: dict[str, int], limits: dict[str, int]
) -> Iterator[str]:
    """Upstream: minConstraint, maxConstraint, limitRequestRatioConstraint."""
    for name, request in requests.items():
        if item.type == "Container" and request > limits.get(name, request):
            yield f"the {name} request must be less than or equal to the LimitRange's default limit"
    for name, least in item.min.items():
        if requests.get(name, 0) < amount(name, least):
            yield f"minimum {name} usage per {item.type} is {least}"
    for name, most in item.max.items():
        if name not in limits or max(limits[name], requests.get(name, 0)) > amount(name, most):
            yield f"maximum {name} usage per {item.type} is {most}"
    for name, ratio in item.max_limit_request_ratio.items():
        request, limit = requests.get(name, 0), limits.get(name, 0)
        if not (request and limit) or limit * 1000 > request * amount(CPU, ratio):
            yield f"{name} max limit to request ratio per {item.type} is {ratio}"


class PodQuotas:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._quotas = store.table(ResourceQuota)
        # For each namespace that was checked, no less than its pods use of each name in a quota.
        # With that, only a pod near a limit costs a pass over the namespace.
        self._at_most: dict[str, dict[str, int]] = {}

    def check(self, template: Template, now_ms: int) -> None:
        """Upstream: CheckRequest."""
        namespace = template.namespace
        for quota in self._quotas.in_namespace(namespace):
            if not _in_scope(quota, template):
                continue
            hard = amounts(quota.spec.hard)
            if missing := _unspecified(template, hard):
                raise RefusedError(f"failed quota: {quota.name}: must specify {','.join(missing)}")
            asked = {name: value for name in hard if (value := _usage(template, name))}
            if any(self._bound(namespace, name) + asked[name] > hard[name] for name in asked):
                charged = [pod for pod in self._pods(namespace) if _in_scope(quota, pod.template)]
                used = {name: sum(_charge(p, name, now_ms) for p in charged) for name in asked}
                _refuse_excess(quota, asked, used)

    def _pods(self, namespace: str) -> Iterator[Pod]:
        for template in self._store.templates.in_namespace(namespace):
            yield from self._store.pods.made_from(template)

    def _bound(self, namespace: str, name: str) -> int:
        """Count the pods of every scope, and those whose deletion is overdue."""
        known = self._at_most.setdefault(namespace, {})
        if name not in known:
            self._store.pods.watch(self._pod_changed)
            known[name] = sum(_charge(pod, name) for pod in self._pods(namespace))
        return known[name]

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old and new and old.template is new.template and old.phase == new.phase:
            return
        for pod, sign in ((old, -1), (new, 1)):
            if pod and (known := self._at_most.get(pod.namespace)):
                for name in known:
                    known[name] += sign * _charge(pod, name)


def check_claim_quotas(claim: PersistentVolumeClaim, store: Store) -> None:
    """Upstream: pvcEvaluator.Usage."""

    def usage(each: PersistentVolumeClaim) -> Counter[str]:
        own = {"persistentvolumeclaims": 1, "requests.storage": requested_bytes(each)}
        if storage_class := class_of(store, each):
            prefix = f"{storage_class.name}.storageclass.storage.k8s.io/"
            own |= {prefix + name: value for name, value in own.items()}
        return Counter({**own, "count/persistentvolumeclaims": 1})

    for quota in store.table(ResourceQuota).in_namespace(claim.namespace):
        if asked := {name: n for name, n in usage(claim).items() if name in quota.spec.hard}:
            others = map(usage, store.claims.in_namespace(claim.namespace))
            _refuse_excess(quota, asked, sum(others, Counter[str]()))


def _refuse_excess(quota: ResourceQuota, asked: dict[str, int], used: dict[str, int]) -> None:
    hard = amounts(quota.spec.hard)
    if over := [name for name in sorted(asked) if used[name] + asked[name] > hard[name]]:
        requested, taken, limited = (
            ",".join(f"{name}={format_amount(name, values[name])}" for name in over)
            for values in (asked, used, hard)
        )
        raise RefusedError(
            f"exceeded quota: {quota.name}, requested: {requested}, used: {taken}, "
            f"limited: {limited}"
        )


def _charge(pod: Pod, name: str, now_ms: int = -NEVER_MS) -> int:
    """Return what the pod counts for at that time. Upstream: QuotaV1Pod."""
    # Upstream adds the grace period to deletionTimestamp, which already includes it once.
    overdue = pod.deleted_ms is not None and now_ms > pod.deleted_ms + 2 * pod.grace_ms
    return 0 if (pod.terminal or overdue) and name != "count/pods" else _usage(pod.template, name)


def _usage(template: Template, name: str) -> int:
    """Upstream: podComputeUsageHelper."""
    if name in ("pods", "count/pods"):
        return 1
    if name.startswith("limits."):
        return template.limits.get(name.removeprefix("limits."), 0)
    return template.requests.get(name.removeprefix("requests."), 0)


def _unspecified(template: Template, hard: dict[str, int]) -> list[str]:
    """Return the limited resources that some container leaves unset."""
    # Upstream: podEvaluator.Constraints.
    if template.spec.resources:
        return []
    return [
        name
        for name in sorted(hard)
        if (resource := name.rpartition(".")[2]) in (CPU, MEMORY)
        and any(
            resource not in (c.resources.limits if "limits." in name else c.resources.requests)
            for c in template.spec.all_containers
        )
    ]


def _in_scope(quota: ResourceQuota, template: Template) -> bool:
    scopes = (
        *map(ScopeRequirement, quota.spec.scopes),
        *quota.spec.scope_selector.match_expressions,
    )
    return all(_matches(scope, template) for scope in scopes)


def _matches(scope: ScopeRequirement, template: Template) -> bool:
    """Upstream: podMatchesScopeFunc."""
    spec = template.spec
    match scope.scope_name:
        case "Terminating" | "NotTerminating":
            return (spec.active_deadline_seconds is None) == scope.scope_name.startswith("Not")
        case "BestEffort" | "NotBestEffort":
            return template.best_effort != scope.scope_name.startswith("Not")
        case "PriorityClass" if scope.operator in ("In", "NotIn"):
            return (spec.priority_class_name in scope.values) == (scope.operator == "In")
        case "PriorityClass":
            return bool(spec.priority_class_name) == (scope.operator == "Exists")
        case "CrossNamespacePodAffinity":
            sides = (spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity)
            terms = [t for side in sides for t in side.required]
            terms += [t.pod_affinity_term for side in sides for t in side.preferred]
            return any(t.namespaces or t.namespace_selector is not None for t in terms)
    return False
