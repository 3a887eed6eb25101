"""Keeps a run's flows in step with the pods, the Services and the nodes."""

from collections.abc import Callable, Iterable, Iterator, Set

from twin.apiserver.endpoints import publishes_unready
from twin.application.paths import Path
from twin.application.requests.endpoints import Endpoints, identity
from twin.application.requests.flow import Flow
from twin.model.node import Node
from twin.model.pod import Pod
from twin.model.policy import Service
from twin.start.installed import System
from twin.world import World


class Flows:
    def __init__(
        self,
        world: World,
        unreachable: Set[str],
        on_regroup: Callable[[Flow], None],
        on_change: Callable[[Flow], None],
    ) -> None:
        """`on_regroup` hears of a flow's new endpoints, and `on_change` must then measure it."""
        self._world, self._unreachable = world, unreachable
        self._on_regroup, self._on_change = on_regroup, on_change
        self.by_path: dict[Path, Flow] = {}
        self._endpoints: dict[Path, Endpoints] = {}
        self._by_service: dict[str, list[Endpoints]] = {}
        self._by_control_plane: dict[str, list[Endpoints]] = {}
        # By the workloads whose every change they hear of: those named as members, or of a system.
        self._by_member: dict[str, dict[Endpoints, None]] = {}
        # Flows by the workloads that they have sent to, or that they depend on in another way.
        self._by_workload: dict[str, dict[Flow, None]] = {}
        self._by_client: dict[str, list[Flow]] = {}
        # The endpoints that are routed to by topology, and the flows that start on every node.
        self._located: dict[Endpoints, None] = {}
        self._from_all_nodes: dict[Flow, None] = {}
        self._without_primary: set[tuple[str, ...]] = set()
        # Flows are made as they are needed, but an election must be followed from the start.
        for addon in world.addons.catalog:
            if addon.load_balancer and addon.needs:
                world.leader(addon.needs)

    def __iter__(self) -> Iterator[Flow]:
        return iter(self.by_path.values())

    def get(self, path: Path) -> Flow:
        if flow := self.by_path.get(path):
            return flow
        world = self._world
        if not self.by_path:
            world.store.pods.watch(self._pod_changed)
            world.store.services.watch(self._service_changed)
            world.store.nodes.watch(self._node_changed)
            world.on_resume.append(self._sync_all)
        endpoints = self._endpoints_of(path._replace(client=None))
        flow = self.by_path[path] = Flow(world, path, endpoints, self._unreachable, self._regrouped)
        if path.client:
            self._by_client.setdefault(path.client, []).append(flow)
        for ref in path.members:
            self._by_workload.setdefault(ref, {})[flow] = None
        flow.regroup()
        return flow

    def _endpoints_of(self, path: Path) -> Endpoints:
        if path not in self._endpoints:
            endpoints = self._endpoints[path] = Endpoints(self._world, path)
            self._by_service.setdefault(path.service, []).append(endpoints)
            for ref in self._world.addons.workloads.get(endpoints.needs or "", ()):
                self._by_control_plane.setdefault(ref, []).append(endpoints)
            if endpoints.registrar:
                endpoints.registrar.on_elected.append(endpoints.sync_soon)
            for ref in path.members:
                self._by_member.setdefault(ref, {})[endpoints] = None
        return self._endpoints[path]

    def of_workloads(self, refs: Iterable[str]) -> list[Flow]:
        return list({flow: None for ref in refs for flow in self._by_workload.get(ref, ())})

    def sharing_pods(self, flow: Flow) -> list[Flow]:
        """Return the flow, and all that share a workload with it or with one of those."""
        found, seen = [flow], set[str]()
        for each in found:  # The list grows as workloads are followed.
            found += self.of_workloads(ref for ref in each.workloads if ref not in seen)
            seen.update(each.workloads)
        return list(dict.fromkeys(found))

    def nodes_changed(self, name: str) -> None:
        for endpoints in self._located:
            endpoints.node_changed(name)
        for flow in self._from_all_nodes:
            flow.regroup_soon()
        for pod in self._world.store.pods.on(name) if self._by_client else ():
            for flow in self._by_client.get(pod.workload, ()):
                flow.regroup_soon()

    def set_primary(self, system: System, *, present: bool) -> None:
        (self._without_primary.discard if present else self._without_primary.add)(system.workloads)
        for flow in self.of_workloads(system.workloads):
            self._regrouped(flow)

    def _regrouped(self, flow: Flow) -> None:
        if flow.is_located:
            self._located[flow.endpoints] = None
            if not flow.path.client:
                self._from_all_nodes[flow] = None
        flow.has_primary = True
        for ref in flow.workloads:
            self._by_workload.setdefault(ref, {})[flow] = None
            system = self._world.addons.systems.get(ref)
            if system:
                self._by_member.setdefault(ref, {})[flow.endpoints] = None
            # Where a label shows the primary, only the Service that selects it takes writes.
            if system and system.workloads in self._without_primary:
                selector = flow.endpoints.service.spec.selector
                flow.has_primary = bool(system.role_keys) and not system.is_primary(selector)
        self._on_regroup(flow)
        self._on_change(flow)

    def _sync_all(self) -> None:
        for endpoints in self._endpoints.values():
            endpoints.sync_soon()

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        same = old and new and (old.ready, old.labels) == (new.ready, new.labels)
        if not same and (node := new or old):
            self.nodes_changed(node.name)

    def _service_changed(self, old: Service | None, new: Service | None) -> None:
        service = new or old
        for endpoints in self._by_service.get(service.key if service else "", ()):
            endpoints.sync_soon()

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old is None:
            return
        ref = old.workload
        if bool(new and new.serving) != old.serving:
            key = identity(old)
            for flow in list(self._by_workload.get(ref, ())):
                if flow.note_serving(old, key):
                    self._on_change(flow)
            for flow in self._by_client.get(ref, ()):
                flow.regroup_soon()
            for endpoints in self._by_control_plane.get(ref, ()):
                endpoints.sync_soon()
        if new is None or _as_endpoint(old) != _as_endpoint(new):
            store = self._world.store
            ready = old.ready or (new and new.ready)
            for template in dict.fromkeys(pod.template for pod in (old, new) if pod):
                if not (ready or publishes_unready(store, template)):
                    continue
                for service in store.services_of(template):
                    listed = ready or service.spec.publish_not_ready_addresses
                    for endpoints in self._by_service.get(service.key, ()) if listed else ():
                        endpoints.sync_soon()
            for endpoints in self._by_member.get(ref, ()):
                endpoints.sync_soon()


def _as_endpoint(pod: Pod) -> tuple[object, ...]:
    return pod.ready, pod.terminating, pod.occupies, pod.template
