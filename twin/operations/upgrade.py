"""A provider's pool upgrade: nodes are drained a few at a time, then replaced or rebooted.

No upstream file: providers such as GKE and EKS do this, each in its own way.
"""

from collections import Counter
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, TypeAlias

import simpy

from twin.engine.spans import SECOND_MS
from twin.errors import RefusedError
from twin.model.node import NO_LOAD_BALANCER, Node
from twin.operations.drain import STALL_MS, Drain
from twin.operations.node_faults import NodeFaults
from twin.operations.nodes import NodeOperations
from twin.world import World

Process: TypeAlias = Generator[simpy.Event, Any, None]

_CAUSE = "the pool is being upgraded"
# Assumed: the provider checks this often whether a rebooted node is Ready.
_POLL_MS = 5 * SECOND_MS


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


class Upgrade:
    def __init__(
        self, world: World, nodes: NodeOperations, faults: NodeFaults, rules: UpgradeRules
    ) -> None:
        self._world, self._clock = world, world.clock
        self._nodes, self._faults, self._rules = nodes, faults, rules
        self._waiting: list[Node] = []
        # New nodes that are up and have yet to take an old one's place, by zone.
        self._spare: Counter[str] = Counter()
        self._error: RefusedError | None = None

    def run(self, names: list[str]) -> Process:
        """Upgrade the nodes in this order. After a failure, no further node is begun."""
        rules, env = self._rules, self._clock.env
        self._waiting = [self._world.store.nodes[name] for name in names]
        up_front = self._waiting[: rules.max_surge] if not rules.replace else []
        if rules.replace and rules.surge_in_each_zone:
            up_front = list({node.zone: node for node in self._waiting}.values())
        surge_nodes = []
        if up_front:
            yield self._clock.sleep(rules.down_for_ms)
            surge_nodes = [self._nodes.add(node, cause=_CAUSE) for node in up_front]
            self._spare.update(node.zone for node in up_front)
        if rules.cordon_first:
            for name in names:
                self._nodes.cordon(name, _CAUSE)
        workers = [True] * rules.max_surge + [False] * rules.max_unavailable
        yield env.all_of([env.process(self._worker(surge)) for surge in workers[: len(names)]])
        if self._error:
            raise self._error
        # An upgrade in place keeps its old nodes, so the surge nodes are removed again.
        for name in () if rules.replace else surge_nodes:
            yield from self._remove(name)

    def _worker(self, surge: bool) -> Process:
        """Upgrade one node after another. With `surge`, its replacement boots before the drain."""
        while self._waiting and not self._error:
            node = self._waiting.pop(0)
            try:
                yield from self._replace(node, surge) if self._rules.replace else self._reboot(node)
            except RefusedError as error:
                self._error = self._error or error.reworded(f"node {node.name}: {error}")

    def _replace(self, node: Node, surge: bool) -> Process:
        covered = self._spare[node.zone] > 0
        self._spare[node.zone] -= covered
        if surge and not covered:
            yield from self._boot_like(node)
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

    def _boot_like(self, node: Node) -> Process:
        yield self._clock.sleep(self._rules.down_for_ms)
        self._world.api.check_reachable()
        self._nodes.add(node, cause=_CAUSE)

    def _reboot(self, node: Node) -> Process:
        yield from self._drain(node.name)
        self._faults.crash(node.name, _CAUSE)
        yield self._clock.sleep(self._rules.down_for_ms)
        self._faults.recover(node.name, _CAUSE)
        for _ in range(STALL_MS // _POLL_MS):
            yield self._clock.sleep(_POLL_MS)
            current = self._world.store.nodes.get(node.name)
            if self._world.api.up and (current is None or current.ready):
                break
        # A node that was cordoned before the upgrade stays so.
        if not node.spec.unschedulable:
            self._nodes.cordon(node.name, _CAUSE, unschedulable=False)

    def _drain(self, name: str) -> Process:
        rules = self._rules
        self._nodes.cordon(name, _CAUSE)
        drain = Drain(
            self._world,
            name,
            rules.drain_timeout_ms,
            force=True,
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
        if rules.pause_ms:
            yield self._clock.sleep(rules.pause_ms)
