"""Node-pressure eviction, and the OOM killer where the kubelet may evict nothing."""

import pytest

from tests.twin import builders as b


def test_node_pressure_evicts_the_pod_furthest_above_its_request():
    asks = {"resources": {"requests": {"memory": "5Gi"}}}
    story = b.play(
        [
            *b.nodes("a1", "b1"),
            b.deployment("honest", container=asks, affinity=b.preferring("a1")),
            b.deployment("greedy", affinity=b.preferring("a1")),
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


def test_kernel_kills_where_the_kubelet_may_evict_no_pod():
    web = b.deployment("web", 2, priorityClassName="system-node-critical")
    story = b.play(
        [b.node("a1", memory="4Gi"), web], {"behaviors": [{"memory": "3Gi"}], "duration": 600}
    )
    assert "oom" in story.codes
    assert not story.rows("failed")


TAINTS = {"MemoryPressure": "memory", "DiskPressure": "disk", "PIDPressure": "pid"}
NO_REQUESTS = {"container": {"resources": {}}}
TOLERANT = {"tolerations": [{"operator": "Exists"}]}


def under(pressure, shown="condition"):
    node = b.node("a1")
    if shown == "condition":
        node["status"]["conditions"].append({"type": pressure, "status": "True"})
    else:
        key = f"node.kubernetes.io/{TAINTS[pressure]}-pressure"
        node["spec"]["taints"] = [{"key": key, "effect": "NoSchedule"}]
    return node


@pytest.mark.parametrize("shown", ["condition", "taint"])
@pytest.mark.parametrize(
    ("pressure", "spec", "admitted"),
    [
        ("DiskPressure", TOLERANT, False),
        ("PIDPressure", TOLERANT, False),
        ("DiskPressure", {"priorityClassName": "system-node-critical"}, True),
        ("MemoryPressure", {}, True),
        ("MemoryPressure", NO_REQUESTS, False),
        ("MemoryPressure", NO_REQUESTS | {"overhead": {"memory": "100Mi"}}, False),
        ("MemoryPressure", NO_REQUESTS | {"resources": {"requests": {"cpu": "1"}}}, True),
        ("MemoryPressure", NO_REQUESTS | TOLERANT, True),
    ],
)
def test_node_under_pressure_refuses_pods(shown, pressure, spec, admitted):
    web = b.deployment("web", 0, nodeName="a1", **spec)
    story = b.play([under(pressure, shown), web], {"steps": [b.scale_web(1)]})
    assert bool(story.rows("ready")) is admitted
    assert bool(story.rows("pressureRefused", detail=pressure)) is not admitted
    assert (story.verdict == "PASS") is admitted
    if pressure != "MemoryPressure" and not admitted:
        assert "oom" not in story.codes
        assert "node-pressure" in {finding.category for finding in story.judgement.findings}


@pytest.mark.parametrize("shown", ["condition", "taint"])
def test_node_under_pressure_refuses_a_pod_that_the_scheduler_binds(shown):
    web = b.deployment("web", 0, **TOLERANT)
    story = b.play([under("DiskPressure", shown), web], {"steps": [b.scale_web(1)], "duration": 5})
    assert story.rows("scheduled")
    assert story.rows("pressureRefused", detail="DiskPressure")
    assert not story.rows("ready")


def test_scheduler_avoids_a_node_that_shows_only_the_condition():
    cluster = [under("DiskPressure"), b.node("b1"), b.deployment("web", 0, affinity=b.ON_A1)]
    story = b.play(cluster, {"steps": [b.scale_web(1)]})
    assert [row.node for row in story.rows("scheduled")] == ["b1"]


@pytest.mark.parametrize(
    ("other", "steps", "verdict"),
    [
        ("a1", [], "UNKNOWN"),
        ("b1", [], "PASS"),
        ("b1", [{"drain": {"node": "b1"}}], "UNKNOWN"),
    ],
)
def test_eviction_that_may_be_due_is_a_doubt_where_it_would_matter(other, steps, verdict):
    nodes = [under("DiskPressure"), *b.nodes("b1", "b2")]
    story = b.play([*nodes, b.web_pod(0, "a1"), b.web_pod(1, other)], {"steps": steps})
    assert not story.rows("failed")
    assert story.verdict == verdict
