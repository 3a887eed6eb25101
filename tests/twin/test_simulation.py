"""When a run ends, what a quiet one costs, and that an unmodelled feature makes it UNKNOWN."""

import pytest

from tests.twin import builders as b


def test_a_quiet_cluster_costs_the_same_for_a_day_as_for_a_minute():
    cluster = [*b.nodes("a1", "b1"), b.deployment("web", 3), b.deployment("big", cpu="64")]
    minute, day = (b.play(cluster, f"duration: {d}").run for d in ("1m", "24h"))
    assert minute.simulated_events == day.simulated_events
    assert (minute.ended_ms, day.ended_ms) == (60_000, 86_400_000)


def test_eviction_loop_is_cut_short_and_named():
    brief = [{"key": "k", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 30}]
    story = b.play(
        [b.node("a1"), b.deployment("web", 2, tolerations=brief)],
        "steps: [taint: {node: a1, taint: 'k:NoExecute'}]",
    )
    assert story.run.ended_because == "horizon"
    assert story.run.unsettled_workloads == {"default/Deployment/web"}
    assert story.verdict != "PASS"


def test_duration_that_ends_before_an_eviction_is_unknown():
    slow = [{"key": "k", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 600}]
    story = b.play(
        [*b.TWO_NODES, b.deployment("web", tolerations=slow, affinity=b.preferring("a1"))],
        "{duration: 1m, steps: [taint: {node: a1, taint: 'k:NoExecute'}]}",
    )
    assert story.verdict == "UNKNOWN"
    assert story.run.timeline[-1].time_ms <= 60_000
    assert "at 600 s" in story.run.unsettled[0]


@pytest.mark.parametrize(
    ("unmodelled", "code"),
    [
        ({"schedulerName": "volcano"}, "scheduler"),
        ({"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]}, "claim"),
        ({"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "unseen"}}]}, "volume"),
    ],
)
def test_replacement_that_needs_something_unmodelled_is_unknown(unmodelled, code):
    owner = ("apps/v1", "ReplicaSet", "web")
    pods = [b.found_pod(f"web-{on}", on, owner, **unmodelled) for on in ("a1", "b1")]
    story = b.play([*b.TWO_NODES, *pods], b.draining_a1("1m"))
    assert story.verdict == "UNKNOWN"
    assert any(code in doubt.code + doubt.summary.lower() for doubt in story.run.doubts)
