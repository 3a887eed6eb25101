"""Which ValidatingAdmissionPolicies cover a request, and what each makes of it.

Upstream: k8s.io/apiserver/pkg/admission/plugin/policy/matching/matching.go,
k8s.io/apiserver/pkg/admission/plugin/policy/validating/dispatcher.go,
k8s.io/apiserver/pkg/admission/plugin/policy/validating/validator.go,
k8s.io/apiserver/pkg/admission/plugin/webhook/matchconditions/matcher.go.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

from twin.apiserver.admission.expressions import composed, evaluate, fields_read
from twin.apiserver.admission.questions import Request
from twin.engine.store import Store
from twin.model.admission_policy import (
    BindingSpec,
    Expression,
    MatchResources,
    Outcome,
    ResourceRule,
    ValidatingAdmissionPolicy,
    ValidatingAdmissionPolicyBinding,
)
from twin.model.meta import ObjectMeta
from twin.refs import group_of


class Bound:
    """A policy with one of the bindings that make it refuse requests."""

    def __init__(
        self, policy: ValidatingAdmissionPolicy, binding: ValidatingAdmissionPolicyBinding
    ) -> None:
        self.policy, self.binding = policy, binding
        self.param_kind = policy.spec.param_kind if binding.spec.param_ref else None

    @cached_property
    def fields(self) -> frozenset[str]:
        spec = self.policy.spec
        texts = map(self._text, (*spec.match_conditions, *spec.validations))
        return frozenset().union(*map(fields_read, texts))

    @property
    def asks_who(self) -> bool:
        return not self.fields.isdisjoint({"userInfo", "authorizer"})

    def key(self, request: Request, store: Store) -> str:
        reads_namespace = "namespaceObject" in self.fields
        labels = store.namespace_labels(request.namespace) if reads_namespace else None
        return request.key((self.policy.spec, self.binding.spec, labels), self.fields)

    def covers(self, request: Request, store: Store) -> bool:
        """Upstream: Matcher.Matches."""
        constraints = self.policy.spec.match_constraints
        return bool(constraints.resource_rules) and all(
            _matches(match, request, store)
            for match in (constraints, self.binding.spec.match_resources)
        )

    def judge(
        self, request: Request, known: Mapping[str, Any], at_hand: Callable[[frozenset[str]], bool]
    ) -> Outcome:
        """`known` has `object` and the other names, as far as they are known."""
        # Upstream: validator.Validate.
        spec = self.policy.spec
        names = {**_request_names(request, known), **known}
        if self.param_kind is None:
            names["params"] = None

        def values(expressions: Iterable[Expression]) -> set[object]:
            texts = map(self._text, expressions)
            return {evaluate(t, names) if at_hand(fields_read(t)) else "unknown" for t in texts}

        strict = spec.failure_policy != "Ignore"
        conditions = values(spec.match_conditions)
        if False in conditions or ("error" in conditions and not strict):
            return "allowed"
        results = {"error"} if "error" in conditions else values(spec.validations)
        if False in results or ("error" in results and strict):
            return "unknown" if "unknown" in conditions else "refused"
        # A condition that is unknown could only let the request off.
        return "unknown" if "unknown" in results else "allowed"

    def _text(self, expression: Expression) -> str:
        return composed(expression.expression, self.policy.spec.variables)


def bound_policies(store: Store, *, bindings_seen: bool) -> list[Bound]:
    """If the snapshot has no bindings, each policy gets one that has no name."""
    policies = store.table(ValidatingAdmissionPolicy)
    bindings = store.table(ValidatingAdmissionPolicyBinding)
    if not (bindings_seen or len(bindings)):
        blank = ValidatingAdmissionPolicyBinding(ObjectMeta(), spec=BindingSpec())
        return [Bound(policy, blank) for policy in policies]
    return [
        Bound(policy, binding)
        for binding in bindings
        if "Deny" in binding.spec.validation_actions
        and (policy := policies.get(binding.spec.policy_name))
    ]


def _covers(rule: ResourceRule, request: Request) -> bool:
    write = request.operation, group_of(request.api_version), request.resource
    named = not rule.resource_names or request.name in rule.resource_names
    return named and rule.covers(*write, bool(request.namespace))


def _matches(match: MatchResources, request: Request, store: Store) -> bool:
    rules = match.resource_rules
    if rules and not any(_covers(rule, request) for rule in rules):
        return False
    if any(_covers(rule, request) for rule in match.exclude_resource_rules):
        return False
    if request.resource.startswith("validatingadmissionpolic"):
        return False  # No policy can keep itself from being changed.
    labels = [request.labels]
    if request.old and "/" not in request.resource:
        labels.append(request.old.metadata.labels)
    if not any(map(match.object_selector.matches, labels)):
        return False
    if request.resource == "namespaces":
        own = {"kubernetes.io/metadata.name": request.name}
        return match.namespace_selector.matches({**request.labels, **own})
    namespace = request.namespace
    return not namespace or match.namespace_selector.matches(store.namespace_labels(namespace))


def _request_names(request: Request, known: Mapping[str, Any]) -> dict[str, Any]:
    resource, _, subresource = request.resource.partition("/")
    item = known.get("object") or known.get("oldObject") or {}
    api = {"group": group_of(request.api_version), "version": "v1"}
    kind, served = api | {"kind": item.get("kind", "")}, api | {"resource": resource}
    fields = {
        "operation": request.operation,
        "name": request.name or item.get("metadata", {}).get("name"),
        "namespace": request.namespace,
        "kind": kind,
        "requestKind": kind,
        "resource": served,
        "requestResource": served,
        "subResource": subresource,
        "requestSubResource": subresource,
    }
    names: dict[str, Any] = {"request": {k: v for k, v in fields.items() if v} | {"dryRun": False}}
    if request.controller:
        # The controller manager gives each controller a ServiceAccount of its own.
        account = {"DaemonSet": "daemon-set"}.get(request.controller, request.controller.lower())
        accounts = "system:serviceaccounts"
        names["userInfo"] = {
            "username": f"system:serviceaccount:kube-system:{account}-controller",
            "groups": [accounts, f"{accounts}:kube-system", "system:authenticated"],
        }
    return names
