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


@pytest.mark.parametrize(("dated", "seconds"), [({}, 300), ({"timeAdded": b.ago(100)}, 200)])
def test_taint_without_a_date_is_an_assumption(dated, seconds):
    taint = {"key": "maintenance", "effect": "NoExecute"}
    patient = [taint | {"operator": "Exists", "tolerationSeconds": 300}]
    pod = b.found_pod("web", "a1", tolerations=patient)
    story = b.play([b.node("a1", taints=[taint | dated]), b.NOW, pod], "duration: 6m")
    assert story.time("terminating") == pytest.approx(seconds, abs=1)
    assert ("timeAdded" in story.assumptions) == (not dated)
