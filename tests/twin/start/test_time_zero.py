"""How time zero, and the age of each event before it, follow from a snapshot's timestamps."""

from dataclasses import replace
from datetime import datetime

import pytest

from tests.twin import builders as b
from twin.start.base import Base


def just_ready(kind, available):
    """A workload with `minReadySeconds: 60`, whose two pods turned Ready just before the dump."""
    own = {"minReadySeconds": 60} | ({} if kind == "DaemonSet" else {"replicas": 2})
    status = {"availableReplicas": available, "numberAvailable": available}
    owner = b.stored(b.workload(kind, "web", own)) | {"status": status}
    on = enumerate(["a1", "b1"])
    return [
        *b.TWO_NODES,
        owner,
        *(b.found_pod(f"web-{i}", n, ("apps/v1", kind, "web")) for i, n in on),
    ]


@pytest.mark.parametrize(("available", "age_ms"), [(2, 60_000), (0, 0)])
@pytest.mark.parametrize("kind", ["ReplicaSet", "StatefulSet", "DaemonSet"])
def test_available_pods_have_been_ready_for_min_ready_seconds(kind, available, age_ms):
    pods = b.prepared_of(just_ready(kind, available)).base.store.pods
    assert pods["default/web-0"].ready_since_ms == -age_ms


@pytest.mark.parametrize("kind", ["StatefulSet", "DaemonSet"])
def test_pods_that_have_just_become_available_roll_at_once_and_singly(kind):
    story = b.play(just_ready(kind, 2), f"steps: [rolloutRestart: {{workload: {kind}/web}}]")
    assert story.times("terminating") == pytest.approx([0, 63], abs=3)


def test_a_crash_after_the_last_change_of_a_condition_is_not_in_the_future():
    ended = {
        "exitCode": 1,
        "startedAt": "2026-01-01T00:03:59Z",
        "finishedAt": "2026-01-01T00:04:00Z",
    }
    state = b.CRASH_LOOPING | {"lastState": {"terminated": ended}}
    story = b.play(
        [*b.TWO_NODES, b.found_pod("job", "a1", ready=False, state=state)], "duration: 6m"
    )
    assert story.times("restarted") == pytest.approx([300], abs=15)


def test_a_toleration_of_the_newest_taint_runs_from_time_zero():
    taint = {"key": "node.kubernetes.io/not-ready", "effect": "NoExecute"}
    tainted = b.node("a1", ready="False", taints=[taint | {"timeAdded": "2026-01-01T00:04:00Z"}])
    story = b.play([tainted, b.node("b1"), b.found_pod("web", "a1")], "duration: 10m")
    assert story.time("terminating") == pytest.approx(300, abs=1)


def time_zeros(base):
    """Return the time zero of seeds 1 to 5, in seconds after `b.ago(0)`."""
    now = datetime.fromisoformat(b.ago(0))
    return sorted((base.for_run({}, s).time_zero - now).total_seconds() for s in range(1, 6))


@pytest.mark.parametrize(
    ("leases", "earliest", "latest"),
    [
        pytest.param([], -300, -300, id="none"),
        pytest.param([b.lease("a1", 0), b.lease("b1", 4)], 0, 6.2, id="nodes"),
        pytest.param([b.lease("a1", 0), b.lease("b1", 90)], 0, 10.2, id="a dead node"),
        pytest.param([b.lease("a1", 3), b.lease("x", 0, "kube-system", 15)], 0, 2.04, id="leader"),
        pytest.param([b.lease("x", 0, "shop")], -300, -300, id="an application's"),
    ],
)
def test_undated_dump_was_taken_between_the_last_renewal_and_the_next(leases, earliest, latest):
    base = b.prepared_of([*b.TWO_NODES, b.found_pod("web", "a1"), *leases]).base
    parts = [earliest + (latest - earliest) * part for part in (0.1, 0.3, 0.5, 0.7, 0.9)]
    assert time_zeros(base) == pytest.approx(parts, abs=0.01)


def test_dated_snapshot_has_one_time_zero():
    snapshot = b.prepared_of([*b.TWO_NODES, b.lease("a1", 3)]).base.snapshot
    assert time_zeros(Base(replace(snapshot, taken_at=datetime.fromisoformat(b.ago(0))))) == [0] * 5


def test_a_late_time_zero_makes_no_pod_ignore_sigterm():
    cluster = [*b.TWO_NODES, b.lease("a1", 0), b.terminating(b.found_pod("web", "a1"), 0)]
    assert max(b.play(cluster, "steps: []", seed).time("deleted") for seed in range(1, 6)) < 2
