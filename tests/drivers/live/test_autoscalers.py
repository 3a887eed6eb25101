"""What a snapshot and a mirror read of the autoscalers on a real API server, as the reader."""

import pytest

from tests.cluster.control_plane import until
from tests.drivers.inputs import pools
from tests.drivers.live import shop
from tests.files import write
from tests.twin import builders as b
from twin.drivers.inputs.manifests.reading import read_manifests
from twin.drivers.live.client import connect
from twin.drivers.live.mirroring import Mirror
from twin.drivers.live.snapshot import take_snapshot
from twin.model.karpenter import NodeClaim, NodePool

STATUS = "/api/v1/namespaces/default/configmaps/cluster-autoscaler-status"


@pytest.fixture(scope="module")
def plane(start_control_plane):
    plane = start_control_plane()
    shop.grant(plane, "read", "reader")
    return plane


@pytest.fixture(scope="module")
def reader(plane):
    return plane.kubeconfig_for("reader")


def serve(plane, body, plural):
    """Define the object's kind, and create it. Return the path of the definition."""
    definition = shop.define(plane, body["apiVersion"], body["kind"], plural, "Cluster")
    plane.request("POST", f"/apis/{body['apiVersion']}/{plural}", body)
    return definition


@pytest.mark.parametrize("version", [pools.BETA, pools.V1])
def test_karpenters_kinds_are_collected_where_they_are_served(plane, reader, tmp_path, version):
    before = take_snapshot(reader)
    assert (before.notes, before.collected & {"NodePool", "NodeClaim"}) == ((), frozenset())
    definitions = [
        serve(plane, pools.pool(version=version, weight=7), "nodepools"),
        serve(plane, pools.claim(version=version), "nodeclaims"),
        serve(plane, pools.node_class(), "ec2nodeclasses"),
    ]

    found = take_snapshot(reader)

    assert (found.notes, found.collected - before.collected) == ((), {"NodePool", "NodeClaim"})
    assert (found.of(NodePool)[0].spec.weight, found.of(NodeClaim)[0].name) == (7, "general-1")
    (same,) = read_manifests([write(tmp_path / "class.json", pools.node_class())])
    assert found.custom_resources[0].spec.fingerprint == same.class_fingerprint(found.salt) != ""
    with Mirror(connect(reader, None), quiet_s=0) as mirror:
        plane.request("PATCH", f"/apis/{version}/nodepools/general", {"spec": {"weight": 8}})
        until(lambda: mirror.follow(0.1))
        assert mirror.snapshot().of(NodePool)[0].spec.weight == 8
    for path in definitions:
        plane.request("DELETE", path)
    until(lambda: "karpenter" not in str(plane.get("/apis")))


def test_a_mirror_follows_the_sizes_of_groups_and_not_the_rest_of_the_status(plane, reader):
    def status(most, time):
        text = f"time: {time}\nnodeGroups: [{{name: a, health: {{minSize: 1, maxSize: {most}}}}}]"
        return {"data": {"status": text}}

    name = STATUS.rpartition("/")[2]
    plane.create(b.item("v1", "ConfigMap", name, {"namespace": "default"}) | status(5, 1))
    assert take_snapshot(reader).flags["cluster-autoscaler/nodes/a"] == "1:5"
    with Mirror(connect(reader, None), quiet_s=0) as mirror:
        plane.request("PATCH", STATUS, status(5, 2))
        assert not mirror.follow(1)
        plane.request("PATCH", STATUS, status(6, 3))
        until(lambda: mirror.follow(0.1))
        assert mirror.snapshot().flags["cluster-autoscaler/nodes/a"] == "1:6"
