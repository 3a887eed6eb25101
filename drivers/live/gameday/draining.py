"""Evicts a node's pods as `kubectl drain --ignore-daemonsets --delete-emptydir-data` does."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Final

from twin.drivers.live.changes import Changer
from twin.drivers.live.client import ApiError, Json, LiveCluster
from twin.drivers.live.recorder import Recorder
from twin.drivers.live.resources import PODS
from twin.engine.config import SECOND_MS
from twin.errors import RefusedError
from twin.events import PodEvent, Reason
from twin.model.meta import MIRROR
from twin.model.pod import FAILED, SUCCEEDED
from twin.reports.words import listing, span
from twin.scenarios.actions import Drain

_RETRY_S: Final = 5
_POLL_S: Final = 1


@dataclass
class _Leaving:
    pod: Json
    # When to ask for its eviction; never again once that was granted.
    ask_at: float = 0.0
    refusal: ApiError | None = None

    @property
    def name(self) -> str:
        return str(self.pod["metadata"]["name"])

    @property
    def reason(self) -> Reason:
        return self.refusal.reason if self.refusal else "StillTerminating"


class NodeDrain:
    def __init__(
        self,
        cluster: LiveCluster,
        changer: Changer,
        recorder: Recorder,
        sleep: Callable[[float], None],
    ) -> None:
        self._cluster = cluster
        self._changer = changer
        self._recorder = recorder
        self._sleep = sleep

    def run(self, node: str, action: Drain) -> list[RefusedError]:
        """Return why the node, which is cordoned already, could not be emptied."""
        deadline = time.monotonic() + (action.timeout_ms or math.inf) / SECOND_MS
        pods = {uid: pod for uid, pod in self._pods_on(node).items() if _must_leave(pod)}
        bare = [p["metadata"]["name"] for p in pods.values() if not (_owner(p) or _ended(p))]
        if bare and not action.force:
            message = f"cannot delete Pods that declare no controller (use force): {listing(bare)}"
            return [RefusedError(message, reason="NoController")]
        waiting = {uid: _Leaving(pod) for uid, pod in pods.items()}
        problems = []
        while waiting:
            for uid, leaving in list(waiting.items()):
                if leaving.ask_at <= time.monotonic() and not self._evict(uid, leaving):
                    problems.append(
                        RefusedError(f"{leaving.name}: {leaving.refusal}", reason=leaving.reason)
                    )
                    del waiting[uid]
            if time.monotonic() >= deadline and waiting:
                held = (f"{each.name} ({each.refusal or 'stopping'})" for each in waiting.values())
                after = span((action.timeout_ms or 0) / SECOND_MS)
                message = f"timed out after {after} on {listing(held)}"
                return [
                    *problems,
                    *(RefusedError(message, reason=e.reason) for e in waiting.values()),
                ]
            self._sleep(min(_POLL_S, deadline - time.monotonic()))
            present = self._pods_on(node)
            waiting = {uid: leaving for uid, leaving in waiting.items() if uid in present}
        return problems

    def _pods_on(self, node: str) -> dict[str, Json]:
        pods = self._cluster.get(PODS.path(), {"fieldSelector": f"spec.nodeName={node}"})["items"]
        return {pod["metadata"]["uid"]: pod for pod in pods}

    def _evict(self, uid: str, leaving: _Leaving) -> bool:
        """Ask once; return False if asking again is pointless."""
        metadata = leaving.pod["metadata"]
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {key: metadata[key] for key in ("name", "namespace")},
            # A StatefulSet's replacement has the same name.
            "deleteOptions": {"preconditions": {"uid": uid}},
        }
        path = f"{PODS.path(metadata['namespace'], leaving.name)}/eviction"
        try:
            with self._changer.changing():
                self._cluster.write("POST", path, eviction)
        except ApiError as error:
            if error.status not in (404, 409) and not leaving.refusal:
                self._note_blocked(uid, metadata, error)
            leaving.ask_at, leaving.refusal = time.monotonic() + _RETRY_S, error
            return error.status in (404, 409, 429)
        leaving.ask_at, leaving.refusal = math.inf, None
        volumes = [v["name"] for v in leaving.pod["spec"].get("volumes", ()) if "emptyDir" in v]
        if volumes and not _ended(leaving.pod):
            self._note(uid, "emptyDirLost", " ".join(volumes))
        return True

    def _note_blocked(self, uid: str, metadata: Json, error: ApiError) -> None:
        budgets = sorted(
            budget.name
            for budget in self._recorder.base.store.budgets
            if budget.namespace == metadata["namespace"]
            and budget.selector
            and budget.selector.matches(metadata.get("labels", {}))
        )
        if "budget" in str(error).lower():
            self._note(uid, "evictionBlocked", " ".join(budgets), str(error))

    def _note(self, uid: str, event: PodEvent, detail: str, cause: str = "") -> None:
        with self._recorder.observing() as observer:
            observer.note(self._recorder.now_ms, uid, event, detail, cause)


def _owner(pod: Json) -> str:
    owners = pod["metadata"].get("ownerReferences", ())
    return next((owner["kind"] for owner in owners if owner.get("controller")), "")


def _ended(pod: Json) -> bool:
    return pod["status"].get("phase") in (SUCCEEDED, FAILED)


def _must_leave(pod: Json) -> bool:
    static = MIRROR in pod["metadata"].get("annotations", {})
    return not static and (_owner(pod) != "DaemonSet" or _ended(pod))
