"""Moves a Rollout's replicas and Services from its stable ReplicaSet to a new one.

An update that is under way in the snapshot may be paused or aborted, and so stays where it is.

Upstream: github.com/argoproj/argo-rollouts/rollout/canary.go,
github.com/argoproj/argo-rollouts/rollout/bluegreen.go,
github.com/argoproj/argo-rollouts/rollout/service.go.
"""

from dataclasses import dataclass
from functools import partial
from math import ceil

from msgspec.structs import replace

from twin.addons.argo.doubts import review_loss, review_reference, review_update
from twin.addons.argo.restarts import Restarts
from twin.addons.argo.stages import Stage, keeps_stable_whole, limits, stages
from twin.controllers.podcontrol import PodControl, template_hash
from twin.controllers.rollouts import Rollouts
from twin.controllers.workqueue import WorkQueue
from twin.model.argo import ROLLOUT_HASH, Rollout
from twin.model.meta import REVISION, ObjectMeta, OwnerReference
from twin.model.ownership import is_rollout
from twin.model.pod import Pod
from twin.model.podspec import PodTemplateSpec
from twin.model.policy import Service
from twin.model.workloads import Deployment, ReplicaSet, ReplicaSetSpec
from twin.refs import group_of
from twin.start.argo_rollouts import with_referenced_template
from twin.start.revisions import age_order, with_hash, without_hash
from twin.world import World


@dataclass
class _Update:
    # The key of the ReplicaSet that was stable when it began. Empty for a first revision.
    stable: str
    stage: int = 0
    # When the stage ends. None until its sizes are reached.
    due_ms: int | None = None
    refusal: str = ""


class RolloutController:
    def __init__(self, world: World) -> None:
        self._world, self._store = world, world.store
        self._queue = WorkQueue(world, "rollout", self.reconcile)
        self._pods = PodControl(world, self._queue)
        self._restarts = Restarts(world, self._queue, self._pods)
        self._events = Rollouts(world.history)
        kind = f"{Rollout.kind()}.{group_of(Rollout.served_at)}"
        self._operator = world.leader(
            next((each.name for each in world.addons.catalog if kind in each.owners), "")
        )
        self._updates: dict[str, _Update] = {}
        # The key of each Rollout that is updating or restarting, by its ref.
        self._busy: dict[str, str] = {}
        # For each Rollout that was just scaled, its replicas before that.
        self._rescaled: dict[str, int] = {}
        # The Rollouts that an edit, of them or of their Services, may have made invalid.
        self._edited: set[str] = set()
        self._watching = False
        world.store.rollouts.watch(self._rollout_changed)
        for rollout in world.store.rollouts:
            self._watch()
            if not self._owned(rollout) and rollout.spec.replicas:
                self._rollout_changed(None, rollout)
            elif len(used := self._in_use(rollout)) > 1:
                world.history.assume("These Rollouts stay at their step until changed", rollout.ref)
            elif sum(each.spec.replicas for each in used) != rollout.spec.replicas:
                self._queue.add(rollout.key)

    def _watch(self) -> None:
        """Most clusters have no Rollout, and pay for none."""
        if not self._watching:
            self._watching = True
            self._store.replica_sets.watch(self._set_changed)
            self._store.deployments.watch(self._deployment_changed)
            self._store.services.watch(self._service_changed)
            self._store.pods.watch(self._pod_changed)

    def _rollout_changed(self, old: Rollout | None, new: Rollout | None) -> None:
        self._watch()
        if new is None:
            assert old is not None
            self._updates.pop(old.key, None)
            self._events.finished(old.ref)
            return
        if old and old.spec.replicas != new.spec.replicas:
            self._rescaled.setdefault(new.key, old.spec.replicas)
        if old and old.spec != new.spec:
            self._edited.add(new.key)
        if old and old.spec.restart_at != new.spec.restart_at:
            if self._restarts.begin(new, self._owned(new)):
                self._begin(new)
        changed = old is None or old.spec.template != new.spec.template
        resumed = old and old.spec.paused and not new.spec.paused
        moved = old and old.spec.workload_ref != new.spec.workload_ref
        if changed or moved or (resumed and new.key not in self._updates):
            self._begin_update(new, announce=old is not None)
        elif resumed:
            self._begin(new)
        self._queue.add(new.key)

    def _begin_update(self, rollout: Rollout, *, announce: bool) -> None:
        stable = self._stable(rollout)
        self._updates[rollout.key] = _Update(stable.key if stable else "")
        self._busy[rollout.ref] = rollout.key
        review_update(self._world, rollout)
        if announce and not rollout.spec.paused:
            self._begin(rollout)

    def _begin(self, rollout: Rollout) -> None:
        self._busy[rollout.ref] = rollout.key
        self._events.started(rollout.ref)

    def _set_changed(self, old: ReplicaSet | None, new: ReplicaSet | None) -> None:
        replica_set = new or old
        if replica_set and (owner := replica_set.metadata.controller) and is_rollout(owner):
            self._queue.add(f"{replica_set.namespace}/{owner.name}")

    def _deployment_changed(self, old: Deployment | None, new: Deployment | None) -> None:
        if new is None:
            return
        for rollout in self._store.rollouts.in_namespace(new.namespace):
            if new.key == rollout.template_from:
                self._queue.add(rollout.key)
            else:
                review_reference(self._world, rollout, old, new)

    def _service_changed(self, old: Service | None, new: Service | None) -> None:
        service = new or old
        assert service is not None
        for rollout in self._store.rollouts.in_namespace(service.namespace):
            if service.name in rollout.spec.strategy.services:
                self._edited.add(rollout.key)
                self._queue.add(rollout.key)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        lost = not (new and new.serving and new.active)
        if old and lost and old.serving and old.active and ROLLOUT_HASH in old.labels:
            rollout = self._store.find(old.workload)
            # Without a router, a canary's stable pods are meant to give way to the new ones.
            if isinstance(rollout, Rollout):
                if rollout.key not in self._updates or keeps_stable_whole(rollout.spec):
                    review_loss(self._world, rollout, old, self._in_use(rollout))
        if old and old.workload in self._busy:
            if new is None or (old.ready, old.active) != (new.ready, new.active):
                self._queue.add(self._busy[old.workload])

    def reconcile(self, key: str) -> None:
        rollout, store = self._store.rollouts.get(key), self._store
        if rollout is None or rollout.metadata.deletion_timestamp:
            return
        if source := store.deployments.get(rollout.template_from):
            wiring = self._world.wiring
            wiring.put_mentions(rollout.ref, wiring.mentions.get(source.ref, {}), whole=True)
            if (resolved := with_referenced_template(rollout, store)) != rollout:
                store.rollouts.put(resolved)
                return
        if not self._operator.acts:
            self._operator.note_wait(rollout.ref, "update or scale its pods")
            self._operator.when_acting(partial(self._queue.add, key))
            return
        before = self._rescaled.pop(key, rollout.spec.replicas)
        if key in self._edited and key not in self._updates and self._refusal(rollout):
            self._begin_update(rollout, announce=True)
        self._edited.discard(key)
        update = self._updates.get(key)
        # A Service that was applied afresh has lost its hash, and gets it back.
        if (update is None or update.stable) and (stable := self._stable(rollout)):
            for name in rollout.spec.strategy.services:
                self._point(rollout, name, stable, if_unset=True)
        if update is None or rollout.spec.paused:
            self._hold(rollout, before)
        elif self._advance(rollout, update):
            del self._updates[key]
        restarted = self._restarts.advance(rollout, self._owned(rollout))
        if restarted and (key not in self._updates or rollout.spec.paused):
            self._busy.pop(rollout.ref, None)
            self._events.finished(rollout.ref)

    def _hold(self, rollout: Rollout, before: int) -> None:
        """Follow `replicas`, and keep the ReplicaSets in proportion."""
        replicas, used = rollout.spec.replicas, self._in_use(rollout)
        if len(used) > 1:
            for each in used if replicas != before else ():
                self._scale(rollout, each, ceil(each.spec.replicas * replicas / max(1, before)))
        elif only := used[0] if used else self._current(rollout):
            self._scale(rollout, only, replicas)
        elif replicas and not rollout.spec.paused:
            self._begin_update(rollout, announce=False)
            self._queue.add(rollout.key)

    def _advance(self, rollout: Rollout, update: _Update) -> bool:
        """Go as far through the stages as the pods allow. Return whether the update is over."""
        if self._is_invalid(rollout, update):
            return False
        if (new := self._current(rollout)) is None:
            self._create_set(rollout)
            return False
        now_ms = self._world.clock.now_ms
        stable_service, new_service = rollout.spec.strategy.services
        if self._available(rollout, new):
            self._point(rollout, new_service, new)
        at_once = update.stable == new.key or update.stable not in self._store.replica_sets
        for stage in stages(rollout.spec, at_once=at_once)[update.stage :]:
            if not self._resize(rollout, new, update.stable, stage):
                return False
            if update.due_ms is None:
                update.due_ms = now_ms + stage.wait_ms
            if update.due_ms > now_ms:
                self._queue.add_at(rollout.key, update.due_ms)
                return False
            if stage.promotes:
                self._point(rollout, stable_service, new)
            update.stage, update.due_ms = update.stage + 1, None
        return True

    def _resize(self, rollout: Rollout, new: ReplicaSet, stable: str, stage: Stage) -> bool:
        """Scale towards the stage within maxSurge and maxUnavailable. Return if it is reached."""
        spec, sets = rollout.spec, self._owned(rollout)
        goals = {stable: stage.stable} | {new.key: stage.new}
        surge, unavailable = limits(spec)
        room = spec.replicas + surge - sum(each.spec.replicas for each in sets)
        available = {each.key: self._available(rollout, each) for each in sets}
        reached = available[new.key] >= stage.new
        if stable in available and stable != new.key:
            # Stable pods count as available, so that an outage of theirs holds up no update.
            available[stable] = self._store.replica_sets[stable].spec.replicas
        spare = sum(available.values()) - (spec.replicas - unavailable)
        free = keeps_stable_whole(spec)
        for each in sorted(sets, key=lambda each: each.key in goals):
            size, goal = each.spec.replicas, goals.get(each.key, 0)
            if free:
                size = goal
            elif size < goal:
                size += (added := max(0, min(room, goal - size)))
                room -= added
            elif size > goal:
                size = max(goal, available[each.key])
                size -= (removed := max(0, min(spare, size - goal)))
                spare -= removed
            reached &= not self._scale(rollout, each, size) and size == goal
        return reached

    def _is_invalid(self, rollout: Rollout, update: _Update) -> bool:
        """The controller does nothing for a Rollout that lacks a template or fitting Services."""
        refusal = self._refusal(rollout)
        if refusal and refusal != update.refusal:
            cause = f"Argo Rollouts finds the Rollout invalid: {refusal}"
            self._world.history.workload(rollout.ref, "createRefused", cause)
        update.refusal = refusal
        return bool(refusal)

    def _refusal(self, rollout: Rollout) -> str:
        template = rollout.spec.template
        if not template.spec.containers:
            return "it has no pod template"
        for name in filter(None, rollout.spec.strategy.services):
            service = self._store.services.get(f"{rollout.namespace}/{name}")
            if service is None and self._world.base.saw(Service.kind()):
                return f'it names the Service "{name}", which does not exist'
            for key, value in service.spec.selector.items() if service else ():
                if key != ROLLOUT_HASH and template.metadata.labels.get(key) != value:
                    return f'its pods lack the label {key}={value} of the Service "{name}"'
        return ""

    def _owned(self, rollout: Rollout) -> list[ReplicaSet]:
        return sorted(self._store.replica_sets.owned_by(rollout.ref), key=age_order)

    def _in_use(self, rollout: Rollout) -> list[ReplicaSet]:
        return [each for each in self._owned(rollout) if each.spec.replicas]

    def _current(self, rollout: Rollout) -> ReplicaSet | None:
        wanted = _identity(rollout.spec.template)
        alike = (each for each in self._owned(rollout) if _identity(each.spec.template) == wanted)
        return max(alike, key=lambda each: each.spec.replicas, default=None)

    def _stable(self, rollout: Rollout) -> ReplicaSet | None:
        """Return the set that the stable Service selects, or else the oldest that has replicas."""
        name, used = rollout.spec.strategy.services[0], self._in_use(rollout)
        service = self._store.services.get(f"{rollout.namespace}/{name}")
        selected = service.spec.selector.get(ROLLOUT_HASH) if service else None
        return min(used, key=lambda each: _hash_of(each) != selected, default=None)

    def _available(self, rollout: Rollout, replica_set: ReplicaSet) -> int:
        seconds, pods = rollout.spec.min_ready_seconds, self._store.pods.owned_by(replica_set.ref)
        count = sum(self._pods.available(rollout.key, pod, seconds) for pod in pods)
        return min(count, replica_set.spec.replicas)

    def _point(
        self, rollout: Rollout, name: str, target: ReplicaSet, *, if_unset: bool = False
    ) -> None:
        """Make the Service select only the pods of this ReplicaSet."""
        if (service := self._store.services.get(f"{rollout.namespace}/{name}")) is None:
            return
        selector, wanted = service.spec.selector, _hash_of(target)
        if if_unset and (ROLLOUT_HASH in selector or not self._available(rollout, target)):
            return
        if wanted and selector.get(ROLLOUT_HASH) != wanted:
            spec = replace(service.spec, selector=selector | {ROLLOUT_HASH: wanted})
            self._world.api.put(replace(service, spec=spec), rollout.ref)

    def _scale(self, rollout: Rollout, replica_set: ReplicaSet, replicas: int) -> bool:
        if changed := replica_set.spec.replicas != replicas:
            spec = replace(replica_set.spec, replicas=replicas)
            self._world.api.put(replace(replica_set, spec=spec), rollout.ref)
        return changed

    def _create_set(self, rollout: Rollout) -> None:
        spec, template = rollout.spec, hashed_template(rollout)
        suffix = template.metadata.labels[ROLLOUT_HASH]
        revision = max((age_order(each)[0] for each in self._owned(rollout)), default=0) + 1
        meta = ObjectMeta(
            f"{rollout.name}-{suffix}",
            rollout.namespace,
            labels=template.metadata.labels,
            annotations={REVISION: str(revision)},
            owner_references=(
                OwnerReference(rollout.kind(), rollout.name, rollout.served_at, controller=True),
            ),
        )
        labels = spec.selector.match_labels | {ROLLOUT_HASH: suffix}
        selector = replace(spec.selector, match_labels=labels)
        own = ReplicaSetSpec(template, selector, 0, spec.min_ready_seconds)
        self._world.api.put(ReplicaSet(meta, spec=own), rollout.ref)


def hashed_template(rollout: Rollout) -> PodTemplateSpec:
    """Return the template of the ReplicaSet that the controller would create."""
    # The label is hashed too, or a Deployment of this name and template would claim the same name.
    template = with_hash(rollout.spec.template, "", ROLLOUT_HASH)
    return with_hash(template, template_hash(template), ROLLOUT_HASH)


def _identity(template: PodTemplateSpec) -> tuple[object, ...]:
    metadata = without_hash(template, ROLLOUT_HASH).metadata
    return template.spec, metadata.labels, metadata.annotations


def _hash_of(replica_set: ReplicaSet) -> str:
    return replica_set.spec.template.metadata.labels.get(ROLLOUT_HASH, "")
