"""Judges one pod against every node, with the scheduler's own code, and places nothing.

No upstream file: kube-scheduler has no dry run.
"""

from dataclasses import dataclass, field
from typing import Final, NamedTuple

import numpy as np
from msgspec.structs import replace

from twin.model.pod import Pod
from twin.run import Doubt
from twin.scheduler.cluster import Cluster
from twin.scheduler.config import SchedulerConfig, SchedulerProfile
from twin.scheduler.doubts import doubts_about, no_profile
from twin.scheduler.filtering import Filtering
from twin.scheduler.fit_error import FitError
from twin.scheduler.scoring import scores_by_plugin

GATED: Final = "Scheduling is blocked due to non-empty scheduling gates"


class NodeAnswer(NamedTuple):
    reasons: list[str]
    # Weighted, by plugin. With a single feasible node the scheduler does not score.
    scores: dict[str, int]


@dataclass
class Explanation:
    pod: str
    # None if the pod fits.
    message: str | None = None
    cause: str = ""
    nodes: dict[str, NodeAnswer] = field(default_factory=dict)
    # The nodes that share the highest total.
    best: list[str] = field(default_factory=list)
    # Where it would preempt, and whom.
    nominated_node: str = ""
    victims: list[str] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)


def explain(pod: Pod, cluster: Cluster, config: SchedulerConfig) -> Explanation:
    """If a pod of the same name is on a node, it is taken off that node for the dry run."""
    profile = config.profile(pod.template.spec.scheduler_name)
    if profile is None:
        doubt = no_profile(pod)
        return Explanation(pod.key, doubt.summary, doubts=[doubt])
    stored = cluster.store.pods.get(pod.key)
    if stored is None:
        return _judge(pod, cluster, profile)
    with cluster.without(stored):
        return _judge(replace(pod, node="") if pod is stored else pod, cluster, profile)


def _judge(pod: Pod, cluster: Cluster, profile: SchedulerProfile) -> Explanation:
    filtering = Filtering(pod, cluster, profile)
    names = cluster.nodes.names
    answer = Explanation(pod.key, doubts=list(doubts_about(pod, filtering)))
    for name in sorted(cluster.store.nodes.keys()):
        answer.nodes[name] = NodeAnswer(filtering.reasons(cluster.nodes.row_of[name]), {})
    rows = filtering.feasible.nonzero()[0]
    if len(rows) > 1:
        for plugin, scores in scores_by_plugin(pod, cluster, profile, rows).items():
            for row, score in zip(rows, np.broadcast_to(scores, len(rows)).tolist(), strict=True):
                answer.nodes[names[row]].scores[plugin] = score
    totals = {names[row]: sum(answer.nodes[names[row]].scores.values()) for row in rows}
    top = max(totals.values(), default=0)
    answer.best = sorted(name for name, total in totals.items() if total == top)
    if pod.nominated_node in totals:
        answer.best = [pod.nominated_node]
    if not totals:
        failure = FitError(filtering)
        answer.message, answer.cause = failure.message, failure.cause
        if candidate := failure.preemption.candidate:
            answer.nominated_node = names[candidate.row]
            answer.victims = sorted(victim.key for victim in candidate.victims)
    if pod.gates:
        answer.message, answer.cause = GATED, f"it is held by the gate {', '.join(pod.gates)}"
    return answer
