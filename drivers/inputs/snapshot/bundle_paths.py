"""Decides by path and first bytes which files of a support bundle or must-gather to read."""

import re
from pathlib import PurePosixPath
from typing import Final

from twin.drivers.inputs.snapshot.own_kinds import holds_needed_kind
from twin.model.configuration import CONFIGURATION_KINDS
from twin.model.snapshot import BUILT_IN_KINDS, find_kind
from twin.refs import group_of

_DATA_SUFFIXES: Final = (".json", ".yaml", ".yml")
_LOG: Final = re.compile(r"(\.log([.-][\w.-]*\d)?(\.gz)?|^logs\.txt|\.md)$")
_SUPPORT_BUNDLE: Final = "cluster-resources"
_GROUPS: Final = frozenset(group_of(cls.served_at) for cls in BUILT_IN_KINDS.values())
_UNNEEDED: Final = frozenset({"events", "endpoints", "endpointslices"})
_UNNEEDED_IN_BUNDLES: Final = _UNNEEDED | {
    "image-pull-secrets",
    "custom-resource-definitions",
    "apiextensions.k8s.io",
    "discovery.k8s.io",
    "rbac.authorization.k8s.io",
}
_OPENING: Final = re.compile(
    rb"""(?:[-\s\[{]|#[^\n]*\n)*["']?(?:apiVersion|kind|items|metadata|spec)["']?\s*:"""
)
# In these layouts the next folder is named after a namespace, which may be called `jobs`.
_NAMESPACE_FOLDERS: Final = frozenset({"ns", "namespaces"})


def is_clutter(place: PurePosixPath) -> bool:
    """Whether the file is a log, is hidden, or was added by git or an archiver."""
    hidden = place.name.startswith(".") or not {".git", "__MACOSX"}.isdisjoint(place.parts)
    return hidden or bool(_LOG.search(place.name))


def may_hold_objects(place: PurePosixPath, head: bytes) -> bool:
    """Whether a file is worth reading, by its place or else by its first bytes."""
    if _resource_at(place) in _UNNEEDED_IN_BUNDLES:
        return False
    # Once zero bytes and the byte order mark are removed, UTF-16 reads as ASCII.
    text = head.translate(None, b"\0\xff\xfe\xef\xbb\xbf")
    return _has_data_suffix(place) or bool(_OPENING.match(text))


def is_unneeded(place: PurePosixPath, data: bytes) -> bool:
    """Whether the file holds Events or the like. A workload that is named `events` has a `spec`."""
    named = not _UNNEEDED.isdisjoint({re.split("[-_]", _stem(place))[-1], place.parent.name})
    return named and b"spec:" not in data and b'"spec"' not in data


def kind_at(place: PurePosixPath) -> str:
    """Return the kind that belongs at `pods/default.json` or `apps/deployments.yaml`, if any."""
    if _is_custom(place):
        return ""
    words = [place.parent.name, _stem(place)]
    if _SUPPORT_BUNDLE in place.parts[:-1]:
        # The file in `roles/jobs.json` is named after a namespace, and `pods/logs/` has no pods.
        words = [_resource_at(place)] if _SUPPORT_BUNDLE in place.parts[-3:] else []
    elif place.parent.parent.name in _NAMESPACE_FOLDERS:
        del words[0]
    for word in words:
        word = word.replace("-", "").replace("_", "")
        kind = find_kind(word) or find_kind(word.removesuffix("s"))
        if (
            kind
            and kind in BUILT_IN_KINDS
            and (word.endswith("s") or _SUPPORT_BUNDLE in place.parts)
        ):
            return kind
    return ""


def is_collected(place: PurePosixPath) -> bool:
    """Whether a support bundle lists all objects of a modelled kind at this path."""
    return _SUPPORT_BUNDLE in place.parts and place.suffix == ".json" and bool(kind_at(place))


def failed_kind(place: PurePosixPath) -> str:
    """Return the kind whose errors a support bundle reports at `pods-errors.json`, if any."""
    kind, errors, _ = place.name.partition("-errors.json")
    return kind_at(place.parent / kind) if errors else ""


def is_needed(place: PurePosixPath, data: bytes) -> bool:
    """Whether an unreadable file may hold something that the twin models."""
    if kind := kind_at(place):
        return kind not in CONFIGURATION_KINDS
    if _is_custom(place) or _SUPPORT_BUNDLE in place.parts:
        return False
    # Without `data`, the file could not even be opened, and only its name is left to go by.
    return holds_needed_kind(data) if data else _has_data_suffix(place)


def _has_data_suffix(place: PurePosixPath) -> bool:
    return place.name.lower().removesuffix(".gz").endswith(_DATA_SUFFIXES)


def _is_custom(place: PurePosixPath) -> bool:
    group = _gathered(place)[0]
    return "custom-resources" in place.parts or ("." in group and group not in _GROUPS)


def _resource_at(place: PurePosixPath) -> str:
    """Return what a bundle's layout says that a file holds: a resource, or an API group."""
    if _SUPPORT_BUNDLE in place.parts[:-1]:
        return place.parts[place.parts.index(_SUPPORT_BUNDLE) + 1].removesuffix(".json")
    group, resource = _gathered(place)
    return resource if group == "core" else group if "." in group else ""


def _gathered(place: PurePosixPath) -> tuple[str, str]:
    """Return the API group and the resource, if the path follows a must-gather's layout."""
    for marker, distance in (("cluster-scoped-resources", 1), ("namespaces", 2)):
        if marker in place.parts[: -distance - 1]:
            group, resource, *_ = place.parts[place.parts.index(marker) + distance :]
            return group, resource.removesuffix(".yaml")
    return "", ""


def _stem(place: PurePosixPath) -> str:
    return place.name.lower().partition(".")[0]
