"""ValidatingAdmissionPolicies, their bindings, and the answers that admission gave."""

from typing import Final, Literal

from msgspec import field

from twin.model.meta import Object, Shape
from twin.model.podspec import PodTemplateSpec
from twin.model.selector import LabelSelector


class ResourceRule(Shape, frozen=True):
    """The writes that a policy or a webhook sees. Only a policy's rule has `resource_names`."""

    api_groups: tuple[str, ...] = ()
    operations: tuple[str, ...] = ()
    resources: tuple[str, ...] = ()
    resource_names: tuple[str, ...] = ()
    scope: str = "*"

    def covers(self, operation: str, group: str, resource: str, namespaced: bool) -> bool:
        """`resource` is the plural, with any subresource: `pods/binding`."""
        main, _, sub = resource.partition("/")
        patterns = {resource, "*/*", f"{main}/*", f"*/{sub}" if sub else "*"}
        return (
            not {"*", operation}.isdisjoint(self.operations)
            and not {"*", group}.isdisjoint(self.api_groups)
            and not patterns.isdisjoint(self.resources)
            and self.scope in ("*", "Namespaced" if namespaced else "Cluster")
        )


class MatchResources(Shape, frozen=True):
    namespace_selector: LabelSelector = field(default_factory=LabelSelector)
    object_selector: LabelSelector = field(default_factory=LabelSelector)
    resource_rules: tuple[ResourceRule, ...] = ()
    exclude_resource_rules: tuple[ResourceRule, ...] = ()


class Expression(Shape, frozen=True):
    """A validation, a match condition or a variable. A validation's message is not kept."""

    expression: str
    name: str = ""


class ParamKind(Shape, frozen=True):
    api_version: str = ""
    kind: str = ""


class PolicySpec(Shape, frozen=True):
    match_constraints: MatchResources = field(default_factory=MatchResources)
    match_conditions: tuple[Expression, ...] = ()
    variables: tuple[Expression, ...] = ()
    validations: tuple[Expression, ...] = ()
    param_kind: ParamKind | None = None
    failure_policy: str = "Fail"


class ValidatingAdmissionPolicy(Object, frozen=True):
    namespaced = False
    served_at = "admissionregistration.k8s.io/v1"

    spec: PolicySpec = field(default_factory=PolicySpec)


class ParamRef(Shape, frozen=True):
    name: str = ""
    namespace: str = ""
    selector: LabelSelector | None = None
    parameter_not_found_action: str = "Deny"


class BindingSpec(Shape, frozen=True):
    policy_name: str = ""
    match_resources: MatchResources = field(default_factory=MatchResources)
    param_ref: ParamRef | None = None
    validation_actions: tuple[str, ...] = ()


class ValidatingAdmissionPolicyBinding(Object, frozen=True):
    namespaced = False
    served_at = "admissionregistration.k8s.io/v1"

    spec: BindingSpec = field(default_factory=BindingSpec)


Outcome = Literal["allowed", "refused", "unknown"]


class Answer(Shape, frozen=True):
    """What admission makes of a request whose private fields a snapshot drops.

    It is kept under a hash of the question, so it lapses when anything that it rests on changes.
    """

    outcome: Outcome
    # From a dry run: the webhook or plugin that refused, or the pod that would have been stored.
    webhook: str = ""
    plugin: str = ""
    pod: PodTemplateSpec | None = None


UNKNOWN: Final = Answer("unknown")
