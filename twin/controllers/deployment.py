"""The Deployment controller: moves replicas from old ReplicaSets to the current one.

Upstream: pkg/controller/deployment/deployment_controller.go, pkg/controller/deployment/rolling.go,
pkg/controller/deployment/recreate.go, pkg/controller/deployment/sync.go,
pkg/controller/deployment/util/deployment_util.go.
"""

from itertools import takewhile
from operator import not_

from msgspec.structs import replace

from twin.controllers.podcontrol import PodControl, template_hash
from twin.controllers.rollouts import Rollouts
from twin.controllers.workqueue import WorkQueue
from twin.events import FOUND
from twin.model.meta import REVISION, ObjectMeta
from twin.model.ownership import reference_to
from twin.model.pod import Pod
from twin.model.quantity import scaled
from twin.model.workloads import TEMPLATE_HASH, Deployment, ReplicaSet, ReplicaSetSpec
from twin.start.base import Base
from twin.start.revisions import age_order, same_template, with_hash
from twin.world import World


class DeploymentController:
    def __init__(self, world: World) -> None:
        self._world = world
        self._store = world.store
        self._queue = WorkQueue(world, "deployment", self.reconcile)
        self._pods = PodControl(world, self._queue)
        self._rollouts = Rollouts(world.history)
        # The key of each Deployment that is rolling, by its ref. Only these react to their pods.
        self._rolling: dict[str, str] = {}
        # For each Deployment that was just scaled, its replicas plus maxSurge before that.
        self._rescaled: dict[str, int] = {}
        # A cache of each ReplicaSet's Ready pods, in the order in which they turned Ready.
        self._ready: dict[str, dict[str, Pod]] = {}
        world.store.deployments.watch(self._deployment_changed)
        world.store.replica_sets.watch(self._set_changed)
        for key in world.base.derived(_unsettled):
            self._queue.add(key)
            deployment = world.store.deployments[key]
            if not deployment.spec.paused and self._has_old_pods(deployment):
                self._rollouts.started(deployment.ref, FOUND)

    def _deployment_changed(self, old: Deployment | None, new: Deployment | None) -> None:
        if new is None:
            self._rollouts.finished(old.ref if old else "")
            return
        if old and old.spec.replicas != new.spec.replicas:
            self._rescaled.setdefault(new.key, _max_pods(old))
        if old and not new.spec.paused:
            resumed = old.spec.paused and self._has_old_pods(new)
            if resumed or old.spec.template != new.spec.template:
                self._rollouts.started(new.ref)
        self._queue.add(new.key)

    def _has_old_pods(self, deployment: Deployment) -> bool:
        sets = self._store.replica_sets.owned_by(deployment.ref)
        old = [rs for rs in sets if not same_template(deployment, rs)]
        # Recreate has no current ReplicaSet for as long as the old pods are stopping.
        return any(rs.spec.replicas for rs in old) or 0 < len(old) == len(sets)

    def _set_changed(self, old: ReplicaSet | None, new: ReplicaSet | None) -> None:
        replica_set = new or old
        owner = replica_set and replica_set.metadata.controller
        if replica_set and owner and owner.kind == "Deployment":
            self._queue.add(f"{replica_set.namespace}/{owner.name}")

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old and (ready := self._ready.get(old.owner)) is not None:
            if new and new.ready and not new.terminating:
                ready[new.key] = new
            else:
                ready.pop(old.key, None)
        if old and old.workload in self._rolling:
            if new is None or old.ready != new.ready or old.active != new.active or new.terminal:
                self._queue.add(self._rolling[old.workload])

    def reconcile(self, key: str) -> None:
        """Upstream: syncDeployment."""
        deployment = self._store.deployments.get(key)
        if deployment is None or deployment.metadata.deletion_timestamp:
            return
        spec = deployment.spec
        sets = sorted(self._store.replica_sets.owned_by(deployment.ref), key=age_order)
        self._rolling[deployment.ref] = key
        self._store.pods.watch(self._pod_changed, "ReplicaSet")
        if key in self._rescaled or spec.paused:
            allowed_before = self._rescaled.pop(key, _max_pods(deployment))
            if self._rescale(deployment, sets, allowed_before) or spec.paused:
                return
        current = next((rs for rs in reversed(sets) if same_template(deployment, rs)), None)
        old = [rs for rs in sets if rs is not current]
        if spec.strategy.type == "Recreate" and self._stop_all(old):
            return
        if current is None:
            self._create_set(deployment, sets)
        elif any(rs.spec.replicas for rs in old):
            self._roll(deployment, current, old)
        elif not self._scale(current, spec.replicas) and self._complete(deployment, current, old):
            del self._rolling[deployment.ref]
            self._rollouts.finished(deployment.ref)

    def _roll(self, deployment: Deployment, current: ReplicaSet, old: list[ReplicaSet]) -> None:
        """Upstream: reconcileNewReplicaSet, reconcileOldReplicaSets."""
        replicas = deployment.spec.replicas
        surge, unavailable = rollout_limits(deployment)
        total = sum(rs.spec.replicas for rs in (current, *old))
        may_add = max(0, replicas + surge - total)
        if self._scale(current, min(replicas, current.spec.replicas + may_add)):
            return
        available = {rs.name: self._available(deployment, rs) for rs in (current, *old)}
        min_available = replicas - unavailable
        may_remove = total - min_available - (current.spec.replicas - available[current.name])
        if may_remove <= 0:
            return
        # Unavailable replicas go first, then available ones for as long as enough remain.
        surplus = max(0, sum(available.values()) - min_available)
        for rs in old:
            unhealthy = min(may_remove, rs.spec.replicas - available[rs.name])
            healthy = min(surplus, rs.spec.replicas - unhealthy)
            may_remove, surplus = may_remove - unhealthy, surplus - healthy
            self._scale(rs, rs.spec.replicas - unhealthy - healthy)

    def _rescale(self, deployment: Deployment, sets: list[ReplicaSet], allowed_before: int) -> bool:
        """Share a new replica count among the active ReplicaSets, by size. Upstream: scale."""
        replicas = deployment.spec.replicas
        used = [rs for rs in sets if rs.spec.replicas] or sets[-1:]
        if len(used) < 2:
            return bool(used) and self._scale(used[0], replicas)
        newest, allowed = used[-1], _max_pods(deployment)
        # A ReplicaSet that was sized for another replica count is never saturated.
        # Upstream: IsSaturated.
        up_to_date = allowed_before == allowed and same_template(deployment, newest)
        if up_to_date and newest.spec.replicas == replicas == self._available(deployment, newest):
            sizes = [0] * (len(used) - 1) + [replicas]
        else:
            sizes = _shares([rs.spec.replicas for rs in used], allowed_before, allowed)
        changed = [self._scale(rs, size) for rs, size in zip(used, sizes, strict=True)]
        return any(changed)

    def _stop_all(self, old: list[ReplicaSet]) -> bool:
        """Scale the ReplicaSets to 0, and return whether any of their pods may still run."""
        # Upstream: rolloutRecreate, oldPodsRunning.
        scaled_down = [self._scale(rs, 0) for rs in old]
        pods = (pod for rs in old for pod in self._store.pods.owned_by(rs.ref))
        return any(scaled_down) or not all(pod.terminal for pod in pods)

    def _complete(self, deployment: Deployment, current: ReplicaSet, old: list[ReplicaSet]) -> bool:
        """Upstream: DeploymentComplete."""
        pods = (pod for rs in old for pod in self._store.pods.owned_by(rs.ref))
        all_available = self._available(deployment, current) == deployment.spec.replicas
        return all_available and not any(pod.active for pod in pods)

    def _available(self, deployment: Deployment, replica_set: ReplicaSet) -> int:
        key, seconds = deployment.key, deployment.spec.min_ready_seconds
        if (ready := self._ready.get(replica_set.ref)) is None:
            pods = self._store.pods.owned_by(replica_set.ref)
            pods.sort(key=lambda pod: pod.ready_since_ms)
            ready = self._ready[replica_set.ref] = {p.key: p for p in pods if p.ready and p.active}
        newest_first = (self._pods.available(key, pod, seconds) for pod in reversed(ready.values()))
        too_new = len([*takewhile(not_, newest_first)])
        return min(len(ready) - too_new, replica_set.spec.replicas)

    def _scale(self, replica_set: ReplicaSet, replicas: int) -> bool:
        changed = replica_set.spec.replicas != replicas
        if changed:
            spec = replace(replica_set.spec, replicas=replicas)
            workload = self._world.base.ownership.workload_of_controller(
                replica_set.ref, replica_set.metadata
            )
            self._world.api.put(replace(replica_set, spec=spec), workload)
        return changed

    def _create_set(self, deployment: Deployment, sets: list[ReplicaSet]) -> None:
        """Upstream: getNewReplicaSet."""
        spec = deployment.spec
        suffix = template_hash(spec.template)
        labels = spec.selector.match_labels | {TEMPLATE_HASH: suffix}
        revision = age_order(sets[-1])[0] + 1 if sets else 1
        meta = ObjectMeta(
            f"{deployment.name}-{suffix}",
            deployment.namespace,
            labels=spec.template.metadata.labels | {TEMPLATE_HASH: suffix},
            annotations={REVISION: str(revision)},
            owner_references=reference_to(deployment.ref),
        )
        selector = replace(spec.selector, match_labels=labels)
        own = ReplicaSetSpec(with_hash(spec.template, suffix), selector, 0, spec.min_ready_seconds)
        self._world.api.put(ReplicaSet(meta, spec=own), deployment.ref)


def rollout_limits(deployment: Deployment) -> tuple[int, int]:
    """Return maxSurge and maxUnavailable, in pods. Upstream: ResolveFenceposts."""
    spec = deployment.spec
    if spec.strategy.type == "Recreate":
        return 0, spec.replicas
    limits = spec.strategy.rolling_update
    surge, unavailable = (
        scaled("25%" if limit is None else limit, spec.replicas, round_up=round_up)
        for limit, round_up in ((limits.max_surge, True), (limits.max_unavailable, False))
    )
    return surge, min(unavailable if surge or unavailable else 1, spec.replicas)


def _max_pods(deployment: Deployment) -> int:
    replicas = deployment.spec.replicas
    return replicas and replicas + rollout_limits(deployment)[0]


def _shares(sizes: list[int], allowed_before: int, allowed: int) -> list[int]:
    """Scale the sizes, given oldest first, in proportion; the largest takes the remainder."""
    # Upstream: GetReplicaSetProportion.
    left = allowed - sum(sizes)
    growing = left > 0
    # Among equals, the newer set grows first and the older shrinks first.
    order = sorted(range(len(sizes)), key=lambda i: (-sizes[i], -i if growing else i))
    shares = list(sizes)
    for i in order:
        if left:
            step = int(sizes[i] * allowed / (allowed_before or sum(sizes)) + 0.5) - sizes[i]
            step = min(step, left) if growing else max(step, left)
            shares[i], left = sizes[i] + step, left - step
    shares[order[0]] = max(0, shares[order[0]] + left)
    return shares


def _unsettled(base: Base) -> list[str]:
    def settled(deployment: Deployment) -> bool:
        used = [rs for rs in base.store.replica_sets.owned_by(deployment.ref) if rs.spec.replicas]
        sizes = [rs.spec.replicas for rs in used]
        return sizes == [deployment.spec.replicas] and same_template(deployment, used[0])

    return [deployment.key for deployment in base.store.deployments if not settled(deployment)]
