"""The faults that a search can choose from, and the scenario that a sequence of them makes."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Final, NamedTuple, TypeAlias

from twin.drivers.studies.nodes import movable
from twin.engine.spans import MINUTE_MS, SECOND_MS
from twin.model.node import NO_EXECUTE, Node, Taint
from twin.model.pod import Pod
from twin.model.selector import LabelSelector
from twin.model.workloads import DaemonSet, Deployment, StatefulSet
from twin.scenarios import actions as a
from twin.scenarios.format import Scenario
from twin.scenarios.steps import Step
from twin.start.base import Base

KINDS: Final = ("drain", "failure", "taint", "rollout", "gate", "kill")
# A failed node stays down until the default toleration has run out. A drain's timeout is longer
# still, so that a drain fails only if something other than that outage blocks it.
OUTAGE_MS: Final = 8 * MINUTE_MS
DRAIN_TIMEOUT_MS: Final = 15 * MINUTE_MS
_TAINT: Final = Taint("k8s-twin/search", NO_EXECUTE)


@dataclass(frozen=True)
class Fault:
    kind: str
    # A node, a workload, or a workload and one of its containers.
    target: str
    action: a.Action = field(compare=False)
    # How many of each workload's pods it hits, as they are placed at time zero.
    pods_hit: dict[str, int] = field(compare=False)

    @property
    def on_node(self) -> bool:
        return isinstance(self.action, a.NodeAction)

    def __str__(self) -> str:
        return {
            "drain": f"drain {self.target}",
            "failure": f"crash {self.target} for {OUTAGE_MS // MINUTE_MS} min",
            "taint": f"taint {self.target} NoExecute",
            "rollout": f"roll out {self.target}",
            "gate": f"release the gates of {self.target}",
            "kill": f"kill a container of {self.target}",
        }[self.kind]


class Timed(NamedTuple):
    at_seconds: int
    fault: Fault


# The faults of one run, sorted by time, with the first at zero.
Attempt: TypeAlias = tuple[Timed, ...]


def all_faults(base: Base, nodes: Sequence[Node], kinds: Collection[str] = KINDS) -> list[Fault]:
    faults = [fault for node in nodes for fault in _node_faults(base, node.name)]
    faults += [fault for ref in base.initial.workloads for fault in _workload_faults(base, ref)]
    return [fault for fault in faults if fault.kind in kinds]


def normalized(timed: Sequence[Timed]) -> Attempt:
    ordered = sorted(timed, key=lambda each: (each.at_seconds, each.fault.kind, each.fault.target))
    return tuple(Timed(at - ordered[0].at_seconds, fault) for at, fault in ordered)


def is_redundant(attempt: Sequence[Timed], fault: Fault) -> bool:
    """Whether the attempt already has a fault on that node, or the same fault on that workload."""
    return fault.kind != "kill" and any(
        other.target == fault.target and (fault.on_node or other.kind == fault.kind)
        for _, other in attempt
    )


def scenario_of(attempt: Attempt, skeleton: Scenario) -> Scenario:
    steps = tuple(Step(at_ms=at * SECOND_MS, action=fault.action) for at, fault in attempt)
    return skeleton.with_fields(steps=steps)


def _node_faults(base: Base, name: str) -> Iterator[Fault]:
    pods_hit = dict(Counter(pod.workload for pod in movable(base.store, name) if pod.ready))
    yield Fault("drain", name, a.Drain(node=name, timeout_ms=DRAIN_TIMEOUT_MS), pods_hit)
    yield Fault("failure", name, a.FailNode(node=name, for_ms=OUTAGE_MS), pods_hit)
    yield Fault("taint", name, a.AddTaint(node=name, taint=_TAINT), pods_hit)


def _workload_faults(base: Base, ref: str) -> Iterator[Fault]:
    pods = [pod for pod in base.pods_of(ref) if pod.active]
    workload = base.store.find(ref)
    if not pods or pods[0].mirror:
        return
    if any(pod.gates for pod in pods):
        yield Fault("gate", ref, a.ReleaseGate(**_pod_fields(pods[0], workload)), {ref: 0})
    if not isinstance(workload, Deployment | StatefulSet | DaemonSet):
        return
    if not (ready := sum(pod.ready for pod in pods)):
        return
    if not (isinstance(workload, Deployment) and workload.spec.paused):
        yield Fault("rollout", ref, a.RolloutRestart(workload=ref), {ref: ready})
    containers = workload.spec.template.spec.containers
    for container in containers:
        kill = a.KillContainer(**_pod_fields(pods[0], workload), count=1, container=container.name)
        yield Fault("kill", f"{ref} ({container.name})" if containers[1:] else ref, kill, {ref: 1})


def _pod_fields(pod: Pod, workload: object) -> dict[str, Any]:
    """Return the fields that target the pods. A selector is best: it survives their replacement."""
    if isinstance(workload, Deployment | StatefulSet | DaemonSet):
        return {"selector": workload.spec.selector, "namespace": pod.namespace}
    if pod.owner and pod.labels:
        return {"selector": LabelSelector(pod.labels), "namespace": pod.namespace}
    return {"pod": pod.key}
