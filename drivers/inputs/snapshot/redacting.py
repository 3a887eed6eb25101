"""Prepares a raw pod spec for the model, and fingerprints the template fields that are dropped.

No function changes its argument. A value of the wrong type is passed through, for `fit` to report.
"""

import math
import re
from collections.abc import Iterator
from typing import Any, Final

from twin.drivers.inputs.snapshot.blind_fields import with_blind_spots
from twin.drivers.inputs.snapshot.excerpts import container_excerpt, keys_only, pod_excerpt
from twin.drivers.inputs.snapshot.fields import Json, dig, mappings, with_value
from twin.drivers.inputs.snapshot.fingerprints import Losses, Lost
from twin.model.meta import UNHASHED_ANNOTATIONS
from twin.model.podspec import Container, PodSpec, Probe, Volume
from twin.scenarios.places import Place, indexed

TEMPLATE_PATHS: Final[dict[str, tuple[str, ...]]] = {
    **dict.fromkeys(
        ("Deployment", "Rollout", "ReplicaSet", "StatefulSet", "DaemonSet", "Job"),
        ("spec", "template"),
    ),
    "CronJob": ("spec", "jobTemplate", "spec", "template"),
}
DATA_KINDS: Final = ("ConfigMap", "Secret")
CONTAINER_LISTS: Final = ("initContainers", "containers")
PROBES: Final = ("startupProbe", "livenessProbe", "readinessProbe")
HOOKS: Final = ("postStart", "preStop")

_POD_FIELDS: Final = frozenset(PodSpec.__struct_encode_fields__) | {"$patch"}
_CONTAINER_FIELDS: Final = frozenset(Container.__struct_encode_fields__) | {"$patch"}
_VOLUME_SOURCES: Final = frozenset(Volume.__struct_encode_fields__) - {"name"}
_SLEEP: Final = re.compile(
    r"(?:(?:[\w/.-]*/)?(?:env |busybox )?(?:ba|da|a|z)?sh -\w*c )?"
    r"\s*(?:exec )?(?:[\w/.-]*/)?sleep +"
    r"(\d{1,9}(?:\.\d+)?)([smh]?)[\s;]*"
)
_SECONDS: Final = {"": 1, "s": 1, "m": 60, "h": 3600}


def redact(raw: Json, kind: str, salt: str, *, fragment: bool = False) -> Json:
    """Return an object, or a `fragment` to merge into one, with its pod spec reduced."""
    if kind in DATA_KINDS:
        return keys_only(raw)
    raw = with_blind_spots(raw, kind, fragment=fragment)
    if kind == "Pod" and isinstance(raw.get("spec"), dict):
        annotations = dig(raw, "metadata", "annotations")
        return raw | {"spec": redact_pod_spec(raw["spec"], annotations, fragment=fragment)}
    if kind == "NodePool" and isinstance(template := dig(raw, "spec", "template"), dict):
        return with_value(raw, ("spec", "template"), _node_template(template, salt, fragment))
    path = TEMPLATE_PATHS.get(kind)
    if path is None or not isinstance(template := dig(raw, *path), dict):
        return raw
    if not isinstance(spec := template.get("spec") or {}, dict):
        return raw
    spec = redact_template_spec(spec, _annotations_of(template), salt, fragment=fragment)
    return with_value(raw, (*path, "spec"), spec)


def redact_pod_spec(spec: Json, annotations: Any = None, *, fragment: bool = False) -> Json:
    spec = spec | {"excerpt": pod_excerpt(spec, annotations, fragment=fragment)}
    for key in CONTAINER_LISTS:
        if isinstance(containers := spec.get(key), list):
            spec[key] = [_redact_container(container, fragment) for container in containers]
    if isinstance(volumes := spec.get("volumes"), list):
        spec["volumes"] = [kept for volume in volumes if (kept := _kept_volume(volume, fragment))]
    return spec


def redact_template_spec(
    spec: Json, annotations: Any, salt: str, *, fragment: bool = False
) -> Json:
    losses = Losses(salt, fragment=fragment)
    for key in sorted(spec.keys() - _POD_FIELDS, key=str):
        # The API server keeps the deprecated spelling and the current one equal.
        if key != "serviceAccount":
            losses.add(str(key), spec[key])
        elif not spec.get("serviceAccountName"):
            losses.add("serviceAccountName", spec[key])
    if "volumes" in spec:
        # The model keeps an ephemeral volume's claim, in which the API server fills in defaults.
        volumes = [_without(volume, "ephemeral") for volume in mappings(spec["volumes"])]
        losses.add("volumes", spec["volumes"] and volumes)
    if "resourceClaims" in spec:
        losses.add("resourceClaims", spec["resourceClaims"])
    _add_annotations(losses, annotations)
    spec = _with_lost(spec, losses.lost)
    for key in CONTAINER_LISTS:
        if isinstance(containers := spec.get(key), list):
            spec[key] = [
                _with_lost(c, _container_losses(c, salt, fragment)) if isinstance(c, dict) else c
                for c in containers
            ]
    return redact_pod_spec(spec, annotations, fragment=fragment)


def raw_containers(spec: Any, path: Place = ()) -> Iterator[tuple[Place, Json]]:
    """Yield the init containers and containers of a raw pod spec, each with its place."""
    for key in CONTAINER_LISTS:
        yield from indexed(mappings(dig(spec, key)), *path, key)


def has_unmodelled_fields(spec: Json) -> bool:
    """Whether a pod spec sets a field of the pod or of a container that the model lacks."""
    extra = spec.keys() - _POD_FIELDS
    extra.update(*(container.keys() - _CONTAINER_FIELDS for _, container in raw_containers(spec)))
    return any(not key.startswith("$") for key in extra)


def _node_template(template: Json, salt: str, fragment: bool) -> Json:
    if not isinstance(spec := template.get("spec") or {}, dict):
        return template
    losses = Losses(salt, fragment=fragment)
    _add_annotations(losses, _annotations_of(template))
    if "kubelet" in spec:
        losses.add("kubelet", spec["kubelet"])
    return template | {"spec": _with_lost(spec, losses.lost)} if losses.lost else template


def _annotations_of(template: Json) -> Any:
    """None means that a patch removes them all."""
    metadata = template.get("metadata")
    return metadata.get("annotations", {}) if isinstance(metadata, dict) else {}


def _add_annotations(losses: Losses, annotations: Any) -> None:
    if isinstance(annotations, dict):
        for key, value in _without(annotations, *UNHASHED_ANNOTATIONS).items():
            losses.add_entry("annotations", key, value)
    elif annotations is None:
        losses.add("annotations", None)


def _with_lost(raw: Json, lost: Lost) -> Json:
    earlier = raw.get("lost")
    lost = earlier | lost if isinstance(earlier, dict) else lost
    return raw | ({"lost": lost} if lost or earlier else {})


def _container_losses(container: Json, salt: str, fragment: bool) -> Lost:
    losses = Losses(salt, fragment=fragment)
    for key, value in container.items():
        if key not in _CONTAINER_FIELDS:
            losses.add(str(key), value)
        elif key in PROBES:
            losses.add(key, _without(value, *Probe.__struct_encode_fields__))
        elif key == "lifecycle":
            if isinstance(value, dict):
                value = {k: _without(v, "sleep") for k, v in value.items()}
            losses.add(key, value)
        elif key == "ports":
            named = [port for port in mappings(value) if port.get("name") or "$patch" in port]
            losses.add(key, value and [_without(port, "hostPort", "hostIP") for port in named])
        elif key == "resources" and dig(value, "claims"):
            losses.add("resources.claims", value["claims"])
    return losses.lost


def _without(value: Any, *keys: str) -> Any:
    return {k: v for k, v in value.items() if k not in keys} if isinstance(value, dict) else value


def _kept_volume(volume: Any, fragment: bool) -> Any:
    """Return the volume if the model knows its source, and None if it should be dropped."""
    if not isinstance(volume, dict) or "$patch" in volume:
        return volume
    sources = {key for key, value in volume.items() if value is not None} - {"name", "$retainKeys"}
    if sources & _VOLUME_SOURCES:
        return volume
    if fragment:
        # The patch may replace a volume that the model has, so that one must be deleted.
        return {"name": volume.get("name"), "$patch": "delete"} if sources else volume
    # The API server defaults a volume without a source to an emptyDir.
    return None if sources else volume | {"emptyDir": {}}


def _redact_container(container: Any, fragment: bool) -> Any:
    if not isinstance(container, dict):
        return container
    excerpt = container_excerpt(container, fragment=fragment)
    return _with_sleeps(container, fragment) | ({"excerpt": excerpt} if excerpt else {})


def _with_sleeps(container: Json, fragment: bool) -> Json:
    if not isinstance(lifecycle := container.get("lifecycle"), dict):
        return container
    lifecycle = dict(lifecycle)
    for hook in HOOKS:
        command = dig(lifecycle, hook, "exec", "command")
        if not isinstance(command, list):
            continue
        if match := _SLEEP.fullmatch(" ".join(map(str, command))):
            seconds = math.ceil(float(match[1]) * _SECONDS[match[2]])
            lifecycle[hook] = {"sleep": {"seconds": seconds}}
        elif fragment:
            lifecycle[hook] = {"sleep": None}
    return container | {"lifecycle": lifecycle}
