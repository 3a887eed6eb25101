"""A fail-closed webhook that is down refuses every write that it covers, whoever makes it."""

import pytest

from tests.twin import builders as b
from tests.twin.apiserver.webhooks import OUTAGE, POLICY, hook


def play(webhook, step, *objects):
    cluster = [*b.TWO_NODES, *POLICY, b.deployment("web", 2), webhook, *objects]
    return b.play(cluster, {"steps": [OUTAGE, {"at": 10, **step}]})


RESTART = {"rolloutRestart": {"workload": "deploy/web"}}
AGENT = b.workload("DaemonSet", "agent", nodeSelector={b.ZONE: "a"})
RELABEL = {"label": {"node": "a1", "label": f"{b.ZONE}=x"}}


@pytest.mark.parametrize(
    ("operation", "resource", "step", "event", "owner"),
    [
        ("CREATE", "pods/binding", b.scale_web(3), "scheduled", "Deployment/web"),
        ("CREATE", "replicasets", RESTART, "created", "Deployment/web"),
        ("UPDATE", "replicasets", b.scale_web(3), "created", "Deployment/web"),
        ("DELETE", "pods", b.scale_web(1), "terminating", "Deployment/web"),
        ("DELETE", "pods", RELABEL, "terminating", "DaemonSet/agent"),
        (
            "DELETE",
            "replicasets",
            {"delete": {"object": "deploy/web"}},
            "deleted",
            "Deployment/web",
        ),
    ],
)
def test_a_controllers_write_waits_for_the_webhook(operation, resource, step, event, owner):
    assert play(hook(operation, "secrets"), step, AGENT).times(event, owner)[0] < 20
    assert play(hook(operation, resource), step, AGENT).times(event, owner)[0] > 200


@pytest.mark.parametrize(
    ("operation", "resource", "step"),
    [
        ("CREATE", "nodes", {"addNode": {"like": "a1"}}),
        ("UPDATE", "nodes", b.DRAIN_A1),
        ("CREATE", "pods/eviction", b.DRAIN_A1),
        ("DELETE", "pods", {"deletePod": {"selector": "app=web"}}),
        ("UPDATE", "deployments/scale", b.scale_web(3)),
    ],
)
def test_a_steps_write_fails(operation, resource, step):
    (failure,) = play(hook(operation, resource), step).rows("failed", "2")
    assert failure.reason == "WebhookFailed"


def test_an_eviction_passes_a_webhook_on_deletions_but_its_pod_stays_terminating():
    story = play(hook("DELETE", "pods"), b.DRAIN_A1)
    assert story.times("terminating", "Deployment/web")[0] < 11
    assert story.times("deleted", "Deployment/web")[0] > 200


def test_preemption_waits_for_the_webhook():
    urgent = b.item("scheduling.k8s.io/v1", "PriorityClass", "urgent", value=9)
    big = b.deployment("big", 0, cpu="4", priorityClassName="urgent")
    step = {"scale": {"workload": "deploy/big", "replicas": 1}}
    assert play(hook("DELETE", "pods"), step, urgent, big).time("scheduled", "Deployment/big") > 200


def test_a_webhook_on_everything_can_still_be_deleted():
    story = play(hook("*", "*"), {"delete": {"object": "validatingwebhookconfiguration/p"}})
    assert story.time("finished", "2") == 10


def test_a_binding_that_is_refused_for_good_is_an_error_that_names_the_webhook():
    cluster = [*b.TWO_NODES, *POLICY, b.deployment("web", 0), hook("CREATE", "pods/binding")]
    steps = [{"failNode": {"node": "c1"}}, {"at": 10, **b.scale_web(1)}]
    story = b.play(cluster, {"steps": steps})
    assert story.run.ended_because == "settled"
    assert "policy.example.com" in story.rows("unschedulable", "Deployment/web")[0].detail


@pytest.mark.parametrize(
    ("resource", "doubted"),
    [("leases", True), ("nodes/status", True), ("pods/status", True), ("configmaps", False)],
)
def test_a_dead_webhook_on_writes_that_the_twin_never_makes_is_a_doubt(resource, doubted):
    story = play(hook("UPDATE", resource), b.scale_web(3))
    assert any(doubt.code == "blind-spot" for doubt in story.run.doubts) == doubted


def test_a_webhook_needs_its_own_port():
    webhook = hook("CREATE", "pods", objectSelector={"matchLabels": {"app": "web"}})
    webhook["webhooks"][0]["clientConfig"]["service"]["port"] = 80
    ports = [{"$patch": "replace"}, {"port": 8443}]
    renumber = {"patch": {"object": "svc/hook", "patch": {"spec": {"ports": ports}}}}
    cluster = [*b.TWO_NODES, *POLICY, b.deployment("web", 2), webhook]
    assert not b.play(cluster, {"steps": [b.scale_web(3)]}).rows("createRefused")
    assert b.play(cluster, {"steps": [renumber, b.scale_web(3)]}).rows("createRefused")


def test_a_port_that_the_snapshot_already_lacks_is_an_assumption():
    webhook = hook("CREATE", "pods", objectSelector={"matchLabels": {"app": "web"}})
    webhook["webhooks"][0]["clientConfig"]["service"]["port"] = 443
    story = b.play(
        [*b.TWO_NODES, *POLICY, b.deployment("web", 2), webhook], {"steps": [b.scale_web(3)]}
    )
    assert story.verdict == "PASS"
    assert "lack the port that is called: default/hook" in story.assumptions


def test_a_selector_matches_the_labels_that_an_update_takes_away():
    guarded = b.deployment("api")
    guarded["metadata"]["labels"] = {"guarded": "yes"}
    webhook = hook("UPDATE", "deployments", objectSelector={"matchLabels": {"guarded": "yes"}})
    patch = {"object": "deploy/api", "patch": {"metadata": {"labels": {"guarded": None}}}}
    assert "step-failed" in play(webhook, {"patch": patch}, guarded).codes


@pytest.mark.parametrize(("resource", "verdict"), [("ingresses", "FAIL"), ("gateways", "PASS")])
def test_a_kind_that_is_not_modelled_needs_its_webhook_too(tmp_path, resource, verdict):
    cluster = [*b.TWO_NODES, b.service("hook"), hook("CREATE", resource)]
    backend = {"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}}
    ingress = b.item("networking.k8s.io/v1", "Ingress", "shop", spec=backend)
    assert b.rehearse_change(tmp_path, cluster, ingress, {"duration": 1}).verdict == verdict


def test_a_rollout_whose_revision_would_be_refused_is_in_doubt():
    restart = {"rolloutRestart": {"workload": "sts/db"}}
    story = play(hook("CREATE", "controllerrevisions"), restart, b.stateful_set("db", 2))
    assert "blind-spot" in story.codes
