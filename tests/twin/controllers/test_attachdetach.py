"""The attach/detach controller: a disk must leave one node before it reaches the next."""

import pytest

from tests.twin import builders as b

MOUNT = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
PROFILE = """
assumeNone: [pdb]
settings: {volumeAttachLatency: 10s, volumeDetachLatency: 5s}"""


def cluster(make, mode="ReadWriteOnce"):
    spec = b.DISK_CLAIM | {"accessModes": [mode]}
    db = make("db", volumes=MOUNT, affinity=b.preferring("a1"), tolerations=b.tolerating(10))
    return [
        *b.nodes("a1", "a2", "b1"),
        b.DISKS,
        b.item("v1", "PersistentVolumeClaim", "data", spec=spec),
        db,
    ]


def on_five_seeds(objects, scenario):
    return [b.play(objects, scenario, seed, profile=PROFILE) for seed in range(1, 6)]


def test_drained_pod_waits_for_the_old_nodes_status_then_for_detach_and_attach_in_its_zone():
    stories = on_five_seeds(cluster(b.stateful_set), "steps: [drain: {node: a1}]")
    for story in stories:
        assert story.rows("scheduled")[0].node == "a2"
        assert story.time("ready") - story.time("volumeAttached") == pytest.approx(1.5, abs=1.5)
    waits = [story.time("volumeAttached") - story.time("succeeded") - 15 for story in stories]
    assert 0 < min(waits) < 2.5
    assert 7.5 < max(waits) < 10.2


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


def test_pod_that_comes_straight_back_to_its_node_waits_only_for_the_nodes_status():
    stories = on_five_seeds(cluster(b.stateful_set), "steps: [deletePod: {pod: db-0}]")
    assert {story.rows("scheduled")[0].node for story in stories} == {"a1"}
    # The disk is detached only if the status falls between the two pods.
    times = [story.time("ready") for story in stories if not story.rows("volumeWaiting")]
    assert len(times) >= 4
    assert min(times) < 5
    assert 7 < max(times) < 13


def test_surge_pod_beside_the_old_one_mounts_the_disk_at_once():
    scenario = "steps: [rolloutRestart: {workload: Deployment/db}]"
    for story in on_five_seeds(cluster(b.deployment), scenario):
        assert story.time("ready") < 3


def test_disk_stays_on_a_node_that_dies_before_it_has_reported_the_unmount():
    scenario = "steps: [cordon: {node: a1}, deletePod: {pod: db-0}, {at: 2s, failNode: {node: a1}}]"
    stories = on_five_seeds(cluster(b.stateful_set), scenario)
    assert sum(story.time("volumeAttached") > 360 for story in stories) >= 3


def test_disk_follows_a_pod_to_a_dead_node_and_leaves_it_when_the_pod_is_evicted():
    objects = [*cluster(b.deployment), b.node("a3")]
    steps = "cordon: {node: a3}, failNode: {node: a2}, drain: {node: a1}, uncordon: {node: a3}"
    story = b.play(objects, f"steps: [{steps}]", profile=PROFILE)
    assert [row.node for row in story.rows("scheduled")] == ["a2", "a3"]
    assert story.time("volumeAttached") - story.times("scheduled")[1] == pytest.approx(15, abs=0.5)


def test_shared_disk_attaches_to_several_nodes_at_once():
    objects = [*cluster(b.deployment, "ReadWriteMany"), b.node("a3")]
    steps = "cordon: {node: a1}, scale: {workload: Deployment/db, replicas: 3}"
    story = b.play(objects, f"steps: [{steps}]", profile=PROFILE)
    assert len({row.node for row in story.rows("volumeAttached")}) == 2
    assert story.times("volumeAttached") == pytest.approx([10, 10], abs=0.5)


@pytest.mark.parametrize(("on", "low", "high"), [("a1", 275, 285), ("a2", 0, 0)])
def test_disk_is_where_the_snapshots_nodes_list_it(on, low, high):
    name = "kubernetes.io/csi/disk.example.com^vol-1"
    nodes = {"a1": b.node("a1", ready="Unknown"), "a2": b.node("a2")}
    nodes[on]["status"] |= {"volumesAttached": [{"name": name}], "volumesInUse": [name]}
    spec = {"accessModes": ["ReadWriteOnce"], **b.ONE_GIB}
    claim = b.item("v1", "PersistentVolumeClaim", "data", spec=spec | {"volumeName": "pv"})
    csi = {"driver": "disk.example.com", "volumeHandle": "vol-1"}
    volume = b.item(
        "v1", "PersistentVolume", "pv", spec={"capacity": {"storage": "1Gi"}, "csi": csi}
    )
    creating = {"state": {"waiting": {"reason": "ContainerCreating"}}}
    fields = {"ready": False, "state": creating, "status": {"phase": "Pending"}, "volumes": MOUNT}
    pod = b.found_pod("db-0", "a2", ("apps/v1", "StatefulSet", "db"), **fields)
    pod["metadata"]["creationTimestamp"] = b.ago(100)
    objects = [*nodes.values(), b.NOW, b.stored(claim), b.stored(volume), pod]
    assert low < b.play(objects, "steps: []", profile=PROFILE).time("ready") < high + 3
