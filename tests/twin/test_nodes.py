"""Node failures, zone limits and the control plane."""

from itertools import pairwise

import pytest

from tests.twin.builders import (
    deployment,
    found_pod,
    node,
    nodes,
    play,
    preferring,
    stateful_set,
    stored,
    tolerating,
)

NO_EXECUTE = "node.kubernetes.io/unreachable:NoExecute"
CONTROL_PLANE = {"node-role.kubernetes.io/control-plane": ""}
RESERVED = [{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}]


def web_on(name, seconds=300):
    return deployment("web", affinity=preferring(name), tolerations=tolerating(seconds))


@pytest.mark.parametrize(
    ("outage", "evicted"),
    [
        pytest.param("2m", False, id="node recovers in time"),
        pytest.param("10m", True, id="outage outlasts the toleration"),
    ],
)
def test_pod_is_evicted_only_after_its_toleration(outage, evicted):
    story = play(
        [*nodes("a1", "b1"), web_on("a1")], f"steps: [failNode: {{node: a1, for: {outage}}}]"
    )
    assert bool(story.rows("terminating")) is evicted
    assert story.rows("ready", "Deployment/web")


@pytest.mark.parametrize(
    ("version", "profile", "grace"),
    [
        ("v1.34.3", "{}", 50),
        ("v1.31.4", "{}", 40),
        ("v1.23.5", "{}", 40),
        ("v1.34.3", "settings: {nodeMonitorGracePeriod: 20s}", 20),
    ],
)
def test_detection_follows_the_grace_period(version, profile, grace):
    cluster = nodes("a1", "b1", version=version)
    stories = [
        play(cluster, "steps: [failNode: {node: a1}]", s, profile=profile) for s in range(1, 6)
    ]
    times = [story.time("unready", "a1") for story in stories]
    assert grace - 10.3 <= min(times) < max(times) <= grace + 5
    assert ("behaves as v1.29" in stories[0].assumptions) == (version == "v1.23.5")


def test_flags_are_read_from_the_controller_managers_pod():
    command = ["kube-controller-manager", "--node-monitor-grace-period=2m"]
    manager = found_pod(
        "kube-controller-manager-b1",
        "b1",
        ("v1", "Node", "b1"),
        container={"name": command[0], "command": command},
    )
    manager["metadata"]["namespace"] = "kube-system"
    story = play([*nodes("a1", "b1"), manager], "steps: [failNode: {node: a1}]")
    assert 109 < story.time("unready", "a1") <= 125


@pytest.mark.parametrize(
    ("size", "dead", "gap"),
    [
        pytest.param(10, 4, 10, id="a few nodes: one every 10 s"),
        pytest.param(60, 40, 100, id="most of a large zone: one every 100 s"),
        pytest.param(6, 6, 10, id="a whole zone: one every 10 s"),
    ],
)
def test_zone_paces_its_taints(size, dead, gap):
    cluster = [node(f"a{i}", labels={"dies": str(i < dead)}) for i in range(size)]
    story = play([*cluster, node("b1")], "steps: [failNode: {selector: dies=True}]")
    times = story.times("tainted", detail=NO_EXECUTE)
    assert len(times) == dead
    assert [b - a for a, b in pairwise(times[-3:])] == pytest.approx([gap, gap], abs=0.2)


def test_node_found_dead_evicts_when_the_rest_of_the_toleration_has_passed():
    taint = {"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"}
    dead = node("a1", ready="Unknown", taints=[{**taint, "timeAdded": "2026-01-01T00:10:00Z"}])
    alive = node("b1")
    alive["status"]["conditions"][0]["lastHeartbeatTime"] = "2026-01-01T00:12:00Z"
    pod = found_pod("web-5d-x", "a1", ("apps/v1", "ReplicaSet", "web-5d"), ready=False)
    story = play([dead, alive, pod], "steps: []")
    assert story.time("terminating") == pytest.approx(180, abs=1)
    assert story.rows("ready")[0].node == "b1"


def test_stateful_pod_on_a_dead_node_is_never_replaced():
    db = stateful_set("db", affinity=preferring("a1"))
    story = play([*nodes("a1", "b1"), db], "steps: [failNode: {node: a1}]")
    assert story.rows("terminating")
    assert not story.rows("created")
    assert story.verdict == "FAIL"


def test_graceful_shutdown_ends_pods_at_once_so_they_are_replaced():
    story = play(
        [*nodes("a1", "b1"), web_on("a1")],
        "{settings: {shutdownGracePeriod: 30s}, steps: [failNode: {node: a1, mode: shutdown}]}",
    )
    assert story.time("failed", "Deployment/web", "Terminated") < 1
    assert story.time("ready", "Deployment/web") < 5
    assert story.time("crashed") == pytest.approx(31)


def control_plane(count):
    return [node(f"m{i}", labels=CONTROL_PLANE, taints=RESERVED) for i in range(1, count + 1)]


@pytest.mark.parametrize(
    ("members", "lost", "survives"),
    [(3, ["m1"], True), (3, ["m1", "m2"], False), (1, ["m1"], False)],
)
def test_nothing_is_replaced_without_a_quorum(members, lost, survives):
    steps = [{"failNode": {"node": name}} for name in [*lost, "a1"]]
    story = play([*control_plane(members), *nodes("a1", "b1"), web_on("a1")], {"steps": steps})
    assert bool(story.rows("created")) is survives
    assert bool(story.rows("controlPlaneDown")) is not survives


def test_restarted_control_plane_begins_its_timers_afresh():
    story = play(
        [*control_plane(1), *nodes("a1", "b1"), web_on("a1")],
        "steps: [failNode: {node: a1}, {at: 200s, failNode: {node: m1, for: 20s}}]",
    )
    assert story.time("terminating") == pytest.approx(story.time("controlPlaneUp") + 300, abs=1)


def test_steps_fail_while_the_api_server_is_down():
    cluster = [*control_plane(1), stored(node("a1"))]
    story = play(cluster, "steps: [failNode: {node: m1}, cordon: {node: a1}]")
    assert "cannot be reached" in story.rows("failed", "2")[0].cause


def test_a_quiet_cluster_costs_the_same_for_a_day_as_for_a_minute():
    cluster = [*nodes("a1", "b1"), deployment("web", 3), deployment("big", cpu="64")]
    minute, day = (play(cluster, f"duration: {d}").run for d in ("1m", "24h"))
    assert minute.simulated_events == day.simulated_events
    assert (minute.ended_ms, day.ended_ms) == (60_000, 86_400_000)


@pytest.mark.parametrize(("version", "lag"), [("v1.32.3", 5), ("v1.33.4", 5), ("v1.34.3", 0)])
def test_no_execute_taint_comes_a_tick_late_before_v1_34(version, lag):
    story = play(nodes("a1", "b1", version=version), "steps: [failNode: {node: a1}]")
    tainted = story.time("tainted", "a1", NO_EXECUTE)
    assert tainted - story.time("unready", "a1") == pytest.approx(lag, abs=0.5)
