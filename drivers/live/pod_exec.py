"""Runs a command in a container, over the API server's websocket."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from typing import Final

from websocket import WebSocket, WebSocketException

from twin.drivers.live.client import READ_TIMEOUT_S, ApiError, Json, LiveCluster
from twin.drivers.live.resources import PODS
from twin.errors import ClusterUnreachableError

# The first byte of each message names its channel. STATUS tells how the command ended.
STDIN, STDOUT, STDERR, STATUS = range(4)
_PROTOCOL: Final = "v4.channel.k8s.io"


class Channels:
    """An open exec. One thread may read while another writes or closes."""

    def __init__(self, socket: WebSocket) -> None:
        self._socket = socket

    def __iter__(self) -> Iterator[tuple[int, bytes]]:
        """Yield each message with its channel, until the connection ends, breaks or times out."""
        try:
            while isinstance(message := self._socket.recv(), bytes):
                if message[1:]:
                    yield message[0], message[1:]
        except (OSError, WebSocketException):
            return

    def write(self, data: bytes) -> None:
        """Send to the standard input. Raise OSError if the connection has ended."""
        try:
            self._socket.send_binary(bytes([STDIN]) + data)
        except WebSocketException:
            raise BrokenPipeError from None

    def close(self) -> None:
        # Only the abort wakes a thread that is reading. TLS inside a proxy's TLS cannot do it.
        with suppress(OSError, AttributeError):
            self._socket.abort()
        self._socket.shutdown()


def open_channels(
    cluster: LiveCluster,
    namespace: str,
    pod: str,
    container: str,
    command: Sequence[str],
    *,
    stdin: bool = False,
    timeout_s: float | None = READ_TIMEOUT_S,
) -> Channels:
    """Run the command. `timeout_s` is the longest silence to bear."""
    streams = ("stdout", "stderr", "stdin") if stdin else ("stdout", "stderr")
    query = {"container": container, "command": command, **dict.fromkeys(streams, "true")}
    socket = cluster.websocket(f"{PODS.path(namespace, pod)}/exec", query, _PROTOCOL)
    socket.settimeout(timeout_s)
    return Channels(socket)


def run_script(cluster: LiveCluster, pod: Json, container: str, script: str) -> bool:
    """Run a shell script in the container, and return whether it reported success."""
    namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
    try:
        channels = open_channels(cluster, namespace, name, container, ("sh", "-c", script))
    except (ApiError, ClusterUnreachableError):
        return False
    with closing(channels):
        return any(channel == STATUS and b'"Success"' in data for channel, data in channels)
