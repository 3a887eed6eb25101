"""A production-shaped cluster of 40 nodes with many add-ons, if it is there: doubt stays rare."""

import math

import pytest

from tests.twin import builders as b
from twin.drivers.inputs.cluster import read_snapshot
from twin.drivers.simulated.prepared import prepare
from twin.drivers.simulated.rehearse import run_judged
from twin.scenarios.loading import load_scenario


@pytest.fixture(scope="module")
def prepared(production):
    return prepare(read_snapshot([production / "night1.json.gz"]))


def run_of(prepared, name, seed=1, **values):
    return b.Story(*run_judged(prepared, load_scenario(name, values), seed))


def test_idle_passes(prepared):
    assert run_of(prepared, "idle").verdict == "PASS"


def test_every_drain_passes(prepared):
    nodes = prepared.base.store.nodes
    verdicts = {run_of(prepared, "drain", node=node.name).verdict for node in nodes}
    assert verdicts == {"PASS"}


@pytest.mark.parametrize("seed", range(1, 6))
def test_the_node_of_both_dns_pods_takes_every_entry_point_down(prepared, seed):
    scenario = load_scenario("node-failure", {"node": "ip-10-0-32-10.ec2.internal"})
    entry_points = run_judged(prepared, scenario, seed).judgement.entry_points
    assert [each.lost_seconds > 300 for each in entry_points] == [True] * 5
    causes = {cause.workload for each in entry_points for cause in each.root_causes}
    assert causes == {"kube-system/Deployment/coredns"}


@pytest.mark.parametrize("seed", range(1, 6))
def test_a_zone_stays_down_and_so_do_the_pods_whose_disks_are_there(prepared, seed):
    story = run_of(prepared, "zone-outage", seed, zone="us-east-1a")
    assert len(story.run.doubts) <= 2
    zones = {row.detail.split()[1] for row in story.rows("launched")}
    assert zones == {"us-east-1b", "us-east-1c"}
    store = prepared.base.store
    with_disks = [pod for pod in store.pods if pod.template.claims(pod.name)]
    stranded = [pod for pod in with_disks if store.nodes[pod.node].zone == "us-east-1a"]
    assert stranded
    assert not any(story.rows("ready", pod.name) for pod in stranded)


@pytest.mark.parametrize("seed", range(1, 6))
def test_a_spot_notice_launches_a_replacement_within_15_s(prepared, seed):
    story = run_of(prepared, "spot-reclaim", seed)
    assert story.times("launched")[0] - story.times("reclaimNotice")[0] < 15


def test_a_drift_keeps_to_its_budget_and_names_the_pod_that_holds_it_up(prepared):
    story = run_of(prepared, "karpenter-drift", 1, nodePool="general")
    labels = (node.labels for node in prepared.base.store.nodes)
    size, leaving = sum(each.get("karpenter.sh/nodepool") == "general" for each in labels), 0
    for row in (row for row in story.run.timeline if row.kind == "Node"):
        size += (row.event == "ready") - (row.event == "deleted")
        leaving -= row.event == "deleted"
        if row.event == "tainted" and row.detail.startswith("karpenter.sh/disrupted"):
            leaving += 1
            assert leaving <= math.ceil(size / 10)
    (blocked,) = [each for each in story.judgement.findings if each.code == "drain-blocked"]
    assert "warehouse-sync-xgk42r5kfp-qvmpj" in blocked.cause
    assert len([row for row in story.rows("deleted") if row.kind == "Node"]) == 30
