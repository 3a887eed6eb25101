"""The twin accepts, refuses and merges as a real API server does."""

import itertools
import json

import msgspec
import pytest

from tests.cluster.control_plane import ApiError
from tests.drivers.inputs.manifests import cases
from tests.drivers.inputs.manifests.cases import RICH, SALT, manifest_of, parse, rows
from twin.drivers.inputs.cluster import read_snapshot
from twin.drivers.inputs.manifests.merging import applied, patched
from twin.drivers.inputs.snapshot.decoding import decode
from twin.model.snapshot import KINDS

NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def server(start_control_plane):
    return start_control_plane()


def collection(body, api_version=None):
    cls = KINDS.get(body["kind"])
    version = api_version or body["apiVersion"]
    namespace = "" if cls and not cls.namespaced else "/namespaces/default"
    plural = cls.plural if cls else body["kind"].lower() + "s"
    return f"/{'apis' if '/' in version else 'api'}/{version}{namespace}/{plural}"


def renamed(body):
    return body | {"metadata": body["metadata"] | {"name": f"web-{next(NUMBERS)}"}}


def stored(server, body):
    server.request("POST", f"{collection(body)}?fieldValidation=Strict", body)
    served = collection(body, KINDS[body["kind"]].served_at)
    return decode(server.get(f"{served}/{body['metadata']['name']}"), salt=SALT)


def patch_there(server, obj, patch):
    argv = ("patch", obj.kind(), obj.name, "-o", "json", "-p", json.dumps(patch))
    return decode(server.kubectl(*argv).encode(), salt=SALT)


def comparable(obj):
    """A merge cannot know a dropped list's new order, nor need it."""

    def clean(value):
        if isinstance(value, dict):
            return {k: clean(v) for k, v in value.items() if not k.endswith(".order")}
        return [clean(v) for v in value] if isinstance(value, list | tuple) else value

    return msgspec.convert(
        clean(msgspec.to_builtins(obj.spec)), type(obj.spec)
    ), obj.metadata.labels


@pytest.mark.parametrize(("body", "_message"), rows(cases.REFUSED))
def test_the_server_refuses_what_the_twin_refuses(server, body, _message):
    with pytest.raises(ApiError) as refusal:
        server.request("POST", f"{collection(body)}?fieldValidation=Strict&dryRun=All", body)
    assert refusal.value.status in (400, 404, 422)


@pytest.mark.parametrize("body", rows(cases.ACCEPTED))
def test_applying_a_stored_objects_own_manifest_changes_nothing(server, tmp_path, body):
    body = renamed(body)
    live = stored(server, body)
    again = applied(live, manifest_of(tmp_path, body), SALT)

    # The twin leaves a strategy's default limits unset.
    for name in set(live.spec.__struct_fields__) - {"strategy", "update_strategy"}:
        assert getattr(again.spec, name) == getattr(live.spec, name)
    assert (again.metadata, getattr(again, "status", 0)) == (
        live.metadata,
        getattr(live, "status", 0),
    )


@pytest.mark.parametrize("schedule", cases.GOOD_SCHEDULES)
def test_a_schedule_is_accepted_by_both(server, tmp_path, schedule):
    body = renamed(cases.cron_job(schedule))

    assert cases.created(tmp_path, body).spec.schedule == stored(server, body).spec.schedule


@pytest.mark.parametrize(("patch", "rolls"), rows(cases.MERGES | cases.PATCHES))
def test_a_patch_has_the_servers_result(server, patch, rolls):
    live = stored(server, renamed(RICH))
    real = patch_there(server, live, patch)

    assert comparable(patched(live, patch, SALT)) == comparable(real)
    assert (real.spec.template != live.spec.template) is rolls


@pytest.mark.parametrize(("change", "_rolls"), rows(cases.MERGES))
def test_a_partial_manifest_has_the_servers_result(server, tmp_path, change, _rolls):
    live = stored(server, renamed(RICH))
    metadata = change.get("metadata", {}) | {"name": live.name}
    body = {"apiVersion": "apps/v1", "kind": "Deployment", **change, "metadata": metadata}
    argv = ("apply", "--server-side", "--force-conflicts", "--validate=false", "-ojson", "-f-")
    real = decode(server.kubectl(*argv, stdin=json.dumps(body)).encode(), salt=SALT)

    assert comparable(applied(live, manifest_of(tmp_path, body), SALT)) == comparable(real)


@pytest.mark.parametrize(("body", "patch", "_message"), rows(cases.FORBIDDEN))
def test_the_server_forbids_what_the_twin_forbids(server, body, patch, _message):
    live = stored(server, renamed(body))
    with pytest.raises(RuntimeError, match=r"is invalid|merge key"):
        patch_there(server, live, parse(patch))


@pytest.mark.parametrize("output", ["json", "yaml"])
def test_both_forms_of_cluster_info_dump_equal_kubectl_get(server, tmp_path, output):
    server.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": f"node-{output}"}})
    stored(server, renamed(RICH))
    stored(server, renamed(cases.thing("v1", "Pod", "") | {"spec": cases.pod_spec()}))
    dump = ("cluster-info", "dump", "-o", output)
    server.kubectl(*dump, "--output-directory", tmp_path / "folder")
    (tmp_path / "stream").write_text(server.kubectl(*dump))
    (tmp_path / "get").write_text(server.kubectl("get", "no,po,svc,deploy,ds", "-o", output))

    folder, stream, got = (read_snapshot([tmp_path / name]) for name in ("folder", "stream", "get"))

    assert {"Node", "Pod", "Deployment"} <= got.objects.keys()
    assert folder.objects == stream.objects == got.objects
    assert "ReplicaSet" in folder.collected & stream.collected
    assert any("cluster-info dump" in note for note in stream.notes)
