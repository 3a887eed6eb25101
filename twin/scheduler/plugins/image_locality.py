"""ImageLocality: prefers nodes that have the pod's images already.

Upstream: pkg/scheduler/framework/plugins/imagelocality/image_locality.go.
"""

from typing import Final

import numpy as np

from twin.model.pod import Pod
from twin.scheduler.arrays import Ints, Rows
from twin.scheduler.cluster import Cluster
from twin.scheduler.nodes import NodeTable
from twin.scheduler.plugin import MAX_NODE_SCORE, SKIP, Score, Scores

_MIN_BYTES: Final = 23 * 2**20
_MAX_BYTES_PER_CONTAINER: Final = 1000 * 2**20


class ImageLocality(Score):
    name = "ImageLocality"

    def score(self, pod: Pod, cluster: Cluster, rows: Rows) -> Scores:
        """Upstream: sumImageScores, scaledImageScore, calculatePriority."""
        nodes, spec = cluster.nodes, pod.template.spec
        images = _images(nodes)
        if not images:
            return SKIP
        names = tuple(_normalized(c.image) for c in spec.init_containers + spec.containers)
        if not any(name in images for name in names):
            return SKIP
        scores: Ints | None = nodes.by_labels.get((self.name, names))
        if scores is None:
            present = nodes.zeros()
            for size_bytes, holders in filter(None, map(images.get, names)):
                # An image that few nodes have counts for less, or they would draw every pod.
                present[holders] += int(size_bytes * (len(holders) / nodes.count))
            span = _MAX_BYTES_PER_CONTAINER * len(names) - _MIN_BYTES
            scores = MAX_NODE_SCORE * np.clip(present - _MIN_BYTES, 0, span) // span
            nodes.by_labels.keep((self.name, names), scores)
        return scores.take(rows)


def _images(nodes: NodeTable) -> dict[str, tuple[int, list[int]]]:
    """Return each image's size and the rows that hold it."""
    images: dict[str, tuple[int, list[int]]] | None = nodes.by_labels.get("images")
    if images is None:
        images = {}
        for row, node in enumerate(nodes.objects):
            if node.status.images and not nodes.absent[row]:
                sizes = {n: image.size_bytes for image in node.status.images for n in image.names}
                for name, size_bytes in sizes.items():
                    images.setdefault(name, (size_bytes, []))[1].append(row)
        nodes.by_labels.keep("images", images)
    return images


def _normalized(image: str) -> str:
    """Upstream: normalizedImageName."""
    return image if image.rfind(":") > image.rfind("/") else f"{image}:latest"
