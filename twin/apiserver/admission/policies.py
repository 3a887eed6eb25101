"""Holds a run's requests to the ValidatingAdmissionPolicies, and to what a dry run found.

An answer that was kept comes first, then one from the fields that the model has. A policy that
gives neither is a blind spot.

Upstream: k8s.io/apiserver/pkg/admission/plugin/policy/validating/dispatcher.go.
"""

from collections import ChainMap
from typing import Any, Final, TypeAlias

from twin.apiserver.admission.questions import Request, request_for, write_request
from twin.apiserver.admission.restoring import fields_at_hand, restored_pod, restored_write
from twin.apiserver.admission.validating import Bound, bound_policies
from twin.apiserver.admission.webhooks import on_new_pod
from twin.engine.history import History
from twin.engine.store import Store
from twin.errors import RefusedError
from twin.model import policy
from twin.model.admission_policy import (
    UNKNOWN,
    Answer,
    Outcome,
    ValidatingAdmissionPolicy,
    ValidatingAdmissionPolicyBinding,
)
from twin.model.meta import Object
from twin.model.node import Node
from twin.model.pod import BY_EVICTION, Pod
from twin.model.podspec import PodTemplateSpec
from twin.model.template import Template
from twin.model.workloads import Deployment, Job, ReplicaSet, StatefulSet
from twin.run import Doubt
from twin.start.base import Base

PROBE: Final = "ask the cluster with `twin snapshot --probe-admission`"
_DRY_RUN: Final = "try that write with `kubectl --dry-run=server`, or with `twin gameday`"
# Ends the key of an answer for a bare template, which no webhook has added to.
BARE: Final = "-bare"
# A provider marks what it installs, and tests its policies against ordinary workloads.
_PROVIDERS_LABELS: Final = ("addonmanager.kubernetes.io/mode", "kubernetes.azure.com/managedby")
# OpenShift's SecurityContextConstraints fill in a pod's securityContext.
_OPENSHIFT: Final = "openshift-apiserver", "openshift-kube-apiserver", "openshift-config"
_Written: TypeAlias = Node | ReplicaSet | Job
_Scaled: TypeAlias = Deployment | StatefulSet


class Policies:
    def __init__(self, base: Base, store: Store, history: History) -> None:
        self._base, self._store, self._history = base, store, history
        # The first map has the answers that this run's manifests brought.
        self.answers: ChainMap[str, Answer] = ChainMap({}, base.snapshot.answers)
        self._requests: dict[Template, dict[str, Request]] = {}
        self._outcomes: dict[tuple[Bound, Template, str], tuple[Outcome, bool]] = {}
        self._bound: list[Bound] = []
        self._watching = False
        # The scheduling gates that a dry run showed a webhook to add.
        self.injected_gates: dict[Template, set[str]] = {}
        self._rebind()
        store.table(ValidatingAdmissionPolicy).watch(self._rebind)
        store.table(ValidatingAdmissionPolicyBinding).watch(self._rebind)

    def check_pod(self, template: Template, workload: str) -> None:
        if not (self._bound or self._base.snapshot.answers):
            return
        request = self.pod_request(template, workload)
        for bound in self._covering(request):
            key = bound.key(request, self._store)
            if (bound, template, key) not in self._outcomes or self._has_new_params(bound):
                self._outcomes[bound, template, key] = self._judge_pod(bound, request, template)
            outcome, as_admitted = self._outcomes[bound, template, key]
            if outcome == "refused" and not as_admitted and bound.binding.name:
                self.excuse_if_mutated(request, f"policy {bound.policy.name}")
            self._enforce(bound, request, outcome)
        probed = self.answers.get(request.key(), UNKNOWN)
        if probed == UNKNOWN and (earlier := self.answers.get(refusal_key(workload))):
            if not (earlier.webhook and self._is_gone(earlier.webhook)):
                summary = f"was refused by {earlier.webhook or earlier.plugin} before it changed"
                self._history.doubt(Doubt("blind-spot", workload, summary, _DRY_RUN))
        if probed.pod:
            assert isinstance(request.new, PodTemplateSpec)
            gates = set(probed.pod.spec.scheduling_gates) - set(request.new.spec.scheduling_gates)
            self.injected_gates[template] = {gate.name for gate in gates}
        if probed.plugin:
            raise RefusedError(f"denied by {probed.plugin} in a dry run")
        if probed.webhook and not self._is_gone(probed.webhook):
            raise RefusedError(f'denied by admission webhook "{probed.webhook}" in a dry run')

    def check_write(
        self,
        operation: str,
        new: Object | None,
        old: Object | None,
        subresource: str = "",
        patched: frozenset[str] = frozenset(),
    ) -> None:
        """Raise if a policy refuses this write. `new` is None for a deletion.

        `patched` names the fields that a patch sets, of which the model may show no trace.
        """
        if not self._bound:
            return
        request = write_request(operation, new, old, subresource)
        for bound in self._covering(request):
            unseen = not bound.fields.isdisjoint(patched)
            outcome = self._judge_write(bound, request, anew=unseen)
            self._enforce(bound, request, outcome, unseen=unseen)

    def check_unmodelled(self, request: Request, body: dict[str, Any]) -> None:
        """A manifest lacks the server's defaults, so a policy that it fails is only a doubt."""
        for bound in self._covering(request):
            outcome = bound.judge(request, {"object": body}, lambda _: "spec" in body)
            if outcome != "allowed":
                self._note_blind_spot(bound, request, None, certain=outcome == "refused")

    def pod_request(self, template: Template, workload: str) -> Request:
        known = self._requests.setdefault(template, {})
        if workload not in known:
            known[workload] = request_for(self._store, workload, template)
        return known[workload]

    def forget(self, template: Template) -> None:
        """Note that a pod of this template is being made, perhaps from a new source."""
        self._requests.pop(template, None)

    def note_written(self, kind: str, name: str) -> None:
        """Note a write to what may be a policy's params, which the kept answers then outlive."""
        if any(each.param_kind and each.param_kind.kind == kind for each in self._bound):
            self.answers[f"params/{kind}/{name}"] = self.answers[f"params/{kind}/"] = UNKNOWN

    def excuse_if_mutated(self, request: Request, refuser: str) -> None:
        """Doubt the refusal of a pod that something unmodelled may change before it is judged."""
        store = self._store
        hooks = on_new_pod(store, request.namespace, request.labels, mutating=True)
        mutators = [f"webhook {hook.name}" for _, hook in hooks]
        if any(name in store.namespaces for name in _OPENSHIFT):
            mutators.append("a SecurityContextConstraint")
        if mutators:
            summary = f"is refused by {refuser}, unless {mutators[0]} adds what it lacks"
            self._history.doubt(Doubt("blind-spot", request.ref, summary, PROBE, excuses=True))

    def _rebind(self, *_: object) -> None:
        seen = self._base.saw(ValidatingAdmissionPolicyBinding.kind())
        self._bound = bound_policies(self._store, bindings_seen=seen)
        if self._bound and not self._watching:
            self._watching = True
            self._store.pods.watch(self._pod_changed)
            for cls in (Node, ReplicaSet, Job):
                self._store.tables[cls.kind()].watch(self._object_changed)
            self._store.deployments.watch(self._scaled)
            self._store.rollouts.watch(self._scaled)
            self._store.stateful_sets.watch(self._scaled)

    def _scaled(self, old: _Scaled | None, new: _Scaled | None) -> None:
        if old and new and old.spec.replicas != new.spec.replicas:
            self._review(write_request("UPDATE", new, old, "scale"), new.ref)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if not (old and new):
            return
        evicted = new.disruption == BY_EVICTION != old.disruption
        if evicted or old.node != new.node:
            place = (f"pods/{'eviction' if evicted else 'binding'}", new.namespace, new.name)
            self._review(Request("CREATE", "v1", *place, {}, new.workload, None), new.workload)

    def _object_changed(self, old: _Written | None, new: _Written | None) -> None:
        if new is None or (old and (old.spec, old.metadata) == (new.spec, new.metadata)):
            return
        owner = new.metadata.controller
        workload = f"{new.namespace}/{owner.kind}/{owner.name}" if owner else None
        self._review(write_request("UPDATE" if old else "CREATE", new, old), workload)

    def _review(self, request: Request, workload: str | None) -> None:
        """Doubt a write that the twin has let through, though a policy may have refused it."""
        owner = self._store.find(workload) if workload and "/" not in request.resource else None
        above = write_request("UPDATE", owner, owner) if owner else None
        for bound in self._covering(request):
            outcome = self._judge_write(bound, request)
            asked = request
            # A ReplicaSet or a Job has its owner's template, so the same policy says the same.
            if outcome == "unknown" and above and bound.covers(above, self._store):
                asked, outcome = above, self._kept(bound, above)
            if outcome != "allowed":
                self._note_blind_spot(bound, asked, workload, certain=outcome == "refused")

    def _judge_write(self, bound: Bound, request: Request, *, anew: bool = False) -> Outcome:
        if not anew and (outcome := self._kept(bound, request)) != "unknown":
            return outcome
        return self._from_model(bound, request, *restored_write(request))

    def _covering(self, request: Request) -> list[Bound]:
        if self._bound and request.namespace and request.namespace not in self._store.namespaces:
            text = "Namespaces missing from the snapshot have no labels"
            self._history.assume(text, request.namespace)
        return [bound for bound in self._bound if bound.covers(request, self._store)]

    def _judge_pod(
        self, bound: Bound, request: Request, template: Template
    ) -> tuple[Outcome, bool]:
        """Return the outcome, and whether the pod was judged with all that is added to it."""
        if (outcome := self._kept(bound, request)) != "unknown":
            return outcome, True
        outcome = self._from_model(bound, request, restored_pod(request, template), None)
        if outcome != "unknown":
            return outcome, bool(self._base.observed_pods(request.ref))
        assert isinstance(request.new, PodTemplateSpec)
        source, spec = request.new.spec, template.spec
        sizes = [len(each.init_containers) + len(each.containers) for each in (source, spec)]
        outcome = self._kept(bound, request, BARE)
        # An injected container may break the policy that the bare template meets.
        return "unknown" if outcome == "allowed" and sizes[0] != sizes[1] else outcome, False

    def _kept(self, bound: Bound, request: Request, suffix: str = "") -> Outcome:
        if self._has_new_params(bound):
            return "unknown"
        return self.answers.get(bound.key(request, self._store) + suffix, UNKNOWN).outcome

    def _has_new_params(self, bound: Bound) -> bool:
        kind, ref = bound.param_kind, bound.binding.spec.param_ref
        return bool(kind and ref and f"params/{kind.kind}/{ref.name}" in self.answers)

    def _from_model(self, bound: Bound, request: Request, new: Any, old: Any) -> Outcome:
        known = {"object": new, "oldObject": old}
        if request.namespace in self._store.namespaces:
            labels = self._store.namespace_labels(request.namespace)
            known["namespaceObject"] = {"metadata": {"name": request.namespace, "labels": labels}}
        kept = fields_at_hand(request, rebuilt=request.ref in self._base.provenance.rebuilt)
        outcome = bound.judge(request, known, kept.issuperset)
        # Whether a policy with params runs at all depends on whether they are found.
        ref = bound.binding.spec.param_ref
        if bound.param_kind and ref:
            on_absence = "allowed" if ref.parameter_not_found_action == "Allow" else "refused"
            if outcome != on_absence and not self._had_params(bound, request):
                return "unknown"
        return outcome

    def _had_params(self, bound: Bound, request: Request) -> bool:
        found = params_key(bound, request.namespace) in self.answers
        return found and not self._has_new_params(bound)

    def _enforce(
        self, bound: Bound, request: Request, outcome: Outcome, *, unseen: bool = False
    ) -> None:
        name, binding = bound.policy.name, bound.binding.name
        if outcome == "allowed":
            return
        if outcome == "refused" and binding:
            message = f"denied by ValidatingAdmissionPolicy '{name}' with binding '{binding}'"
            raise RefusedError(message)
        workload = request.ref if isinstance(request.new, PodTemplateSpec) else None
        self._note_blind_spot(bound, request, workload, certain=unseen or outcome == "refused")

    def _note_blind_spot(
        self, bound: Bound, request: Request, workload: str | None, *, certain: bool
    ) -> None:
        """`certain` says that the input shows trouble, whatever the policy has let through."""
        name = bound.policy.name
        if not certain and self._shows_no_trouble(bound, request):
            text = "These admission policies, which the twin cannot evaluate, refuse nothing"
            self._history.assume(text, name)
            return
        what = f"{request.operation} {request.resource} {request.name}".strip()
        summary = f"needs {what}, which ValidatingAdmissionPolicy {name} may refuse"
        remedy = PROBE if isinstance(request.new, PodTemplateSpec) else _DRY_RUN
        summary = summary if workload else f"the run {summary}"
        self._history.doubt(Doubt("blind-spot", workload, summary, remedy))

    def _shows_no_trouble(self, bound: Bound, request: Request) -> bool:
        """Whether the policy is the provider's, or has evidently let such a request through."""
        both = (bound.policy.metadata, bound.binding.metadata)
        if any(label in both[0].labels for label in _PROVIDERS_LABELS):
            return True
        makes_pod = isinstance(request.new, PodTemplateSpec)
        # Whoever runs a step, or a part of the control plane, is taken to have the right to.
        if bound.asks_who and not makes_pod:
            return True
        key = bound.key(request, self._store)
        # Every pod that runs was bound. Any other request must be one that was judged on reading.
        judged = self._base.snapshot.answers
        unchanged = key in judged or key + BARE in judged or request.resource == "pods/binding"
        made = [meta.creation_timestamp for meta in both if meta.name]
        if not (unchanged and all(made)) or self._has_new_params(bound):
            return False
        since = max(filter(None, made))
        pods = self._base.observed_pods(request.ref)
        witnesses = [request.old, *(pod.snapshot_pod for pod in pods)]
        times = (each.metadata.creation_timestamp for each in witnesses if each)
        return any(time and time >= since for time in times)

    def _is_gone(self, webhook: str) -> bool:
        kinds = (policy.ValidatingWebhookConfiguration, policy.MutatingWebhookConfiguration)
        configs = (config for cls in kinds for config in self._store.table(cls))
        listed = all(self._base.saw(cls.kind()) for cls in kinds)
        return listed and not any(h.name == webhook for each in configs for h in each.webhooks)


def refusal_key(workload: str) -> str:
    """Return the key under which a dry run's refusal outlasts a change to the template."""
    return f"refused/{workload}"


def params_key(bound: Bound, namespace: str) -> str:
    """Return the key of the answer that a binding's params exist for this namespace."""
    request = Request("", "", "", namespace, "", {}, namespace, None)
    return request.key((bound.param_kind, bound.binding.spec.param_ref))
