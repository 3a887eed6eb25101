"""Fits a remedy to one workload: to what it has, what it cannot have, and who may change it."""

from collections.abc import Callable
from typing import Final, NamedTuple

from twin.graph import Manager, Setup
from twin.reports.verdict.judgement import Category
from twin.reports.verdict.remedies import REMEDIES
from twin.reports.words import listing

# A toleration that is no longer than this has little left to gain.
_SHORT_SECONDS: Final = 60
_BUDGET: Final = "a PodDisruptionBudget with maxUnavailable: 1"
_OUT_OF_SERVICE: Final = "taint a dead node out-of-service"
# The remedies of these categories ask for more replicas.
_ON_REPLICAS: Final[frozenset[Category]] = frozenset({"single-replica", "overload"})
# The remedies of these ask for other places for the replicas.
_ON_PLACES: Final[frozenset[Category]] = frozenset({"co-located", "quorum"})
# In these, a pod finds no node.
_PENDING: Final[frozenset[Category]] = frozenset(
    {"anti-affinity", "topology-spread", "node-affinity", "preempted"}
)
# The remedies of these ask for some other change to the workload's spec.
_ON_SPEC: Final = (
    *_PENDING, "no-budget", "pinned-to-dead-node", "rollout", "traffic", "traffic-policy",
    "tolerates-cordon", "do-not-disrupt", "out-of-memory",
)  # fmt: skip


class Plight(NamedTuple):
    """A workload, and what the run did to it."""

    kind: str
    replicas: int
    setup: Setup
    # The node and the zone of each pod that it lost at its worst.
    losses: tuple[tuple[str, str], ...] = ()
    # Whether a node died under one of its pods, and whether it was rolling out.
    node_died: bool = False
    rolling: bool = False
    # Whether it had Ready pods on several nodes at time zero.
    apart: bool = False


def advise(category: Category, plight: Plight) -> str:
    setup = plight.setup
    fitted = _FITTED.get(category)
    remedy = fitted(plight) if fitted else REMEDIES.get(category, "")
    if category == "stuck-terminating" and plight.replicas == 1:
        # The taint ends this outage, and only a second replica prevents the next.
        lasting = advise("single-replica", plight)
        return lasting if _OUT_OF_SERVICE in lasting else f"{lasting}; meanwhile, {remedy}"
    if setup.manager:
        return _managed(category, plight, setup.manager, remedy)
    return remedy


def _managed(category: Category, plight: Plight, manager: Manager, remedy: str) -> str:
    """Name the operator's own setting. If it has none, say what can be done from outside."""
    budget = plight.setup.budget
    if category == "data-loss":
        return f"have {manager.by} {remedy}"
    if category == "budget-blocks" and budget and budget.managed:
        place, remedy = manager.other, "bring its other pods back first, or give the budget room"
    elif category in _ON_REPLICAS or (category == "budget-blocks" and plight.replicas == 1):
        place = manager.replicas
        if category == "single-replica" and place != manager.other:
            return f"set {place} to {3 if plight.setup.votes else 2} or more, on different nodes"
    elif category in _ON_PLACES:
        place = manager.placement if len(plight.losses) > 1 else manager.other
    elif category in _ON_SPEC or (category == "load-balancer" and not plight.node_died):
        place = manager.other
    else:
        return remedy
    if place:
        return f"{remedy}; do that through {place}, as {manager.by} undoes other edits"
    if category in _PENDING:
        instead = "keep a spare node that suits it, or bring the lost one back"
    elif category == "budget-blocks":
        instead = "bring its other pods back first, and take one node at a time"
    elif category in _ON_PLACES and len(plight.losses) > len(_nodes(plight)):
        instead = "delete one of the pods that share a node, to have it placed again"
    elif category in _ON_PLACES and len(plight.losses) > len(_zones(plight)):
        instead = "keep nodes that suit it in several zones"
    elif plight.node_died:
        instead = f"{_OUT_OF_SERVICE}, to move its pods at once"
    else:
        instead = "let its clients ride out the gap, and take one node at a time"
    return f"{manager.by} owns it and undoes any edit: {instead}"


def _nodes(plight: Plight) -> set[str]:
    return {node for node, _ in plight.losses}


def _zones(plight: Plight) -> set[str]:
    return {zone for _, zone in plight.losses}


def _more_replicas(plight: Plight) -> str:
    if plight.setup.singleton:
        return plight.setup.singleton
    return "raise its autoscaler's minReplicas" if plight.setup.autoscaled else "add a replica"


def _sooner(plight: Plight) -> str:
    """Say how to get its pods off a dead node sooner.

    A disk, or the name of a StatefulSet's pod, is freed only by the out-of-service taint.
    """
    seconds = plight.setup.toleration_seconds
    if plight.setup.disk or plight.kind == "StatefulSet":
        return _OUT_OF_SERVICE
    return "shorten tolerationSeconds" if seconds is None or seconds > _SHORT_SECONDS else ""


def _single_replica(plight: Plight) -> str:
    setup = plight.setup
    if setup.singleton:
        meanwhile = [_sooner(plight) * plight.node_died, "keep it off spot nodes" * setup.spot]
        steps = listing(filter(None, meanwhile))
        return f"it cannot simply run twice: {setup.singleton}" + (steps and f"; meanwhile {steps}")
    how = "set its autoscaler's minReplicas to 2," if setup.autoscaled else "run 2 or more replicas"
    return f"{how} on different nodes" + ("" if setup.budget else f", under {_BUDGET}")


def _spread(plight: Plight) -> str:
    """Say how to keep apart the pods that were lost together; empty if they were apart."""
    setup, lost = plight.setup, len(plight.losses)
    if lost > len(_nodes(plight)):
        over, has, key = "nodes", setup.over_nodes, "kubernetes.io/hostname"
    elif lost > 1 and len(_zones(plight)) == 1 and "" not in _zones(plight):
        over, has, key = "zones", setup.over_zones, "topology.kubernetes.io/zone"
    else:
        return ""
    if has == "required":
        return (
            f"its pods are together despite its spread: give it room in more {over}, and move one"
        )
    if has == "loose":
        return f"its spread over {over} lets pods be together: set maxSkew: 1"
    if has == "preferred":
        return f"its spread over {over} is only preferred: make it required"
    return f"spread the replicas with a topologySpreadConstraint on {key}, set to DoNotSchedule"


def _co_located(plight: Plight) -> str:
    if not plight.losses:
        return REMEDIES["co-located"]
    if plight.kind == "DaemonSet":
        return "run it on more nodes, or let its clients ride out the loss of one"
    if spread := _spread(plight):
        return spread
    more = f"{_more_replicas(plight)}, so that enough are out of the fault's reach"
    sooner = _sooner(plight) * plight.node_died
    return f"{sooner}, to replace a lost pod sooner; or {more}" if sooner else more


def _no_budget(plight: Plight) -> str:
    budget = plight.setup.budget
    if plight.replicas == 1:
        return _single_replica(plight)
    if budget is None:
        return REMEDIES["no-budget"]
    if budget.allows > 1:
        return f"its PodDisruptionBudget lets {budget.allows} pods go: set maxUnavailable: 1"
    if not plight.setup.probe:
        return "add a readiness probe, so that its PodDisruptionBudget waits for each new pod"
    return f"its PodDisruptionBudget cannot prevent this: {_more_replicas(plight)}, or start sooner"


def _slow_detection(plight: Plight) -> str:
    whole = REMEDIES["slow-detection"]
    return whole.partition(";")[0] if plight.setup.manager or plight.setup.singleton else whole


def _pinned(plight: Plight) -> str:
    if (seconds := plight.setup.toleration_seconds) is None:
        return REMEDIES["pinned-to-dead-node"]
    if seconds <= _SHORT_SECONDS:
        return f"{_OUT_OF_SERVICE}, to move its pods at once"
    return f"shorten tolerationSeconds from {seconds}, so that a pod leaves a dead node sooner"


def _volume_attach(plight: Plight) -> str:
    taint, _, recreate = REMEDIES["volume-attach"].partition("; ")
    if plight.kind != "Deployment" or plight.setup.recreates or plight.setup.manager:
        return taint
    return recreate if plight.rolling and not plight.node_died else REMEDIES["volume-attach"]


def _anti_affinity(plight: Plight) -> str:
    whole = REMEDIES["anti-affinity"]
    return whole if plight.rolling and plight.setup.rolls_safely else whole.partition(";")[0]


def _node_affinity(plight: Plight) -> str:
    zones = _zones(plight) - {""}
    if plight.node_died and len(_nodes(plight)) > 1 and len(zones) == 1:
        return f"its nodeSelector or node affinity holds it to zone {min(zones)}: allow others too"
    return REMEDIES["node-affinity"]


def _topology_spread(plight: Plight) -> str:
    if not plight.setup.honors_taints:
        return REMEDIES["topology-spread"]
    return "keep room in each zone or node that it spreads over, or raise maxSkew"


def _budget_blocks(plight: Plight) -> str:
    budget = plight.setup.budget
    if budget is None:
        return REMEDIES["budget-blocks"]
    if budget.allows:
        policy = ", or set unhealthyPodEvictionPolicy: AlwaysAllow" * (not budget.evicts_unready)
        return f"the budget has room once its other pods are Ready: get those to run{policy}"
    if plight.setup.singleton:
        instead = plight.setup.singleton
        return f"it cannot simply run twice: set maxUnavailable: 1 and accept a gap, or {instead}"
    more = f"{_more_replicas(plight)}, or " * (not budget.frozen)
    return f"leave the budget room: {more}set maxUnavailable: 1"


def _rollout(plight: Plight) -> str:
    setup = plight.setup
    if setup.singleton and not setup.presumed:
        return f"it cannot simply run twice, so each rollout is a gap: {setup.singleton}"
    if plight.kind in ("Deployment", "Rollout") and not setup.rolls_safely:
        probe = " and a readiness probe" * (not setup.probe)
        instead = ", not by Recreate, if two versions may run at once" * setup.recreates
        return f"roll with maxUnavailable: 0{probe}{instead}"
    if not setup.probe:
        return "add a readiness probe, so that the rollout waits for each new pod"
    if plight.kind != "Deployment" and plight.replicas == 1:
        return _single_replica(plight)
    return "make the readiness probe pass only once the pod can serve, or set minReadySeconds"


def _traffic(plight: Plight) -> str:
    setup = plight.setup
    lacks = [
        "a second replica" * (plight.replicas == 1 and not setup.singleton),
        "a readiness probe" * (not setup.probe),
        "a preStop sleep that outlasts the endpoint's removal" * (not setup.pre_stop),
    ]
    if any(lacks):
        return f"add {listing(filter(None, lacks))}"
    return "make its preStop hook outlast the endpoint's removal, or let clients retry"


def _overload(plight: Plight) -> str:
    if plight.setup.singleton:
        return f"give its pod more capacity, or {plight.setup.singleton}"
    if plight.setup.autoscaled:
        return "raise its autoscaler's minReplicas, so that the pods left can carry the load"
    return REMEDIES["overload"]


def _load_balancer(plight: Plight) -> str:
    if plight.node_died:
        return "have the load balancer check more often, and give up after fewer failures"
    if plight.setup.pre_stop:
        return (
            "make each container's preStop hook outlast the load balancer's checks and its "
            "deregistration; or check more often"
        )
    return REMEDIES["load-balancer"]


def _quorum(plight: Plight) -> str:
    if plight.replicas == 1:
        return plight.setup.singleton or REMEDIES["quorum"]
    parts = [
        "run an odd number of voters" * (plight.replicas % 2 == 0),
        _spread(plight),
        f"add {_BUDGET}" * (not plight.setup.budget and not plight.node_died),
    ]
    return "; ".join(filter(None, parts)) or "add two voters, out of the fault's reach"


def _failover(plight: Plight) -> str:
    retry = "let clients retry for as long as a failover takes"
    return retry if plight.apart else f"keep a Ready replica on another node; {retry}"


_FITTED: Final[dict[Category, Callable[[Plight], str]]] = {
    "single-replica": _single_replica,
    "co-located": _co_located,
    "no-budget": _no_budget,
    "slow-detection": _slow_detection,
    "pinned-to-dead-node": _pinned,
    "volume-attach": _volume_attach,
    "anti-affinity": _anti_affinity,
    "node-affinity": _node_affinity,
    "topology-spread": _topology_spread,
    "budget-blocks": _budget_blocks,
    "rollout": _rollout,
    "traffic": _traffic,
    "overload": _overload,
    "load-balancer": _load_balancer,
    "quorum": _quorum,
    "failover": _failover,
}
