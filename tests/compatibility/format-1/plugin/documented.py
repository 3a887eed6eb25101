"""Two plugins that between them use every name in the manual's "Your own plugins"."""

from dataclasses import dataclass

import numpy as np

from twin.scheduler.plugin import Filter, Rejection, Score


@dataclass(frozen=True)
class Describe(Filter):
    """Rejects one node, and gives all that it can read as the reason."""

    name = "Describe"

    node: str

    def filter(self, pod, cluster):
        rows = range(cluster.nodes.size)
        row = list(cluster.nodes.names).index(self.node)
        facts = [
            f"label={pod.labels['app']}",
            f"image={pod.template.spec.containers[0].image}",
            f"requests={pod.template.requests['cpu']}",
            f"node={cluster.nodes.objects[row].name}",
            f"allocatable={cluster.room.allocatable['cpu'][row]}",
            f"free={cluster.room.free['cpu'][row]}",
            f"pods={','.join(other.labels['app'] for other in cluster.pods_on(row))}",
        ]
        rejected = np.array([each == row for each in rows])
        return [Rejection(reason=" ".join(facts), nodes=rejected, unresolvable=True)]


class Constant(Score):
    name = "Constant"

    def score(self, pod, cluster, rows):
        return np.full(len(rows), 42)
