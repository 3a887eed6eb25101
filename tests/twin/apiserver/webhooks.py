"""Builds a fail-closed webhook, and the outage of its pod."""

from tests.twin import builders as b

ADMISSION = "admissionregistration.k8s.io/v1"
# The webhook's only pod is on c1, which is down from the start until 200 s.
OUTAGE = {"failNode": {"node": "c1", "for": "200s"}}
POLICY = [
    b.node("c1", taints=[{"key": "policy", "effect": "NoSchedule"}]),
    b.deployment("hook", nodeSelector={b.HOST: "c1"}, tolerations=[{"operator": "Exists"}]),
    b.service("hook"),
]


def hook(operation, resource, group="*", **fields):
    rule = {"apiGroups": [group], "apiVersions": ["*"], "operations": [operation]}
    webhook = {
        "name": "policy.example.com",
        "clientConfig": {"service": {"namespace": "default", "name": "hook"}},
        "rules": [rule | {"resources": [resource]}],
        **fields,
    }
    return b.stored(b.item(ADMISSION, "ValidatingWebhookConfiguration", "p", webhooks=[webhook]))
