"""CpuUsageScore: prefers the nodes whose measured CPU use is low."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from twin.model.pod import Pod
from twin.model.quantity import CPU, amount
from twin.scheduler.arrays import Rows
from twin.scheduler.cluster import Cluster
from twin.scheduler.plugin import MAX_NODE_SCORE, Score, Scores


@dataclass(frozen=True)
class CpuUsageScore(Score):
    name = "CpuUsageScore"

    used_millicores: dict[str, int]

    @classmethod
    def configure(cls, args: dict[str, Any], folder: Path) -> Self:
        """Read what `kubectl top nodes` printed."""
        if set(args) != {"usageFile"}:
            raise ValueError("its one argument is usageFile, the output of kubectl top nodes")
        lines = [line.split() for line in (folder / args["usageFile"]).read_text().splitlines()]
        measured = [words for words in lines if len(words) > 1 and words[1][0].isdigit()]
        return cls({name: amount(CPU, used) for name, used, *_ in measured})

    def score(self, pod: Pod, cluster: Cluster, rows: Rows) -> Scores:
        """A node that was not measured is taken to use what its pods request."""
        capacity = cluster.room.allocatable[CPU][rows]
        requested = capacity - cluster.room.free[CPU][rows]
        measured = np.array([self.used_millicores.get(cluster.nodes.names[r], -1) for r in rows])
        idle = np.maximum(capacity - np.where(measured < 0, requested, measured), 0)
        scores: Scores = MAX_NODE_SCORE * idle // np.maximum(capacity, 1)
        return scores
