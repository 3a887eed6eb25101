"""Applies a manifest or a patch to an object, refusing what the API server would."""

from typing import Final

from msgspec.structs import force_setattr

from twin.drivers.inputs.manifests.manifest import Manifest
from twin.drivers.inputs.manifests.pod_rules import validate_merge
from twin.drivers.inputs.manifests.rollout_rules import validate_as_written
from twin.drivers.inputs.manifests.rules import validate_object, validate_update
from twin.drivers.inputs.manifests.strategic import merge
from twin.drivers.inputs.manifests.structure import NewerFieldError, validate_structure
from twin.drivers.inputs.snapshot.decoding import convert, set_namespace
from twin.drivers.inputs.snapshot.fields import FieldError, Json, dig, mappings, to_raw, with_value
from twin.drivers.inputs.snapshot.normalizing import normalize
from twin.drivers.inputs.snapshot.redacting import TEMPLATE_PATHS, has_unmodelled_fields, redact
from twin.errors import RefusedError
from twin.model.argo import Rollout
from twin.model.meta import RESTARTED_AT, UNHASHED_ANNOTATIONS, Object, ObjectMeta
from twin.model.node import NOT_READY, UNREACHABLE
from twin.model.podspec import PodObject, PodTemplateSpec
from twin.model.snapshot import KINDS
from twin.model.workloads import template_of

_INVALID: Final = 422
# Controllers and kubectl set these, so a complete manifest that omits them does not remove them.
_OTHERS_FIELDS: Final = (
    ("metadata",),
    ("status",),
    ("spec", "replicas"),
    ("spec", "paused"),
    ("spec", "restartAt"),
    ("spec", "clusterIP"),
    ("spec", "volumeName"),
    ("spec", "storageClassName"),
    ("spec", "podReplacementPolicy"),
    ("spec", "template", "metadata", "annotations", RESTARTED_AT),
)
_JOB_LABELS: Final = tuple(
    prefix + name
    for prefix in ("", "batch.kubernetes.io/")
    for name in ("controller-uid", "job-name")
)


def applied(current: Object | None, manifest: Manifest, salt: str) -> Object | None:
    """Return the object after server-side apply; None for a kind that the twin ignores."""
    if not manifest.modelled:
        return None
    try:
        change, base = manifest.reduce(salt), to_raw(current) if current else {}
        if current:
            change.pop("status", None)
            if manifest.kind == "Pod":
                base, change = _for_pod(base, change, manifest.complete)
            elif manifest.complete:
                base = _set_by_others(base, manifest.kind)
        merged = merge(base, change, manifest.kind, apply=True)
        obj = _accepted(manifest.kind, current, merged, complete=manifest.complete)
        if not manifest.reduced:
            _check_as_written(obj, manifest.body, salt)
        return obj
    except FieldError as error:
        message = manifest.explain(error)
        if current is None and not manifest.complete and error.problem.startswith("is required"):
            message += f" (the cluster has no such {manifest.kind} to merge into"
            message += f' in namespace "{manifest.namespace}")' if manifest.namespace else ")"
        raise RefusedError(message, _INVALID) from None


def patched(current: Object, patch: Json, salt: str) -> Object:
    """Return the object after a strategic merge patch."""
    kind = current.kind()
    try:
        for error in validate_structure(patch, kind, partial=True, directives=True):
            if not isinstance(error, NewerFieldError):
                raise error
        if kind == "Pod" and has_unmodelled_fields(patch.get("spec") or {}):
            raise FieldError(("spec",), "pod updates may not change these fields; patch its owner")
        change = redact(patch, kind, salt, fragment=True)
        change = {key: value for key, value in change.items() if key != "status"}
        obj = _accepted(kind, current, merge(to_raw(current), change, kind, apply=False))
        _check_as_written(obj, patch, salt)
        return obj
    except FieldError as error:
        raise RefusedError(f'{kind} "{current.name}" is invalid: {error}', _INVALID) from None


def _check_as_written(obj: Object, body: Json, salt: str) -> None:
    for error in validate_merge(obj, body, salt):
        raise error
    for error in validate_as_written(obj, body) if isinstance(obj, Rollout) else ():
        raise error


def _accepted(kind: str, current: Object | None, raw: Json, *, complete: bool = False) -> Object:
    cls = KINDS[kind]
    obj = convert(raw | {"kind": kind, "apiVersion": cls.served_at}, cls)
    normalize(obj)
    set_namespace(obj.metadata, "default" if cls.namespaced else "")
    if current:
        _settle_excerpts(current, obj, complete)
    # An error that the object already had is not blamed on the change.
    known = {str(error) for error in validate_object(current)} if current else set()
    for error in (*(validate_update(current, obj) if current else ()), *validate_object(obj)):
        if str(error) not in known:
            raise error
    return obj


def _settle_excerpts(current: Object, new: Object, complete: bool) -> None:
    """Keep excerpts from making a change of their own, as they would where a snapshot has none."""
    was, now = (obj if isinstance(obj, PodObject) else template_of(obj) for obj in (current, new))
    if was is None or now is None:
        return
    if was.spec.without_excerpts() == now.spec.without_excerpts():
        force_setattr(now, "spec", was.spec)
        if isinstance(now, PodTemplateSpec):
            _settle_annotations(was.metadata, now.metadata)
    elif was.spec.excerpt is None and not complete:
        force_setattr(now, "spec", now.spec.without_excerpts())


def _settle_annotations(was: ObjectMeta, now: ObjectMeta) -> None:
    """The fingerprints of the others are equal, which holds also where a snapshot dropped them."""
    if all(was.annotations.get(key) == now.annotations.get(key) for key in UNHASHED_ANNOTATIONS):
        force_setattr(now, "annotations", was.annotations)


def _set_by_others(base: Json, kind: str) -> Json:
    paths: list[tuple[str, ...]] = list(_OTHERS_FIELDS)
    if kind == "Job":
        paths += [(*TEMPLATE_PATHS[kind], "metadata", "labels", label) for label in _JOB_LABELS]
    kept: Json = {}
    for path in paths:
        if (value := dig(base, *path)) is not None:
            kept = with_value(kept, path, value)
    kept["metadata"].pop("blindSpots", None)
    return kept


def _for_pod(base: Json, change: Json, complete: bool) -> tuple[Json, Json]:
    """Admission and the scheduler set much of a pod, so even a complete manifest is only merged."""
    if complete:
        base["spec"].pop("schedulingGates", None)
    if wanted := mappings(dig(change, "spec", "tolerations")):
        keys = {NOT_READY, UNREACHABLE} - {toleration.get("key") for toleration in wanted}
        defaults = [t for t in base["spec"].get("tolerations", ()) if t.get("key") in keys]
        change = with_value(change, ("spec", "tolerations"), wanted + defaults)
    return base, change
