"""The edits that might clear a finding. None removes a workload or lowers its replicas."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Final

import msgspec

from twin.application.graph import graph_of
from twin.application.setups import Setups, setups_of
from twin.drivers.inputs.snapshot.fields import to_raw
from twin.drivers.simulated.prepared import PreparedCluster
from twin.drivers.studies.fix.budgets import budget_edits, tightened
from twin.drivers.studies.fix.edits import Edit, restart_of
from twin.drivers.studies.fix.goals import is_placement
from twin.drivers.studies.spare_nodes import UNSCHEDULABLE
from twin.graph import Setup
from twin.model.argo import ROLLOUT_HASH, Rollout
from twin.model.autoscaling import HorizontalPodAutoscaler
from twin.model.meta import HOSTNAME, ZONE
from twin.model.node import NO_EXECUTE, NOT_READY, UNREACHABLE, Toleration
from twin.model.podspec import PREFERRED, REQUIRED, PodAffinityTerm, WeightedPodAffinityTerm
from twin.model.policy import PodDisruptionBudget
from twin.model.quantity import CPU, MEMORY
from twin.model.template import Template
from twin.model.workloads import TEMPLATE_HASH, Deployment, StatefulSet
from twin.refs import key_of, kind_of, ref_of
from twin.reports.verdict.judgement import Finding
from twin.scenarios import actions as a
from twin.scenarios.format import Scenario
from twin.start.base import Base

# A PodDisruptionBudget that blocks a drain may be waiting for a pod that fits on no node.
UNPLACED: Final = UNSCHEDULABLE | {"preempted", "budget-blocks"}
# These findings come from an application, an image or a step, which no edit here can fix.
_BEYOND_EDITS: Final = frozenset(
    {"image-pull", "out-of-memory", "job-failed", "bare-pod", "control-plane"}
    | {"gated", "data-loss", "misplaced", "no-endpoints", "wrong-port", "deadline", "addon-stopped"}
    | {"missing-config", "node-pressure", "operator-budget", "failover", "traffic-policy"}
)
_TOLERATION_SECONDS: Final = 30
_PRE_STOP_SECONDS: Final = 5


def candidate_edits(prepared: PreparedCluster, scenario: Scenario, finding: Finding) -> list[Edit]:
    """Return single edits, the least intrusive first. An operator would undo none of them."""
    if finding.category in _BEYOND_EDITS:
        return []
    base, is_managed = prepared.base, _setups(prepared).is_managed
    edits: list[Edit] = []
    for ref in (*subjects(base, finding), *_webhook_workloads(base, finding)):
        workload, setup = base.store.find(ref), _setup_of(prepared, ref)
        if isinstance(workload, Deployment | StatefulSet) and not is_managed(workload):
            edits += _Editor(base, scenario, finding, workload, setup).edits()
    for budget in map(base.store.find, finding.objects):
        if isinstance(budget, PodDisruptionBudget):
            edits += budget_edits(base, budget, is_managed)
    return list({(edit.ref, edit.text): edit for edit in edits}.values())


def withheld(prepared: PreparedCluster, finding: Finding) -> str:
    """Say which edits of the finding's workload are never proposed, and why."""
    setup = _setup_of(prepared, finding.workload or "")
    if setup.manager:
        return f"an edit, since {setup.manager.by} would undo it"
    return "a second replica, since it cannot simply run twice" if setup.singleton else ""


def _setups(prepared: PreparedCluster) -> Setups:
    return setups_of(prepared.base, prepared.profile.config().addons)


def _setup_of(prepared: PreparedCluster, ref: str) -> Setup:
    tier = graph_of(prepared.base, prepared.profile.config()).tier_of(ref)
    return _setups(prepared).of(ref, tier) or Setup()


def subjects(base: Base, finding: Finding) -> list[str]:
    """Return the finding's workload, or else those behind its Services."""
    if finding.workload:
        return [finding.workload]
    keys = [key_of(ref) for ref in finding.objects if kind_of(ref) == "Service"]
    return _workloads_behind(base, keys)


def template_holder(base: Base, ref: str) -> str:
    """Return the object that has the workload's pod template: a Rollout may borrow one."""
    workload = base.store.find(ref)
    borrowed = isinstance(workload, Rollout) and workload.template_from
    return ref_of(borrowed, Deployment.kind()) if borrowed else ref


def _workloads_behind(base: Base, keys: Sequence[str]) -> list[str]:
    services = filter(None, map(base.store.services.get, keys))
    pods = (pod for s in services for pod in base.store.selected(s.namespace, s.selector))
    return sorted({pod.workload for pod in pods})


def _webhook_workloads(base: Base, finding: Finding) -> list[str]:
    """If a webhook refused the finding's pods, return the workloads that serve that webhook."""
    if finding.category != "create-refused":
        return []
    kinds = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
    hooks = (hook for kind in kinds for item in base.store.tables[kind] for hook in item.webhooks)
    services = (hook.client_config.service for hook in hooks if hook.name in finding.cause)
    return _workloads_behind(base, [f"{s.namespace}/{s.name}" for s in services if s])


class _Editor:
    """Proposes the edits of one workload that could help against the scenario's steps."""

    def __init__(
        self,
        base: Base,
        scenario: Scenario,
        finding: Finding,
        workload: Deployment | StatefulSet,
        setup: Setup,
    ) -> None:
        self._setup = setup
        self._base, self._scenario, self._finding = base, scenario, finding
        self._workload, self._spec = workload, workload.spec.template.spec
        labels = workload.spec.template.metadata.labels
        # A pod's template has been through admission, which may add requests.
        admitted = (pod.template for pod in base.pods_of(workload.ref))
        self._template = next(admitted, Template(workload.namespace, labels, self._spec))
        owner = next(iter(workload.metadata.owner_references), None)
        self._caveat = f"{owner.kind} {owner.name} owns it: change it there" if owner else ""

    def edits(self) -> Iterator[Edit]:
        category = self._finding.category
        if not self._workload.spec.replicas:
            return
        if self._has_step(a.RolloutRestart, a.Apply, a.Patch):
            yield from self._rollout_limits()
        drains = self._has_step(a.Drain, a.UpgradeNodes, a.ReclaimNodes, a.PoolAction, a.Deschedule)
        # A Rollout restarts by evicting its pods.
        if drains or (isinstance(self._workload, Rollout) and self._has_step(a.RolloutRestart)):
            yield from self._budget()
        if category in UNPLACED:
            yield from self._honor_taints()
        # Applied to a custom resource, a list of containers may replace the whole list.
        custom = kind_of(template_holder(self._base, self._workload.ref)) == Rollout.kind()
        if self._scenario.traffic and self._base.version >= (1, 30) and not custom:
            yield from self._pre_stop()
        if self._has_step(a.FailNode) and isinstance(self._workload, Deployment):
            yield from self._tolerations()
        if category in {"anti-affinity", "budget-blocks"}:
            yield from self._soften_anti_affinity()
        elif self._has_step(a.NodeAction, a.PoolAction) and not self._setup.singleton:
            yield from self._spreading()
        if not self._setup.singleton:
            yield from self._replicas()

    def _has_step(self, *kinds: type[a.Action]) -> bool:
        return any(isinstance(step.action, kinds) for step in self._scenario.steps)

    def _pod_edit(self, field: str, text: str, pod_spec: dict[str, Any], spreads: str = "") -> Edit:
        body = {"spec": {"template": {"spec": pod_spec}}}
        ref = template_holder(self._base, self._workload.ref)
        return Edit(ref, field, text, body, caveat=self._caveat, spreads=spreads)

    def _replicas(self) -> Iterator[Edit]:
        workload, requests = self._workload, self._template.requests
        ref, field, now = workload.ref, "replicas", workload.spec.replicas
        old, most = now, 2 * now + 2
        autoscalers = self._base.store.table(HorizontalPodAutoscaler)
        for scaler in autoscalers.in_namespace(workload.namespace):
            if scaler.target_ref == workload.ref:
                ref, field = scaler.ref, "minReplicas"
                old, most = scaler.spec.min_replicas, scaler.spec.max_replicas
        caveats = [self._caveat]
        if now == 1 or isinstance(workload, StatefulSet):
            caveats.append("check that the application can run with that many replicas")
        for more in (1, 2):
            # An even number of voters survives no more than one fewer would.
            if now + more <= most and not (self._setup.votes and (now + more) % 2 == 0):
                text, body = f"{field} {old} → {now + more}", {"spec": {field: now + more}}
                cpu, memory = (more * requests.get(resource, 0) for resource in (CPU, MEMORY))
                yield Edit(ref, field, text, body, cpu, memory, "; ".join(filter(None, caveats)))

    def _budget(self) -> Iterator[Edit]:
        workload, store = self._workload, self._base.store
        if budgets := store.budgets_of(self._template):
            if self._setup.budget and not self._setup.budget.managed and not budgets[1:]:
                yield from tightened(self._base, budgets[0])
            return
        key = workload.key + ("-twin" if workload.key in store.budgets else "")
        spec = {"selector": to_raw(workload.spec.selector), "maxUnavailable": 1}
        if self._base.version >= (1, 27):
            spec["unhealthyPodEvictionPolicy"] = "AlwaysAllow"
        ref = ref_of(key, PodDisruptionBudget.kind())
        yield Edit(ref, "new", "add it, with maxUnavailable: 1", {"spec": spec})

    def _rollout_limits(self) -> Iterator[Edit]:
        if not isinstance(self._workload, Deployment) or isinstance(self._workload, Rollout):
            return
        recreates = self._workload.spec.strategy.type == "Recreate"
        for surge, unavailable in ((1, 0), (0, 1)):
            # To surge is to run twice for a while, and a singleton that recreates means to.
            if self._setup.singleton and not self._setup.presumed and (surge or recreates):
                continue
            limits = {"maxSurge": surge, "maxUnavailable": unavailable}
            body = {"spec": {"strategy": {"type": "RollingUpdate", "rollingUpdate": limits}}}
            text = f"roll with maxSurge: {surge} and maxUnavailable: {unavailable}"
            caveat = "check that two versions may run at once" if recreates else self._caveat
            yield Edit(self._workload.ref, "strategy", text, body, caveat=caveat)

    def _honor_taints(self) -> Iterator[Edit]:
        constraints = [
            to_raw(constraint) | {"nodeTaintsPolicy": "Honor"}
            for constraint in self._spec.topology_spread_constraints
            if constraint.when_unsatisfiable == "DoNotSchedule"
            and constraint.node_taints_policy != "Honor"
        ]
        if constraints and self._base.version >= (1, 26):
            text = "set nodeTaintsPolicy: Honor on its spread constraints"
            yield self._pod_edit("taints", text, {"topologySpreadConstraints": constraints})

    def _spreading(self) -> Iterator[Edit]:
        spec, selector = self._spec, to_raw(self._workload.spec.selector)
        terms = spec.affinity.pod_anti_affinity.required
        constraints = spec.topology_spread_constraints
        hard = {c.topology_key: c for c in constraints if c.when_unsatisfiable == "DoNotSchedule"}
        taken = hard.keys() | {term.topology_key for term in terms}
        zones = {node.labels.get(ZONE) for node in self._base.store.nodes}
        setup = self._setup
        for key, noun, has in (
            (HOSTNAME, "nodes", setup.over_nodes),
            (ZONE, "zones", setup.over_zones),
        ):
            if key == ZONE and len(zones - {None}) < 2:
                continue
            if has == "required" and is_placement(self._base, self._scenario, self._finding):
                restart = restart_of(template_holder(self._base, self._workload.ref))
                text = f"restart it, so that its rule spreads its pods over {noun} again"
                yield replace(restart, text=text, spreads=key)
            elif has == "loose" and key in hard:
                tight = {"topologySpreadConstraints": [to_raw(hard[key]) | {"maxSkew": 1}]}
                text = f"maxSkew {hard[key].max_skew} → 1 in its spread over {noun}"
                yield self._pod_edit(noun, text, tight, key)
            if key in taken:
                continue
            constraint = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"}
            constraint["labelSelector"] = selector
            if self._base.version >= (1, 27):
                constraint["nodeTaintsPolicy"] = "Honor"
                # Without this, old pods count too, and a rollout can leave the new pods together.
                if isinstance(self._workload, Deployment):
                    argo = isinstance(self._workload, Rollout)
                    constraint["matchLabelKeys"] = [ROLLOUT_HASH if argo else TEMPLATE_HASH]
            text = f"spread its pods over {noun}, as a hard rule"
            yield self._pod_edit(noun, text, {"topologySpreadConstraints": [constraint]}, key)
        if HOSTNAME not in taken:
            apart = [*terms, PodAffinityTerm(HOSTNAME, self._workload.spec.selector)]
            affinity = {"podAntiAffinity": {REQUIRED: to_raw(apart)}}
            yield self._pod_edit(
                "nodes", "require one pod a node", {"affinity": affinity}, HOSTNAME
            )

    def _soften_anti_affinity(self) -> Iterator[Edit]:
        anti = self._spec.affinity.pod_anti_affinity
        if anti.required:
            terms = [*anti.preferred, *(WeightedPodAffinityTerm(100, t) for t in anti.required)]
            affinity = {"podAntiAffinity": {REQUIRED: [], PREFERRED: to_raw(terms)}}
            text = "make its anti-affinity preferred, so that pods may share a node"
            yield self._pod_edit("nodes", text, {"affinity": affinity})

    def _tolerations(self) -> Iterator[Edit]:
        """Shorten the NoExecute tolerations. One that has no effect is kept for the other two."""
        seconds = self._setup.toleration_seconds
        if seconds is not None and seconds <= _TOLERATION_SECONDS:
            return
        kept, keys = [], (NOT_READY, UNREACHABLE)
        for old in self._spec.tolerations:
            if old.effect not in {"", NO_EXECUTE} or old.key not in {"", *keys}:
                kept.append(old)
            elif not old.effect:
                effects = ("NoSchedule", "PreferNoSchedule")
                kept += [msgspec.structs.replace(old, effect=effect) for effect in effects]
        short = [Toleration(key, "Exists", "", NO_EXECUTE, _TOLERATION_SECONDS) for key in keys]
        text = f"leave a dead node after {_TOLERATION_SECONDS} s (tolerationSeconds)"
        yield self._pod_edit("tolerations", text, {"tolerations": to_raw([*kept, *short])})

    def _pre_stop(self) -> Iterator[Edit]:
        hook = {"preStop": {"sleep": {"seconds": _PRE_STOP_SECONDS}}}
        containers = [
            {"name": container.name, "lifecycle": hook}
            for container in self._spec.containers
            if not (container.lifecycle and container.lifecycle.pre_stop)
        ]
        if containers and self._spec.termination_grace_period_seconds > _PRE_STOP_SECONDS:
            text = f"sleep {_PRE_STOP_SECONDS} s in preStop, while endpoints are removed"
            yield self._pod_edit("preStop", text, {"containers": containers})
