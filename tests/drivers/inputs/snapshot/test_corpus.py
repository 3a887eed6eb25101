"""Other people's dumps load with the counts that their README gives."""

import shutil
from collections import Counter

import pytest

from twin.drivers.inputs.cluster import read_snapshot
from twin.drivers.inputs.snapshot.writing import write_snapshot
from twin.model.meta import REVISION
from twin.model.workloads import Deployment, ReplicaSet

COUNTS = {
    "openshift-must-gather": (
        "Node=6 Namespace=64 Pod=314 PodDisruptionBudget=22 Deployment=66 ReplicaSet=121 "
        "DaemonSet=17 StatefulSet=2 Job=3 CronJob=2 Service=89 PersistentVolume=2"
    ),
    "kurl-support-bundle": (
        "Node=3 Namespace=9 Pod=58 Deployment=12 ReplicaSet=13 Job=1 Service=12 PersistentVolume=1"
    ),
    "minikube-kubectl-get": "Node=1 Namespace=6 Pod=25 Service=7",
    "app-online-boutique": "Node=3 Deployment=12 Service=12",
    "app-argocd-ha": "Node=3 Deployment=6 StatefulSet=2 Service=12",
    "app-kube-prometheus": "Node=3 Deployment=5 DaemonSet=1 Service=8 PodDisruptionBudget=3",
    "app-cockroachdb": "Node=3 StatefulSet=1 Service=2 PodDisruptionBudget=1",
}


@pytest.mark.parametrize("name", COUNTS)
def test_a_folder_its_archives_and_its_saved_copy_agree(corpus, tmp_path, name):
    nodes = "3" if name.startswith("app-") else None
    snapshot = read_snapshot([corpus / name], nodes=nodes)

    counts = Counter(obj.kind() for obj in snapshot)
    assert {f"{kind}={count}" for kind, count in counts.items()} >= set(COUNTS[name].split())
    assert ("PodDisruptionBudget" in snapshot.collected) is (name == "openshift-must-gather")
    for packing in ("gztar", "zip"):
        archive = shutil.make_archive(tmp_path / "packed", packing, corpus, name)
        assert read_snapshot([archive], nodes=nodes).objects == snapshot.objects
    write_snapshot(snapshot, tmp_path / "saved.json.gz")
    assert read_snapshot([tmp_path / "saved.json.gz"]) == snapshot


@pytest.mark.parametrize("name", ["openshift-must-gather", "kurl-support-bundle"])
def test_a_deployments_template_equals_that_of_its_current_replica_set(corpus, name):
    snapshot = read_snapshot([corpus / name])
    sets = {
        (rs.namespace, rs.metadata.controller.name, rs.metadata.annotations[REVISION]): rs
        for rs in snapshot.of(ReplicaSet)
    }
    for deployment in snapshot.of(Deployment):
        key = deployment.namespace, deployment.name, deployment.metadata.annotations[REVISION]
        assert sets[key].spec.template.spec == deployment.spec.template.spec
