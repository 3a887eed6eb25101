"""The node lifecycle controller: when it notices a dead node, and how fast it taints a zone."""

from itertools import pairwise

import pytest

from tests.twin import builders as b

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
    manager = b.found_pod(
        "kube-controller-manager-b1",
        "b1",
        ("v1", "Node", "b1"),
        container={"name": command[0], "command": command},
    )
    manager["metadata"]["namespace"] = "kube-system"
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
