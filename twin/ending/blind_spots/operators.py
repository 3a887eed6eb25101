"""Doubts a run that hangs on an operator's own logic: its budgets, and its stores' majorities."""

from collections.abc import Iterable
from typing import Final, NamedTuple

from twin.ending.blind_spots.report import doubt_unless_inert
from twin.engine.addon import Addon
from twin.model.meta import OwnerReference
from twin.model.ownership import BUILT_IN, operator_of
from twin.model.pod import Pod
from twin.model.workloads import StatefulSet
from twin.refs import BATCH_KINDS, kind_of, namespace_of
from twin.start.base import Base
from twin.world import World

# With fewer members, a majority is all of them, and so nothing is built on one.
_FEWEST_MEMBERS: Final = 3
_NO_STORES: Final = ("", "Node", "DaemonSet", *BATCH_KINDS)


class _Store(NamedTuple):
    """The workloads with data that one operator's resource owns, or a StatefulSet on its own."""

    operator: OwnerReference | None
    # The number of pods that each had at time zero, by their controller.
    members: dict[str, int]


def doubt_budgets(world: World) -> None:
    """An operator may lift its budget, or move the pod itself. The doubt is about the budget."""
    for event in world.history.timeline:
        if event.event != "evictionBlocked":
            continue
        for name in event.detail.split():
            key = f"{event.namespace}/{name}"
            budget = world.store.budgets.get(key) or world.base.store.budgets.get(key)
            if budget and (known := _budget_owner(world, event.workload)):
                if known.budgets and known.budgets.lifts:
                    remedy = f"{known.budgets.advice}; if it does not lift it, {{}}"
                    spot, summary = f"{known.name}.budgets", f"{known.name} may lift it"
                    doubt_unless_inert(world, spot, budget.ref, summary, remedy, excuses=True)
                continue
            owner = budget and (operator_of(budget.metadata) or _keeper(world.base, event.workload))
            if budget and owner:
                summary = f"the operator of {owner.kind}/{owner.name} may lift it, or move the pod"
                remedy = f"{summary}; try it with `twin gameday`, or if it does neither, {{}}"
                spot = f"{owner.kind}.budgets"
                doubt_unless_inert(world, spot, budget.ref, summary, remedy, excuses=True)


def _budget_owner(world: World, workload: str) -> Addon | None:
    addons = (addon for pod in world.base.pods_of(workload)[:1] for addon in world.addons.of(pod))
    return next((addon for addon in addons if addon.budgets), None)


def _keeper(base: Base, workload: str) -> OwnerReference | None:
    """Return the operator that makes the pods itself. Its budgets often name no owner."""
    pods = (pod.snapshot_pod for pod in base.pods_of(workload))
    owner = next((operator_of(pod.metadata) for pod in pods if pod), None)
    if owner is None or owner.kind in base.owners:
        return None
    return None if base.ownership.acts_like(owner) == "Deployment" else owner


class Majorities:
    """The members of a replicated store may serve only while most of them run."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._stores = world.base.derived(_stores)
        if self._stores:
            world.store.pods.watch(self._pod_changed)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if not (old and old.serving) or (new and new.serving):
            return
        system = self._world.addons.systems.get(old.workload)
        if system and system.votes(old):
            return
        if store := self._stores.get(old.owner):
            # Its voters may be one workload of several, or be spread over all of them.
            for owners in ([old.owner], store.members):
                self._check(store, owners, old.workload)

    def _check(self, store: _Store, owners: Iterable[str], workload: str) -> None:
        world = self._world
        size = sum(self._wanted(owner, store.members[owner]) for owner in owners)
        pods = (pod for owner in owners for pod in world.store.pods.owned_by(owner))
        left = sum(pod.serving for pod in pods)
        if size < _FEWEST_MEMBERS or 2 * left > size:
            return
        if (operator := store.operator) is None:
            world.history.assume("StatefulSets serve without a majority of their pods", workload)
            return
        summary = f"leaves {operator.kind}/{operator.name} without a majority of its {size} pods"
        summary += ", which a replicated store may need"
        remedy = "if it needs one, expect `minServing`; if not, {}"
        doubt_unless_inert(world, f"{operator.kind}.majority", workload, summary, remedy)

    def _wanted(self, owner: str, at_first: int) -> int:
        """A member that is scaled away or deleted is not lost."""
        if kind_of(owner) not in BUILT_IN:
            return at_first
        spec = getattr(self._world.store.find(owner), "spec", None)
        return min(at_first, getattr(spec, "replicas", 0))


def _stores(base: Base) -> dict[str, _Store]:
    """Return the store of each controller whose pods have claims or lasting names."""
    found: dict[str, _Store] = {}
    by_operator: dict[tuple[str, str, str], _Store] = {}
    for owner in base.store.pods.by_owner.keys():
        kind, keys = kind_of(owner), base.store.pods.by_owner[owner]
        if kind in _NO_STORES or not keys:
            continue
        pod = base.store.pods[next(iter(keys))]
        named = kind.partition(".")[0] == StatefulSet.kind()
        meta = pod.snapshot_pod.metadata if pod.snapshot_pod else None
        if meta and meta.controller:
            named = named or base.ownership.acts_like(meta.controller) == StatefulSet.kind()
        if not (named or pod.template.claims(pod.name)):
            continue
        if operator := _operator_above(base, pod):
            key = namespace_of(owner), operator.kind, operator.name
            found[owner] = by_operator.setdefault(key, _Store(operator, {}))
        elif named:
            found[owner] = _Store(None, {})
        else:
            continue
        found[owner].members[owner] = sum(base.store.pods[key].active for key in keys)
    return found


def _operator_above(base: Base, pod: Pod) -> OwnerReference | None:
    item = base.store.find(pod.workload) or pod.snapshot_pod
    return operator_of(item.metadata) if item else None
