"""How long a pod waits for its images.

Upstream: pkg/kubelet/images/image_manager.go, pkg/kubelet/images/puller.go.
"""

from typing import TYPE_CHECKING, Final

from twin.engine.config import NEVER, NEVER_MS, SECOND_MS, Span
from twin.start.base import Base
from twin.world import World

if TYPE_CHECKING:
    from twin.kubelet.worker import PodWorker

# Assumed: the time to pull an image whose size no node lists. The recordings pull no images.
_PULL_TIME: Final = Span(2 * SECOND_MS, 10 * SECOND_MS)
# The speed of a pull, in terms of the size that nodes list, which includes shared layers.
# Assumed: a range around the 140 to 180 MB/s that one cluster on GCP logged.
_SLOW_BYTES_PER_MS: Final = 80_000
_FAST_BYTES_PER_MS: Final = 200_000


class Images:
    def __init__(self, world: World) -> None:
        self._world = world
        self._draws = world.draws("image-pull")
        # For each node, the time from which it has each image, and the time its last pull ends.
        self._present: dict[str, dict[str, int]] = {}
        self._free_ms: dict[str, int] = {}

    def pull_ms(self, worker: "PodWorker") -> int:
        """Pull what the node lacks, and return the wait for the last image."""
        # Upstream: EnsureImageExists, serialImagePuller.
        world, node = self._world, worker.machine.name
        done_ms = now_ms = world.clock.now_ms
        snapshot_node = world.base.store.nodes.get(node)
        # A node that lists no image tells nothing about what it has.
        knowable = snapshot_node is None or bool(snapshot_node.status.images)
        for container in worker.containers:
            image, span = container.spec.image, container.behavior.pull_time
            if span == NEVER:
                worker.record("pullFailed", image, "the image cannot be pulled")
                return NEVER_MS
            if span is None and not knowable:
                continue
            present = self._images_on(node)
            if _short_image(image) not in present:
                serial = world.settings.serialize_image_pulls
                start_ms = max(now_ms, self._free_ms.get(node, 0) if serial else 0)
                span = span or self._guess(image, worker.pod.workload)
                pull_ms = self._draws.span_ms(span, f"{node} {image}")
                present[_short_image(image)] = self._free_ms[node] = start_ms + pull_ms
            done_ms = max(done_ms, present[_short_image(image)])
        return done_ms - now_ms

    def _guess(self, image: str, workload: str) -> Span:
        size_bytes = self._world.base.derived(_sizes).get(_short_image(image))
        pace = "run at 80 to 200 MB/s" if size_bytes else "take 2 to 10 s"
        text = f"Image pulls {pace}, for want of `pullTime`"
        self._world.history.assume(text, workload, stand_in=True)
        if not size_bytes:
            return _PULL_TIME
        return Span(size_bytes // _FAST_BYTES_PER_MS, size_bytes // _SLOW_BYTES_PER_MS)

    def _images_on(self, node: str) -> dict[str, int]:
        if node not in self._present:
            store = self._world.base.store
            snapshot_node = store.nodes.get(node)
            listed = snapshot_node.status.images if snapshot_node else ()
            names = [name for image in listed for name in image.names]
            specs = (pod.template.spec for pod in store.pods.on(node) if pod.ready)
            names += [c.image for spec in specs for c in (*spec.init_containers, *spec.containers)]
            self._present[node] = dict.fromkeys(map(_short_image, names), 0)
        return self._present[node]


def _sizes(base: Base) -> dict[str, int]:
    images = (image for node in base.store.nodes for image in node.status.images)
    return {_short_image(name): image.size_bytes for image in images for name in image.names}


def _short_image(image: str) -> str:
    """Return the image's name without the parts that a runtime adds by default."""
    return image.removeprefix("docker.io/").removeprefix("library/").removesuffix(":latest")
