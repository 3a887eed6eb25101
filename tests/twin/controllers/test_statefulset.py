"""The StatefulSet controller: rolling updates, dead nodes, and the claims of new ordinals."""

import pytest

from tests.twin import builders as b


def rolled(version, *before, max_unavailable=1, **own):
    """Restart four pods that take 20 s to be Ready, and return when each ordinal was deleted."""
    own["updateStrategy"] = {"rollingUpdate": {"maxUnavailable": max_unavailable}}
    steps = [*before, {"at": 200, "rolloutRestart": {"workload": "sts/db"}}]
    story = b.play(
        [b.node("a1", version=version), b.stateful_set("db", 4, own)],
        {"behaviors": [{"readyAfter": "20s"}], "steps": steps},
    )
    assert story.rows("rolloutFinished")
    return [story.times("terminating", f"db-{ordinal}")[-1] - 200 for ordinal in range(4)]


@pytest.mark.parametrize(
    ("version", "max_unavailable", "at_once"),
    [
        ("v1.34.3", 2, 1),
        ("v1.35.3", 2, 2),
        ("v1.35.4", 2, 1),
        ("v1.36.1", 2, 1),
        ("v1.37.0", 2, 2),
        ("v1.37.0", "80%", 3),
        ("v1.37.0", "10%", 1),
    ],
)
def test_max_unavailable_counts_in_the_releases_that_turn_it_on(version, max_unavailable, at_once):
    times = rolled(version, max_unavailable=max_unavailable)
    assert [time < 1 for time in times] == [False] * (4 - at_once) + [True] * at_once


@pytest.mark.parametrize(
    ("version", "policy", "waits"),
    [
        ("v1.33.4", "Parallel", False),
        ("v1.34.3", "Parallel", True),
        ("v1.33.4", "OrderedReady", True),
    ],
)
def test_parallel_rollout_waits_for_min_ready_seconds_from_1_34(version, policy, waits):
    *_, second, first = rolled(version, podManagementPolicy=policy, minReadySeconds=60)
    assert second - first == pytest.approx(82 if waits else 22, abs=2)


@pytest.mark.parametrize(
    ("version", "first"), [("v1.34.3", [3]), ("v1.35.0", []), ("v1.37.0", [0])]
)
def test_parallel_rollout_that_finds_a_pod_unready(version, first):
    lose = {"at": 195, "deletePod": {"pod": "db-0"}}
    times = rolled(version, lose, podManagementPolicy="Parallel")
    assert [ordinal for ordinal, time in enumerate(times) if time < 1] == first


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
    db = b.stateful_set("db", own=b.OWN_DISKS)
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
    db = b.stateful_set("db", own=b.OWN_DISKS)
    quota = b.item("v1", "ResourceQuota", "team", spec={"hard": hard})
    story = b.play(
        [*b.nodes("a1"), b.DISKS, db, quota], "steps: [{scale: {workload: sts/db, replicas: 2}}]"
    )
    assert story.verdict == verdict
    assert bool(story.rows("createRefused")) == (verdict == "FAIL")
