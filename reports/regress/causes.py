"""Finds what changed in a cluster, and which of those changes explain a finding."""

from typing import Final

from msgspec import Struct

from twin.refs import kind_of
from twin.reports.regress.facts import CLUSTER, INCIDENTAL, Facts
from twin.reports.verdict.judgement import SHARED_CAUSES, Finding

_KIND_NAMES: Final = {"PodDisruptionBudget": "PDB"}
_MOST_CAUSES: Final = 4


class ClusterChange(Struct, frozen=True):
    # `NAMESPACE/Kind/name`, or `cluster`.
    object: str
    # For example `replicas 3 → 1` or `PDB added`.
    change: str
    # Whether it may only be a side effect of another change, or of chance.
    incidental: bool = False

    def __str__(self) -> str:
        return f"{self.object.lstrip('/')}: {self.change}"


def changes_between(before: Facts, after: Facts) -> list[ClusterChange]:
    changes = []
    for ref in {**after.objects, **before.objects}:
        old, new = before.objects.get(ref), after.objects.get(ref)
        if old is None or new is None:
            kind = kind_of(ref)
            main_fact = " ".join(next(iter((new or old or {}).items()), ()))
            what = f"{_KIND_NAMES.get(kind, kind)} {'added' if old is None else 'removed'}"
            changes.append(ClusterChange(ref, f"{what} ({main_fact})" if main_fact else what))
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
    """Return the likeliest causes: changes to the finding's objects, or else to the cluster."""
    named = {*filter(None, [finding.workload]), *finding.objects}
    workloads = {finding.workload or ""}
    if finding.workload is None:
        # A finding on a Service or a PDB concerns the workloads that it selects.
        for facts in (before, after):
            workloads |= {ref for ref, links in facts.links.items() if named.intersection(links)}
    linked = (facts.links.get(ref, ()) for facts in (before, after) for ref in workloads)
    near = named.union(workloads, *linked)
    own = [each for each in changes if each.object in near]
    own.sort(key=lambda each: each.object not in named)
    of_cluster = [each for each in changes if each.object == CLUSTER]
    others = [each for each in changes if each.object not in near and each.object != CLUSTER]
    if finding.category in SHARED_CAUSES:
        ranked = [_deliberate(own + of_cluster), _deliberate(others), own + of_cluster]
    else:
        ranked = [_deliberate(own), _deliberate(of_cluster) + own]
        ranked += [] if finding.workload else [_deliberate(others)]
    return next(filter(None, ranked), [])[:_MOST_CAUSES]


def _deliberate(changes: list[ClusterChange]) -> list[ClusterChange]:
    return [each for each in changes if not each.incidental]


def _moved(name: str, old: str | None, new: str | None) -> str:
    return f"{name} {old or 'none'} → {new or 'none'}"
