"""The forms in which a cluster arrives."""

import gzip
import io
import json
import re
import shutil
from datetime import UTC, datetime

import pytest

from tests.drivers.inputs.manifests import cases
from tests.drivers.inputs.snapshot.objects import node, pod, read_items
from tests.files import listing, write
from twin.drivers.inputs.cluster import read_snapshot
from twin.errors import InputError
from twin.scenarios.documents import dump_documents


def bare(raw):
    return {key: value for key, value in raw.items() if key not in ("kind", "apiVersion")}


JSON = json.dumps(listing(node(), pod()), indent=2)
YAML = dump_documents([listing(node(), pod())])
TYPED = [listing(bare(node()), kind="NodeList"), listing(bare(pod()), kind="PodList")]
LOGS = (
    '==== START logs for container main of pod default/web ====\n{"kind": "Pod"}\n\xff: [\n'
    "no newline==== END logs for container main of pod default/web ====\n"
)
EVENT = {"metadata": {"name": "e", "uid": "e"}, "involvedObject": {"kind": "Pod", "name": "web"}}
OWNER = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "a]}", "uid": "d"}
OWNED = {"metadata": {"name": "r", "uid": "r", "ownerReferences": [OWNER, OWNER]}, "revision": 1}
FORMS = {
    "YAML": YAML,
    "gzip": gzip.compress(JSON.encode()),
    "a byte order mark and CRLF": JSON.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16 JSON": JSON.encode("utf-16"),
    "gzipped UTF-16 YAML": gzip.compress(YAML.encode("utf-16")),
    "Latin-1 in a dropped field": JSON.replace('"uid"', '"note": "\xe9", "uid"').encode("latin-1"),
    "a bare array": [node(), None, pod()],
    "a bare array without kinds": [bare(node()), bare(pod())],
    "a list without a kind": {"items": [node(), pod()]},
    "a list of a mistyped kind": listing(node(), pod(), kind="LIST"),
    "a list of lists": listing(*TYPED),
    "documents, some empty": f"---\n# none\n---\n{dump_documents([node(), pod()])}---\n",
    "JSON lines": f"{json.dumps(node())}\n{json.dumps(pod())}\n",
    "a dump with logs": (
        f"{json.dumps(TYPED[0])}\n{LOGS}{json.dumps(TYPED[1])}\n{LOGS}"
        "Cluster info dumped to standard output\n"
    ).encode("latin-1"),
}


@pytest.mark.parametrize("content", cases.rows(FORMS))
def test_every_form_gives_the_same_objects(tmp_path, monkeypatch, content):
    expected = read_items(tmp_path, pod()).objects
    path = write(tmp_path / "folder" / "no-extension", content)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))

    assert read_snapshot([path]).objects == expected
    assert read_snapshot(["-"]).objects == expected
    assert read_snapshot([path.parent]).objects == expected


def test_only_a_typed_list_shows_that_its_kind_was_collected(tmp_path):
    budgets = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudgetList", "items": None}
    write(tmp_path / "a.json", budgets)
    write(tmp_path / "b.json", listing(node(), pod()))
    write(tmp_path / "c.json", {"apiVersion": "longhorn.io/v1", "kind": "NodeList", "items": []})
    write(tmp_path / "d.json", listing(kind="ServiceList") | {"metadata": {"continue": "x"}})

    snapshot = read_snapshot([tmp_path])

    assert snapshot.collected == {"PodDisruptionBudget"}
    assert "Some services may be missing" in snapshot.notes[0]


@pytest.fixture
def bundle(tmp_path):
    root = tmp_path / "bundle"
    for place, content in {
        "timestamp": "2024-10-24 14:40:00.1 +0000 UTC m=+0\n2024-10-24 14:45:00.2 +0000 UTC m=+3",
        "cluster-info/cluster_version.json": {"info": {"gitVersion": "v1.23.5"}},
        "cluster-resources/nodes.json": [bare(node("b")), bare(node())],
        "cluster-resources/pods/nodes.json": [bare(pod())],
        "cluster-resources/jobs/default.json": "null",
        "cluster-resources/pod-disruption-budgets/default.json": [],
        "cluster-resources/pod-disruption-budgets-errors.json": {"shop": "forbidden"},
        "cluster-resources/ingress/default.json": [{"metadata": {"name": "web"}}],
        "cluster-resources/events/default.json": '{"kind": "Pod", cut',
        "cluster-resources/custom-resources/nodes.a.io/a.yaml": "- kind: Node\n  ip: ***HIDDEN***",
        "web/main.log": JSON,
        "web/journal": 'I1024 sync {"kind": "Pod", "metadata": {}}',
        "web/core": bytes(range(256)),
        "__MACOSX/._nodes.json": b"\0\5\x16\7",
    }.items():
        write(root / place, content)
    return root


def test_a_bundle_gives_what_is_needed_and_notes_the_rest(bundle):
    snapshot = read_snapshot([bundle])

    assert [obj.key for obj in snapshot] == ["a", "b", "default/web"]
    assert snapshot.collected == {"Node", "Pod", "Job"}
    assert snapshot.version == "v1.23.5"
    assert snapshot.taken_at == datetime(2024, 10, 24, 14, 45, tzinfo=UTC)
    assert [note.split()[:2] for note in snapshot.notes] == [
        ["Skipped", "5"],
        ["Skipped", "files"],
        ["Some", "poddisruptionbudgets"],
    ]


@pytest.mark.parametrize("packing", ["gztar", "tar", "zip"])
def test_an_archive_reads_as_its_folder(tmp_path, bundle, packing):
    archive = shutil.make_archive(tmp_path / "packed", packing, tmp_path, "bundle")
    assert read_snapshot([archive]) == read_snapshot([bundle])


@pytest.mark.parametrize("packing", ["gztar", "tar", "zip"])
def test_half_an_archive_is_refused(tmp_path, bundle, packing):
    archive = tmp_path / shutil.make_archive(tmp_path / "packed", packing, tmp_path, "bundle")
    data = archive.read_bytes()
    archive.write_bytes(data[: len(data) // 1024 * 512])
    with pytest.raises(InputError, match="damaged or cut short"):
        read_snapshot([archive])


@pytest.mark.parametrize(
    ("place", "content"),
    [
        ("cluster-resources/pods/shop.json", JSON[:-20]),
        ("cluster-resources/pods/shop.json", ""),
        ("cluster-resources/pods/shop.json", {"error": "forbidden"}),
        ("namespaces/shop/apps/deployments.yaml", "items: ["),
        ("extra/web.yaml", "kind: Deployment\nspec: {{ .Values }}"),
        ("extra/web.yaml", "apiVersion: apps/v1\nmetadata: {name: web}"),
        ("extra/all.json", JSON[:-20]),
        ("extra/all.json", json.dumps([EVENT, pod()])[:-20]),
        ("extra/all.json", json.dumps(listing(OWNED, pod()), sort_keys=True)[:-50]),
        ("extra/all.yaml", YAML + "  - ["),
        ("extra/web.yaml", "metadata:\n  name: {{ .Name }}\nkind: Deployment\n"),
        ("resources/ns/shop/Deployments.json", [{"metadata": {"name": "a"}, "spec": 1}]),
        ("extra/web.json.gz", gzip.compress(JSON.encode())[:-20]),
    ],
)
def test_an_unreadable_file_that_is_needed_is_an_error(bundle, place, content):
    write(bundle / place, content)
    with pytest.raises(InputError, match=re.escape(place)):
        read_snapshot([bundle])


UNNEEDED = {
    "a collector's events": ("probe/probe-events.json", {"metadata": {}, "items": [EVENT]}),
    "those of a collector called jobs": ("jobs/jobs-events.json", {"items": [EVENT]}),
    "events under any name": ("probe/seen.json", json.dumps([EVENT], indent=2)),
    "one event in YAML": ("probe/seen.yaml", dump_documents([EVENT])),
    "events that are cut short": ("probe/seen.json", json.dumps([EVENT, EVENT])[:-9]),
    "Sonobuoy's revisions": ("resources/ns/a/ControllerRevisions.json", [OWNED]),
    "the same in YAML": ("resources/ns/a/revisions.yaml", dump_documents([{"items": [OWNED]}])),
    "in a namespace called jobs": ("resources/ns/jobs/ControllerRevisions.json", [OWNED]),
    "roles in that namespace": ("cluster-resources/roles/services.json", [OWNED]),
    "permissions in it": ("cluster-resources/auth-cani-list/services.json", [{"verbs": ["*"]}]),
    "a whole object inside another": ("templates.json", [OWNED | {"objects": [pod("other")]}]),
    "an analysis": ("analysis.json", [{"name": "x", "involvedObject": {"kind": "Deployment"}}]),
    "the API's resources": ("api.json", {"resources": [{"name": "pods", "kind": "Pod"}]}),
    "a chart's values": ("values.yaml", "controller:\n  kind: Deployment\n"),
}


@pytest.mark.parametrize("name", UNNEEDED)
def test_a_file_that_only_mentions_a_needed_kind_is_skipped(bundle, name):
    without, (place, content) = read_snapshot([bundle]), UNNEEDED[name]
    write(bundle / place, content)
    snapshot = read_snapshot([bundle])
    assert (snapshot.objects, snapshot.collected) == (without.objects, without.collected)
    assert snapshot.notes != without.notes


def test_objects_without_a_kind_take_it_from_their_file_and_not_their_namespace(bundle):
    write(bundle / "resources/ns/jobs/Pods.json", [bare(pod("other"))])
    assert [obj.ref for obj in read_snapshot([bundle])][-2] == "default/Pod/other"


def test_an_application_called_events_is_not_skipped(tmp_path):
    write(tmp_path / "events.yaml", dump_documents([cases.workload()]))
    assert "Deployment" in read_snapshot([tmp_path], nodes="1").objects


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("NAME READY STATUS\nweb 1/1 Running\n", "is not a Kubernetes object"),
        (JSON[:-20], "cut short"),
        (listing(), "holds no Kubernetes objects"),
        (
            listing(pod()),
            "has no nodes; supply some with --nodes COUNT[,cpu=8,memory=32Gi,zones=3]",
        ),
        (b"\xfd7zXZ\0", "unpack it first"),
    ],
)
def test_what_is_no_cluster_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=f"file: .*{re.escape(message)}"):
        read_snapshot([write(tmp_path / "file", content)])


def test_a_missing_file_suggests_its_neighbour(tmp_path):
    write(tmp_path / "cluster.json", JSON)
    with pytest.raises(InputError, match=r'no such file or folder; use ".*cluster\.json"'):
        read_snapshot([tmp_path / "clutser.json"])


def test_a_misplaced_field_in_a_plain_manifest_is_refused_and_a_novel_one_noted(tmp_path):
    def read(body):
        return read_snapshot([write(tmp_path / "app.yaml", dump_documents([body]))], nodes="1")

    assert "spec.zzz: is unknown to the twin" in read(cases.workload(spec="zzz: 1")).notes[0]
    with pytest.raises(InputError, match=r"app\.yaml:\d+: .*move it to"):
        read(cases.workload("nodeAffinity: {}"))
