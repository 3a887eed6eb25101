"""Admission of new pods: RuntimeClasses, injected sidecars and webhooks."""

import pytest

from tests.twin import builders as b
from tests.twin.apiserver.webhooks import webhook


def test_pod_of_a_missing_runtime_class_is_refused():
    known = b.item("node.k8s.io/v1", "RuntimeClass", "gvisor", handler="runsc")
    steps = [b.patch_web(template={"spec": {"runtimeClassName": "kata"}})]
    story = b.play([*b.TWO_NODES, known, b.deployment("web", 2)], {"steps": steps})
    assert "kata" in story.rows("createRefused")[0].detail
    assert story.verdict == "FAIL"


def test_each_new_pod_of_a_replica_set_is_admitted_by_the_classes_as_they_are_then():
    high = b.item("scheduling.k8s.io/v1", "PriorityClass", "high", value=10)
    web = b.deployment("web", priorityClassName="high")
    delete = {"delete": {"object": "PriorityClass/high"}}
    steps = [b.scale_web(2), {"wait": "10s"}, delete, b.scale_web(3)]
    story = b.play([*b.TWO_NODES, high, web], {"steps": steps})
    assert (len(story.rows("created")), story.verdict) == (1, "FAIL")
    assert "no PriorityClass" in story.rows("createRefused")[0].detail


def test_replacement_gets_the_sidecar_that_was_injected_into_its_sibling():
    plain = b.stored(b.deployment("web", cpu="100m"))
    template = plain["spec"]["template"]
    spec = {**plain["spec"], "template": {**template, "metadata": {"labels": b.TIMED_LABELS}}}
    replica_set = b.stored(b.item("apps/v1", "ReplicaSet", "web-5d", spec=spec))
    replica_set = b.owned(replica_set, "apps/v1", "Deployment", "web")
    meshed = b.timed_pod("x", "a1")
    proxy = {"name": "istio-proxy", "image": "proxy", "resources": {"requests": {"cpu": "1"}}}
    meshed["spec"]["containers"].append(proxy)
    cluster = [b.node("a1"), b.node("b1", cpu="1"), plain, replica_set, meshed]
    for steps in (
        "drain: {node: a1}",
        "cordon: {node: a1}, rolloutRestart: {workload: deploy/web}",
    ):
        story = b.play(cluster, f"steps: [{steps}]")
        assert "Insufficient cpu" in story.rows("unschedulable")[0].detail


def policy(resource="pods", **fields):
    return b.stored(webhook("CREATE", resource, "policy/hook", **fields))


@pytest.mark.parametrize(
    ("hook", "has_service", "verdict", "refused"),
    [
        pytest.param(policy(), False, "UNKNOWN", False, id="its Service was not dumped"),
        pytest.param(policy(failurePolicy="Ignore"), True, "PASS", False, id="fails open"),
        pytest.param(policy("secrets"), True, "PASS", False, id="covers something else"),
        pytest.param(policy(), True, "FAIL", True, id="fails closed"),
        pytest.param(policy("*"), True, "FAIL", True, id="covers everything"),
        pytest.param(
            policy(matchConditions=[{"name": "x", "expression": "true"}]),
            True,
            "UNKNOWN",
            True,
            id="has conditions",
        ),
    ],
)
def test_webhook_without_a_serving_pod(hook, has_service, verdict, refused):
    backend = b.service("hook")
    backend["metadata"]["namespace"] = "policy"
    pods = [b.found_pod(f"web-{on}", on, ("apps/v1", "ReplicaSet", "web")) for on in ("a1", "b1")]
    story = b.play(
        [*b.TWO_NODES, *pods, hook, *[backend] * has_service], "steps: [deletePod: {pod: web-a1}]"
    )
    assert story.verdict == verdict
    assert bool(story.rows("createRefused")) is refused


def test_webhook_among_plain_manifests_is_up_at_time_zero_and_can_lock_itself_out():
    hook = [b.deployment("hook", affinity=b.ON_A1), b.service("hook"), webhook("CREATE", "pods")]
    story = b.play([*b.THREE_NODES, *hook], {"steps": [{"failNode": {"node": "a1"}}]})
    (finding,) = story.judgement.findings
    assert (story.verdict, finding.code, finding.category) == ("FAIL", "dark", "create-refused")
