"""Start-up times that are inferred from the timestamps of a snapshot's pods."""

import pytest

from tests.twin import builders as b


def test_start_up_time_comes_from_the_siblings_timestamps():
    story = b.play(
        [*b.nodes("a1", "b1"), b.timed_pod("x", "a1", 40), b.timed_pod("y", "b1", 40)],
        b.draining_a1("2m"),
    )
    assert story.time("ready") == pytest.approx(40, abs=2)
    assert "inferred from the pods' timestamps: default/Deployment/web" in story.assumptions
    assert "rebuilt from their pods: default/Deployment/web" in story.assumptions


@pytest.mark.parametrize("seed", range(1, 4))
def test_each_of_the_siblings_that_started_together_counts(seed):
    usual = [b.timed_pod(name, "b1", 40) for name in "xyz"]
    cluster = [*b.nodes("a1", "b1"), *usual, b.timed_pod("slow", "a1", 400)]
    story = b.play(cluster, b.draining_a1("2m"), seed)
    assert story.time("ready") == pytest.approx(40, abs=2)


def test_start_up_time_outlives_the_pods_that_a_change_replaces(tmp_path):
    ready = {"type": "Ready", "status": "True", "lastTransitionTime": "2026-01-01T00:01:30Z"}
    on_a1 = {"affinity": b.preferring("a1")}
    found = b.web_pod(1, "a1", status={"conditions": [ready]}, **on_a1)
    cluster = [*b.TWO_NODES, b.stored(b.deployment("web", **on_a1)), found]
    change = b.deployment("web", container={"env": [{"name": "A", "value": "b"}]}, **on_a1)
    rehearsal = b.rehearse_change(tmp_path, cluster, change, {"steps": [b.DRAIN_A1]})
    assert rehearsal.verdict == "FAIL"
    assert rehearsal.findings[0].downtime_seconds == pytest.approx(90, abs=3)


def test_inferred_start_up_never_trips_a_liveness_probe():
    probe = {"livenessProbe": {"tcpSocket": {"port": 80}, "periodSeconds": 1}}
    story = b.play(
        [*b.nodes("a1", "b1"), b.timed_pod("x", "a1", 40, container=probe)], b.draining_a1("2m")
    )
    assert not story.rows("restarted")
    assert story.rows("ready")


def test_readiness_gate_takes_as_long_as_it_did_for_the_siblings():
    gated = b.timed_pod("x", "a1", 25, readinessGates=[{"conditionType": "lb/healthy"}])
    gated["status"]["conditions"] += [
        {"type": "ContainersReady", "status": "True", "lastTransitionTime": b.BORN},
        {"type": "lb/healthy", "status": "True", "lastTransitionTime": b.at(25)},
    ]
    story = b.play([*b.nodes("a1", "b1"), gated], b.draining_a1("2m"))
    assert story.time("ready") == pytest.approx(26, abs=1.5)
