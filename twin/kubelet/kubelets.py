"""The kubelets of all nodes. A pod gets a worker only once something happens to it.

Upstream: pkg/kubelet/kubelet.go, pkg/kubelet/nodeshutdown/nodeshutdown_manager_linux.go.
"""

from collections import Counter
from typing import Final

from twin.application.behaviors import Behaviors, selects
from twin.application.observed_timings import STUCK_MS
from twin.controllers.attachdetach import AttachDetachController
from twin.engine.config import KUBELET_WATCH_MS, Behavior, Config
from twin.engine.store import Writes
from twin.kubelet.admission import refusing_pressure, rejection
from twin.kubelet.configuration import Configuration
from twin.kubelet.dependencies import Dependencies
from twin.kubelet.found_pressure import SHORT_OF, pressed_nodes, take_over_pressure
from twin.kubelet.images import Images
from twin.kubelet.machine import Machines
from twin.kubelet.node_plugins import NodePlugins
from twin.kubelet.pressure import MemoryPressure
from twin.kubelet.quorum import Quorums
from twin.kubelet.takeover import take_over_pod
from twin.kubelet.worker import PodWorker
from twin.model.meta import FOREGROUND
from twin.model.node import Node
from twin.model.pod import Pod
from twin.refs import kind_of
from twin.run import Doubt
from twin.start.base import Base
from twin.world import World

_KNOWN_FINALIZERS: Final = frozenset({"batch.kubernetes.io/job-tracking", FOREGROUND})


class Kubelets:
    def __init__(self, world: World) -> None:
        self.world = world
        self.draws = world.draws("kubelet")
        self.machines = Machines(world)
        self.behaviors = Behaviors(world)
        self.images = Images(world)
        self.configuration = Configuration(world)
        self.dependencies = Dependencies(world)
        self.quorums = Quorums(self)
        self.pressure = MemoryPressure(world, self.worker_of)
        self.plugins = NodePlugins(world)
        self.volumes = AttachDetachController(
            world, lambda name: self.machines[name].connected, self.plugins.of_driver
        )
        # The add-on that opens readiness gates, by how their names begin.
        self.gate_openers = {
            prefix: world.leader(name) for prefix, name in world.addons.gate_openers.items()
        }
        # For each workload, how many steps keep its pods from working.
        self.hung: Counter[str] = Counter()
        self.workers: dict[str, PodWorker] = {}
        # The bound pods that their kubelet has yet to see. True means created with a `nodeName`.
        self._unseen: dict[str, bool] = {}
        # The nodes that have been under pressure. The others admit whatever the scheduler binds.
        self._ever_pressed = set(world.store.nodes.derived(pressed_nodes))
        world.store.pods.watch(self._pod_changed, writes=Writes.ALL_BUT_STATUS)
        world.store.nodes.watch(self._node_changed)

    def take_over(self) -> None:
        """Give a worker to each pod of the snapshot that is going to change by itself."""
        world = self.world
        take_over_pressure(world)
        behaviors = [b for b in world.config.behaviors if _affects_running_pods(b, world.config)]
        pods = list(world.base.derived(_unsettled))
        for pod in world.store.pods if behaviors else ():
            if any(selects(behavior, pod.template, pod.workload) for behavior in behaviors):
                pods.append(pod)
        for pod in pods:
            if pod.node and self.machines[pod.node].powered:
                if _is_stuck_terminating(pod):
                    world.history.assume("Pods stuck Terminating in the snapshot stay so", pod.key)
                else:
                    self.catch_up(pod.key)

    def worker_of(self, pod: Pod) -> PodWorker:
        worker = self.workers.get(pod.key)
        if worker is None:
            worker = self.workers[pod.key] = PodWorker(self, pod)
            if self.has_seen(pod) and (at_time_zero := self.world.base.store.pods.get(pod.key)):
                explained = self.configuration.explains(at_time_zero)
                take_over_pod(self.world, worker, at_time_zero, explained=explained)
                if self.machines[pod.node].needs_reboot:
                    worker.power_off()
        return worker

    def kill(self, pod: Pod, name: str, exit_code: int) -> bool:
        """End a container's process, and return whether it was running."""
        if not (pod.occupies and self.has_seen(pod) and self.machines[pod.node].powered):
            return False
        running = [c for c in self.worker_of(pod).containers if c.spec.name == name and c.running]
        for container in running:
            container.exit(exit_code, "Killed")
        return bool(running)

    def refresh(self, workload: str, cause: str = "") -> None:
        """Work out again whether each running container of the workload answers."""
        for pod in self.world.pods_of(workload):
            if pod.occupies and self.has_seen(pod) and self.machines[pod.node].powered:
                for container in self.worker_of(pod).containers:
                    if container.running:
                        container.refresh(cause)

    def has_seen(self, pod: Pod) -> bool:
        return pod.key not in self._unseen

    def catch_up(self, key: str) -> None:
        """The pod's kubelet, if connected, reads the pod from the API and acts on what is new."""
        # Upstream: HandlePodAdditions, HandlePodUpdates.
        pod = self.world.store.pods.get(key)
        if pod is None or not pod.node or not self.machines[pod.node].connected:
            return
        if pod.terminal and not pod.terminating:
            return
        worker = self.worker_of(pod)
        skipped_scheduler = self._unseen.pop(key, None)
        if pod.terminating:
            self._doubt_finalizers(pod)
            worker.terminate()
        elif skipped_scheduler is None:
            worker.sync()
        elif refusal := self._admit(pod, skipped_scheduler=skipped_scheduler):
            worker.reject(*refusal)
        else:
            worker.begin()

    def _admit(self, pod: Pod, *, skipped_scheduler: bool) -> tuple[str, str] | None:
        if self.machines[pod.node].shutting_down:
            # Upstream: managerImpl.Admit.
            return "NodeShutdown", f"node {pod.node} is shutting down"
        if not (skipped_scheduler or pod.node in self._ever_pressed):
            return None
        node = self.world.store.nodes.get(pod.node)
        if node and (pressure := refusing_pressure(pod, node)):
            self.world.history.inside_pod(pod, "pressureRefused", pressure)
            return "Evicted", f"node {pod.node} is short of {SHORT_OF[pressure]}, and refused it"
        if node is None or not skipped_scheduler:
            return None
        others = [
            other
            for other in self.world.store.pods.on(pod.node)
            if other.key != pod.key
            and other.occupies
            and self.has_seen(other)
            and not (other.key in self.workers and self.workers[other.key].rejected)
        ]
        return rejection(pod, node, others)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if new is None:
            assert old is not None
            self._doubt_finalizers(old)
            self._unseen.pop(old.key, None)
            if worker := self.workers.pop(old.key, None):
                worker.power_off()
        elif not new.node:
            return
        elif old is None or not old.node:
            self._unseen[new.key] = old is None
            self.world.clock.after(KUBELET_WATCH_MS, self.catch_up, new.key)
        elif new.deleted_ms != old.deleted_ms and self.machines[new.node].connected:
            self.world.clock.after(KUBELET_WATCH_MS, self.catch_up, new.key)

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        if new and (old is None or new.status is not old.status) and new.pressures:
            self._ever_pressed.add(new.name)

    def _doubt_finalizers(self, pod: Pod) -> None:
        if held := _foreign_finalizers(pod):
            summary = f"has the finalizer {min(held)}, which may hold up the deletion of {pod.name}"
            remedy = "play it with `twin gameday`, or add the workload to the profile's `ignore`"
            self.world.history.doubt(Doubt("finalizer", pod.workload, summary, remedy))


def _foreign_finalizers(pod: Pod) -> set[str]:
    return set(pod.snapshot_pod.metadata.finalizers if pod.snapshot_pod else ()) - _KNOWN_FINALIZERS


def _is_stuck_terminating(pod: Pod) -> bool:
    if pod.deleted_ms is None:
        return False
    overdue = pod.deleted_ms + pod.grace_ms < -STUCK_MS
    return overdue or (pod.terminal and bool(_foreign_finalizers(pod)))


def _affects_running_pods(behavior: Behavior, config: Config) -> bool:
    if config.rolling_out:
        # A rollout must not be blamed for the failures of pods that it does not touch.
        return bool(behavior.needs)
    fields = (behavior.exit_after, behavior.unhealthy_after, behavior.needs, behavior.memory_bytes)
    return any(value is not None for value in fields)


def _unsettled(base: Base) -> list[Pod]:
    """Return the bound pods that are on their way up or down, or are bound to end."""
    of_jobs = {owner for owner in base.store.pods.by_owner.keys() if kind_of(owner) == "Job"}
    return [
        pod
        for pod in base.store.pods
        if not pod.ready
        or pod.deleted_ms is not None
        or pod.owner in of_jobs
        or pod.template.spec.active_deadline_seconds is not None
        if pod.node and (pod.terminating or not pod.terminal)
    ]
