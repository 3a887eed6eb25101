"""Where nodes come from and go to: the cloud and its autoscalers, as steps see them.

No upstream file: this only connects the parts.
"""

from collections.abc import Generator
from typing import Any, Final

import simpy

from twin.addons.autoscaler.groups import Group
from twin.addons.autoscaler.options import NAME
from twin.addons.autoscaler.replacing import Replacer
from twin.addons.autoscaler.scale_down import ScaleDown
from twin.addons.autoscaler.scale_up import ScaleUp
from twin.addons.autoscaler.state import ClusterState
from twin.addons.cloud import Cloud
from twin.addons.demand import Demand, most_telling
from twin.addons.karpenter.controller import Karpenter, shows_karpenter
from twin.addons.karpenter.fleet import Fleet
from twin.addons.spot import Spot
from twin.engine.clock import Process
from twin.engine.spans import SECOND_MS
from twin.errors import RefusedError
from twin.events import AUTOSCALER_AT_FAULT
from twin.model.karpenter import FINALIZER
from twin.model.node import Node
from twin.operations.node_faults import NodeFaults
from twin.operations.nodes import NodeOperations
from twin.run import Doubt
from twin.scheduler.scheduler import Scheduler
from twin.world import World

# Our own: a step looks this often whether a drain that it waits for has ended.
_POLL_MS: Final = 10 * SECOND_MS


class Capacity:
    def __init__(
        self, world: World, scheduler: Scheduler, nodes: NodeOperations, faults: NodeFaults
    ) -> None:
        self._world = world
        self._cloud = cloud = Cloud(world, nodes, faults)
        self._demand = Demand(world, cloud)
        parts = world, scheduler, cloud, self._demand
        self._karpenter = None
        if world.base.derived(shows_karpenter) or "karpenter" in world.addons.workloads:
            self._karpenter = Karpenter(Fleet(*parts))
        self._groups = ClusterState(*parts)
        Replacer(self._groups)
        self._scale_ups = [ScaleUp(self._groups, autoscaler) for autoscaler in (NAME, "karpenter")]
        self._scale_down = ScaleDown(self._groups)
        self._consolidated = False
        self._asked_to_drift: set[str] = set()
        self.terminate = cloud.terminate
        self.reclaim = Spot(world, cloud, self._karpenter).reclaim

    def is_terminated(self, name: str) -> bool:
        return name in self._cloud.terminated

    def finalize(self, node: Node) -> bool:
        """Return whether Karpenter's finalizer holds a deleted Node, which it then drains."""
        if self._karpenter is None or FINALIZER not in node.metadata.finalizers:
            return False
        self._karpenter.terminator.begin(node.name, "its Node was deleted")
        return True

    def drift(self, names: list[str]) -> Process:
        """It fails once nothing is under way, and some of the nodes are still there."""
        karpenter, nodes = self._karpenter, self._world.store.nodes
        assert karpenter is not None
        karpenter.disruptor.drift(names, "it has drifted")
        self._asked_to_drift.update(names)
        gone, left = self._world.clock.env.event(), set(names)

        def node_changed(old: Node | None, new: Node | None) -> None:
            if old and new is None and old.name in left:
                left.remove(old.name)
                if not left:
                    gone.succeed()

        nodes.watch(node_changed)
        while left:
            yield gone | self._world.clock.settled()
            if left and not (yield from self._await_steps()):
                raise RefusedError(karpenter.why_staying(sorted(left)), 409)

    def autoscaled(self, names: list[str]) -> tuple[set[str], set[Group]]:
        """Return the NodePools and the groups from which an autoscaler may remove these nodes."""
        karpenter, nodes = self._karpenter, [self._world.store.nodes[name] for name in names]
        pools = {pool.name for n in nodes if karpenter and (pool := karpenter.fleet.pool_of(n))}
        found = {self._groups.group_of(node) for node in nodes}
        return pools, {each for each in found if each and each.autoscaler == NAME and each.max != 0}

    def consolidate(self, pools: set[str], groups: set[Group]) -> Process:
        """It ends once nothing more can be removed, and fails if a node is left half drained."""
        world, karpenter, scale_down = self._world, self._karpenter, self._scale_down
        self._consolidated = True
        scale_down.consolidate(groups)
        if karpenter:
            karpenter.disruptor.consolidate(pools)
        yield world.clock.settled()
        while scale_down.is_busy:
            yield world.clock.pause(_POLL_MS, world.clock.for_step)
            yield world.clock.settled()
        blocked = scale_down.blocked | (karpenter.disruptor.blocked(pools) if karpenter else {})
        for name, why in blocked.items():
            world.history.assume("These nodes are never removed", f"{name} ({why})")
        if (groups and not scale_down.leader.acts) or (
            pools and not world.leader("karpenter").acts
        ):
            raise RefusedError("the autoscaler is down", 503)
        if karpenter and (why := karpenter.why_staying(karpenter.fleet.leaving)):
            raise RefusedError(why, 409)

    def _await_steps(self) -> Generator[simpy.Event, Any, bool]:
        """Wait for the steps that are yet to act, if any, and return whether there were."""
        clock = self._world.clock
        if waits := clock.asleep_until_ms > clock.now_ms:
            yield clock.sleep(clock.asleep_until_ms - clock.now_ms)
        return waits

    def explain(self) -> None:
        """Call this when the run has ended, to record what the autoscalers have left undone."""
        world, karpenter = self._world, self._karpenter
        if any(pod.unschedulable for pod in world.store.pods.on("")):
            self._explain_pending()
        if self._cloud.has_launched and not self._consolidated:
            world.history.assume("No node is removed for being underused; rehearse `consolidation`")
        for name in karpenter.disruptor.drifted if karpenter else ():
            if karpenter and name not in self._asked_to_drift:
                why = karpenter.disruptor.why_staying(world.store.nodes[name])
                world.history.assume("These nodes stay drifted", f"{name} ({why})")

    def _explain_pending(self) -> None:
        world, karpenter = self._world, self._karpenter
        answers = [each.refusals() for each in self._scale_ups]
        answers += [karpenter.provisioner.refusals()] if karpenter else []
        for key in dict.fromkeys(key for each in answers for key in each):
            pod, refusals = world.store.pods[key], [each[key] for each in answers if key in each]
            if pod.node or self._demand.was_pending(pod):
                continue
            why, withheld, remedy = most_telling(refusals)
            if remedy:
                summary = f"has a Pending pod, and {why}"
                world.history.doubt(Doubt("autoscaler", pod.workload, summary, remedy, True))
            else:
                detail = AUTOSCALER_AT_FAULT if withheld else ""
                world.history.inside_pod(pod, "notTriggerScaleUp", detail, why)
