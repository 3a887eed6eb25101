"""Disks that must leave one node before they reach the next."""

import pytest

from tests.twin.builders import deployment, item, nodes, play, preferring, stateful_set, tolerating

PROFILE = """
assumeNone: [pdb]
settings: {volumeAttachLatency: 10s, volumeDetachLatency: 5s}"""
MOUNT = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
ROOM = {"resources": {"requests": {"storage": "1Gi"}}}
DISKS = item(
    "storage.k8s.io/v1",
    "StorageClass",
    "disks",
    provisioner="disk.example.com",
    volumeBindingMode="WaitForFirstConsumer",
)


def cluster(make, mode="ReadWriteOnce"):
    spec = {"accessModes": [mode], "storageClassName": "disks", **ROOM}
    db = make("db", volumes=MOUNT, affinity=preferring("a1"), tolerations=tolerating(10))
    return [
        *nodes("a1", "a2", "b1"),
        DISKS,
        item("v1", "PersistentVolumeClaim", "data", spec=spec),
        db,
    ]


def test_drained_pod_waits_for_detach_and_attach_in_its_zone():
    story = play(cluster(stateful_set), "steps: [drain: {node: a1}]", profile=PROFILE)
    assert story.rows("scheduled")[0].node == "a2"
    assert story.time("volumeAttached") == pytest.approx(15, abs=1)
    assert story.time("ready") == pytest.approx(16.5, abs=1.5)


def test_replacement_waits_for_ever_for_a_disk_on_a_dead_node():
    story = play(cluster(deployment), "steps: [failNode: {node: a1}]", profile=PROFILE)
    assert "Multi-Attach" in story.rows("volumeWaiting")[0].cause
    assert not story.rows("volumeAttached")
    assert story.verdict == "FAIL"


def test_shared_disk_attaches_beside_the_dead_node():
    story = play(
        cluster(deployment, "ReadWriteMany"), "steps: [failNode: {node: a1}]", profile=PROFILE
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
    story = play(cluster(stateful_set), scenario, profile=PROFILE)
    assert story.time("volumeAttached") - story.time("deleted") == pytest.approx(wait + 15, abs=0.5)


def test_new_ordinal_gets_a_claim_of_its_own():
    claim = {"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"], **ROOM}}
    claim["spec"]["storageClassName"] = "disks"
    db = stateful_set("db", own={"volumeClaimTemplates": [claim]})
    grow = "steps: [scale: {workload: sts/db, replicas: 2}]"
    assert play([*nodes("a1", "b1"), db], grow).verdict == "UNKNOWN"
    story = play([*nodes("a1", "b1"), DISKS, db], grow)
    assert story.rows("volumeAttached", "db-1", "data-db-1")
    assert story.verdict == "PASS"


def test_drain_names_the_scratch_data_that_it_destroys():
    web = deployment("web", 2, volumes=[{"name": "cache", "emptyDir": {}}])
    story = play([*nodes("a1", "b1"), web], "steps: [drain: {node: a1}]")
    assert [row.detail for row in story.rows("emptyDirLost")] == ["cache"]


def test_disk_stays_attached_for_a_pod_that_comes_straight_back_to_its_node():
    story = play(cluster(stateful_set), "steps: [{deletePod: {pod: db-0}}]", profile=PROFILE)
    assert story.rows("scheduled")[0].node == "a1"
    assert not story.rows("volumeWaiting")
    assert story.time("ready") < 5


@pytest.mark.parametrize(
    ("hard", "verdict"),
    [
        ({"persistentvolumeclaims": "1"}, "FAIL"),
        ({"disks.storageclass.storage.k8s.io/requests.storage": "1536Mi"}, "FAIL"),
        ({"requests.storage": "2Gi"}, "PASS"),
    ],
)
def test_quota_refuses_a_new_ordinals_claim(hard, verdict):
    spec = {"accessModes": ["ReadWriteOnce"], "storageClassName": "disks", **ROOM}
    db = stateful_set(
        "db", 1, {"volumeClaimTemplates": [{"metadata": {"name": "d"}, "spec": spec}]}
    )
    quota = item("v1", "ResourceQuota", "team", spec={"hard": hard})
    story = play(
        [*nodes("a1"), DISKS, db, quota], "steps: [{scale: {workload: sts/db, replicas: 2}}]"
    )
    assert story.verdict == verdict
    assert bool(story.rows("createRefused")) == (verdict == "FAIL")
