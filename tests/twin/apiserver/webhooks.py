"""Builds admission webhooks, and the outage of a webhook's pod."""

from tests.twin import builders as b

ADMISSION = "admissionregistration.k8s.io/v1"
# The webhook's only pod is on c1, which is down from the start until 200 s.
OUTAGE = {"failNode": {"node": "c1", "for": "200s"}}
POLICY = [
    b.node("c1", taints=[{"key": "policy", "effect": "NoSchedule"}]),
    b.deployment("hook", nodeSelector={b.HOST: "c1"}, tolerations=[{"operator": "Exists"}]),
    b.service("hook"),
]


def webhook(operation, resource, service="default/hook", kind="Validating", called="p", **fields):
    """The manifest of a configuration with one webhook, which fails closed by default."""
    namespace, name = service.split("/")
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": [operation]}
    only = {
        "name": "policy.example.com",
        "clientConfig": {"service": {"namespace": namespace, "name": name}},
        "rules": [rule | {"resources": [resource]}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
        **fields,
    }
    return b.item(ADMISSION, f"{kind}WebhookConfiguration", called, webhooks=[only])


def hook(operation, resource, **fields):
    """The same, as a dump has it."""
    return b.stored(webhook(operation, resource, **fields))
