"""The catalog's entries recognise real add-ons, and a profile's entries are checked."""

import pytest
from jsonschema import Draft202012Validator

from tests.paths import ROOT
from twin.drivers.inputs.cluster import read_snapshot
from twin.drivers.simulated.prepared import prepare
from twin.errors import InputError
from twin.scenarios.addons import CATALOG, catalog
from twin.scenarios.documents import load_documents
from twin.scenarios.loading import dump_profile, load_profile, parse_profile
from twin.scenarios.schema import profile_schema
from twin.start.installed import installed

REAL = {
    "addons/amazon-vpc-cni.yaml": {"amazon-vpc-cni": "aws-node"},
    "addons/aws-ebs-csi-driver.yaml": {
        "csi-controller": "ebs-csi-controller",
        "csi-provisioner": "ebs-csi-controller",
        "csi-node": "ebs-csi-node",
    },
    "addons/aws-load-balancer-controller.yaml": {
        "aws-load-balancer-controller": "aws-load-balancer-controller"
    },
    "addons/cilium.yaml": {"cilium": "cilium"},
    "addons/cluster-autoscaler.yaml": {"cluster-autoscaler": "cluster-autoscaler"},
    "addons/coredns.yaml": {"coredns": "coredns"},
    "addons/ingress-nginx.yaml": {"ingress-nginx": "ingress-nginx-controller"},
    "addons/karpenter.yaml": {"karpenter": "karpenter"},
    "addons/longhorn.yaml": {"longhorn": "longhorn-manager"},
    "addons/metrics-server.yaml": {"metrics-server": "metrics-server"},
    "addons/node-termination-handler.yaml": {
        "aws-node-termination-handler": "aws-node-termination-handler"
    },
    "app-cockroachdb": {"cockroachdb": "cockroachdb"},
    "app-online-boutique": {"redis": "redis-cart"},
}


def recognised(path):
    found = installed(prepare(read_snapshot([path], nodes="3")).base, catalog()).workloads
    return {name: " ".join(ref.rpartition("/")[2] for ref in refs) for name, refs in found.items()}


@pytest.mark.parametrize("name", REAL)
def test_real_manifests_are_recognised_and_nothing_beside_them(corpus, name):
    assert recognised(corpus / name) == REAL[name]


def test_sentinel_and_openshifts_add_ons_are_recognised(corpus):
    assert recognised(corpus / "app-argocd-ha")["redis-sentinel"] == "argocd-redis-ha-server"
    found = recognised(corpus / "openshift-must-gather")
    assert (found["coredns"], found["openshift-router"]) == ("dns-default", "router-default")


@pytest.mark.parametrize("file", sorted(CATALOG.iterdir()), ids=lambda file: file.name)
def test_the_catalog_is_in_a_profiles_format(file):
    Draft202012Validator(profile_schema()).validate(*load_documents(file.read_bytes(), file.name))
    again = parse_profile(dump_profile(load_profile(file)).encode(), "again.yaml")
    assert again.config().addons == catalog()


def test_each_entry_has_its_source_and_a_place_in_the_manual():
    page = (ROOT / "docs/add-ons.md").read_text()
    assert [
        each.name for each in catalog() if not each.source or f"`{each.name}`" not in page
    ] == []


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ("{name: ectd, quorum: {}}", r'p.yaml:2: addons\[0\].name: .*needs a match.*"etcd"'),
        ("{name: x, match: [{}]}", r"addons\[0\].match\[0\]: would match every pod"),
        ("{name: etcd, needs: istoi}", r'addons\[0\].needs: no add-on "istoi".*"istio"'),
        ("{name: etcd, primary: {labels: [role]}}", "write it like role=primary"),
        ("{name: aws-alb, loadBalancer: {checkInterval: 0s}}", "checkInterval: cannot be 0"),
    ],
)
def test_a_wrong_entry_is_refused_with_its_place(entry, complaint):
    with pytest.raises(InputError, match=complaint):
        parse_profile(f"addons:\n- {entry}".encode(), "p.yaml").config()
