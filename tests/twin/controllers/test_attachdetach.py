"""The attach/detach controller: a disk must leave one node before it reaches the next."""

import pytest

from tests.twin import builders as b

MOUNT = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
PROFILE = """
assumeNone: [pdb]
settings: {volumeAttachLatency: 10s, volumeDetachLatency: 5s}"""


def cluster(make, mode="ReadWriteOnce"):
    spec = {"accessModes": [mode], "storageClassName": "disks", **b.ONE_GIB}
    db = make("db", volumes=MOUNT, affinity=b.preferring("a1"), tolerations=b.tolerating(10))
    return [
        *b.nodes("a1", "a2", "b1"),
        b.DISKS,
        b.item("v1", "PersistentVolumeClaim", "data", spec=spec),
        db,
    ]


def test_drained_pod_waits_for_detach_and_attach_in_its_zone():
    story = b.play(cluster(b.stateful_set), "steps: [drain: {node: a1}]", profile=PROFILE)
    assert story.rows("scheduled")[0].node == "a2"
    assert story.time("volumeAttached") == pytest.approx(15, abs=1)
    assert story.time("ready") == pytest.approx(16.5, abs=1.5)


def test_replacement_waits_for_ever_for_a_disk_on_a_dead_node():
    story = b.play(cluster(b.deployment), "steps: [failNode: {node: a1}]", profile=PROFILE)
    assert "Multi-Attach" in story.rows("volumeWaiting")[0].cause
    assert not story.rows("volumeAttached")
    assert story.verdict == "FAIL"


def test_shared_disk_attaches_beside_the_dead_node():
    story = b.play(
        cluster(b.deployment, "ReadWriteMany"), "steps: [failNode: {node: a1}]", profile=PROFILE
    )
    assert story.time("volumeAttached") - story.time("scheduled") == pytest.approx(10, abs=0.5)


@pytest.mark.parametrize(
    ("remedy", "wait"),
    [
        pytest.param(
            "deletePod: {pod: db-0, force: true}", 360, id="force detach takes six minutes"
        ),
        pytest.param(
            "taint: {node: a1, taint: 'node.kubernetes.io/out-of-service=x:NoExecute'}",
            0,
            id="out-of-service skips the wait",
        ),
    ],
)
def test_disk_leaves_a_dead_node_once_its_pod_is_gone(remedy, wait):
    scenario = f"steps: [failNode: {{node: a1}}, {{at: 2m, {remedy}}}]"
    story = b.play(cluster(b.stateful_set), scenario, profile=PROFILE)
    assert story.time("volumeAttached") - story.time("deleted") == pytest.approx(wait + 15, abs=0.5)


def test_disk_stays_attached_for_a_pod_that_comes_straight_back_to_its_node():
    story = b.play(cluster(b.stateful_set), "steps: [{deletePod: {pod: db-0}}]", profile=PROFILE)
    assert story.rows("scheduled")[0].node == "a1"
    assert not story.rows("volumeWaiting")
    assert story.time("ready") < 5
