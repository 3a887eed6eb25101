"""The taint eviction controller: when a pod's NoExecute toleration runs out."""

import pytest

from tests.twin import builders as b


@pytest.mark.parametrize(
    ("outage", "evicted"),
    [
        pytest.param("2m", False, id="node recovers in time"),
        pytest.param("10m", True, id="outage outlasts the toleration"),
    ],
)
def test_pod_is_evicted_only_after_its_toleration(outage, evicted):
    story = b.play(
        [*b.nodes("a1", "b1"), b.web_on("a1")], f"steps: [failNode: {{node: a1, for: {outage}}}]"
    )
    assert bool(story.rows("terminating")) is evicted
    assert story.rows("ready", "Deployment/web")


def test_node_found_dead_evicts_when_the_rest_of_the_toleration_has_passed():
    taint = {"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"}
    dead = b.node("a1", ready="Unknown", taints=[{**taint, "timeAdded": "2026-01-01T00:10:00Z"}])
    alive = b.node("b1")
    alive["status"]["conditions"][0]["lastHeartbeatTime"] = "2026-01-01T00:12:00Z"
    pod = b.found_pod("web-5d-x", "a1", ("apps/v1", "ReplicaSet", "web-5d"), ready=False)
    story = b.play([dead, alive, pod], "steps: []")
    assert story.time("terminating") == pytest.approx(180, abs=1)
    assert story.rows("ready")[0].node == "b1"


MAINTENANCE = {"key": "maintenance", "effect": "NoExecute"}


def patient(name, seconds, bound_ago=300):
    tolerations = [MAINTENANCE | {"operator": "Exists", "tolerationSeconds": seconds}]
    pod = b.found_pod(name, "a1", tolerations=tolerations)
    bound = {"type": "PodScheduled", "status": "True", "lastTransitionTime": b.ago(bound_ago)}
    pod["status"]["conditions"].append(bound)
    return pod


def evicted(pod, ago):
    target = {"type": "DisruptionTarget", "status": "True", "reason": "DeletionByTaintManager"}
    pod["status"]["conditions"].append(target)
    return b.terminating(pod, ago)


@pytest.mark.parametrize(("bound_ago", "seconds"), [(300, 100), (40, 160)])
def test_toleration_runs_from_the_taint_or_else_the_binding(bound_ago, seconds):
    node = b.node("a1", taints=[MAINTENANCE | {"timeAdded": b.ago(100)}])
    story = b.play([node, b.NOW, patient("web", 200, bound_ago)], "duration: 6m")
    assert story.time("terminating") == pytest.approx(seconds, abs=0.1)
    assert "timeAdded" not in story.assumptions


@pytest.mark.parametrize(
    ("others", "earliest", "latest"),
    [
        pytest.param([], 0, 200, id="nothing tells"),
        pytest.param([patient("db", 50)], 150, 200, id="a shorter toleration has not run out"),
        pytest.param([patient("db", 50, 10)], 0, 200, id="a newcomer tells nothing"),
        pytest.param([evicted(patient("db", 50), 10)], 140, 140, id="an eviction dates it"),
    ],
)
def test_taint_without_a_date_has_any_age_that_the_pods_allow(others, earliest, latest):
    cluster = [b.node("a1", taints=[MAINTENANCE]), b.NOW, patient("web", 200), *others]
    stories = [b.play(cluster, "duration: 6m", seed) for seed in range(1, 6)]
    times, fifth = [story.time("terminating", "web") for story in stories], (latest - earliest) / 5
    assert earliest <= min(times) <= earliest + fifth + 0.1
    assert latest - fifth <= max(times) <= latest + 0.1
    assert "timeAdded" in stories[0].assumptions
