"""A small API client for the stand-ins that run inside a test cluster."""

import json
import ssl
import time
from collections.abc import Iterator
from http.client import HTTPResponse, HTTPSConnection
from pathlib import Path

from tests.cluster.control_plane import ApiError

# The API server closes a connection that has been idle for 90 s.
IDLE_SECONDS = 60


class Client:
    """One connection, for one thread, as the admin of the cluster whose folder is given."""

    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "kubeconfig").read_text())
        cluster, self._token = config["clusters"][0]["cluster"], config["users"][0]["user"]["token"]
        trust = ssl.create_default_context(cafile=cluster["certificate-authority"])
        self._connection = HTTPSConnection(
            cluster["server"].removeprefix("https://"), context=trust
        )
        self._used_at = time.monotonic()

    def call(self, method: str, path: str, body: object = None) -> dict:
        """PATCH sends a JSON merge patch."""
        return json.load(self._send(method, path, body))

    def watch(self, path: str) -> Iterator[tuple[str, dict]]:
        """Yield the objects as they are, and then each change with its type."""
        while True:
            for event in map(json.loads, self._send("GET", f"{path}?watch=1&resourceVersion=0")):
                if event["type"] != "ERROR":
                    yield event["type"], event["object"]

    def _send(self, method: str, path: str, body: object = None) -> HTTPResponse:
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": media}
        if time.monotonic() - self._used_at > IDLE_SECONDS:
            self._connection.close()
        self._used_at = time.monotonic()
        self._connection.request(method, path, None if body is None else json.dumps(body), headers)
        response = self._connection.getresponse()
        if response.status >= 400:
            raise ApiError(response.status, response.read().decode())
        return response
