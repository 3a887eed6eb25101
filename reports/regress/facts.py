"""The facts that decide how a cluster handles a disruption, without names or times that churn."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Final

import msgspec
from msgspec import Struct, field

from twin.engine.store import Store
from twin.model import policy
from twin.model.karpenter import NodePool
from twin.model.node import Toleration
from twin.model.pod import Pod
from twin.model.podspec import PodAffinity, PodSpec, Probe
from twin.model.quantity import amounts, format_amount
from twin.model.snapshot import CUSTOM_KINDS
from twin.model.template import Template
from twin.refs import BATCH_KINDS, kind_of, namespace_of
from twin.reports.words import count
from twin.start.base import Base

CLUSTER: Final = "cluster"
# These follow from the other facts, or from where the scheduler happened to put pods.
INCIDENTAL: Final = frozenset({"Ready pods", "placement", "requested"})


class Facts(Struct, frozen=True):
    # By `NAMESPACE/Kind/name`, or `cluster`: each fact's name and value, most important first.
    objects: dict[str, dict[str, str]] = field(default_factory=dict)
    # Each workload's budgets and Services.
    links: dict[str, list[str]] = field(default_factory=dict)


def digest(value: object) -> str:
    encoded = msgspec.json.encode(value, order="deterministic")
    return hashlib.sha256(encoded).hexdigest()[:8]


def describe_cluster(base: Base) -> Facts:
    store = base.store
    facts = Facts({CLUSTER: _nodes(store) | {"Kubernetes": "{}.{}".format(*base.version)}})
    pods: defaultdict[str, list[Pod]] = defaultdict(list)
    for pod in store.pods:
        if pod.active:
            pods[pod.workload].append(pod)
    for ref, workload in base.initial.workloads.items():
        # Static pods are named after their nodes, and Jobs come and go.
        if workload.static or kind_of(ref) in BATCH_KINDS:
            continue
        template = _template(store, ref, pods[ref])
        found: dict[str, object] = {"replicas": workload.desired}
        if template:
            found |= _pod_spec(template)
            related = (*store.budgets_of(template), *store.services_of(template))
            facts.links[ref] = sorted(each.ref for each in related)
        facts.objects[ref] = _stated(found | _placement(store, pods[ref]))
    for budget in store.table(policy.PodDisruptionBudget):
        spec = budget.spec
        facts.objects[budget.ref] = _stated(
            {
                "minAvailable": spec.min_available,
                "maxUnavailable": spec.max_unavailable,
                "selector": spec.selector,
                "unhealthyPodEvictionPolicy": spec.unhealthy_pod_eviction_policy,
            }
        )
    for service in store.table(policy.Service):
        facts.objects[service.ref] = _stated({"selector": service.selector})
    for quota in store.table(policy.ResourceQuota):
        facts.objects[quota.ref] = {"hard": _amounts(amounts(quota.spec.hard))}
    for kind in (policy.ValidatingWebhookConfiguration, policy.MutatingWebhookConfiguration):
        for hooks in store.table(kind):
            policies = (f"{hook.name} {hook.failure_policy}" for hook in hooks.webhooks)
            facts.objects[hooks.ref] = {"failurePolicy": _joined(policies)}
    for pool in store.table(NodePool):
        facts.objects[pool.ref] = _node_pool(pool)
    return facts


def _node_pool(pool: NodePool) -> dict[str, str]:
    spec, nodes, disruption = pool.spec, pool.spec.template.spec, pool.spec.disruption
    budgets = ((b.nodes, *(b.reasons or ()), b.schedule, b.duration) for b in disruption.budgets)
    return _stated(
        {
            "limits": _joined(
                f"{k} {format_amount(k, v)}" for k, v in amounts(spec.limits).items()
            ),
            "requirements": _joined(
                " ".join((each.key, each.operator, *sorted(each.values)))
                for each in nodes.requirements
            ),
            "taints": _joined(map(str, nodes.taints)),
            "startupTaints": _joined(map(str, nodes.startup_taints)),
            "budgets": _joined(" ".join(filter(None, map(str, words))) for words in budgets),
            "consolidation": f"{disruption.consolidation_policy} {disruption.consolidate_after}",
            "expireAfter": nodes.expire_after,
            "terminationGracePeriod": nodes.termination_grace_period,
            "weight": spec.weight,
            "replicas": spec.replicas,
        }
    )


def _template(store: Store, ref: str, pods: list[Pod]) -> Template | None:
    """Prefer the controller's template: a pod's own spec may have been tied to its node."""
    # Baselines describe a custom kind by its pods, whether or not their release modelled it.
    owner = None if kind_of(ref) in CUSTOM_KINDS else store.find(ref)
    if wanted := getattr(getattr(owner, "spec", None), "template", None):
        return Template(namespace_of(ref), wanted.metadata.labels, wanted.spec)
    return max(pods, key=lambda pod: pod.created_ms).template if pods else None


def _pod_spec(template: Template) -> dict[str, object]:
    spec = template.spec
    nodes = spec.affinity.node_affinity.required
    terms = (
        (map(str, term.match_expressions) for term in nodes.node_selector_terms) if nodes else ()
    )
    return {
        "requests": _amounts(template.requests),
        "tolerations": _joined(map(_toleration, spec.tolerations)),
        "nodeSelector": _joined(f"{key}={value}" for key, value in spec.node_selector.items()),
        "node affinity": " or ".join(filter(None, map(_joined, terms))),
        "anti-affinity": _affinity(spec.affinity.pod_anti_affinity),
        "pod affinity": _affinity(spec.affinity.pod_affinity),
        "topology spread": _joined(
            f"{each.topology_key} maxSkew {each.max_skew} {each.when_unsatisfiable}"
            for each in spec.topology_spread_constraints
        ),
        "priorityClassName": spec.priority_class_name,
        "scheduling gates": _joined(gate.name for gate in spec.scheduling_gates),
        "terminationGracePeriodSeconds": spec.termination_grace_period_seconds,
        "volumes": _joined(
            f"{volume.name} ({'emptyDir' if volume.empty_dir else 'claim'})"
            for volume in spec.volumes
            if volume.empty_dir or volume.persistent_volume_claim
        ),
        **_containers(spec),
    }


def _containers(spec: PodSpec) -> dict[str, str]:
    every = spec.all_containers
    hooks = ((each.name, each.lifecycle and each.lifecycle.pre_stop) for each in every)
    return {
        "readinessProbe": _joined(_probe(each.readiness_probe) for each in every),
        "startupProbe": _joined(_probe(each.startup_probe) for each in every),
        "livenessProbe": _joined(_probe(each.liveness_probe) for each in every),
        "preStop": _joined(
            f"{name} sleeps {hook.sleep.seconds} s" if hook.sleep else name
            for name, hook in hooks
            if hook
        ),
        "images": _joined(each.image for each in every),
    }


def _placement(store: Store, pods: list[Pod]) -> dict[str, object]:
    nodes = {pod.node: node for pod in pods if (node := store.nodes.get(pod.node))}
    zones = {node.zone for node in nodes.values()}
    return {
        "Ready pods": sum(pod.ready for pod in pods),
        "placement": f"{count(len(nodes), 'node')} in {count(len(zones), 'zone')}",
    }


def _nodes(store: Store) -> dict[str, str]:
    nodes = list(store.nodes)
    allocatable, requested = Counter[str](), Counter[str]()
    for node in nodes:
        allocatable.update(amounts(node.allocatable))
    for template, pods in Counter(pod.template for pod in store.pods if pod.occupies).items():
        requested.update({name: pods * amount for name, amount in template.requests.items()})
    taints = Counter(str(taint) for node in nodes for taint in node.spec.taints)
    zones = Counter(node.zone for node in nodes if node.zone)
    return _stated(
        {
            "nodes": len(nodes),
            "NotReady nodes": sum(not node.ready for node in nodes),
            "cordoned nodes": sum(node.spec.unschedulable for node in nodes),
            **{f"nodes in zone {zone}": zones[zone] for zone in sorted(zones)},
            **{f"nodes tainted {taint}": taints[taint] for taint in sorted(taints)},
            "allocatable": _amounts({name: allocatable[name] for name in ("cpu", "memory")}),
            "requested": _amounts({name: requested[name] for name in ("cpu", "memory")}),
        }
    )


def _toleration(toleration: Toleration) -> str:
    seconds = toleration.toleration_seconds
    taint = ":".join(filter(None, (toleration.key or "any", toleration.effect)))
    return taint if seconds is None else f"{taint} for {seconds} s"


def _affinity(affinity: PodAffinity) -> str:
    required = (f"required by {term.topology_key}" for term in affinity.required)
    preferred = (f"preferred by {t.pod_affinity_term.topology_key}" for t in affinity.preferred)
    return _joined([*required, *preferred])


def _probe(probe: Probe | None) -> str:
    if probe is None:
        return ""
    return (
        f"after {probe.initial_delay_seconds} s every {probe.period_seconds} s "
        f"× {probe.failure_threshold}"
    )


def _amounts(of: dict[str, int]) -> str:
    return _joined(f"{name} {format_amount(name, of[name])}" for name in of if of[name])


def _joined(texts: Iterable[str]) -> str:
    return ", ".join(sorted(filter(None, texts)))


def _stated(facts: dict[str, object]) -> dict[str, str]:
    return {name: str(value) for name, value in facts.items() if value not in (None, "")}
