"""What `read_manifests` accepts, refuses and warns of."""

import json
import re

import pytest

from tests.drivers.inputs.manifests import cases
from tests.drivers.inputs.manifests.cases import (
    SALT,
    created,
    manifest_of,
    rows,
    thing,
    tolerating,
    workload,
)
from twin.drivers.inputs.manifests.merging import applied
from twin.drivers.inputs.manifests.reading import read_manifests
from twin.errors import InputError, RefusedError
from twin.scenarios.documents import dump_documents


@pytest.mark.parametrize(("body", "message"), rows(cases.REFUSED))
def test_refusal_names_the_file_the_line_and_the_fix(tmp_path, body, message):
    with pytest.raises((InputError, RefusedError), match=re.escape(message)) as refusal:
        created(tmp_path, body)
    assert re.match(r".*m\.yaml:\d+: ", str(refusal.value))


def test_the_line_is_that_of_the_field(tmp_path):
    text = dump_documents([cases.budget("minAvailable: 1"), workload("nodeAffinity: {}")])
    (tmp_path / "web.yaml").write_text(text)
    line = text.splitlines().index("      nodeAffinity: {}") + 1
    with pytest.raises(InputError, match=f"web.yaml:{line}: Deployment web: spec.template"):
        read_manifests([tmp_path / "web.yaml"])


@pytest.mark.parametrize("body", rows(cases.ACCEPTED))
def test_sound_manifests_get_no_warning(tmp_path, body):
    assert manifest_of(tmp_path, body).warnings == ()
    assert created(tmp_path, body).key == "default/web"


@pytest.mark.parametrize(
    ("body", "warning"),
    [
        (tolerating("key: kubernetes.io/unreachable"), 'use "node.kubernetes.io/unreachable"'),
        (tolerating("key: node.kubernetes.io/notready"), 'use "node.kubernetes.io/not-ready"'),
        (tolerating("key: node.kubernetes.io/not-ready, value: 'true'"), "never matches"),
        (workload(container="resources: {requests: {memory: 512m}}"), "under one megabyte"),
        (workload(container="resources: {requests: {cpu: 500Mi}}"), "a thousand cores"),
        (cases.anti(f"{{{cases.HOST}}}", cases.REQUIRED), "matches no pod"),
        (
            cases.anti(f"{{{cases.OWN}, topologyKey: kubernetes.io/zone}}", cases.REQUIRED),
            'use "topology.kubernetes.io/zone"',
        ),
        (cases.budget("maxUnavailable: 0"), "blocks every drain"),
        (cases.budget("minAvailable: 1", "policy/v1beta1"), 'use "policy/v1"'),
        (thing("apps.kruise.io/v1alpha1", "CloneSet", "spec: {replicas: 2}"), "does not model"),
        (workload("schedulingGroup: {}"), "is newer than v1.34"),
    ],
)
def test_valid_but_suspect_input_gets_a_warning(tmp_path, body, warning):
    (found,) = manifest_of(tmp_path, body).warnings
    assert warning in found


@pytest.mark.parametrize(
    "key", ["dedicated", "example.com/unreachable", "node-role.kubernetes.io/a"]
)
def test_a_taint_of_the_users_own_gets_no_warning(tmp_path, key):
    assert manifest_of(tmp_path, tolerating(f"key: {key}")).warnings == ()


def test_helms_tests_are_skipped_and_other_kinds_change_nothing(tmp_path):
    def hook(name):
        metadata = {"name": name, "annotations": {"helm.sh/hook": name}}
        return cases.job() | {"metadata": metadata}

    others = [
        thing("v1", "Endpoints", "subsets: []"),
        thing("serving.knative.dev/v1", "Service", "spec: {}"),
    ]
    text = dump_documents([hook("test"), hook("test-success"), hook("pre-install"), *others])
    (tmp_path / "chart.yaml").write_text(f"---\n# Source: empty.yaml\n---\n{text}")

    job, endpoints, knative = read_manifests([tmp_path], "shop")

    assert (job.name, job.namespace) == ("pre-install", "shop")
    assert knative.kind == "Service.serving.knative.dev"
    assert applied(None, endpoints, SALT) is applied(None, knative, SALT) is None


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(lambda b: json.dumps(b, indent="\t").encode(), id="JSON with tabs"),
        pytest.param(lambda b: json.dumps({"kind": "List", "items": [b]}).encode(), id="a List"),
        pytest.param(lambda b: json.dumps([b]).encode(), id="an array"),
        pytest.param(lambda b: dump_documents([b]).encode("utf-16"), id="UTF-16"),
        pytest.param(
            lambda b: dump_documents([b]).replace("\n", "\r\n").encode("utf-8-sig"), id="Notepad"
        ),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "saved").write_bytes(saved(cases.RICH))
    (manifest,) = read_manifests([tmp_path / "saved"])
    assert applied(None, manifest, SALT) == created(tmp_path, cases.RICH)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no manifest"),
        ("Error: chart not found", "kind: is required"),
        ("just text", "is not a manifest"),
        ("kind: Pod\nmetadata: {name: a}", "apiVersion: is required"),
        ("apiVersion: v1\nKind: Pod", '"Kind" is spelled "kind"'),
        ("apiVersion: v1\nkind: Service", "metadata.name: is required"),
    ],
)
def test_what_is_no_manifest_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        manifest_of(tmp_path, text)


@pytest.mark.parametrize("app", ["argocd-ha", "cockroachdb", "kube-prometheus", "online-boutique"])
def test_other_peoples_applications_are_accepted(corpus, app):
    manifests = [m for m in read_manifests([corpus / f"app-{app}"]) if m.modelled]
    assert manifests
    assert [applied(None, m, SALT).name for m in manifests] == [m.name for m in manifests]
