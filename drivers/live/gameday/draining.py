"""Drains nodes as `kubectl drain --ignore-daemonsets --delete-emptydir-data` does."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final

from twin.drivers.live.client import ApiError, Json
from twin.drivers.live.commands import Commands
from twin.drivers.live.gameday.patching import PatchStep
from twin.drivers.live.gameday.session import Session
from twin.drivers.live.gameday.targets import Permission, Target
from twin.drivers.live.resources import PODS
from twin.engine.spans import SECOND_MS
from twin.engine.store import Store
from twin.errors import RefusedError, combined
from twin.events import PodEvent, Reason
from twin.model.meta import MIRROR
from twin.model.pod import TERMINAL
from twin.operations.drain import POLL_MS, RETRY_MS
from twin.reports.words import listing, span
from twin.scenarios.actions import Drain

EVICTED: Final = "evicted pods do not move back, and their emptyDir data is lost"


class DrainStep(PatchStep[Drain]):
    def play(self, session: Session) -> None:
        """Cordon all the nodes, then drain each in turn. A failure does not stop the later ones."""
        self.patch_all(session.changer)
        timeout_ms, force = self.action.timeout_ms, self.action.force
        if problems := [p for n in self.nodes for p in drain(session, n, timeout_ms, force=force)]:
            raise combined(problems, most=len(problems))

    def patch(self, target: Target, current: Json) -> Json:
        return {"spec": {"unschedulable": True}}

    def irreversible(self) -> str:
        return EVICTED

    def timeout_ms(self, commands: Commands) -> int:
        return self.action.timeout_ms or 0

    def permissions(self, store: Store) -> Iterator[Permission]:
        yield from super().permissions(store)
        for pod in (pod for node in self.nodes for pod in store.pods.on(node)):
            if pod.owner_kind not in ("DaemonSet", "Node"):
                yield Permission("create", PODS, pod.namespace, subresource="eviction")


@dataclass
class _Leaving:
    pod: Json
    # When to ask for its eviction next. It is infinite once the eviction has been granted.
    ask_at: float = 0.0
    refusal: ApiError | None = None

    @property
    def name(self) -> str:
        return str(self.pod["metadata"]["name"])

    @property
    def reason(self) -> Reason:
        return self.refusal.reason if self.refusal else "StillTerminating"


def drain(
    session: Session,
    node: str,
    timeout_ms: int | None,
    *,
    force: bool = False,
    patient: bool = False,
) -> Iterator[RefusedError]:
    """Evict the pods of a cordoned node, and yield each reason why it could not be emptied.

    A `patient` drain is an upgrade's: it takes bare pods too, and tries again after any refusal.
    """
    deadline = time.monotonic() + (timeout_ms or math.inf) / SECOND_MS
    waiting = {uid: _Leaving(p) for uid, p in _pods_on(session, node).items() if _must_leave(p)}
    bare = [each.name for each in waiting.values() if not (_owner(each.pod) or _ended(each.pod))]
    if bare and not (force or patient):
        message = f"cannot delete Pods that declare no controller (use force): {listing(bare)}"
        yield RefusedError(message, reason="NoController")
        return
    while waiting:
        for uid, leaving in list(waiting.items()):
            due = leaving.ask_at <= time.monotonic()
            if due and not _evict(session, uid, leaving) and not patient:
                yield RefusedError(f"{leaving.name}: {leaving.refusal}", reason=leaving.reason)
                del waiting[uid]
        if time.monotonic() >= deadline and waiting:
            held = (f"{each.name} ({each.refusal or 'stopping'})" for each in waiting.values())
            after = span((timeout_ms or 0) / SECOND_MS)
            message = f"timed out after {after} on {listing(held)}"
            yield from (RefusedError(message, reason=each.reason) for each in waiting.values())
            return
        session.sleep(min(POLL_MS / SECOND_MS, deadline - time.monotonic()))
        present = _pods_on(session, node)
        waiting = {uid: leaving for uid, leaving in waiting.items() if uid in present}


def _pods_on(session: Session, node: str) -> dict[str, Json]:
    pods = session.cluster.get(PODS.path(), {"fieldSelector": f"spec.nodeName={node}"})["items"]
    return {pod["metadata"]["uid"]: pod for pod in pods}


def _evict(session: Session, uid: str, leaving: _Leaving) -> bool:
    """Ask for the eviction once. Return False if the refusal is final."""

    def note(event: PodEvent, detail: str, cause: str = "") -> None:
        with session.recorder.observing() as observer:
            observer.note(session.recorder.now_ms, uid, event, detail, cause)

    metadata = leaving.pod["metadata"]
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {key: metadata[key] for key in ("name", "namespace")},
        # The UID protects a StatefulSet's replacement pod, which has the same name.
        "deleteOptions": {"preconditions": {"uid": uid}},
    }
    path = f"{PODS.path(metadata['namespace'], leaving.name)}/eviction"
    try:
        with session.changer.changing():
            session.changer.write("POST", path, eviction)
    except ApiError as error:
        if (
            error.status not in (404, 409)
            and not leaving.refusal
            and "budget" in str(error).lower()
        ):
            note("evictionBlocked", _budgets_of(metadata, session.recorder.base.store), str(error))
        leaving.ask_at, leaving.refusal = time.monotonic() + RETRY_MS / SECOND_MS, error
        return error.status in (404, 409, 429)
    leaving.ask_at, leaving.refusal = math.inf, None
    volumes = [v["name"] for v in leaving.pod["spec"].get("volumes", ()) if "emptyDir" in v]
    if volumes and not _ended(leaving.pod):
        note("emptyDirLost", " ".join(volumes))
    return True


def _budgets_of(metadata: Json, store: Store) -> str:
    labels = metadata.get("labels", {})
    budgets = (budget for budget in store.budgets if budget.namespace == metadata["namespace"])
    return " ".join(sorted(b.name for b in budgets if b.selector and b.selector.matches(labels)))


def _owner(pod: Json) -> str:
    owners = pod["metadata"].get("ownerReferences", ())
    return next((owner["kind"] for owner in owners if owner.get("controller")), "")


def _ended(pod: Json) -> bool:
    return pod["status"].get("phase") in TERMINAL


def _must_leave(pod: Json) -> bool:
    static = MIRROR in pod["metadata"].get("annotations", {})
    return not static and (_owner(pod) != "DaemonSet" or _ended(pod))
