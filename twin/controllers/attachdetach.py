"""The attach/detach controller: a ReadWriteOnce disk is on one node at a time.

Upstream: pkg/controller/volume/attachdetach/reconciler/reconciler.go,
pkg/controller/volume/attachdetach/util/util.go, pkg/volume/util/util.go.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Final

from twin.controllers.workqueue import WorkQueue
from twin.engine.clock import Timer
from twin.engine.config import MINUTE_MS, SECOND_MS, Span
from twin.engine.store import Store
from twin.model.node import OUT_OF_SERVICE, Node
from twin.model.pod import Pod
from twin.model.storage import CSIDriver
from twin.start.base import Base
from twin.world import World

# Upstream constant: ReconcilerMaxWaitForUnmountDuration.
_FORCE_DETACH_MS: Final = 6 * MINUTE_MS
# Assumed: a detach begins once the node's status reports the unmount, which takes about this long.
_UNMOUNT_REPORT_MS: Final = 3 * SECOND_MS
_SHARED_MODES: Final = frozenset({"ReadWriteMany", "ReadOnlyMany"})


@dataclass
class _Disk:
    claim: str
    # The key of each pod that needs the disk, and that pod's node.
    users: dict[str, str] = field(default_factory=dict)
    attached: dict[str, None] = field(default_factory=dict)
    unwanted_since_ms: dict[str, int] = field(default_factory=dict)
    # The nodes on which no kubelet has unmounted it.
    mounted: set[str] = field(default_factory=set)
    # The attach or detach that is under way.
    operation: Timer | None = None
    # The node that it is detaching from, and the time until which a new pod there cancels that.
    leaving: tuple[str, int] = ("", 0)


class AttachDetachController:
    def __init__(self, world: World, kubelet_answers: Callable[[str], bool]) -> None:
        self._world = world
        self._kubelet_answers = kubelet_answers
        self._queue = WorkQueue(world, "attach-detach", self.reconcile)
        self._draws = world.draws("attach-detach")
        self._disks: dict[str, _Disk] = {}
        self._waiting: dict[str, tuple[dict[str, None], Callable[[], None]]] = {}
        world.store.pods.watch(self._pod_changed)
        world.store.nodes.watch(self._node_changed)

    def when_attached(self, pod: Pod, then: Callable[[], None]) -> None:
        """Call `then` once all the pod's disks are on its node."""
        missing: dict[str, None] = {}
        for volume, claim in _disks_of(pod, self._world.store) if pod.template.spec.volumes else ():
            disk = self._disk(volume, claim)
            disk.users[pod.key] = pod.node
            disk.unwanted_since_ms.pop(pod.node, None)
            self._cancel_detach(volume, disk, pod.node)
            if pod.node not in disk.attached:
                missing[volume] = None
                self._queue.add(volume)
                cause = self._why_waiting(volume, disk)
                self._world.history.inside_pod(pod, "volumeWaiting", disk.claim, cause)
        if missing:
            self._waiting[pod.key] = missing, then
        else:
            then()

    def node_returned(self, name: str) -> None:
        for volume, disk in self._disks.items():
            if name in disk.mounted:
                disk.mounted.remove(name)
                self._queue.add(volume)

    def _disk(self, volume: str, claim: str) -> _Disk:
        if volume not in self._disks:
            base = self._world.base
            users = base.derived(_users).get(volume, {})
            nodes = (node for key, node in users.items() if base.store.pods[key].phase != "Pending")
            self._disks[volume] = _Disk(claim.partition("/")[2], dict(users), dict.fromkeys(nodes))
        return self._disks[volume]

    def _cancel_detach(self, volume: str, disk: _Disk, node: str) -> None:
        left, until_ms = disk.leaving
        if disk.operation and left == node and self._world.clock.now_ms <= until_ms:
            disk.operation.cancel()
            self._finish_operation(volume, node)

    def _why_waiting(self, volume: str, disk: _Disk) -> str:
        """Upstream: reportMultiAttachError."""
        if not disk.attached or self._is_shared(volume):
            return ""
        node = next(iter(disk.attached))
        holders = [key.partition("/")[2] for key, at in disk.users.items() if at == node]
        if holders:
            return f"Multi-Attach: claim {disk.claim} is still used by {holders[0]} on node {node}"
        return f"Multi-Attach: claim {disk.claim} is still attached to node {node}"

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        """Upstream: DetermineVolumeAction."""
        if not (old and old.template.spec.volumes and old.occupies) or (new and new.occupies):
            return
        self._waiting.pop(old.key, None)
        for volume, claim in _disks_of(old, self._world.store):
            disk = self._disk(volume, claim)
            disk.users.pop(old.key, None)
            if old.node in disk.attached and old.node not in disk.users.values():
                disk.unwanted_since_ms[old.node] = self._world.clock.now_ms
                if not self._kubelet_answers(old.node):
                    disk.mounted.add(old.node)
            self._queue.add(volume)

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        if old:
            self._queue.add_all(v for v, disk in self._disks.items() if old.name in disk.mounted)

    def reconcile(self, volume: str) -> None:
        """Upstream: reconciler.reconcile, attachDesiredVolumes."""
        disk, settings = self._disks[volume], self._world.settings
        if disk.operation:
            return
        for node in disk.unwanted_since_ms:
            if self._may_detach(volume, disk, node):
                del disk.attached[node], disk.unwanted_since_ms[node]
                if node not in disk.mounted:
                    disk.leaving = node, self._world.clock.now_ms + _UNMOUNT_REPORT_MS
                disk.mounted.discard(node)
                self._start_operation(volume, None, settings.volume_detach_latency)
                return
        wanted = [node for node in disk.users.values() if node not in disk.attached]
        if wanted and (not disk.attached or self._is_shared(volume)):
            self._world.history.assume(
                "Disks attach and detach in 5 to 15 s each, unless `volumeAttachLatency` and "
                "`volumeDetachLatency` are set"
            )
            self._start_operation(volume, wanted[0], settings.volume_attach_latency)

    def _may_detach(self, volume: str, disk: _Disk, name: str) -> bool:
        """A mounted disk is detached only by force, from a node that is down."""
        # Upstream: reconciler.reconcile, hasOutOfServiceTaint, nodeIsHealthy.
        node = self._world.store.nodes.get(name)
        if name not in disk.mounted or (node and node.has_taint(OUT_OF_SERVICE)):
            return True
        if (node and node.ready) or self._world.settings.disable_force_detach_on_timeout:
            return False
        due_ms = disk.unwanted_since_ms[name] + _FORCE_DETACH_MS
        if due_ms > self._world.clock.now_ms:
            self._queue.add_at(volume, due_ms)
        return due_ms <= self._world.clock.now_ms

    def _start_operation(self, volume: str, attach_to: str | None, latency: Span) -> None:
        latency_ms = self._draws.span_ms(latency, volume, 0 if attach_to is None else 1)
        timer = self._world.clock.after(latency_ms, self._finish_operation, volume, attach_to)
        self._disks[volume].operation = timer

    def _finish_operation(self, volume: str, attached_to: str | None) -> None:
        disk = self._disks[volume]
        disk.operation, disk.leaving = None, ("", 0)
        self._queue.add(volume)
        if attached_to is None:
            return
        disk.attached[attached_to] = None
        if attached_to not in disk.users.values():
            disk.unwanted_since_ms[attached_to] = self._world.clock.now_ms
        for key in [key for key, node in disk.users.items() if node == attached_to]:
            missing, then = self._waiting.get(key, ({}, int))
            if volume in missing:
                del missing[volume]
                pod = self._world.store.pods[key]
                self._world.history.inside_pod(pod, "volumeAttached", disk.claim)
                if not missing:
                    del self._waiting[key]
                    then()

    def _is_shared(self, volume: str) -> bool:
        """Upstream: IsMultiAttachAllowed."""
        found = self._world.store.volumes.get(volume)
        return found is not None and not _SHARED_MODES.isdisjoint(found.spec.access_modes)


def _disks_of(pod: Pod, store: Store) -> Iterator[tuple[str, str]]:
    """Yield the name and claim of each of the pod's volumes that must be attached."""
    for key in pod.template.claims(pod.name):
        claim = store.claims.get(key)
        volume = claim and store.volumes.get(claim.spec.volume_name)
        if volume and volume.driver:
            driver = store.table(CSIDriver).get(volume.driver)
            if driver is None or driver.spec.attach_required:
                yield volume.name, key


def _users(base: Base) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = {}
    for pod in base.store.pods if base.store.volumes else ():
        if pod.template.spec.volumes and pod.occupies:
            for volume, _ in _disks_of(pod, base.store):
                found.setdefault(volume, {})[pod.key] = pod.node
    return found
