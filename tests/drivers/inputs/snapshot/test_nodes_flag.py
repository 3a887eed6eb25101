"""`--nodes` supplies the nodes for plain manifests."""

import pytest

from tests.drivers.inputs.manifests import cases
from tests.drivers.inputs.snapshot.objects import node, pod
from tests.files import listing, write
from twin.drivers.inputs.cluster import read_snapshot
from twin.errors import InputError
from twin.model.meta import ZONE
from twin.model.node import Node
from twin.model.storage import StorageClass
from twin.scenarios.documents import dump_documents


def test_manifests_get_nodes_a_namespace_and_storage(tmp_path):
    path = write(tmp_path / "app.yaml", dump_documents([cases.STATEFUL]))

    snapshot = read_snapshot([path], "shop", "4, cpu=2,zones=2,nvidia.com/gpu=1")

    nodes = snapshot.of(Node)
    assert [n.labels[ZONE] for n in nodes] == ["zone-a", "zone-b", "zone-a", "zone-b"]
    assert {"cpu": "2", "memory": "32Gi", "nvidia.com/gpu": "1"}.items() <= nodes[
        3
    ].allocatable.items()
    assert snapshot.objects["StatefulSet"][0].key == "shop/web"
    assert [c.name for c in snapshot.of(StorageClass)] == ["default"]


def test_each_pool_of_nodes_has_its_own_labels(tmp_path):
    path = write(tmp_path / "app.yaml", dump_documents([cases.STATEFUL]))
    pools = ["2,label:pool=general", "1,label:pool=gpu,label:example.com/gpu=2,example.com/gpu=1"]

    nodes = read_snapshot([path], nodes=pools).of(Node)

    found = {node.name: node.labels["pool"] for node in nodes}
    assert found == {"node-1": "general", "node-2": "general", "node-3": "gpu"}
    assert (nodes[2].labels["example.com/gpu"], nodes[2].allocatable["example.com/gpu"]) == (
        "2",
        "1",
    )


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        (["1", "20000"], "makes 20,001 in all, over the limit of 20,000"),
        ("0", "from 1 to 20,000"),
        ("1000000000", "from 1 to 20,000"),
        ("cpu=8", "COUNT must be"),
        ("3,mem=8Gi", 'use "memory"'),
        ("3,memory=32", "is in bytes"),
        ("3,cpu=many", "not a quantity"),
        ("3,zones", "lacks a value"),
        ("3,pool=general", "for a label, write label:pool=general"),
        ("3,karpenter.sh/capacity-type=spot", "write label:karpenter.sh/capacity-type=spot"),
        ("3,label=pool=general", "write label:pool=general"),
        ("3,label:pool=a b", "not a valid value"),
        ("3,label:kubernetes.io/hostname=a", "remove that label"),
    ],
)
def test_wrong_nodes_are_refused(tmp_path, nodes, message):
    with pytest.raises(InputError, match=f"--nodes .*{message}"):
        read_snapshot([write(tmp_path / "file", listing(node(), pod()))], nodes=nodes)
