"""What the twin does not see or model is never a PASS; what never settles still ends."""

import pytest

from tests.twin.builders import (
    budget,
    deployment,
    found_pod,
    item,
    node,
    nodes,
    play,
    preferring,
    service,
    stored,
    workload,
)
from twin.errors import InputError

DRAIN = "steps: [drain: {node: a1, timeout: 1m}]"
TWO = nodes("a1", "b1")


def operated(api_version, kind):
    return [
        found_pod(f"db-{i}", on, (api_version, kind, "db")) for i, on in enumerate(["a1", "b1"])
    ]


def test_drain_is_unknown_without_any_budget_in_the_dump():
    cluster = [*TWO, deployment("web", 2)]
    assert play(cluster, DRAIN, profile="{}").verdict == "UNKNOWN"
    assert play([*cluster, budget("other", minAvailable=1)], DRAIN, profile="{}").verdict == "PASS"


@pytest.mark.parametrize(("acts_like", "same_name"), [("Deployment", False), ("StatefulSet", True)])
def test_operators_pods_are_unknown_until_the_profile_says(acts_like, same_name):
    cluster = [*TWO, *operated("example.com/v1", "Widget")]
    assert play(cluster, DRAIN).verdict == "UNKNOWN"
    story = play(cluster, f"{{owners: {{Widget: {acts_like}}}, {DRAIN}}}")
    assert story.verdict == "PASS"
    assert (story.rows("ready", "Widget/db")[0].name == "db-0") is same_name


@pytest.mark.parametrize(
    ("api_version", "kind", "verdict"),
    [
        ("postgresql.cnpg.io/v1", "Cluster", "PASS"),
        ("core.strimzi.io/v1beta2", "StrimziPodSet", "PASS"),
        ("example.com/v1", "Cluster", "UNKNOWN"),
        ("apps.kruise.io/v1beta1", "StatefulSet", "UNKNOWN"),
    ],
)
def test_shipped_operators_are_known_by_group_and_kind(api_version, kind, verdict):
    assert play([*TWO, *operated(api_version, kind)], DRAIN).verdict == verdict


@pytest.mark.parametrize(
    ("unmodelled", "code"),
    [
        ({"schedulerName": "volcano"}, "scheduler"),
        ({"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]}, "claim"),
        ({"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "unseen"}}]}, "volume"),
    ],
)
def test_replacement_that_needs_something_unmodelled_is_unknown(unmodelled, code):
    owner = ("apps/v1", "ReplicaSet", "web")
    pods = [found_pod(f"web-{on}", on, owner, **unmodelled) for on in ("a1", "b1")]
    story = play([*TWO, *pods], DRAIN)
    assert story.verdict == "UNKNOWN"
    assert any(code in doubt.code + doubt.summary.lower() for doubt in story.run.doubts)


def webhook(resource="pods", **fields):
    rule = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": ["CREATE"],
        "resources": [resource],
    }
    hook = {
        "name": "policy.example.com",
        "clientConfig": {"service": {"namespace": "policy", "name": "hook"}},
        "rules": [rule],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
        **fields,
    }
    api = "admissionregistration.k8s.io/v1"
    return stored(item(api, "ValidatingWebhookConfiguration", "policy", webhooks=[hook]))


@pytest.mark.parametrize(
    ("hook", "has_service", "verdict", "refused"),
    [
        pytest.param(webhook(), False, "UNKNOWN", False, id="its Service was not dumped"),
        pytest.param(webhook(failurePolicy="Ignore"), True, "PASS", False, id="fails open"),
        pytest.param(webhook("secrets"), True, "PASS", False, id="covers something else"),
        pytest.param(webhook(), True, "FAIL", True, id="fails closed"),
        pytest.param(webhook("*"), True, "FAIL", True, id="covers everything"),
        pytest.param(
            webhook(matchConditions=[{"name": "x", "expression": "true"}]),
            True,
            "UNKNOWN",
            True,
            id="has conditions",
        ),
    ],
)
def test_webhook_without_a_serving_pod(hook, has_service, verdict, refused):
    backend = service("hook")
    backend["metadata"]["namespace"] = "policy"
    pods = [found_pod(f"web-{on}", on, ("apps/v1", "ReplicaSet", "web")) for on in ("a1", "b1")]
    story = play([*TWO, *pods, hook, *[backend] * has_service], "steps: [deletePod: {pod: web-a1}]")
    assert story.verdict == verdict
    assert bool(story.rows("createRefused")) is refused


def test_blocked_drain_without_a_timeout_ends_at_the_horizon():
    story = play(
        [*TWO, deployment("web", 2), budget("web", minAvailable=2)], "steps: [drain: {node: a1}]"
    )
    assert (story.run.ended_because, story.run.ended_ms // 60_000) == ("horizon", 60)
    assert "drain-blocked" in story.codes


def test_eviction_loop_is_cut_short_and_named():
    brief = [{"key": "k", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 30}]
    story = play(
        [node("a1"), deployment("web", 2, tolerations=brief)],
        "steps: [taint: {node: a1, taint: 'k:NoExecute'}]",
    )
    assert story.run.ended_because == "horizon"
    assert story.run.unsettled_workloads == {"default/Deployment/web"}
    assert story.verdict != "PASS"


def test_duration_that_ends_before_an_eviction_is_unknown():
    slow = [{"key": "k", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 600}]
    story = play(
        [*TWO, deployment("web", tolerations=slow, affinity=preferring("a1"))],
        "{duration: 1m, steps: [taint: {node: a1, taint: 'k:NoExecute'}]}",
    )
    assert story.verdict == "UNKNOWN"
    assert story.run.timeline[-1].time_ms <= 60_000
    assert "at 600 s" in story.run.unsettled[0]


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        ("steps: [drain: {node: a2}]", r'steps\[0\].drain.node: no node "a2"; use "a1"'),
        ("steps: [failNode: {selector: pool=x}]", 'no node matches "pool=x"'),
        ("steps: [deletePod: {selector: app=wbe}]", 'nearest label is "app=web"'),
        ("steps: [scale: {workload: deploy/wbe, replicas: 1}]", 'use "default/Deployment/web"'),
        (
            "steps: [addNode: {like: a1}, cordon: {node: zz}]",
            r'steps\[1\].cordon.node: no node "zz"',
        ),
        ("steps: [cordon: {selector: kubernetes.io/hostname, count: 3}]", "only 2 match"),
        ("steps: [killContainer: {selector: app=web, container: mian}]", 'use "main"'),
        ("steps: [apply: {file: missing.yaml}]", "no file"),
        ("behaviors: [{selector: app=wbe, exitAfter: 1s}]", r"behaviors\[0\].selector: no pod"),
        ("behaviors: [{selector: app=web, container: x, exitAfter: 1s}]", 'no container "x"'),
        ("behaviors: [{selector: app=web, needs: [db]}]", 'no Service "default/db"'),
        ("traffic: [{service: wbe, rate: 1}]", 'no Service "default/wbe"; use "default/web"'),
        ("expect: [{workload: deploy/wbe, minReady: 1}]", "web"),
        ("expect: [{selector: app=wbe, minReady: 1}]", "app=wbe"),
    ],
)
def test_naming_what_does_not_exist_is_bad_input(scenario, message):
    with pytest.raises(InputError, match=message):
        play([*TWO, deployment("web", 2), service("web")], scenario)


def test_target_that_has_gone_since_time_zero_only_fails_its_step():
    story = play(TWO, "steps: [deleteNode: {node: a1}, cordon: {node: a1}, cordon: {node: b1}]")
    assert [row.name for row in story.rows("failed")] == ["2"]
    assert story.rows("cordoned", "b1")


def test_daemon_set_that_is_left_without_a_node_is_unknown():
    typo = "{spec: {template: {spec: {nodeSelector: {pool: gneeral}}}}}"
    story = play(
        [*TWO, workload("DaemonSet", "agent")],
        f"steps: [patch: {{object: ds/agent, patch: {typo}}}]",
    )
    assert (story.verdict, len(story.rows("deleted"))) == ("UNKNOWN", 2)
    assert "no pods but those of namespace default" in story.assumptions
