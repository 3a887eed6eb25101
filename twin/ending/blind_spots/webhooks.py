"""Names the webhooks that would see a run's new pods, and doubts an injector that may be down."""

from functools import partial
from typing import Final

from twin.apiserver.admission.injection import injected_containers
from twin.apiserver.admission.webhooks import HTTPS, on_new_pod
from twin.apiserver.endpoints import is_serving
from twin.ending.blind_spots.objects import name_fields
from twin.ending.blind_spots.report import doubt_unless_inert
from twin.engine.store import Writes
from twin.model import policy
from twin.model.pod import Pod
from twin.model.template import Template
from twin.run import Doubt
from twin.start.base import Base
from twin.words import listed
from twin.world import World

_MUTATING: Final = policy.MutatingWebhookConfiguration
_Configuration = policy.ValidatingWebhookConfiguration
_ADMIT: Final = "Webhooks treat new pods as they did old ones (`--probe-admission` asks them)"
_UNSEEN: Final = "The webhook that injects these pods' sidecars is not in the snapshot, and is up"


class PodWebhooks:
    def __init__(self, world: World) -> None:
        self._world = world
        kind = _MUTATING.kind()
        known = world.base.saw(kind) or kind in world.config.assume_none
        # Whether a webhook that the snapshot lacks may inject sidecars.
        self._unseen = not known and world.base.derived(_any_sidecars)
        # The templates of pods that have stopped serving: one of them may be the injector's.
        self._stopped: dict[Template, None] = {}
        self._tables = world.store.table(_MUTATING), world.store.table(_Configuration)
        watch = partial(world.store.pods.watch, self._pod_created, writes=Writes.TEMPLATES)
        for table in self._tables:
            table.when_used(watch)
        if self._unseen:
            watch()
            world.store.pods.watch(self._note_stop)

    def _note_stop(self, old: Pod | None, new: Pod | None) -> None:
        if old and old.serving and not (new and new.serving):
            self._stopped[old.template] = None

    def _pod_created(self, old: Pod | None, new: Pod | None) -> None:
        if old is None and new:
            store = self._world.store
            for mutating in (True, False) if any(self._tables) else ():
                for met in on_new_pod(store, new.namespace, new.labels, mutating=mutating):
                    self._meet(new, *met)
            if self._unseen and (sidecars := injected_containers(self._world.base, new.workload)):
                self._miss_injector(new, sidecars)

    def _meet(self, pod: Pod, configuration: _Configuration, hook: policy.Webhook) -> None:
        world = self._world
        if world.api.admission.webhooks.is_up(hook) is not False:
            policies = world.api.admission.policies
            answers = world.base.snapshot.answers
            if not answers or policies.pod_request(pod.template, pod.workload).key() not in answers:
                world.history.assume(_ADMIT, f"{configuration.name} ({hook.name})")
                name_fields(world, configuration)
        elif isinstance(configuration, _MUTATING) and not self._injects_gates(hook):
            # The pod was admitted, so this webhook fails open.
            if sidecars := injected_containers(world.base, pod.workload):
                summary = f"gets a pod while webhook {hook.name} is down, "
                summary += f"so it may start without {listed(sidecars)}"
                remedy = "if that webhook adds nothing that the pod needs, {}"
                doubt_unless_inert(world, hook.name, pod.workload, summary, remedy)

    def _injects_gates(self, hook: policy.Webhook) -> bool:
        """The catalog says what such a webhook adds, and the run leaves that out."""
        addons, store = self._world.addons, self._world.base.store
        refs = (ref for name in addons.gate_openers.values() for ref in addons.workloads[name])
        services = (s for ref in refs for s in store.services_of(addons.samples[ref].template))
        return any(service.key == hook.service_key for service in services)

    def _miss_injector(self, pod: Pod, sidecars: tuple[str, ...]) -> None:
        world = self._world
        world.history.assume(_UNSEEN, pod.workload)
        if ("blind-spot", pod.workload) in world.history.doubts:
            return
        lost = (s.key for template in self._stopped for s in world.store.services_of(template))
        for key in (*lost, *world.base.derived(_down_at_first)):
            if self._is_down(key) and not _has_sidecars(world.base, key):
                summary = f"has {listed(sidecars)} from a webhook that the snapshot lacks, "
                summary += f"and gets a pod while Service {key}, which may answer it, is down"
                remedy = f"collect {_MUTATING.plural} too, or pass "
                remedy += f"`--assume-none {_MUTATING.plural}` if none would refuse the pod"
                world.history.doubt(Doubt("blind-spot", pod.workload, summary, remedy))
                return

    def _is_down(self, key: str) -> bool:
        base, store = self._world.base, self._world.store
        service = store.services.get(key)
        return bool(service and service.selector and not is_serving(base, store, service))


def _any_sidecars(base: Base) -> bool:
    """A pod into which a webhook has injected a container has at least two."""
    return any(len(template.spec.all_containers) > 1 for template in base.store.templates)


def _down_at_first(base: Base) -> list[str]:
    """Many Services select no pod at all. Of those, only one for HTTPS is taken for a webhook's."""
    store = base.store
    return [
        service.key
        for service in store.services
        if service.selector and not is_serving(base, store, service)
        if any(pod.active for pod in store.selected(service.namespace, service.selector))
        or any(port.port == HTTPS for port in service.spec.ports)
    ]


def _has_sidecars(base: Base, key: str) -> bool:
    """An injector does not inject into itself."""
    service = base.store.services.get(key)
    pods = base.store.selected(service.namespace, service.selector) if service else []
    return any(injected_containers(base, pod.workload) for pod in pods[:1])
