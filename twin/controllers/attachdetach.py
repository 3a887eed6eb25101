"""The attach/detach controller: a ReadWriteOnce disk is on one node at a time.

The kubelet's half is here too. Its node's status lists the disks in use, and is posted only every
ten seconds. A disk is mounted only once it is on that list, and detached only once it is off.
The driver's own controller does each attachment and detachment, and its node plugin each unmount.

Upstream: pkg/controller/volume/attachdetach/reconciler/reconciler.go,
pkg/controller/volume/attachdetach/util/util.go, pkg/volume/util/util.go,
pkg/kubelet/volumemanager/volume_manager.go,
pkg/kubelet/volumemanager/reconciler/reconciler_common.go.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Final

from twin.apiserver.providers import Provider, first_down
from twin.controllers.workqueue import WorkQueue
from twin.engine.clock import next_tick_ms
from twin.engine.indexes import Index
from twin.engine.spans import MINUTE_MS, SECOND_MS, Span
from twin.engine.store import Store
from twin.model.node import OUT_OF_SERVICE, Node
from twin.model.pod import PENDING, Pod
from twin.model.storage import CSIDriver
from twin.start.base import Base
from twin.world import World

# Upstream constant: ReconcilerMaxWaitForUnmountDuration.
_FORCE_DETACH_MS: Final = 6 * MINUTE_MS
# Upstream constant: the default of nodeStatusUpdateFrequency.
_NODE_STATUS_MS: Final = 10 * SECOND_MS
_SHARED_MODES: Final = frozenset({"ReadWriteMany", "ReadOnlyMany"})


@dataclass
class _Disk:
    claim: str
    driver: str
    # The key of each pod that needs the disk, and that pod's node.
    users: dict[str, str]
    attached: dict[str, None]
    # The nodes whose status lists it as in use.
    in_use: set[str]
    # Of those, the nodes that have had a pod for it ever since they last said so.
    mountable: set[str]
    unwanted_since_ms: dict[str, int] = field(default_factory=dict)
    # The nodes to or from which it is on its way.
    moving: set[str] = field(default_factory=set)
    # By node, the plugin that has yet to unmount it there.
    unmounting: dict[str, Provider] = field(default_factory=dict)


class AttachDetachController:
    def __init__(
        self,
        world: World,
        kubelet_answers: Callable[[str], bool],
        node_plugins: Callable[[str, str], Iterable[Provider]],
    ) -> None:
        """`node_plugins` gives what a driver needs on a node."""
        self._world = world
        self._kubelet_answers, self._node_plugins = kubelet_answers, node_plugins
        self._queue = WorkQueue(world, "attach-detach", self.reconcile)
        self._draws = world.draws("attach-detach")
        self._disks: dict[str, _Disk] = {}
        # By node, the disks that have been on it, or on their way to it.
        self._ever_on: Index[str, str] = Index()
        self._waiting: dict[str, tuple[dict[str, None], Callable[[], None]]] = {}
        # By node, the disks about which its status is out of date.
        self._unreported: dict[str, dict[str, None]] = {}
        # By node, the disks that a plugin has yet to unmount there.
        self._unmounting_on: dict[str, dict[str, None]] = {}
        world.store.volumes.when_used(partial(world.store.pods.watch, self._pod_changed))
        world.store.nodes.watch(self._node_changed)

    def when_attached(self, pod: Pod, then: Callable[[], None]) -> None:
        """Call `then` once the pod's kubelet can mount all its disks."""
        # Upstream: WaitForAttachAndMount, waitForVolumeAttach.
        missing: dict[str, None] = {}
        for volume, disk in self._use_disks(pod) if pod.template.spec.volumes else ():
            if pod.node not in disk.mountable:
                missing[volume] = None
                self._report_soon(pod.node, volume)
            if pod.node not in disk.attached:
                missing[volume] = None
                cause = self._why_waiting(volume, disk)
                self._world.history.inside_pod(pod, "volumeWaiting", disk.claim, cause)
        if missing:
            self._waiting[pod.key] = missing, then
        else:
            then()

    def attached_to(self, node: str) -> bool:
        """Whether a disk that no pod on the node uses is still attached to it, or on its way."""
        return any(
            (node in disk.attached or node in disk.moving) and node not in disk.users.values()
            for disk in map(self._disks.__getitem__, self._ever_on[node])
        )

    def node_returned(self, name: str) -> None:
        for volume in self._unreported.pop(name, ()):
            self._report_soon(name, volume)

    def _disk(self, volume: str, claim: str) -> _Disk:
        if volume not in self._disks:
            base = self._world.base
            users = base.derived(_users).get(volume, {})
            nodes = [node for key, node in users.items() if base.store.pods[key].phase != PENDING]
            name, driver = claim.partition("/")[2], self._world.store.volumes[volume].driver
            self._disks[volume] = _Disk(
                name, driver, dict(users), dict.fromkeys(nodes), set(nodes), set(nodes)
            )
            self._take_over(volume, self._disks[volume])
            for node in self._disks[volume].attached:
                self._ever_on.add(node, volume)
        return self._disks[volume]

    def _take_over(self, volume: str, disk: _Disk) -> None:
        """The nodes list a disk that has arrived ahead of its pod, or is left behind by one."""
        base = self._world.base
        # A StatefulSet creates a pod the moment that the last one, which had the disk, is gone.
        pods = (base.store.pods[key] for key in disk.users)
        left_ms = max((p.created_ms for p in pods if p.owner_kind == "StatefulSet"), default=0)
        for node, in_use in base.derived(_listed).get(volume, {}).items():
            disk.attached[node] = None
            if in_use:
                disk.in_use.add(node)
            if node not in disk.users.values():
                disk.unwanted_since_ms[node] = left_ms
                self._report_soon(node, volume)
            elif in_use:
                disk.mountable.add(node)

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
        """The controller goes by the pods in the API, whether or not their kubelet is there."""
        pod = new or old
        if not (pod and pod.template.spec.volumes):
            return
        held, holds = bool(old and _holds_disks(old)), bool(new and _holds_disks(new))
        if holds and not held:
            self._use_disks(pod)
        elif old and held and not holds:
            self._release_disks(old)

    def _use_disks(self, pod: Pod) -> list[tuple[str, _Disk]]:
        found = _disks_of(pod, self._world.store)
        disks = [(volume, self._disk(volume, claim)) for volume, claim in found]
        for volume, disk in disks:
            disk.users[pod.key] = pod.node
            disk.unwanted_since_ms.pop(pod.node, None)
            self._queue.add(volume)
        return disks

    def _release_disks(self, pod: Pod) -> None:
        self._waiting.pop(pod.key, None)
        for volume, claim in _disks_of(pod, self._world.store):
            disk = self._disk(volume, claim)
            disk.users.pop(pod.key, None)
            if pod.node not in disk.users.values():
                disk.mountable.discard(pod.node)
                self._report_soon(pod.node, volume)
                plugins = self._node_plugins(disk.driver, pod.node) if pod.phase != PENDING else ()
                if plugin := first_down(plugins):
                    disk.unmounting[pod.node] = plugin
                    self._unmounting_on.setdefault(pod.node, {})[volume] = None
                    plugin.when_acting(partial(self._unmounted, volume, pod.node))
                if pod.node in disk.attached:
                    disk.unwanted_since_ms[pod.node] = self._world.clock.now_ms
            self._queue.add(volume)

    def _unmounted(self, volume: str, node: str) -> None:
        self._disks[volume].unmounting.pop(node, None)
        self._unmounting_on[node].pop(volume, None)
        self._report_soon(node, volume)

    def _report_soon(self, node: str, volume: str) -> None:
        if node not in self._unreported:
            clock = self._world.clock
            phase_ms = self._draws.span_ms(Span(0, _NODE_STATUS_MS), node, 2)
            due_ms = next_tick_ms(clock.now_ms, _NODE_STATUS_MS, phase_ms)
            clock.after(due_ms - clock.now_ms, self._report, node)
        self._unreported.setdefault(node, {})[volume] = None

    def _report(self, node: str) -> None:
        """Upstream: GetVolumesInUse, MarkVolumesAsReportedInUse."""
        for volume in self._unreported.pop(node, ()) if self._kubelet_answers(node) else ():
            disk = self._disks[volume]
            if node in disk.users.values():
                disk.in_use.add(node)
                disk.mountable.add(node)
                self._mount(volume, node)
            else:
                if node not in disk.unmounting:
                    disk.in_use.discard(node)
                self._queue.add(volume)

    def _mount(self, volume: str, node: str) -> None:
        disk = self._disks[volume]
        if node not in disk.attached or node not in disk.mountable:
            return
        for key in [key for key, at in disk.users.items() if at == node and key in self._waiting]:
            missing, then = self._waiting[key]
            missing.pop(volume, None)
            if not missing:
                del self._waiting[key]
                then()

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        """A disk that the node has not given up may now be taken from it by force."""
        if old:
            self._queue.add_all(self._unreported.get(old.name, ()))
            self._queue.add_all(self._unmounting_on.get(old.name, ()))

    def reconcile(self, volume: str) -> None:
        """A shared disk moves to and from several nodes at once."""
        # Upstream: reconciler.reconcile, attachDesiredVolumes.
        disk, settings = self._disks[volume], self._world.settings
        for node in list(disk.unwanted_since_ms):
            if self._may_detach(volume, disk, node):
                del disk.attached[node], disk.unwanted_since_ms[node]
                if plugin := disk.unmounting.pop(node, None):
                    for key in disk.users:
                        plugin.end_wait(self._world.store.pods[key])
                self._move(volume, node, settings.volume_detach_latency, attach=False)
        for node in disk.users.values():
            if node in disk.attached or node in disk.moving:
                continue
            if not (disk.attached or disk.moving) or self._is_shared(volume):
                self._world.history.assume(
                    "Disks attach and detach in 5 to 15 s each, unless `volumeAttachLatency` and "
                    "`volumeDetachLatency` are set"
                )
                self._move(volume, node, settings.volume_attach_latency, attach=True)
        self._note_waits(disk)

    def _note_waits(self, disk: _Disk) -> None:
        """Record which add-on keeps the disk from each pod. A dead node is its own explanation."""
        attacher = self._world.disk_drivers.attacher(disk.driver)
        for key, node in disk.users.items():
            if key not in self._waiting or node in disk.attached:
                continue
            pod = self._world.store.pods[key]
            if disk.moving and not attacher.acts:
                attacher.note_wait(pod, f"move claim {disk.claim} to {node}")
            for other, plugin in () if disk.moving else disk.unmounting.items():
                if self._kubelet_answers(other):
                    plugin.note_wait(pod, f"unmount claim {disk.claim} on {other}")

    def _may_detach(self, volume: str, disk: _Disk, name: str) -> bool:
        """A disk in use is detached only by force, from a node that is down."""
        # Upstream: reconciler.reconcile, hasOutOfServiceTaint, nodeIsHealthy.
        node = self._world.store.nodes.get(name)
        if name not in disk.in_use or (node and node.has_taint(OUT_OF_SERVICE)):
            return True
        if (node and node.ready) or self._world.settings.disable_force_detach_on_timeout:
            return False
        due_ms = disk.unwanted_since_ms[name] + _FORCE_DETACH_MS
        if due_ms > self._world.clock.now_ms:
            self._queue.add_at(volume, due_ms)
        return due_ms <= self._world.clock.now_ms

    def _move(self, volume: str, node: str, latency: Span, *, attach: bool) -> None:
        """The driver's controller must act both to begin the move and to confirm it."""
        disk = self._disks[volume]
        disk.moving.add(node)
        self._ever_on.add(node, volume)
        latency_ms = self._draws.span_ms(latency, volume, attach)
        attacher = self._world.disk_drivers.attacher(disk.driver)

        def confirm() -> None:
            self._queue.add(volume)
            attacher.when_acting(partial(self._moved, volume, node, attached=attach))

        attacher.when_acting(partial(self._world.clock.after, latency_ms, confirm))

    def _moved(self, volume: str, node: str, *, attached: bool) -> None:
        disk = self._disks[volume]
        disk.moving.remove(node)
        self._queue.add(volume)
        if not attached:
            return
        disk.attached[node] = None
        if node not in disk.users.values():
            disk.unwanted_since_ms[node] = self._world.clock.now_ms
        for key, at in disk.users.items():
            if at == node and key in self._waiting:
                pod = self._world.store.pods[key]
                self._world.history.inside_pod(pod, "volumeAttached", disk.claim)
        self._mount(volume, node)

    def _is_shared(self, volume: str) -> bool:
        """Upstream: IsMultiAttachAllowed."""
        found = self._world.store.volumes.get(volume)
        return found is not None and not _SHARED_MODES.isdisjoint(found.spec.access_modes)


def _holds_disks(pod: Pod) -> bool:
    """A pod that is deleted before any container has run lets go at once, even on a dead node."""
    # Upstream: DetermineVolumeAction, IsPodTerminated.
    never_ran = pod.phase == PENDING and not pod.template.spec.init_containers
    return pod.occupies and not (pod.terminating and never_ran)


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
        if pod.template.spec.volumes and _holds_disks(pod):
            for volume, _ in _disks_of(pod, base.store):
                found.setdefault(volume, {})[pod.key] = pod.node
    return found


def _listed(base: Base) -> dict[str, dict[str, bool]]:
    """For each CSI volume, the nodes that list it as attached, and whether as in use too."""
    names = {
        f"kubernetes.io/csi/{csi.driver}^{csi.volume_handle}": volume.name
        for volume in base.store.volumes
        if (csi := volume.spec.csi)
    }
    found: dict[str, dict[str, bool]] = {}
    for node in base.store.nodes if names else ():
        for attached in node.status.volumes_attached:
            if attached.name in names:
                in_use = attached.name in node.status.volumes_in_use
                found.setdefault(names[attached.name], {})[node.name] = in_use
    return found
