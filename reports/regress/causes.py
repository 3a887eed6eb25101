"""Finds what changed in a cluster, and which of those changes explain a finding."""

from typing import Final

from msgspec import Struct

from twin.refs import kind_of
from twin.reports.regress.facts import CLUSTER, INCIDENTAL, Facts
from twin.reports.verdict.judgement import Category, Finding

_KIND_NAMES: Final = {"PodDisruptionBudget": "PDB"}
# Findings that another workload or the nodes can bring about.
_SHARED_CAUSES: Final[frozenset[Category]] = frozenset(
    {
        *("no-capacity", "no-node", "preempted", "eviction-paused", "create-refused"),
        *("volume-zone", "anti-affinity", "topology-spread", "node-affinity"),
    }
)
_MOST_CAUSES: Final = 4


class ClusterChange(Struct, frozen=True):
    # `NAMESPACE/Kind/name`, or `cluster`.
    object: str
    # `replicas 3 → 1`, `PDB added`
    change: str
    # Whether it may be no more than the effect of another change, or of chance.
    incidental: bool = False

    def __str__(self) -> str:
        return f"{self.object.lstrip('/')}: {self.change}"


def changes_between(before: Facts, after: Facts) -> list[ClusterChange]:
    changes = []
    for ref in {**after.objects, **before.objects}:
        old, new = before.objects.get(ref), after.objects.get(ref)
        if old is None or new is None:
            kind = kind_of(ref)
            weightiest = " ".join(next(iter((new or old or {}).items()), ()))
            what = f"{_KIND_NAMES.get(kind, kind)} {'added' if old is None else 'removed'}"
            changes.append(ClusterChange(ref, f"{what} ({weightiest})" if weightiest else what))
            continue
        changes += [
            ClusterChange(ref, _moved(name, old.get(name), new.get(name)), name in INCIDENTAL)
            for name in {**new, **old}
            if old.get(name) != new.get(name)
        ]
    return changes


def explain(
    finding: Finding, changes: list[ClusterChange], before: Facts, after: Facts
) -> list[ClusterChange]:
    """Return the changes nearest to the finding: to its own objects, else to the cluster."""
    named = {*filter(None, [finding.workload]), *finding.objects}
    workloads = {finding.workload or ""}
    if finding.workload is None:
        # A Service or a budget stands for the workloads behind it.
        for facts in (before, after):
            workloads |= {ref for ref, links in facts.links.items() if named.intersection(links)}
    linked = (facts.links.get(ref, ()) for facts in (before, after) for ref in workloads)
    near = named.union(workloads, *linked)
    own = [each for each in changes if each.object in near]
    own.sort(key=lambda each: each.object not in named)
    of_cluster = [each for each in changes if each.object == CLUSTER]
    others = [each for each in changes if each.object not in near and each.object != CLUSTER]
    if finding.category in _SHARED_CAUSES:
        ranked = [_deliberate(own + of_cluster), _deliberate(others), own + of_cluster]
    else:
        ranked = [_deliberate(own), _deliberate(of_cluster) + own]
        ranked += [] if finding.workload else [_deliberate(others)]
    return next(filter(None, ranked), [])[:_MOST_CAUSES]


def _deliberate(changes: list[ClusterChange]) -> list[ClusterChange]:
    return [each for each in changes if not each.incidental]


def _moved(name: str, old: str | None, new: str | None) -> str:
    return f"{name} {old or 'none'} → {new or 'none'}"
