"""Holds up a pod or a container for want of a ConfigMap, a Secret, or a key of one.

Upstream: pkg/kubelet/kubelet_pods.go, pkg/volume/configmap/configmap.go,
pkg/volume/secret/secret.go, pkg/volume/projected/projected.go.
"""

from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, Final, NamedTuple

from twin.application import observed_timings as observed
from twin.engine.store import Store
from twin.events import CONFIG_ERROR, Missing
from twin.model.configuration import ConfigMap, Secret, ServiceAccount
from twin.model.pod import Pod
from twin.model.references import VOLUMES, Required
from twin.model.template import Template
from twin.run import Doubt
from twin.start.absence import is_absent
from twin.start.base import Base
from twin.world import World

if TYPE_CHECKING:
    from twin.kubelet.worker import PodWorker

_COLLECT: Final = {
    ConfigMap.kind(): "add configmaps to the kubectl line",
    Secret.kind(): "use `twin snapshot --secrets`, or add secrets to the kubectl line",
}
_UNLISTED: Final = {
    kind: f"{kind}s that the snapshot does not list exist (to check, {how})"
    for kind, how in _COLLECT.items()
}
_NO_EXCERPTS: Final = "Pods find their ConfigMaps and Secrets (to check, take a new snapshot)"


class _Stuck(NamedTuple):
    """A part of a pod that is stuck in the snapshot, though nothing is known to be missing."""

    pod: Pod
    part: str
    # What it refers to, of the kinds that were not collected.
    suspects: frozenset[Required]


class Configuration:
    """A `part` of a pod is VOLUMES, or the name of a container, for its environment."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._stuck = world.base.derived(_stuck_parts)
        self._waiting: dict[str, dict[PodWorker, None]] = {}
        # What might make a missing object: by the object's ref, or for any in a namespace.
        self._makers: dict[str, str] = {}
        for cls in (ConfigMap, Secret):
            world.store.table(cls).watch(self._changed)

    def lacking(self, pod: Pod, part: str) -> str:
        """Return what keeps this part of the pod from starting, if anything does."""
        # Upstream: makeEnvironmentVariables, MakePayload.
        world, template = self._world, pod.template
        if template.spec.excerpt is None:
            world.history.assume(_NO_EXCERPTS)
        elif part == VOLUMES:
            self._doubt_account(pod, template.spec.excerpt.service_account_name)
        elif part in template.forbidden_root:
            return CONFIG_ERROR
        for required in template.required.get(part, ()):
            missing = _missing(world.base, world.store, template.namespace, required)
            if isinstance(missing, Missing):
                self._doubt_maker(pod, missing)
                return str(missing)
            if missing is None:
                key = f"{template.namespace}/{required.name}"
                world.history.assume(_UNLISTED[required.cls.kind()], key)
        return self._like_stuck(pod, part) if template.namespace in self._stuck else ""

    def first_missing(self, store: Store, template: Template) -> Missing | None:
        """Return something that such a pod would lack for good, in this state of the cluster."""
        base, namespace = self._world.base, template.namespace
        for required in chain(*template.required.values()):
            missing = _missing(base, store, namespace, required)
            if isinstance(missing, Missing) and not self._maker(namespace, missing):
                return missing
        return None

    def explains(self, pod: Pod) -> bool:
        """Whether a pod that is stuck in the snapshot may be waiting for a volume's object."""
        if not observed.awaits_volumes(pod):
            return False
        base, needs = self._world.base, pod.template.required.get(VOLUMES, ())
        return any(_missing(base, base.store, pod.namespace, each) is not False for each in needs)

    def wait(self, worker: "PodWorker") -> None:
        """Have the worker try again when a ConfigMap or a Secret of its namespace changes."""
        self._waiting.setdefault(worker.pod.namespace, {})[worker] = None

    def note_custom_resource(self, namespace: str, name: str) -> None:
        """A step applied an object whose controller is not modelled, and may write Secrets."""
        self._makers.setdefault(namespace, name)
        self._wake(namespace)

    def _changed(self, old: ConfigMap | None, new: ConfigMap | None) -> None:
        if old and (owners := old.metadata.owner_references):
            self._makers[old.ref] = f"{owners[0].kind}/{owners[0].name}"
        if new:
            self._wake(new.namespace)

    def _wake(self, namespace: str) -> None:
        for worker in self._waiting.pop(namespace, ()):
            worker.retry_held()

    def _doubt_account(self, pod: Pod, name: str) -> None:
        """A pod that outlived its ServiceAccount gets no new token, which nearly all mount."""
        world = self._world
        if name and is_absent(world.base, world.store, ServiceAccount, pod.namespace, name):
            summary = f"restarts a pod that cannot mount a token, as ServiceAccount {name} is gone"
            world.history.doubt(Doubt("blind-spot", pod.workload, summary, "create the account"))

    def _maker(self, namespace: str, missing: Missing) -> str | None:
        return self._makers.get(f"{namespace}/{missing.object}") or self._makers.get(namespace)

    def _doubt_maker(self, pod: Pod, missing: Missing) -> None:
        if maker := self._maker(pod.namespace, missing):
            summary = f"needs {missing.words}, which the controller of {maker} may make"
            remedy = f"apply {missing.object} in a step, with the keys that it will have"
            doubt = Doubt("blind-spot", pod.workload, summary, remedy, excuses=True)
            self._world.history.doubt(doubt)

    def _like_stuck(self, pod: Pod, part: str) -> str:
        """What is stuck in the snapshot stays so, and warns of the pods that are like it."""
        needs = set(pod.template.required.get(part, ()))
        nearby = self._stuck[pod.namespace]
        for stuck in [each for each in nearby if each.pod.uid == pod.uid] or nearby:
            theirs = stuck.pod.template.required.get(stuck.part, ())
            if any(was_written(self._world, each.cls, pod.namespace, each.name) for each in theirs):
                continue
            sibling = stuck.pod.workload == pod.workload and stuck.part == part
            alike = sibling and (needs == set(theirs) or stuck.pod.template.spec.excerpt is None)
            if alike and (stuck.pod.uid == pod.uid or self._fails_too(pod, stuck)):
                self._world.history.assume(observed.STAYS_STUCK, pod.workload)
                return "ContainerCreating" if part == VOLUMES else CONFIG_ERROR
            if alike or needs & stuck.suspects:
                summary = f"may not start: it needs what {stuck.pod.name} does, which is stuck"
                kinds = sorted({each.cls.kind() for each in stuck.suspects})
                remedy = "; ".join(map(_COLLECT.__getitem__, kinds))
                remedy = remedy or f"mend {stuck.pod.name}, and take a new snapshot"
                self._world.history.doubt(Doubt("was-failing", pod.workload, summary, remedy))
        return ""

    def _fails_too(self, pod: Pod, stuck: _Stuck) -> bool:
        """A container fails as its twin does, unless the cause may lie with that pod's node."""
        # Much else keeps a pod in ContainerCreating. A security context can cause the error too.
        ours, theirs = (
            [
                (container.image, container.excerpt.security_context)
                for container in spec.all_containers
                if container.name == stuck.part
            ]
            + [spec.excerpt and spec.excerpt.security_context]
            for spec in (pod.template.spec, stuck.pod.template.spec)
        )
        if stuck.part == VOLUMES or ours != theirs:
            return False
        siblings = self._world.base.store.pods.owned_by(pod.owner)
        all_fail = pod.owner == stuck.pod.owner and not any(other.ready for other in siblings)
        return all_fail or bool(stuck.suspects)


def was_written(world: World, cls: type[ConfigMap], namespace: str, name: str) -> bool:
    """Whether a step has created or changed the object."""
    key = f"{namespace}/{name}"
    found = world.store.table(cls).get(key)
    return found is not None and found is not world.base.store.table(cls).get(key)


def _missing(base: Base, store: Store, namespace: str, required: Required) -> Missing | bool | None:
    """Return what is missing; False if nothing is, and None if that is unknown."""
    cls, name, keys = required
    found = store.table(cls).get(f"{namespace}/{name}")
    if found is None:
        return is_absent(base, store, cls, namespace, name) and Missing(f"{cls.kind()}/{name}")
    lost = (Missing(f"{cls.kind()}/{name}", key) for key in keys if key not in found.data)
    return next(lost, False)


def _stuck_parts(base: Base) -> dict[str, list[_Stuck]]:
    found: dict[str, list[_Stuck]] = {}
    for pod in base.store.pods:
        for part in () if pod.ready or pod.terminal else _parts_in_trouble(pod):
            needs = pod.template.required.get(part, ())
            known = {each: _missing(base, base.store, pod.namespace, each) for each in needs}
            suspects = frozenset(each for each in needs if known[each] is None)
            if not any(known.values()) and (suspects or part != VOLUMES):
                found.setdefault(pod.namespace, []).append(_Stuck(pod, part, suspects))
    return found


def _parts_in_trouble(pod: Pod) -> Iterator[str]:
    if observed.is_stuck_starting(pod) and observed.awaits_volumes(pod):
        yield VOLUMES
    for status in observed.statuses(pod):
        if observed.blocked_by(status) == CONFIG_ERROR:
            yield status.name
