"""The disruption controller's arithmetic, done when somebody asks."""

from typing import NamedTuple

from twin.engine.store import Store
from twin.model.ownership import BUILT_IN, GUARD
from twin.model.pod import Pod
from twin.model.policy import PodDisruptionBudget
from twin.model.quantity import scaled
from twin.model.template import Template
from twin.refs import kind_of, short_name, split_ref
from twin.start.base import Base


class BudgetStatus(NamedTuple):
    expected_pods: int
    desired_healthy: int
    current_healthy: int
    disruptions_allowed: int
    # Why the controller cannot count the expected pods; then nothing is allowed.
    sync_failed: str = ""
    # An owner whose scale the snapshot does not tell: its pods were counted instead.
    guessed_owner: str = ""


class _Tally(NamedTuple):
    """Of one template's pods; kept up to date, since a budget may cover thousands."""

    unhealthy: dict[str, Pod]
    # Those that have had such a pod.
    owners: dict[str, None]

    def note(self, pod: Pod) -> None:
        self.owners[pod.owner] = None
        if not pod.ready or pod.deleted_ms is not None:
            self.unhealthy[pod.key] = pod


class Budgets:
    def __init__(self, store: Store, base: Base) -> None:
        self._store = store
        self._base = base
        self._tallies: dict[Template, _Tally] = {}

    def pods_of(self, budget: PodDisruptionBudget) -> list[Pod]:
        return self._store.selected(budget.namespace, budget.selector)

    def unhealthy(self, budget: PodDisruptionBudget) -> list[Pod]:
        return [pod for t in self._templates(budget) for pod in self._tally(t).unhealthy.values()]

    def _templates(self, budget: PodDisruptionBudget) -> list[Template]:
        selector, store = budget.selector, self._store
        matching = [] if selector is None else store.templates.matching(budget.namespace, selector)
        return [template for template in matching if store.pods.by_template[template]]

    def _tally(self, template: Template) -> _Tally:
        if not self._tallies:
            self._store.pods.watch(self._pod_changed)
        if template not in self._tallies:
            tally = self._tallies[template] = _Tally({}, {})
            for pod in self._store.pods.made_from(template):
                tally.note(pod)
        return self._tallies[template]

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old and old.template in self._tallies:
            self._tallies[old.template].unhealthy.pop(old.key, None)
        if new and new.template in self._tallies:
            self._tallies[new.template].note(new)

    def _owners(self, templates: list[Template]) -> list[str]:
        pods, covered = self._store.pods, set(templates)
        owners = {owner: None for t in templates for owner in self._tally(t).owners if owner}
        return [o for o in owners if any(pods[key].template in covered for key in pods.by_owner[o])]

    def status(self, budget: PodDisruptionBudget) -> BudgetStatus:
        templates = self._templates(budget)
        count = sum(len(self._store.pods.by_template[template]) for template in templates)
        healthy = count - sum(len(self._tally(template).unhealthy) for template in templates)
        least, most = budget.spec.min_available, budget.spec.max_unavailable
        guessed = ""
        if most is None and isinstance(least, int):
            expected, desired = count, least
        elif most is None and least is None:
            expected = desired = 0
        else:
            scales: dict[str, int] = {}
            for owner in self._owners(templates):
                kind = kind_of(owner)
                if kind == GUARD:
                    continue
                if (scale := self._scale(owner, kind)) is not None:
                    scales[scale[0]] = scale[1]
                elif kind in BUILT_IN or kind == "Node":
                    return BudgetStatus(0, 0, healthy, 0, f"{short_name(owner)} has no scale")
                else:
                    guessed = owner
                    scales[owner] = sum(p.active for p in self._base.store.pods.owned_by(owner))
            expected = sum(scales.values())
            if most is not None:
                desired = max(0, expected - scaled(most, expected, round_up=True))
            else:
                desired = scaled(least or 0, expected, round_up=True)
        allowed = max(0, healthy - desired) if expected else 0
        return BudgetStatus(expected, desired, healthy, allowed, guessed_owner=guessed)

    def _scale(self, owner: str, kind: str) -> tuple[str, int] | None:
        """Return who decides the count of this owner's pods, and that count."""
        store = self._store
        namespace, _, name = split_ref(owner)
        if kind == "StatefulSet" and (stateful := store.stateful_sets.get(f"{namespace}/{name}")):
            return owner, stateful.spec.replicas
        if kind == "ReplicaSet":
            replica_set = store.replica_sets.get(f"{namespace}/{name}")
            if replica_set is None:
                return owner, 0
            parent = replica_set.metadata.controller
            is_deployment = parent is not None and parent.kind == "Deployment"
            if parent and is_deployment and f"{namespace}/{parent.name}" in store.deployments:
                deployment = store.deployments[f"{namespace}/{parent.name}"]
                return deployment.ref, deployment.spec.replicas
            return owner, replica_set.spec.replicas
        replicas = self._base.derived(custom_replicas).get(owner)
        return None if replicas is None else (owner, replicas)


def custom_replicas(base: Base) -> dict[str, int]:
    """Return the replica count of each operator's resource that states one."""
    return {
        f"{item.metadata.namespace}/{item.kind}/{item.metadata.name}": item.spec.replicas
        for item in base.snapshot.custom_resources
        if item.spec.replicas is not None
    }
