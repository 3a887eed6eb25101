"""The status of a PodDisruptionBudget, computed on demand rather than by a running controller.

Upstream: pkg/controller/disruption/disruption.go.
"""

from typing import NamedTuple

from twin.engine.store import Store
from twin.model.ownership import BUILT_IN, GUARD
from twin.model.pod import Pod
from twin.model.policy import PodDisruptionBudget
from twin.model.quantity import scaled
from twin.model.template import Template
from twin.model.workloads import ReplicaSet, StatefulSet
from twin.refs import kind_of, short_name
from twin.start.base import Base


class BudgetStatus(NamedTuple):
    expected_pods: int
    desired_healthy: int
    current_healthy: int
    disruptions_allowed: int
    # Why the controller cannot count the expected pods; then nothing is allowed.
    sync_failed: str = ""
    # An owner whose replica count is not in the snapshot, so that its pods were counted instead.
    guessed_owner: str = ""


class _Health(NamedTuple):
    """The health of one template's pods. It is kept up to date, since there may be thousands."""

    unhealthy: dict[str, Pod]
    # Every owner that has ever had a pod of this template.
    owners: dict[str, None]

    def note(self, pod: Pod) -> None:
        self.owners[pod.owner] = None
        if not pod.ready or pod.deleted_ms is not None:
            self.unhealthy[pod.key] = pod


class Budgets:
    def __init__(self, store: Store, base: Base) -> None:
        self._store = store
        self._base = base
        self._health: dict[Template, _Health] = {}

    def pods_of(self, budget: PodDisruptionBudget) -> list[Pod]:
        return self._store.selected(budget.namespace, budget.selector)

    def unhealthy(self, budget: PodDisruptionBudget) -> list[Pod]:
        healths = map(self._health_of, self._templates(budget))
        return [pod for health in healths for pod in health.unhealthy.values()]

    def _templates(self, budget: PodDisruptionBudget) -> list[Template]:
        selector, store = budget.selector, self._store
        matching = [] if selector is None else store.templates.matching(budget.namespace, selector)
        return [template for template in matching if store.pods.by_template[template]]

    def _health_of(self, template: Template) -> _Health:
        if template not in self._health:
            self._store.pods.watch(self._pod_changed)
            health = self._health[template] = _Health({}, {})
            for pod in self._store.pods.made_from(template):
                health.note(pod)
        return self._health[template]

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old and old.template in self._health:
            self._health[old.template].unhealthy.pop(old.key, None)
        if new and new.template in self._health:
            self._health[new.template].note(new)

    def _owners(self, templates: list[Template]) -> list[str]:
        pods, covered = self._store.pods, set(templates)
        owners = {owner: None for t in templates for owner in self._health_of(t).owners if owner}
        return [o for o in owners if any(pods[key].template in covered for key in pods.by_owner[o])]

    def status(self, budget: PodDisruptionBudget) -> BudgetStatus:
        """Upstream: getExpectedPodCount, countHealthyPods, updatePdbStatus."""
        templates = self._templates(budget)
        count = sum(len(self._store.pods.by_template[template]) for template in templates)
        healthy = count - sum(len(self._health_of(template).unhealthy) for template in templates)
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
                if (scale := self._scale(owner)) is not None:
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

    def _scale(self, owner: str) -> tuple[str, int] | None:
        """Return the object that sets the number of this owner's pods, and that number."""
        # Upstream: getPodDeployment, getPodReplicaSet, getPodStatefulSet, getScaleController.
        controller = self._store.find(owner)
        if isinstance(controller, ReplicaSet):
            parent = controller.metadata.controller
            if parent and parent.kind == "Deployment":
                key = f"{controller.namespace}/{parent.name}"
                controller = self._store.deployments.get(key) or controller
            return controller.ref, controller.spec.replicas
        if isinstance(controller, StatefulSet):
            return owner, controller.spec.replicas
        if kind_of(owner) == "ReplicaSet":
            return owner, 0
        replicas = self._base.derived(custom_replicas).get(owner)
        return None if replicas is None else (owner, replicas)


def custom_replicas(base: Base) -> dict[str, int]:
    """Return the replica count of each operator's resource that states one."""
    return {
        f"{item.metadata.namespace}/{item.kind}/{item.metadata.name}": item.spec.replicas
        for item in base.snapshot.custom_resources
        if item.spec.replicas is not None
    }
