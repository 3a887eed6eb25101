"""Decodes pod specs from JSON, and redacts each distinct part of them only once.

Few specs are equal, but their parts recur: workloads have the same sidecars, a workload's revisions
differ in an image, and the pods of a DaemonSet or a StatefulSet in their placement or volumes.
"""

from functools import lru_cache
from typing import Final, TypeAlias

import msgspec
from msgspec import Raw
from msgspec.json import Decoder, encode
from msgspec.structs import force_setattr, replace

from twin.drivers.inputs.snapshot.decoding import convert
from twin.drivers.inputs.snapshot.fields import Json
from twin.drivers.inputs.snapshot.normalizing import fill_pull_policies, normalize_pod_spec
from twin.drivers.inputs.snapshot.redacting import redact_pod_spec, redact_template_spec
from twin.model.node import Toleration
from twin.model.podspec import Container, PodSpec

# Lists are sorted by name, so replicas are next to each other and a small cache is enough.
CACHE_SIZE: Final = 2048
# Redaction does not look at these fields, nor at a container's name and image.
_PLACEMENT: Final = ("nodeName", "affinity", "tolerations", "topologySpreadConstraints")

_read_spec: Final = Decoder(PodSpec).decode
_read_json: Final = Decoder(Json).decode
_read_fields: Final = Decoder(dict[str, Raw]).decode
_read_containers: Final = Decoder(list[dict[str, Raw]]).decode

_Annotations: TypeAlias = tuple[tuple[str, str], ...]


class PodSpecs:
    def __init__(self) -> None:
        # The keys hold private fields, so this cache must not outlive the reading.
        self._part = lru_cache(CACHE_SIZE)(_decode_part)
        self._tolerations: dict[tuple[Toleration, ...], tuple[Toleration, ...]] = {}

    def verbatim(self, text: bytes) -> PodSpec:
        """Decode a spec that is already redacted."""
        try:
            spec = _read_spec(text)
        except msgspec.ValidationError:
            spec = convert(_read_json(text), PodSpec)
        return self._sharing_tolerations(_normalized(spec, None))

    def redacted(
        self, text: bytes, salt: str | None = None, annotations: _Annotations = ()
    ) -> PodSpec:
        """Decode a pod's spec, or with a `salt` that of a template with these annotations."""
        try:
            spec = self._from_parts(text, salt, annotations)
        except msgspec.ValidationError:
            spec = _normalized(convert(_redact(text, salt, annotations), PodSpec), salt)
        fill_pull_policies(spec)
        return self._sharing_tolerations(spec)

    def _from_parts(self, text: bytes, salt: str | None, annotations: _Annotations) -> PodSpec:
        given, fields = _read_spec(text), _read_fields(text)
        containers = self._containers(given.containers, fields.pop("containers", b""), salt)
        init = self._containers(given.init_containers, fields.pop("initContainers", b""), salt)
        for key in _PLACEMENT:
            fields.pop(key, None)
        return replace(
            self._part(encode(fields), salt, annotations),
            containers=containers,
            init_containers=init,
            node_name=given.node_name,
            affinity=given.affinity,
            tolerations=given.tolerations,
            topology_spread_constraints=given.topology_spread_constraints,
        )

    def _containers(
        self, given: tuple[Container, ...], text: Raw | bytes, salt: str | None
    ) -> tuple[Container, ...]:
        if not given:
            return ()
        found = []
        for each, fields in zip(given, _read_containers(text), strict=True):
            alone = encode({"containers": [fields | {"name": "", "image": ""}]})
            (like,) = self._part(alone, salt, ()).containers
            policy = each.image_pull_policy
            found.append(replace(like, name=each.name, image=each.image, image_pull_policy=policy))
        return tuple(found)

    def _sharing_tolerations(self, spec: PodSpec) -> PodSpec:
        """Nearly all pods have the same two, which admission gave them."""
        shared = self._tolerations.setdefault(spec.tolerations, spec.tolerations)
        force_setattr(spec, "tolerations", shared)
        return spec


def _decode_part(text: bytes, salt: str | None, annotations: _Annotations) -> PodSpec:
    return _normalized(msgspec.convert(_redact(text, salt, annotations), PodSpec), salt)


def _redact(text: bytes, salt: str | None, annotations: _Annotations) -> Json:
    if salt is None:
        return redact_pod_spec(_read_json(text))
    return redact_template_spec(_read_json(text), dict(annotations), salt)


def _normalized(spec: PodSpec, salt: str | None) -> PodSpec:
    """An error names no place, since the slow path finds it again."""
    normalize_pod_spec(spec, (), respell=salt is not None)
    return spec
