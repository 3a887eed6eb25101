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
