"""A production-shaped cluster of 40 nodes with many add-ons, if it is there: doubt stays rare."""

import pytest

from twin.drivers.inputs.cluster import read_snapshot
from twin.drivers.simulated.prepared import prepare
from twin.drivers.simulated.rehearse import run_judged
from twin.scenarios.loading import load_scenario


@pytest.fixture(scope="module")
def prepared(corpus):
    path = corpus.with_name("production") / "night1.json.gz"
    if not path.exists():
        pytest.skip(f"no {path}")
    return prepare(read_snapshot([path]))


def verdict(prepared, name, **values):
    return run_judged(prepared, load_scenario(name, values), 1).judgement.verdict


def test_idle_passes(prepared):
    assert verdict(prepared, "idle") == "PASS"


def test_every_drain_passes(prepared):
    verdicts = {verdict(prepared, "drain", node=node.name) for node in prepared.base.store.nodes}
    assert verdicts == {"PASS"}


@pytest.mark.parametrize("seed", range(1, 6))
def test_the_node_of_both_dns_pods_takes_every_entry_point_down(prepared, seed):
    scenario = load_scenario("node-failure", {"node": "ip-10-0-32-10.ec2.internal"})
    entry_points = run_judged(prepared, scenario, seed).judgement.entry_points
    assert [each.lost_seconds > 300 for each in entry_points] == [True] * 5
    causes = {cause.workload for each in entry_points for cause in each.root_causes}
    assert causes == {"kube-system/Deployment/coredns"}
