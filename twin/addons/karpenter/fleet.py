"""What Karpenter knows of its pools and nodes, and how it launches one.

Upstream: sigs.k8s.io/karpenter/pkg/controllers/state/cluster.go.
"""

from collections import Counter
from collections.abc import Callable, Collection
from typing import Final

from msgspec import Struct

from twin.addons.cloud import Cloud, Launch
from twin.addons.demand import Demand
from twin.addons.karpenter.boot_times import Boot, boots
from twin.addons.karpenter.machine_types import capacity_of
from twin.addons.karpenter.offerings import Landscape, Offering, Offerings
from twin.addons.karpenter.untried import doubt_untried
from twin.engine.config import BOOT_TIME, NodeGroup
from twin.engine.durations import go_duration_ms
from twin.engine.spans import NEVER_MS, SECOND_MS, Span
from twin.engine.store import Table
from twin.engine.versions import with_flags
from twin.model.karpenter import FINALIZER, NODE_POOL, NodeClaim, NodeClaimSpec, NodePool
from twin.model.meta import HOSTNAME, find_condition
from twin.model.node import Node
from twin.model.quantity import amounts
from twin.scheduler.scheduler import Scheduler
from twin.start.base import Base
from twin.world import World

NODES: Final = "nodes"


class Options(Struct, frozen=True):
    """Karpenter's settings, which its pod shows."""

    # Upstream constant: the default of each setting.
    batch_idle_duration_ms: int = SECOND_MS
    batch_max_duration_ms: int = 10 * SECOND_MS
    preference_policy: str = "Respect"
    node_repair: bool = False
    spot_to_spot_consolidation: bool = False
    # Assumed: nearly every cluster with spot nodes has one.
    interruption_queue: bool = True


class Fleet:
    def __init__(self, world: World, scheduler: Scheduler, cloud: Cloud, demand: Demand) -> None:
        self.world, self.scheduler, self.cloud, self.demand = world, scheduler, cloud, demand
        self.leader = world.leader("karpenter")
        self.options = with_flags(Options(), world.base.snapshot.flags, "karpenter/")
        self.offerings = Offerings(world, demand)
        self.table = world.store.table(NodePool)
        # The nodes that are marked for deletion, in that order.
        self.leaving: dict[str, None] = {}
        # These are called when a node has been marked, and with each that is launched.
        self.on_leaving: list[Callable[[], None]] = []
        self.on_launch: list[Callable[[Node], None]] = []
        self._specs: dict[str, NodeClaimSpec] = {}

    def pools(self) -> list[NodePool]:
        """Return those that may launch nodes, the heaviest first."""
        if self.world.config.node_groups == ():
            return []
        usable = (pool for pool in self.table if _is_usable(pool))
        return sorted(usable, key=lambda pool: (-pool.spec.weight, pool.name))

    def pool_of(self, node: Node) -> NodePool | None:
        return self.table.get(node.labels.get(NODE_POOL, ""))

    def members(self, pool: str) -> list[Node]:
        return self.world.store.nodes.derived(_by_pool).get(pool, [])

    def claim_of(self, name: str) -> NodeClaim | None:
        """Return the claim of a node that the snapshot had."""
        return self.world.base.derived(claims_by_node).get(name)

    def spec_of(self, node: Node) -> NodeClaimSpec:
        """A node keeps the settings that its pool had when it was launched."""
        if claim := self.claim_of(node.name):
            return claim.spec
        pool = self.world.base.store.table(NodePool).get(node.labels.get(NODE_POOL, ""))
        return self._specs.get(node.name) or (pool.spec.template.spec if pool else NodeClaimSpec())

    def mark(self, name: str) -> None:
        if name not in self.leaving:
            self.leaving[name] = None
            for listener in self.on_leaving:
                listener()

    def remaining(self, pool: NodePool, without: Collection[str] = ()) -> dict[str, int]:
        """Return what is left of each limit. Nodes that are marked for deletion do not count."""
        limits = amounts(pool.spec.limits)
        used: Counter[str] = Counter()
        for node in self.staying(pool.name) if limits else ():
            if node.name not in without:
                used.update(capacity_of(node) | {NODES: 1})
        return {name: limit - used[name] for name, limit in limits.items()}

    def staying(self, pool: str) -> list[Node]:
        """Return the pool's nodes that are not leaving, and those to come."""
        booting = (each.node for each in self.cloud.upcoming.values() if not each.registered)
        nodes = [node for node in self.members(pool) if node.name not in self.leaving]
        return nodes + [node for node in booting if node.labels.get(NODE_POOL) == pool]

    def group_of(self, node: Node) -> NodeGroup | None:
        """Return the profile's group that has the node. Its sizes hold beside the pool's limits."""
        groups = self.world.config.node_groups or ()
        return next((group for group in groups if group.selector.matches(node.labels)), None)

    def group_sizes(self, without: Collection[str] = ()) -> Counter[str]:
        """Count the nodes that stay or are to come, by the selector of their group."""
        pools = self.table if self.world.config.node_groups else ()
        nodes = (n for pool in pools for n in self.staying(pool.name) if n.name not in without)
        return Counter(str(group.selector) for group in map(self.group_of, nodes) if group)

    def has_room(self, offering: Offering, sizes: Counter[str]) -> bool:
        group = self.group_of(offering.node)
        return group is None or sizes[str(group.selector)] < group.max

    def replica_for(self, pool: NodePool) -> Offering | None:
        """Return the next machine of a pool with `replicas`, if it can get one."""
        zones, sizes = [node.zone for node in self.staying(pool.name)], self.group_sizes()
        live = (o for o in self.offerings.of(pool) if not self.cloud.is_down(o.zone))
        allowed = [o for o in live if self.has_room(o, sizes)]
        if not allowed or self.remaining(pool).get(NODES, 1) < 1:
            return None
        return min(allowed, key=lambda each: zones.count(each.zone))

    def launch(self, offering: Offering, cause: str, elapsed_ms: int = 0) -> str:
        """Ask the cloud for the machine, and return the name that its node will have."""
        world, pool = self.world, offering.pool
        name, spec = self.cloud.nodes.new_name(pool.name), pool.spec.template.spec
        labels = offering.node.labels | {HOSTNAME: name}
        node = offering.node.with_metadata(name=name, labels=labels, finalizers=(FINALIZER,))
        self._specs[name] = spec
        doubt_untried(world, pool)
        world.history.assume(
            "Karpenter launches the cheapest machine type that fits, of those seen in the cluster, "
            "their families' other sizes, and the profile's `machineTypes`"
        )
        like = world.base.derived(Landscape).sample(pool.name).name
        boot_time, starting_ms = self._boot(offering)
        launch = Launch(node, like, cause, spec.startup_taints, starting_ms=starting_ms)
        self.cloud.launch(launch, Span(*(max(0, each - elapsed_ms) for each in boot_time)))
        for listener in self.on_launch:
            listener(node)
        return name

    def _boot(self, offering: Offering) -> Boot:
        if group := self.group_of(offering.node):
            return Boot(group.boot_time)
        seen = self.world.base.derived(boots)
        if not seen:
            self.world.history.assume("With no NodeClaim to go by, a node boots in 90 s")
        return seen.get(offering.pool.name) or seen.get("") or Boot(BOOT_TIME)


def length_ms(duration: str) -> int:
    """Return the length of one of Karpenter's durations, which may be `Never`."""
    length = go_duration_ms(duration)
    return NEVER_MS if length is None else int(length)


def claims_by_node(base: Base) -> dict[str, NodeClaim]:
    claims = base.store.table(NodeClaim)
    return {c.status.node_name: c for c in claims if c.status.node_name in base.store.nodes}


def _by_pool(nodes: Table[Node]) -> dict[str | None, list[Node]]:
    found: dict[str | None, list[Node]] = {}
    for node in nodes:
        found.setdefault(node.labels.get(NODE_POOL), []).append(node)
    return found


def _is_usable(pool: NodePool) -> bool:
    ready = find_condition(pool.status.conditions, "Ready")
    return not (pool.metadata.deletion_timestamp or (ready and ready.status == "False"))
