"""Sends requests to an API server, with the `kubernetes` client's connections and credentials.

The client's typed methods are slow to deserialize and retry behind the caller's back, so bodies
travel as JSON bytes, and only reads are ever repeated.
"""

import re
import threading
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Final, TypeAlias
from urllib.parse import urlencode

import msgspec
import websocket

from twin.drivers.live.credentials import Credentials, load_credentials
from twin.errors import ClusterUnreachableError
from twin.events import Reason

Json: TypeAlias = dict[str, Any]
Query: TypeAlias = Mapping[str, str | int | Sequence[str]]

MERGE: Final = "application/merge-patch+json"
STRATEGIC: Final = "application/strategic-merge-patch+json"

CONNECT_TIMEOUT_S: Final = 4.0
READ_TIMEOUT_S: Final = 35.0
_THROTTLED_TRIES: Final = 6
# The API server records the user agent as the field manager of what we write.
FIELD_MANAGER: Final = "k8s-twin"
_HEADERS: Final = {"User-Agent": FIELD_MANAGER, "Accept": "application/json"}
_GZIP: Final = {"Accept-Encoding": "gzip"}


class ApiError(Exception):
    """The API server refused a request. The message never quotes an object's values."""

    def __init__(self, status: int, message: str, original: str = "") -> None:
        super().__init__(message)
        self.status = status
        # The API server's own words. They can quote a secret, so they are never shown or saved.
        self.original = original
        # The API server says only in its message that it could not reach a webhook.
        self.reason: Reason = "WebhookFailed" if "failed calling webhook" in message else ""


class LiveCluster:
    """One API server. Safe to share between threads."""

    def __init__(self, credentials: Credentials) -> None:
        from kubernetes.client import ApiClient

        self.configuration = credentials.configuration
        self.context = credentials.context
        self.kubeconfig = credentials.kubeconfig
        self.server = str(self.configuration.host)
        self.version = ""
        self.configuration.connection_pool_maxsize = 64
        self._client = ApiClient(self.configuration)
        if not self.configuration.verify_ssl:
            warnings.filterwarnings("ignore", message="Unverified HTTPS request")

    def authorization(self) -> dict[str, str]:
        """Return the header, with a token that the client has refreshed if it had expired."""
        settings = self.configuration.auth_settings().values()
        return {entry["key"]: entry["value"] for entry in settings if entry["value"]}

    def read(
        self, path: str, query: Query | None = None, timeout_s: float = READ_TIMEOUT_S
    ) -> bytes:
        """Return the body of a GET, which is repeated while the server answers 429."""
        attempt = 1
        while True:
            try:
                with self._request("GET", path, query, _GZIP, None, timeout_s) as response:
                    return bytes(response.data)
            except ApiError as error:
                if error.status != 429 or attempt == _THROTTLED_TRIES:
                    raise
            time.sleep(attempt / 2)
            attempt += 1

    def get(self, path: str, query: Query | None = None) -> Json:
        return msgspec.json.decode(self.read(path, query), type=Json)

    def find(self, path: str) -> Json | None:
        try:
            return self.get(path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def write(
        self,
        method: str,
        path: str,
        body: object,
        *,
        content_type: str = "application/json",
        query: Query | None = None,
        give_up: threading.Event | None = None,
    ) -> Json:
        """Once `give_up` is set, a try that fails is the last."""
        headers, data = {"Content-Type": content_type, **_GZIP}, msgspec.json.encode(body)
        with self._request(method, path, query, headers, data, READ_TIMEOUT_S) as response:
            return msgspec.json.decode(response.data, type=Json)

    @contextmanager
    def stream(self, path: str, query: Query, timeout_s: float) -> Iterator[Iterator[bytes]]:
        """Open a response, and yield an iterator over its lines as they arrive."""
        with self._request("GET", path, query, {}, None, timeout_s) as response:
            try:
                yield _lines(response.stream(2**16))
            finally:
                response.close()
                response.release_conn()

    def websocket(self, path: str, query: Query, protocol: str) -> websocket.WebSocket:
        from kubernetes.stream import ws_client

        url = f"ws{self.server.removeprefix('http')}{path}?{urlencode(query, doseq=True)}"
        headers = {**self.authorization(), "sec-websocket-protocol": protocol}
        try:
            socket: websocket.WebSocket = ws_client.create_websocket(
                self.configuration, url, headers
            )
        except websocket.WebSocketBadStatusException as error:
            body = error.resp_body or b""
            raise ApiError(error.status_code, explain_refusal(error.status_code, body)) from None
        except (OSError, websocket.WebSocketException) as error:
            raise self.unreachable(_plain(error)) from None
        return socket

    @contextmanager
    def _request(
        self,
        method: str,
        path: str,
        query: Query | None,
        headers: dict[str, str],
        body: bytes | None,
        timeout_s: float,
    ) -> Iterator[Any]:
        """Yield the response. Raise ClusterUnreachableError if it cannot be had or read."""
        import urllib3

        try:
            response = self._client.rest_client.pool_manager.request(
                method,
                f"{self.server}{path}?{urlencode(query)}" if query else f"{self.server}{path}",
                body=body,
                headers={**_HEADERS, **self.authorization(), **headers},
                timeout=urllib3.Timeout(connect=CONNECT_TIMEOUT_S, read=timeout_s),
                retries=False,
                preload_content=False,
            )
            if response.status == 401:
                response.drain_conn()
                raise ClusterUnreachableError(
                    f'cluster "{self.context}" at {self.server} refuses our credentials '
                    "(401 Unauthorized): they may have expired; log in again"
                )
            if response.status >= 300:
                explained = explain_refusal(response.status, response.data)
                raise ApiError(response.status, explained, _message_of(response.data))
            yield response
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise self.unreachable(_plain(error)) from None

    def unreachable(self, why: str) -> ClusterUnreachableError:
        return ClusterUnreachableError(
            f'cannot reach cluster "{self.context}" at {self.server}: {why}'
        )


def connect(kubeconfig: Path | str | None, context: str | None) -> LiveCluster:
    """Load the credentials, and check that the API server answers."""
    cluster = LiveCluster(load_credentials(kubeconfig, context))
    try:
        answer = cluster.read("/version", timeout_s=CONNECT_TIMEOUT_S + 1)
        cluster.version = msgspec.json.decode(answer)["gitVersion"]
    except ApiError as error:
        raise cluster.unreachable(f"it answers {error.status}: {error}") from None
    except (msgspec.DecodeError, KeyError, TypeError):
        raise cluster.unreachable("what answers there is not a Kubernetes API server") from None
    return cluster


class _Cause(msgspec.Struct):
    reason: str = ""
    message: str = ""
    field: str = ""


class _Details(msgspec.Struct):
    causes: list[_Cause] = []


class _Status(msgspec.Struct):
    reason: str = ""
    message: str = ""
    details: _Details = msgspec.field(default_factory=_Details)


def _message_of(body: bytes) -> str:
    try:
        return msgspec.json.decode(body, type=_Status).message
    except msgspec.DecodeError:
        return ""


def explain_refusal(code: int, body: bytes) -> str:
    """Return the API's reason without any value that it quotes, since it goes into the timeline."""
    try:
        status = msgspec.json.decode(body, type=_Status)
    except msgspec.DecodeError:
        return f"HTTP {code}"
    if denied := re.search(r"(admission webhook|ValidatingAdmissionPolicy) \S+", status.message):
        return f"denied by {denied[0]}"
    if code == 422 and status.details.causes:
        return "; ".join(map(_explain_cause, status.details.causes))
    if code in (400, 422) or not status.message:
        return f"{status.reason or 'refused'} (HTTP {code})"
    budgets = (cause.message for cause in status.details.causes if code == 429)
    return " ".join([without_values(status.message), *budgets])


def without_values(message: str) -> str:
    """Cut an API message where it starts to quote a value, a diff or a policy's own words."""
    quoting = r"\n|(?<=Invalid value)|(?<=Unsupported value)|(?<= request):"
    return re.split(quoting, message, maxsplit=1)[0][:400]


def _explain_cause(cause: _Cause) -> str:
    if cause.reason in ("FieldValueForbidden", "FieldValueRequired"):
        return f"{cause.field}: {without_values(cause.message)}"
    return f"{cause.field}: {cause.message.partition(':')[0]}"


def _lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        *whole, rest = (rest + chunk).split(b"\n")
        yield from filter(None, whole)


def _plain(error: Exception) -> str:
    text = str(error)
    for sign, words in (
        ("CERTIFICATE_VERIFY_FAILED", "its certificate is not trusted; check the kubeconfig's CA"),
        ("CERTIFICATE_EXPIRED", "our client certificate has expired"),
        ("refused", "connection refused"),
        ("resolve", "no such host"),
        ("timed out", "no answer in time"),
        ("unreachable", "no route to it"),
    ):
        if sign in text:
            return words
    return " ".join(text.split())[-160:] or type(error).__name__
