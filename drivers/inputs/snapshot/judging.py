"""Asks the ValidatingAdmissionPolicies about objects while their private fields are at hand."""

from collections.abc import Callable
from typing import Any, Final

from twin.apiserver.admission.policies import BARE, params_key
from twin.apiserver.admission.questions import Request, write_request
from twin.apiserver.admission.validating import Bound, bound_policies
from twin.drivers.inputs.snapshot.fields import Json, dig
from twin.drivers.inputs.snapshot.next_pods import (
    NextPod,
    fill_spec_defaults,
    next_pods,
    with_pod_defaults,
)
from twin.drivers.inputs.snapshot.originals import Originals, as_json
from twin.drivers.inputs.snapshot.redacting import TEMPLATE_PATHS
from twin.engine.addon import owners_of
from twin.engine.store import Store
from twin.model.admission_policy import Answer, Outcome, ValidatingAdmissionPolicyBinding
from twin.model.configuration import ConfigMap, Secret
from twin.model.meta import Object, ObjectMeta
from twin.model.policy import LimitRange
from twin.model.snapshot import KINDS, Snapshot
from twin.refs import group_of
from twin.scenarios.addons import catalog
from twin.start.absence import is_absent
from twin.start.base import Base

# Admission plugins set these in a pod, so its template does not show them.
_SET_BY_PLUGINS: Final = frozenset(
    {"priority", "priorityClassName", "preemptionPolicy", "overhead", "tolerations", "projected"}
)
# The API server sets these in a controller, so its manifest may not show them.
_SET_BY_SERVER: Final = frozenset({
    "status", "uid", "generation", "creationTimestamp", "strategy", "updateStrategy",
    "revisionHistoryLimit", "progressDeadlineSeconds", "podManagementPolicy", "parallelism",
    "completions", "backoffLimit", "completionMode", "suspend", "concurrencyPolicy",
    "successfulJobsHistoryLimit", "failedJobsHistoryLimit", "persistentVolumeClaimRetentionPolicy",
})  # fmt: skip


def judge_cluster(snapshot: Snapshot, originals: Originals) -> dict[str, Answer]:
    """Return the answers for each workload's next pod, and for a write to each controller."""
    base = Base(snapshot, owners_of(catalog()))
    seen = base.saw(ValidatingAdmissionPolicyBinding.kind())
    judge = Judge(base.store, bound_policies(base.store, bindings_seen=seen), originals, base)
    if judge.covers_any("pods"):
        for pod in next_pods(base, originals):
            judge.pod(pod)
    for kind in TEMPLATE_PATHS:
        if judge.covers_any(KINDS[kind].plural):
            for item in snapshot.objects.get(kind, ()):
                if raw := originals.of(item):
                    judge.controller(item, raw, stored=bool(item.metadata.uid))
    return judge.answers


class Judge:
    def __init__(
        self, store: Store, bound: list[Bound], originals: Originals, base: Base | None = None
    ) -> None:
        """Without a `base`, params are unknown: a snapshot does not keep their values."""
        self._store, self._bound, self._originals, self._base = store, bound, originals, base
        self._params: dict[tuple[Bound, str], list[Json] | None] = {}
        self.answers: dict[str, Answer] = {}

    def covers_any(self, resource: str) -> bool:
        rules = (r for b in self._bound for r in b.policy.spec.match_constraints.resource_rules)
        return any(not {resource, "*", "*/*"}.isdisjoint(rule.resources) for rule in rules)

    def pod(self, pod: NextPod) -> None:
        if pod.sibling:
            self._ask(pod.request, {"object": pod.sibling, "oldObject": None}, frozenset())
        elif pod.submitted:
            limited = self._store.table(LimitRange).in_namespace(pod.request.namespace)
            unknown = _SET_BY_PLUGINS | {"resources"} if limited else _SET_BY_PLUGINS
            known = {"object": with_pod_defaults(pod.submitted), "oldObject": None}
            self._ask(pod.request, known, unknown | {"status"}, BARE)

    def controller(self, item: Object, raw: Json, *, stored: bool) -> None:
        """Ask about writing it as it is. If it is a manifest, what it replaces is unknown."""
        if stored:
            same = {"object": raw, "oldObject": raw}
            self._ask(write_request("UPDATE", item, item), same, frozenset())
            self._ask(write_request("DELETE", None, item), same | {"object": None}, frozenset())
            return
        raw = as_json(raw)
        fill_spec_defaults(dig(raw, *TEMPLATE_PATHS[item.kind()], "spec") or {})
        if (replicas := getattr(getattr(item, "spec", None), "replicas", None)) is not None:
            raw["spec"]["replicas"] = replicas
        unknown = _SET_BY_SERVER
        self._ask(write_request("CREATE", item, None), {"object": raw, "oldObject": None}, unknown)
        self._ask(write_request("UPDATE", item, None), {"object": raw}, unknown)

    def _ask(
        self, request: Request, known: dict[str, Any], unknown: frozenset[str], suffix: str = ""
    ) -> None:
        covering = [bound for bound in self._bound if bound.covers(request, self._store)]
        if not covering:
            return
        if namespace := self._originals.of(self._store.namespaces.get(request.namespace)):
            namespace["metadata"]["labels"] = self._store.namespace_labels(request.namespace)
            known = known | {"namespaceObject": namespace}
        for bound in covering:
            outcome = self._judge(bound, request, known, unknown.isdisjoint)
            key = bound.key(request, self._store) + suffix
            # Templates that differ in nothing that the policy reads may still get other sidecars.
            if key not in self.answers or self.answers[key].outcome == "allowed":
                self.answers[key] = Answer(outcome)

    def _judge(
        self,
        bound: Bound,
        request: Request,
        known: dict[str, Any],
        at_hand: Callable[[frozenset[str]], bool],
    ) -> Outcome:
        ref = bound.binding.spec.param_ref
        if not (bound.param_kind and ref):
            return bound.judge(request, known, at_hand)
        if (bound, request.namespace) not in self._params:
            self._params[bound, request.namespace] = self._find_params(bound, request.namespace)
        params = self._params[bound, request.namespace]
        if params is None:
            return "unknown"
        if not params:
            strict = bound.policy.spec.failure_policy != "Ignore"
            return "refused" if strict and ref.parameter_not_found_action != "Allow" else "allowed"
        self.answers[params_key(bound, request.namespace)] = Answer("allowed")
        outcomes = {bound.judge(request, known | {"params": each}, at_hand) for each in params}
        worst_first: tuple[Outcome, ...] = ("refused", "unknown", "allowed")
        return next(outcome for outcome in worst_first if outcome in outcomes)

    def _find_params(self, bound: Bound, namespace: str) -> list[Json] | None:
        """Return the binding's params, or None if the snapshot cannot tell."""
        kind, ref, base = bound.param_kind, bound.binding.spec.param_ref, self._base
        if not (kind and ref and base):
            return None
        namespace, group = ref.namespace or namespace, group_of(kind.api_version)

        def chosen(meta: ObjectMeta) -> bool:
            named = ref.selector.matches(meta.labels) if ref.selector else meta.name == ref.name
            return named and meta.namespace in ("", namespace)

        cls = KINDS.get(kind.kind)
        if cls is None or group_of(cls.served_at) != group:
            alike = [
                (custom, raw)
                for custom, raw in self._originals.custom
                if (custom.kind, group_of(custom.api_version)) == (kind.kind, group)
            ]
            found = [as_json(raw) for custom, raw in alike if chosen(custom.metadata)]
            listed = (kind.api_version, kind.kind) in self._originals.listed
            return found or ([] if listed else None)
        items = [item for item in base.snapshot.objects.get(kind.kind, ()) if chosen(item.metadata)]
        if items:
            whole = [raw for item in items if (raw := self._originals.of(item))]
            return whole if len(whole) == len(items) else None
        if cls in (ConfigMap, Secret):
            return [] if is_absent(base, base.store, cls, namespace, ref.name) else None
        return [] if kind.kind in base.snapshot.collected else None
