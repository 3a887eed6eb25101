"""Adds, cordons and retires nodes.

Upstream: k8s.io/kubectl/pkg/drain/cordon.go, plugin/pkg/admission/nodetaint/admission.go.
"""

from functools import partial

from msgspec.structs import replace

from twin.engine.clock import Process
from twin.engine.spans import MINUTE_MS, SECOND_MS
from twin.errors import RefusedError
from twin.kubelet.kubelets import Kubelets
from twin.model.meta import HOSTNAME, Condition, ObjectMeta
from twin.model.node import NO_LOAD_BALANCER, NO_SCHEDULE, NOT_READY, Node, NodeSpec, Taint
from twin.model.storage import CSINode
from twin.operations.node_faults import NodeFaults

# Assumed: whoever boots a node checks this often whether it is Ready.
READY_POLL_MS = 5 * SECOND_MS
# Assumed: every provider waits as long for that as EKS does.
_READY_WITHIN_MS = 15 * MINUTE_MS


class NodeOperations:
    def __init__(self, kubelets: Kubelets, faults: NodeFaults) -> None:
        self._world, self._kubelets, self._faults = kubelets.world, kubelets, faults
        self._named = 0

    def new_name(self, stem: str) -> str:
        """Return a name such as `STEM-new-1`, which no node has or had."""
        world = self._world
        self._named += 1
        name = f"{stem.partition('-new-')[0]}-new-{self._named}"
        taken = name in world.store.nodes or name in world.base.store.nodes
        return self.new_name(stem) if taken else name

    def blank_like(self, like: Node, name: str) -> Node:
        """Return an empty, healthy node of the same pool and zone."""
        meta = ObjectMeta(name, labels=like.labels | {HOSTNAME: name})
        original = self._world.base.store.nodes.get(like.name) or like
        if not like.is_control_plane:
            meta.labels.pop(NO_LOAD_BALANCER, None)
        taints = original.lasting_taints
        status = replace(like.status, conditions=(Condition("Ready", "True"),), images=())
        return Node(meta, "v1", NodeSpec(taints=taints, provider_id=like.spec.provider_id), status)

    def add(self, like: Node, name: str | None = None, cause: str = "") -> str:
        node = self.blank_like(like, name or self.new_name(like.name))
        if node.name in self._world.store.nodes or node.name in self._world.base.store.nodes:
            raise RefusedError(f'nodes "{node.name}" already exists', 409)
        if node.zone in self._faults.down_zones:
            raise RefusedError(f"no machine starts in zone {node.zone}, which is down", 503)
        self.register(node, like.name, cause)
        return node.name

    def register(self, node: Node, like: str, cause: str, starting_ms: int = 0) -> None:
        """A new machine's kubelet creates its Node. It has the disk drivers of the node `like`.

        `starting_ms` is how long real nodes took to turn Ready, with their network plugin's pull.
        """
        store = self._world.store
        self._world.api.check_write("CREATE", node)
        if drivers := store.table(CSINode).get(like):
            store.table(CSINode).put(drivers.with_metadata(name=node.name))
        plugins = self._kubelets.plugins
        plugins.join(node, like)
        if not starting_ms and plugins.holding_unready(node, booted=True) is None:
            self._world.api.update_node(node, cause)
            return
        tainted = node.with_taints([*node.spec.taints, Taint(NOT_READY, NO_SCHEDULE)])
        self._world.api.update_node(tainted.with_condition("Ready", "False"), cause)
        addons = self._world.addons
        for addon in addons.providing("network") if starting_ms else ():
            for ref in addons.workloads[addon.name]:
                self._kubelets.images.preload(node.name, addons.samples[ref].template)
        self._world.clock.after(starting_ms, self._faults.await_network, node.name)

    def until_ready(self, name: str) -> Process:
        """Wait until the node takes pods, or has gone."""
        world = self._world
        for _ in range(_READY_WITHIN_MS // READY_POLL_MS):
            node = world.store.nodes.get(name)
            if world.api.up and (node is None or node.is_up):
                return
            yield world.clock.sleep(READY_POLL_MS)
        minutes = _READY_WITHIN_MS // MINUTE_MS
        raise RefusedError(f"{name} is not Ready {minutes} minutes after it booted")

    def holds_disks(self, name: str) -> bool:
        """Whether a disk that no pod on the node uses is still attached to it."""
        return self._kubelets.volumes.attached_to(name)

    def update(self, node: Node, cause: str) -> None:
        self._world.api.check_write("UPDATE", node)
        self._world.api.update_node(node, cause)

    def cordon(self, name: str, cause: str, *, unschedulable: bool = True) -> None:
        """Upstream: CordonHelper.PatchOrReplace."""
        node = self._world.store.nodes.get(name)
        if node is None:
            raise RefusedError(f'nodes "{name}" not found', 404)
        self.update(replace(node, spec=replace(node.spec, unschedulable=unschedulable)), cause)

    def retire(self, name: str, cause: str) -> None:
        """Destroy the machine and its Node, as a provider does when it replaces one."""
        self._faults.crash(name, cause)
        self._world.api.keep_trying(partial(self._delete, name, cause))

    def _delete(self, name: str, cause: str) -> None:
        api = self._world.api
        if node := self._world.store.nodes.get(name):
            if api.up:
                api.check_write("DELETE", node)
            api.delete_node(name, cause, "replaced")
