"""Karpenter's objects in dumps, bundles and saved snapshots."""

import json

import pytest

from tests.drivers.inputs import pools
from tests.drivers.inputs.pools import BETA, SECRET, V1, claim, node_class, pool
from tests.drivers.inputs.snapshot.objects import read_items
from tests.files import listing, write
from tests.twin import builders as b
from twin.drivers.inputs.cluster import read_snapshot
from twin.drivers.inputs.snapshot.writing import write_snapshot
from twin.model.karpenter import NodeClaim, NodePool
from twin.reports.regress.causes import changes_between
from twin.reports.regress.facts import describe_cluster


def reopened(snapshot, folder):
    write_snapshot(snapshot, folder / "saved.json")
    return read_snapshot([folder / "saved.json"])


def test_a_snapshot_keeps_them_and_no_secret(tmp_path):
    private = pool(metadata={"annotations": {"token": SECRET}})
    bare = b.item(V1, "NodePool", "bare", spec={})
    claims = [claim("a", expireAfter="720h"), claim("b"), claim("c", BETA)]
    snapshot = read_items(tmp_path, private, bare, node_class(), *claims)

    assert [c.spec.expire_after for c in snapshot.of(NodeClaim)] == ["720h", "Never", "Never"]
    assert reopened(snapshot, tmp_path) == snapshot
    assert SECRET not in (tmp_path / "saved.json").read_text()


def test_v1beta1_is_converted(tmp_path):
    old = {"consolidationPolicy": "WhenUnderutilized", "expireAfter": "Never"}
    nodes = {"kubelet": {"maxPods": 20}}
    (found,) = read_items(tmp_path, pool(version=BETA, nodes=nodes, disruption=old)).of(NodePool)
    assert found.spec.disruption.consolidation_policy == "WhenEmptyOrUnderutilized"
    assert found.spec.template.spec.expire_after == "Never"
    assert found.metadata.blind_spots == {"NodeClaimSpec.kubelet": True}


def test_another_groups_node_pool_stays_a_custom_resource(tmp_path):
    theirs = b.item("hypershift.openshift.io/v1beta1", "NodePool", "x", spec={"replicas": 2})
    owner = {"apiVersion": theirs["apiVersion"], "kind": "NodePool", "name": "x"}
    owned = b.item("v1", "ConfigMap", "c", {"ownerReferences": [owner]})
    snapshot = read_items(tmp_path, theirs, owned)
    assert (snapshot.of(NodePool), [c.spec.replicas for c in snapshot.custom_resources]) == (
        (),
        [2],
    )


@pytest.mark.parametrize(
    "odd",
    [pool("odd", disruption={"consolidationPolicy": "Later"}), claim("odd", expireAfter="30d")],
)
def test_one_that_cannot_be_read_is_skipped_with_a_note(tmp_path, odd):
    typed = listing(odd, kind=f"{odd['kind']}List") | {"apiVersion": V1}
    snapshot = read_items(tmp_path, typed, pool(), claim())
    assert [each.name for each in snapshot] == ["a", "general", "general-1"]
    assert f"{odd['kind']} odd: spec." in snapshot.notes[0]
    assert odd["kind"] not in snapshot.collected


def test_the_bare_owners_of_an_earlier_snapshot_stay_bare(tmp_path):
    owner = {"apiVersion": V1, "kind": "NodePool", "name": "general"}
    bare = [
        b.item(V1, "NodeClaim", "general-1", {"ownerReferences": [owner]}, spec={}),
        b.item(V1, "NodePool", "general", spec={"replicas": 2}),
    ]
    saved = listing(pools.node(), *bare) | {"twin": {"format": 1}}
    snapshot = read_snapshot([write(tmp_path / "old.json", saved)])
    for each in (snapshot, reopened(snapshot, tmp_path)):
        assert list(each.objects) == ["Node"]
        assert [custom.kind for custom in each.custom_resources] == ["NodeClaim", "NodePool"]


def test_a_bundle_gives_them_and_may_have_a_broken_one(tmp_path):
    folder = tmp_path / "cluster-resources"
    write(folder / "nodes.json", listing(pools.node()))
    write(folder / "custom-resources" / "nodepools.karpenter.sh.json", json.dumps([pool()]))
    write(tmp_path / "chart" / "nodepools.yaml", "kind: NodePool\nspec: {{ .Values.pool }\n")
    snapshot = read_snapshot([tmp_path])
    assert [each.name for each in snapshot.of(NodePool)] == ["general"]
    assert "chart/nodepools.yaml" in snapshot.notes[0]


def test_a_nightly_check_sees_what_changed_in_a_pool():
    before, after = (
        describe_cluster(b.prepared_of([b.node("a1"), pool(limits={"cpu": cpu})]).base)
        for cpu in ("100", 0)
    )
    assert [*map(str, changes_between(before, after))] == [
        "NodePool/general: limits cpu 100 → cpu 0"
    ]


def test_a_touched_node_names_its_pools_blind_spots_and_else_its_operator():
    varied = pool(nodes={"requirements": [pools.SPOT | {"minValues": 1}]})
    known, unknown = (
        b.play([pools.node(), *more], "steps: [cordon: {node: a1}]").assumptions
        for more in ([varied], [])
    )
    assert "NodePool/general (minValues)" in known
    assert ["Operators leave alone" in each for each in (known, unknown)] == [False, True]
