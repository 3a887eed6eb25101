"""Kills a container by an exec, since the API has no other way to do it.

Nothing inside a container can SIGKILL its PID 1. So every other process gets SIGKILL, and PID 1
gets SIGTERM. That ends both a server and a shell that waits for one.
"""

import time
from collections.abc import Iterator, Sequence
from typing import Any, Final

from twin.drivers.live.client import Json, LiveCluster
from twin.drivers.live.gameday.session import POLL_S, Session
from twin.drivers.live.gameday.step import Step
from twin.drivers.live.gameday.targets import Permission, permissions_on
from twin.drivers.live.pod_exec import run_script
from twin.drivers.live.resources import PODS, Address
from twin.engine.store import Store
from twin.errors import RefusedError
from twin.scenarios.actions import KillContainer

_KILL: Final = "kill -KILL -1; kill -TERM 1"
_KILLED: Final = 137
# How long to wait for the container to exit, and for its kubelet to report that.
_EXIT_TIMEOUT_S: Final = 30


class KillContainerStep(Step[KillContainer]):
    def play(self, session: Session) -> None:
        cluster = session.cluster
        killed: list[tuple[Address, str, str]] = []
        for target in self.targets:
            pod = cluster.get(target.address.path)
            container = _container_to_kill(pod, self.action.container)
            if container_id := _running_id(pod, container):
                with session.recorder.observing() as observer:
                    if watched := observer.pods.get(pod["metadata"]["uid"]):
                        watched.killing = container
                with session.changer.changing():
                    # The exec dies with the container, so its result means nothing.
                    run_script(cluster, pod, container, _KILL)
                killed.append((target.address, container, container_id))
        if not killed:
            raise RefusedError("no such container is running")
        deadline = time.monotonic() + _EXIT_TIMEOUT_S
        for address, container, old_id in killed:
            while _running_id(cluster.find(address.path) or {}, container) == old_id:
                if time.monotonic() > deadline:
                    raise RefusedError(f"{container} of {address.name} survived SIGTERM")
                session.sleep(POLL_S)

    def irreversible(self) -> str:
        return "whatever the container held in memory is lost"

    def refusal(self) -> str:
        why = "a real process chooses its own exit code; remove exitCode"
        return why if self.action.exit_code != _KILLED else ""

    def permissions(self, store: Store) -> Iterator[Permission]:
        for target in self.targets:
            yield from permissions_on(target.address, "get")
            yield from permissions_on(target.address, "get", subresource="exec")

    def check(self, cluster: LiveCluster, store: Store, steps: Sequence[Step[Any]]) -> None:
        list(self._running_containers(cluster, store))

    def probe(self, cluster: LiveCluster, store: Store) -> None:
        """Run an empty script in each container, to see whether it has a shell."""
        for pod, container in self._running_containers(cluster, store):
            if not run_script(cluster, pod, container, ":"):
                name = pod["metadata"]["name"]
                raise RefusedError(f"exec cannot run sh in {container} of {name}; use deletePod")

    def _running_containers(self, cluster: LiveCluster, store: Store) -> Iterator[tuple[Json, str]]:
        """For a pod that does not exist yet, a Ready pod of the same workload is looked at."""
        for target in self.targets:
            siblings = (p.name for p in store.pods if p.workload == target.new_pod_of and p.ready)
            name = target.address.name or next(siblings, "")
            if name and (pod := cluster.find(PODS.path(target.address.namespace, name))):
                container = _container_to_kill(pod, self.action.container)
                if _running_id(pod, container):
                    yield pod, container


def _container_to_kill(pod: Json, wanted: str | None) -> str:
    """Return the named container, or else the first. Refuse if the signals would reach others."""
    spec, name = pod["spec"], pod["metadata"]["name"]
    if spec.get("hostPID") or spec.get("shareProcessNamespace"):
        raise RefusedError(
            f"{name} shares its process namespace, so the kill would reach other processes"
        )
    names = [each["name"] for each in (*spec["containers"], *spec.get("initContainers", ()))]
    if wanted and wanted not in names:
        raise RefusedError(f'{name} has no container "{wanted}"')
    return wanted or str(names[0])


def _running_id(pod: Json, container: str) -> str | None:
    """Return the ID of the container, if it is running."""
    status = pod.get("status", {})
    for each in (*status.get("containerStatuses", ()), *status.get("initContainerStatuses", ())):
        if each["name"] == container and "running" in each.get("state", {}):
            return str(each["containerID"])
    return None
