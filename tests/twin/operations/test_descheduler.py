"""The descheduler, which evicts pods that no longer match their node."""

from tests.twin import builders as b


def test_descheduler_moves_a_pod_that_relabelling_left_behind():
    cluster = [
        b.node("a1", labels={"disk": "ssd"}),
        b.node("b1"),
        b.deployment("db", nodeSelector={"disk": "ssd"}),
        b.pod("bare"),
    ]
    relabel = "label: {node: a1, label: disk-}, label: {node: b1, label: disk=ssd}"
    assert not b.play(cluster, f"steps: [{relabel}]").rows("terminating")
    story = b.play(cluster, f"steps: [{relabel}, deschedule: {{}}]")
    assert [row.node for row in story.rows("ready", "Deployment/db")] == ["b1"]
