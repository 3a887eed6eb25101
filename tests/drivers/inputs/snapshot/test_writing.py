"""A saved snapshot reads back as it was, in this release and in every later one."""

import gzip
import json
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.drivers.inputs.manifests import cases
from tests.drivers.inputs.snapshot.objects import pod, read_items
from tests.files import write
from twin.drivers.inputs.cluster import read_snapshot
from twin.drivers.inputs.manifests.merging import applied
from twin.drivers.inputs.manifests.reading import read_manifests
from twin.drivers.inputs.snapshot.writing import write_snapshot
from twin.errors import InputError
from twin.model.podspec import PodObject
from twin.model.workloads import Deployment

FORMAT_1 = Path(__file__).with_name("format-1.json")


@pytest.mark.parametrize("name", ["saved.json", "saved.json.gz"])
def test_it_reads_back_equal(tmp_path, name):
    snapshot = replace(
        read_items(tmp_path, pod(), *cases.ACCEPTED.values()),
        collected=frozenset({"Pod", "LimitRange"}),
        taken_at=datetime(2026, 1, 2, tzinfo=UTC),
        version="v1.31.1",
        salt="another",
        flags={"kube-api-qps": "5"},
    )
    write_snapshot(snapshot, tmp_path / name)

    data = (tmp_path / name).read_bytes()
    document = json.loads(gzip.decompress(data) if name.endswith(".gz") else data)
    assert (document["kind"], document["twin"]["format"]) == ("List", 2)
    assert read_snapshot([tmp_path / name]) == snapshot


def test_format_1_opens(tmp_path):
    snapshot = read_snapshot([FORMAT_1])

    assert (snapshot.version, snapshot.flags) == ("v1.34.3", {"node-monitor-grace-period": "40s"})
    assert snapshot.taken_at == datetime(2026, 1, 2, tzinfo=UTC)
    assert snapshot.collected == {"PodDisruptionBudget"}
    assert [custom.kind for custom in snapshot.custom_resources] == ["Cache"]
    assert snapshot.of(PodObject)[0].spec.node_name == "a"
    # Were fingerprints to change, an unchanged manifest would roll an old snapshot out.
    (old,) = snapshot.of(Deployment)
    (manifest,) = read_manifests([write(tmp_path / "web.json", json.dumps(cases.RICH))])
    assert applied(old, manifest, snapshot.salt).spec == old.spec


def test_a_newer_format_is_refused(tmp_path):
    path = write(tmp_path / "new.json", FORMAT_1.read_text().replace('"format":1', '"format":3'))
    with pytest.raises(InputError, match=r"format 3.*upgrade"):
        read_snapshot([path])


def test_a_failed_write_leaves_the_earlier_file_alone(tmp_path):
    path = write(tmp_path / "saved.json", "earlier")
    with pytest.raises(TypeError):
        write_snapshot(replace(read_snapshot([FORMAT_1]), objects={"Pod": [object()]}), path)
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("saved.json", "earlier")]


def test_an_unwritable_place_is_named(tmp_path):
    with pytest.raises(InputError, match=r"saved\.json: cannot be written"):
        write_snapshot(read_snapshot([FORMAT_1]), tmp_path / "missing" / "saved.json")
