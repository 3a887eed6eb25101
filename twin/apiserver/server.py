"""The API server: writes are admitted and stored here, and those to pods and nodes recorded.

Upstream: pkg/registry/core/pod/strategy.go, pkg/registry/core/pod/storage/storage.go,
pkg/registry/core/pod/storage/eviction.go, pkg/apis/core/validation/validation.go.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Final

from msgspec.structs import replace

from twin.apiserver.admission.chain import Admission
from twin.apiserver.admission.updates import check_pod_update
from twin.apiserver.admission.webhooks import Attributes, WebhookError
from twin.apiserver.disruption_budgets import Budgets
from twin.apiserver.eviction import check_eviction
from twin.engine.clock import Clock
from twin.engine.config import Config, Settings
from twin.engine.history import History
from twin.engine.limits import check_added_nodes
from twin.engine.spans import SECOND_MS
from twin.engine.store import Store
from twin.errors import RefusedError
from twin.events import DELETED, Reason, unschedulable_reason
from twin.model.meta import Object
from twin.model.node import Node
from twin.model.node_changes import node_changes
from twin.model.pod import BY_EVICTION, FAILED, TERMINAL, Pod
from twin.model.podspec import Named, PodObject, PodSpec
from twin.model.template import Template
from twin.refs import group_of, kind_of
from twin.start.base import Base

UNREACHABLE_API: Final = "the API server cannot be reached"
# Assumed: kubelets and cloud controllers repeat a refused write about this often.
_RETRY_MS: Final = 10 * SECOND_MS


class ApiServer:
    def __init__(
        self,
        base: Base,
        store: Store,
        config: Config,
        settings: Settings,
        clock: Clock,
        history: History,
    ) -> None:
        self._base, self._config, self._clock, self._history = base, config, clock, history
        self._store, self._pods = store, store.pods
        self.admission = Admission(base, store, settings, history)
        self._webhooks = self.admission.webhooks
        self.budgets = Budgets(store, base)
        # This differs from `World.control_plane_up`: it stays true during a leader election.
        self.up = True
        self._created: defaultdict[str, int] = defaultdict(int)
        # The keys of the pods that the run has created, by workload.
        self.new_pods: defaultdict[str, dict[str, None]] = defaultdict(dict)

    def new_pod(self, name: str, template: Template, owner: str, workload: str) -> Pod:
        """Return a pod that `create_pod` can store."""
        number, now_ms = self._created[workload], self._clock.now_ms
        key, uid = f"{template.namespace}/{name}", f"{now_ms:x}-{number}-{name}"
        draw_key, kind = f"{workload}#{number}", kind_of(owner)
        return Pod(key, name, uid, template, owner, workload, draw_key, now_ms, owner_kind=kind)

    def admit(self, manifest: PodObject) -> Pod:
        """Return the pod that a manifest would become."""
        meta, spec = manifest.metadata, manifest.spec
        ownership = self._base.ownership
        template = self.admission.mutate(meta.namespace, meta.labels, spec)
        owner, workload = ownership.owner_of(meta), ownership.workload_of(meta)
        pod = self.new_pod(meta.name, template, owner, workload)
        gates = tuple(gate.name for gate in spec.scheduling_gates)
        return replace(pod, node=spec.node_name, gates=gates, annotations=meta.annotations or None)

    def check_creation(self, pod: Pod, at_ms: int | None = None) -> None:
        """Upstream: ValidatePodCreate."""
        if pod.key in self._pods:
            raise RefusedError(f'pods "{pod.name}" already exists', 409)
        if pod.gates and pod.node:
            message = "spec.nodeName: cannot be set until all schedulingGates have been cleared"
            raise RefusedError(message, 422)
        self.admission.validate(pod.template, pod.workload, at_ms or self._clock.now_ms)

    def create_pod(self, pod: Pod, cause: str = "") -> None:
        self.check_creation(pod)
        for rule in self._config.gate_rules:
            if not pod.node and rule.gate not in pod.gates and rule.covers(pod.template):
                pod = replace(pod, gates=(*pod.gates, rule.gate))
        self._created[pod.workload] += 1
        self.new_pods[pod.workload][pod.key] = None
        self._history.pod(pod, "created", "gated" if pod.gates else "", cause)
        self._pods.put(pod)

    def spec_of(self, pod: Pod) -> PodSpec:
        """Return the pod's whole spec, with its node and gates."""
        gates = tuple(map(Named, pod.gates))
        return replace(pod.template.spec, node_name=pod.node, scheduling_gates=gates)

    def update_pod(self, pod: Pod, labels: dict[str, str], spec: PodSpec, cause: str = "") -> None:
        check_pod_update(self.spec_of(pod), spec)
        request = Attributes("UPDATE", PodObject.plural, pod.namespace, labels, "", pod.labels)
        self._webhooks.call(request, pod.workload)
        shared = replace(spec, node_name="", scheduling_gates=())
        template = pod.template
        if (labels, shared) != (template.labels, template.spec):
            template = self._store.templates.intern(pod.namespace, labels, shared)
        gates = tuple(gate.name for gate in spec.scheduling_gates)
        if pod.gates and not gates:
            self._history.pod(pod, "ungated", cause=cause)
        self._pods.put(replace(pod, template=template, gates=gates))

    def release_gate(self, pod: Pod, gate: str | None = None, cause: str = "") -> None:
        """Remove one gate, or all."""
        left = tuple(Named(name) for name in pod.gates if gate not in (None, name))
        self.update_pod(pod, pod.labels, replace(self.spec_of(pod), scheduling_gates=left), cause)

    def bind(self, pod: Pod, node: str) -> None:
        """Upstream: setPodNodeAndMetadata."""
        pod = self._pods[pod.key]
        if pod.gates or pod.node or pod.deleted_ms is not None:
            raise RefusedError(f"pod {pod.name} is gated, bound or being deleted", 409)
        self._webhooks.call_on_pod("CREATE", pod.template, pod.workload, "binding")
        bound = replace(pod, node=node, nominated_node="", unschedulable="")
        self._history.pod(bound, "scheduled")
        self._pods.put(bound)

    def mark_unschedulable(self, pod: Pod, message: str, cause: str = "") -> None:
        pod = self._pods[pod.key]
        if message != pod.unschedulable:
            reason = unschedulable_reason(message)
            self._history.pod(pod, "unschedulable", message, cause, reason=reason)
            self._pods.put(replace(pod, unschedulable=message))

    def nominate(self, pod: Pod, node: str) -> None:
        self._pods.put(replace(self._pods[pod.key], nominated_node=node))

    def update_status(self, old: Pod, new: Pod, cause: str = "") -> None:
        """Store a pod's new status, and record what differs."""
        history = self._history
        if old.serving != new.serving:
            history.pod(new, "serving" if new.serving else "notServing", "", cause, "inferred")
        if old.ready != new.ready:
            new = replace(new, ready_since_ms=self._clock.now_ms)
            history.pod(new, "ready" if new.ready else "unready", "", cause)
        if new.phase not in TERMINAL:
            self._pods.put_status(new)
            return
        if old.phase != new.phase:
            history.pod(new, "failed" if new.phase == FAILED else "succeeded", new.reason, cause)
        self._pods.put(new)

    def delete_pod(
        self,
        pod: Pod,
        disruption: str = "",
        cause: str = "",
        reason: Reason = "",
        *,
        force: bool = False,
    ) -> None:
        """Delete a pod. Unless forced, the object stays until its kubelet has stopped it."""
        current = self._pods.get(pod.key)
        if current and current.uid == pod.uid:
            self._webhooks.call_on_pod("DELETE", current.template, current.workload)
            self._delete(current, disruption, cause, reason, force=force)

    def _delete(
        self, current: Pod, disruption: str, cause: str, reason: Reason, *, force: bool
    ) -> None:
        """Upstream: CheckGracefulDelete."""
        if current.mirror and current.node in self._store.nodes:
            # Deleting a mirror pod does nothing, since the kubelet recreates it at once.
            return
        if current.deleted_ms is None:
            current = replace(
                current,
                deleted_ms=self._clock.now_ms,
                grace_ms=current.template.spec.termination_grace_period_seconds * 1000,
                disruption=disruption or current.disruption,
            )
            detail = current.disruption or DELETED
            self._history.pod(current, "terminating", detail, cause, reason=reason)
            self._pods.put(current)
            force = force or not current.occupies
        if force:
            self.remove_pod(current, cause)

    def remove_pod(self, pod: Pod, cause: str = "") -> None:
        """Delete the object at once."""
        pod = self._pods[pod.key]
        if pod.serving:
            self._history.inside_pod(pod, "notServing", cause=cause)
        self._history.pod(pod, "deleted", cause=cause)
        self._pods.remove(pod.key)

    def evict(self, pod: Pod, cause: str = "", reason: Reason = "") -> None:
        """Delete gracefully, unless a budget or a webhook refuses."""
        # Upstream: EvictionREST.Create.
        pod = self._pods[pod.key]
        self.check_reachable()
        self._webhooks.call_on_pod("CREATE", pod.template, pod.workload, "eviction")
        check_eviction(pod, self._store, self.budgets, self._history)
        # The deletion that follows is internal, so webhooks on DELETE do not see it.
        self._delete(pod, BY_EVICTION, cause, reason, force=False)

    def update_node(self, node: Node, cause: str = "") -> None:
        old = self._store.nodes.get(node.name)
        if old == node:
            return
        if old is None:
            check_added_nodes(len(self._store.nodes) + 1 - len(self._base.store.nodes), node.name)
            self._history.node(node.name, "created", cause=cause)
        else:
            for event, detail in node_changes(old, node):
                self._history.node(node.name, event, detail, cause)
        self._store.nodes.put(node)

    def delete_node(self, name: str, cause: str = "", detail: str = "") -> None:
        self._history.node(name, "deleted", detail, cause)
        self._store.nodes.remove(name)

    def check_reachable(self) -> None:
        if not self.up:
            raise RefusedError(UNREACHABLE_API, 503)

    def check_write(
        self, operation: str, item: Object, subresource: str = "", workload: str | None = None
    ) -> None:
        """Raise if a client's write to this object would not get through."""
        self.check_reachable()
        group, old = group_of(item.served_at), self._store.find(item.ref)
        labels = item.metadata.labels
        old_labels = old.metadata.labels if old else None
        request = Attributes(operation, item.plural, item.namespace, labels, group, old_labels)
        self._webhooks.call(request.to(subresource), workload)

    def put(self, item: Object, workload: str | None = None, subresource: str = "") -> None:
        """A controller creates or updates an object, for the sake of `workload`."""
        table = self._store.tables[item.kind()]
        self.check_write("UPDATE" if item.key in table else "CREATE", item, subresource, workload)
        table.put(item)

    def remove(self, item: Object) -> None:
        self.check_write("DELETE", item)
        self._store.tables[item.kind()].remove(item.key)

    def keep_trying(self, write: Callable[[], object]) -> None:
        """Write for a client that has no work queue, and again while a webhook is down."""
        try:
            write()
        except WebhookError as error:
            self._clock.retry(_RETRY_MS, error.lifted, self.keep_trying, write)
