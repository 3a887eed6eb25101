"""Ends a container through the API, which only exec can do.

Nothing inside a container can SIGKILL its first process. So every other process gets SIGKILL, and
the first gets SIGTERM: that ends a server, and a shell that waits for one.
"""

from typing import Final
from urllib.parse import urlencode

from twin.drivers.live.client import READ_TIMEOUT_S, Json, LiveCluster
from twin.drivers.live.resources import PODS

KILL: Final = "kill -KILL -1; kill -TERM 1"
NOTHING: Final = ":"


class CannotKillError(Exception):
    pass


def container_to_kill(pod: Json, wanted: str | None) -> str:
    """Return the named container, or the first, if signals would stay inside it."""
    spec, name = pod["spec"], pod["metadata"]["name"]
    if spec.get("hostPID") or spec.get("shareProcessNamespace"):
        raise CannotKillError(
            f"{name} shares its process namespace, so the kill would reach other processes"
        )
    names = [each["name"] for each in (*spec["containers"], *spec.get("initContainers", ()))]
    if wanted and wanted not in names:
        raise CannotKillError(f'{name} has no container "{wanted}"')
    return wanted or str(names[0])


def running_id(pod: Json, container: str) -> str | None:
    """Return the ID of the container, if it runs."""
    status = pod.get("status", {})
    for each in (*status.get("containerStatuses", ()), *status.get("initContainerStatuses", ())):
        if each["name"] == container and "running" in each.get("state", {}):
            return str(each["containerID"])
    return None


def run_in(cluster: LiveCluster, pod: Json, container: str, script: str) -> bool:
    """Run a shell script in the container, and return whether it reported success."""
    from kubernetes.stream import ws_client
    from websocket import WebSocketException

    metadata = pod["metadata"]
    query = [("command", word) for word in ("sh", "-c", script)]
    query += [("container", container), ("stdout", "true"), ("stderr", "true")]
    path = f"{PODS.path(metadata['namespace'], metadata['name'])}/exec?{urlencode(query)}"
    url = ws_client.get_websocket_url(cluster.server + path)
    try:
        session = ws_client.WSClient(cluster.configuration, url, cluster.authorization(), False)
        try:
            session.run_forever(timeout=READ_TIMEOUT_S)
            return '"Success"' in session.read_channel(ws_client.ERROR_CHANNEL)
        finally:
            session.close()
    except (OSError, WebSocketException):
        return False
