"""Writes objects to the twin's API server, as kubectl's apply, patch, scale and delete do."""

from collections.abc import Iterable
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from twin.apiserver.admission import webhooks
from twin.apiserver.admission.questions import Request
from twin.drivers.inputs.snapshot.fields import dig
from twin.drivers.inputs.snapshot.hosts import ports_of
from twin.drivers.inputs.snapshot.mentions import mentions_of
from twin.drivers.inputs.snapshot.routes import route_ref
from twin.drivers.simulated.pool_changes import doubt_if_unseen, doubt_node_class, doubt_settings
from twin.ending.to_snapshot import pod_object
from twin.errors import RefusedError
from twin.model import workloads as w
from twin.model.argo import Rollout
from twin.model.meta import RESTARTED_AT, Object, plural_of
from twin.model.node import Node
from twin.model.ownership import BUILT_IN
from twin.model.pod import Pod
from twin.model.podspec import PodObject
from twin.model.snapshot import KINDS
from twin.model.storage import PersistentVolumeClaim
from twin.refs import group_of
from twin.run import Doubt
from twin.simulation import Simulation
from twin.start.argo_rollouts import with_referenced_template
from twin.start.base import Base
from twin.words import listed

if TYPE_CHECKING:
    from twin.drivers.inputs.manifests.manifest import Manifest


class Objects:
    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._world = world = simulation.world
        self._api, self._store, self._salt = world.api, world.store, world.base.snapshot.salt
        self._policies = world.api.admission.policies
        self._applied: list[Manifest] = []

    def apply(self, manifests: "Iterable[Manifest]", cause: str) -> None:
        """Apply every manifest that the API server accepts, and then raise the first refusal."""
        from twin.drivers.inputs.manifests.answering import with_answers
        from twin.drivers.inputs.manifests.merging import applied
        from twin.drivers.inputs.manifests.wiring import with_wiring

        refusals = []
        manifests = with_answers(list(manifests), self._world.base.snapshot, self._applied)
        manifests = with_wiring(manifests, self._store.services)
        self._applied += manifests
        # Classes, quotas and claims go first, so that the order within a file does not matter.
        order = {kind: i for i, kind in enumerate(KINDS)}
        for manifest in sorted(manifests, key=lambda m: order.get(m.kind, -1)):
            current = self._find(manifest)
            self._policies.answers.update(manifest.answers)
            if not current and doubt_if_unseen(self._world, manifest, creates=manifest.complete):
                continue
            try:
                new = applied(self._as_object(current) if current else None, manifest, self._salt)
                if new is None:
                    self._admit_unmodelled(manifest)
                    self._policies.note_written(manifest.kind, manifest.name)
                    if manifest.route:
                        self._world.wiring.put_route(_route_ref(manifest), manifest.route)
                    else:
                        self._doubt_unmodelled(manifest)
                    if manifest.custom:
                        configuration = self._simulation.kubelets.configuration
                        name = f"{manifest.kind}/{manifest.name}"
                        configuration.note_custom_resource(manifest.namespace, name)
                else:
                    self.write(current, new, cause)
                    borrows = isinstance(new, Rollout) and new.spec.workload_ref
                    if (named := manifest.mentions) is not None and not borrows:
                        self._world.wiring.put_mentions(new.ref, named, whole=manifest.complete)
            except RefusedError as error:
                where = "" if str(error).startswith(manifest.file) else f"{manifest.source}: "
                refusals.append(error.reworded(f"{where}{error}"))
        if refusals:
            raise refusals[0]

    def _find(self, manifest: "Manifest") -> Object | Pod | None:
        if manifest.kind == PodObject.kind():
            return self._store.pods.get(f"{manifest.namespace}/{manifest.name}")
        return self._store.find(f"{manifest.namespace}/{manifest.kind}/{manifest.name}")

    def patch(self, current: Object | Pod, patch: dict[str, Any], cause: str) -> None:
        from twin.drivers.inputs.manifests.merging import patched

        new = patched(self._as_object(current), patch, self._salt)
        # A template has fingerprints, but an object's own private fields have none.
        fields = {*(patch.get("metadata") or ()), *(patch.get("spec") or ())}
        self.write(current, new, cause, frozenset(fields - {"template", "jobTemplate"}))
        named = mentions_of(patch, new.kind(), new.namespace, ports_of(self._store.services))
        self._world.wiring.put_mentions(new.ref, named, whole=False)

    def scale(self, current: Object | Pod, replicas: int) -> None:
        if not isinstance(current, w.Deployment | w.StatefulSet | w.ReplicaSet):
            raise RefusedError("only Deployments, StatefulSets and ReplicaSets have a scale", 404)
        new = replace(current, spec=replace(current.spec, replicas=replicas))
        self._api.check_write("UPDATE", current, "scale")
        self._policies.check_write("UPDATE", new, current, "scale")
        if new != current:
            self._store.tables[new.kind()].put(new)

    def restart(self, current: Object | Pod) -> None:
        if not isinstance(current, w.Deployment | w.StatefulSet | w.DaemonSet):
            raise RefusedError("only Deployments, StatefulSets and DaemonSets can restart", 400)
        if isinstance(current, Rollout):
            now = self._world.base.time_zero + timedelta(milliseconds=self._world.clock.now_ms)
            self.write(current, replace(current, spec=replace(current.spec, restart_at=now)), "")
            return
        if isinstance(current, w.Deployment) and current.spec.paused:
            raise RefusedError("can't restart paused deployment (run rollout resume first)", 400)
        world, template = self._world, current.spec.template
        stamp = {RESTARTED_AT: f"{world.base.time_zero.isoformat()}+{world.clock.now_ms}ms"}
        metadata = replace(template.metadata, annotations=template.metadata.annotations | stamp)
        spec = replace(current.spec, template=replace(template, metadata=metadata))
        self.write(current, replace(current, spec=spec), "")

    def write(
        self,
        current: Object | Pod | None,
        new: Object,
        cause: str,
        patched: frozenset[str] = frozenset(),
    ) -> None:
        self._api.check_reachable()
        if isinstance(new, PodObject):
            if isinstance(current, Pod):
                self._update_pod(current, new, cause)
            else:
                self.create_pod(new, cause)
            return
        if isinstance(new, Rollout):
            new = self._with_template(current, new)
        operation = "UPDATE" if current else "CREATE"
        self._api.check_write(operation, new)
        old = self._as_object(current) if current else None
        self._policies.check_write(operation, new, old, patched=patched)
        self._policies.note_written(new.kind(), new.name)
        doubt_settings(self._world, old, new)
        if isinstance(new, Node):
            self._api.update_node(new, cause)
        elif new != current:
            self._store.tables[new.kind()].put(new)

    def _with_template(self, current: Object | Pod | None, new: Rollout) -> Rollout:
        """A Rollout with a `workloadRef` has no template of its own to change."""
        if not (ref := new.spec.workload_ref):
            return new
        had = current.spec.template if isinstance(current, Rollout) else None
        if not new.spec.template.spec.containers:
            new = replace(new, spec=replace(new.spec, template=had or new.spec.template))
        elif new.spec.template != had:
            source = f"{ref.kind}/{ref.name}"
            raise RefusedError(f"Rollout/{new.name} has the template of {source}; change that", 400)
        return with_referenced_template(new, self._store)

    def create_pod(self, manifest: PodObject, cause: str) -> None:
        pod = self._api.admit(manifest)
        self._api.check_creation(pod)
        if pod.workload == f"{pod.namespace}/Pod/{pod.name}":
            self._world.want(pod.workload, 1)
        self._api.create_pod(pod, cause)

    def delete(self, current: Object | Pod, cause: str, *, force: bool = False) -> None:
        item = self._as_object(current)
        self._api.check_write("DELETE", item)
        self._policies.check_write("DELETE", None, item)
        if isinstance(current, Pod):
            self._api.delete_pod(current, cause=cause, force=force)
            return
        self._policies.note_written(current.kind(), current.name)
        if isinstance(current, Node):
            if not self._simulation.capacity.finalize(current):
                self._api.delete_node(current.name, cause)
        elif isinstance(current, PersistentVolumeClaim) and self._is_in_use(current):
            summary = f"claim {current.key} is deleted while in use, which is not modelled"
            remedy = "delete or scale down its pods in an earlier step"
            self._world.history.doubt(Doubt("claim-in-use", None, summary, remedy))
        else:
            self._store.tables[current.kind()].remove(current.key)

    def delete_all(self, manifests: "Iterable[Manifest]", cause: str) -> None:
        """Delete the objects that exist, and then raise if any did not."""
        found = []
        for manifest in manifests:
            if manifest.modelled or manifest.placeholder:
                current = self._find(manifest)
                if current or not doubt_if_unseen(self._world, manifest, creates=False):
                    found.append((manifest, current))
            else:
                doubt_node_class(self._world, manifest, deleted=True)
                self._policies.note_written(manifest.kind, manifest.name)
                if manifest.routing:
                    self._world.wiring.put_route(_route_ref(manifest), None)
        for _, current in found:
            if current:
                self.delete(current, cause)
        if missing := [f"{m.kind}/{m.name}" for m, current in found if current is None]:
            raise RefusedError(f"not found: {listed(missing)}", 404)

    def _is_in_use(self, claim: PersistentVolumeClaim) -> bool:
        store = self._store
        pods = (
            p
            for t in store.templates.in_namespace(claim.namespace)
            for p in store.pods.made_from(t)
        )
        return any(pod.occupies and claim.key in pod.template.claims(pod.name) for pod in pods)

    def _update_pod(self, current: Pod, new: PodObject, cause: str) -> None:
        self._policies.check_write("UPDATE", new, self._as_object(current))
        self._api.update_pod(current, new.metadata.labels, new.spec, cause)
        updated = replace(
            self._store.pods[current.key], annotations=new.metadata.annotations or None
        )
        self._store.pods.put(updated)
        if current.occupies:
            # A new image restarts its container in place.
            for old, container in zip(
                current.template.spec.containers, new.spec.containers, strict=True
            ):
                if old.image != container.image:
                    self._simulation.kubelets.kill(updated, container.name, 0)

    def _as_object(self, current: Object | Pod) -> Object:
        return pod_object(self._world, current) if isinstance(current, Pod) else current

    def _admit_unmodelled(self, manifest: "Manifest") -> None:
        """The snapshot does not show whether the object exists, so both operations are tried."""
        body, namespace = manifest.body, manifest.namespace
        version = str(body.get("apiVersion", ""))
        plural = plural_of(manifest.kind.partition(".")[0])
        labels = dig(body, "metadata", "labels")
        labels = labels if isinstance(labels, dict) else {}
        ref = f"{namespace}/{manifest.kind}/{manifest.name}"
        self._api.check_reachable()
        for operation in ("CREATE", "UPDATE"):
            call = webhooks.Attributes(operation, plural, namespace, labels, group_of(version))
            self._api.admission.webhooks.call(call)
            place = (version, plural, namespace, manifest.name)
            self._policies.check_unmodelled(Request(operation, *place, labels, ref, None), body)

    def _doubt_unmodelled(self, manifest: "Manifest") -> None:
        """Record a doubt if the object may own pods: what its operator would do is unknown."""
        owners = self._world.base.derived(_owner_kinds) - BUILT_IN
        if manifest.makes_pods or manifest.kind.partition(".")[0] in owners:
            summary = f"{manifest.kind}/{manifest.name} changes, and its operator is not modelled"
            remedy = "rehearse the Deployments or StatefulSets that it would write instead"
            self._world.history.doubt(Doubt("unmodelled-change", None, summary, remedy))
        elif not doubt_node_class(self._world, manifest):
            self._world.history.assume("Objects of these kinds change no pod", manifest.kind)


def _route_ref(manifest: "Manifest") -> str:
    return route_ref(manifest.kind, manifest.namespace, manifest.name)


def _owner_kinds(base: Base) -> frozenset[str]:
    metas = [item.metadata for item in base.snapshot]
    metas += [item.metadata for item in base.snapshot.custom_resources]
    owners = (owner for meta in metas for owner in meta.owner_references)
    return frozenset({owner.kind for owner in owners if owner.controller} | set(base.owners))
