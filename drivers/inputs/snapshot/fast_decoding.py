"""Decodes common objects straight from JSON. Replicas share their equal parts, to save memory.

Anything unusual raises one of `DECLINED`, and the caller then uses the slow path in `decoding`.
"""

import re
from collections.abc import Callable
from typing import Final

import msgspec
from msgspec import Raw, Struct, field
from msgspec.json import Decoder
from msgspec.structs import force_setattr, replace

from twin.drivers.inputs.snapshot import flags, normalizing, redacting
from twin.drivers.inputs.snapshot.blind_fields import PASSED_OVER, Found, blind_spots, is_copy
from twin.drivers.inputs.snapshot.decoding import convert, set_namespace
from twin.drivers.inputs.snapshot.fields import FieldError, Json
from twin.model import workloads as w
from twin.model.meta import Object, ObjectMeta
from twin.model.node import Toleration
from twin.model.podspec import PodObject, PodSpec, PodStatus, PodTemplateSpec
from twin.model.snapshot import BUILT_IN_KINDS


class _Unusual(Exception):
    pass


DECLINED: Final = (msgspec.ValidationError, UnicodeError, FieldError, _Unusual)

# Lists are sorted by name, so replicas are next to each other and a small cache is enough.
_CACHE_SIZE: Final = 2048
_EMPTY: Final = Raw(b"{}")
_NODE_NAME: Final = re.compile(rb'"nodeName": ?"([\w.-]+)"')
_TOKEN_VOLUME: Final = re.compile(rb'"kube-api-access-\w{5}"')


class Head(Struct, rename="camel", gc=False):
    """An item whose spec and status are not decoded yet."""

    kind: str = ""
    api_version: str = ""
    metadata: ObjectMeta = field(default_factory=ObjectMeta)
    spec: Raw = _EMPTY
    status: Raw = _EMPTY


class _Template(Struct, gc=False):
    spec: Raw


class _Controller(Struct, gc=False):
    template: _Template


read_head: Final = Decoder(Head).decode
_read_json: Final = Decoder(Json).decode
_read_any: Final = Decoder().decode
_read_parts: Final = Decoder(dict[str, Raw]).decode
_read_status: Final = Decoder(PodStatus).decode
_read_set_status: Final = Decoder(w.ReplicaSetStatus).decode
_read_controller: Final = Decoder(_Controller).decode
_CONTROLLERS: Final[dict[str, tuple[Callable[..., Object], Callable[[Raw], w.ReplicaSetSpec]]]] = {
    "Deployment": (w.Deployment, Decoder(w.DeploymentSpec).decode),
    "ReplicaSet": (w.ReplicaSet, Decoder(w.ReplicaSetSpec).decode),
}
_PLAIN: Final = {
    kind: (cls, Decoder(cls).decode)
    for kind, cls in BUILT_IN_KINDS.items()
    if kind != "Pod" and kind not in redacting.TEMPLATE_PATHS
}


class FastDecoder:
    def __init__(self, namespace: str) -> None:
        self._namespace = namespace
        self._pod_specs: dict[bytes, tuple[PodSpec, Found]] = {}
        self._statuses: dict[bytes, PodStatus] = {}
        self._template_specs: dict[tuple[object, ...], PodSpec] = {}
        self._node_names: dict[bytes, str] = {}
        self._tolerations: dict[tuple[Toleration, ...], tuple[Toleration, ...]] = {}
        self._neighbour = ObjectMeta()

    def pod(self, head: Head, *, verbatim: bool) -> PodObject:
        metadata, neighbour = head.metadata, self._neighbour
        if metadata.namespace in flags.NAMESPACES and metadata.name.startswith(flags.COMPONENTS):
            raise _Unusual
        if metadata.annotations:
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
        self._neighbour = metadata

        text = bytes(head.status)
        status = self._statuses.get(text)
        if status is None:
            if len(self._statuses) > _CACHE_SIZE:
                self._statuses.clear()
            status = self._statuses[text] = _read_status(text)
        version = head.api_version and "v1" if verbatim else "v1"
        spec, blind = self._pod_spec(bytes(head.spec), verbatim)
        if not verbatim and (blind or metadata.blind_spots):
            _mark(metadata, blind)
        return PodObject(metadata, version, spec=spec, status=status)

    def _pod_spec(self, text: bytes, verbatim: bool) -> tuple[PodSpec, Found]:
        # The cache key omits what differs between replicas: the node and the token volume's name.
        parts = _NODE_NAME.split(text)
        key = parts[0] + b"\0" + parts[2] if len(parts) == 3 else text
        if b"kube-api-access-" in key:
            key = _TOKEN_VOLUME.sub(b"\1", key)
        known = self._pod_specs.get(key)
        if known is None:
            raw = _read_json(text)
            blind = {} if verbatim else blind_spots(raw, "PodSpec")
            spec = convert(raw if verbatim else redacting.redact_pod_spec(raw), PodSpec)
            normalizing.normalize_pod_spec(spec, ("spec",))
            self._share_tolerations(spec)
            if len(self._pod_specs) > _CACHE_SIZE:
                self._pod_specs.clear()
            # The spec is not cached if the match was a `nodeSelector` key, not `spec.nodeName`.
            if len(parts) != 3 or spec.node_name.encode() == parts[1]:
                self._pod_specs[key] = spec, blind
            return spec, blind
        if len(parts) != 3:
            return known
        node = self._node_names.get(parts[1])
        if node is None:
            node = self._node_names[parts[1]] = parts[1].decode()
        return replace(known[0], node_name=node), known[1]

    def _share_tolerations(self, spec: PodSpec) -> None:
        """Nearly all pods have the same two, which admission gave them."""
        shared = self._tolerations.setdefault(spec.tolerations, spec.tolerations)
        force_setattr(spec, "tolerations", shared)

    def controller(self, kind: str, head: Head, salt: str | None) -> Object:
        """Decode a Deployment or ReplicaSet of apps/v1."""
        if kind not in _CONTROLLERS or head.api_version != "apps/v1":
            raise _Unusual
        cls, read_spec = _CONTROLLERS[kind]
        text = bytes(_read_controller(head.spec).template.spec)
        spec = read_spec(head.spec)
        metadata = spec.template.metadata
        key = (text, salt, *metadata.annotations.items())
        pod_spec = self._template_specs.get(key)
        if pod_spec is None:
            pod_spec = spec.template.spec
            if salt is not None:
                reduced = redacting.redact_template_spec(
                    _read_json(text), metadata.annotations, salt
                )
                pod_spec = convert(reduced, PodSpec)
            normalizing.normalize_pod_spec(pod_spec, (), respell=salt is not None)
            self._share_tolerations(pod_spec)
            self._template_specs[key] = pod_spec
        normalizing.normalize_metadata(metadata)
        force_setattr(spec, "template", PodTemplateSpec(metadata, pod_spec))
        obj = cls(head.metadata, "apps/v1", spec=spec)
        if cls is w.ReplicaSet:
            force_setattr(obj, "status", _read_set_status(head.status))
        normalizing.normalize_metadata(head.metadata)
        normalizing.normalize_own_fields(obj)
        set_namespace(head.metadata, self._namespace)
        if salt is not None and not is_copy(kind, head.metadata.owner_references):
            _mark(head.metadata, blind_spots(_read_json(head.spec), f"{kind}Spec"))
        return obj

    def plain(self, kind: str, raw: Raw | bytes, *, verbatim: bool) -> Object:
        """Decode a kind that has no pod spec."""
        cls, read = _PLAIN[kind]
        if kind in ("HorizontalPodAutoscaler", *redacting.DATA_KINDS):
            raise _Unusual
        obj = read(raw)
        normalizing.normalize(obj)
        set_namespace(obj.metadata, self._namespace if cls.namespaced else "")
        force_setattr(obj, "api_version", cls.served_at)
        if not verbatim:
            parts = {k: _read_any(v) for k, v in _read_parts(raw).items() if k not in PASSED_OVER}
            _mark(obj.metadata, blind_spots(parts, kind))
        return obj


def _mark(metadata: ObjectMeta, blind: Found) -> None:
    force_setattr(metadata, "blind_spots", blind or None)
