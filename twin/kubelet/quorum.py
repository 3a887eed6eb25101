"""The members of a quorum serve only while a majority of its voters runs.

No upstream file: this is what an add-on's containers do, as its entry in the catalog declares.
"""

from typing import TYPE_CHECKING

from twin.model.pod import Pod
from twin.start.installed import System

if TYPE_CHECKING:
    from twin.kubelet.kubelets import Kubelets


class Quorums:
    def __init__(self, kubelets: "Kubelets") -> None:
        self._kubelets, self._world = kubelets, kubelets.world
        self._quorums: dict[str, Quorum] = {}
        # While manifests are installed, the first member has to come up alone.
        for system in () if self._world.config.installing else self._world.addons.all_systems:
            if system.addon.quorum and (quorum := Quorum(kubelets, system)).is_plausible():
                self._quorums |= dict.fromkeys(system.workloads, quorum)
        if self._quorums:
            self._world.store.pods.watch(self._pod_changed)

    def of(self, workload: str) -> "Quorum | None":
        return self._quorums.get(workload)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old and (quorum := self._quorums.get(old.workload)):
            quorum.count_soon()


class Quorum:
    def __init__(self, kubelets: "Kubelets", system: System) -> None:
        self._kubelets, self._world, self._system = kubelets, kubelets.world, system
        base = self._world.base
        assert system.addon.quorum is not None
        self.readiness_follows = system.addon.quorum.readiness_follows
        # The configured voters of each workload, whether or not they run.
        self._voters = {
            ref: base.initial.workloads[ref].desired
            for ref in system.workloads
            if any(map(system.votes, base.pods_of(ref)))
        }
        # Why the members do not serve; empty while they have a majority.
        self.lost = ""

    def is_plausible(self) -> bool:
        """Members that serve at time zero without a majority evidently need none."""
        pods = [pod for ref in self._voters for pod in self._world.base.pods_of(ref)]
        serving = sum(pod.serving for pod in pods)
        return not serving or 2 * serving > sum(self._voters.values())

    def count_soon(self) -> None:
        self._world.clock.soon(self._count)

    def _count(self) -> None:
        world, running = self._world, 0
        for ref, voters in self._voters.items():
            up = sum(map(self._runs, world.pods_of(ref)))
            running += up
            # A new member votes once it has run, and one that is scaled away votes no longer.
            spec = getattr(world.store.find(ref), "spec", None)
            self._voters[ref] = min(max(voters, up), getattr(spec, "replicas", voters))
        size = sum(self._voters.values())
        lost = size > 1 and 2 * running <= size
        if lost == bool(self.lost):
            return
        name = self._system.addon.name
        self.lost = f"{name} needs {size // 2 + 1} of its {size} voters" if lost else ""
        for ref in self._system.workloads:
            world.history.workload(ref, "quorumLost" if lost else "quorumRestored", name, self.lost)
            self._kubelets.refresh(ref, self.lost)

    def _runs(self, pod: Pod) -> bool:
        worker = self._kubelets.workers.get(pod.key)
        return worker.is_up if worker else pod.serving
