"""Whether a pod gets its images, and how long it waits for them.

Upstream: pkg/kubelet/images/image_manager.go, pkg/kubelet/images/puller.go.
"""

import re
from functools import lru_cache
from itertools import chain
from typing import TYPE_CHECKING, Final

from twin.application import observed_timings as observed
from twin.engine.spans import NEVER, SECOND_MS, Span
from twin.kubelet.configuration import was_written
from twin.model.configuration import Secret
from twin.model.pod import Pod
from twin.model.template import Template
from twin.run import Doubt
from twin.start.absence import is_absent
from twin.start.base import Base
from twin.world import World

if TYPE_CHECKING:
    from twin.kubelet.container import ContainerRun
    from twin.kubelet.worker import PodWorker

# Assumed: the time to pull an image whose size no node lists. The recordings pull no images.
_PULL_TIME: Final = Span(2 * SECOND_MS, 10 * SECOND_MS)
# The speed of a pull, in terms of the size that nodes list, which includes shared layers.
# Assumed: a range around the 140 to 180 MB/s that one cluster on GCP logged.
_SLOW_BYTES_PER_MS: Final = 80_000
_FAST_BYTES_PER_MS: Final = 200_000
# A node lists no more images than this. Upstream constant: the default of nodeStatusMaxImages.
_MOST_LISTED: Final = 50
_STAYS_UNPULLABLE: Final = "An image that a pod in the snapshot cannot pull, no node can"
_REMEDY: Final = "give the workload a behavior with a `pullTime`: a time, or `never`"


class Images:
    def __init__(self, world: World) -> None:
        self._world = world
        self._draws = world.draws("image-pull")
        # For each node, the time from which it has each image, and the time its last pull ends.
        self._present: dict[str, dict[str, int]] = {}
        self._free_ms: dict[str, int] = {}
        self._failures = world.base.derived(_failures)
        self._unlisted = world.base.derived(_unlisted)

    def refusal(self, pod: Pod, container: "ContainerRun") -> str:
        """Return why the container cannot have its image, if so. Upstream: imagePullPrecheck."""
        spec, span = container.spec, container.behavior.pull_time
        policy = spec.image_pull_policy
        if span == NEVER or container.behavior.pull_vouched:
            pulls = policy == "Always" or not container.has_image
            return "the image cannot be pulled" if span == NEVER and pulls else ""
        gone = self._missing_secret(pod)
        if not (self._failures or gone or policy == "Never"):
            return ""
        image = _short_image(spec.image)
        failures = self._failures.get(image, [])
        if any(reason == observed.BAD_IMAGE_NAME for _, reason in failures):
            return "its name is not valid"
        # A pod that waited for the image in the snapshot goes on waiting, whatever its node lists.
        present = image in self._images_on(pod.node) or container.has_image
        if policy != "Always" and present and all(other.uid != pod.uid for other, _ in failures):
            return ""
        if policy == "Never":
            return self._never_pulled(pod, spec.image, seen=bool(failures))
        tried = [other for other, reason in failures if reason != observed.NEVER_PULLED]
        for other in tried:
            if not self._has_other_credentials(pod, other):
                self._world.history.assume(_STAYS_UNPULLABLE, spec.image)
                return f"the snapshot shows {other.name} failing to"
        if tried:
            self._doubt(
                pod, f"may not get {spec.image}: {tried[0].name}, with other secrets, cannot"
            )
        elif gone and (policy == "Always" or pod.node not in self._unlisted):
            # The kubelet pulls without the Secret, which only a private registry minds.
            self._doubt(pod, f"must pull {spec.image}, and its pull secret {gone} does not exist")
        return ""

    def _missing_secret(self, pod: Pod) -> str:
        """Return the name of a pull secret of the pod, if it has some and none of them exists."""
        if not ((excerpt := pod.template.spec.excerpt) and excerpt.image_pull_secrets):
            return ""
        base, store, secrets = self._world.base, self._world.store, sorted(_pull_secrets(pod))
        all_gone = all(is_absent(base, store, Secret, *each) for each in secrets)
        return secrets[0][1] if all_gone else ""

    def _never_pulled(self, pod: Pod, image: str, *, seen: bool) -> str:
        """The node is not known to have an image that the kubelet may not pull."""
        base = self._world.base
        node = base.store.nodes.get(pod.node)
        complete = node is not None and 0 < len(node.status.images) < _MOST_LISTED
        if seen or (complete and _short_image(image) in base.derived(_sizes)):
            return f"{pod.node} lacks it, and its imagePullPolicy is Never"
        if node is None or complete:
            self._doubt(pod, f"never pulls {image}, which {pod.node} may lack")
        else:
            self._world.history.assume("Nodes have the images that are never pulled", image)
        return ""

    def _has_other_credentials(self, pod: Pod, failing: Pod) -> bool:
        ours = _pull_secrets(pod)
        renewed = any(was_written(self._world, Secret, *secret) for secret in ours)
        return renewed or not ours <= _pull_secrets(failing)

    def _doubt(self, pod: Pod, summary: str) -> None:
        self._world.history.doubt(Doubt("blind-spot", pod.workload, summary, _REMEDY))

    def pull_ms(self, worker: "PodWorker") -> int:
        """Pull what the node lacks, and return the wait for the last image."""
        # Upstream: EnsureImageExists, serialImagePuller.
        world, node = self._world, worker.machine.name
        done_ms = now_ms = world.clock.now_ms
        from_ms = now_ms if worker.pulling_since_ms is None else worker.pulling_since_ms
        worker.pulling_since_ms = None
        knowable = node not in self._unlisted
        for container in worker.containers:
            image, span = container.spec.image, container.behavior.pull_time
            if span is None and (not knowable or container.spec.image_pull_policy == "Never"):
                continue
            if span == NEVER or self.refusal(worker.pod, container):
                continue
            present = self._images_on(node)
            if _short_image(image) not in present:
                serial = world.settings.serialize_image_pulls
                span = span or self._guess(image, worker.pod.workload)
                start_ms = self._free_ms.get(node, from_ms) if serial else from_ms
                start_ms = max(start_ms, from_ms)
                # A pull that is long overdue at time zero takes its whole time from now.
                rest = observed.still_possible(span, -start_ms, world.base.lag_ms)
                span, start_ms = (rest, start_ms) if rest else (span, now_ms)
                pull_ms = self._draws.span_ms(span, f"{node} {image}")
                present[_short_image(image)] = self._free_ms[node] = start_ms + pull_ms
            done_ms = max(done_ms, present[_short_image(image)])
        return done_ms - now_ms

    def preload(self, node: str, template: Template) -> None:
        """A new node has these images from the start."""
        images = (_short_image(container.image) for container in template.spec.all_containers)
        self._images_on(node).update(dict.fromkeys(images, 0))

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
            names += [image for pod in store.pods.on(node) for image in _images_run_by(pod)]
            self._present[node] = dict.fromkeys(map(_short_image, names), 0)
        return self._present[node]


def _images_run_by(pod: Pod) -> list[str]:
    spec = pod.template.spec
    running = () if pod.ready else [s.name for s in observed.statuses(pod) if s.state.running]
    return [c.image for c in spec.all_containers if pod.ready or c.name in running]


def _pull_secrets(pod: Pod) -> set[tuple[str, str]]:
    excerpt = pod.template.spec.excerpt
    return {(pod.namespace, each.name) for each in excerpt.image_pull_secrets} if excerpt else set()


def _failures(base: Base) -> dict[str, list[tuple[Pod, str]]]:
    """Return the real pods that could not get each image, with the kubelet's reason."""
    found: dict[str, list[tuple[Pod, str]]] = {}
    for pod in chain(base.store.pods, *base.provenance.originals.values()):
        if pod.ready or not observed.statuses(pod) or pod.terminal:
            continue
        for container in pod.template.spec.all_containers:
            reason = observed.blocked_by(observed.status_of(pod, container.name))
            if reason in observed.PULL_FAILURES:
                found.setdefault(_short_image(container.image), []).append((pod, reason))
    return found


def _unlisted(base: Base) -> set[str]:
    """Return the nodes that list no image, which tells nothing. A new node really has none."""
    return {node.name for node in base.store.nodes if not node.status.images}


def _sizes(base: Base) -> dict[str, int]:
    images = (image for node in base.store.nodes for image in node.status.images)
    return {_short_image(name): image.size_bytes for image in images for name in image.names}


@lru_cache(maxsize=4096)
def _short_image(image: str) -> str:
    """Return the image's name without the parts that a runtime adds by default."""
    # A digest overrides a tag.
    image = re.sub(r":[^:/@]+@", "@", image)
    return image.removeprefix("docker.io/").removeprefix("library/").removesuffix(":latest")
