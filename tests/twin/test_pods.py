"""A pod's life on its node, and the state in which a snapshot finds it."""

import pytest

from tests.twin.builders import (
    BORN,
    at,
    budget,
    deployment,
    found_pod,
    item,
    node,
    nodes,
    play,
    pod,
    preferring,
    service,
    stored,
)

WEB = ("apps/v1", "ReplicaSet", "web-5d")
LABELS = {"app": "web", "pod-template-hash": "5d"}
DRAIN = "steps: [drain: {node: a1, timeout: 2m}]"


def web_pod(name, on, ready_at=0, **fields):
    found = found_pod(f"web-5d-{name}", on, WEB, LABELS, **fields)
    found["status"]["conditions"][0]["lastTransitionTime"] = at(ready_at)
    return found


def crash_looping(name, on):
    last = {"exitCode": 1, "startedAt": at(600), "finishedAt": at(604)}
    state = {
        "restartCount": 7,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": last},
    }
    return web_pod(name, on, 604, ready=False, state=state)


def test_start_up_time_comes_from_the_siblings_timestamps():
    story = play([*nodes("a1", "b1"), web_pod("x", "a1", 40), web_pod("y", "b1", 40)], DRAIN)
    assert story.time("ready") == pytest.approx(40, abs=2)
    assert "inferred from the pods' timestamps: default/Deployment/web" in story.assumptions
    assert "rebuilt from their pods: default/Deployment/web" in story.assumptions


def test_inferred_start_up_never_trips_a_liveness_probe():
    probe = {"livenessProbe": {"tcpSocket": {"port": 80}, "periodSeconds": 1}}
    story = play([*nodes("a1", "b1"), web_pod("x", "a1", 40, container=probe)], DRAIN)
    assert not story.rows("restarted")
    assert story.rows("ready")


def test_found_crash_loop_goes_on_in_the_background():
    cluster = [*nodes("a1", "b1"), crash_looping("x", "a1"), web_pod("y", "b1")]
    assert play(cluster, "steps: []").run.ended_ms < 1000
    story = play(cluster, "duration: 20m")
    assert len(story.rows("restarted")) == 3
    assert not story.rows("ready")
    assert story.verdict == "PASS"


@pytest.mark.parametrize("sibling_is_well", [True, False])
def test_replacement_crashes_only_if_all_its_siblings_do(sibling_is_well):
    sibling = web_pod("y", "b1") if sibling_is_well else crash_looping("y", "b1")
    story = play([*nodes("a1", "b1"), crash_looping("x", "a1"), sibling], DRAIN)
    assert bool(story.rows("ready")) is sibling_is_well


def test_pod_found_unready_stays_so_and_holds_its_budget():
    pods = [web_pod("x", "a1"), web_pod("y", "b1", 900, ready=False)]
    story = play([*nodes("a1", "b1"), *pods, budget("web", maxUnavailable=1)], DRAIN)
    assert "web-5d-y (not Ready)" in story.rows("evictionBlocked")[0].cause
    assert story.verdict == "FAIL"


def test_pod_found_terminating_uses_the_rest_of_its_grace():
    leaving = web_pod("x", "a1", 60)
    leaving["metadata"] |= {"deletionTimestamp": at(80), "deletionGracePeriodSeconds": 30}
    story = play([*nodes("a1", "b1"), leaving, web_pod("y", "b1")], "steps: []")
    assert story.time("deleted") == pytest.approx(20, abs=1.5)


def test_readiness_gate_takes_as_long_as_it_did_for_the_siblings():
    gated = web_pod("x", "a1", 25, readinessGates=[{"conditionType": "lb/healthy"}])
    gated["status"]["conditions"] += [
        {"type": "ContainersReady", "status": "True", "lastTransitionTime": BORN},
        {"type": "lb/healthy", "status": "True", "lastTransitionTime": at(25)},
    ]
    assert play([*nodes("a1", "b1"), gated], DRAIN).time("ready") == pytest.approx(26, abs=1.5)


def test_replacement_gets_the_sidecar_that_was_injected_into_its_sibling():
    plain = stored(deployment("web", cpu="100m"))
    template = plain["spec"]["template"]
    spec = {**plain["spec"], "template": {**template, "metadata": {"labels": LABELS}}}
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "controller": True}
    replica_set = stored(
        item("apps/v1", "ReplicaSet", "web-5d", {"ownerReferences": [owner]}, spec=spec)
    )
    meshed = web_pod("x", "a1")
    proxy = {"name": "istio-proxy", "image": "proxy", "resources": {"requests": {"cpu": "1"}}}
    meshed["spec"]["containers"].append(proxy)
    cluster = [node("a1"), node("b1", cpu="1"), plain, replica_set, meshed]
    for steps in (
        "drain: {node: a1}",
        "cordon: {node: a1}, rolloutRestart: {workload: deploy/web}",
    ):
        story = play(cluster, f"steps: [{steps}]")
        assert "Insufficient cpu" in story.rows("unschedulable")[0].detail


def test_container_over_its_limit_is_killed_when_it_gets_there():
    limited = {"resources": {"limits": {"memory": "1Gi"}}}
    story = play(
        [node("a1"), deployment("web", container=limited)],
        "behaviors: [{selector: app=web, memory: 4Gi, memoryAfter: 100s}]",
    )
    assert story.times("exited", detail="main OOMKilled 137")[0] == pytest.approx(25)
    assert not story.rows("scheduled")
    assert story.rows("crashLooping")
    assert "oom" in story.codes


def test_node_pressure_evicts_the_pod_furthest_above_its_request():
    asks = {"resources": {"requests": {"memory": "5Gi"}}}
    story = play(
        [
            *nodes("a1", "b1"),
            deployment("honest", container=asks, affinity=preferring("a1")),
            deployment("greedy", affinity=preferring("a1")),
        ],
        "behaviors: [{selector: app=greedy, memory: 6Gi, memoryAfter: 60s}]",
    )
    (evicted,) = story.rows("failed", detail="Evicted")
    assert evicted.owner == "Deployment/greedy"
    assert 30_000 < evicted.time_ms < 43_000
    taint = "node.kubernetes.io/memory-pressure:NoSchedule"
    assert story.time("untainted", "a1", taint) - story.time(
        "tainted", "a1", taint
    ) == pytest.approx(300, abs=1)
    assert story.rows("scheduled")[0].node == "b1"


@pytest.mark.parametrize(("code", "restarted"), [(42, True), (1, False)])
def test_restart_rule_overrides_the_policy_for_its_exit_codes(code, restarted):
    rule = {"action": "Restart", "exitCodes": {"operator": "In", "values": [42]}}
    task = pod("task", container={"restartPolicy": "Never", "restartPolicyRules": [rule]})
    story = play([node("a1"), task], f"steps: [killContainer: {{pod: task, exitCode: {code}}}]")
    assert bool(story.rows("restarted")) is restarted
    assert bool(story.rows("failed", "task")) is not restarted


def test_image_is_pulled_once_a_node_and_one_at_a_time():
    story = play(
        [
            *nodes("a1", "b1"),
            deployment("web", 2, affinity=preferring("a1")),
            deployment("api", container={"image": "api:1"}, affinity=preferring("a1")),
        ],
        "{behaviors: [{namespace: default, pullTime: 30s}], steps: [drain: {node: a1}]}",
    )
    first, second = story.times("ready", "Deployment/web")
    assert second - first < 2
    assert sorted([first, story.time("ready", "Deployment/api")]) == pytest.approx(
        [31, 61], abs=1.5
    )


def test_failure_cascades_to_containers_that_need_the_service():
    story = play(
        [
            *nodes("a1", "b1"),
            deployment("db", affinity=preferring("a1")),
            service("db"),
            deployment("web", affinity=preferring("b1")),
        ],
        """
        behaviors: [{selector: app=web, needs: [db]}, {selector: app=db, readyAfter: 40s}]
        steps: [drain: {node: a1}]""",
    )
    (lost,) = story.rows("notServing", "Deployment/web")
    assert "Service default/db" in lost.cause
    assert story.time("ready", "Deployment/web") == pytest.approx(
        story.time("ready", "Deployment/db"), abs=1.1
    )


def test_survivors_overload_past_their_capacity():
    story = play(
        [node("a1"), deployment("web", 3), service("web")],
        """
        duration: 30s
        behaviors: [{selector: app=web, capacity: 100}]
        traffic: [{service: web, rate: 270}]
        steps: [{at: 10s, scale: {workload: deploy/web, replicas: 2}}]""",
    )
    assert story.run.traffic[5].failures == 0
    assert story.run.traffic[20].failures == pytest.approx(70)


def test_pod_without_a_readiness_probe_gets_requests_before_it_answers():
    web = deployment("web", 2, container={"readinessProbe": None})
    story = play(
        [node("a1"), web, service("web")],
        """
        behaviors: [{selector: app=web, readyAfter: 20s}]
        traffic: [{service: web, rate: 30}]
        steps: [scale: {workload: deploy/web, replicas: 3}]""",
    )
    assert story.failed_requests == pytest.approx(10 * 19, abs=15)


@pytest.mark.parametrize(("now", "least", "most"), [(120, 10, 18), (1800, 0, 3)])
def test_restart_before_the_snapshot_leaves_a_back_off_for_ten_minutes(now, least, most):
    state = {"restartCount": 1, "state": {"running": {"startedAt": at(60)}}}
    pods = [web_pod("x", "a1", 60, state=state), web_pod("y", "a1", now)]
    story = play([node("a1"), *pods], "steps: [killContainer: {pod: web-5d-x}]")
    assert least < story.time("restarted") < most
