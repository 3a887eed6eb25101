"""The add-ons that a kubelet needs on its own node: the network's, and those of disk drivers.

Upstream: pkg/kubelet/kubelet.go, pkg/kubelet/runtime.go, pkg/volume/csi/csi_mounter.go.
"""

from collections.abc import Collection, Iterator
from typing import Final

from twin.apiserver.providers import Provider, first_down
from twin.engine.store import Store
from twin.model.meta import HOSTNAME
from twin.model.node import NOT_READY, Node
from twin.model.pod import RUNNING, Pod
from twin.model.storage import CSINode
from twin.model.template import Template
from twin.refs import key_of, kind_of, short_name
from twin.run import Doubt
from twin.start.daemonset_nodes import belongs_on, daemon_template
from twin.words import listed
from twin.world import World

_NO_NETWORK: Final = (
    "No network plugin is recognised, so new nodes wait for none; if one of these is it, "
    "declare it under the profile's `addons`"
)
_UNSEEN_SELECTOR: Final = "New nodes get these plugins, whose DaemonSets the snapshot lacks"


class _Plugin(Provider):
    """It acts while one of its pods serves on the node."""

    def __init__(self, world: World, name: str, workloads: Collection[str], node: str) -> None:
        super().__init__(name, workloads, world.store.pods, world.history, acts=False)
        self._node = node
        self.acts = self._serves()

    def _serves(self) -> bool:
        return any(p.serving and p.workload in self.workloads for p in self._pods.on(self._node))

    def check(self) -> None:
        if not self._serves():
            self.acts = False
        elif not self.acts:
            self._resume()


class NodePlugins:
    def __init__(self, world: World) -> None:
        self._world = world
        addons = world.addons
        # A plugin whose own pods need the pod network cannot be what provides it.
        self._network = {
            addon.name: tuple(
                ref
                for ref in addons.workloads[addon.name]
                if addons.samples[ref].template.spec.host_network
            )
            for addon in addons.providing("network")
            if addon.per_node and not world.config.installing
        }
        self._mounters = world.disk_drivers.mounters
        self.exist = bool(self._network or self._mounters)
        groups = (*self._network.values(), *(part.workloads for part in self._mounters.values()))
        refs = (*(ref for group in groups for ref in group), *world.disk_drivers.untied)
        self._templates = {ref: self._template(ref) for ref in refs}
        self._hosts: dict[str, set[str]] = {}
        # For each new node, the node of the snapshot that it copies.
        self._copied: dict[str, str] = {}
        self._joining: set[str] = set()
        # By node, and by workloads.
        self._plugins: dict[str, dict[tuple[str, ...], _Plugin]] = {}
        if self._templates:
            world.store.pods.watch(self._pod_changed)

    def join(self, node: Node, like: str) -> None:
        """A new node needs what the node that it copies needs."""
        world = self._world
        self._copied[node.name] = self._copied.get(like, like)
        self._joining.add(node.name)
        if any(self._network.values()):
            return
        for pod in world.base.store.pods.on(self._copied[node.name]):
            daemon = pod.owner_kind == "DaemonSet" and pod.template.spec.host_network
            if daemon and not world.addons.of(pod):
                world.history.assume(_NO_NETWORK, pod.workload)

    def is_joining(self, name: str) -> bool:
        """Whether it is a new node whose network has never been up."""
        return name in self._joining

    def holding_unready(self, node: Node, *, booted: bool) -> Provider | None:
        """Return the plugin without whose configuration the kubelet does not turn Ready."""
        # Upstream: updateRuntimeUp.
        addons, joining = self._world.addons.by_name, self.is_joining(node.name)
        plugins = self.of_network(node) if joining or booted else ()
        down = first_down(each for each in plugins if joining or addons[each.name].cleared_on_boot)
        if down is None:
            self._joining.discard(node.name)
        return down

    def of_network(self, node: Node) -> list[Provider]:
        """Chained plugins must all serve. A node that none is meant for needs those that it had."""
        groups = self._network.items()
        needed = [(name, refs) for name, refs in groups if self._is_needed(refs, node)]
        for name, refs in () if needed else groups:
            if (lost := self._has_lost(refs, node)) is None:
                summary = f"new nodes may get no network, as {_names(refs)} does not select them"
                remedy = "check that it selects the labels that they will have"
                self._world.history.doubt(Doubt("blind-spot", None, summary, remedy))
            elif lost:
                needed.append((name, refs))
        return [self._on(node, name, refs) for name, refs in needed]

    def for_sandbox(self, pod: Pod) -> Iterator[Provider]:
        if self._network and not pod.template.spec.host_network:
            if node := self._world.store.nodes.get(pod.node):
                yield from self.of_network(node)

    def of_driver(self, driver: str, name: str, user: str = "") -> Iterator[Provider]:
        """`user` is the workload that is in doubt if the driver may or may not be on the node."""
        if not (
            (part := self._mounters.get(driver)) and (node := self._world.store.nodes.get(name))
        ):
            return
        self._world.disk_drivers.note_guess(driver, part)
        needed = self._is_needed(part.workloads, node) or self._lacks(driver, node)
        if needed:
            yield self._on(node, part.addon, part.workloads)
        elif needed is None and user:
            summary = f"may not get its disk on {name}, where {_names(part.workloads)} does not run"
            remedy = f"check that {driver} has a node plugin there, or collect the CSINodes too"
            self._world.history.doubt(Doubt("blind-spot", user, summary, remedy))

    def for_volumes(self, pod: Pod) -> Iterator[Provider]:
        for driver in _drivers_of(pod, self._world.store) if self._mounters else ():
            yield from self.of_driver(driver, pod.node, pod.workload)

    def _on(self, node: Node, name: str, workloads: tuple[str, ...]) -> Provider:
        known = self._plugins.setdefault(node.name, {})
        if workloads not in known:
            known[workloads] = _Plugin(self._world, name, workloads, node.name)
        return known[workloads]

    def _is_needed(self, workloads: tuple[str, ...], node: Node) -> bool:
        """A plugin that has been needed on a node stays so."""
        known = self._plugins.get(node.name, ())
        return workloads in known or any(self._is_meant(ref, node) for ref in workloads)

    def _lacks(self, driver: str, node: Node) -> bool | None:
        """Whether the driver is missing where its plugin is not meant to run; None if unsure."""
        base, part = self._world.base, self._mounters[driver]
        origin = self._copied.get(node.name, node.name)
        if any(origin in self._nodes_of(ref) for ref in part.workloads):
            lacks = self._has_lost(part.workloads, node)
        else:
            lacks = not _shows(base.store, driver, origin)
            if node.name in base.store.table(CSINode):
                return lacks
        others = (ref for ref in self._world.disk_drivers.untied if self._is_meant(ref, node))
        return None if lacks and (part.guessed or any(others)) else lacks

    def _has_lost(self, workloads: tuple[str, ...], node: Node) -> bool | None:
        """Whether the plugin ran on the node, or on the one that it copies, and now stays away.

        None if that is only for labels in which a new node differs, as some may not be known.
        """
        base = self._world.base
        origin = self._copied.get(node.name, node.name)
        for ref in workloads:
            if not ((template := self._templates[ref]) and origin in self._nodes_of(ref)):
                continue
            if template.selects(node):
                return True
            if ref in base.provenance.rebuilt:
                self._world.history.assume(_UNSEEN_SELECTOR, ref)
                continue
            labels = (base.store.nodes.get(origin) or node).labels | {HOSTNAME: node.name}
            return None if template.selects(node.with_metadata(labels=labels)) else True
        return False

    def _nodes_of(self, ref: str) -> set[str]:
        """Return the nodes that ran the workload at time zero, or before a proposed change."""
        if ref not in self._hosts:
            base = self._world.base
            self._hosts[ref] = {pod.node for pod in (*base.pods_of(ref), *base.observed_pods(ref))}
        return self._hosts[ref]

    def _is_meant(self, ref: str, node: Node) -> bool:
        """A plugin that does not tolerate a new node's NotReady taint is meant for it even so."""
        template = self._templates[ref]
        if template and belongs_on(template, node.without_taint(NOT_READY), running=False):
            return True
        stores = self._world.base.store, self._world.store
        return any(pod.workload == ref for store in stores for pod in store.pods.on(node.name))

    def _template(self, ref: str) -> Template | None:
        daemon_sets = self._world.base.store.daemon_sets
        found = daemon_sets.get(key_of(ref)) if kind_of(ref) == "DaemonSet" else None
        return daemon_template(found) if found else None

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old and old.workload in self._templates and old.serving != bool(new and new.serving):
            for plugin in self._plugins.get(old.node, {}).values():
                self._world.clock.after(0, plugin.check)


def _drivers_of(pod: Pod, store: Store) -> Iterator[str]:
    for key in pod.template.claims(pod.name):
        claim = store.claims.get(key)
        if volume := claim and store.volumes.get(claim.spec.volume_name):
            yield volume.driver


def _shows(store: Store, driver: str, node: str) -> bool:
    """Whether the driver has registered on the node, or has mounted a disk for a pod there."""
    registered = store.table(CSINode).get(node)
    if registered and any(each.name == driver for each in registered.spec.drivers):
        return True
    started = (pod for pod in store.pods.on(node) if pod.phase == RUNNING)
    return any(driver in _drivers_of(pod, store) for pod in started)


def _names(workloads: tuple[str, ...]) -> str:
    return listed(map(short_name, workloads))
