"""Asks the admission policies about whole manifests, before their private fields are dropped."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Final

from twin.apiserver.admission.questions import pod_request
from twin.apiserver.admission.validating import bound_policies
from twin.drivers.inputs.manifests.manifest import Manifest
from twin.drivers.inputs.manifests.merging import applied
from twin.drivers.inputs.snapshot.judging import Judge
from twin.drivers.inputs.snapshot.next_pods import NextPod, next_source, submitted_pod
from twin.drivers.inputs.snapshot.originals import Originals, as_json
from twin.drivers.inputs.snapshot.redacting import TEMPLATE_PATHS
from twin.engine.indexes import Templates
from twin.engine.store import Pods, Store, Table
from twin.errors import RefusedError
from twin.model.meta import Object, ObjectMeta
from twin.model.podspec import PodObject, PodTemplateSpec
from twin.model.snapshot import Snapshot

_POLICY: Final = "ValidatingAdmissionPolicy"
# All that an answer depends on, besides the manifest.
_SETTING: Final = (_POLICY, f"{_POLICY}Binding", "Namespace", "LimitRange")


def with_answers(
    manifests: Sequence[Manifest], snapshot: Snapshot, earlier: Sequence[Manifest] = ()
) -> list[Manifest]:
    """Return the manifests with what the policies of all three make of them."""
    changes = [each for each in (*earlier, *manifests) if each.kind in _SETTING]
    if not (_POLICY in snapshot.objects or any(each.kind == _POLICY for each in changes)):
        return list(manifests)
    tables = {k: Table({each.key: each for each in snapshot.objects.get(k, ())}) for k in _SETTING}
    store = Store(tables, Pods(), Templates())
    for change in changes:
        current = store.find(f"{change.namespace}/{change.kind}/{change.name}")
        if new := _applied(current, change, snapshot.salt):
            tables[change.kind].put(new)
    bound = bound_policies(store, bindings_seen=False)

    def answered(manifest: Manifest) -> Manifest:
        whole = manifest.complete and not manifest.reduced
        makes_pods = manifest.kind in (*TEMPLATE_PATHS, PodObject.kind())
        item = _applied(None, manifest, snapshot.salt) if whole and makes_pods else None
        if item is None:
            return manifest
        judge, raw = Judge(store, bound, Originals()), as_json(manifest.body)
        if source := next_source(item):
            judge.controller(item, raw, stored=False)
            raw = submitted_pod(item, raw)
        elif isinstance(item, PodObject):
            source = PodTemplateSpec(ObjectMeta(labels=item.metadata.labels), item.spec)
        assert source is not None
        kind = "" if isinstance(item, PodObject) else item.kind()
        request = pod_request(item.ref, source, raw["metadata"].get("labels", {}), kind)
        judge.pod(NextPod(request, raw, None))
        # To be unknown is no answer, and must not hide the one that the snapshot has.
        return replace(
            manifest, answers={k: a for k, a in judge.answers.items() if a.outcome != "unknown"}
        )

    return [answered(manifest) for manifest in manifests]


def _applied(current: Object | None, manifest: Manifest, salt: str) -> Object | None:
    # The refusal is reported when the manifest is really applied.
    with suppress(RefusedError):
        return applied(current, manifest, salt)
    return None
