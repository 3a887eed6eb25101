"""Builds Argo's Rollouts, and their pods."""

from tests.twin import builders as b

ARGO = "argoproj.io/v1alpha1"
HASH = "rollouts-pod-template-hash"


def canary(*steps, **fields):
    return {"canary": {"steps": list(steps), **fields}}


def rollout(strategy=None, replicas=4, own=None, **spec):
    own = {"strategy": strategy or canary(), **(own or {})}
    return b.deployment("web", replicas, own, **spec) | {"apiVersion": ARGO, "kind": "Rollout"}


def referring(**ref):
    ref = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", **ref}
    spec = {"replicas": 2, "workloadRef": ref, "strategy": canary()}
    return b.item(ARGO, "Rollout", "web", spec=spec)


def found(*hashes):
    """The pods of a Rollout, in a snapshot that has nothing else of it."""
    return [
        b.found_pod(f"web-{h}-{i}", "a1", ("apps/v1", "ReplicaSet", f"web-{h}"), labels)
        for i, h in enumerate(hashes)
        for labels in [{"app": "web", HASH: h}]
    ]
