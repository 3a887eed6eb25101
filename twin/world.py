"""The state that all components of one run share."""

from collections.abc import Callable

from twin.apiserver.disk_drivers import DiskDrivers
from twin.apiserver.leader_election import Leader
from twin.apiserver.providers import Provider
from twin.apiserver.server import ApiServer
from twin.apiserver.volume_binding import class_of, driver_of, provision
from twin.engine.addon import Addon
from twin.engine.clock import Clock
from twin.engine.config import Config
from twin.engine.draws import Draws
from twin.engine.history import History
from twin.engine.limits import Replicas
from twin.engine.versions import effective_settings
from twin.model.node import Node
from twin.model.pod import Pod
from twin.model.storage import PersistentVolume, PersistentVolumeClaim
from twin.start.base import Base
from twin.start.installed import installed
from twin.start.wiring import Wiring


class World:
    """A new clock and a fork of the base. Components read `store`, and write through `api`."""

    def __init__(self, base: Base, config: Config, seed: int) -> None:
        self.base = base
        self.config = config
        self.seed = seed
        self.clock = Clock()
        self.store = base.store.fork()
        self.settings = effective_settings(base.version, base.snapshot.flags, config.settings)
        self.history = History(self.clock)
        self._replicas = Replicas(base.derived(_desired))
        self.api = ApiServer(base, self.store, config, self.settings, self.clock, self.history)
        self.wiring = Wiring(base)
        self.addons = installed(base, config.addons)
        # For each add-on that provides something from anywhere, whether it acts.
        self._leaders: dict[tuple[str, tuple[str, ...]], Leader] = {}
        self.disk_drivers = DiskDrivers(base, self.addons, self.history, self.leader)
        # False while the control plane is down: nothing may be scheduled or reconciled.
        self.control_plane_up = True
        # These are called when the controllers restart after an outage or a leader election.
        self.on_resume: list[Callable[[], None]] = []
        # These are called when the API server has gone down, or is back.
        self.on_api_change: list[Callable[[], None]] = []

    def draws(self, purpose: str) -> Draws:
        return Draws(self.seed, purpose)

    def want(self, workload: str, count: int) -> None:
        """Record how many pods the workload wants from now on, unless that is past a limit."""
        self._replicas.set(workload, count)
        self.history.workload(workload, "desired", str(count))

    def pods_of(self, workload: str) -> list[Pod]:
        """Return the workload's pods as they are now, except those that had ended at time zero."""
        keys = dict.fromkeys(pod.key for pod in self.base.pods_of(workload))
        keys |= self.api.new_pods.get(workload, {})
        return [pod for pod in map(self.store.pods.get, keys) if pod and pod.workload == workload]

    def is_up(self, addon: str | None) -> bool:
        """Whether a pod of the add-on serves. One that the snapshot does not show is up."""
        refs = self.addons.workloads.get(addon or "")
        return not refs or any(pod.serving for ref in refs for pod in self.pods_of(ref))

    def leader(self, addon: str, workloads: tuple[str, ...] = ()) -> Leader:
        """Return the leader election of the add-on, or of just these of its workloads.

        The first call must come before the run starts. While manifests are installed, all act.
        """
        key = addon, workloads or tuple(self.addons.workloads.get(addon, ()))
        if key not in self._leaders:
            self._leaders[key] = Leader(
                self.base,
                self.store.pods,
                self.clock,
                self.history,
                self.draws(f"leader of {addon}"),
                self.addons.by_name.get(addon, Addon(addon)),
                () if self.config.installing else key[1],
            )
        return self._leaders[key]

    def provisioner(self, claim: PersistentVolumeClaim) -> Provider:
        storage_class = class_of(self.store, claim)
        return self.disk_drivers.provisioner(driver_of(storage_class) if storage_class else "")

    def provision(self, claim: PersistentVolumeClaim, node: Node | None) -> PersistentVolume | None:
        """Create and bind a volume for the claim, as its storage class's driver would."""
        draws = self.draws("provisioning")
        return provision(claim, node, self.store, self.base, draws, self.history)


def _desired(base: Base) -> dict[str, int]:
    return {ref: workload.desired for ref, workload in base.initial.workloads.items()}
