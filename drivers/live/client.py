"""Sends requests to an API server, and repeats them when client-go would.

The `kubernetes` library's typed methods are slow to deserialize, so bodies travel as JSON bytes.
"""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, Final, TypeAlias, TypeVar
from urllib.parse import urlencode

import msgspec
import urllib3
import websocket
from urllib3.exceptions import (
    HTTPError,
    LocationParseError,
    NewConnectionError,
    ProtocolError,
    ProxyError,
)

from twin.drivers.live.connecting.credentials import UNREADABLE, Credentials, Proof, why_unreadable
from twin.drivers.live.connecting.kubeconfig import Context, find_context
from twin.drivers.live.connecting.transport import CONNECT_TIMEOUT_S, Transport
from twin.drivers.live.statuses import Status, explain_status
from twin.errors import ClusterUnreachableError, InputError
from twin.events import Reason

T = TypeVar("T")
Json: TypeAlias = dict[str, Any]
Query: TypeAlias = Mapping[str, str | int | Sequence[str]]

MERGE: Final = "application/merge-patch+json"
STRATEGIC: Final = "application/strategic-merge-patch+json"

READ_TIMEOUT_S: Final = 35.0
_RETRIES: Final = 10
_RECONNECT_S: Final = 0.2
_THROTTLED_S: Final = 1.0
# The API server records the user agent as the field manager of what we write.
FIELD_MANAGER: Final = "k8s-twin"
# An exec is refused if it asks for this.
_ACCEPT: Final = {"Accept": "application/json"}
_BROKEN: Final = (HTTPError, OSError, websocket.WebSocketException)


class ApiError(Exception):
    """The API server refused a request. The message never quotes an object's values."""

    def __init__(
        self, status: int, message: str, original: str = "", retry_after_s: int | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        # The API server's own words. They can quote a secret, so they are never shown or saved.
        self.original = original
        self.retry_after_s = retry_after_s
        # The API server says only in its message that it could not reach a webhook.
        self.reason: Reason = "WebhookFailed" if "failed calling webhook" in message else ""


class LiveCluster:
    """One API server. Safe to share between threads."""

    def __init__(self, context: Context) -> None:
        self.context = context.name
        self.kubeconfig = context.kubeconfig
        self.server = context.cluster.url
        self.version = ""
        self._headers = [("User-Agent", FIELD_MANAGER), *context.user.impersonation()]
        self._gzip = {} if context.cluster.disable_compression else {"Accept-Encoding": "gzip"}
        try:
            self._transport = Transport(context.cluster)
            self._credentials = Credentials(context)
        except InputError:
            raise
        except LocationParseError:
            raise context.unusable("its server is not a URL") from None
        except UNREADABLE as error:
            raise context.unusable(why_unreadable(error)) from None

    def read(
        self, path: str, query: Query | None = None, timeout_s: float = READ_TIMEOUT_S
    ) -> bytes:
        url = self._url(path, query)
        return self._repeat(
            lambda proof: self._send(proof, "GET", url, self._gzip, None, timeout_s).data, timeout_s
        )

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
        """An ApiError below 500 means that nothing was written. `give_up` ends the retries."""
        url, data = self._url(path, query), msgspec.json.encode(body)
        headers = {"Content-Type": content_type, **self._gzip}
        answer = self._repeat(
            lambda proof: self._send(proof, method, url, headers, data, READ_TIMEOUT_S).data,
            READ_TIMEOUT_S,
            writes=True,
            give_up=give_up,
        )
        return msgspec.json.decode(answer, type=Json)

    @contextmanager
    def stream(self, path: str, query: Query, timeout_s: float) -> Iterator[Iterator[bytes]]:
        """Open a response, and yield an iterator over its lines as they arrive."""
        url = self._url(path, query)
        response = self._repeat(
            lambda proof: self._send(proof, "GET", url, {}, None, timeout_s), timeout_s
        )
        try:
            yield _lines(response.stream(2**16))
        except _BROKEN as error:
            raise self._explained(error) from None
        finally:
            response.close()
            response.release_conn()

    def websocket(self, path: str, query: Query, protocol: str) -> websocket.WebSocket:
        def shake_hands(proof: Proof) -> websocket.WebSocket:
            connection = self._transport.socket(proof.key_pair)
            connection.settimeout(READ_TIMEOUT_S)
            try:
                return websocket.create_connection(
                    "ws" + self._url(path, query).removeprefix("http"),
                    socket=connection,
                    header=[f"{name}: {value}" for name, value in self._headers_with(proof)],
                    subprotocols=[protocol],
                    # A redirect would take the credentials elsewhere.
                    redirect_limit=0,
                )
            except websocket.WebSocketBadStatusException as error:
                headers, body = error.resp_headers or {}, error.resp_body or b""
                raise refusal(error.status_code, headers, body) from None

        return self._repeat(shake_hands, READ_TIMEOUT_S, writes=True)

    def unreachable(self, why: str) -> ClusterUnreachableError:
        proxy = self._transport.proxy
        way = f"{self.server} through the proxy {proxy.netloc}" if proxy else self.server
        return ClusterUnreachableError(f'cannot reach cluster "{self.context}" at {way}: {why}')

    def _repeat(
        self,
        attempt: Callable[[Proof], T],
        patience_s: float,
        *,
        writes: bool = False,
        give_up: threading.Event | None = None,
    ) -> T:
        """Try once more after a 401, and after other failures for as long as `patience_s`."""
        deadline, give_up = time.monotonic() + patience_s, give_up or threading.Event()
        renewed, in_doubt = False, None
        for retries in count():
            proof = self._credentials.current()
            try:
                return attempt(proof)
            except (ApiError, *_BROKEN) as error:
                failure = error
            status = failure.status if isinstance(failure, ApiError) else 0
            pause_s = _pause_after(failure, writes)
            if status == 401:
                self._credentials.discard(proof)
                pause_s, renewed = None if renewed else 0, True
            elif retries >= _RETRIES or time.monotonic() + (pause_s or 0) > deadline:
                break
            if pause_s is None or give_up.wait(pause_s):
                break
            # The write may have happened, and be the very reason why the next try is refused.
            if writes and status >= 500:
                in_doubt = failure
        raise self._explained(in_doubt if in_doubt and status else failure) from None

    def _send(
        self,
        proof: Proof,
        method: str,
        url: str,
        more_headers: Mapping[str, str],
        body: bytes | None,
        timeout_s: float,
    ) -> urllib3.BaseHTTPResponse:
        headers = urllib3.HTTPHeaderDict({**_ACCEPT, **more_headers})
        for name, value in self._headers_with(proof):
            # The API server reads UTF-8, and Python sends Latin-1.
            headers.add(name, value.encode().decode("latin-1"))
        response = self._transport.pool(proof.key_pair).urlopen(
            method,
            url,
            body=body,
            headers=headers,
            timeout=urllib3.Timeout(connect=CONNECT_TIMEOUT_S, read=timeout_s),
            redirect=False,
            preload_content=False,
        )
        if response.status >= 300:
            raise refusal(response.status, response.headers, response.data)
        return response

    def _url(self, path: str, query: Query | None) -> str:
        return self.server + path + (f"?{urlencode(query, doseq=True)}" if query else "")

    def _headers_with(self, proof: Proof) -> list[tuple[str, str]]:
        login = [("Authorization", proof.authorization)] if proof.authorization else []
        return self._headers + login

    def _explained(self, error: Exception) -> Exception:
        if not isinstance(error, ApiError):
            return self.unreachable(_plain(error))
        if error.status == 401:
            return ClusterUnreachableError(
                f'cluster "{self.context}" at {self.server} refuses our credentials '
                "(401 Unauthorized): they may have expired; log in again"
            )
        return error


def connect(kubeconfig: Path | str | None, context: str | None) -> LiveCluster:
    """Load the credentials, and check that the API server answers."""
    cluster = LiveCluster(find_context(kubeconfig, context))
    try:
        answer = cluster.read("/version", timeout_s=CONNECT_TIMEOUT_S + 1)
        cluster.version = msgspec.json.decode(answer)["gitVersion"]
    except ApiError as error:
        raise cluster.unreachable(f"it answers {error.status}: {error}") from None
    except (msgspec.DecodeError, KeyError, TypeError):
        raise cluster.unreachable("what answers there is not a Kubernetes API server") from None
    return cluster


def _pause_after(error: Exception, writes: bool) -> float | None:
    """Return how long to wait before the next try, or None if there should be none."""
    if isinstance(error, ApiError):
        if error.retry_after_s is None and error.status == 429 and not writes:
            return _THROTTLED_S
        return error.retry_after_s
    # A write is repeated only if it never left, and a read only if its connection broke.
    cause = error.original_error if isinstance(error, ProxyError) else error
    passing = NewConnectionError if writes else ProtocolError
    return _RECONNECT_S if isinstance(cause, passing) else None


def refusal(code: int, headers: Mapping[str, str], body: bytes) -> ApiError:
    try:
        status = msgspec.json.decode(body, type=Status)
        message = explain_status(code, status)
    except msgspec.DecodeError:
        status, message = Status(), f"HTTP {code}"
    # A budget's refusal is an answer that a drain acts on, though it too asks for a retry.
    by_budget = any(cause.reason == "DisruptionBudget" for cause in status.details.causes)
    busy = (code == 429 or code >= 500) and not by_budget
    seconds = headers.get("retry-after", "")
    retry_after_s = int(seconds) if busy and seconds.isdecimal() else None
    return ApiError(code, message, status.message, retry_after_s)


def _lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        *whole, rest = (rest + chunk).split(b"\n")
        yield from filter(None, whole)


def _plain(error: Exception) -> str:
    """Say in a few words why a connection failed."""
    text = str(error)
    for sign, words in (
        ("CERTIFICATE_VERIFY_FAILED", "its certificate is not trusted; check the kubeconfig's CA"),
        ("CERTIFICATE_EXPIRED", "our client certificate has expired"),
        ("[SSL] PEM lib", "our client certificate or its key is malformed"),
        ("cadata", "the kubeconfig's CA is malformed"),
        ("refused", "connection refused"),
        ("resolve", "no such host"),
        ("timed out", "no answer in time"),
        ("unreachable", "no route to it"),
    ):
        if sign in text:
            return words
    return " ".join(text.split())[-160:] or type(error).__name__
