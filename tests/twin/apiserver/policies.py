"""Builds ValidatingAdmissionPolicies for tests."""

from tests.twin import builders as b

API = "admissionregistration.k8s.io/v1"


def rule(resource="pods", operations=("CREATE", "UPDATE"), **more):
    every = {"apiGroups": ["*"], "apiVersions": ["*"]}
    return every | {"operations": list(operations), "resources": [resource], **more}


def policy(name, expression, resource="pods", *, binding=None, match=None, **spec):
    """Return a policy and its binding."""
    spec |= {
        "matchConstraints": {"resourceRules": [rule(resource)], **(match or {})},
        "validations": [{"expression": expression}],
    }
    bound = {"policyName": name, "validationActions": ["Deny"], **(binding or {})}
    return [
        b.item(API, "ValidatingAdmissionPolicy", name, spec=spec),
        b.item(API, "ValidatingAdmissionPolicyBinding", name, spec=bound),
    ]


def with_params(name, missing="Deny", **ref):
    """Return the arguments of a policy whose params are this ConfigMap."""
    ref |= {"name": name, "parameterNotFoundAction": missing}
    return {"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}, "binding": {"paramRef": ref}}
