"""A provider's pool upgrade: nodes are drained a few at a time, then replaced or rebooted.

No upstream file: providers such as GKE, EKS and AKS do this, each in its own way.
"""

from collections import Counter, defaultdict
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

import simpy

from twin.engine.clock import Process
from twin.engine.spans import SECOND_MS
from twin.errors import RefusedError
from twin.model.node import NO_LOAD_BALANCER, Node
from twin.operations.node_faults import NodeFaults
from twin.operations.nodes import READY_POLL_MS, NodeOperations
from twin.operations.provider_drain import ProviderDrain
from twin.operations.stranding import Stranding
from twin.world import World

_CAUSE = "the pool is being upgraded"
# Assumed: a provider stops a machine in this time, in which its kubelet reports its disks free.
_STOPPING_MS = 10 * SECOND_MS


@dataclass(frozen=True)
class UpgradeRules:
    max_surge: int
    max_unavailable: int
    drain_timeout_ms: int | None
    force_on_timeout: bool
    replace: bool
    down_for_ms: int
    respect_do_not_disrupt: bool = False
    surge_in_each_zone: bool = False
    cordon_first: bool = False
    pause_ms: int = 0
    any_zone: bool = False


class Upgrade:
    def __init__(
        self,
        world: World,
        nodes: NodeOperations,
        faults: NodeFaults,
        stranding: Stranding,
        rules: UpgradeRules,
    ) -> None:
        self._world, self._clock = world, world.clock
        self._nodes, self._faults, self._rules = nodes, faults, rules
        self._stranding = stranding
        self._waiting: list[Node] = []
        # The new nodes that booted before the first drain.
        self._surge_nodes: list[Node] = []
        # New nodes that are up and have yet to take an old one's place, by zone.
        self._spare: Counter[str] = Counter()
        self._error: RefusedError | None = None

    def run(self, pool: list[Node]) -> Process:
        """Upgrade the nodes in this order. After a failure, no further node is begun."""
        rules, env = self._rules, self._clock.env
        names = [node.name for node in pool]
        self._waiting = list(pool)
        self._surge_nodes = yield from self._boot_like(*self._surged_up_front())
        self._spare.update(node.zone for node in self._surge_nodes)
        for name in filter(self._exists, names if rules.cordon_first else ()):
            self._nodes.cordon(name, _CAUSE)
        workers = range(min(len(names), rules.max_surge + rules.max_unavailable))
        yield env.all_of([env.process(self._worker(n < rules.max_surge)) for n in workers])
        if self._error:
            raise self._error
        # An upgrade in place keeps its old nodes, so the surge nodes are removed again.
        for node in () if rules.replace else self._surge_nodes:
            yield from self._remove(node.name)

    def _surged_up_front(self) -> list[Node]:
        """Return the nodes of which a copy boots before the first drain."""
        rules = self._rules
        if not rules.replace:
            return (_zone_by_zone(self._waiting) if rules.any_zone else self._waiting)[
                : rules.max_surge
            ]
        one_in_each_zone = {node.zone: node for node in self._waiting}
        return list(one_in_each_zone.values()) if rules.surge_in_each_zone else []

    def _worker(self, surge: bool) -> Process:
        """Upgrade one node after another. With `surge`, its replacement boots before the drain."""
        while self._waiting and not self._error:
            node = self._waiting.pop(0)
            if not self._exists(node.name):
                continue
            try:
                yield from self._replace(node, surge) if self._rules.replace else self._reboot(node)
            except RefusedError as error:
                self._error = self._error or error.reworded(f"node {node.name}: {error}")

    def _replace(self, node: Node, surge: bool) -> Process:
        covered = self._spare[node.zone] > 0
        self._spare[node.zone] -= covered
        spares = (yield from self._boot_like(node)) if surge and not covered else []
        if self._rules.any_zone and not self._rules.surge_in_each_zone:
            self._doubt_zone(node, spares, "surge in each zone (surgeInEachZone)")
        yield from self._remove(node.name)
        if not (surge or covered):
            yield from self._boot_like(node)

    def _remove(self, name: str) -> Process:
        """Providers take a node out of their load balancers before they drain it for good."""
        if node := self._world.store.nodes.get(name):
            leaving = node.with_metadata(labels=node.labels | {NO_LOAD_BALANCER: "true"})
            self._nodes.update(leaving, _CAUSE)
            yield from self._drain(name)
            self._nodes.retire(name, _CAUSE)

    def _boot_like(self, *models: Node) -> Generator[simpy.Event, Any, list[Node]]:
        """Boot a copy of each of these nodes, and return the copies once they are Ready."""
        if models:
            yield self._clock.sleep(self._rules.down_for_ms)
            self._world.api.check_reachable()
        nodes = [self._world.store.nodes[self._nodes.add(each, cause=_CAUSE)] for each in models]
        for node in nodes:
            yield from self._nodes.until_ready(node.name)
        return nodes

    def _doubt_zone(self, node: Node, spares: list[Node], how_to_cover: str) -> None:
        remedy = (
            f"{how_to_cover}, keep room on a second node of that zone, or use a pool for each zone"
        )
        like = self._nodes.blank_like(node, node.name)
        self._stranding.doubt(like, [spare.name for spare in spares], remedy)

    def _reboot(self, node: Node) -> Process:
        surged = {spare.zone for spare in self._surge_nodes}
        # Where the twin put no surge node, the run itself shows what is stranded.
        if (
            self._rules.any_zone
            and node.zone in surged
            and self._stranding.other_zones(node) - surged
        ):
            self._doubt_zone(node, self._surge_nodes, "raise maxSurge to the number of zones")
        yield from self._drain(node.name)
        self._faults.crash(node.name, _CAUSE)
        yield self._clock.sleep(self._rules.down_for_ms)
        if node.zone in self._faults.down_zones:
            raise RefusedError(f"its machine does not start, as zone {node.zone} is down", 503)
        self._faults.recover(node.name, _CAUSE)
        yield self._clock.sleep(READY_POLL_MS)
        yield from self._nodes.until_ready(node.name)
        # A node that was cordoned before the upgrade stays so.
        if self._exists(node.name) and not node.spec.unschedulable:
            self._nodes.cordon(node.name, _CAUSE, unschedulable=False)

    def _exists(self, name: str) -> bool:
        """A node that something else has removed meanwhile needs no upgrade."""
        return name in self._world.store.nodes

    def _drain(self, name: str) -> Process:
        rules = self._rules
        self._nodes.cordon(name, _CAUSE)
        # An upgrade that boots no machine may as well be a script around kubectl.
        by_provider = rules.replace or rules.max_surge > 0
        drain = ProviderDrain(
            self._world,
            name,
            rules.drain_timeout_ms,
            until_empty=by_provider,
            respect_do_not_disrupt=rules.respect_do_not_disrupt,
        )
        error = yield drain.done
        if error and not rules.force_on_timeout:
            raise error
        if error:
            pods = [p for p in self._world.store.pods.on(name) if p.owner_kind != "DaemonSet"]
            cause = f"the drain of {name} timed out, and was forced"
            for pod in pods:
                self._world.api.delete_pod(pod, cause=cause, reason="DrainForced")
            # Assumed: the provider waits out the longest grace period, and one second more.
            graces_s = (pod.template.spec.termination_grace_period_seconds for pod in pods)
            yield self._clock.sleep((max(graces_s, default=0) + 1) * SECOND_MS)
        stopping_ms = _STOPPING_MS if by_provider and self._nodes.holds_disks(name) else 0
        if wait_ms := max(rules.pause_ms, stopping_ms):
            yield self._clock.sleep(wait_ms)


def _zone_by_zone(nodes: list[Node]) -> list[Node]:
    """Return the first node of each zone, then the second of each, and so on."""
    turns: defaultdict[str, Iterator[int]] = defaultdict(count)
    return sorted(nodes, key=lambda node: next(turns[node.zone]))
