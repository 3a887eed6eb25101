"""Turns the counts of PodTopologySpread's soft constraints into scores.

Upstream: pkg/scheduler/framework/plugins/podtopologyspread/scoring.go.
"""

import math
from functools import lru_cache
from typing import Any, Final, TypeAlias

import numpy as np

from twin.scheduler.arrays import Ints, Rows
from twin.scheduler.cluster import Cluster
from twin.scheduler.nodes import Domains
from twin.scheduler.plugin import MAX_NODE_SCORE, Scores
from twin.scheduler.topology_counts import Group

# A constraint: the pods that it counts, its domains, and its maxSkew less one. A zone stands for
# the domain of any key but the hostname, and has its pods counted already.
OnHosts: TypeAlias = tuple[Group, Domains, int]
InZones: TypeAlias = tuple[Ints, Domains, int]

_FEW_ZONES: Final = 16


def spread_scores(
    on_hosts: list[OnHosts], in_zones: list[InZones], cluster: Cluster, rows: Rows
) -> Scores:
    """Upstream: scoreForCount, topologyNormalizingWeight."""
    if len(in_zones) == 1 and len(on_hosts) < 2:
        if (scores := _by_class(on_hosts, *in_zones[0], cluster, rows)) is not None:
            return scores
    shares = []
    for group, domains, skew in on_hosts:
        counts = cluster.topology.per_row(group, cluster.nodes, rows)
        shares.append((counts * _weight(len(rows)) + skew, domains))
    for counts, domains, skew in in_zones:
        ids = domains.ids.take(rows)
        weight = _weight(len(np.bincount(ids).nonzero()[0]))
        shares.append(((counts * weight + skew).take(ids), domains))
    # A node that lacks a constraint's label has no share of it.
    labelled = (s if d.missing is None else s * ~d.missing.take(rows) for s, d in shares)
    return _normalized(sum(labelled))


def _by_class(
    on_hosts: list[OnHosts], counts: Ints, zones: Domains, skew: int, cluster: Cluster, rows: Rows
) -> Ints | None:
    """A quicker way for the usual case, in which there are few zones and no label is missing.

    Nodes score alike if they share a zone and have equally many of the pods. Such classes are few,
    and recur from pod to pod, so their scores are looked up.
    """
    if zones.size > _FEW_ZONES or zones.missing is not None:
        return None
    classes = zones.ids.take(rows)
    for group, hosts, more in on_hosts:
        if hosts.missing is not None:
            return None
        classes += cluster.topology.per_row(group, cluster.nodes, rows, zones.size)
        skew += more
    present = np.bincount(classes).nonzero()[0]
    return _class_scores(present.tobytes(), counts.tobytes(), skew, len(rows)).take(classes)


@lru_cache(maxsize=4096)
def _class_scores(present: bytes, by_zone: bytes, skew: int, hosts: int) -> Ints:
    """A class is a zone's number, plus the pods on the node times the number of zones."""
    classes, counts = np.frombuffer(present, np.intp), np.frombuffer(by_zone, np.int64)
    on_host, zone = np.divmod(classes, len(counts))
    total = on_host * _weight(hosts) + counts[zone] * _weight(len({*zone.tolist()})) + skew
    scores = np.zeros(classes[-1] + 1, np.int64)
    scores[classes] = _normalized(total)
    return scores


def _weight(domains: int) -> float:
    return math.log(domains + 2)


def _normalized(total: Any) -> Scores:
    """Upstream: PodTopologySpread.NormalizeScore."""
    # Adding a half makes the truncation round.
    raw: Ints = (total + 0.5).astype(np.int64)
    least, most = raw.item(raw.argmin()), raw.item(raw.argmax())
    if least == most:
        return MAX_NODE_SCORE
    scores: Ints = (most + least - raw) * MAX_NODE_SCORE // most
    return scores
