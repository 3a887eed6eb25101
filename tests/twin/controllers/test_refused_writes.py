"""What each controller does while a fail-closed webhook is down, which is until 200 s."""

import pytest

from tests.twin import builders as b
from tests.twin.apiserver.webhooks import OUTAGE, POLICY, hook
from tests.twin.controllers.autoscalers import autoscaler

CLAIM = {"spec": b.DISK_CLAIM}
DB = b.stateful_set("db", 2, b.OWN_DISKS)
SCRATCH = [{"name": "scratch", "ephemeral": {"volumeClaimTemplate": CLAIM}}]
RESTART_DB = {"rolloutRestart": {"workload": "sts/db"}}
TAINT = {"taint": {"node": "a1", "taint": "away:NoExecute"}}


def play(webhook, objects, step, *later):
    steps = [OUTAGE, {"at": 10, **step}, *later]
    spare = b.item("v1", "PersistentVolumeClaim", "spare", **CLAIM)
    return b.play([*b.TWO_NODES, *POLICY, b.DISKS, spare, webhook, *objects], {"steps": steps})


@pytest.mark.parametrize(
    ("operation", "resource", "workload", "step", "event"),
    [
        ("CREATE", "persistentvolumeclaims", DB, b.scale("sts/db", 3), "created"),
        ("DELETE", "pods", DB, b.scale("sts/db", 1), "terminating"),
        ("DELETE", "pods", DB, RESTART_DB, "terminating"),
        (
            "CREATE",
            "persistentvolumeclaims",
            b.deployment("web", volumes=SCRATCH),
            b.scale_web(2),
            "scheduled",
        ),
    ],
)
def test_write_waits_for_the_webhook(operation, resource, workload, step, event):
    owner = f"{workload['kind']}/{workload['metadata']['name']}"
    assert play(hook(operation, "secrets"), [workload], step).times(event, owner)[0] < 20
    story = play(hook(operation, resource), [workload], step)
    assert story.times(event, owner)[0] > 200
    assert "policy.example.com" in story.rows("createRefused", owner)[0].detail


@pytest.mark.parametrize(
    ("resource", "waits"), [("deployments/scale", True), ("deployments", False)]
)
def test_autoscaler_writes_the_scale_and_tries_again_at_each_sync(resource, waits):
    raise_floor = {"patch": {"object": "hpa/web", "patch": {"spec": {"minReplicas": 3}}}}
    story = play(hook("UPDATE", resource), [b.deployment("web"), autoscaler()], raise_floor)
    since = story.times("serving", "Deployment/hook")[0] if waits else 10
    assert since < story.time("desired", "Deployment/web") < since + 25
    assert len(story.rows("createRefused")) == waits


def test_taint_eviction_gives_up_until_the_nodes_taints_change():
    other = {"at": 400, "taint": {"node": "a1", "taint": "other:NoExecute"}}
    tolerant = b.workload("DaemonSet", "agent", tolerations=[{"operator": "Exists"}])
    newcomer = {"at": 300, "rolloutRestart": {"workload": "ds/agent"}}
    story = play(hook("DELETE", "pods"), [b.web_on("a1"), tolerant], TAINT, newcomer, other)
    assert story.time("createRefused", "Deployment/web") == pytest.approx(10, abs=1)
    assert story.time("terminating", "Deployment/web") == pytest.approx(400, abs=1)
