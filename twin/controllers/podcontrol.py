"""How a controller makes, creates and deletes pods, within its client's rate limit.

Upstream: pkg/controller/controller_utils.go, pkg/controller/replicaset/replica_set.go,
pkg/api/v1/pod/util.go, k8s.io/apiserver/pkg/storage/names/generate.go.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Final
from zlib import crc32

import msgspec
from msgspec.structs import replace

from twin.apiserver.admission.injection import with_injections
from twin.apiserver.admission.webhooks import WebhookError
from twin.controllers.workqueue import WorkQueue
from twin.engine.clock import RateLimiter
from twin.engine.spans import NEVER_MS
from twin.errors import RefusedError
from twin.model.pod import Pod
from twin.model.podspec import PodSpec, PodTemplateSpec
from twin.model.policy import LimitRange, PriorityClass, RuntimeClass
from twin.model.template import Template
from twin.refs import kind_of, namespace_of, split_ref
from twin.world import World

# Kubernetes' alphabet for generated names.
_ALPHABET: Final = "bcdfghjklmnpqrstvwxz2456789"


def hashed(text: bytes, length: int) -> str:
    number, letters = (crc32(text) * 0x9E3779B97F4A7C15 >> 16) % 27**length, ""
    for _ in range(length):
        letters += _ALPHABET[number % 27]
        number //= 27
    return letters


def template_hash(template: PodTemplateSpec) -> str:
    """Upstream: ComputeHash."""
    return hashed(msgspec.msgpack.encode(template.without_excerpts()), 10)


class PodControl:
    def __init__(self, world: World, queue: WorkQueue) -> None:
        self._world = world
        self._queue = queue
        settings = world.settings
        self._limiter = RateLimiter(world.clock, settings.kube_api_qps, settings.kube_api_burst)
        self._in_flight: Counter[str] = Counter()
        # For each key whose last pod the API server refused, its answer.
        self.refusals: dict[str, str] = {}
        # What admission made of each owner's last source, until one of its inputs changes.
        self._templates: dict[str, tuple[PodTemplateSpec, Template]] = {}
        for cls in (LimitRange, PriorityClass, RuntimeClass):
            world.store.tables[cls.kind()].watch(lambda *_: self._templates.clear())
        self._named: defaultdict[str, int] = defaultdict(int)

    def busy(self, key: str) -> bool:
        """Whether earlier writes are still under way; the key is queued again after them."""
        # Upstream: SatisfiedExpectations.
        return key in self._in_flight

    def available(self, key: str, pod: Pod, min_ready_seconds: int) -> bool:
        """Whether the pod is available. If minReadySeconds are left, the key is queued for then."""
        # Upstream: IsPodAvailable.
        if not pod.ready or pod.deleted_ms is not None:
            return False
        due_ms = pod.ready_since_ms + min_ready_seconds * 1000
        if due_ms > self._world.clock.now_ms:
            self._queue.add_at(key, due_ms)
        return due_ms <= self._world.clock.now_ms

    def generate_name(self, owner: str) -> str:
        """Upstream: GenerateName."""
        namespace, _, prefix = split_ref(owner)
        while True:
            number = self._named[owner] = self._named[owner] + 1
            name = f"{prefix[:57]}-{hashed(f'{owner}#{number}'.encode(), 5)}"
            key = f"{namespace}/{name}"
            if not (self._world.store.pods.get(key) or self._world.base.store.pods.get(key)):
                return name

    def make(
        self,
        owner: str,
        workload: str,
        source: PodTemplateSpec,
        name: str | None = None,
        finish: Callable[[dict[str, str], PodSpec], tuple[dict[str, str], PodSpec]] | None = None,
    ) -> Pod:
        """Return a new pod from `source`. `finish` adds what differs from pod to pod."""
        # Upstream: GetPodFromTemplate.
        api = self._world.api
        name = name or self.generate_name(owner)
        # A CronJob's Jobs all have the same source.
        maker = workload if kind_of(workload) == "CronJob" else owner
        cached = None if finish else self._templates.get(maker)
        if cached is None or cached[0] is not source:
            parts = with_injections(self._world.base, workload, owner, name, source)
            labels, spec = finish(*parts) if finish else parts
            template = api.admission.mutate(namespace_of(owner), labels, spec)
            cached = self._templates[maker] = source, template
        template = cached[1]
        if template.spec.readiness_gates != source.spec.readiness_gates:
            template = self._as_injected_now(template, source.spec)
        pod = api.new_pod(name, template, owner, workload)
        if source.spec.node_name or source.spec.scheduling_gates or source.metadata.annotations:
            gates = tuple(gate.name for gate in source.spec.scheduling_gates)
            annotations = source.metadata.annotations or None
            pod = replace(pod, node=source.spec.node_name, gates=gates, annotations=annotations)
        return pod

    def _as_injected_now(self, template: Template, source: PodSpec) -> Template:
        """An add-on's webhook injects no readiness gate while no pod of it serves."""
        world, spec = self._world, template.spec
        down = tuple(
            key for key, name in world.addons.gate_openers.items() if not world.is_up(name)
        )
        kept = tuple(
            gate
            for gate in spec.readiness_gates
            if gate in source.readiness_gates or not gate.condition_type.startswith(down)
        )
        if kept == spec.readiness_gates:
            return template
        spec = replace(spec, readiness_gates=kept)
        return world.store.templates.intern(template.namespace, template.labels, spec)

    def create(self, key: str, workload: str, makers: Sequence[Callable[[], Pod]]) -> None:
        """Create a pod with each maker. A refusal ends the batch, and the key is retried."""
        # Upstream: slowStartBatch.
        for make in makers:
            if key in self.refusals and self._would_fail(make):
                self._create(key, workload, make)
                return
            if wait_ms := self._limiter.reserve_ms():
                self._later(key, wait_ms, self._create, key, workload, make)
            elif not self._create(key, workload, make):
                return

    def delete(self, key: str, pods: Iterable[Pod], cause: str) -> None:
        for pod in pods:
            if wait_ms := self._limiter.reserve_ms():
                self._later(key, wait_ms, self._delete, key, pod, cause)
            elif not self._delete(key, pod, cause):
                return

    def _delete(self, key: str, pod: Pod, cause: str) -> bool:
        try:
            self._world.api.delete_pod(pod, "", cause)
        except WebhookError as error:
            self._queue.refused(key, error)
            return False
        return True

    def _create(self, key: str, workload: str, make: Callable[[], Pod]) -> bool:
        try:
            self._world.api.create_pod(make())
        except RefusedError as error:
            if self.refusals.get(key) != str(error):
                self.refusals[key] = str(error)
                self._world.history.workload(workload, "createRefused", str(error))
            self._queue.retry(key, lambda: not self._would_fail(make, NEVER_MS))
            return False
        if self.refusals.pop(key, None):
            self._queue.succeeded(key)
        return True

    def _would_fail(self, make: Callable[[], Pod], at_ms: int | None = None) -> bool:
        try:
            self._world.api.check_creation(make(), at_ms)
        except RefusedError:
            return True
        return False

    def _later(self, key: str, wait_ms: int, write: Callable[..., object], *args: object) -> None:
        self._in_flight[key] += 1
        self._world.clock.after(wait_ms, self._write, key, write, args)

    def _write(self, key: str, write: Callable[..., object], args: tuple[object, ...]) -> None:
        refused = self._world.control_plane_up and write(*args) is False
        self._in_flight[key] -= 1
        if not self._in_flight[key]:
            del self._in_flight[key]
            if not refused:
                self._queue.add(key)
