"""The StatefulSet controller: partitions, dead nodes, and the claims of new ordinals."""

import pytest

from tests.twin import builders as b


def test_pod_below_the_partition_comes_back_as_it_was(tmp_path):
    held = {"updateStrategy": {"rollingUpdate": {"partition": 2}}}
    change = b.stateful_set("db", 2, held, cpu="9")
    scenario = {"steps": [{"deletePod": {"pod": "db-0"}}]}
    rehearsal = b.rehearse_change(
        tmp_path, [*b.THREE_NODES, b.stateful_set("db", 2)], change, scenario
    )
    assert rehearsal.verdict == "PASS"


def test_stateful_pod_on_a_dead_node_is_never_replaced():
    db = b.stateful_set("db", affinity=b.preferring("a1"))
    story = b.play([*b.nodes("a1", "b1"), db], "steps: [failNode: {node: a1}]")
    assert story.rows("terminating")
    assert not story.rows("created")
    assert story.verdict == "FAIL"


def test_new_ordinal_gets_a_claim_of_its_own():
    claim = {"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"], **b.ONE_GIB}}
    claim["spec"]["storageClassName"] = "disks"
    db = b.stateful_set("db", own={"volumeClaimTemplates": [claim]})
    grow = "steps: [scale: {workload: sts/db, replicas: 2}]"
    assert b.play([*b.nodes("a1", "b1"), db], grow).verdict == "UNKNOWN"
    story = b.play([*b.nodes("a1", "b1"), b.DISKS, db], grow)
    assert story.rows("volumeAttached", "db-1", "data-db-1")
    assert story.verdict == "PASS"


@pytest.mark.parametrize(
    ("hard", "verdict"),
    [
        ({"persistentvolumeclaims": "1"}, "FAIL"),
        ({"disks.storageclass.storage.k8s.io/requests.storage": "1536Mi"}, "FAIL"),
        ({"requests.storage": "2Gi"}, "PASS"),
    ],
)
def test_quota_refuses_a_new_ordinals_claim(hard, verdict):
    spec = {"accessModes": ["ReadWriteOnce"], "storageClassName": "disks", **b.ONE_GIB}
    db = b.stateful_set(
        "db", 1, {"volumeClaimTemplates": [{"metadata": {"name": "d"}, "spec": spec}]}
    )
    quota = b.item("v1", "ResourceQuota", "team", spec={"hard": hard})
    story = b.play(
        [*b.nodes("a1"), b.DISKS, db, quota], "steps: [{scale: {workload: sts/db, replicas: 2}}]"
    )
    assert story.verdict == verdict
    assert bool(story.rows("createRefused")) == (verdict == "FAIL")
