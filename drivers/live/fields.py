"""Finds the fields that a write changes, and says whose old values the journal may store."""

import copy
import hashlib
import hmac
from collections.abc import Iterator
from typing import Any, Final, TypeAlias

import msgspec

from twin.drivers.inputs.snapshot.fields import dig
from twin.drivers.live.client import Json
from twin.model.meta import KEPT_ANNOTATIONS, RESTARTED_AT
from twin.model.workloads import TEMPLATE_HASH

FieldPath: TypeAlias = tuple[str, ...]

TEMPLATE: Final = ("spec", "template")
TAINTS: Final = ("spec", "taints")
# The controllers of these kinds keep earlier pod templates in the cluster, as revisions.
ROLLED_OUT: Final = frozenset({"Deployment", "StatefulSet", "DaemonSet"})
# The specs of these kinds hold only counts, names and selectors, so the journal may store them.
PLAIN_SPECS: Final = frozenset(
    {"PodDisruptionBudget", "HorizontalPodAutoscaler", "ResourceQuota", "LimitRange"}
)
_REVERSIBLE_SPECS: Final = (
    PLAIN_SPECS | ROLLED_OUT | {"Node", "Service", "ReplicaSet", "Job", "CronJob"}
)
_MAY_HOLD_SECRETS: Final = frozenset({"template", "jobTemplate", "volumeClaimTemplates"})
# These maps are compared key by key, even if one side lacks the whole map.
_OPEN_MAPS: Final = frozenset({("metadata", "labels"), ("metadata", "annotations"), TAINTS})
_METADATA: Final = ("labels", "annotations", "finalizers", "ownerReferences")


def editable(body: Json) -> Json:
    """Return a copy of what a user can write, with a node's taints as a map like its labels."""
    view = {key: value for key, value in body.items() if key != "status"}
    view["metadata"] = {key: body["metadata"][key] for key in _METADATA if key in body["metadata"]}
    view = copy.deepcopy(view)
    if body["kind"] == "Node":
        taints = view.setdefault("spec", {}).get("taints") or ()
        view["spec"]["taints"] = {taint_name(taint): taint.get("value", "") for taint in taints}
    return view


def taint_name(taint: Json) -> str:
    return f"{taint['key']}:{taint['effect']}"


def differences(before: Any, after: Any, path: FieldPath = ()) -> Iterator[FieldPath]:
    """Yield the paths at which two editable views differ. A list or a template is one value."""
    if path in _OPEN_MAPS:
        before, after = before or {}, after or {}
    if path == TEMPLATE:
        if comparable_template(before) != comparable_template(after):
            yield path
    elif isinstance(before, dict) and isinstance(after, dict):
        for key in sorted(before.keys() | after.keys()):
            yield from differences(before.get(key), after.get(key), (*path, key))
    elif before != after:
        yield path


def comparable_template(template: Json) -> Json:
    """Return a template without its `pod-template-hash` label and `restartedAt` annotation."""
    metadata = template.get("metadata") or {}
    labels, annotations = (metadata.get(key) or {} for key in ("labels", "annotations"))
    return {
        "labels": {key: value for key, value in labels.items() if key != TEMPLATE_HASH},
        "annotations": {key: value for key, value in annotations.items() if key != RESTARTED_AT},
        "spec": template.get("spec"),
    }


def can_store(kind: str, path: FieldPath, before: Any) -> bool:
    """Whether the journal may hold this earlier value, and the API would take it back."""
    if path[:2] == ("metadata", "annotations"):
        return before is None or path[2] in KEPT_ANNOTATIONS
    if path[0] == "metadata":
        return True
    return kind in _REVERSIBLE_SPECS and _MAY_HOLD_SECRETS.isdisjoint(path)


def digest(path: FieldPath, value: Any, salt: str) -> str:
    if path == TEMPLATE:
        value = comparable_template(value)
    data = msgspec.json.encode(value, order="sorted")
    return hmac.new(salt.encode(), data, hashlib.sha256).hexdigest()[:20]


def set_value(view: Json, path: FieldPath, value: Any) -> None:
    for key in path[:-1]:
        view = view.setdefault(key, {})
    if value is None:
        view.pop(path[-1], None)
    else:
        view[path[-1]] = value


def merge_patch(current: Json, wanted: Json) -> Json:
    """Return the JSON merge patch that gives an object the editable view `wanted`."""
    patch = _merge_patch(editable(current), wanted)
    if current["kind"] == "Node" and dig(patch, *TAINTS) is not None:
        # Taints that stay keep their timestamps.
        kept = {(taint_name(t), t.get("value", "")): t for t in dig(current, *TAINTS) or ()}
        patch["spec"]["taints"] = [
            kept.get((name, value))
            or dict(zip(("key", "effect"), name.split(":"), strict=True), value=value)
            for name, value in wanted["spec"]["taints"].items()
        ]
    return patch


def _merge_patch(current: Json, wanted: Json) -> Json:
    patch: Json = dict.fromkeys(current.keys() - wanted.keys())
    for key, value in wanted.items():
        if value != current.get(key):
            both_maps = isinstance(value, dict) and isinstance(current.get(key), dict)
            patch[key] = _merge_patch(current[key], value) if both_maps else value
    return patch


def at_version(patch: Json, current: Json) -> Json:
    """Make a patch fail with 409 if anyone has written the object since it was read."""
    version = {"resourceVersion": current["metadata"]["resourceVersion"]}
    return {**patch, "metadata": {**(patch.get("metadata") or {}), **version}}


def describe(path: FieldPath) -> str:
    match path:
        case ("spec", "unschedulable"):
            return "cordon"
        case ("spec", "taints", name):
            return f"taint {name}"
        case ("metadata", "labels" | "annotations" as which, key):
            return f"{which[:-1]} {key}"
    return ".".join(path).removeprefix("spec.")
