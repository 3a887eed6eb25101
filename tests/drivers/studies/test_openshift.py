"""Sweeps of a real OpenShift cluster, against what its manifests say."""

import pytest

from tests.drivers.studies.clusters import prepared_of
from twin.drivers.studies.runner import Runner
from twin.drivers.studies.sweep import sweep
from twin.scenarios.loading import read_scenario_file

PREFIX = "ci-op-2fcpj5j6-f6035-2lklf-"
PROMETHEUS = "openshift-monitoring/StatefulSet/prometheus-k8s"


@pytest.fixture(scope="module")
def runner(corpus):
    return Runner(prepared_of(corpus / "openshift-must-gather", ()))


def test_a_zone_takes_down_its_single_replicas_and_neither_pairs_nor_the_control_plane(runner):
    found = sweep(runner, read_scenario_file("node-failure"), each="zone", seeds=[1])

    assert len(found.results) == 3
    workloads = runner.prepared.base.initial.workloads
    for result in found.results:
        assert result.target.note == "2 nodes, 1 control plane"
        alone = {
            ref
            for ref, workload in workloads.items()
            if "/Deployment/" in ref
            and workload.desired == 1
            and workload.pods[0].node in result.target.nodes
        }
        dark = {f.workload for f in result.findings if f.code == "dark" and "/Deployment/" in f.id}
        # In mid-rollout, metrics-server has one pod that is not terminating.
        assert dark - {"openshift-monitoring/Deployment/metrics-server"} == alone
        assert "control-plane-down" not in {finding.code for finding in result.findings}


def test_budgets_let_every_node_drain_and_what_has_nowhere_to_go_waits(runner):
    found = sweep(runner, read_scenario_file("drain"), each="node", seeds=[1], count_spare=True)

    on = {c.finding.id: sorted(t.removeprefix(PREFIX) for t in c.targets) for c in found.causes}
    assert sum(result.target.note == "control plane" for result in found.results) == 3
    assert not [key for key in on if key.startswith("drain-blocked") or "-guard" in key]
    # An installer pod without a controller runs there, and kubectl refuses it without --force.
    assert on["step-failed:step-1"] == ["master-0"]
    # Three replicas on three masters, one a node.
    assert on["short:openshift-apiserver/Deployment/apiserver"] == ["master-1", "master-2"]
    # Its volumes are in zones b and c, which have one worker each.
    assert on[f"short:{PROMETHEUS}"] == ["worker-b-hj8l2", "worker-c-z8hfz"]
    assert (found.slack.nodes, found.slack.of, found.slack.workloads) == (0, 3, (PROMETHEUS,))
