"""Replaces an operator's pods if it is known to act like a built-in controller, else doubts.

No upstream file: operators are not part of Kubernetes.
"""

from functools import partial

from msgspec.structs import replace

from twin.apiserver.providers import Provider
from twin.controllers.podcontrol import PodControl
from twin.controllers.workqueue import WorkQueue
from twin.model.meta import OwnerReference
from twin.model.node import Node
from twin.model.ownership import BUILT_IN, GUARD
from twin.model.pod import Pod
from twin.refs import group_of, kind_of
from twin.run import Doubt
from twin.start.base import Base
from twin.world import World


class OperatorController:
    def __init__(self, world: World) -> None:
        self._world = world
        self._queue = WorkQueue(world, "operator", self.reconcile)
        self._pods = PodControl(world, self._queue)
        self._operated = world.base.derived(_operated)
        self._operators = {ref: self._operator(owner) for ref, (owner, _) in self._operated.items()}
        self._unwanted: set[str] = set()
        if self._operated:
            world.store.pods.watch(self._pod_changed)
            world.store.nodes.watch(self._node_changed)

    def _operator(self, owner: OwnerReference) -> Provider:
        """An entry that lists the owner's kind is the operator, or else `needs` it."""
        kinds = {owner.kind, f"{owner.kind}.{group_of(owner.api_version)}"}
        entries = (each for each in self._world.addons.catalog if kinds & each.owners.keys())
        names = (each.name if each.provides == "operator" else each.needs for each in entries)
        return self._world.leader(next(filter(None, names), ""))

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old is None or old.workload not in self._operated:
            return
        if new and new.active and (new.serving or not old.serving):
            return
        owner, _ = self._operated[old.workload]
        acts_like = self._acts_like(owner)
        history = self._world.history
        if acts_like:
            if owner.kind != GUARD:
                unseen = (
                    "" if self._operators[old.workload].workloads else "; its operator stays up"
                )
                history.assume(f"Each {owner.kind} acts like a {acts_like}{unseen}")
            elif old.active and (node := self._world.store.nodes.get(old.node)):
                self._want_guard(old, wanted=not node.spec.unschedulable)
            self._queue.add(old.workload)
        elif old.active:
            kind = owner.kind
            summary = f"lost {old.name}, and the twin does not know how a {kind} replaces pods"
            remedy = f"add `owners: {{{kind}: Deployment}}` (or StatefulSet) to the profile"
            history.doubt(Doubt("unmodelled-owner", old.workload, summary, remedy, excuses=True))

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        if old and new and _takes_guards(new) and not _takes_guards(old):
            for pod in self._world.base.store.pods.on(new.name):
                if pod.owner_kind == GUARD:
                    self._queue.add(pod.workload)

    def _want_guard(self, guard: Pod, *, wanted: bool) -> None:
        """OpenShift's guard pods exist to hold up a drain, so a cordoned node wants none."""
        if wanted == (guard.workload in self._unwanted):
            self._unwanted ^= {guard.workload}
            self._world.want(guard.workload, int(wanted))

    def _acts_like(self, owner: OwnerReference) -> str | None:
        return "StatefulSet" if owner.kind == GUARD else self._world.base.ownership.acts_like(owner)

    def reconcile(self, workload: str) -> None:
        owner, originals = self._operated[workload]
        store = self._world.store
        if self._pods.busy(workload):
            return
        if not (operator := self._operators[workload]).acts:
            if sum(pod.active for pod in self._world.pods_of(workload)) < len(originals):
                operator.note_wait(workload, "replace its pods")
            operator.when_acting(partial(self._queue.add, workload))
            return
        if self._acts_like(owner) != "StatefulSet":
            have = sum(pod.active for pod in store.pods.owned_by(originals[0].owner))
            lost: list[tuple[str | None, Pod]] = [(None, originals[-1])] * (len(originals) - have)
        else:
            ended = [p for pod in originals if (p := store.pods.get(pod.key)) and p.terminal]
            self._pods.delete(workload, ended, "it had ended")
            lost = [(pod.name, pod) for pod in originals if pod.key not in store.pods]
        if owner.kind == GUARD:
            lost = [item for item in lost if _takes_guards(store.nodes.get(item[1].node))]
            for _, guard in lost:
                self._want_guard(guard, wanted=True)
        self._pods.create(workload, workload, [partial(self._make, *item) for item in lost])

    def _make(self, name: str | None, like: Pod) -> Pod:
        name = name or self._pods.generate_name(like.owner or like.workload)
        pod = self._world.api.new_pod(name, like.template, like.owner, like.workload)
        node = like.node if like.owner_kind == GUARD else ""
        return replace(pod, node=node, annotations=like.annotations)


def _takes_guards(node: Node | None) -> bool:
    return node is not None and node.ready and not node.spec.unschedulable


def _operated(base: Base) -> dict[str, tuple[OwnerReference, list[Pod]]]:
    """Return, by workload, each owner that is not built in and its active pods."""
    found: dict[str, tuple[OwnerReference, list[Pod]]] = {}
    for ref in base.store.pods.by_owner.keys():
        kind = kind_of(ref)
        if kind in BUILT_IN or kind == "Node":
            continue
        for pod in base.store.pods.owned_by(ref):
            owner = OwnerReference(GUARD, pod.name) if kind == GUARD else _operator_of(pod)
            if owner and pod.active:
                found.setdefault(pod.workload, (owner, []))[1].append(pod)
    return found


def _operator_of(pod: Pod) -> OwnerReference | None:
    """An operator may own a pod without being its controller."""
    if pod.snapshot_pod is None or not pod.snapshot_pod.metadata.owner_references:
        return None
    meta = pod.snapshot_pod.metadata
    return meta.controller or next((o for o in meta.owner_references if "/" in o.api_version), None)
