"""Tells a finding that is new because the twin sees more from one that is a regression."""

from collections.abc import Sequence
from typing import Final

from twin.model.snapshot import Snapshot
from twin.reports.regress.causes import ClusterChange
from twin.reports.verdict.judgement import Finding
from twin.scenarios.findings import ON_REQUESTS

# A baseline without a `sight` is from a release that had neither these codes nor these categories.
_LATER_CODES: Final = frozenset(
    {*ON_REQUESTS, "failover", "cannot-restart", "port-closed", "blind-spot"}
)
_LATER_CATEGORIES: Final = frozenset({"quorum", "operator-budget", "missing-config"})


def sight_of(snapshot: Snapshot) -> tuple[str, ...]:
    """Name what this release sees in the snapshot, beyond what the first one did."""
    return ("add-ons",) if snapshot.format_1 else ("add-ons", "requests")


def is_only_seen_now(
    finding: Finding, causes: Sequence[ClusterChange], changes: Sequence[ClusterChange]
) -> bool:
    """`causes` are those of the cluster's `changes` that bear on the finding."""
    later = finding.code in _LATER_CODES or finding.category in _LATER_CATEGORIES
    return not changes or (later and all(each.incidental for each in causes))
