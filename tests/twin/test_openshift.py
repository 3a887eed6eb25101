"""A real OpenShift cluster of 6 nodes and 314 pods, if the corpus is there."""

import pytest
import yaml

from tests.twin.builders import Story
from twin.drivers.inputs.cluster import read_snapshot
from twin.drivers.simulated.prepared import prepare
from twin.drivers.simulated.rehearse import run_judged
from twin.engine.config import Config
from twin.scenarios.loading import load_scenario
from twin.world import World

PREFIX = "ci-op-2fcpj5j6-f6035-2lklf-"


@pytest.fixture(scope="module")
def prepared(corpus):
    return prepare(read_snapshot([corpus / "openshift-must-gather"]))


def play(prepared, name, node=None):
    scenario = load_scenario(name, {"node": PREFIX + node} if node else {})
    return Story(*run_judged(prepared, scenario, 1))


def outcome(story, name):
    return next(w for w in story.judgement.workloads if w.workload.endswith(f"/{name}"))


def test_budgets_equal_their_recorded_status(corpus, prepared):
    world = World(prepared.base, Config(), 1)
    files = corpus.glob("openshift-must-gather/namespaces/*/policy/poddisruptionbudgets.yaml")
    recorded = [item for file in files for item in yaml.safe_load(file.read_text())["items"]]
    assert len(recorded) == 22
    for item in recorded:
        budget = world.store.budgets["{namespace}/{name}".format(**item["metadata"])]
        fields = ("expectedPods", "desiredHealthy", "currentHealthy", "disruptionsAllowed")
        assert world.api.budgets.status(budget)[:4] == tuple(item["status"][f] for f in fields)


def test_idle_touches_only_the_two_rollouts_under_way(prepared):
    story = play(prepared, "idle")
    assert story.verdict == "PASS"
    touched = {row.owner for row in story.run.timeline}
    assert touched == {"Deployment/metrics-server", "Deployment/oauth-openshift"}


def test_drain_strands_prometheus_in_its_zone_while_the_router_recovers(prepared):
    story = play(prepared, "drain", "worker-b-hj8l2")
    causes = " ".join(finding.cause for finding in story.judgement.findings)
    assert "prometheus-k8s-1 cannot leave its volume's zone" in causes
    assert outcome(story, "router-default").recovered_after_seconds < 60


def test_node_failure_leaves_the_single_replica_dark_for_about_six_minutes(prepared):
    story = play(prepared, "node-failure", "worker-a-8hj4x")
    assert story.verdict == "FAIL"
    assert 335 < outcome(story, "kube-state-metrics").downtime_seconds < 400


def test_guard_pods_let_one_master_drain_and_hold_the_second(prepared):
    one = play(prepared, "drain", "master-1")
    assert one.rows("finished", "1")
    assert not [f for f in one.judgement.findings if "guard" in f.id and f.severity != "info"]
    params = {"selector": "node-role.kubernetes.io/master", "force": "true"}
    story = Story(*run_judged(prepared, load_scenario("drain", params), 1))
    assert any("etcd-guard" in row.detail for row in story.rows("evictionBlocked"))
