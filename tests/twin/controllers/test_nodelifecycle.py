"""The node lifecycle controller: when it notices a dead node, and how fast it taints a zone."""

from itertools import pairwise

import pytest

from tests.twin import builders as b
from tests.twin.apiserver.webhooks import webhook

NO_EXECUTE = "node.kubernetes.io/unreachable:NoExecute"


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
    cluster = b.nodes("a1", "b1", version=version)
    stories = [
        b.play(cluster, "steps: [failNode: {node: a1}]", s, profile=profile) for s in range(1, 6)
    ]
    times = [story.time("unready", "a1") for story in stories]
    assert grace - 10.3 <= min(times) < max(times) <= grace + 5
    assert ("behaves as v1.29" in stories[0].assumptions) == (version == "v1.23.5")


def test_flags_are_read_from_the_controller_managers_pod():
    command = ["kube-controller-manager", "--node-monitor-grace-period=2m"]
    manager = b.static_pod(command[0], "b1", command=command)
    story = b.play([*b.nodes("a1", "b1"), manager], "steps: [failNode: {node: a1}]")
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
    cluster = [b.node(f"a{i}", labels={"dies": str(i < dead)}) for i in range(size)]
    story = b.play([*cluster, b.node("b1")], "steps: [failNode: {selector: dies=True}]")
    times = story.times("tainted", detail=NO_EXECUTE)
    assert len(times) == dead
    gaps = [later - earlier for earlier, later in pairwise(times[-3:])]
    assert gaps == pytest.approx([gap, gap], abs=0.2)


@pytest.mark.parametrize(("version", "lag"), [("v1.32.3", 5), ("v1.33.4", 5), ("v1.34.3", 0)])
def test_no_execute_taint_comes_a_tick_late_before_v1_34(version, lag):
    story = b.play(b.nodes("a1", "b1", version=version), "steps: [failNode: {node: a1}]")
    tainted = story.time("tainted", "a1", NO_EXECUTE)
    assert tainted - story.time("unready", "a1") == pytest.approx(lag, abs=0.5)


def crowded(dead, pods_each):
    """Zone a, whose nodes all have pods, and one node in zone b."""
    names = [f"a{i}" for i in range(dead)]
    pods = [b.found_pod(f"{name}-{i}", name) for name in names for i in range(pods_each)]
    return [*b.nodes(*names, "b1"), *pods]


def marked(story):
    return [row.time_ms / 1000 for row in story.rows("unready") if row.kind == "Pod"]


ZONE_A_DIES = "failNode: {selector: topology.kubernetes.io/zone=a}"


@pytest.mark.parametrize(
    ("dead", "pods_each", "qps", "low", "high"),
    [
        pytest.param(1, 10, 20, 0, 0, id="within the burst"),
        pytest.param(1, 100, 20, 8, 9, id="one worker, which takes turns with the events"),
        pytest.param(40, 20, 20, 48, 62, id="eight workers"),
        pytest.param(40, 20, 1000, 1, 16, id="with a higher limit, only heartbeats spread them"),
    ],
)
def test_pods_are_marked_no_faster_than_the_request_limit(dead, pods_each, qps, low, high):
    profile = f"settings: {{kubeApiQps: {qps}}}"
    times = marked(b.play(crowded(dead, pods_each), f"steps: [{ZONE_A_DIES}]", profile=profile))
    assert len(times) == dead * pods_each
    assert low <= times[-1] - times[0] <= high


def test_small_zone_is_tainted_until_the_slow_pass_that_finds_it_mostly_down_has_ended():
    cluster = [*crowded(8, 100), b.node("a-left", labels={"topology.kubernetes.io/zone": "a"})]
    story = b.play(
        cluster, "steps: [failNode: {selector: 'kubernetes.io/hostname notin (a-left,b1)'}]"
    )
    tainted = story.times("tainted", detail=NO_EXECUTE)
    assert 2 <= len(tainted) < 8
    assert tainted[-1] <= marked(story)[-1]


@pytest.mark.parametrize("seconds", range(50, 80, 6))
def test_pods_of_nodes_that_come_back_during_a_pass_all_end_ready(seconds):
    step = ZONE_A_DIES.replace("}", f", mode: partition, for: {seconds}s}}")
    story = b.play(crowded(16, 40), f"steps: [{step}]")
    assert len(marked(story)) == len([row for row in story.rows("ready") if row.kind == "Pod"])


def guarded(resource):
    """A webhook on the resource, whose only pod is on a1."""
    return [
        *b.nodes("a1", "a2", "b1"),
        b.deployment("hook", affinity=b.preferring("a1")),
        b.service("hook"),
        webhook("UPDATE", resource),
    ]


@pytest.mark.parametrize(
    ("resource", "event", "subject"),
    [
        ("nodes", "tainted", "a1"),
        ("nodes/status", "unready", "a1"),
        ("pods/status", "unready", "Deployment/hook"),
    ],
)
def test_webhook_on_the_dead_node_refuses_the_write_until_it_has_another_pod(
    resource, event, subject
):
    crash = "failNode: {node: a1}"
    story = b.play(guarded(resource), f"steps: [{crash}]")
    assert not [time for time in story.times(event, subject) if time < 340]
    assert story.run.timeline[-1].time_ms < 400_000

    rescue = "{at: 2m, scale: {workload: Deployment/hook, replicas: 2}}"
    story = b.play(guarded(resource), f"steps: [cordon: {{node: a1}}, {crash}, {rescue}]")
    assert [time for time in story.times(event, subject) if 120 < time < 135]


@pytest.mark.parametrize(("age", "down"), [(9, False), (14, False), (30, True), (200, False)])
def test_node_whose_lease_is_overdue_has_used_that_much_of_its_grace_period(age, down):
    leases = [
        b.lease("a1", age),
        b.lease("a2", 0),
        b.lease("b1", 0),
        b.lease("x", 0, "kube-system", 1),
    ]
    cluster = [*b.THREE_NODES, *leases, b.web_pod(0, "a1"), b.service("web")]
    story = b.play(cluster, "{duration: 1m, traffic: [{service: web, rate: 1}]}")
    assert story.times("unready", "a1") == pytest.approx([22.5] * down, abs=2.6)
    assert story.failed_requests == 60 * down


def test_control_planes_lease_shows_that_most_nodes_are_silent():
    leases = [
        b.lease("a1", 30),
        b.lease("a2", 30),
        b.lease("b1", 1),
        b.lease("x", 0, "kube-system", 15),
    ]
    story = b.play([*b.THREE_NODES, *leases], "steps: []")
    assert {row.name for row in story.rows("unready")} == {"a1", "a2"}


def test_pods_that_are_still_ready_on_an_unknown_node_are_marked():
    cluster = [b.node("a1", ready="Unknown"), b.node("b1"), b.NOW, b.web_pod(0, "a1")]
    assert b.play(cluster, "duration: 1m").time("unready", "Deployment/web") <= 5.1


def test_taint_from_before_time_zero_has_used_the_zones_turn():
    taint = {"key": "node.kubernetes.io/unreachable", "effect": "NoExecute", "timeAdded": b.ago(2)}
    dead = [b.node("a1", ready="Unknown", taints=[taint]), b.node("a2", ready="Unknown")]
    story = b.play([*dead, b.node("b1"), b.NOW], "steps: []")
    tainted = story.time("tainted", "a2", NO_EXECUTE)
    assert tainted == pytest.approx(8, abs=0.1)
