"""A workload without a pod on any node cannot be hit by a fault, so its run is UNKNOWN."""

import pytest

from tests.twin import builders as b

NO_PODS = b.item("v1", "ResourceQuota", "none", spec={"hard": {"pods": "0"}})


def elsewhere(pod):
    return pod | {"metadata": pod["metadata"] | {"namespace": "other"}}


@pytest.mark.parametrize(
    ("cluster", "code"),
    [
        (
            [*b.TWO_NODES, b.stored(b.deployment("db")), elsewhere(b.web_pod(1, "b1"))],
            "pods-unseen",
        ),
        ([b.item("v1", "Node", "a1"), b.deployment("web")], "capacity-unseen"),
        ([*b.TWO_NODES, b.deployment("web", schedulerName="volcano")], "unknown-scheduler"),
        ([*b.TWO_NODES, b.deployment("web", cpu="999")], "never-placed"),
        ([*b.TWO_NODES, b.deployment("web", nodeSelector={"pool": "none"})], "never-placed"),
        ([*b.TWO_NODES, b.deployment("web"), NO_PODS], "never-placed"),
        ([*b.TWO_NODES, b.pod("web", nodeSelector={"pool": "none"})], "never-placed"),
    ],
)
def test_workload_that_no_fault_can_hit_is_unknown(cluster, code):
    story = b.play(cluster, b.CRASHING_A1)
    assert (story.verdict, code in story.codes) == ("UNKNOWN", True)


def test_manifest_that_a_step_or_a_change_places_is_rehearsed(tmp_path):
    cluster = [*b.TWO_NODES, b.deployment("web", nodeSelector={"pool": "x"})]
    label = {"label": {"node": "b1", "label": "pool=x"}}
    assert b.play(cluster, {"steps": [label]}).verdict == "PASS"
    change = b.deployment("web", nodeSelector={"kubernetes.io/hostname": "b1"})
    assert b.rehearse_change(tmp_path, cluster, change, {"steps": [b.DRAIN_A1]}).verdict == "PASS"


def test_pod_that_was_pending_in_the_snapshot_is_no_doubt():
    pending = b.web_pod(
        1, None, ready=False, status={"phase": "Pending"}, nodeSelector={"pool": "none"}
    )
    story = b.play([*b.TWO_NODES, pending, b.deployment("db", 2)], {"steps": [{"wait": "5s"}]})
    assert (story.verdict, "already-short" in story.codes) == ("PASS", True)
