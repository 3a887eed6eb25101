"""Decodes common objects straight from JSON. Replicas share their equal parts, to save memory.

Anything unusual raises one of `DECLINED`, and the caller then uses the slow path in `decoding`.
"""

import re
from functools import lru_cache
from typing import Final

import msgspec
from msgspec import Raw, Struct, field
from msgspec.json import Decoder
from msgspec.structs import astuple, force_setattr, replace

from twin.drivers.inputs.snapshot import flags, normalizing
from twin.drivers.inputs.snapshot.blind_fields import Found, blind_spots_in, is_copy
from twin.drivers.inputs.snapshot.decoding import set_namespace
from twin.drivers.inputs.snapshot.excerpts import APP_ARMOR
from twin.drivers.inputs.snapshot.fields import FieldError
from twin.drivers.inputs.snapshot.pod_specs import CACHE_SIZE, PodSpecs
from twin.drivers.inputs.snapshot.redacting import DATA_KINDS, TEMPLATE_PATHS
from twin.model import workloads as w
from twin.model.meta import Object, ObjectMeta
from twin.model.podspec import PodObject, PodSpec, PodStatus, PodTemplateSpec
from twin.model.snapshot import BUILT_IN_KINDS


class _Unusual(Exception):
    pass


DECLINED: Final = (msgspec.ValidationError, UnicodeError, FieldError, _Unusual)

_EMPTY: Final = Raw(b"{}")
_NODE_FIELD: Final = b'"nodeName"'
_NODE_VALUE: Final = re.compile(rb': ?"([\w.-]+)"')
_TOKEN_VOLUME: Final = re.compile(rb'"kube-api-access-\w{5}"')


class Head(Struct, rename="camel", gc=False):
    """An item whose spec and status are not decoded yet."""

    kind: str = ""
    api_version: str = ""
    metadata: ObjectMeta = field(default_factory=ObjectMeta)
    spec: Raw = _EMPTY
    status: Raw = _EMPTY


class _Template(Struct, gc=False):
    """A template whose spec is not decoded yet, since a ReplicaSet's is often a known one."""

    spec: Raw
    metadata: ObjectMeta = field(default_factory=ObjectMeta)


class _DeploymentSpec(w.DeploymentSpec, frozen=True):
    template: _Template  # type: ignore[assignment]


class _ReplicaSetSpec(w.ReplicaSetSpec, frozen=True):
    template: _Template  # type: ignore[assignment]


read_head: Final = Decoder(Head).decode
_read_status: Final = Decoder(PodStatus).decode
_read_set_status: Final = Decoder(w.ReplicaSetStatus).decode
_read_deployment_spec: Final = Decoder(_DeploymentSpec).decode
_read_set_spec: Final = Decoder(_ReplicaSetSpec).decode
_PLAIN: Final = {
    kind: (cls, Decoder(cls).decode)
    for kind, cls in BUILT_IN_KINDS.items()
    if kind not in ("Pod", "HorizontalPodAutoscaler", *TEMPLATE_PATHS, *DATA_KINDS)
}


class FastDecoder:
    def __init__(self, namespace: str) -> None:
        self._namespace = namespace
        self._specs = PodSpecs()
        self._pod_specs: dict[tuple[bytes, bytes], tuple[PodSpec, Found]] = {}
        self._template_specs: dict[tuple[object, ...], PodSpec] = {}
        self._node_name = lru_cache(None)(bytes.decode)
        self._read_status = lru_cache(CACHE_SIZE)(_read_status)
        self._neighbour = ObjectMeta()
        self._status_text, self._status = _EMPTY, PodStatus()

    def pod(self, head: Head, *, verbatim: bool) -> PodObject:
        metadata, neighbour = head.metadata, self._neighbour
        if metadata.namespace in flags.NAMESPACES and metadata.name.startswith(flags.COMPONENTS):
            raise _Unusual
        if metadata.annotations:
            # These annotations become a part of the spec, and so of what replicas share.
            if APP_ARMOR in "".join(metadata.annotations):
                raise _Unusual
            normalizing.normalize_metadata(metadata)
        if not (metadata.namespace and metadata.name):
            set_namespace(metadata, self._namespace)
        if metadata.namespace == neighbour.namespace:
            force_setattr(metadata, "namespace", neighbour.namespace)
        if metadata.annotations == neighbour.annotations:
            force_setattr(metadata, "annotations", neighbour.annotations)
        if metadata.owner_references == neighbour.owner_references:
            force_setattr(metadata, "owner_references", neighbour.owner_references)
            if metadata.labels == neighbour.labels:
                force_setattr(metadata, "labels", neighbour.labels)
            if metadata.creation_timestamp == neighbour.creation_timestamp:
                force_setattr(metadata, "creation_timestamp", neighbour.creation_timestamp)
        self._neighbour = metadata

        if head.status != self._status_text:
            self._status, self._status_text = self._read_status(bytes(head.status)), head.status
        version = head.api_version and "v1" if verbatim else "v1"
        spec, blind = self._pod_spec(bytes(head.spec), verbatim)
        if not verbatim and (blind or metadata.blind_spots):
            _mark(metadata, blind)
        return PodObject(metadata, version, spec=spec, status=self._status)

    def _pod_spec(self, text: bytes, verbatim: bool) -> tuple[PodSpec, Found]:
        # The cache key omits what differs between replicas: the node and the token volume's name.
        bare = _TOKEN_VOLUME.sub(b"\1", text) if text.find(b"kube-api-access-") >= 0 else text
        before, _, after = bare.rpartition(_NODE_FIELD)
        node = _NODE_VALUE.match(after)
        key = (before, after[node.end() :]) if node else (b"", bare)
        if known := self._pod_specs.get(key):
            spec, blind = known
            return (replace(spec, node_name=self._node_name(node[1])), blind) if node else known
        spec = self._specs.verbatim(text) if verbatim else self._specs.redacted(text)
        blind = {} if verbatim else blind_spots_in(text, "PodSpec")
        if len(self._pod_specs) > CACHE_SIZE:
            self._pod_specs.clear()
        # The spec is not cached if the match may be a label's key, not `spec.nodeName`.
        if not node or (spec.node_name.encode() == node[1] and _NODE_FIELD not in before):
            self._pod_specs[key] = spec, blind
        return spec, blind

    def controller(self, kind: str, head: Head, salt: str | None) -> Object:
        """Decode a Deployment or ReplicaSet of apps/v1."""
        obj: Object
        if kind == "Deployment":
            template, *rest = astuple(_read_deployment_spec(head.spec))
            spec = w.DeploymentSpec(self._template(template, salt), *rest)
            obj = w.Deployment(head.metadata, "apps/v1", spec=spec)
        elif kind == "ReplicaSet":
            template, *rest = astuple(_read_set_spec(head.spec))
            own = w.ReplicaSetSpec(self._template(template, salt), *rest)
            status = _read_set_status(head.status)
            obj = w.ReplicaSet(head.metadata, "apps/v1", spec=own, status=status)
        else:
            raise _Unusual
        normalizing.normalize_metadata(head.metadata)
        normalizing.normalize_own_fields(obj)
        set_namespace(head.metadata, self._namespace)
        if salt is not None and not is_copy(kind, head.metadata.owner_references):
            _mark(head.metadata, blind_spots_in(head.spec, f"{kind}Spec"))
        return obj

    def _template(self, template: _Template, salt: str | None) -> PodTemplateSpec:
        text, metadata = bytes(template.spec), template.metadata
        key = text, salt, tuple(metadata.annotations.items())
        if (spec := self._template_specs.get(key)) is None:
            spec = self._specs.verbatim(text) if salt is None else self._specs.redacted(*key)
            self._template_specs[key] = spec
        normalizing.normalize_metadata(metadata)
        return PodTemplateSpec(metadata, spec)

    def plain(self, kind: str, raw: Raw | bytes, *, verbatim: bool) -> Object:
        """Decode a kind that has no pod spec."""
        if kind not in _PLAIN:
            raise _Unusual
        cls, read = _PLAIN[kind]
        obj = read(raw)
        normalizing.normalize(obj)
        set_namespace(obj.metadata, self._namespace if cls.namespaced else "")
        force_setattr(obj, "api_version", cls.served_at)
        if not verbatim:
            _mark(obj.metadata, blind_spots_in(raw, kind))
        return obj


def _mark(metadata: ObjectMeta, blind: Found) -> None:
    force_setattr(metadata, "blind_spots", blind or None)
