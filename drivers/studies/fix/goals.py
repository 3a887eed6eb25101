"""What a change has to achieve."""

from collections.abc import Collection, Iterable
from typing import Final, NamedTuple

from twin.model.meta import HOSTNAME, ZONE
from twin.reports.studies.outcome import Outcome
from twin.reports.verdict.judgement import Finding
from twin.scenarios.actions import NodeAction
from twin.scenarios.findings import LOST_SECONDS
from twin.scenarios.format import Scenario
from twin.start.base import Base

# These are broken by how long a pod is gone, however many others are left.
_ON_TIME: Final = ("recovers-within", "short")


class Goal(NamedTuple):
    # The ids of the findings that must be gone, and the workloads of the one being fixed now.
    ids: frozenset[str]
    workloads: Collection[str]
    # An entry point's finding has one id for all of its root causes. Each of these pairs has such
    # an id, and a workload that must cease to be a cause. The finding may stay for another.
    causes: frozenset[tuple[str, str]] = frozenset()
    # The ids of the findings that earlier changes cleared, and that must not come back.
    cleared: frozenset[str] = frozenset()

    @property
    def every_id(self) -> frozenset[str]:
        return self.ids | self.cleared

    def own(self) -> "Goal":
        """Return the part that is about its workloads, which must hold wherever they now run."""
        ends = tuple(f":{ref}" for ref in self.workloads)
        return self._replace(
            causes=frozenset(each for each in self.causes if each[1] in self.workloads),
            cleared=frozenset(key for key in self.cleared if key.endswith(ends)),
        )


def goal_of(findings: Iterable[Finding], workloads: Collection[str]) -> Goal:
    ids, causes = set(), set()
    for finding in findings:
        if finding.code in LOST_SECONDS and finding.workload:
            causes.add((finding.id, finding.workload))
        else:
            ids.add(finding.id)
    return Goal(frozenset(ids), workloads, frozenset(causes))


def share_of(outcome: Outcome, finding: Finding, workload: str) -> float:
    """Return the lost seconds at the finding's entry point that the workload is the cause of."""
    entries = (e for e in outcome.judgement.entry_points if e.entry_point in finding.objects)
    return sum(r.lost_seconds for e in entries for r in e.root_causes if r.workload == workload)


def spreads_against(scenario: Scenario) -> tuple[str, ...]:
    """Return the topology keys of the hard spreads that keep a pod out of the faults' reach."""
    actions = [step.action for step in scenario.steps if isinstance(step.action, NodeAction)]
    wide = [each for each in actions if not (each.node or each.nodes_of or each.count == 1)]
    if not wide:
        return HOSTNAME, ZONE
    return (ZONE,) if all(each.names_whole_zones for each in wide) else ()


def is_placement(base: Base, scenario: Scenario, finding: Finding) -> bool:
    """Whether the cause is that the pods are together, and a hard spread would part them."""
    keys, nodes = spreads_against(scenario), base.store.nodes
    if finding.category not in {"co-located", "quorum"} or finding.code in _ON_TIME or not keys:
        return False
    hosts = [pod.node for pod in base.pods_of(finding.workload or "") if pod.node in nodes]
    if HOSTNAME in keys:
        return _crowded(hosts, len(nodes))
    return _crowded([nodes[name].zone for name in hosts], len({node.zone for node in nodes}))


def _crowded(places: list[str], available: int) -> bool:
    """Whether one place has more of the pods than an even spread would give it."""
    return bool(places) and max(map(places.count, set(places))) > -(-len(places) // available)
