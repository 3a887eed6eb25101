"""Notices a Service that a change leaves without pods or a port, or aims at a closed port."""

from twin.apiserver.endpoints import declares, listens, old_port, predecessor
from twin.engine.store import Writes
from twin.model.pod import Pod
from twin.model.policy import Service, ServicePort
from twin.model.template import Template
from twin.run import Doubt
from twin.world import World


class BrokenServices:
    def __init__(self, world: World) -> None:
        self._world = world
        self._changed: dict[str, None] = {}
        self._new_templates: dict[Template, str] = {}
        world.store.services.watch(self._service_changed)
        world.store.pods.watch(self._pod_changed, writes=Writes.TEMPLATES)

    def report(self) -> None:
        """Judge each Service that the run changed, or whose pods it changed."""
        base, store = self._world.base, self._world.store
        at_risk = dict(self._changed)
        for template, workload in self._new_templates.items():
            before = [pod.template for pod in base.pods_of(workload)[:1]]
            if _as_services_see(template) not in map(_as_services_see, before):
                for each in (*before, template):
                    at_risk.update((service.key, None) for service in store.services_of(each))
        for service in filter(None, map(store.services.get, at_risk)):
            pods = [p for p in store.selected(service.namespace, service.selector) if p.active]
            self._doubt_losses(service, pods)
            for port in service.spec.ports if pods else ():
                self._check_port(service, port, pods)

    def _doubt_losses(self, service: Service, pods: list[Pod]) -> None:
        """Nothing shows whether anybody still calls a Service or a port that did work."""
        world, before = self._world, self._world.base.store
        was = before.services.get(service.key)
        if not (was and any(pod.ready for pod in before.selected(was.namespace, was.selector))):
            return
        # A Service for replicas is empty whenever the last of them has been promoted.
        if was.spec == service.spec and self._selects_a_role(service):
            return
        gone = {p.address for p in was.spec.ports} - {p.address for p in service.spec.ports}
        # Declared traffic shows the loss of all pods by itself.
        called = any(each.target == service.key for each in world.config.traffic)
        if service.selector and not pods and not called:
            summary = f"Service {service.key} no longer selects any pod"
            remedy = "match its selector to the pods' labels, or delete it if nothing calls it"
        elif gone:
            summary = f"Service {service.key} no longer has port {min(gone)}"
            remedy = "keep it until its clients have moved; if it has none, add "
            remedy += "{finding: service-emptied} under ignore"
        else:
            return
        world.history.doubt(Doubt("service-emptied", None, summary, remedy))

    def _selects_a_role(self, service: Service) -> bool:
        systems = self._world.addons.all_systems
        return any(each.is_selected_by_role(service) for each in systems)

    def _check_port(self, service: Service, port: ServicePort, pods: list[Pod]) -> None:
        base, history = self._world.base, self._world.history
        # A pod without the named port is no endpoint, which does no harm while another has it.
        if isinstance(port.target, str) and any(listens(base, service, port, p) for p in pods):
            return
        old = old_port(base, service, port)
        aim = f"Service {service.key} sends port {port.port} to {port.target}"
        for workload, pod in {pod.workload: pod for pod in pods}.items():
            before = predecessor(base, service, pod)
            if old and before and not listens(base, service, old, before):
                continue
            if not listens(base, service, port, pod):
                cause = f"{aim}, which no container of its pods declares"
                history.workload(workload, "portClosed", f"{service.key}:{port.port}", cause)
            elif old and old.target != port.target and not declares(pod.template, port):
                summary = f"{aim}, and nothing shows that {workload} listens there"
                remedy = "declare the port that the container listens on, under `ports`"
                history.doubt(Doubt("blind-spot", None, summary, remedy))

    def _service_changed(self, old: Service | None, new: Service | None) -> None:
        if new and (old is None or old.spec != new.spec):
            self._changed[new.key] = None

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if new:
            self._new_templates[new.template] = new.workload


def _as_services_see(template: Template) -> object:
    return template.labels, [container.ports for container in template.spec.all_containers]
