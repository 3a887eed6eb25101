"""Readiness gates, targets, autoscaling and operators' pods wait for the add-on that they need."""

import pytest

from tests.twin import builders as b
from tests.twin.addons.installs import finding_on, play, scale, stop
from tests.twin.apiserver.webhooks import webhook
from tests.twin.application.shop import (
    NODES,
    SIDECAR,
    app,
    failing,
    finding,
    ingress,
    members,
    sleeping,
)
from tests.twin.controllers.autoscalers import autoscaler

BALANCER = "aws-load-balancer-controller"
CONTROLLER = app("balancer", "c1", labels={"app.kubernetes.io/name": BALANCER})
GATE = {"readinessGates": [{"conditionType": "target-health.elbv2.k8s.aws/web"}]}
RESTART = {"at": 1, "rolloutRestart": {"workload": "deploy/web"}}


def test_a_gate_opens_only_while_its_own_controller_acts():
    other = b.deployment("other", readinessGates=[{"conditionType": "example.com/warm"}])
    cluster = [*NODES, *CONTROLLER, b.deployment("web", **GATE), other]
    story = play(cluster, stop(BALANCER, 100), RESTART, scale("deploy/other", 2))
    assert story.time("ready", "Deployment/other") < 20
    assert story.time("ready", "Deployment/web") == pytest.approx(100 + 15, abs=1.5)
    stuck = finding_on(play(cluster, stop(BALANCER), RESTART), "web", "rollout-stuck")
    assert (stuck.category, "can open its readiness gate" in stuck.cause) == ("addon-down", True)


def injected_with_gates():
    """The pods have a gate, and their ReplicaSet's template has none."""
    replica_set = b.workload("ReplicaSet", "web", {"replicas": 1})
    pod = b.found_pod("web-0", "a1", ("apps/v1", "ReplicaSet", "web"), **GATE)
    return [*NODES, *CONTROLLER, b.stored(replica_set), pod]


def test_no_gate_is_injected_while_the_controller_is_down():
    grow = scale("rs/web", 2)
    assert play(injected_with_gates(), grow).time("ready") > 15
    assert play(injected_with_gates(), stop(BALANCER), grow).time("ready") < 5


@pytest.mark.parametrize(("backend", "verdict"), [("balancer", "PASS"), ("injector", "UNKNOWN")])
def test_the_controllers_webhook_is_not_suspected_of_injecting_sidecars(backend, verdict):
    *cluster, pod = injected_with_gates()
    pod["spec"]["containers"].append(SIDECAR)
    hook = webhook("CREATE", "pods", f"default/{backend}", "Mutating", failurePolicy="Ignore")
    cluster += [pod, b.service("injector"), hook]
    assert play(cluster, stop(BALANCER), scale("rs/web", 2)).verdict == verdict


def test_a_load_balancer_keeps_its_old_pods_as_targets_while_the_controller_is_down():
    web = app("web", "a1", "b1", container=sleeping(25))
    cluster = [*NODES, *CONTROLLER, ingress("shop", "web", by="alb"), *web]
    assert play(cluster, RESTART).verdict == "PASS"
    story = play(cluster, stop(BALANCER, 300), RESTART)
    assert [failing(story, second) for second in (10, 290, 330)] == [0, 1, 0]
    impact = finding(story, "customer-impact")
    assert (impact.severity, impact.category) == ("error", "addon-stopped")
    assert impact.workload == "default/Deployment/balancer"


def test_an_autoscaler_holds_while_there_are_no_metrics():
    server = app("metrics", "c1", labels={"k8s-app": "metrics-server"})
    cluster = [*NODES, *server, b.deployment("web", 2), b.service("web"), autoscaler()]
    story = play(
        cluster,
        stop("metrics-server", 200),
        behaviors=[{"selector": "app=web", "cpuPerRequest": "1m", "capacity": 60}],
        traffic=[{"service": "web", "rate": 200}],
    )
    assert 200 < story.times("desired")[0] <= 200 + 1 + 15.1
    assert "had no metrics" in story.rows("scalingHeld")[0].cause
    failures = finding(story, "error-rate")
    assert (failures.category, "metrics-server was down" in failures.cause) == ("addon-down", True)
    assert "minReplicas" in failures.fix
    assert "nothing needed it" not in finding(story, "addon-stopped").cause


def operator(image, name="operator", **labels):
    return app(name, "c1", container={"image": image}, labels=labels)


@pytest.mark.parametrize(
    ("addon", "image", "owner"),
    [
        ("strimzi-operator", "strimzi/operator:1", ("core.strimzi.io/v1", "StrimziPodSet")),
        ("cloudnative-pg-operator", "cloudnative-pg:1", ("postgresql.cnpg.io/v1", "Cluster")),
        ("openkruise", "kruise-manager:1", ("apps.kruise.io/v1alpha1", "CloneSet")),
    ],
)
def test_an_operators_pod_is_replaced_only_while_it_acts(addon, image, owner):
    cluster = [*NODES, *operator(image), *members("db", "a1", "b1", owner=(*owner, "db"))]
    story = play(cluster, stop(addon, 100), b.DRAIN_A1_AT_5S)
    assert 100 < story.time("created") < 102
    assert "operator stays up" not in story.assumptions
    short = finding_on(play(cluster, stop(addon), b.DRAIN_A1_AT_5S), "db", "short")
    assert (short.category, f"waits for the add-on {addon}" in short.cause) == ("addon-down", True)


def test_a_topic_operator_does_not_stand_in_for_the_cluster_operator():
    topics = operator("strimzi/operator:1", "topics", **{"strimzi.io/cluster": "db"})
    pods = members("db", "a1", "b1", owner=("core.strimzi.io/v1", "StrimziPodSet", "db"))
    cluster = [*NODES, *operator("strimzi/operator:1"), *topics, *pods]
    assert not play(cluster, scale("deploy/operator", 0), b.DRAIN_A1_AT_5S).rows("created")


def test_a_rollouts_replica_set_replaces_pods_without_its_operator():
    labels = {"app": "web", "rollouts-pod-template-hash": "h"}
    pod = b.found_pod("web-h-0", "a1", ("apps/v1", "ReplicaSet", "web-h"), labels)
    cluster = [*NODES, *operator("argo-rollouts:1"), pod]
    assert play(cluster, stop("argo-rollouts"), b.DRAIN_A1_AT_5S).time("ready", "Rollout/web") < 10
