"""Karpenter launches machines for Pending pods, and for the pods of nodes that are leaving.

Upstream: sigs.k8s.io/karpenter/pkg/controllers/provisioning/provisioner.go,
sigs.k8s.io/karpenter/pkg/controllers/provisioning/batcher.go.
"""

from typing import Final

from twin.addons.cloud import GIVE_UP_MS
from twin.addons.demand import Refusal
from twin.addons.karpenter.fleet import Fleet
from twin.addons.karpenter.planning import Claim, Planner
from twin.controllers.workqueue import WorkQueue
from twin.engine.clock import Timer, next_tick_ms
from twin.engine.limits import check_added_nodes
from twin.engine.spans import SECOND_MS
from twin.model.karpenter import CAPACITY_TYPE, NODE_POOL, NodeClaim, NodePool
from twin.model.meta import INSTANCE_TYPE, ZONE
from twin.model.node import Node
from twin.model.pod import Pod
from twin.run import Doubt
from twin.start.base import Base
from twin.words import listed

# Upstream constant: a pod that waits, or a node that is leaving, triggers another batch this often.
_REQUEUE_MS: Final = 10 * SECOND_MS

_DOWN: Final = Refusal("Karpenter would add a node, but is down", withheld=True)
_POOLS_UNSEEN: Final = Refusal(
    "Karpenter may add a node, but the snapshot has no NodePool",
    remedy="add `kubectl get nodepools,nodeclaims -o json` with --snapshot, or declare "
    "`nodeGroups` in the profile (`[]` if nothing can grow)",
)


class Provisioner:
    def __init__(self, fleet: Fleet, planner: Planner) -> None:
        self._fleet, self._planner, self._world = fleet, planner, fleet.world
        self._queue = WorkQueue(fleet.world, "karpenter", self.reconcile, fleet.leader)
        self._batch: Timer | None = None
        self._batch_began_ms = self._planned_ms = 0
        self._checked_evidence = False
        store = fleet.world.store
        store.pods.watch(self._pod_changed)
        store.nodes.watch(self._node_changed)
        fleet.table.watch(self._reconsider)
        fleet.cloud.faults.on_zone_back.append(self._reconsider)
        fleet.on_leaving.append(self._trigger)
        fleet.cloud.on_launch_end.append(self._trigger)
        self._resume_launches()
        if store.pods.by_node[""]:
            self._trigger()

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if new and new.unschedulable and (old is None or old.unschedulable != new.unschedulable):
            self._trigger()
        elif self._fleet.leaving and new and new.node and not (old and old.node):
            # The pod may have taken the room that was meant for one of a node that is leaving.
            self._requeue()

    def _requeue(self) -> None:
        self._queue.add_at(
            "", next_tick_ms(self._world.clock.now_ms, _REQUEUE_MS, self._planned_ms)
        )

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        if new is None:
            self._trigger()

    def _reconsider(self, *_: object) -> None:
        self._planner.reconsiders = True
        self._trigger()

    def _trigger(self, *_: object) -> None:
        """A batch closes after a quiet second, or at its longest. Upstream: Batcher.Wait."""
        clock, options = self._world.clock, self._fleet.options
        if self._batch and self._batch.armed:
            self._batch.cancel()
        else:
            self._batch_began_ms = clock.now_ms
        left_ms = self._batch_began_ms + options.batch_max_duration_ms - clock.now_ms
        self._batch = clock.after(min(options.batch_idle_duration_ms, left_ms), self._queue.add, "")

    def reconcile(self, _: str) -> None:
        plan, self._planned_ms = self._planner.plan(), self._world.clock.now_ms
        for claim in plan.claims:
            self.launch(claim, "Karpenter launched it for {pods}")
        if plan.claims and plan.refused:
            self._requeue()
        for pool in self._fleet.pools():
            self._keep_replicas(pool)

    def launch(self, claim: Claim, cause: str) -> str:
        self._check_evidence()
        self._fleet.demand.note_launch(claim.pods)
        pods = listed((pod.name for pod in claim.pods), 2)
        return self._fleet.launch(claim.options[0], cause.format(pods=pods))

    def _keep_replicas(self, pool: NodePool) -> None:
        """A pool with `replicas` launches what it lacks, whatever pods there are."""
        fleet = self._fleet
        lacking = pool.spec.replicas - len(fleet.staying(pool.name)) if pool.spec.replicas else 0
        check_added_nodes(lacking, f"the replicas of NodePool {pool.name}")
        for _ in range(lacking):
            if (offering := fleet.replica_for(pool)) is None:
                return
            fleet.launch(offering, f"NodePool {pool.name} has a fixed number of replicas")

    def _resume_launches(self) -> None:
        """A claim that has a machine and no node yet is still booting."""
        fleet, claims = self._fleet, self._world.store.table(NodeClaim)
        for claim in self._world.base.derived(_booting):
            labels = claim.metadata.labels
            pool = fleet.table.get(labels.get(NODE_POOL, ""))
            for offering in fleet.offerings.of(pool) if pool else ():
                own = offering.node.labels
                if all(own.get(k) == labels.get(k) for k in (INSTANCE_TYPE, ZONE, CAPACITY_TYPE)):
                    age_ms = -self._world.base.offsets[claim.metadata.creation_timestamp]
                    fleet.launch(offering, f"NodeClaim {claim.name} was launched before", age_ms)
                    claims.remove(claim.key)
                    break

    def _check_evidence(self) -> None:
        """A pod that the real Karpenter has left Pending shows that it may launch nothing."""
        demand, pods = self._fleet.demand, self._world.store.pods
        if self._checked_evidence or self._planner.reconsiders:
            return
        self._checked_evidence = True
        if not any(map(demand.was_declined, pods.on(""))):
            return
        for claim in self._planner.plan(declined=True).claims:
            for pod in filter(demand.was_declined, claim.pods):
                summary = f"Karpenter has left {pod.key} Pending, though NodePool "
                summary += f"{claim.options[0].pool.name} suits it, so it may launch nothing"
                remedy = "read that pod's events; if no pool can grow, declare `nodeGroups: []`"
                self._world.history.doubt(Doubt("autoscaler", None, summary, remedy))

    def refusals(self) -> dict[str, Refusal]:
        """Return why each pod that is Pending now gets no node from Karpenter."""
        if self._world.config.node_groups == ():
            return {}
        plan = self._planner.plan()
        if not len(self._fleet.table):
            unseen = (
                not self._world.base.saw(NodePool.kind()) and not self._world.config.node_groups
            )
            return dict.fromkeys(plan.refused if unseen else (), _POOLS_UNSEEN)
        helped = [pod.key for claim in plan.claims for pod in claim.pods]
        helped += (key for key, node in plan.placed.items() if node in self._fleet.cloud.upcoming)
        return plan.refused | dict.fromkeys(() if self._fleet.leader.acts else helped, _DOWN)


def _booting(base: Base) -> list[NodeClaim]:
    return [
        claim
        for claim in base.store.table(NodeClaim)
        if not (claim.status.node_name or claim.metadata.deletion_timestamp)
        and base.offsets[claim.metadata.creation_timestamp] > -GIVE_UP_MS
    ]
