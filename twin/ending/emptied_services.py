"""Notices a Service that a change of its selector, or of its pods' labels, leaves without pods."""

from twin.model.pod import Pod
from twin.model.policy import Service
from twin.model.template import Template
from twin.run import Doubt
from twin.world import World


class EmptiedServices:
    def __init__(self, world: World) -> None:
        self._world = world
        self._changed: dict[str, None] = {}
        self._new_templates: dict[Template, str] = {}
        world.store.services.watch(self._service_changed)
        world.store.pods.watch(self._pod_changed)

    def doubt_emptied(self) -> None:
        """Doubt each Service that has lost all its pods, unless declared traffic would show it."""
        world = self._world
        before, now = world.base.store, world.store
        at_risk = dict(self._changed)
        for template, workload in self._new_templates.items():
            for old in world.base.pods_of(workload)[:1]:
                if not old.labels.items() <= template.labels.items():
                    at_risk.update((s.key, None) for s in before.services_of(old.template))
        for traffic in world.config.traffic:
            at_risk.pop(traffic.service, None)
        for key in at_risk:
            was, service = before.services.get(key), now.services.get(key)
            if not (was and service) or service.selector is None:
                continue
            if any(pod.active for pod in now.selected(service.namespace, service.selector)):
                continue
            if any(pod.ready for pod in before.selected(was.namespace, was.selector)):
                summary = f"Service {key} no longer selects any pod"
                remedy = "match its selector to the pods' labels, or delete it if nothing calls it"
                world.history.doubt(Doubt("service-emptied", None, summary, remedy))

    def _service_changed(self, old: Service | None, new: Service | None) -> None:
        if new and (old is None or old.selector != new.selector):
            self._changed[new.key] = None

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if new and (old is None or old.template is not new.template):
            self._new_templates[new.template] = new.workload
