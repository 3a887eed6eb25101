"""Describes how each workload is set up, so that advice asks only for what it lacks."""

from fnmatch import fnmatchcase
from typing import Final

from msgspec.structs import replace

from twin.engine.addon import Addon, Manages
from twin.engine.store import Store
from twin.graph import Budget, Manager, Setup, Spreading, Tier
from twin.model.argo import Rollout
from twin.model.autoscaling import HorizontalPodAutoscaler
from twin.model.meta import HOSTNAME, ZONE, Object, ObjectMeta
from twin.model.node import NO_EXECUTE, UNREACHABLE, Taint
from twin.model.ownership import operator_of
from twin.model.pod import Pod
from twin.model.podspec import PodAffinityTerm, TopologySpreadConstraint
from twin.model.policy import PodDisruptionBudget
from twin.model.quantity import scaled
from twin.model.template import Template
from twin.model.workloads import Deployment, StatefulSet
from twin.refs import BATCH_KINDS, group_of, kind_of, namespace_of
from twin.start.base import Base
from twin.start.installed import installed
from twin.start.node_pools import Providers

# Upstream constant: defaultUnreachableTolerationSeconds.
_DEFAULT_TOLERATION_SECONDS: Final = 300
_DEAD: Final = Taint(key=UNREACHABLE, effect=NO_EXECUTE)
_SHARED_DISK: Final = frozenset({"ReadWriteMany", "ReadOnlyMany"})
_ONE_DISK: Final = "replicate its data by the application's own means, or use a managed service"
_ONE_VOTER: Final = "run three members, joined by its own clustering or operator"
_NO_LEADER: Final = "give it leader election before a second replica"


class Setups:
    def __init__(self, base: Base, catalog: tuple[Addon, ...], edited: Store | None = None) -> None:
        """With `edited`, describe the workloads as that store has them, not as at time zero."""
        self._base, self._store = base, edited or base.store
        self._addons, self._providers = installed(base, catalog), Providers(catalog)
        self._managers = [addon.manages for addon in catalog if addon.manages]
        self._own_kinds = {kind for addon in catalog for kind in addon.workload_kinds}
        self._known: dict[tuple[str, str], Manages | None] = {}
        self._by_template: dict[Template, Setup] = {}
        autoscalers = self._store.table(HorizontalPodAutoscaler)
        self._max_replicas = {each.target_ref: each.spec.max_replicas for each in autoscalers}
        self._parts: dict[str, list[Addon]] = {}
        for name, refs in self._addons.workloads.items():
            addon = self._addons.by_name[name]
            for ref in refs if addon.singleton or addon.quorum else ():
                self._parts.setdefault(ref, []).append(addon)

    def of(self, ref: str, tier: Tier) -> Setup | None:
        """A workload that had no pods has none, nor has one whose pods are meant to end."""
        base, store = self._base, self._store
        workload = base.initial.workloads.get(ref)
        if not (workload and workload.pods) or workload.static or kind_of(ref) in BATCH_KINDS:
            return None
        pod = base.store.pods[f"{namespace_of(ref)}/{workload.pods[-1].name}"]
        desired = workload.desired
        if store is not base.store and isinstance(now := store.find(ref), Deployment | StatefulSet):
            own = (p for p in store.selected(now.namespace, now.spec.selector) if p.workload == ref)
            pod, desired = max(own, key=lambda p: p.created_ms, default=pod), now.spec.replicas
        return self._of(ref, pod, desired, tier)

    def is_managed(self, item: Object) -> bool:
        return self._manager_of(item.metadata) is not None

    def _manager_of(self, meta: ObjectMeta) -> Manager | None:
        """Return what would undo an edit of this object, if anything would."""
        owner = operator_of(meta) if meta.owner_references else None
        kind = f"{owner.kind}.{group_of(owner.api_version)}" if owner else ""
        if kind in self._own_kinds:
            return None
        if (key := (meta.namespace, kind)) not in self._known:
            self._known[key] = next((m for m in self._managers if _manages(m, *key)), None)
        name = f"{owner.kind} {owner.name}" if owner else "its operator's resource"
        if entry := self._known[key]:
            texts = (entry.by or "its operator", entry.replicas, entry.placement)
            by, replicas, placement = (text.replace("{owner}", name) for text in texts)
            other = "" if entry.by else name
            return Manager(by, replicas or other, placement or other, other)
        return Manager("its operator", name, name, name) if owner and owner.controller else None

    def _of(self, ref: str, pod: Pod, desired: int, tier: Tier) -> Setup:
        store, template = self._store, pod.template
        spec, found = template.spec, store.find(ref)
        highest = found or (pod.owner and store.find(pod.owner)) or pod.snapshot_pod
        recreates = rolls_safely = False
        if isinstance(found, Deployment):
            if isinstance(found, Rollout):
                canary = found.spec.strategy.canary
                limit = canary.max_unavailable if canary and not canary.traffic_routing else 0
            else:
                recreates = found.spec.strategy.type == "Recreate"
                limit = found.spec.strategy.rolling_update.max_unavailable
            limit = "25%" if limit is None else limit
            rolls_safely = not recreates and not scaled(limit, desired, round_up=False)
        budgets = store.budgets_of(template)
        disk = bool(spec.volumes) and self._has_own_disk(template)
        single = (
            desired == 1 and pod.owner_kind != "DaemonSet" and self._max_replicas.get(ref, 1) < 2
        )
        singleton = self._singleton(ref, pod, disk) if single else ""
        # A controller recreates to keep two from acting at once. A server may have any reason.
        presumed = single and recreates and not singleton
        presumed = presumed and (tier == "platform" or not store.services_of(template))
        node = store.nodes.get(pod.node) if single else None
        if template not in self._by_template:
            self._by_template[template] = _of_template(template)
        return replace(
            self._by_template[template],
            manager=self._manager_of(highest.metadata) if highest else None,
            singleton=_NO_LEADER if presumed else singleton,
            presumed=presumed,
            budget=self._budget(budgets[0], desired) if budgets else None,
            votes=any(each.quorum for each in self._parts.get(ref, ())),
            autoscaled=ref in self._max_replicas,
            recreates=recreates,
            rolls_safely=rolls_safely,
            disk=disk,
            spot=node is not None and self._providers.is_spot(node),
        )

    def _singleton(self, ref: str, pod: Pod, disk: bool) -> str:
        """Return what to do instead of running a second replica, if it cannot have one."""
        addons = self._addons
        if not (disk or ref in self._parts):
            return ""
        parts = [each for each in self._parts.get(ref, ()) if self._is_main_part(each, pod)]
        system = addons.systems.get(ref)
        if advice := next((each.singleton for each in parts if each.singleton), ""):
            return advice
        if any(each.quorum for each in parts) and not (system and system.workloads[1:]):
            return _ONE_VOTER
        # A system with a primary copies its data to a new member.
        return _ONE_DISK if disk and not (system and not system.addon.quorum) else ""

    def _is_main_part(self, addon: Addon, pod: Pod) -> bool:
        """A mesh may put its proxy before the pod's own first container."""
        proxies = (each for each in self._addons.of(pod) if each.proxy and each.proxy.sidecar)
        return any(self._addons.is_main_part(each, pod) for each in (addon, *proxies))

    def _has_own_disk(self, template: Template) -> bool:
        """A claim that the snapshot lacks is taken to be ReadWriteOnce, as most are."""
        sources = (each.persistent_volume_claim for each in template.spec.volumes)
        keys = (f"{template.namespace}/{source.claim_name}" for source in sources if source)
        claims = map(self._store.claims.get, keys)
        return any(not each or _SHARED_DISK.isdisjoint(each.spec.access_modes) for each in claims)

    def _budget(self, budget: PodDisruptionBudget, desired: int) -> Budget:
        spec, pods = budget.spec, desired
        if spec.max_unavailable is None:
            # The budget may also count the pods of other workloads.
            selected = self._store.selected(budget.namespace, spec.selector)
            pods = max(desired, sum(pod.active for pod in selected))
        allows = budget.allows(pods)
        evicts_unready = spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
        frozen = not allows and (spec.max_unavailable is not None or spec.min_available == "100%")
        return Budget(allows, frozen, evicts_unready, self.is_managed(budget))


def setups_of(base: Base, catalog: tuple[Addon, ...]) -> Setups:
    return base.last_derived(Setups, catalog)


def _manages(entry: Manages, namespace: str, kind: str) -> bool:
    """`kind` is that of the object's owner, and empty if it has none."""
    inside = any(fnmatchcase(namespace, each) for each in entry.namespaces)
    if not kind:
        return inside
    return (inside or not entry.namespaces) and any(fnmatchcase(kind, k) for k in entry.kinds)


def _of_template(template: Template) -> Setup:
    """Return what the pods' spec alone tells."""
    spec, (over_nodes, over_zones) = template.spec, _spreading(template)
    hard = [c for c in spec.topology_spread_constraints if c.when_unsatisfiable == "DoNotSchedule"]
    return Setup(
        over_nodes=over_nodes,
        over_zones=over_zones,
        honors_taints=bool(hard) and all(each.node_taints_policy == "Honor" for each in hard),
        toleration_seconds=_toleration_seconds(template),
        probe=any(each.readiness_probe for each in spec.containers),
        pre_stop=any(each.lifecycle and each.lifecycle.pre_stop for each in spec.containers),
    )


def _spreading(template: Template) -> tuple[Spreading, Spreading]:
    """Return how its pods are kept apart from each other: over nodes, and over zones."""
    spec, found = template.spec, dict[str, Spreading]()
    anti = spec.affinity.pod_anti_affinity
    rules: list[tuple[PodAffinityTerm | TopologySpreadConstraint, bool]] = [
        *((each.pod_affinity_term, False) for each in anti.preferred),
        *((each, True) for each in anti.required),
        *((c, c.when_unsatisfiable == "DoNotSchedule") for c in spec.topology_spread_constraints),
    ]
    for rule, hard in rules:
        own = rule.label_selector is not None and rule.label_selector.matches(template.labels)
        has = found.get(rule.topology_key)
        if own and has != "required" and (hard or not has):
            loose = isinstance(rule, TopologySpreadConstraint) and rule.max_skew > 1
            found[rule.topology_key] = "preferred" if not hard else "loose" if loose else "required"
    return found.get(HOSTNAME, ""), found.get(ZONE, "")


def _toleration_seconds(template: Template) -> int | None:
    """The first toleration that matches counts. Admission adds one of 5 min if none does."""
    tolerations = (each for each in template.spec.tolerations if each.tolerates(_DEAD))
    return next((each.toleration_seconds for each in tolerations), _DEFAULT_TOLERATION_SECONDS)
