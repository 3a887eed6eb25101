"""The patch that each action sends, as kubectl would make it."""

import copy
from datetime import UTC, datetime
from functools import partial
from typing import Final, NamedTuple

from twin.drivers.inputs.manifests.manifest import Manifest
from twin.drivers.inputs.snapshot.fields import dig
from twin.drivers.live.changes import Edit
from twin.drivers.live.client import MERGE, STRATEGIC, Json
from twin.drivers.live.fields import PLAIN_SPECS, ROLLED_OUT, set_value, taint_name
from twin.model.meta import RESTARTED_AT
from twin.model.node import Taint
from twin.scenarios import actions as a

# The kinds that an action is limited to: others would take its patch, and ignore it.
KINDS: Final[dict[type[a.Action], frozenset[str]]] = {
    a.Scale: frozenset({"Deployment", "StatefulSet", "ReplicaSet"}),
    a.RolloutRestart: ROLLED_OUT,
}
# An apply replaces the spec of these; in others, the API server keeps fields of its own there.
_REPLACED: Final = ROLLED_OUT | PLAIN_SPECS | {"ReplicaSet", "CronJob"}
_SET_BY_OTHERS: Final = (
    ("spec", "replicas"),
    ("spec", "paused"),
    ("spec", "template", "metadata", "annotations", RESTARTED_AT),
)


class Patching(NamedTuple):
    edit: Edit
    content_type: str = MERGE


def cordon(unschedulable: bool) -> Patching:
    return _fixed({"spec": {"unschedulable": unschedulable or None}})


def patching(action: a.Action, manifest: Manifest | None = None) -> Patching | None:
    """Return None for an action that is not a patch of each of its targets."""
    match action:
        case a.Cordon() | a.Uncordon():
            return cordon(isinstance(action, a.Cordon))
        case a.AddTaint() | a.Untaint():
            return Patching(partial(_taints, action))
        case a.Label():
            return _fixed({"metadata": {"labels": {action.label[0]: action.label[1]}}})
        case a.ReleaseGate():
            return Patching(partial(_gates, action.gate))
        case a.Scale():
            return _fixed({"spec": {"replicas": action.replicas}})
        case a.RolloutRestart():
            mark = {RESTARTED_AT: datetime.now(UTC).isoformat()}
            return _fixed({"spec": {"template": {"metadata": {"annotations": mark}}}})
        case a.Patch():
            return _fixed(action.patch, STRATEGIC)
        case a.Apply() if manifest:
            return Patching(partial(_applied, manifest), STRATEGIC)
    return None


def _fixed(patch: Json, content_type: str = MERGE) -> Patching:
    return Patching(lambda current: patch, content_type)


def _taints(action: a.AddTaint | a.Untaint, node: Json) -> Json:
    taints = node["spec"].get("taints", [])
    if isinstance(action, a.Untaint):
        kept = [t for t in taints if not action.taint.matches(Taint(t["key"], t["effect"]))]
        return {"spec": {"taints": kept}}
    new = action.taint
    others = [taint for taint in taints if taint_name(taint) != str(new)]
    added = {"key": new.key, "value": new.value, "effect": new.effect}
    return {"spec": {"taints": [*others, added]}}


def _gates(gate: str | None, pod: Json) -> Json:
    gates = pod["spec"].get("schedulingGates", ())
    return {"spec": {"schedulingGates": [g for g in gates if gate not in (None, g["name"])]}}


def _applied(manifest: Manifest, current: Json) -> Json:
    given = manifest.body["metadata"]
    patch = {key: copy.deepcopy(value) for key, value in manifest.body.items() if key != "status"}
    patch["metadata"] = {key: given[key] for key in ("labels", "annotations") if given.get(key)}
    if manifest.complete and manifest.kind in _REPLACED:
        patch["spec"]["$patch"] = "replace"
        for path in _SET_BY_OTHERS:
            if dig(patch, *path) is None and (kept := dig(current, *path)) is not None:
                set_value(patch, path, kept)
    return patch
