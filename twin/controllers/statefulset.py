"""The StatefulSet controller: at most one pod for each ordinal.

Upstream: pkg/controller/statefulset/stateful_set_control.go,
pkg/controller/statefulset/stateful_set_utils.go,
pkg/controller/statefulset/stateful_pod_control.go.
"""

from functools import partial

from msgspec.structs import replace

from twin.apiserver.admission.limits import check_claim_quotas
from twin.controllers.podcontrol import PodControl, template_hash
from twin.controllers.rollouts import Rollouts
from twin.controllers.workqueue import WorkQueue
from twin.engine import features
from twin.model.meta import ObjectMeta
from twin.model.pod import Pod
from twin.model.podspec import ClaimSource, PodSpec, PodTemplateSpec, Volume
from twin.model.quantity import scaled
from twin.model.storage import PersistentVolumeClaim
from twin.model.workloads import REVISION_HASH, StatefulSet
from twin.refs import key_of
from twin.start.base import Base
from twin.start.revisions import POD_INDEX, POD_NAME, ordinal_of, template_from_pod
from twin.world import World


class StatefulSetController:
    def __init__(self, world: World) -> None:
        self._world = world
        self._store = world.store
        self._queue = WorkQueue(world, "statefulset", self.reconcile)
        self._pods = PodControl(world, self._queue)
        self._rollouts = Rollouts(world.history)
        # For each set, the templates seen in this run, by revision.
        self._revisions: dict[str, dict[str, PodTemplateSpec]] = {}
        world.store.stateful_sets.watch(self._set_changed)
        world.store.pods.watch(self._pod_changed, "StatefulSet")
        self._queue.add_all(world.base.derived(_unsettled))

    def _set_changed(self, old: StatefulSet | None, new: StatefulSet | None) -> None:
        if old and new and old.spec.template != new.spec.template:
            revisions = self._revisions.setdefault(new.key, {})
            if old.spec.template not in revisions.values():
                revisions[self._update_revision(old)] = old.spec.template
            if new.spec.update_strategy.type != "OnDelete":
                self._rollouts.started(new.ref)
        if new:
            self._queue.add(new.key)
        elif old:
            self._rollouts.finished(old.ref)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if pod := new or old:
            if not (old and new) or old.ready != new.ready or old.active != new.active:
                self._queue.add(key_of(pod.owner))

    def reconcile(self, key: str) -> None:
        """Upstream: updateStatefulSet, processReplica, processCondemned."""
        stateful = self._store.stateful_sets.get(key)
        if stateful is None or stateful.metadata.deletion_timestamp or self._pods.busy(key):
            return
        stateful = self._with_revisions(stateful)
        spec = stateful.spec
        pods = {ordinal_of(pod): pod for pod in self._store.pods.owned_by(stateful.ref)}
        wanted = range(spec.ordinals.start, spec.ordinals.start + spec.replicas)
        available = {
            ordinal
            for ordinal, pod in pods.items()
            if self._pods.available(key, pod, spec.min_ready_seconds)
        }
        ordered = spec.pod_management_policy == "OrderedReady"
        lacking = [ordinal for ordinal in wanted if ordinal not in available]
        # Under OrderedReady, the first ordinal that is not available holds up all later ones.
        due = lacking[:1] if ordered else lacking
        ended = [pods[i] for i in due if i in pods and pods[i].terminal]
        self._pods.delete(key, [pod for pod in ended if not pod.terminating], "it had ended")
        makers = [partial(self._make, stateful, ordinal) for ordinal in due if ordinal not in pods]
        self._pods.create(key, stateful.ref, makers)
        if ordered and lacking:
            return
        condemned = sorted((ordinal for ordinal in pods if ordinal not in wanted), reverse=True)
        leaving = [pods[ordinal] for ordinal in (condemned[:1] if ordered else condemned)]
        broken = [ordinal for ordinal in condemned if ordinal not in available]
        if ordered and len(broken) > 1 and broken[0] == condemned[0]:
            # A pod that is not available may go only if every pod below it is.
            return
        cause = f"StatefulSet {stateful.name} scaled down"
        self._pods.delete(key, [pod for pod in leaving if not pod.terminating], cause)
        if not (ordered and condemned) and spec.update_strategy.type != "OnDelete":
            self._roll(stateful, pods, wanted, available)

    def _roll(
        self, stateful: StatefulSet, pods: dict[int, Pod], wanted: range, available: set[int]
    ) -> None:
        """Upstream: updateStatefulSet, completeRollingUpdate."""
        limits, status = stateful.spec.update_strategy.rolling_update, stateful.status
        rolled = list(reversed(wanted[limits.partition :]))
        outdated = [
            ordinal
            for ordinal in rolled
            if ordinal in pods
            and pods[ordinal].labels.get(REVISION_HASH, "") != status.update_revision
            and status.update_revision
        ]
        unavailable = [ordinal for ordinal in rolled if ordinal not in available]
        if not outdated and not unavailable:
            self._rollouts.finished(stateful.ref)
            if not limits.partition and status.current_revision != status.update_revision:
                done = replace(status, current_revision=status.update_revision)
                self._store.stateful_sets.put(replace(stateful, status=done))
            return
        next_up = self._next_up(stateful, pods, wanted, outdated, available)
        to_delete = [pods[ordinal] for ordinal in next_up if not pods[ordinal].terminating]
        self._pods.delete(stateful.key, to_delete, f"StatefulSet {stateful.name} rolled out")

    def _next_up(
        self,
        stateful: StatefulSet,
        pods: dict[int, Pod],
        wanted: range,
        outdated: list[int],
        available: set[int],
    ) -> list[int]:
        """Return those of the outdated ordinals, highest first, that may be replaced now."""
        base, spec = self._world.base, stateful.spec
        if base.version < features.PARALLEL_WAITS_MIN_READY:
            # Ready is enough here. An OrderedReady set has already waited for all to be available.
            available = {i for i, pod in pods.items() if pod.ready and not pod.terminating}
        unavailable = [ordinal for ordinal in wanted if ordinal not in available]
        if not base.enabled(features.MAX_UNAVAILABLE_STATEFUL_SET):
            # Replace the highest outdated ordinal, once every pod above it is available.
            return [i for i in outdated[:1] if all(other <= i for other in unavailable)]
        # Upstream: updateStatefulSetAfterInvariantEstablished.
        limit = spec.update_strategy.rolling_update.max_unavailable or 1
        allowed = max(0, max(1, scaled(limit, len(wanted), round_up=False)) - len(unavailable))
        staying = [ordinal for ordinal in outdated if not pods[ordinal].terminating]
        if base.version < features.PARALLEL_REPLACES_BROKEN_PODS:
            return staying[:allowed]
        broken = [ordinal for ordinal in staying if ordinal not in available]
        return broken + [ordinal for ordinal in staying if ordinal in available][:allowed]

    def _update_revision(self, stateful: StatefulSet) -> str:
        pods = self._store.pods.owned_by(stateful.ref)
        labels = (pod.labels.get(REVISION_HASH, "") for pod in pods)
        return stateful.status.update_revision or next(labels, "")

    def _with_revisions(self, stateful: StatefulSet) -> StatefulSet:
        """Update the revisions in the status, if the template changed during the run."""
        # Upstream: getStatefulSetRevisions.
        revisions = self._revisions.get(stateful.key)
        if revisions is None:
            return stateful
        template = stateful.spec.template
        known = (revision for revision, seen in revisions.items() if seen == template)
        update = next(known, f"{stateful.name}-{template_hash(template)}")
        revisions[update] = template
        current = stateful.status.current_revision or next(iter(revisions))
        status = replace(stateful.status, current_revision=current, update_revision=update)
        if stateful.status != status:
            stateful = replace(stateful, status=status)
            self._store.stateful_sets.put(stateful)
        return stateful

    def _make(self, stateful: StatefulSet, ordinal: int) -> Pod:
        """Upstream: newVersionedStatefulSetPod."""
        spec, status = stateful.spec, stateful.status
        name = f"{stateful.name}-{ordinal}"
        revision, source = self._update_revision(stateful), spec.template
        if ordinal < spec.ordinals.start + spec.update_strategy.rolling_update.partition:
            revision = status.current_revision
            known = self._revisions.get(stateful.key, {})
            source = known.get(revision) or self._template_at(stateful, revision)
        own = {POD_NAME: name, POD_INDEX: str(ordinal), REVISION_HASH: revision}
        claims = tuple(
            Volume(claim.metadata.name, ClaimSource(f"{claim.metadata.name}-{name}"))
            for claim in spec.volume_claim_templates
        )

        def finish(labels: dict[str, str], pod: PodSpec) -> tuple[dict[str, str], PodSpec]:
            others = [v for v in pod.volumes if all(v.name != claim.name for claim in claims)]
            return labels | own, replace(pod, volumes=(*claims, *others))

        self._create_claims(stateful, name)
        return self._pods.make(stateful.ref, stateful.ref, source, name, finish)

    def _template_at(self, stateful: StatefulSet, revision: str) -> PodTemplateSpec:
        """Snapshots have no ControllerRevisions, so an old template is taken from its pods."""
        if revision != stateful.status.update_revision:
            for pod in self._world.base.pods_of(stateful.ref):
                if pod.labels.get(REVISION_HASH, "") == revision:
                    return template_from_pod(pod)
        return stateful.spec.template

    def _create_claims(self, stateful: StatefulSet, pod_name: str) -> None:
        """Upstream: createPersistentVolumeClaims."""
        base = self._world.base
        for template in stateful.spec.volume_claim_templates:
            meta = ObjectMeta(f"{template.metadata.name}-{pod_name}", stateful.namespace)
            claim = PersistentVolumeClaim(meta, spec=template.spec)
            # A pod in the snapshot had its claim, whether or not that was collected.
            existed = f"{stateful.namespace}/{pod_name}" in base.store.pods
            unseen = existed and claim.key not in base.store.claims
            if claim.key not in self._store.claims and not unseen:
                check_claim_quotas(claim, self._store)
                self._world.api.put(claim, stateful.ref)


def _unsettled(base: Base) -> list[str]:
    def settled(stateful: StatefulSet) -> bool:
        pods = base.store.pods.owned_by(stateful.ref)
        revision = stateful.status.update_revision
        return len(pods) == stateful.spec.replicas and all(
            pod.active and revision in ("", pod.labels.get(REVISION_HASH)) for pod in pods
        )

    return [stateful.key for stateful in base.store.stateful_sets if not settled(stateful)]
