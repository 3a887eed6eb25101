"""Containers that answer only while other Services do, so that failures cascade.

No upstream file: this is what the user's containers do, as a behavior's `needs` declares.
"""

from typing import TYPE_CHECKING

from twin.apiserver.endpoints import is_serving
from twin.model.pod import Pod
from twin.world import World

if TYPE_CHECKING:
    from twin.kubelet.worker import PodWorker


class Dependencies:
    def __init__(self, world: World) -> None:
        self._world = world
        needed = [key for behavior in world.config.behaviors for key in behavior.needs or ()]
        self._serving = {key: self._is_serving(key) for key in needed}
        self._clients: dict[str, dict[PodWorker, None]] = {key: {} for key in needed}
        if needed:
            world.store.pods.watch(self._pod_changed)
            world.store.services.watch(lambda *_: world.clock.soon(self._recheck))

    def met(self, worker: "PodWorker", services: tuple[str, ...]) -> bool:
        for key in services:
            self._clients[key][worker] = None
        return all(self._serving[key] for key in services)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old and (new is None or (old.serving, old.ready) != (new.serving, new.ready)):
            if any(s.key in self._serving for s in self._world.store.services_of(old.template)):
                self._world.clock.soon(self._recheck)

    def _recheck(self) -> None:
        for key, was in self._serving.items():
            self._serving[key] = self._is_serving(key)
            if self._serving[key] == was:
                continue
            cause = f"Service {key}, which it needs, has no serving pod" if was else ""
            clients, self._clients[key] = self._clients[key], {}
            for worker in clients:
                for container in worker.containers:
                    if container.running and key in container.behavior.needs:
                        container.refresh(cause)

    def _is_serving(self, key: str) -> bool:
        service = self._world.store.services.get(key)
        return service is not None and is_serving(self._world.base, self._world.store, service)
