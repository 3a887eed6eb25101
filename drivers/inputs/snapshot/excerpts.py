"""Takes from raw objects the parts of their private fields that the model keeps.

Each function picks whole fields. Decoding then drops whatever the model does not declare in them.
"""

import hashlib
from functools import lru_cache
from typing import Any, Final

from twin.drivers.inputs.snapshot.fields import Json, dig, mappings
from twin.model.excerpt import ContainerExcerpt, PodExcerpt

_POD_FIELDS: Final = PodExcerpt.__struct_encode_fields__
_CONTAINER_FIELDS: Final = ContainerExcerpt.__struct_encode_fields__
_ACTIONS: Final = ("startupProbe", "livenessProbe", "readinessProbe", "lifecycle")
DATA_FIELDS: Final = ("data", "binaryData", "stringData")
APP_ARMOR: Final = "container.apparmor.security.beta.kubernetes.io/"
# Admission gives every pod this volume, each under another name, so it is left out.
_TOKEN_VOLUME: Final = "kube-api-access-"
_HIDDEN: Final = "redacted"


def pod_excerpt(spec: Json, annotations: Any, *, fragment: bool) -> Json:
    excerpt = {key: spec[key] for key in _POD_FIELDS if key in spec}
    if spec.get("serviceAccount") and not spec.get("serviceAccountName"):
        excerpt["serviceAccountName"] = spec["serviceAccount"]
    if volumes := excerpt.get("volumes"):
        excerpt["volumes"] = [_volume(v, fragment) for v in _without_token(volumes)]
    if isinstance(annotations, dict):
        profiles = {
            key.removeprefix(APP_ARMOR): value and str(value).partition("/")[0]
            for key, value in annotations.items()
            if str(key).startswith(APP_ARMOR)
        }
        excerpt |= {"appArmorAnnotations": profiles} if profiles else {}
    return excerpt


def container_excerpt(container: Json, *, fragment: bool) -> Json:
    excerpt = {key: container[key] for key in _CONTAINER_FIELDS if key in container}
    if env := excerpt.get("env"):
        excerpt["env"] = [kept for entry in mappings(env) if (kept := _variable(entry, fragment))]
    if mounts := excerpt.get("volumeMounts"):
        excerpt["volumeMounts"] = [_hashing(m, "mountPath") for m in _without_token(mounts)]
    for key in _ACTIONS:
        if key in excerpt:
            excerpt[key] = _hiding_hosts(excerpt[key])
    return excerpt


def keys_only(raw: Json) -> Json:
    """Return a ConfigMap or a Secret without its values. In a patch, null still removes a key."""
    kept = {key: value for key, value in raw.items() if key not in DATA_FIELDS}
    if raw.get("data", {}) is None:
        kept["data"] = None
    for entries in map(raw.get, DATA_FIELDS):
        if isinstance(entries, dict):
            blank = {str(key): None if value is None else "" for key, value in entries.items()}
            kept["data"] = (kept.get("data") or {}) | blank
    return kept


def _without_token(entries: Any) -> list[Json]:
    return [e for e in mappings(entries) if not str(e.get("name")).startswith(_TOKEN_VOLUME)]


def _volume(volume: Json, fragment: bool) -> Json:
    sources = [k for k, v in volume.items() if v is not None and k != "name" and str(k)[:1] != "$"]
    directives = {"$patch": volume["$patch"]} if fragment and "$patch" in volume else {}
    kept = {"name": volume.get("name"), **directives}
    return kept | {"source": sources[0], sources[0]: volume[sources[0]]} if sources else kept


def _variable(entry: Json, fragment: bool) -> Json | None:
    """Keep a variable that comes from a ConfigMap or a Secret. A patch may have replaced one."""
    if dig(entry, "valueFrom", "configMapKeyRef") or dig(entry, "valueFrom", "secretKeyRef"):
        return {"name": digest(str(entry.get("name"))), "valueFrom": entry["valueFrom"]}
    if not fragment:
        return None
    if "name" not in entry:
        return {"$patch": entry["$patch"]} if "$patch" in entry else None
    return {"name": digest(str(entry["name"])), "$patch": "delete"}


def _hashing(entry: Json, key: str) -> Json:
    return entry | {key: digest(str(entry[key]))} if key in entry else entry


def _hiding_hosts(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {k: v and _HIDDEN if k == "host" else _hiding_hosts(v) for k, v in value.items()}


@lru_cache(maxsize=4096)
def digest(text: str) -> str:
    return hashlib.blake2s(text.encode(errors="replace"), digest_size=4).hexdigest()
