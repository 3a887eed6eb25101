"""How a game day plays each action. To add one, subclass `Step` and give it a row in `HANDLERS`."""

import copy
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, Final

from twin.drivers.inputs.snapshot.fields import dig
from twin.drivers.live.changes import recreatable
from twin.drivers.live.client import STRATEGIC, Json, LiveCluster
from twin.drivers.live.fields import PLAIN_SPECS, ROLLED_OUT, set_value, taint_name
from twin.drivers.live.gameday.draining import EVICTED, DrainStep
from twin.drivers.live.gameday.failing import FailNodeStep, RecoverNodeStep
from twin.drivers.live.gameday.killing import KillContainerStep
from twin.drivers.live.gameday.patching import PatchStep
from twin.drivers.live.gameday.session import Session
from twin.drivers.live.gameday.step import Step
from twin.drivers.live.gameday.targets import Permission, Target, permissions_on
from twin.drivers.live.gameday.upgrading import UpgradeStep
from twin.drivers.live.resources import PODS, Address
from twin.engine.spans import SECOND_MS
from twin.engine.store import Store
from twin.errors import RefusedError
from twin.model.meta import RESTARTED_AT
from twin.model.node import NO_EXECUTE, Taint
from twin.reports.words import span
from twin.scenarios import actions as a
from twin.scenarios.labels import format_taint

_POD_IS_GONE: Final = "a deleted pod is gone, and only a controller replaces it"
_NEEDS_PROVIDER: Final = "it needs the provider's API; give the step a command under via"
# An apply replaces the spec of these kinds. In others, the API server adds fields to the spec.
_REPLACED: Final = ROLLED_OUT | PLAIN_SPECS | {"ReplicaSet", "CronJob"}
# A replaced spec keeps these fields unless the manifest sets them. An HPA may own `replicas`.
_SET_BY_OTHERS: Final = (
    ("spec", "replicas"),
    ("spec", "paused"),
    ("spec", "template", "metadata", "annotations", RESTARTED_AT),
)


class TaintStep(PatchStep[a.AddTaint]):
    def patch(self, target: Target, current: Json) -> Json:
        new = self.action.taint
        others = [t for t in current["spec"].get("taints", ()) if taint_name(t) != str(new)]
        added = {"key": new.key, "value": new.value, "effect": new.effect}
        return {"spec": {"taints": [*others, added]}}

    def details(self) -> str:
        return format_taint(self.action.taint)

    def irreversible(self) -> str:
        return EVICTED if self.action.taint.effect == NO_EXECUTE else ""


class UntaintStep(PatchStep[a.Untaint]):
    harmless = True

    def play(self, session: Session) -> None:
        if not self.patch_all(session.changer):
            raise RefusedError(f'taint "{self.action.taint}" not found')

    def patch(self, target: Target, current: Json) -> Json:
        taints, matches = current["spec"].get("taints", ()), self.action.taint.matches
        return {
            "spec": {"taints": [t for t in taints if not matches(Taint(t["key"], t["effect"]))]}
        }

    def details(self) -> str:
        return str(self.action.taint)


class LabelStep(PatchStep[a.Label]):
    def patch(self, target: Target, current: Json) -> Json:
        return {"metadata": {"labels": {self.action.label.key: self.action.label.value}}}

    def details(self) -> str:
        return str(self.action.label)


class CordonStep(PatchStep[a.Cordon | a.Uncordon]):
    def patch(self, target: Target, current: Json) -> Json:
        return {"spec": {"unschedulable": isinstance(self.action, a.Cordon) or None}}


class UncordonStep(CordonStep):
    harmless = True


class ReleaseGateStep(PatchStep[a.ReleaseGate]):
    def play(self, session: Session) -> None:
        if not self.patch_all(session.changer):
            raise RefusedError("no scheduling gate to remove")

    def patch(self, target: Target, current: Json) -> Json:
        gates, wanted = current["spec"].get("schedulingGates", ()), self.action.gate
        return {"spec": {"schedulingGates": [g for g in gates if wanted not in (None, g["name"])]}}

    def irreversible(self) -> str:
        return "the API never lets a gate be put back"


class DeletePodStep(Step[a.DeletePod]):
    verbs = ("get", "delete")

    def play(self, session: Session) -> None:
        for pod in self.targets:
            session.changer.delete(pod.address, force=self.action.force)

    def irreversible(self) -> str:
        return _POD_IS_GONE if self.targets else ""


class ScaleStep(PatchStep[a.Scale]):
    kinds = ("Deployment", "StatefulSet", "ReplicaSet")
    may_roll_out = False

    def patch(self, target: Target, current: Json) -> Json:
        return {"spec": {"replicas": self.action.replicas}}

    def details(self) -> str:
        return f"to {self.action.replicas}"


class RolloutRestartStep(PatchStep[a.RolloutRestart]):
    kinds = ROLLED_OUT

    def patch(self, target: Target, current: Json) -> Json:
        annotations = {RESTARTED_AT: datetime.now(UTC).isoformat()}
        return {"spec": {"template": {"metadata": {"annotations": annotations}}}}

    def irreversible(self) -> str:
        return "the pods are replaced, and the mark of the restart stays"


class StrategicPatchStep(PatchStep[a.Patch]):
    content_type = STRATEGIC

    def patch(self, target: Target, current: Json) -> Json:
        return self.action.patch

    def irreversible(self) -> str:
        why = "a pod's spec cannot be changed back"
        return why if self.acts_on("Pod") else super().irreversible()

    def refusal(self) -> str:
        why = "this is a copy from a run folder, with its values redacted; play the original"
        return why if re.search(r"redacted-[0-9a-f]{6}", str(self.action.patch)) else ""


class ApplyStep(PatchStep[a.Apply]):
    content_type = STRATEGIC

    def play(self, session: Session) -> None:
        for target in self.targets:
            if target.manifest and session.cluster.find(target.address.path) is None:
                session.changer.create(target.address, target.manifest.body)
            else:
                self.patch_one(session.changer, target)

    def patch(self, target: Target, current: Json) -> Json:
        assert target.manifest is not None
        body, metadata = target.manifest.body, target.manifest.body["metadata"]
        patch = {key: copy.deepcopy(value) for key, value in body.items() if key != "status"}
        patch["metadata"] = {k: metadata[k] for k in ("labels", "annotations") if metadata.get(k)}
        if target.manifest.complete and target.manifest.kind in _REPLACED:
            patch["spec"]["$patch"] = "replace"
            for path in _SET_BY_OTHERS:
                if dig(patch, *path) is None and (kept := dig(current, *path)) is not None:
                    set_value(patch, path, kept)
        return patch

    def refusal(self) -> str:
        for manifest in (target.manifest for target in self.targets):
            if manifest and manifest.reduced:
                return (
                    f"{manifest.kind}/{manifest.name} is a copy from a run folder, without its "
                    "commands and environment; apply the original manifest"
                )
        return ""

    def permissions(self, store: Store) -> Iterator[Permission]:
        for target in self.targets:
            verbs = ["patch"] if _exists(target.address, store) else ["create", "delete"]
            yield from permissions_on(target.address, "get", *verbs)


class DeleteStep(Step[a.Delete]):
    def play(self, session: Session) -> None:
        for target in self.targets:
            session.changer.delete(target.address)

    def irreversible(self) -> str:
        return _POD_IS_GONE if self.acts_on("Pod") else ""

    def permissions(self, store: Store) -> Iterator[Permission]:
        for address in (target.address for target in self.targets):
            for_good = address.resource is PODS and _exists(address, store)
            verbs = ["delete"] if for_good else ["create", "delete"]
            yield from permissions_on(address, "get", *verbs)

    def check(self, cluster: LiveCluster, store: Store, steps: Sequence[Step[Any]]) -> None:
        for address in (target.address for target in self.targets):
            if (current := cluster.find(address.path)) and address.resource is not PODS:
                recreatable(current)


class WaitStep(Step[a.Wait]):
    harmless = True

    def play(self, session: Session) -> None:
        if self.action.duration_ms is None:
            session.wait_until(lambda: session.settled(self.number))
        else:
            session.sleep(self.action.duration_ms / SECOND_MS)

    def details(self) -> str:
        duration_ms = self.action.duration_ms
        return "until settled" if duration_ms is None else span(duration_ms / SECOND_MS)


# An action that can be played live only with `via` has the reason in place of a class.
HANDLERS: Final[dict[type[a.Action], type[Step[Any]] | str]] = {
    a.FailNode: FailNodeStep,
    a.RecoverNode: RecoverNodeStep,
    a.DeleteNode: "a Node object cannot be put back as it was; use failNode, drain or via",
    a.AddNode: _NEEDS_PROVIDER,
    a.AddTaint: TaintStep,
    a.Untaint: UntaintStep,
    a.Label: LabelStep,
    a.Cordon: CordonStep,
    a.Uncordon: UncordonStep,
    a.Drain: DrainStep,
    a.UpgradeNodes: UpgradeStep,
    a.ReclaimNodes: _NEEDS_PROVIDER,
    a.DriftNodes: _NEEDS_PROVIDER,
    a.Consolidate: _NEEDS_PROVIDER,
    a.StopAddon: "no API stops an add-on in place; scale its workload to 0, or use via",
    a.ReleaseGate: ReleaseGateStep,
    a.DeletePod: DeletePodStep,
    a.KillContainer: KillContainerStep,
    a.Scale: ScaleStep,
    a.RolloutRestart: RolloutRestartStep,
    a.Patch: StrategicPatchStep,
    a.Apply: ApplyStep,
    a.Delete: DeleteStep,
    a.Deschedule: "it needs a descheduler; run yours with via",
    a.Wait: WaitStep,
}


def _exists(address: Address, store: Store) -> bool:
    resource, namespace, name = address
    table = store.pods if resource is PODS else store.tables[resource.kind]
    return (f"{namespace}/{name}" if resource.namespaced else name) in table
