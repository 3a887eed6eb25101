"""The benchmarks' generators make clusters that the twin reads, and finds at rest."""

import pytest

from benchmarks import bigcluster, objects, shapes
from tests.drivers.studies import clusters as c
from twin.drivers.simulated.rehearse import run_judged


def prepared_of(tmp_path, items):
    (path := tmp_path / "cluster.json").write_text(objects.listing(items))
    return c.prepared_of(path)


@pytest.mark.parametrize("shape", shapes.SHAPES)
def test_each_shape_loads_with_all_its_pods_ready_and_nothing_to_do(tmp_path, shape):
    prepared = prepared_of(tmp_path, shapes.cluster(shape, 12))

    run, judgement = run_judged(prepared, c.scenario(steps=[]), seed=1)

    assert sum(pod.ready for pod in prepared.base.store.pods) >= 12 * shapes.PODS_PER_NODE
    assert (judgement.verdict, run.timeline) == ("PASS", [])


def test_the_mix_has_add_ons_and_calls_that_the_twin_recognises(tmp_path):
    graph = prepared_of(tmp_path, shapes.cluster("mix", 20)).graph

    found = {addon.name for addon in graph.addons}
    assert {"coredns", "ingress-nginx", "istio", "istio-sidecar", "karpenter"} <= found
    calls = {(call.caller, call.service) for call in graph.calls}
    assert ("team-1/Deployment/api-0", "team-0/api-11") in calls


def test_the_big_cluster_has_its_calls_and_its_pending_pods(tmp_path):
    prepared = prepared_of(tmp_path, bigcluster.cluster(12, 10, 7, "spread", 3, calls=2))

    assert (len(prepared.graph.calls), len(prepared.base.store.pods.on(""))) == (22, 7)
