"""Rancher's support bundles, which write the text "null" for null and for the empty string."""

import json

import pytest

from tests.drivers.inputs.manifests import cases
from tests.drivers.inputs.snapshot.objects import item, node, pod, read_items
from tests.files import listing, write
from twin.drivers.inputs.cluster import read_snapshot
from twin.drivers.inputs.manifests.reading import read_manifests
from twin.errors import InputError
from twin.scenarios.documents import dump_documents

ADMISSION = "admissionregistration.k8s.io/v1"
RULES = [{"apiGroups": ["", "apps"], "operations": ["CREATE"], "resources": ["pods"]}]
TEMPLATE = {
    "metadata": {"creationTimestamp": None, "labels": {"app": "db"}},
    "spec": {"containers": [{"name": "main", "image": "db"}]},
}
OWNING = {"selector": {"matchLabels": {"app": "db"}}, "template": TEMPLATE}
CLAIM = {"metadata": {"name": "data", "creationTimestamp": None}, "spec": {"storageClassName": ""}}
STATUS = {
    "phase": "Failed",
    "conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": None}],
    "containerStatuses": [{"name": "main", "state": {"terminated": {"startedAt": None}}}],
}
OBJECTS = [
    node(),
    pod(metadata={"deletionTimestamp": None}, hostnameOverride=None) | {"status": STATUS},
    item("apps/v1", "DaemonSet", "agent", spec=OWNING),
    item("apps/v1", "Deployment", "web", spec=OWNING | {"replicas": None}),
    item("apps/v1", "StatefulSet", "db", spec=OWNING | {"volumeClaimTemplates": [CLAIM]}),
    item("v1", "PersistentVolumeClaim", "data", spec=CLAIM["spec"]),
    item("storage.k8s.io/v1", "CSINode", "a", spec={"drivers": None}),
    item(ADMISSION, "MutatingWebhookConfiguration", "m", webhooks=[{"name": "m", "rules": RULES}]),
    item(
        ADMISSION,
        "ValidatingAdmissionPolicy",
        "p",
        spec={"matchConstraints": {"resourceRules": RULES}},
    ),
    item(
        ADMISSION,
        "ValidatingAdmissionPolicyBinding",
        "b",
        spec={"matchResources": {"excludeResourceRules": RULES}},
    ),
]


@pytest.mark.parametrize(
    "dump", [json.dumps, lambda one: dump_documents([one])], ids=["json", "yaml"]
)
def test_a_bundle_reads_as_the_objects_that_it_was_made_from(tmp_path, dump):
    budgets = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudgetList", "items": None}
    original = listing(*OBJECTS, budgets) | {"metadata": {"continue": ""}}
    bundled = json.loads(json.dumps(original).replace("null", '"null"').replace('""', '"null"'))

    found = read_snapshot([write(tmp_path / "bundled", dump(bundled))])

    assert found == read_snapshot([write(tmp_path / "original", dump(original))])
    assert (len(list(found)), found.notes) == (len(OBJECTS), ())


def test_null_stays_where_a_user_may_have_written_it(tmp_path):
    metadata = {"namespace": "null", "labels": {"app": "null"}, "creationTimestamp": "null"}
    raw = pod("null", {"name": "null"}, metadata, nodeSelector={"pool": "null"})

    (found,) = read_items(tmp_path, raw).objects["Pod"]

    assert (found.key, found.metadata.labels) == ("null/null", {"app": "null"})
    assert (found.spec.containers[0].name, found.spec.node_selector) == ("null", {"pool": "null"})
    assert found.metadata.creation_timestamp is None


def test_a_change_is_still_refused_as_the_api_server_would(tmp_path):
    path = write(tmp_path / "change.yaml", cases.workload(spec="replicas: 'null'"))
    with pytest.raises(InputError, match="replicas: must be an integer"):
        read_manifests([path], "default")
