"""Chooses the path that a pod's call takes, and the paths of its DNS lookup."""

from twin.application.calls import Calls
from twin.application.graph import dns_service
from twin.application.paths import Path
from twin.application.requests.topology import is_topology_aware
from twin.graph import Call
from twin.model.pod import Pod
from twin.model.policy import Service
from twin.start.installed import System
from twin.world import World


class CallPaths:
    def __init__(self, world: World, calls: Calls) -> None:
        self._world, self._calls = world, calls
        self._dns = dns_service(world.base, world.addons)
        self._dns_cache = next((a for a in world.addons.providing("dns") if a.per_node), None)

    def of(self, pod: Pod, call: Call) -> Path:
        world, key = self._world, call.service
        service, behind = world.store.services.get(key), self._calls.behind(key)
        system = next(filter(None, map(world.addons.systems.get, behind)), None)
        if service and system and self._knows_the_members(call, service, system):
            return Path(key, client=None, members=tuple(behind), fails_over=True)
        # A client that is given several pods, or the addresses of unready ones, tries them in turn.
        listed = service and service.headless and service.spec.publish_not_ready_addresses
        if call.ordinals or listed:
            return Path(key, call.port, client=None, ordinals=call.ordinals, fails_over=True)
        proxy = "" if system else self.sidecar_of(pod)
        return Path(key, call.port, client=self._client(pod, key), proxy=proxy)

    def _knows_the_members(self, call: Call, service: Service, system: System) -> bool:
        """Whether the client of a quorum goes to any other member when one fails."""
        quorum = system.addon.quorum
        if quorum is None or system.is_selected_by_role(service):
            return False
        if quorum.clients_fail_over or call.ordinals:
            return quorum.clients_fail_over
        selected = self._world.store.selected(service.namespace, service.selector)
        return service.headless or len(selected) == 1

    def sidecar_of(self, pod: Pod) -> str:
        addons = self._world.addons.of(pod)
        return next((addon.name for addon in addons if addon.proxy and addon.proxy.sidecar), "")

    def lookups(self, pod: Pod) -> list[Path]:
        paths = [Path(self._dns, client=self._client(pod, self._dns))] if self._dns else []
        if (cache := self._dns_cache) is None:
            return paths
        members = tuple(self._world.addons.workloads[cache.name])
        own = Path(self._dns, client=pod.workload, members=members, local=True)
        return [own, *(path._replace(cache_time=cache.cache_time) for path in paths)]

    def _client(self, pod: Pod, key: str) -> str | None:
        """Callers share one flow, unless it matters where they run."""
        service = self._world.store.services.get(key)
        return pod.workload if service and is_topology_aware(service) else None
