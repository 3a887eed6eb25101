"""The sizes and the health of node groups, and how one of them gets a new machine.

Upstream: k8s.io/autoscaler/cluster-autoscaler/clusterstate/clusterstate.go.
"""

from collections import Counter
from collections.abc import Iterable

from twin.addons.autoscaler.groups import Group, groups_of
from twin.addons.autoscaler.options import options_of
from twin.addons.cloud import Cloud, Launch
from twin.addons.demand import Demand
from twin.engine.clock import next_tick_ms
from twin.engine.store import Table
from twin.model.node import Node
from twin.scheduler.scheduler import Scheduler
from twin.start.time_zero import LONG_AGO_MS
from twin.world import World


class ClusterState:
    def __init__(self, world: World, scheduler: Scheduler, cloud: Cloud, demand: Demand) -> None:
        self.world, self.scheduler, self.cloud, self.demand = world, scheduler, cloud, demand
        config = world.config
        self.groups = world.base.last_derived(groups_of, config.node_groups, config.addons)
        self.options = options_of(world.base.snapshot.flags)
        self.draws = world.draws("node-groups")
        self.last_scale_up_ms = LONG_AGO_MS

    def group_of(self, node: Node) -> Group | None:
        return next((group for group in self.groups if group.has(node)), None)

    def members(self, group: Group) -> list[Node]:
        """Return its nodes that have a machine, and those to come."""
        cloud, present = self.cloud, self.world.store.nodes.last_derived(_by_group, self.groups)
        coming = (launch.node for launch in cloud.upcoming.values() if not launch.registered)
        nodes = [node for name, node in present[group].items() if name not in cloud.terminated]
        return [*nodes, *filter(group.has, coming)]

    def next_scan_ms(self) -> int:
        period_ms = max(1, self.options.scan_interval_ms)
        return next_tick_ms(self.world.clock.now_ms, period_ms, self.draws.below(period_ms, "scan"))

    def why_unhealthy(self, nodes: Iterable[Node]) -> str:
        """Say if too many of the nodes are not Ready. Upstream: IsClusterHealthy."""
        options, cloud = self.options, self.cloud
        # A node that is starting, or whose machine is gone, is not counted as unready.
        excused = cloud.upcoming.keys() | cloud.terminated
        unready = [not node.ready and node.name not in excused for node in nodes]
        share = options.max_total_unready_percentage / 100
        if sum(unready) > max(options.ok_total_unready_count, share * len(unready)):
            return f"{sum(unready)} of {len(unready)} nodes are not Ready"
        return ""

    def least_crowded(self, group: Group) -> list[Node]:
        """Return the group's samples, those of live zones with the fewest Ready nodes first."""
        members, starting = self.members(group), self.cloud.upcoming
        ready = Counter(node.zone for node in members if node.ready or node.name in starting)
        ailing = {node.zone for node in members} - ready.keys()
        return sorted(
            group.samples,
            key=lambda n: (self.cloud.is_down(n.zone), n.zone in ailing, ready[n.zone]),
        )

    def launch(self, group: Group, like: Node, cause: str) -> bool:
        """Start a copy of the node, unless its zone is down."""
        if self.cloud.is_down(like.zone):
            return False
        if not group.declared:
            self.world.history.assume(
                "A node group's machine boots in 90 s, unless `nodeGroups` says"
            )
        node = self.cloud.nodes.blank_like(like, self.cloud.nodes.new_name(like.name))
        launch = Launch(node, like.name, cause, give_up_ms=self.options.max_node_provision_time_ms)
        self.cloud.launch(launch, group.boot_time)
        return True


def _by_group(nodes: Table[Node], groups: list[Group]) -> dict[Group, dict[str, Node]]:
    return {group: {node.name: node for node in nodes if group.has(node)} for group in groups}
