"""How time zero, and the age of each event before it, follow from a snapshot's timestamps."""

import pytest

from tests.twin import builders as b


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
