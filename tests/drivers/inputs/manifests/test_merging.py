"""What applying, patching and storing a change does."""

import copy
import gzip
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.drivers.inputs.manifests import cases
from tests.drivers.inputs.manifests.cases import (
    RICH,
    SALT,
    created,
    manifest_of,
    parse,
    rows,
    thing,
    workload,
)
from tests.drivers.inputs.snapshot.objects import mutated
from tests.paths import DISRUPTIONS
from tests.twin import builders as b
from twin.drivers.inputs.cluster import read_snapshot
from twin.drivers.inputs.manifests.merging import applied, patched
from twin.drivers.inputs.manifests.reading import read_manifests
from twin.drivers.inputs.manifests.writing import dump_manifests
from twin.drivers.inputs.snapshot.decoding import convert, decode
from twin.drivers.inputs.snapshot.fields import to_raw
from twin.errors import InputError, RefusedError
from twin.model.meta import RESTARTED_AT, SAFE_TO_EVICT
from twin.model.workloads import Deployment


def partial(change):
    metadata = change.get("metadata", {}) | {"name": "web"}
    return {"apiVersion": "apps/v1", "kind": "Deployment", **change, "metadata": metadata}


@pytest.fixture(scope="module")
def live():
    return decode(RICH, salt=SALT)


@pytest.mark.parametrize(("patch", "rolls"), rows(cases.MERGES | cases.PATCHES))
def test_a_patch_rolls_out_only_if_it_changes_the_template(live, patch, rolls):
    assert (patched(live, patch, SALT).spec.template != live.spec.template) is rolls
    assert live == decode(RICH, salt=SALT)


@pytest.mark.parametrize(("change", "rolls"), rows(cases.MERGES | {"whole": (RICH, False)}))
def test_a_stored_change_is_private_and_has_the_same_effect(tmp_path, live, change, rolls):
    manifest = manifest_of(tmp_path, partial(change))
    after = applied(live, manifest, SALT)
    text = dump_manifests([manifest], SALT)

    assert (after.spec.template != live.spec.template) is rolls
    assert not cases.leaks(text)
    assert applied(live, manifest_of(tmp_path, text), SALT) == after


def test_a_stored_secret_keeps_only_its_name(tmp_path):
    text = dump_manifests([manifest_of(tmp_path, thing("v1", "Secret", "data: {a: hush}"))], SALT)
    assert "hush" not in text
    assert manifest_of(tmp_path, text).name == "web"


def test_a_stored_change_of_a_newer_format_is_refused(tmp_path):
    text = dump_manifests([manifest_of(tmp_path, RICH)], SALT).replace("format: 1", "format: 2")
    with pytest.raises(InputError, match="upgrade"):
        manifest_of(tmp_path, text)


@pytest.mark.parametrize(("body", "patch", "message"), rows(cases.FORBIDDEN))
def test_a_forbidden_change_is_refused(tmp_path, body, patch, message):
    with pytest.raises(RefusedError, match=re.escape(message)):
        patched(created(tmp_path, body), parse(patch), SALT)


@pytest.mark.parametrize(
    "edit",
    [
        pytest.param(lambda pod: pod.pop("nodeSelector"), id="a modelled field removed"),
        pytest.param(lambda pod: pod.pop("securityContext"), id="a dropped field removed"),
        pytest.param(lambda pod: pod["containers"].pop(), id="a container removed"),
        pytest.param(lambda pod: pod["containers"][0]["env"].pop(), id="a variable removed"),
        pytest.param(lambda pod: pod["containers"][0]["env"].reverse(), id="variables reordered"),
        pytest.param(
            lambda pod: pod["containers"][0]["env"][0].update(value="b"), id="a variable changed"
        ),
    ],
)
def test_a_complete_manifest_says_all_that_the_template_has(tmp_path, live, edit):
    body = copy.deepcopy(RICH)
    edit(body["spec"]["template"]["spec"])
    after = applied(live, manifest_of(tmp_path, body), SALT)
    assert after.spec.template == created(tmp_path, body).spec.template != live.spec.template


def test_a_complete_manifest_keeps_what_others_set(tmp_path):
    current = created(tmp_path, workload(spec="replicas: 7"))
    current = patched(current, cases.annotated(f"{RESTARTED_AT}: today"), SALT)
    assert applied(current, manifest_of(tmp_path, workload()), SALT) == current


def test_a_complete_budget_may_switch_its_limit(tmp_path):
    current = created(tmp_path, cases.budget("minAvailable: 1"))
    spec = applied(current, manifest_of(tmp_path, cases.budget("maxUnavailable: 2")), SALT).spec
    assert (spec.min_available, spec.max_unavailable) == (None, 2)


def test_a_partial_manifest_needs_its_object(tmp_path):
    with pytest.raises(RefusedError, match='no such Deployment to merge into in namespace "def'):
        created(tmp_path, partial({"spec": {"replicas": 2}}))


def test_a_fault_that_the_object_already_has_does_not_block_a_patch():
    current = decode(workload(container="image: null"), salt=SALT)
    assert patched(current, {"spec": {"replicas": 2}}, SALT).spec.replicas == 2


def test_gates_merge_by_name_and_a_pod_keeps_its_status(tmp_path):
    gated = thing("v1", "Pod", "") | {
        "spec": cases.pod_spec("schedulingGates: [{name: a}, {name: b}]")
    }
    pod = decode(gated | {"status": {"phase": "Pending"}})

    after = patched(pod, parse("{spec: {schedulingGates: [{name: a, $patch: delete}]}}"), SALT)
    ungated = applied(pod, manifest_of(tmp_path, gated | {"spec": cases.pod_spec()}), SALT)

    assert [gate.name for gate in after.spec.scheduling_gates] == ["b"]
    assert ungated.spec.scheduling_gates == ()
    assert after.status == ungated.status == pod.status
    with pytest.raises(RefusedError, match="pod updates may not change"):
        patched(pod, parse("{spec: {containers: [{name: main, args: [a]}]}}"), SALT)


@pytest.mark.parametrize(
    "case", ["game-day", "drain-zonal-volume", "webhook-fails-closed", "rollout"]
)
def test_what_was_last_applied_to_a_real_cluster_rolls_nothing_out(tmp_path, case):
    path = DISRUPTIONS / case / "cluster.json.gz"
    snapshot = read_snapshot([path])
    objects = {(obj.kind(), obj.name): obj for obj in snapshot}
    items = json.loads(gzip.decompress(path.read_bytes()))["items"]
    key = "kubectl.kubernetes.io/last-applied-configuration"
    texts = (item["metadata"].get("annotations", {}).get(key, "") for item in items)
    (tmp_path / "applied.json").write_text("".join(texts))

    manifests = read_manifests([tmp_path / "applied.json"])
    pairs = [
        (objects[m.kind, m.name], m) for m in manifests if "template" in m.body.get("spec", ())
    ]

    assert pairs
    for current, manifest in pairs:
        assert applied(current, manifest, snapshot.salt).spec.template == current.spec.template


def test_an_annotation_that_an_earlier_snapshot_dropped_rolls_out_only_if_it_changes(tmp_path):
    def web(value):
        return b.deployment("web", annotations={SAFE_TO_EVICT: value})

    saved = to_raw(decode(web("true"), salt=SALT))
    template = saved["spec"]["template"]
    del template["metadata"]["annotations"]
    # This is the fingerprint that the first release wrote.
    template["spec"]["lost"] = {"annotations[d3db82cc169f]": "228b750d86f4"}
    old = convert(saved, Deployment)
    removal = {"spec": {"template": {"metadata": {"annotations": {SAFE_TO_EVICT: None}}}}}

    assert applied(old, manifest_of(tmp_path, web("true")), SALT) == old
    changed = applied(old, manifest_of(tmp_path, web("false")), SALT)
    assert changed.spec.template.metadata.annotations == {SAFE_TO_EVICT: "false"}
    assert patched(old, removal, SALT).spec.template != old.spec.template


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(list(cases.ACCEPTED.values())).flatmap(mutated))
def test_a_mangled_change_is_merged_or_refused_and_never_crashes(tmp_path_factory, live, body):
    folder = tmp_path_factory.getbasetemp()
    for attempt in (
        lambda: created(folder, body),
        lambda: applied(live, manifest_of(folder, partial({"spec": body.get("spec")})), SALT),
        lambda: patched(live, {"spec": body.get("spec")}, SALT),
    ):
        try:
            result = attempt()
        except (InputError, RefusedError):
            continue
        assert result is None or result.name
