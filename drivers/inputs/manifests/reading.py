"""Reads manifests, refusing those that the API server would."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Final

import msgspec
from msgspec.structs import asdict

from twin.drivers.inputs.manifests import structure
from twin.drivers.inputs.manifests.manifest import (
    FORMAT,
    Header,
    Manifest,
    is_complete,
    pod_spec_path,
)
from twin.drivers.inputs.manifests.rollout_rules import validate_as_written
from twin.drivers.inputs.manifests.rules import validate_object, validate_unmodelled
from twin.drivers.inputs.manifests.warnings import object_warnings, pod_warnings, raw_pod_warnings
from twin.drivers.inputs.schema import schema
from twin.drivers.inputs.snapshot import versions
from twin.drivers.inputs.snapshot.bundle_paths import is_clutter, may_hold_objects
from twin.drivers.inputs.snapshot.contents import is_list, item_kind
from twin.drivers.inputs.snapshot.decoding import decode_as, identify
from twin.drivers.inputs.snapshot.fields import FieldError, FieldErrors, Json, dig, wrong_type
from twin.drivers.inputs.snapshot.files import File, list_files
from twin.drivers.inputs.snapshot.writing import HEADER_KEY
from twin.errors import InputError, suggest
from twin.model.argo import Rollout
from twin.model.configuration import CONFIGURATION_KINDS
from twin.model.podspec import PodObject
from twin.model.snapshot import CUSTOM_KINDS, KINDS
from twin.model.workloads import template_of
from twin.refs import group_of
from twin.scenarios.documents import load_documents, load_located, to_utf8
from twin.scenarios.places import Place, locate

MAX_MANIFEST_BYTES: Final = 64 * 2**20

_BETA_APPS: Final = ("extensions/v1beta1", "apps/v1beta1", "apps/v1beta2")
_OLD_VERSIONS: Final = {
    **dict.fromkeys(("Deployment", "ReplicaSet", "DaemonSet", "StatefulSet"), _BETA_APPS),
    "HorizontalPodAutoscaler": ("autoscaling/v2beta1", "autoscaling/v2beta2"),
    "CronJob": ("batch/v1beta1", "batch/v2alpha1"),
}
_SERVER_FIELDS: Final = frozenset(
    {"uid", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"}
)
_TEST_HOOK: Final = re.compile(r"\btest\b")
_Lines = dict[Place, int]


def read_manifests(
    paths: Iterable[str | os.PathLike[str]], namespace: str = "default"
) -> list[Manifest]:
    """Read files, folders or `-`. A partial manifest's rules are checked once it is merged."""
    manifests = []
    for path in paths:
        found = False
        for file in list_files(path):
            stored = _is_stored(file.source)
            for raw, lines in _objects(_content(file), file.source):
                found = True
                if not _is_test_hook(raw):
                    manifest = _manifest(raw, file.source, lines, namespace)
                    if stored and manifest.modelled and _is_placeholder(raw):
                        manifests.append(replace(manifest, placeholder=True))
                    else:
                        manifests.append(_checked(manifest))
        if not found:
            source = "standard input" if path == "-" else os.fspath(path)
            raise InputError(f"{source}: holds no manifest; check the command that wrote it")
    return manifests


def review_snapshot_manifests(
    data: bytes, source: str, objects: list[Json], is_manifest: Callable[[Json], bool]
) -> tuple[list[Json], list[str]]:
    """Validate the manifests among a snapshot's objects. Return the objects to use, and notes.

    Errors that cannot change a rehearsal, such as an unknown field or a missing image, are allowed.
    """
    try:
        located = load_located(data, source) if len(data) <= MAX_MANIFEST_BYTES else []
    except InputError:
        located = []  # A stream of JSON values, or a key given twice.
    lines_of = {_identity(raw): lines for raw, lines in located if isinstance(raw, dict)}
    kept: list[Json] = []
    notes: list[str] = []
    for raw in objects:
        if _is_test_hook(raw):
            continue
        if is_manifest(raw) and versions.modelled(*identify(raw)):
            raw = _named(raw, source, len(kept))
            manifest = _manifest(raw, source, lines_of.get(_identity(raw), {}), "default")
            notes += _checked(replace(manifest, complete=True), lenient=True).warnings
        kept.append(raw)
    return kept, notes


def _content(file: File) -> bytes:
    place = file.place
    if place and is_clutter(place):
        return b""
    return file.read(lambda head: place is None or may_hold_objects(place, head)) or b""


def _is_stored(source: str) -> bool:
    """Whether the file is among the inputs that a run folder or a study keeps."""
    folders = (each for each in Path(source).absolute().parents if each.name == "inputs")
    return any((each / "snapshot.json.gz").is_file() for each in folders)


def _is_placeholder(raw: Json) -> bool:
    """Whether it is all that `dump_manifests` keeps of a kind that the twin ignores."""
    metadata = {key: dig(raw, "metadata", key) for key in ("name", "namespace")}
    rest = {key: value for key, value in raw.items() if key not in ("apiVersion", "kind")}
    return rest in ({"metadata": metadata}, {"metadata": metadata, "spec": {"replicas": 1}})


def _identity(raw: Json) -> str:
    return repr([raw.get("kind"), dig(raw, "metadata", "namespace"), dig(raw, "metadata", "name")])


def _objects(data: bytes, source: str) -> Iterator[tuple[Json, _Lines]]:
    if len(data) > MAX_MANIFEST_BYTES:
        limit = f"{MAX_MANIFEST_BYTES >> 20} MiB"
        raise InputError(f"{source}: is over the limit of {limit} for manifests; split it")
    data = to_utf8(data, source)
    try:
        documents = load_located(data, source)
    except InputError:
        # Some JSON is not valid YAML: a stream of values, or a file indented with tabs.
        if not data.lstrip().startswith((b"{", b"[")):
            raise
        documents = [(document, {}) for document in load_documents(data, source)]
    for document, lines in documents:
        yield from _flattened(document, source, lines)


def _flattened(document: Any, source: str, lines: _Lines) -> Iterator[tuple[Json, _Lines]]:
    inherited: Json = {}
    if is_list(document):
        if kind := item_kind(document):
            inherited = {"apiVersion": document.get("apiVersion"), "kind": kind}
        document, lines = document.get("items") or [], _below(lines).get("items", {})
    if isinstance(document, list):
        below = _below(lines)
        for index, item in enumerate(document):
            if item is not None:
                item = inherited | item if isinstance(item, dict) else item
                yield from _flattened(item, source, below.get(index, {}))
    elif isinstance(document, dict):
        yield document, lines
    else:
        problem = "is not a manifest; it needs apiVersion, kind and metadata"
        raise InputError(f"{locate(source, lines, ())}: {problem}")


def _below(lines: _Lines) -> dict[str | int, _Lines]:
    children: dict[str | int, _Lines] = {}
    for place, line in lines.items():
        if place:
            children.setdefault(place[0], {})[place[1:]] = line
    return children


def _is_test_hook(raw: Json) -> bool:
    return bool(_TEST_HOOK.search(str(dig(raw, "metadata", "annotations", "helm.sh/hook"))))


def _named(raw: Json, source: str, position: int) -> Json:
    prefix = dig(raw, "metadata", "generateName")
    if dig(raw, "metadata", "name") or not isinstance(prefix, str):
        return raw
    suffix = hashlib.sha256(f"{source.rpartition('/')[2]}:{position}".encode()).hexdigest()[:5]
    return raw | {"metadata": raw["metadata"] | {"name": prefix + suffix}}


def _manifest(raw: Json, source: str, lines: _Lines, namespace: str) -> Manifest:
    raw = _named(raw, source, lines.get((), 0))
    kind, api_version = identify(raw)
    name = str(dig(raw, "metadata", "name") or "")
    cls = versions.modelled(kind, api_version)
    if cls is None and kind in KINDS:
        kind = f"{kind}.{group_of(api_version)}"
    namespace = str(dig(raw, "metadata", "namespace") or namespace)
    if cls and not cls.namespaced:
        namespace = ""
    source = locate(source, lines, ())
    return Manifest(kind, namespace, name, source, raw, lines=lines)


def _checked(manifest: Manifest, *, lenient: bool = False) -> Manifest:
    warnings: list[FieldError] = []
    try:
        for error in _validate_identity(manifest):
            if not (lenient and error.path == ("apiVersion",)):
                raise error
        manifest = _with_header(manifest)
        if manifest.modelled:
            manifest = _converted(manifest, warnings)
            for error in _validate(manifest, warnings):
                if isinstance(error, structure.NewerFieldError):
                    warnings.append(error)
                elif lenient and isinstance(error, structure.UnknownFieldError):
                    warnings.append(FieldError(error.path, "is unknown to the twin, and ignored"))
                elif not (lenient and isinstance(error, structure.MissingFieldError)):
                    raise error
            manifest = replace(manifest, body=_submitted(manifest))
        else:
            warnings += _ignored_kind_warnings(manifest)
    except FieldError as error:
        raise InputError(manifest.explain(error)) from None
    return replace(manifest, warnings=tuple(map(manifest.explain, warnings)))


def _validate_identity(manifest: Manifest) -> FieldErrors:
    raw, kind = manifest.body, manifest.kind
    for key in ("kind", "apiVersion"):
        if not raw.get(key):
            alike = [f'"{k}" is spelled "{key}"' for k in raw if k.lower() == key.lower() != k]
            yield FieldError((key,), f"is required; {alike[0] if alike else 'add it'}")
    api_version = str(raw.get("apiVersion") or "")
    if manifest.modelled:
        served = KINDS[kind].served_at
        known = (served, "autoscaling/v1") if served == "autoscaling/v2" else (served,)
        if api_version not in (*known, *_OLD_VERSIONS.get(kind, (f"{served}beta1",))):
            yield FieldError(("apiVersion",), f'no {kind} in "{api_version}"; use "{served}"')
        if not isinstance(metadata := raw.get("metadata") or {}, dict):
            yield wrong_type(("metadata",), metadata, dict)
    elif versions.is_built_in(api_version) and kind not in schema().kinds | {"PodSecurityPolicy"}:
        yield FieldError(("kind",), f'no kind "{kind}"{suggest(kind, schema().kinds)}')
    else:
        kinds = [each for each in CUSTOM_KINDS if versions.modelled(each, api_version)]
        for meant in get_close_matches(kind.title(), kinds, n=1, cutoff=0.75):
            yield FieldError(("kind",), f'no kind "{kind}"; use "{meant}"')


def _with_header(manifest: Manifest) -> Manifest:
    """Take in what `dump_manifests` wrote beside the object, if it did."""
    body = dict(manifest.body)
    if not isinstance(raw := body.pop(HEADER_KEY, None), dict):
        return manifest
    if raw.get("format") != FORMAT:
        problem = f"this release reads format {FORMAT}; upgrade k8s-twin"
        raise FieldError((HEADER_KEY, "format"), problem)
    try:
        found = asdict(msgspec.convert({"complete": False} | raw, Header))
    except msgspec.ValidationError as error:
        raise FieldError((HEADER_KEY,), f"{error}; remove that field") from None
    del found["format"]
    return replace(manifest, body=body, reduced=True, **found)


def _converted(manifest: Manifest, warnings: list[FieldError]) -> Manifest:
    cls, body = KINDS[manifest.kind], dict(manifest.body)
    version = body.get("apiVersion") or cls.served_at
    if version != cls.served_at and ("beta" in version or "alpha" in version):
        problem = f'current clusters no longer serve "{version}"; use "{cls.served_at}"'
        warnings.append(FieldError(("apiVersion",), problem))
    if manifest.reduced:
        return manifest
    # Check completeness before conversion too, because that may remove an empty selector.
    complete = manifest.complete or is_complete(body, manifest.kind)
    body = versions.current_version(body, cls)
    return replace(manifest, body=body, complete=complete or is_complete(body, manifest.kind))


def _validate(manifest: Manifest, warnings: list[FieldError]) -> FieldErrors:
    """Yield the errors, and add to `warnings`. The caller must stop at the first type error."""
    body, kind = manifest.body, manifest.kind
    path = pod_spec_path(kind)
    if manifest.reduced or kind in CONFIGURATION_KINDS:
        manifest.reduce("")
        return
    # A misplaced field explains a missing one, so it comes first.
    errors = structure.validate_structure(body, kind, partial=not manifest.complete)
    yield from sorted(errors, key=lambda error: isinstance(error, structure.MissingFieldError))
    if not manifest.name:
        raise FieldError(("metadata", "name"), "is required; add it")
    if path:
        warnings += raw_pod_warnings(dig(body, *path) or {}, path)
    if not manifest.complete:
        return
    obj = decode_as(KINDS[kind], body, "", manifest.namespace)
    yield from validate_object(obj)
    yield from validate_unmodelled(body, kind)
    yield from validate_as_written(obj, body) if isinstance(obj, Rollout) else ()
    warnings += object_warnings(obj)
    if path and (pod := obj if isinstance(obj, PodObject) else template_of(obj)):
        warnings += pod_warnings(pod.spec, pod.metadata.labels, path)


def _submitted(manifest: Manifest) -> Json:
    """Return the body in its namespace, without what only the server may set."""
    body = manifest.body
    metadata = {k: v for k, v in (body.get("metadata") or {}).items() if k not in _SERVER_FIELDS}
    metadata.pop("namespace", None)
    if manifest.namespace:
        metadata["namespace"] = manifest.namespace
    kept = {k: v for k, v in body.items() if k != "status" or manifest.kind == "Node"}
    return kept | {"metadata": metadata}


def _ignored_kind_warnings(manifest: Manifest) -> FieldErrors:
    body = manifest.body
    if dig(body, "spec", "replicas") is not None or dig(body, "spec", "template") is not None:
        yield FieldError((), "the twin does not model this kind, and ignores it")
    elif manifest.kind == "Kustomization" and not manifest.name:
        yield FieldError((), "is not applied; pipe `kustomize build` into `-f -`")
